"""One recording with its words: which events it gives, and why others are dropped."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from unshallow.engine.tasks import digest
from unshallow.errors import Problems, UnshallowError
from unshallow.io.matrices import read_features
from unshallow.io.tables import plain
from unshallow.recordings import electrophysiology, fmri
from unshallow.recordings.epochs import clock_mismatch, epoch_faults, far_outside, lag_grid
from unshallow.recordings.header import INTRACRANIAL, Header
from unshallow.recordings.per_word import read_responses
from unshallow.settings.study import Settings
from unshallow.stimulus import measures
from unshallow.stimulus.words import read_words
from unshallow.study.discovery import RunFiles

_FMRI_TAIL = 20.0  # seconds after the last word in which volumes still count


@dataclass(frozen=True, eq=False)
class Story:
    """A text as the model reads it. Texts of the same words share an `identity`, and with it one clock."""

    name: str
    table: pd.DataFrame
    restarts: bool  # whether context restarts at each sentence

    @cached_property
    def words(self) -> list[str]:
        return self.table.word.tolist()

    @cached_property
    def sentences(self) -> list[int] | None:
        if not self.restarts or "sentence" not in self.table:
            return None
        return (self.table.sentence != self.table.sentence.shift()).cumsum().tolist()

    @cached_property
    def spellings(self) -> list[str]:
        return [re.sub(r"\W", "", word.lower()) for word in self.words]

    @cached_property
    def identity(self) -> str:
        return digest(self.spellings)

    @cached_property
    def clock(self) -> np.ndarray:
        """Each word's moment on the stimulus: its onset, or without times its number."""
        return (
            self.table.onset.to_numpy() if self.table.onset.notna().any() else np.arange(len(self.table), dtype=float)
        )

    @cached_property
    def sentence_texts(self) -> list[str]:
        """For each word, the whole of its sentence."""
        return self.table.word.str.lower().groupby(np.array(self.sentences)).transform(" ".join).tolist()


@dataclass(frozen=True, eq=False)
class Run:
    files: RunFiles
    header: Header
    words: pd.DataFrame
    story: Story
    lags: np.ndarray
    faults: np.ndarray  # for each word, why it is in no regression, or an empty string
    confounds: np.ndarray | None = None
    feature_widths: dict[str, int] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return self.files.kind

    @property
    def intracranial(self) -> bool:
        channels = self.header.channels
        return bool(channels["type"][channels.left_out == ""].isin(INTRACRANIAL).any())

    @property
    def times(self) -> np.ndarray:
        """The words' onsets, in seconds from the first stored sample or volume."""
        return self.words.onset.to_numpy() + self.files.offset - self.files.settings.first_volume

    @property
    def duration(self) -> float:
        return self.header.samples * (self.files.settings.repetition_time or 1 / self.header.rate)

    @property
    def volume_times(self) -> np.ndarray:
        return np.arange(self.header.samples) * (self.files.settings.repetition_time or 0.0)

    @cached_property
    def events(self) -> np.ndarray:
        """The words that have a response, or the volumes during the story."""
        if self.kind != "fmri":
            return np.flatnonzero(self.faults == "")
        return np.flatnonzero(
            (self.volume_times >= np.nanmin(self.times) - 2) & (self.volume_times <= np.nanmax(self.times) + _FMRI_TAIL)
        )

    def region_column(self, name: str) -> pd.Series | None:
        return self.header.channels.get(f"electrode {plain(name)}")


def story_of(table: pd.DataFrame, name: str, restarts: bool, stories: list[Story]) -> Story:
    """The known story with these words, or a new one, which is added to `stories`."""
    new = Story(name, table, restarts)
    for story in stories:
        if story.table is table or (story.words, story.sentences) == (new.words, new.sentences):
            return story
    if any(story.name == name for story in stories):
        new = Story(f"{name}-{len(stories) + 1}", table, restarts)
    stories.append(new)
    return new


def read_run(files: RunFiles, settings: Settings, stories: list[Story], tables: dict[str, pd.DataFrame]) -> Run:
    """`tables` keeps word tables that were already read."""
    own, encoding, problems = files.settings, settings.encoding, Problems()
    key = f"{files.words} {own.columns} {own.tier} {own.time_unit} {files.kind}"
    with problems.noting():
        if key not in tables:
            tables[key] = _read_words(files, settings)
    with problems.noting():
        if files.kind == "fmri":
            header = fmri.describe(files.data, own.channels, files.extras.get("mask"), files.extras.get("atlas"))
        elif files.kind == "electrophysiology":
            raw = electrophysiology.open_raw(files.data)
            chosen = (own.channels, own.channel_types, files.extras.get("electrodes"))
            header = electrophysiology.describe(raw, files.data, encoding.rate, files.participant, *chosen)
            electrophysiology.check_band(own.band, header.rate, files.data)
    problems.raise_any()
    words, lags, confounds = tables[key], np.zeros(1), None
    times = words.onset.to_numpy() + files.offset - own.first_volume
    if files.kind == "electrophysiology":
        lags = lag_grid(encoding.window, encoding.rate)
        faults = epoch_faults(times, encoding.window, header.samples / header.rate, header.bad_spans)
    elif files.kind == "fmri":
        last = (header.samples - 1) * (own.repetition_time or 0)
        faults = np.select(
            [np.isnan(times), (times < -fmri.RESPONSE_SECONDS) | (times > last)], ["no onset", "outside the scan"], ""
        )
        if "confounds" in files.extras:
            confounds = fmri.read_confounds(files.extras["confounds"], own.confound_columns, header.samples)
    else:
        values, channels, lags = read_responses(files.data, words.word.tolist(), own.channels, own.channel_types)
        header, missing = Header(channels, len(words)), ~np.isfinite(values).all(2)
        faults = np.where(missing[:, missing.mean(0) < 0.5].any(1) | missing.all(1), "no response", "")
    widths = {name: read_features(path, len(words)).shape[1] for name, path in files.features.items()}
    story = story_of(words, files.words.stem, files.kind == "per-word", stories)
    return Run(files, header, words, story, lags, faults, confounds, widths)


def _read_words(files: RunFiles, settings: Settings) -> pd.DataFrame:
    own = files.settings
    words = read_words(
        files.words, columns=own.columns, tier=own.tier, time_unit=own.time_unit, timed=files.kind != "per-word"
    )
    try:
        measures.measures(words, settings.encoding.covariates)
        measures.syllables(words if "syllables" in words else words[:1], settings.encoding.syllable_language)
    except UnshallowError as error:
        raise UnshallowError(f"{files.words}: {error}") from None
    return words


def check_clocks(runs: Sequence[Run], problems: Problems) -> None:
    """Every word must lie in or near one of the participant's runs of its story."""
    hearings = defaultdict(list)
    for run in runs:
        if run.kind != "per-word":
            hearings[run.files.participant, run.story].append(run)
    for own in hearings.values():
        far = np.all([far_outside(run.times, run.duration) for run in own], axis=0)
        for run in own:
            if (far.any() and not run.files.settings.partial) or not len(run.events):
                error = clock_mismatch(
                    run.times, far_outside(run.times, run.duration), run.duration, run.files.words, run.files.data
                )
                problems.messages.append(str(error))
                break
