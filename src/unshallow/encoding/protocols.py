"""The two protocols: how penalties are chosen, what the null is, and what counts as responsive."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

import xarray as xr

from unshallow.encoding import limits, tasks, variables
from unshallow.encoding.groups import ChannelGroup
from unshallow.encoding.matched_lags import LASTING, filter_centres
from unshallow.encoding.options import Options
from unshallow.encoding.responses import Responses
from unshallow.encoding.scores import CalibratedCurves, Flips, PaperScores, ShallowFit, UniqueScores
from unshallow.engine.runners import Runner
from unshallow.engine.tasks import Task
from unshallow.errors import UnshallowError, suggest
from unshallow.features.space import FULL
from unshallow.recordings.timeline import Timeline

_TASK_TARGETS = 8192
_BATCH_PIECES = 33  # enough for many threads to share, and few enough for a progress bar to move

Result = TypeVar("Result")


class Protocol(ABC):
    name: ClassVar[str]
    default_surrogates: ClassVar[int]
    detailed_timing: ClassVar[bool]  # see `TimingOptions`

    @abstractmethod
    def gap(self, timeline: Timeline, given: float | None) -> float: ...

    @abstractmethod
    def batch_channels(self, events: int, lags: int, memory: int, device: str) -> int:
        """How many channels to hold at a time, within `memory` bytes."""

    @abstractmethod
    def task_channels(self, events: int, lags: int) -> int:
        """How many channels one task of a study has. The same on every machine, so that keys are too."""

    @abstractmethod
    def run(self, groups: Sequence[ChannelGroup], options: Options, runner: Runner) -> xr.Dataset:
        """Score and test every level. The groups' channels, in turn, are one family for each."""


class Calibrated(Protocol):
    """Covariates projected out inside each split for r, and block sign flips of a matched signal for the tests."""

    name = "calibrated"
    default_surrogates = 1000
    detailed_timing = True

    def gap(self, timeline: Timeline, given: float | None) -> float:
        return timeline.gap(given)

    def batch_channels(self, events: int, lags: int, memory: int, device: str) -> int:
        piece = limits.channels_at_speed(events, lags, memory, device)
        return min(_BATCH_PIECES * piece, limits.channels_in_memory(events, lags, memory))

    def task_channels(self, events: int, lags: int) -> int:
        return min(limits.channels_in_memory(events, lags, limits.NOMINAL_MEMORY), max(1, _TASK_TARGETS // lags))

    def run(self, groups: Sequence[ChannelGroup], options: Options, runner: Runner) -> xr.Dataset:
        levels, competitors = list(groups[0].levels), groups[0].competitors
        if not options.unique or len(competitors) < 2:
            competitors = []
        # Up to four levels are screened alike, so adding one leaves the others' stored curves in use.
        screened = max(len(competitors), 4)

        def curves_task(group: ChannelGroup, batch: Responses, level: str) -> Task:
            return group.task(
                tasks.score_channels,
                batch,
                features=group.levels[level],
                components=options.components,
                competitors=screened,
                penalty=options.penalty,
            )

        def shallow_task(group: ChannelGroup, batch: Responses, full: CalibratedCurves) -> Task:
            return group.task(
                tasks.fit_shallow_levels,
                batch,
                tuned_lags=full.tuned_lag,
                shallow=[group.levels[level] for level in competitors[:2]],
                components=options.components,
                competitors=screened,
                penalty=options.penalty,
            )

        curves = _level_by_level(runner, CalibratedCurves, curves_task, groups, levels)
        tested = levels if options.surrogates else []
        flips = _all_levels(runner, Flips, tasks.flip_responsive, groups, tested, options)
        unique = _all_levels(runner, UniqueScores, tasks.flip_unique, groups, competitors, options)
        result = variables.calibrated(curves, flips, unique)
        if competitors and FULL in levels:
            batches = zip(_batches(groups), curves[FULL], strict=True)
            fits = runner.results_as(ShallowFit, [shallow_task(group, batch, full) for (group, batch), full in batches])
            result = result.assign(variables.shallow_fit(curves[FULL], fits))
        return result.assign_coords(filter_lag=filter_centres(groups[0].lags, LASTING)) if flips else result


class Paper(Protocol):
    """The paper's section 2.5: word rates inside the ridge, and row shuffles with refits."""

    name = "paper"
    default_surrogates = 500
    detailed_timing = False

    def gap(self, timeline: Timeline, given: float | None) -> float:
        return given or 0.0

    def batch_channels(self, events: int, lags: int, memory: int, device: str) -> int:
        return limits.channels_in_memory(events, lags, memory)  # a refit costs as much for few channels as for many

    def task_channels(self, events: int, lags: int) -> int:
        return limits.channels_in_memory(events, lags, limits.NOMINAL_MEMORY)

    def run(self, groups: Sequence[ChannelGroup], options: Options, runner: Runner) -> xr.Dataset:
        def shuffles_task(group: ChannelGroup, batch: Responses, level: str) -> Task:
            return group.task(
                tasks.shuffle_channels,
                batch,
                features=group.levels[level],
                components=options.components,
                penalty=options.penalty,
                surrogates=options.surrogates,
                seed=options.seed,
            )

        return variables.paper(_level_by_level(runner, PaperScores, shuffles_task, groups, list(groups[0].levels)))


PROTOCOLS = {protocol.name: protocol for protocol in (Calibrated(), Paper())}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise UnshallowError(f"protocol {name!r} is unknown. {suggest(name, PROTOCOLS)}")
    return PROTOCOLS[name]


def _batches(groups: Sequence[ChannelGroup]) -> list[tuple[ChannelGroup, Responses]]:
    return [(group, batch) for group in groups for batch in group.batches]


def _level_by_level(
    runner: Runner,
    kind: type[Result],
    task: Callable[[ChannelGroup, Responses, str], Task],
    groups: Sequence[ChannelGroup],
    levels: Sequence[str],
) -> dict[str, Sequence[Result]]:
    """Run a task for each level and batch, in an order in which consecutive tasks share their factorisations."""
    batches = _batches(groups)
    results = runner.results_as(kind, [task(group, batch, level) for level in levels for group, batch in batches])
    count = len(batches)
    return {level: results[place * count : (place + 1) * count] for place, level in enumerate(levels)}


def _all_levels(
    runner: Runner,
    kind: type[Result],
    test: Callable[..., list[Result]],
    groups: Sequence[ChannelGroup],
    levels: Sequence[str],
    options: Options,
) -> dict[str, Sequence[Result]]:
    """Run a test with one task for each batch, since the levels share the filtering of its responses."""
    if not levels:
        return {}
    all_tasks = [
        group.task(
            test,
            batch,
            levels=[group.levels[level] for level in levels],
            components=options.components,
            surrogates=options.surrogates,
            seed=options.seed,
        )
        for group, batch in _batches(groups)
    ]
    return dict(zip(levels, runner.lists_as(kind, all_tasks), strict=True))
