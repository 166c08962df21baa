"""One run of a study, of any kind, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from unshallow.engine.digests import Digests
from unshallow.engine.store import Record
from unshallow.engine.tasks import Task
from unshallow.recordings.gaps import Gaps
from unshallow.recordings.header import INTRACRANIAL, Header
from unshallow.recordings.run_files import RunFiles
from unshallow.recordings.signals import unknown_crop
from unshallow.recordings.timeline import StoryTimeline
from unshallow.settings.encoding import Encoding
from unshallow.stimulus.stimulus import Stimulus
from unshallow.stimulus.story import Story
from unshallow.stimulus.words import Words

OwnTimeline = TypeVar("OwnTimeline", bound=StoryTimeline)

# Gives responses (event, channel, lag) from the record of a `signal_task`, for the channels in some rows of it.
# A dataclass, so that it can be part of a task's key.
Sampler = Callable[[Record, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class ChosenSamples:
    """For a signal (channel, sample) or (channel, sample, lag) whose samples are the events."""

    samples: np.ndarray

    def __call__(self, record: Record, rows: np.ndarray) -> np.ndarray:
        signal = record.rows("signal", rows)
        return np.atleast_3d(signal[:, self.samples].swapaxes(0, 1))


@dataclass(frozen=True)
class Coverage:
    """The words' onsets in seconds from the start of a recording, and that recording's length."""

    times: np.ndarray
    duration: float


@dataclass(frozen=True)
class Description:
    """For the methods paragraph: a sentence on how the responses were taken, and the covariates' names."""

    sentence: str
    covariates: list[str]


@dataclass(frozen=True, eq=False)
class Recording(ABC, Generic[OwnTimeline]):
    """A run whose header has been read, but not its samples."""

    timed: ClassVar[bool] = True  # whether its words need onsets

    files: RunFiles
    header: Header  # the channels
    timeline: OwnTimeline
    events: np.ndarray  # the numbers of the words or volumes that have a response
    lags: np.ndarray  # in seconds
    word_faults: np.ndarray  # for each word, why it is in no regression, or an empty string
    source: Words | None = field(default=None, kw_only=True, repr=False)  # to join other tables to the words

    @classmethod
    @abstractmethod
    def read_header(cls, files: RunFiles, encoding: Encoding) -> Header | None:
        """What can be checked without the words, so that one message lists the faults of both."""

    @classmethod
    def divide(cls, files: RunFiles, header: Header | None, stimulus: Stimulus) -> list[tuple[RunFiles, Header | None]]:
        """The runs that a file holds, each with its story's label. Mostly there is one."""
        files = replace(files, story=stimulus.label_for(files.data))
        if header and files.words in header.cropped and "offset" not in files.settings.model_fields_set:
            if np.isnan(header.cropped[files.words]):
                raise unknown_crop(files.words)
            files = replace(files, cropped=header.cropped[files.words])
        return [(files, header)]

    @classmethod
    @abstractmethod
    def read(
        cls, files: RunFiles, header: Header | None, words: pd.DataFrame, story: Story, encoding: Encoding
    ) -> Self:
        """The run, from the result of `read_header` and its words."""

    @abstractmethod
    def signal_task(self, digests: Digests) -> Task:
        """The task that reads the samples. It gives each used channel's row of `signal`, and its `left_out`."""

    @abstractmethod
    def describe(self, encoding: Encoding, detailed_timing: bool) -> Description: ...

    def sampler(self, events: np.ndarray) -> Sampler:
        return ChosenSamples(events)

    def missing(self) -> Gaps:
        """For each used channel that lacks a response to some of `events`, by its row, those events."""
        return {}

    def coverage(self) -> Coverage | None:
        """None where the words have no clock to compare with the recording's."""
        return None

    def write_maps(self, maps: Mapping[str, np.ndarray], channels: pd.DataFrame, folder: Path, simulated: bool) -> None:
        """Write results, a value for each of `channels`, in the recording's own format, if it has one for that."""

    @property
    def story(self) -> Story:
        return self.timeline.story

    @property
    def words(self) -> pd.DataFrame:
        return self.timeline.words

    @property
    def participant(self) -> str:
        return self.files.participant

    @property
    def intracranial(self) -> bool:
        channels = self.header.channels
        return bool(channels["type"][channels.left_out == ""].isin(INTRACRANIAL).any())


def recording_class(kind: str) -> type[Recording]:
    """The `RECORDING` of the file in `kinds/` that has this name."""
    return import_module(f"unshallow.recordings.kinds.{kind.replace('-', '_')}").RECORDING
