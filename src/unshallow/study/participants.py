"""People, their usable channels, and the batches in which those are read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from unshallow.encoding.responses import ABSENT, RunRows, StoredResponses
from unshallow.engine.executor import Executor
from unshallow.engine.tasks import Shared, Task
from unshallow.errors import UnshallowError, listing
from unshallow.recordings.recording import Recording, Sampler
from unshallow.stimulus.clocks import StimulusClock
from unshallow.study.study import Study

MEAN = "mean"
_FEWEST_SHARED_EVENTS = 20


@dataclass(frozen=True, eq=False)
class PreparedRun:
    """Some events of one run, with the task that prepares its signal."""

    recording: Recording
    signal: Task
    events: np.ndarray

    @cached_property
    def _sampler(self) -> Shared[Sampler]:
        return Shared(self.recording.sampler(self.events))

    @cached_property
    def _channels(self) -> pd.Index:
        return pd.Index(self.recording.header.used)

    def rows(self, names: Sequence[str], usable: Sequence[bool]) -> RunRows:
        return RunRows(self.signal, self._sampler, np.where(usable, self._channels.get_indexer(names), ABSENT))


@dataclass(frozen=True, eq=False)
class Member:
    """One person's runs, and the names of the channels that are sound in all of them."""

    runs: list[PreparedRun]
    usable: frozenset[str]


@dataclass(frozen=True, eq=False)
class Participant:
    """One person, or the mean of several members who heard the same. `channels` has a row for each."""

    name: str
    members: list[Member]
    channels: pd.DataFrame

    @property
    def runs(self) -> list[PreparedRun]:
        return self.members[0].runs

    @property
    def channel_names(self) -> list[str]:
        return self.channels.channel.tolist()

    def batches(self, size: int) -> list[StoredResponses]:
        """The responses of each `size` channels."""
        names, batches = self.channel_names, []
        for start in range(0, len(names), size):
            some, members = names[start : start + size], []
            for member in self.members:
                usable = [name in member.usable for name in some]
                if any(usable):
                    members.append([run.rows(some, usable) for run in member.runs])
            batches.append(StoredResponses(members))
        return batches


def prepare_participants(study: Study, executor: Executor) -> tuple[list[Participant], pd.DataFrame]:
    """Read the recordings. Returns those who have a usable channel, and the channels that are left out."""
    tasks = {run: run.signal_task(study.digests) for run in study.recordings}
    records = dict(zip(tasks, executor.results(list(tasks.values())), strict=True))
    participants, dropped = [], []
    for name, recordings in study.by_participant().items():
        every = _channels_of_runs(name, recordings, [records[run]["left_out"] for run in recordings])
        faulty = every[every.left_out != ""].drop_duplicates("channel")
        channels = every[~every.channel.isin(faulty.channel)].drop_duplicates("channel")
        dropped.append(faulty)
        if len(channels):
            runs = [PreparedRun(run, tasks[run], run.events) for run in recordings]
            participants.append(Participant(name, [Member(runs, frozenset(channels.channel))], channels))
    left_out = pd.concat(dropped).rename(columns={"left_out": "reason"})[["participant", "channel", "reason"]]
    if not participants:
        raise UnshallowError(f"no channel can be analysed: every one is {listing(left_out.reason.unique())}.")
    return participants, left_out


def _channels_of_runs(name: str, recordings: Sequence[Recording], faults: Sequence[list[str]]) -> pd.DataFrame:
    """A row for each channel of each of one person's runs, with why it is `left_out`, if it is."""
    tables = []
    for run, found in zip(recordings, faults, strict=True):
        table = run.header.channels.copy()
        table.loc[table.left_out == "", "left_out"] = found
        tables.append(table)
    every = pd.concat(tables, ignore_index=True).assign(participant=name)
    if not _on_one_grid(every):
        raise UnshallowError(f"the runs of {name} are on different grids of voxels. Resample them to one.")
    in_every_run = every.groupby("channel").channel.transform("size") == len(recordings)
    every.loc[~in_every_run & (every.left_out == ""), "left_out"] = "not in every run"
    return every


def _on_one_grid(channels: pd.DataFrame) -> bool:
    """Voxels are named by their indices, which mean the same place only on one grid."""
    places = channels[channels["type"] == "voxel"].groupby("channel")[["x", "y", "z"]]
    return not ((places.max() - places.min()) > 0.1).any(axis=None)


def mean_of(study: Study, people: Sequence[Participant]) -> Participant | None:
    """Everyone's mean, on the channels that more than half of them have. None if nothing is shared."""
    if len(people) < 2 or any(run.intracranial for run in study.recordings):
        return None
    every = pd.concat([person.channels for person in people])
    own_grids = (every["type"] == "voxel") & (every.space == "native")
    if own_grids.any() or not _on_one_grid(every):
        return None
    holders = every.groupby("channel").channel.transform("size").to_numpy()
    shared = every[holders > len(people) / 2].drop_duplicates("channel")
    members = _on_common_events(study, [person.members[0] for person in people])
    if not members or not len(shared):
        return None
    return Participant(MEAN, members, shared.assign(participant=MEAN))


def repeats_of(study: Study, person: Participant) -> Participant | None:
    """The person, with a member for each presentation of the first story that they heard more than once."""
    by_story = defaultdict(list)
    for run in person.runs:
        by_story[run.recording.story.identity].append(Member([run], person.members[0].usable))
    for members in by_story.values():
        if len(members) > 1 and (aligned := _on_common_events(study, members)):
            return replace(person, members=aligned)
    return None


def _on_common_events(study: Study, members: Sequence[Member]) -> list[Member] | None:
    """The members, cut to the events that all of them have. None if they did not hear the same."""
    clock = StimulusClock(study.stories)

    def story(run: PreparedRun) -> str:
        return run.recording.story.identity

    def labels(run: PreparedRun) -> np.ndarray:
        return run.recording.timeline.event_labels(clock, run.events)

    runs_by_member = [sorted(member.runs, key=story) for member in members]
    if len({tuple(map(story, runs)) for runs in runs_by_member}) > 1:
        return None
    common = [reduce(np.intersect1d, map(labels, same)) for same in zip(*runs_by_member, strict=True)]
    if min(map(len, common)) < _FEWEST_SHARED_EVENTS:
        return None
    aligned = []
    for member, runs in zip(members, runs_by_member, strict=True):
        cut = [
            replace(run, events=run.events[np.isin(labels(run), kept)]) for run, kept in zip(runs, common, strict=True)
        ]
        aligned.append(Member(cut, member.usable))
    return aligned
