"""iEEG, EEG and MEG: a continuous signal, cut into an epoch around each word."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from unshallow.engine.digests import Digests
from unshallow.engine.store import Record
from unshallow.engine.tasks import Input, Machine, Task
from unshallow.errors import blaming
from unshallow.recordings import signals
from unshallow.recordings.epochs import cut_epochs, epoch_faults, lag_grid
from unshallow.recordings.header import Header
from unshallow.recordings.recording import Coverage, Description, Recording, Sampler
from unshallow.recordings.run_files import RunFiles
from unshallow.recordings.timeline import RunCovariates, StoryTimeline, TimingOptions, no_covariates
from unshallow.settings.encoding import Encoding
from unshallow.stimulus import measures
from unshallow.stimulus.story import Story
from unshallow.stimulus.timing import drift_terms, onset_bins, onset_counts, trailing_counts


@dataclass(frozen=True, eq=False, repr=False)
class EpochTimeline(StoryTimeline):
    """Events are words. `window` is the epoch around each onset, in seconds."""

    window: tuple[float, float]

    def gap(self, given: float | None) -> float:
        # With less, a training epoch and a test epoch would share samples.
        return max(super().gap(given), self.window[1] - self.window[0])

    def covariates(self, events: np.ndarray, options: TimingOptions) -> RunCovariates:
        # On the words' own clock, so that participants who differ only in offset share a design.
        onsets = self.words.onset.to_numpy()
        timed = np.isfinite(onsets)
        moments, all_onsets = onsets[events], onsets[timed]
        syllables = measures.syllables(self.words, options.syllable_language)[timed]
        syllable_rate = trailing_counts(moments, all_onsets, [1.0], syllables)
        word_counts = trailing_counts(moments, all_onsets, options.trailing_counts or [])
        if options.detailed:
            durations = measures.duration(self.words)[events, None]
            counts = onset_counts(moments, all_onsets, onset_bins(options.lags, options.words_heard))
            return RunCovariates(np.hstack([durations, counts, syllable_rate, word_counts]), drift_terms(moments))
        if options.trailing_counts:
            return RunCovariates(word_counts, no_covariates(events))
        word_rate = trailing_counts(moments, all_onsets, [1.0])
        return RunCovariates(np.hstack([syllable_rate, word_rate]), no_covariates(events))


@dataclass(frozen=True)
class Epochs:
    """Cuts a prepared signal at `times + lags`, in seconds from its first sample."""

    times: np.ndarray
    lags: np.ndarray

    def __call__(self, record: Record, rows: np.ndarray) -> np.ndarray:
        return cut_epochs(record.rows("signal", rows), record["rate"], self.times, self.lags)


@dataclass(frozen=True, eq=False)
class Electrophysiology(Recording[EpochTimeline]):
    epoch_rate: float

    @classmethod
    def read_header(cls, files: RunFiles, encoding: Encoding) -> Header:
        settings = files.settings
        header = signals.describe(
            signals.open_raw(files.data),
            files.data,
            encoding.rate,
            files.participant,
            settings.channels,
            settings.channel_types,
            files.extras.get("electrodes"),
        )
        signals.check_band(settings.band, header.rate, files.data)
        return header

    @classmethod
    def read(
        cls, files: RunFiles, header: Header | None, words: pd.DataFrame, story: Story, encoding: Encoding
    ) -> Self:
        assert header
        lags = lag_grid(encoding.window, encoding.rate)
        times = words.onset.to_numpy() + files.offset
        faults = epoch_faults(times, encoding.window, header.samples / header.rate, header.bad_spans)
        timeline = EpochTimeline(story, words, encoding.window)
        return cls(files, header, timeline, np.flatnonzero(faults == ""), lags, faults, encoding.rate)

    def coverage(self) -> Coverage:
        return Coverage(self.words.onset.to_numpy() + self.files.offset, self.header.samples / self.header.rate)

    def sampler(self, events: np.ndarray) -> Sampler:
        return Epochs(self.coverage().times[events], self.lags)

    def signal_task(self, digests: Digests) -> Task:
        settings, header = self.files.settings, self.header
        band = signals.check_band(settings.band, header.rate, self.files.data)
        line_frequency = settings.line_frequency or header.line_frequency
        return Task(
            prepare_signals,
            files=[Input.of(path, digests) for path in self._parts()],
            names=header.used,
            bad_spans=header.bad_spans,
            rate=self.epoch_rate,
            band=band,
            line_frequency=line_frequency if band else None,
            rereference=bool(band) and self.intracranial,
        )

    def _parts(self) -> list[Path]:
        """The file that is opened, and then all that hold its samples. Some formats are folders."""
        parts = [self.files.data]
        for path in (self.files.data, *self.header.files):
            parts += sorted(path.rglob("*")) if path.is_dir() else [path]
        return list(dict.fromkeys(parts))

    def describe(self, encoding: Encoding, detailed_timing: bool) -> Description:
        band = self.files.settings.band
        if band is None:
            signal = "signal"
        elif band == "high-gamma":
            signal = "high-gamma (70 to 200 Hz) envelope"
        else:
            signal = f"{band[0]:g} to {band[1]:g} Hz envelope"
        start, stop = encoding.window
        sentence = (
            f"The {signal} was low-passed and cut from {start:g} to {stop:g} s around each word's onset, "
            f"at {encoding.rate:g} Hz."
        )
        counts = []
        if encoding.trailing_counts:
            spans = " and ".join(f"{span:g}" for span in encoding.trailing_counts)
            counts = [f"word counts over the last {spans} s"]
        if detailed_timing:
            return Description(
                sentence, ["word duration", "syllable rate", "binned onset counts", "slow drift", *counts]
            )
        return Description(sentence, counts or ["word rate", "syllable rate"])


def prepare_signals(
    machine: Machine,
    files: list[Input],
    names: list[str],
    bad_spans: np.ndarray,
    rate: float,
    band: tuple[float, float] | None,
    line_frequency: float | None,
    rereference: bool,
) -> dict[str, Any]:
    """Reading and filtering recordings."""
    raw = signals.open_raw(files[0].path)
    with blaming(files[0].path):
        return signals.read_signals(
            raw, names, bad_spans, rate, band, line_frequency, rereference, machine.host_memory // 2
        )


RECORDING = Electrophysiology
