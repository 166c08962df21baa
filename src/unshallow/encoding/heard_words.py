"""From one person's runs to the `WordContext` of their events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unshallow.encoding.context import BIN, SPILLOVER, WordContext, neighbour_of, onset_bin_centres
from unshallow.features.space import Clock, Role
from unshallow.recordings.plain import PlainTimeline
from unshallow.recordings.timeline import ChosenWords, StoryTimeline, WordsToEvents
from unshallow.stimulus.measures import duration
from unshallow.stimulus.timing import onset_counts
from unshallow.stimulus.word_types import log_counts, log_frequencies, word_types

if TYPE_CHECKING:
    from unshallow.encoding.presentations import Presentation

_TIMING_BIN = 0.0625
_MOST_TYPES = 1000
# Events for each column of these covariates, at least. In a short story the bins widen.
_EVENTS_PER_TIMING, _EVENTS_PER_MEASURE, _EVENTS_PER_FREQUENCY = 30, 15, 20


@dataclass(frozen=True)
class _Heard:
    """One run's words, and its events."""

    types: np.ndarray | None  # (word,): the words, or numbers that stand for them
    onsets: np.ndarray  # (word,), NaN where unknown
    measures: np.ndarray  # (word, measure)
    to_events: WordsToEvents
    times: np.ndarray  # (event,), as `WordContext.time`
    passage: np.ndarray  # (event,)
    rows: np.ndarray  # (event,): their places in their presentation


def word_context(presentations: Sequence["Presentation"], lags: np.ndarray, language: str) -> WordContext:
    """The context of the presentations' events, in turn."""
    timeline = presentations[0].timeline
    sampled = not timeline.events_are_words
    if isinstance(timeline, StoryTimeline):
        timed = timeline.story.timed and not sampled
    else:
        timed = isinstance(timeline, PlainTimeline) and timeline.word_timing
    runs, rows, first = [], [], 0
    for presentation in presentations:
        for run in _heard(presentation, timed):
            runs.append(run)
            rows.append(first + run.rows)
        first += len(presentation.events)
    context = _context(runs, lags if timed else None, sampled, language)
    return context.take(np.argsort(np.concatenate(rows)))


def spellings_of(presentation: "Presentation", clock: Clock) -> np.ndarray | None:
    """A code for the exact spelling behind each row of a feature space on this `clock`, where rows are words."""
    timeline = presentation.timeline
    if not isinstance(timeline, StoryTimeline):
        return _inferred_types(presentation)
    codes = pd.factorize(timeline.words.word)[0]
    if clock is Clock.WORDS:
        return codes
    return codes[presentation.events] if timeline.events_are_words else None


def _inferred_types(presentation: "Presentation") -> np.ndarray | None:
    """Without words, the equal rows of a lexical level show which events are the same word."""
    candidates = []
    for space in presentation.spaces:
        if space.role is Role.COMPETITOR and isinstance(space.values, np.ndarray):
            codes = pd.factorize(np.array([hash(row.tobytes()) for row in space.values]))[0]
            if codes.max() < 0.8 * len(codes):
                candidates.append(codes)
    return max(candidates, key=np.max, default=None)


def _heard(presentation: "Presentation", timed: bool) -> list[_Heard]:
    timeline, events = presentation.timeline, presentation.events
    if not isinstance(timeline, StoryTimeline):
        return _heard_without_words(presentation)
    words = timeline.words
    onsets, passage = words.onset.to_numpy(float), np.zeros(len(events), int)
    if timeline.story.sentences:
        passage = np.array(timeline.story.sentences)[events]
    measures = _measures(presentation, len(words))
    if timeline.story.timed:
        measures = np.column_stack([measures, duration(words)])
    times = onsets[events] if timed else events.astype(float)
    rows = np.arange(len(events))
    return [_Heard(word_types(words.word), onsets, measures, timeline.to_events(events), times, passage, rows)]


def _heard_without_words(presentation: "Presentation") -> list[_Heard]:
    """Each event is taken for a word, and each run of each stimulus for a text."""
    timeline, events = presentation.timeline, presentation.events
    onsets, labels = events.astype(float), [timeline.segments(events)]
    if isinstance(timeline, PlainTimeline):
        onsets, labels = timeline.onsets[events], [*labels, timeline.stimulus[events]]
    types = _inferred_types(presentation)
    measures = _measures(presentation, events.max() + 1)[events]  # a channel with gaps lacks some events
    runs = []
    for rows in pd.Series(onsets).groupby(labels).indices.values():
        own_types = None if types is None else types[rows]
        every, passage = ChosenWords(np.arange(len(rows))), np.zeros(len(rows), int)
        runs.append(_Heard(own_types, onsets[rows], measures[rows], every, onsets[rows], passage, rows))
    return runs


def _measures(presentation: "Presentation", words: int) -> np.ndarray:
    """The user's covariates (word, measure). Those given for volumes describe no word, and are left out."""
    columns = [np.empty((words, 0))]
    for space in presentation.spaces:
        if space.role is not Role.COVARIATE or not isinstance(space.values, np.ndarray):
            continue
        if space.clock is Clock.WORDS:
            columns.append(space.values)
        elif presentation.timeline.events_are_words:
            filled = np.tile(space.values.mean(0), (words, 1))
            filled[presentation.events] = space.values
            columns.append(filled)
    return np.hstack(columns, dtype=float)


def _context(runs: Sequence[_Heard], lags: np.ndarray | None, sampled: bool, language: str) -> WordContext:
    """`lags` are given for epochs around onsets."""
    passage = np.concatenate([run.passage * len(runs) + number for number, run in enumerate(runs)])
    time = np.concatenate([run.times for run in runs])
    ends = np.cumsum([len(run.onsets) for run in runs])

    def at_events(values: np.ndarray) -> np.ndarray:
        """From values (word, column) of all runs' words."""
        return np.vstack([run.to_events(own) for run, own in zip(runs, np.split(values, ends[:-1]), strict=True)])

    def at_neighbours(values: np.ndarray, width: float, events_per_column: int) -> np.ndarray:
        columns = len(time) // events_per_column // max(1, values.shape[1])
        if lags is None:
            own = at_events(values)
            own = np.vstack([own - own.mean(0), np.zeros(own.shape[1])])  # a row for a missing neighbour
            steps = SPILLOVER[: min(columns, 2 if sampled else len(SPILLOVER))]
            return np.hstack([own[:-1, :0], *(own[neighbour_of(passage, time, step)] for step in steps)])
        if columns < 2:
            return np.empty((len(time), 0))
        centres = onset_bin_centres(lags, width, columns)
        scaled = values / np.abs(values).max(0).clip(1e-300)
        by_run = zip(runs, np.split(scaled, ends[:-1]), strict=True)
        return np.vstack([_binned(run, own, centres) for run, own in by_run])

    timing = measures = frequency = identity = np.empty((len(time), 0))
    if lags is not None:
        timing = at_neighbours(np.ones((ends[-1], 1)), _TIMING_BIN, _EVENTS_PER_TIMING)
    if len({run.measures.shape[1] for run in runs}) == 1:
        measures = at_neighbours(np.vstack([run.measures for run in runs]), BIN, _EVENTS_PER_MEASURE)
    if runs[0].types is not None:
        types = np.concatenate([np.asarray(run.types) for run in runs])
        logs = np.column_stack([log_frequencies(types, language), log_counts(types)])
        frequency = np.hstack([at_events(logs), at_neighbours(logs[:, :1], BIN, _EVENTS_PER_FREQUENCY)])
        codes = pd.factorize(types, sort=True)[0]
        counts = np.bincount(codes)
        repeated = np.argsort(-counts, kind="stable")[: min(_MOST_TYPES, (counts > 1).sum())]
        marks = codes[:, None] == repeated
        identity = at_events(marks.astype(np.float32) if sampled else marks)
    return WordContext(passage, time, timing, measures, frequency, identity, lags is not None, sampled)


def _binned(run: _Heard, values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(event, measure * bin): the sum of the values of the words whose onsets fall in each bin."""
    timed = np.isfinite(run.onsets)
    sums = [onset_counts(run.times, run.onsets[timed], centres, weights) for weights in values[timed].T]
    return np.hstack([np.empty((len(run.times), 0)), *sums])
