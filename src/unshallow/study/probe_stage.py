"""The probe stage: from probe sets and a model to curves and saturation layers."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from unshallow.engine.executor import Executor
from unshallow.engine.tasks import Task
from unshallow.errors import UnshallowError
from unshallow.language.source import ModelSource, inspect
from unshallow.probing.folds import BAG_OF_WORDS_LIMIT, probe_folds
from unshallow.probing.published import published_layer
from unshallow.probing.saturation import EPSILONS, Curve, correctness, pair_accuracy
from unshallow.probing.sets import ProbeSet
from unshallow.settings.model import Probing
from unshallow.study import model_tasks

_SHARD_NUMBERS = 2**27  # half a gigabyte of states at a time
_SHARD_SENTENCES = 2048


@dataclass(frozen=True)
class ProbeTask:
    """One task of one set, ready for any model."""

    level: str
    name: str
    table: pd.DataFrame
    folds: np.ndarray
    bag_of_words: float


@dataclass(frozen=True)
class ProbePlan:
    sets: dict[str, str]  # level -> the set's name
    tasks: list[ProbeTask]
    overview: pd.DataFrame  # a row for each task, the dropped ones too


def plan_probes(
    executor: Executor, sets: Mapping[str, tuple[str, ProbeSet]], settings: Probing, seed: int
) -> ProbePlan:
    """Take every task's bag-of-words baseline, filter BLiMP by it, and draw the sample."""

    def with_baselines(level: str, table: pd.DataFrame, seed: int) -> list[ProbeTask]:
        parts, baselines = [], []
        for name, part in table.groupby("task"):
            labels = part.label.to_numpy()
            try:
                folds = probe_folds(labels, part.group.to_numpy(), seed)
            except UnshallowError as error:
                raise UnshallowError(f"{sets[level][0]}, task {name!r}: {error}") from None
            parts.append((level, str(name), part, folds))
            baselines.append(Task(model_tasks.baseline, sentences=part.sentence.tolist(), labels=labels, folds=folds))
        return [
            ProbeTask(*part, found["accuracy"]) for part, found in zip(parts, executor.results(baselines), strict=True)
        ]

    tasks, rows = [], []
    for level, (name, probe_set) in sets.items():
        table = probe_set.sample(settings.sample_of(level), seed).table
        dropped = []
        if probe_set.is_blimp:  # judged on whole paradigms, so that neither sample nor seed changes the set
            dropped = [t for t in with_baselines(level, probe_set.table, 0) if t.bag_of_words > BAG_OF_WORDS_LIMIT]
            table = table[~table.task.isin([task.name for task in dropped])]
            if table.empty:
                raise UnshallowError(f"{name}: word counts alone solve every paradigm, so the filter keeps none.")
        kept = with_baselines(level, table, seed)
        tasks += kept
        available = probe_set.table.task.value_counts()
        rows += [
            (
                level,
                name,
                task.name,
                used,
                len(task.table) * used,
                available[task.name],
                task.bag_of_words,
                probe_set.identical_pairs,
            )
            for used, group in ((True, kept), (False, dropped))
            for task in group
        ]
    columns = ["level", "set", "task", "kept", "sentences", "available", "bag_of_words", "identical_pairs_in_set"]
    return ProbePlan({level: name for level, (name, _) in sets.items()}, tasks, pd.DataFrame(rows, columns=columns))


def probe_arguments(plan: ProbePlan, source: ModelSource, penalty: float) -> list[dict[str, Any]]:
    """For each task, where its states are stored and how it is probed."""
    shape = inspect(source.name, source.revision)
    size = min(_SHARD_SENTENCES, max(1, _SHARD_NUMBERS // ((shape.depth + 1) * shape.width)))
    arguments = []
    for level in plan.sets:
        tasks = [task for task in plan.tasks if task.level == level]
        # Sorted across the whole set, so that sentences with a common start share a shard.
        sentences = pd.Index(sorted({sentence for task in tasks for sentence in task.table.sentence}))
        shards = [
            Task(model_tasks.sentence_states, source=source, sentences=sentences[start : start + size].tolist())
            for start in range(0, len(sentences), size)
        ]
        for task in tasks:
            shard, row = np.divmod(sentences.get_indexer(task.table.sentence), size)
            places = [(shards[i], np.stack([row[shard == i], np.flatnonzero(shard == i)])) for i in np.unique(shard)]
            arguments.append(
                {"shards": places, "labels": task.table.label.to_numpy(), "folds": task.folds, "penalty": penalty}
            )
    return arguments


def run_probes(
    executor: Executor, plan: ProbePlan, source: ModelSource, settings: Probing, seed: int
) -> dict[str, pd.DataFrame]:
    """The probe tables of one model."""
    records = executor.results(
        [Task(model_tasks.probe_logits, **a) for a in probe_arguments(plan, source, settings.penalty)]
    )
    found = [(task, record["logits"]) for task, record in zip(plan.tasks, records, strict=True)]
    by_task = pd.concat(
        pd.DataFrame(
            {
                "level": task.level,
                "task": task.name,
                "layer": range(logits.shape[1]),
                "accuracy": correctness(logits, task.table.label.to_numpy()).mean(0),
                "pair_accuracy": pair_accuracy(logits, task.table),
            }
        )
        for task, logits in found
    )
    curves, layers, by_epsilon = [], [], []
    for level, name in plan.sets.items():
        own = [(task, logits) for task, logits in found if task.level == level]
        curve = Curve.of([(task.table, logits) for task, logits in own], seed)
        low, high = np.quantile(curve.resampled, [0.025, 0.975], axis=0)
        pairs = by_task[by_task.level == level].groupby("layer").pair_accuracy.mean().to_numpy()
        columns = {
            "accuracy": curve.accuracy,
            "low": low,
            "high": high,
            "normalised": curve.normalised,
            "pair_accuracy": pairs,
        }
        curves.append(pd.DataFrame({"level": level, "layer": range(len(low)), **columns}))
        by_epsilon += [
            {"level": level, "epsilon": e, **asdict(curve.saturation(e))} for e in sorted({*EPSILONS, settings.epsilon})
        ]
        layers.append(
            {
                "level": level,
                "set": name,
                **asdict(curve.saturation(settings.epsilon)),
                "above_chance": curve.above_chance,
                "best_accuracy": curve.accuracy.max(),
                "chance": curve.chance,
                "bag_of_words": np.mean([task.bag_of_words for task, _ in own]),
                "sentences": sum(len(task.table) for task, _ in own),
                "layer_in_paper": published_layer(source.name, name),
            }
        )
    tables = {
        "saturation": pd.DataFrame(layers),
        "saturation_by_epsilon": pd.DataFrame(by_epsilon),
        "probe_curves": pd.concat(curves, ignore_index=True),
        "probe_tasks": by_task.reset_index(drop=True),
    }
    return {name: table.assign(model=source.name)[["model", *table.columns]] for name, table in tables.items()}


def cross_probing(
    executor: Executor,
    plan: ProbePlan,
    source: ModelSource,
    settings: Probing,
    layers: Mapping[str, int],
    maps: Task,
    regress_on: str,
) -> pd.DataFrame:
    """Accuracy of every level's states and embeddings on every level's tasks, beside the baseline."""
    arguments = probe_arguments(plan, source, settings.penalty)
    places = list(layers.values())
    options = {"layers": places, "maps": None if settings.refit_maps else maps, "regress_on": regress_on}
    raw = executor.results([Task(model_tasks.probe_logits, **a) for a in arguments])
    residual = executor.results([Task(model_tasks.cross_probe, **a, **options) for a in arguments])
    rows = [
        (task.level, kind, level, accuracy, task.bag_of_words)
        for task, before, after in zip(plan.tasks, raw, residual, strict=True)
        for kind, logits in (("states", before["logits"][:, places]), ("embeddings", after["logits"]))
        for level, accuracy in zip(layers, correctness(logits, task.table.label.to_numpy()).mean(0), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["probe", "of", "level", "accuracy", "bag_of_words"])
    return table.groupby(["probe", "of", "level"], sort=False, as_index=False).mean()
