"""People, their usable channels, and the batches in which those are encoded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.engine.executor import Executor
from unshallow.engine.tasks import Input, Shared, Task
from unshallow.errors import UnshallowError, listing
from unshallow.recordings.electrophysiology import check_band
from unshallow.study import recording_tasks
from unshallow.study.clocks import volume_moments
from unshallow.study.runs import Run
from unshallow.study.study import Study

MEAN = "mean"


@dataclass(frozen=True, eq=False)
class Hearing:
    """Some events of one run, with the task that prepares its signal."""

    run: Run
    signal: Task
    events: np.ndarray

    @cached_property
    def at(self) -> Shared:
        return Shared(self.run.times[self.events] if self.run.kind == "electrophysiology" else self.events)

    @cached_property
    def rows(self) -> pd.Index:
        return pd.Index(self.run.header.used)


@dataclass(frozen=True, eq=False)
class Member:
    hearings: list[Hearing]
    usable: frozenset[str]


@dataclass(frozen=True, eq=False)
class Participant:
    """One person, or the mean of several members who heard the same."""

    name: str
    members: list[Member]
    channels: pd.DataFrame

    @property
    def hearings(self) -> list[Hearing]:
        return self.members[0].hearings


def batches(members: Sequence[Member], names: Sequence[str], size: int) -> list[recording_tasks.Batch]:
    def runs(member: Member, part: Sequence[str]) -> list[dict[str, Any]]:
        usable = [name in member.usable for name in part]
        return [
            {"signal": h.signal, "at": h.at, "rows": np.where(usable, h.rows.get_indexer(part), -1)}
            for h in member.hearings
        ]

    parts = [names[start : start + size] for start in range(0, len(names), size)]
    return [[runs(member, part) for member in members if not member.usable.isdisjoint(part)] for part in parts]


def signal_task(study: Study, run: Run) -> Task:
    def content(path: Path | None) -> Input | None:
        return Input.of(path, study.digests) if path else None

    files, own, header = run.files, run.files.settings, run.header
    if run.kind == "fmri":
        volumes = {name: content(files.extras.get(name)) for name in ("mask", "atlas")}
        return Task(recording_tasks.prepare_series, file=content(files.data), names=own.channels, **volumes)
    if run.kind == "per-word":
        chosen = {"names": own.channels, "types": own.channel_types, "events": run.events}
        return Task(recording_tasks.prepare_responses, file=content(files.data), words=run.story.words, **chosen)
    band = check_band(own.band, header.rate, files.data)
    parts = [
        part for path in (files.data, *header.files) for part in (sorted(path.rglob("*")) if path.is_dir() else [path])
    ]
    return Task(
        recording_tasks.prepare_signals,
        files=[content(path) for path in dict.fromkeys([files.data, *parts])],
        names=header.used,
        bad_spans=header.bad_spans,
        rate=study.settings.encoding.rate,
        band=band,
        line_frequency=(own.line_frequency or header.line_frequency) if band else None,
        rereference=bool(band) and run.intracranial,
    )


def runs_by_person(study: Study) -> dict[str, list[Run]]:
    people = defaultdict(list)
    for run in study.runs:
        people[run.files.participant].append(run)
    return people


def gather(study: Study, executor: Executor) -> tuple[list[Participant], pd.DataFrame]:
    """Prepare the recordings. Returns those who have a usable channel, and the channels that are left out."""
    tasks = {run: signal_task(study, run) for run in study.runs}
    faults = dict(zip(tasks, executor.results(list(tasks.values())), strict=True))
    participants, dropped = [], []
    for name, runs in runs_by_person(study).items():
        tables = []
        for run in runs:
            tables.append(table := run.header.channels.copy())
            table.loc[table.left_out == "", "left_out"] = faults[run]["left_out"]
        every = pd.concat(tables, ignore_index=True).assign(participant=name)
        if not _one_grid(every):
            raise UnshallowError(f"the runs of {name} are on different grids of voxels. Resample them to one.")
        every.loc[
            (every.groupby("channel").channel.transform("size") < len(runs)) & (every.left_out == ""), "left_out"
        ] = "not in every run"
        dropped.append(faulty := every[every.left_out != ""].drop_duplicates("channel"))
        channels = every[~every.channel.isin(faulty.channel)].drop_duplicates("channel")
        if len(channels):
            hearings = [Hearing(run, tasks[run], run.events) for run in runs]
            participants.append(Participant(name, [Member(hearings, frozenset(channels.channel))], channels))
    left_out = pd.concat(dropped).rename(columns={"left_out": "reason"})[["participant", "channel", "reason"]]
    if not participants:
        raise UnshallowError(f"no channel can be analysed: every one is {listing(left_out.reason.unique())}.")
    return participants, left_out


def _one_grid(channels: pd.DataFrame) -> bool:
    """Voxels are named by their indices, which mean the same place only on one grid."""
    places = channels[channels["type"] == "voxel"].groupby("channel")[["x", "y", "z"]]
    return not ((places.max() - places.min()) > 0.1).any(axis=None)


def aligned(study: Study, members: Sequence[Member]) -> list[Member] | None:
    """The members, cut to the events that all of them have. None if they did not hear the same."""

    def moments(hearing: Hearing) -> np.ndarray:
        run = hearing.run
        return volume_moments(study, run)[hearing.events].round(1) if run.kind == "fmri" else hearing.events

    ordered = [sorted(member.hearings, key=lambda hearing: hearing.run.story.identity) for member in members]
    if len({tuple(hearing.run.story.identity for hearing in hearings) for hearings in ordered}) > 1:
        return None
    common = [reduce(np.intersect1d, map(moments, same)) for same in zip(*ordered, strict=True)]
    if min(map(len, common)) < 20:
        return None
    return [
        Member(
            [
                Hearing(h.run, h.signal, h.events[np.isin(moments(h), kept)])
                for h, kept in zip(hearings, common, strict=True)
            ],
            member.usable,
        )
        for member, hearings in zip(members, ordered, strict=True)
    ]


def mean_of(study: Study, people: Sequence[Participant]) -> Participant | None:
    """Everyone's mean, on the channels that more than half of them have. None if nothing is shared."""
    if len(people) < 2 or any(run.intracranial or (run.header.channels.space == "native").any() for run in study.runs):
        return None
    members = aligned(study, [person.members[0] for person in people])
    every = pd.concat([person.channels for person in people])
    shared = every[every.groupby("channel").channel.transform("size").to_numpy() > len(people) / 2].drop_duplicates(
        "channel"
    )
    if not _one_grid(every):
        return None
    return Participant(MEAN, members, shared.assign(participant=MEAN)) if members and len(shared) else None


def repeats_of(study: Study, person: Participant) -> list[Member] | None:
    """A person's hearings of the first story that they heard more than once, as members."""
    by_story = defaultdict(list)
    for hearing in person.hearings:
        by_story[hearing.run.story.identity].append(Member([hearing], person.members[0].usable))
    return next(filter(None, (aligned(study, members) for members in by_story.values() if len(members) > 1)), None)
