"""The two protocols: how penalties are chosen, what the null is, and what counts as responsive."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, TypeVar

import xarray as xr

from unshallow.encoding import limits, tasks, variables
from unshallow.encoding.groups import ChannelGroup
from unshallow.encoding.matched_lags import LASTING, filter_centres
from unshallow.encoding.options import Options
from unshallow.encoding.scores import Curves, Flips, PaperScores, ShallowFit, UniqueScores
from unshallow.engine.runners import Runner
from unshallow.engine.tasks import Task
from unshallow.errors import UnshallowError, suggest
from unshallow.features.space import FULL
from unshallow.recordings.timeline import Timeline

_TASK_TARGETS = 8192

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
        return limits.channels_at_speed(events, lags, memory, device)

    def task_channels(self, events: int, lags: int) -> int:
        return min(limits.channels_in_memory(events, lags, limits.NOMINAL_MEMORY), max(1, _TASK_TARGETS // lags))

    def run(self, groups: Sequence[ChannelGroup], options: Options, runner: Runner) -> xr.Dataset:
        levels, competitors = list(groups[0].levels), groups[0].competitors
        if not options.unique or len(competitors) < 2:
            competitors = []
        # Up to four levels are screened alike, so adding one leaves the others' stored results in use.
        fitting = {
            "components": options.components,
            "competitors": max(len(competitors), 4),
            "penalty": options.penalty,
        }
        flipping = {"components": options.components, "surrogates": options.surrogates, "seed": options.seed}

        def own(group: ChannelGroup, level: str) -> dict[str, object]:
            return {"features": group.levels[level]}

        def own_and_others(group: ChannelGroup, level: str) -> dict[str, object]:
            return own(group, level) | {"others": [group.levels[other] for other in competitors if other != level]}

        def full_and_shallow(group: ChannelGroup, level: str) -> dict[str, object]:
            return {"full": group.levels[level], "shallow": [group.levels[other] for other in competitors[:2]]}

        curves = _round(runner, Curves, tasks.score_channels, groups, levels, own, fitting)
        flips = _round(
            runner, Flips, tasks.flip_responsive, groups, levels if options.surrogates else [], own, flipping
        )
        unique = _round(runner, UniqueScores, tasks.flip_unique, groups, competitors, own_and_others, flipping)
        result = variables.calibrated(curves, flips, unique)
        if competitors and FULL in levels:
            fits = _round(runner, ShallowFit, tasks.fit_shallow_levels, groups, [FULL], full_and_shallow, fitting)
            result = result.assign(variables.shallow_fit(fits[FULL]))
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
        def own(group: ChannelGroup, level: str) -> dict[str, object]:
            return {"features": group.levels[level]}

        settings = {name: getattr(options, name) for name in ("components", "penalty", "surrogates", "seed")}
        levels = list(groups[0].levels)
        return variables.paper(_round(runner, PaperScores, tasks.shuffle_channels, groups, levels, own, settings))


PROTOCOLS = {protocol.name: protocol for protocol in (Calibrated(), Paper())}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise UnshallowError(f"protocol {name!r} is unknown. {suggest(name, PROTOCOLS)}")
    return PROTOCOLS[name]


def _round(
    runner: Runner,
    kind: type[Result],
    function: Callable[..., Result],
    groups: Sequence[ChannelGroup],
    levels: Sequence[str],
    features: Callable[[ChannelGroup, str], Mapping[str, object]],
    settings: Mapping[str, object],
) -> dict[str, Sequence[Result]]:
    """Run a task for each level and batch, level by level so that consecutive tasks share their factorisations."""
    all_tasks = [
        Task(function, design=group.design, batch=batch, lags=group.lags, **features(group, level), **settings)
        for level in levels
        for group in groups
        for batch in group.batches
    ]
    results = runner.results_as(kind, all_tasks)
    batches = sum(len(group.batches) for group in groups)
    return {level: results[place * batches : (place + 1) * batches] for place, level in enumerate(levels)}
