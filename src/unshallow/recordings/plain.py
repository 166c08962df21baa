"""The timeline of plain arrays, of which only the events' onsets are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from unshallow.recordings.timeline import RunCovariates, Timeline, TimingOptions, no_covariates
from unshallow.stimulus.clocks import Places, StimulusClock
from unshallow.stimulus.story import Story
from unshallow.stimulus.timing import drift_terms, onset_bins, onset_counts, trailing_counts


@dataclass(frozen=True, eq=False)
class PlainTimeline(Timeline):
    """`onsets` in seconds, and integer codes for `stimulus` and `runs`, one for each event.

    With `word_timing`, the events are taken to be all the words, and their timing becomes covariates.
    """

    onsets: np.ndarray
    stimulus: np.ndarray
    runs: np.ndarray
    word_timing: bool = False
    epoch_span: float = 0.0

    def stories(self) -> list[Story]:
        return []

    def places(self, clock: StimulusClock) -> Places:
        return Places(self.stimulus, self.onsets)

    def gap(self, given: float | None) -> float:
        return max(super().gap(given), self.epoch_span)

    def segments(self, events: np.ndarray) -> np.ndarray:
        return self.runs[events]

    def covariates(self, events: np.ndarray, options: TimingOptions) -> RunCovariates:
        if not self.word_timing:
            return RunCovariates(no_covariates(events), no_covariates(events))
        presentations = list(pd.Series(self.onsets).groupby([self.runs, self.stimulus]).indices.values())
        heard = [self.onsets[rows] for rows in presentations]
        rows = np.argsort(np.concatenate(presentations))[events]
        spans = options.trailing_counts or ([] if options.detailed else [1.0])
        rates = np.vstack([trailing_counts(onsets, onsets, spans) for onsets in heard])[rows]
        if not options.detailed:
            return RunCovariates(rates, no_covariates(events))
        centres = onset_bins(options.lags, len(self.onsets))
        counts = np.vstack([onset_counts(onsets, onsets, centres) for onsets in heard])[rows]
        drift = block_diag(*[drift_terms(onsets) for onsets in heard])[rows]
        return RunCovariates(np.hstack([counts, rates]), drift)
