"""The encode stage: from recordings and variants to results."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from unshallow.analysis.anatomy import locate_channels
from unshallow.analysis.summary import brain_tables
from unshallow.encoding.groups import ChannelGroup
from unshallow.encoding.rounds import run_rounds
from unshallow.engine.executor import Executor
from unshallow.engine.tasks import digest
from unshallow.errors import UnshallowError
from unshallow.results import Results
from unshallow.study.ceilings import noise_ceilings
from unshallow.study.designs import design_of, presentations_of
from unshallow.study.participants import MEAN, Participant, mean_of, prepare_participants
from unshallow.study.reading import dropped_words
from unshallow.study.study import Study
from unshallow.study.understood import inputs_table
from unshallow.study.variants import Variant

BRAIN_TABLES = (
    *("channels", "levels", "regions", "controls", "mean", "held_out_curves", "latencies", "shallow_share"),
    *("across_people", "measures"),
    *("peak_by_level", "adjacent_levels", "peak_by_participant", "time_courses", "top_channels", "dominant"),
    *("region_groups", "visual_cortex", "all_regions", "overlap", "lateralisation"),
    *("dropped_words", "dropped_channels", "inputs"),
)


@dataclass(frozen=True)
class Encoded:
    results: Results
    participants: list[Participant]  # in the order of the results' channels, the mean last
    anatomy_note: str


def encode_study(study: Study, executor: Executor, real: Variant, controls: Sequence[Variant]) -> Encoded:
    people, dropped_channels = prepare_participants(study, executor)
    families = [people]
    if study.settings.encoding.average:
        families.append([_required_mean(study, people)])

    def encoded(variant: Variant) -> xr.Dataset:
        parts = [encode_family(study, executor, family, variant) for family in families]
        return xr.concat(parts, "channel").assign_attrs(simulated=int(study.simulated))

    dataset = encoded(real)
    by_control = {control.name: encoded(control) for control in controls}
    ceilings = noise_ceilings(study, executor, people)
    if ceilings is not None:
        dataset = dataset.assign(ceilings.reindex(channel=dataset.channel, fill_value={"ceiling_from": "none"}))
    is_mean = (dataset.participant.values == MEAN) & study.settings.encoding.average
    dataset = dataset.assign_coords(is_mean=("channel", is_mean))

    everyone = [person for family in families for person in family]
    channels = pd.concat([person.channels for person in everyone], ignore_index=True)
    anatomy, note = locate_channels(channels, study.settings.anatomy)
    tables = brain_tables(dataset, anatomy, by_control, study.settings.seed)
    tables |= {"dropped_channels": dropped_channels, "dropped_words": dropped_words(study.recordings)}
    tables["inputs"] = inputs_table(study)
    return Encoded(Results(dataset, tables=tables, controls=by_control), everyone, note)


def _required_mean(study: Study, people: Sequence[Participant]) -> Participant:
    mean = mean_of(study, people)
    if mean is None or any(person.name == MEAN for person in people):
        raise UnshallowError(
            "encoding.average needs two usable participants or more, none named 'mean', who share channels "
            "(voxels in MNI space) and were recorded at the same moments of the same stories."
        )
    return mean


def encode_family(study: Study, executor: Executor, people: Sequence[Participant], variant: Variant) -> xr.Dataset:
    """Encode these people's channels, which form one family of tests for each level."""
    groups: dict[str, ChannelGroup] = {}
    members: dict[str, list[Participant]] = {}
    for person in [part for whole in people for part in whole.by_events()]:
        presentations = presentations_of(person, variant.sources, executor)
        design = design_of(study, presentations, person.runs[0].recording)
        own = ChannelGroup.of(presentations, design, study.lags, [])
        # People with the same design and features share their factorisations.
        key = digest([own.design, own.levels])
        size = study.protocol.task_channels(len(design.order), len(study.lags))
        groups.setdefault(key, own).batches.extend(person.batches(size))
        members.setdefault(key, []).append(person)

    dataset = run_rounds(list(groups.values()), study.protocol, study.options, executor, variant.is_real)
    as_encoded = pd.concat([person.channels for group in members.values() for person in group])
    dataset = dataset.assign_coords(
        channel=_labels(as_encoded),
        participant=("channel", as_encoded.participant.to_numpy(object)),
        name=("channel", as_encoded.channel.to_numpy(object)),
    )
    return dataset.sel(channel=_labels(pd.concat([person.channels for person in people])))


def _labels(channels: pd.DataFrame) -> list[str]:
    return (channels.participant + "/" + channels.channel).tolist()
