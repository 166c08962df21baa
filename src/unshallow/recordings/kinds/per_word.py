"""Responses that are already given for each word, such as reading times and ERP amplitudes."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from unshallow.engine.digests import Digests
from unshallow.engine.tasks import Input, Machine, Shared, Task
from unshallow.errors import UnshallowError, blaming
from unshallow.io.accounts import Account
from unshallow.io.bids import is_epochs
from unshallow.recordings.gaps import Gaps, too_few
from unshallow.recordings.header import Header, channel_frame, faults
from unshallow.recordings.mne_epochs import from_epochs, words_in_metadata
from unshallow.recordings.recording import Description, Recording
from unshallow.recordings.response_files import read_response_table
from unshallow.recordings.run_files import RunFiles
from unshallow.recordings.timeline import RunCovariates, StoryTimeline, TimingOptions, no_covariates
from unshallow.settings.encoding import Encoding
from unshallow.stimulus.joins import join_to_words
from unshallow.stimulus.stimulus import Stimulus
from unshallow.stimulus.story import Story
from unshallow.stimulus.words import Words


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


@dataclass(frozen=True, kw_only=True)
class WordResponses(Header):
    """One person's responses to one story. `present` is (word, used channel).

    A table's `values` (word, used channel, 1) are kept, so that a long one is read once. Epochs stay on disk.
    """

    present: np.ndarray
    lags: np.ndarray
    values: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class PerWord(Recording[WordTimeline]):
    timed = False

    header: WordResponses

    @classmethod
    def read_header(cls, files: RunFiles, encoding: Encoding) -> None:
        """The file is read against the words, so nothing is known without them."""

    @classmethod
    def divide(cls, files: RunFiles, header: Header | None, stimulus: Stimulus) -> list[tuple[RunFiles, Header | None]]:
        """A table gives a run for each person in it and each story to which they have responses."""
        if is_epochs(files.data):
            files = replace(files, story=stimulus.label_for(files.data))
            return [(files, _describe_epochs(files, stimulus.parts[files.story]))]
        table = read_response_table(files.data, stimulus.words, files.settings)
        if "" in table.by_person and not files.is_chosen():
            raise UnshallowError(f"{files.data} is of {files.participant!r}, who is not in `participants`.")
        runs: list[tuple[RunFiles, Header | None]] = []
        for person, values in table.by_person.items():
            channels = channel_frame(table.channels, "measure", files.data, len(values))
            channels.loc[too_few(np.isfinite(values)), "left_out"] = "too few responses"
            for label, words in stimulus.parts.items():
                own = values[np.ix_(words.numbers, channels.left_out == "")]
                if (present := np.isfinite(own)).any():
                    responses = WordResponses(
                        channels,
                        len(own),
                        accounts=(table.account,),
                        faults=faults(own.T, gaps=True),
                        present=present,
                        lags=np.zeros(1),
                        values=own[..., None],
                    )
                    runs.append((replace(files, participant=person or files.participant, story=label), responses))
        if not runs:
            raise UnshallowError(f"{files.data} holds no response to any word.")
        return runs

    @classmethod
    def read(
        cls, files: RunFiles, header: Header | None, words: pd.DataFrame, story: Story, encoding: Encoding
    ) -> Self:
        assert isinstance(header, WordResponses)
        answered = header.present.any(axis=1)
        word_faults = np.where(answered, "", "no response")
        return cls(files, header, WordTimeline(story, words), np.flatnonzero(answered), header.lags, word_faults)

    def missing(self) -> Gaps:
        absent = ~self.header.present[self.events]
        return {int(row): self.events[absent[:, row]] for row in np.flatnonzero(absent.any(axis=0))}

    def signal_task(self, digests: Digests) -> Task:
        if self.header.values is not None:
            return Task(prepare_responses, values=Shared(self.header.values))
        file, settings = Input.of(self.files.data, digests), self.files.settings
        return Task(
            prepare_epochs, file=file, words=len(self.words), names=settings.channels, types=settings.channel_types
        )

    def describe(self, encoding: Encoding, detailed_timing: bool) -> Description:
        return Description("The responses were given for each word.", [])


def _open_epochs(path: Path) -> Any:
    import mne

    with blaming(path), warnings.catch_warnings(action="ignore"):
        return mne.read_epochs(path, preload=False, verbose="error")


def _describe_epochs(files: RunFiles, words: Words) -> WordResponses:
    """Epochs are in text order, which is checked if their metadata has the words."""
    epochs, settings, count = _open_epochs(files.data), files.settings, len(words.table)
    with blaming(files.data):
        values, channels, lags, word_faults = from_epochs(
            epochs, count, files.data, settings.channels, settings.channel_types
        )
    account, listed = Account(str(files.data), count, "epoch"), pd.DataFrame(index=range(1, count + 1))
    kept = word_faults == ""
    theirs = words_in_metadata(epochs)
    if theirs is not None:
        listed["word"] = words.table.word.to_numpy(object)
        listed.loc[kept, "word"] = theirs
    if not np.array_equal(join_to_words(listed, words, account).rows, np.arange(count)):
        raise UnshallowError(f"{files.data}: the epochs must be in the order of the text, and are in the word table's.")
    return WordResponses(channels, count, accounts=(account,), present=np.isfinite(values).all(axis=2), lags=lags)


def _prepared(values: np.ndarray) -> dict[str, Any]:
    signal = values.swapaxes(0, 1)
    return {"signal": signal, "left_out": faults(signal, gaps=True)}


def prepare_responses(machine: Machine, values: Shared[np.ndarray]) -> dict[str, Any]:
    """Reading responses to words."""
    return _prepared(values.value)


def prepare_epochs(
    machine: Machine, file: Input, words: int, names: list[str] | None, types: list[str] | None
) -> dict[str, Any]:
    """Reading epochs."""
    with blaming(file.path):
        return _prepared(from_epochs(_open_epochs(file.path), words, file.path, names, types)[0])


RECORDING = PerWord
