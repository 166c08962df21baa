"""The encode stage: choose penalties, score batches of channels, and test each family."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.encoding import limits
from unshallow.encoding.design import FOLDS
from unshallow.encoding.results import Tuned, assemble, by_fold, joined
from unshallow.engine.executor import Executor
from unshallow.engine.tasks import Input, Shared, Task, digest
from unshallow.settings.study_file import level_names
from unshallow.study import recording_tasks
from unshallow.study.designs import Carrier, design_of
from unshallow.study.embed_stage import Embedder
from unshallow.study.participants import MEAN, Member, Participant, batches, mean_of, repeats_of
from unshallow.study.runs import Run
from unshallow.study.study import Study


@dataclass(frozen=True)
class _Group:
    """Batches of channels that share a design and features, and so their factorisations."""

    arguments: dict[str, Any]
    features: dict[str, list[tuple[Task, str]]]
    batches: list[recording_tasks.Batch]
    channels: list[tuple[str, str]]

    def spans(self) -> list[slice]:
        ends = np.cumsum([len(batch[0][0]["rows"]) for batch in self.batches]).tolist()
        return [slice(start, stop) for start, stop in zip([0, *ends], ends, strict=False)]


def feature_sources(study: Study, embedder: Embedder | None, run: Run) -> dict[str, tuple[Task, str]]:
    found = {}
    if embedder:
        levels = [*level_names(study.settings), "full"]
        found = {level: (embedder.embeddings(run.story), str(place)) for place, level in enumerate(levels)}
    for name, path in sorted(
        run.files.features.items(), key=lambda item: list(study.runs[0].files.features).index(item[0])
    ):
        found[name] = (
            Task(recording_tasks.own_features, file=Input.of(path, study.digests), words=len(run.words)),
            "values",
        )
    return found


def _groups(study: Study, people: Sequence[Participant], embedder: Embedder | None, shifted: bool) -> list[_Group]:
    settings, lags = study.settings, study.lags
    alike: dict[str, _Group] = {}
    for person in people:
        runs, events = ([hearing.run for hearing in person.hearings], [hearing.events for hearing in person.hearings])
        design = design_of(study, person.name, runs, events, confounds=len(person.members) == 1)
        sources = [feature_sources(study, embedder, run) for run in runs]
        features = {level: [source[level] for source in sources] for level in sources[0]}
        arguments = {
            "design": Shared(design),
            "carriers": Shared([Carrier.of(*pair) for pair in zip(runs, events, strict=True)]),
            "shifted": shifted,
            "lags": lags,
            "components": settings.encoding.components,
        }
        group = alike.setdefault(digest([arguments, features]), _Group(arguments, features, [], []))
        names = person.channels.channel.tolist()
        size = limits.task_channels(len(design.order), len(lags), settings.protocol)
        group.batches.extend(batches(person.members, names, size))
        group.channels.extend((person.name, name) for name in names)
    groups = []
    for group in alike.values():
        spans, count = group.spans(), len(group.arguments["design"].value.order)
        sizes = [span.stop - span.start for span in spans]
        for part in limits.tuning_groups(sizes, count, len(lags), len(group.features), limits.NOMINAL_MEMORY):
            channels = group.channels[spans[part][0].start : spans[part][-1].stop]
            groups.append(_Group(group.arguments, group.features, group.batches[part], channels))
    return groups


def encode_family(
    study: Study, executor: Executor, people: Sequence[Participant], embedder: Embedder | None, shifted: bool
) -> xr.Dataset:
    """Encode these people's channels, which form one family of tests for each level."""
    settings, groups = study.settings, _groups(study, people, embedder, shifted)
    levels, penalty = list(groups[0].features), settings.encoding.penalty
    testing = {"surrogates": study.surrogates, "seed": settings.seed}
    tasks: dict[str, list[Task]] = defaultdict(list)
    tuned: list[Tuned] = []
    if settings.protocol == "calibrated":
        choices = [
            Task(
                recording_tasks.choose_penalties,
                **g.arguments,
                features=g.features,
                batches=g.batches,
                fold=fold,
                unique=settings.encoding.unique,
                penalty=penalty,
            )
            for g in groups
            for fold in range(FOLDS)
        ]
        records = executor.results(choices)
        tuned = [records[start : start + FOLDS] for start in range(0, len(records), FOLDS)]
    for number, level in enumerate(levels):
        for at, group in enumerate(groups):
            chosen = by_fold([tuned[at]], "penalty", number) if tuned else None
            for batch, span in zip(group.batches, group.spans(), strict=True):
                common = {**group.arguments, **testing, "features": group.features[level], "batch": batch}
                if chosen is not None:
                    tasks[level].append(Task(recording_tasks.score_channels, **common, penalties=chosen[span]))
                else:
                    tasks[level].append(Task(recording_tasks.shuffle_channels, **common, penalty=penalty))
    executor.results([task for level in levels for task in tasks[level]])
    result = assemble({level: executor.results(tasks[level]) for level in levels}, tuned, study.lags, settings.seed)
    result = result.assign_coords(channel=[f"{person}/{name}" for group in groups for person, name in group.channels])
    table = pd.concat([person.channels for person in people])
    labels = {
        "participant": ("channel", table.participant.to_numpy(object)),
        "name": ("channel", table.channel.to_numpy(object)),
    }
    blocks = groups[0].arguments["design"].value.blocks
    return (
        result.sel(channel=(table.participant + "/" + table.channel).tolist())
        .assign_coords(labels)
        .assign_attrs(blocks=blocks)
    )


def noise_ceilings(
    study: Study, executor: Executor, people: Sequence[Participant], with_mean: bool
) -> xr.Dataset | None:
    """The r that a perfect model of the repeatable response would reach: from repeats, or else from shared channels."""

    def measure(members: Sequence[Member], names: list[str]) -> dict[str, np.ndarray]:
        hearings = members[0].hearings
        design = design_of(
            study, "the noise ceiling", [h.run for h in hearings], [h.events for h in hearings], confounds=False
        )
        nuisance = Shared(design.nuisance[np.argsort(design.order)])
        parts = batches(members, names, limits.task_channels(len(design.order), len(study.lags), "calibrated"))
        found = joined(
            executor.results(
                [Task(recording_tasks.reliability, batch=part, lags=study.lags, nuisance=nuisance) for part in parts]
            )
        )
        return found | {"correlation": found["correlation"].clip(0, 1)}

    def labelled(person: str, names: list[str], correlation: np.ndarray, basis: str) -> xr.Dataset:
        variables = {
            "ceiling": (("channel", "lag"), np.sqrt(correlation)),
            "ceiling_from": ("channel", np.full(len(names), basis, object)),
        }
        return xr.Dataset(variables, {"channel": [f"{person}/{name}" for name in names], "lag": study.lags})

    parts, mean = [], mean_of(study, people)
    shared_names = mean.channels.channel.tolist() if mean else []
    shared = measure(mean.members, shared_names) if mean else {}
    for person in people:
        if repeats := repeats_of(study, person):
            names = person.channels.channel.tolist()
            parts.append(labelled(person.name, names, measure(repeats, names)["correlation"], "repeats"))
        elif shared:
            parts.append(labelled(person.name, shared_names, shared["correlation"], "other people"))
    if shared and with_mean:  # Spearman and Brown's reliability of a mean
        count, single = shared["members"][:, None], shared["correlation"]
        parts.append(labelled(MEAN, shared_names, count * single / (1 + (count - 1) * single), "other people"))
    return xr.concat(parts, "channel") if parts else None


def encode_study(
    study: Study,
    executor: Executor,
    families: Sequence[Sequence[Participant]],
    embedder: Embedder | None,
    controls: Mapping[str, Embedder],
) -> dict[str, xr.Dataset]:
    """The real result under "", and each control's under its name."""
    variants = {"": (embedder, False)} | {name: (other, False) for name, other in controls.items()}
    if study.settings.controls.shifted_text:
        variants["shifted_text"] = embedder, True
    return {
        name: xr.concat(
            [encode_family(study, executor, people, *variant) for people in families], "channel"
        ).assign_attrs(simulated=int(study.simulated))
        for name, variant in variants.items()
    }
