"""How one run's events relate to its words: all that a design needs to know of a recording."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from unshallow.stimulus.clocks import Places, StimulusClock
from unshallow.stimulus.story import Story

# Turns values (word, dim) into values (event, dim). A dataclass, so that it can be part of a task's key.
WordsToEvents = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class ChosenWords:
    """Where events are words, an event takes its own word's values."""

    words: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values[self.words]


@dataclass(frozen=True)
class TimingOptions:
    """What decides the covariates of word timing."""

    detailed: bool  # durations, binned onset counts and drift, in place of the paper's two rates
    lags: np.ndarray
    words_heard: int  # by this person, in all stories; few words allow few bins
    trailing_counts: Sequence[float] | None = None
    syllable_language: str = "en_US"


@dataclass(frozen=True)
class RunCovariates:
    """Both are (event, covariate). All of a person's runs have the same weights for `shared`, but not for `own`."""

    shared: np.ndarray
    own: np.ndarray


class Timeline(ABC):
    """The events of one run. In every method, `events` are the numbers of those in use.

    The defaults here are for events that are words.
    """

    default_gap: ClassVar[float] = 10.0
    clock_unit: ClassVar[str] = "s"
    events_are_words: ClassVar[bool] = True

    @abstractmethod
    def stories(self) -> list[Story]:
        """The run's story; none where only onsets are known."""

    @abstractmethod
    def covariates(self, events: np.ndarray, options: TimingOptions) -> RunCovariates:
        """The covariates that this kind of recording always has."""

    @abstractmethod
    def places(self, clock: StimulusClock) -> Places:
        """Where every event, used or not, lies on the stimulus."""

    def extent(self, clock: StimulusClock, events: np.ndarray) -> Places:
        """The places that are cut into blocks: all words, so that everyone who heard them has the same cuts."""
        return self.places(clock)

    def gap(self, given: float | None) -> float:
        """How near to a test fold, on the stimulus's clock, training events are dropped."""
        return self.default_gap if given is None else given

    def to_events(self, events: np.ndarray) -> WordsToEvents:
        return ChosenWords(events)

    def segments(self, events: np.ndarray) -> np.ndarray:
        """A number for each event. Each segment of a run has its own intercept and scale."""
        return np.zeros(len(events), int)

    def event_labels(self, clock: StimulusClock, events: np.ndarray) -> np.ndarray:
        """Labels that are equal for the same event in any presentation of the story."""
        return events

    def without_confounds(self) -> Self:
        """The timeline without what is particular to one person, for a mean over people."""
        return self


@dataclass(frozen=True, eq=False, repr=False)
class StoryTimeline(Timeline):
    """A timeline whose words are known. `words` has this run's own times, and `story` may be another run's."""

    story: Story
    words: pd.DataFrame

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.words):,} words)"

    def stories(self) -> list[Story]:
        return [self.story]

    def places(self, clock: StimulusClock) -> Places:
        return clock.places(self.story)


def no_covariates(events: np.ndarray) -> np.ndarray:
    return np.empty((len(events), 0))
