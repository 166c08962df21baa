"""Channels that share a design and features, and so their factorisations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from unshallow.encoding import limits
from unshallow.encoding.design import Design
from unshallow.encoding.responses import Responses
from unshallow.engine.tasks import Shared, StoredArray
from unshallow.features.space import Clock, FeatureSpace, Role
from unshallow.recordings.timeline import WordsToEvents

if TYPE_CHECKING:
    from unshallow.encoding.presentations import Presentation


@dataclass(frozen=True)
class RunValues:
    """One run's values of a level. Without `to_events` they have a row for each event already."""

    values: StoredArray | Shared[np.ndarray]
    to_events: Shared[WordsToEvents] | None

    def load(self) -> np.ndarray:
        values = self.values.load() if isinstance(self.values, StoredArray) else self.values.value
        return self.to_events.value(values) if self.to_events else values


@dataclass(frozen=True)
class LevelFeatures:
    """One level's features in all of a person's runs."""

    runs: Sequence[RunValues]

    def load(self) -> np.ndarray:
        """(event, dim), with the events in the order of the presentations."""
        parts = [run.load() for run in self.runs]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


@dataclass(frozen=True)
class ChannelGroup:
    design: Shared[Design]
    lags: np.ndarray
    levels: dict[str, LevelFeatures]
    competitors: list[str]  # the levels that are tested against each other
    batches: list[Responses]

    @classmethod
    def of(
        cls, presentations: Sequence["Presentation"], design: Design, lags: np.ndarray, batches: list[Responses]
    ) -> "ChannelGroup":
        by_level: dict[str, list[RunValues]] = {}
        for run in presentations:
            to_events = Shared(run.timeline.to_events(run.events))
            for space in run.spaces:
                if space.role is not Role.COVARIATE:
                    by_level.setdefault(space.name, []).append(_run_values(space, to_events))
        levels = {name: LevelFeatures(runs) for name, runs in by_level.items()}
        competitors = [space.name for space in presentations[0].spaces if space.role is Role.COMPETITOR]
        return cls(Shared(design), lags, levels, competitors, batches)

    def spans(self) -> list[slice]:
        """Each batch's channels among the group's."""
        ends = np.cumsum([batch.channels for batch in self.batches]).tolist()
        return [slice(start, stop) for start, stop in zip([0, *ends[:-1]], ends, strict=True)]

    def cut_to_fit(self, memory: int) -> list["ChannelGroup"]:
        """The same channels in the same order, in groups whose penalties can be chosen within `memory` bytes."""
        sizes = [batch.channels for batch in self.batches]
        events = len(self.design.value.order)
        parts = limits.tuning_groups(sizes, events, len(self.lags), len(self.levels), memory)
        return [replace(self, batches=self.batches[part]) for part in parts]


def _run_values(space: FeatureSpace, to_events: Shared[WordsToEvents]) -> RunValues:
    values = space.values if isinstance(space.values, StoredArray) else Shared(space.values)
    return RunValues(values, to_events if space.clock is Clock.WORDS else None)
