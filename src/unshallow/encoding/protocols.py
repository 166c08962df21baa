"""The two protocols: how penalties are chosen, what the null is, and what counts as responsive."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import xarray as xr

from unshallow.encoding import limits, tasks
from unshallow.encoding.design import FOLDS
from unshallow.encoding.groups import ChannelGroup
from unshallow.encoding.joint import Choices, by_fold, joint_variables
from unshallow.encoding.options import Options
from unshallow.encoding.scores import PaperScores, Scores
from unshallow.encoding.significance import ALPHA, Significance, bonferroni_z
from unshallow.engine.runners import Runner
from unshallow.engine.tasks import Task
from unshallow.errors import UnshallowError, suggest
from unshallow.recordings.timeline import Timeline

_TASK_TARGETS = 8192


class Protocol(ABC):
    name: ClassVar[str]
    default_surrogates: ClassVar[int]
    detailed_timing: ClassVar[bool]  # see `TimingOptions`
    scores_type: ClassVar[type[Scores]]

    @abstractmethod
    def gap(self, timeline: Timeline, given: float | None) -> float: ...

    @abstractmethod
    def batch_channels(self, events: int, lags: int, memory: int, device: str) -> int:
        """How many channels to hold at a time, within `memory` bytes."""

    @abstractmethod
    def task_channels(self, events: int, lags: int) -> int:
        """How many channels one task of a study has. The same on every machine, so that keys are too."""

    @abstractmethod
    def choose(self, groups: Sequence[ChannelGroup], options: Options, runner: Runner) -> list[Choices]:
        """The first round: what each group's training parts decide before any scoring."""

    @abstractmethod
    def score_tasks(self, group: ChannelGroup, level: str, choices: Choices, options: Options) -> list[Task]:
        """The second round: a task for each of the group's batches."""

    @abstractmethod
    def responsive(self, tests: Significance) -> np.ndarray: ...

    @abstractmethod
    def own_variables(
        self,
        group: ChannelGroup,
        choices: Sequence[Choices],
        scores: Mapping[str, Sequence[Scores]],
        options: Options,
    ) -> dict[str, xr.Variable]:
        """The result's variables beyond r and its test. `group` is any of the groups."""


class Calibrated(Protocol):
    """Covariates projected out inside each split, and block sign flips."""

    name = "calibrated"
    default_surrogates = 1000
    detailed_timing = True
    scores_type = Scores

    def gap(self, timeline: Timeline, given: float | None) -> float:
        return timeline.gap(given)

    def batch_channels(self, events: int, lags: int, memory: int, device: str) -> int:
        return limits.channels_at_speed(events, lags, memory, device)

    def task_channels(self, events: int, lags: int) -> int:
        return min(limits.channels_in_memory(events, lags, limits.NOMINAL_MEMORY), max(1, _TASK_TARGETS // lags))

    def choose(self, groups: Sequence[ChannelGroup], options: Options, runner: Runner) -> list[Choices]:
        folds = [
            Task(
                tasks.choose_penalties,
                design=group.design,
                levels=group.levels,
                competitors=_in_joint_model(group, options),
                batches=group.batches,
                lags=len(group.lags),
                fold=fold,
                penalty=options.penalty,
                components=options.components,
            )
            for group in groups
            for fold in range(FOLDS)
        ]
        chosen = list(runner.results_as(dict, folds))
        return [chosen[start : start + FOLDS] for start in range(0, len(chosen), FOLDS)]

    def score_tasks(self, group: ChannelGroup, level: str, choices: Choices, options: Options) -> list[Task]:
        # The key holds the chosen penalties themselves, so a change to one person's data rescores no one else.
        penalties = by_fold([choices], "penalty")[list(group.levels).index(level)]
        return [
            Task(tasks.score_channels, batch=batch, penalties=penalties[span], **_scoring(group, level, options))
            for batch, span in zip(group.batches, group.spans(), strict=True)
        ]

    def responsive(self, tests: Significance) -> np.ndarray:
        return tests.p_fwer <= ALPHA

    def own_variables(
        self,
        group: ChannelGroup,
        choices: Sequence[Choices],
        scores: Mapping[str, Sequence[Scores]],
        options: Options,
    ) -> dict[str, xr.Variable]:
        dimensions = ("level", "channel", "fold")
        variables = {name: xr.Variable(dimensions, by_fold(choices, name)) for name in ("penalty", "evidence")}
        competitors = _in_joint_model(group, options)
        if competitors:
            variables |= joint_variables(choices, list(group.levels), competitors, group.lags, options)
        return variables


class Paper(Protocol):
    """The paper's section 2.5: word rates inside the ridge, and row shuffles with refits."""

    name = "paper"
    default_surrogates = 500
    detailed_timing = False
    scores_type = PaperScores

    def gap(self, timeline: Timeline, given: float | None) -> float:
        return given or 0.0

    def batch_channels(self, events: int, lags: int, memory: int, device: str) -> int:
        return limits.channels_in_memory(events, lags, memory)  # a refit costs as much for few channels as for many

    def task_channels(self, events: int, lags: int) -> int:
        return limits.channels_in_memory(events, lags, limits.NOMINAL_MEMORY)

    def choose(self, groups: Sequence[ChannelGroup], options: Options, runner: Runner) -> list[Choices]:
        return [[] for _ in groups]  # the scoring task chooses its own penalties

    def score_tasks(self, group: ChannelGroup, level: str, choices: Choices, options: Options) -> list[Task]:
        return [
            Task(tasks.shuffle_channels, batch=batch, penalty=options.penalty, **_scoring(group, level, options))
            for batch in group.batches
        ]

    def responsive(self, tests: Significance) -> np.ndarray:
        return tests.z_score > bonferroni_z(len(tests.z_score))

    def own_variables(
        self,
        group: ChannelGroup,
        choices: Sequence[Choices],
        scores: Mapping[str, Sequence[Scores]],
        options: Options,
    ) -> dict[str, xr.Variable]:
        def gathered(name: str) -> np.ndarray:
            return np.stack([np.concatenate([getattr(batch, name) for batch in level]) for level in scores.values()])

        return {
            "penalty": xr.Variable(("level", "channel", "fold", "lag"), gathered("penalty")),
            "evidence": xr.Variable(("level", "channel", "fold"), gathered("inner_score")),
        }


PROTOCOLS = {protocol.name: protocol for protocol in (Calibrated(), Paper())}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise UnshallowError(f"protocol {name!r} is unknown. {suggest(name, PROTOCOLS)}")
    return PROTOCOLS[name]


def _in_joint_model(group: ChannelGroup, options: Options) -> list[str]:
    return group.competitors if options.unique and len(group.competitors) > 1 else []


def _scoring(group: ChannelGroup, level: str, options: Options) -> dict[str, object]:
    """The arguments that both protocols' scoring tasks take."""
    return {
        "design": group.design,
        "features": group.levels[level],
        "lags": len(group.lags),
        "components": options.components,
        "surrogates": options.surrogates,
        "seed": options.seed,
    }
