"""Responses that are already given for each word, such as reading times and ERP amplitudes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from unshallow.engine.digests import Digests
from unshallow.engine.tasks import Input, Machine, Task
from unshallow.recordings.header import Header, faults
from unshallow.recordings.recording import Description, Recording
from unshallow.recordings.response_files import read_responses
from unshallow.recordings.run_files import RunFiles
from unshallow.recordings.timeline import RunCovariates, StoryTimeline, TimingOptions, no_covariates
from unshallow.settings.encoding import Encoding
from unshallow.stimulus.story import Story


@dataclass(frozen=True, eq=False, repr=False)
class WordTimeline(StoryTimeline):
    """Events are words without times. The clock counts words, or else sentences."""

    clock_unit = "words"

    def gap(self, given: float | None) -> float:
        if self.story.sentences:  # folds keep sentences whole, and context restarts with each
            return given or 0.0
        return super().gap(given)

    def covariates(self, events: np.ndarray, options: TimingOptions) -> RunCovariates:
        return RunCovariates(no_covariates(events), no_covariates(events))


def missing_responses(values: np.ndarray) -> np.ndarray:
    """For each word of (word, channel, lag), why it is left out, or an empty string.

    A channel that lacks half of its words is left out itself, and takes no word with it.
    """
    missing = ~np.isfinite(values).all(2)
    mostly_present = missing.mean(0) < 0.5
    return np.where(missing[:, mostly_present].any(1) | missing.all(1), "no response", "")


@dataclass(frozen=True, eq=False)
class PerWord(Recording[WordTimeline]):
    timed = False

    @classmethod
    def read_header(cls, files: RunFiles, encoding: Encoding) -> None:
        """The file is read against the words, so nothing is known without them."""

    @classmethod
    def read(
        cls, files: RunFiles, header: Header | None, words: pd.DataFrame, story: Story, encoding: Encoding
    ) -> Self:
        settings = files.settings
        values, channels, lags = read_responses(files.data, story.words, settings.channels, settings.channel_types)
        word_faults = missing_responses(values)
        events = np.flatnonzero(word_faults == "")
        return cls(files, Header(channels, len(words)), WordTimeline(story, words), events, lags, word_faults)

    def signal_task(self, digests: Digests) -> Task:
        return Task(
            prepare_responses,
            file=Input.of(self.files.data, digests),
            words=self.story.words,
            names=self.files.settings.channels,
            types=self.files.settings.channel_types,
            events=self.events,
        )

    def describe(self, encoding: Encoding, detailed_timing: bool) -> Description:
        return Description("The responses were given for each word.", [])


def prepare_responses(
    machine: Machine,
    file: Input,
    words: list[str],
    names: list[str] | None,
    types: list[str] | None,
    events: np.ndarray,
) -> dict[str, Any]:
    """Reading responses to words."""
    values, _, _ = read_responses(file.path, words, names, types)
    by_channel = values.swapaxes(0, 1)
    return {"signal": by_channel, "left_out": faults(by_channel[:, events])}


RECORDING = PerWord
