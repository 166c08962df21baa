"""Channels that share a design and features, and so their factorisations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from unshallow.encoding.design import Design
from unshallow.encoding.heard_words import spellings_of
from unshallow.encoding.responses import Responses
from unshallow.engine.tasks import Shared, StoredArray, Task
from unshallow.errors import UnshallowError
from unshallow.features.space import Clock, FeatureSpace, Role
from unshallow.recordings.timeline import WordsToEvents
from unshallow.stimulus.word_types import follows_spelling

if TYPE_CHECKING:
    from unshallow.encoding.presentations import Presentation

_LEXICON = "lexicon"


@dataclass(frozen=True)
class RunValues:
    """One run's values of a level. Without `to_events` they have a row for each event already."""

    values: StoredArray | Shared[np.ndarray]
    to_events: Shared[WordsToEvents] | None
    spellings: Shared[np.ndarray] | None  # a code for each row's word, if known

    def rows(self) -> np.ndarray:
        return self.values.load() if isinstance(self.values, StoredArray) else self.values.value

    def load(self) -> np.ndarray:
        return self.to_events.value(self.rows()) if self.to_events else self.rows()


@dataclass(frozen=True)
class LevelFeatures:
    """One level's features in all of a person's runs."""

    name: str
    runs: Sequence[RunValues]

    def load(self) -> np.ndarray:
        """(event, dim), with the events in the order of the presentations."""
        parts = [run.load() for run in self.runs]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if (values == values[0]).all():
            raise UnshallowError(f"the features of {self.name!r} are the same for every event.")
        return values

    def is_lexical(self) -> bool:
        """Whether the level describes the word alone: it is the lexicon, or has one value for each spelling."""
        if self.name == _LEXICON:  # a word at the start of a sentence may have other tokens
            return True
        return all(run.spellings and follows_spelling(run.rows(), run.spellings.value) for run in self.runs)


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
            spellings = {clock: spellings_of(run, clock) for clock in {space.clock for space in run.spaces}}
            for space in run.spaces:
                if space.role is not Role.COVARIATE:
                    values = _run_values(space, to_events, spellings[space.clock])
                    by_level.setdefault(space.name, []).append(values)
        levels = {name: LevelFeatures(name, runs) for name, runs in by_level.items()}
        competitors = [space.name for space in presentations[0].spaces if space.role is Role.COMPETITOR]
        return cls(Shared(design), lags, levels, competitors, batches)

    def task(self, function: Callable[..., object], batch: Responses, **arguments: object) -> Task:
        """A task on one of the batches, with this design and these lags."""
        return Task(function, design=self.design, batch=batch, lags=self.lags, **arguments)


def _run_values(space: FeatureSpace, to_events: Shared[WordsToEvents], spellings: np.ndarray | None) -> RunValues:
    values = space.values if isinstance(space.values, StoredArray) else Shared(space.values)
    carried = to_events if space.clock is Clock.WORDS else None
    return RunValues(values, carried, None if spellings is None else Shared(spellings))
