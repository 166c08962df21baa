"""People, their usable channels, and the batches in which those are read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from unshallow.encoding.responses import ABSENT, RunRows, StoredResponses
from unshallow.engine.executor import Executor
from unshallow.engine.store import Record
from unshallow.engine.tasks import Machine, Shared, Task
from unshallow.errors import UnshallowError, listing
from unshallow.features.source import cleaned_signal
from unshallow.recordings.gaps import FEW_CHANNELS, SPIKE, Gaps, event_groups, find_spikes
from unshallow.recordings.recording import Recording, Sampler
from unshallow.stimulus.clocks import StimulusClock
from unshallow.study.study import Study

MEAN = "mean"
_FEWEST_SHARED_EVENTS = 20  # in each story
_FEWEST_IN_ALL = 100
_SCREENED_NUMBERS = 2**24


@dataclass(frozen=True, eq=False)
class PreparedRun:
    """Some events of one run, with the task that prepares its signal. `spikes` has each channel's, by its row."""

    recording: Recording
    signal: Task
    events: np.ndarray
    spikes: Gaps = field(default_factory=dict)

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

    def by_events(self) -> list["Participant"]:
        """One person in parts whose channels have responses to the same events, each part with all of those."""
        if len(self.members) > 1:
            return [self]
        recordings = [run.recording for run in self.runs]
        groups = _groups_by_gaps(recordings, self.channel_names, [run.spikes for run in self.runs])
        parts = []
        for channels, events in groups:
            runs = [replace(run, events=own) for run, own in zip(self.runs, events, strict=True) if len(own)]
            parts.append(
                replace(self, members=[Member(runs, self.members[0].usable)], channels=self.channels.iloc[channels])
            )
        return parts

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
    tasks = {run: cleaned_signal(run, study.feature_sources, study.digests) for run in study.recordings}
    records = dict(zip(tasks, executor.results(list(tasks.values())), strict=True))
    screens = [Task(screen_signal, signal=task, channels=len(run.header.used)) for run, task in tasks.items()]
    suspects = dict(zip(tasks, executor.results(screens), strict=True))
    spikes = {run: _spiked_events(run, records[run], suspects[run]["rows"]) for run in tasks}
    runs = {run: PreparedRun(run, tasks[run], run.events, spikes[run]) for run in tasks}
    return _participants(study, runs, {run: records[run]["left_out"] for run in tasks})


def planned_participants(study: Study) -> list[Participant]:
    """The people as far as they are known before any samples are read. Their responses cannot be loaded."""
    runs = {run: PreparedRun(run, Task(screen_signal), run.events) for run in study.recordings}
    return _participants(study, runs, {run: run.header.faults or [""] * len(run.header.used) for run in runs})[0]


def _participants(
    study: Study, prepared: Mapping[Recording, PreparedRun], faults: Mapping[Recording, list[str]]
) -> tuple[list[Participant], pd.DataFrame]:
    participants, dropped = [], []
    for name, recordings in study.by_participant().items():
        every = _channels_of_runs(name, recordings, [faults[run] for run in recordings])
        faulty = every[every.left_out != ""].drop_duplicates("channel")
        channels = every[~every.channel.isin(faulty.channel)].drop_duplicates("channel")
        dropped.append(faulty)
        if len(channels):
            runs = [replace(prepared[run], events=_complete_events(run, channels)) for run in recordings]
            participants.append(Participant(name, [Member(runs, frozenset(channels.channel))], channels))
    left_out = pd.concat(dropped).rename(columns={"left_out": "reason"})[["participant", "channel", "reason"]]
    if not participants:
        raise UnshallowError(f"no channel can be analysed: every one is {listing(left_out.reason.unique())}.")
    return participants, left_out


def _groups_by_gaps(
    recordings: Sequence[Recording], names: Sequence[str], spikes: Sequence[Gaps]
) -> list[tuple[np.ndarray, list[np.ndarray]]]:
    """Groups of one person's channels, as places among `names`, each with the events that it has in each run."""
    starts = np.cumsum([0, *(len(run.events) for run in recordings)])
    gaps: dict[int, np.ndarray] = {}
    for run, start, wild in zip(recordings, starts[:-1], spikes, strict=True):
        places = pd.Index(names).get_indexer(run.header.used)
        for row, events in [*run.missing().items(), *wild.items()]:
            if places[row] >= 0:
                among_all_runs = start + np.searchsorted(run.events, events)
                gaps[places[row]] = np.union1d(gaps.get(places[row], events[:0]), among_all_runs)
    groups = []
    for group in event_groups(gaps, len(names), starts[-1]):
        kept = np.split(~np.isin(np.arange(starts[-1]), group.lacking), starts[1:-1])
        groups.append((group.channels, [run.events[own] for run, own in zip(recordings, kept, strict=True)]))
    return groups


def _complete_events(run: Recording, channels: pd.DataFrame) -> np.ndarray:
    """The events to which all these channels have a response."""
    names, wanted = run.header.used, set(channels.channel)
    gaps = [events for row, events in run.missing().items() if names[row] in wanted]
    return reduce(np.setdiff1d, gaps, run.events)


def screen_signal(machine: Machine, signal: Record, channels: int) -> dict[str, np.ndarray]:
    """Looking for spikes."""
    rows: list[int] = []
    size = max(1, _SCREENED_NUMBERS // signal.rows("signal", np.arange(1)).size)
    for start in range(0, channels, size):
        some = signal.rows("signal", np.arange(start, min(start + size, channels)))
        rows += [start + row for row in find_spikes(some)]
    return {"rows": np.array(rows, int)}


def _spiked_events(run: Recording, signal: Record, suspects: np.ndarray) -> Gaps:
    """The events at which each of the channels `suspects` has a spike. They also go into the run's account."""
    sampler, spikes = run.sampler(run.events), {}
    for row in suspects.tolist() if len(run.events) else []:
        for places in find_spikes(sampler(signal, np.array([row])).swapaxes(0, 1)).values():
            spikes[row] = run.events[places]
    names = run.header.used
    for account in run.header.accounts[:1]:
        reason = f"responses left out for a spike of {SPIKE} standard deviations or more"
        if len(names) > FEW_CHANNELS:
            reason += ", with the same events of other channels"
        account.count(sum(map(len, spikes.values())), reason, [names[row] for row in spikes])
    return spikes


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
    repeated = channels[(channels["type"] == "voxel") & channels.channel.duplicated(keep=False)]
    places = repeated.groupby("channel")[["x", "y", "z"]]
    return not ((places.max() - places.min()) > 0.1).any(axis=None)


def mean_of(study: Study, people: Sequence[Participant]) -> Participant | None:
    """Everyone's mean, on the channels that more than half of them have. None if nothing is shared."""
    if len(people) < 2 or any(run.intracranial for run in study.recordings):
        return None
    every = pd.concat([person.channels for person in people])
    own_grids = every["type"].isin(["voxel", "vertex"]) & (every.space == "native")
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
    # Readers who skip different words may share too few for a design of their own.
    fewest = min(_FEWEST_IN_ALL, *(sum(len(run.recording.events) for run in runs) for runs in runs_by_member))
    if min(map(len, common)) < _FEWEST_SHARED_EVENTS or sum(map(len, common)) < fewest:
        return None
    aligned = []
    for member, runs in zip(members, runs_by_member, strict=True):
        cut = [
            replace(run, events=run.events[np.isin(labels(run), kept)]) for run, kept in zip(runs, common, strict=True)
        ]
        aligned.append(Member(cut, member.usable))
    return aligned
