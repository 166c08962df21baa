"""fMRI: the events are volumes, onto which word values are carried."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from unshallow.engine.digests import Digests
from unshallow.engine.tasks import Input, Machine, Task
from unshallow.errors import UnshallowError
from unshallow.io.accounts import Account
from unshallow.io.bids import is_table
from unshallow.recordings.haemodynamics import RESPONSE_SECONDS, carry
from unshallow.recordings.header import Header, faults
from unshallow.recordings.recording import Coverage, Description, Recording
from unshallow.recordings.run_files import RunFiles
from unshallow.recordings.scans import read_confounds, refuse_if_turned, slice_time
from unshallow.recordings.series import SeriesFiles, open_series
from unshallow.recordings.timeline import RunCovariates, StoryTimeline, TimingOptions, WordsToEvents
from unshallow.settings.encoding import Encoding
from unshallow.stimulus import measures
from unshallow.stimulus.clocks import Places, StimulusClock
from unshallow.stimulus.story import Story
from unshallow.stimulus.timing import drift_terms

_FILES = ("data", "mask", "atlas", "right")
_LEAD = 2.0  # seconds before the first word from which volumes count
_TAIL = 20.0  # and after the last word
_HAEMODYNAMIC_DELAY = 5.0


@dataclass(frozen=True)
class OntoVolumes:
    """Carries word values onto volumes. All times are seconds from the first stored volume."""

    onsets: np.ndarray
    volume_times: np.ndarray
    repetition_time: float
    delays: Sequence[float] | None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return carry(values, self.onsets, self.volume_times, self.repetition_time, self.delays)


@dataclass(frozen=True, eq=False, repr=False)
class VolumeTimeline(StoryTimeline):
    """`onsets` are the words' times from the first stored volume, and `confounds` is (volume, confound)."""

    default_gap = 16.0
    events_are_words = False

    onsets: np.ndarray
    volumes: int
    repetition_time: float
    delays: Sequence[float] | None = None
    confounds: np.ndarray | None = None

    @property
    def volume_times(self) -> np.ndarray:
        return np.arange(self.volumes) * self.repetition_time

    def volumes_during_story(self) -> np.ndarray:
        start, stop = np.nanmin(self.onsets) - _LEAD, np.nanmax(self.onsets) + _TAIL
        return np.flatnonzero((self.volume_times >= start) & (self.volume_times <= stop))

    def word_faults(self) -> np.ndarray:
        outside = (self.onsets < -RESPONSE_SECONDS) | (self.onsets > self.volume_times[-1])
        return np.select([np.isnan(self.onsets), outside], ["no onset", "outside the scan"], "")

    def to_events(self, events: np.ndarray) -> WordsToEvents:
        return OntoVolumes(self.onsets, self.volume_times[events], self.repetition_time, self.delays)

    def covariates(self, events: np.ndarray, options: TimingOptions) -> RunCovariates:
        by_word = [np.ones(len(self.words)), measures.syllables(self.words, options.syllable_language)]
        if options.detailed:
            by_word.append(measures.duration(self.words))
        own = [drift_terms(self.volume_times[events])]
        if self.confounds is not None:
            own.append(self.confounds[events])
        return RunCovariates(self.to_events(events)(np.column_stack(by_word)), np.hstack(own))

    def places(self, clock: StimulusClock) -> Places:
        """A volume goes with the words that it answers, also to the first occurrence of a repeated passage."""
        words, told = clock.places(self.story), clock.first_telling(self.story).filled_clock
        moments = self._moments(clock)
        answered = np.searchsorted(np.maximum.accumulate(told), moments - _HAEMODYNAMIC_DELAY).clip(max=len(told) - 1)
        return Places(words.stimulus[answered], moments + (words.moments - told)[answered])

    def extent(self, clock: StimulusClock, events: np.ndarray) -> Places:
        return self.places(clock)[events]

    def event_labels(self, clock: StimulusClock, events: np.ndarray) -> np.ndarray:
        return self._moments(clock)[events].round(1)

    def without_confounds(self) -> Self:
        return replace(self, confounds=None)

    def _moments(self, clock: StimulusClock) -> np.ndarray:
        """The volumes' times on the clock of the story's first telling."""
        return self.volume_times - np.nanmedian(self.onsets - clock.first_telling(self.story).clock)


@dataclass(frozen=True, eq=False)
class Fmri(Recording[VolumeTimeline]):
    @classmethod
    def read_header(cls, files: RunFiles, encoding: Encoding) -> Header:
        settings = files.settings
        if not settings.repetition_time:
            raise UnshallowError(f"{files.data}: an fMRI recording needs `repetition_time`, in seconds.")
        series = open_series(_series_files(files))
        known = faults(series.read()) if is_table(files.data) and files.data.suffix != ".npy" else None
        return Header(series.channels, series.volumes, accounts=(series.account,), faults=known)

    @classmethod
    def read(
        cls, files: RunFiles, header: Header | None, words: pd.DataFrame, story: Story, encoding: Encoding
    ) -> Self:
        settings, confounds = files.settings, None
        assert header and settings.repetition_time
        if "confounds" in files.extras:
            header = replace(header, accounts=(*header.accounts, Account()))
            path = files.extras["confounds"]
            confounds = read_confounds(path, settings.confound_columns, header.samples, header.accounts[-1])
        onsets = words.onset.to_numpy() + files.offset - settings.first_volume - slice_time(files, header.accounts[0])
        refuse_if_turned(files, header, np.nanmax(onsets))
        timeline = VolumeTimeline(
            story, words, onsets, header.samples, settings.repetition_time, settings.delays, confounds
        )
        return cls(files, header, timeline, timeline.volumes_during_story(), np.zeros(1), timeline.word_faults())

    def coverage(self) -> Coverage:
        return Coverage(self.timeline.onsets, self.timeline.volumes * self.timeline.repetition_time)

    def signal_task(self, digests: Digests) -> Task:
        options = dict(vars(_series_files(self.files)))
        files = {name: Input.of(options.pop(name), digests) for name in _FILES if options[name]}
        return Task(prepare_series, files=files, options=options)

    def write_maps(self, maps: Mapping[str, np.ndarray], channels: pd.DataFrame, folder: Path, simulated: bool) -> None:
        if not (channels["type"].isin(["voxel", "vertex"]).all() or self.files.data.name.endswith(".ptseries.nii")):
            return
        series = open_series(_series_files(self.files))
        folder.mkdir(parents=True, exist_ok=True)
        for name, values in maps.items():
            series.write(pd.Series(values, channels.channel), folder / name, simulated)

    def describe(self, encoding: Encoding, detailed_timing: bool) -> Description:
        timeline, route = self.timeline, "Glover's haemodynamic response"
        if timeline.delays:
            route = f"delays of {', '.join(f'{delay:g}' for delay in timeline.delays)} s"
        covariates = ["word rate", "syllable rate"]
        if detailed_timing:
            covariates.append("word duration")
        covariates.append("slow drift")
        if timeline.confounds is not None:
            covariates.append("the confounds")
        sentence = (
            f"Word vectors were carried onto volumes (repetition time {timeline.repetition_time:g} s) by {route}."
        )
        return Description(sentence, covariates)


def _series_files(files: RunFiles) -> SeriesFiles:
    mask, atlas, right = (files.extras.get(name) for name in ("mask", "atlas", "right"))
    chosen = {name: getattr(files.settings, name) for name in ("channels", "space", "header", "variable", "transposed")}
    return SeriesFiles(files.data, mask, atlas, right, **chosen)


def prepare_series(machine: Machine, files: dict[str, Input], options: dict[str, Any]) -> dict[str, Any]:
    """Reading fMRI series."""
    paths: dict[str, Any] = {name: file.path for name, file in files.items()}
    series = open_series(SeriesFiles(**paths, **options)).read()
    return {"signal": series, "left_out": faults(series)}


RECORDING = Fmri
