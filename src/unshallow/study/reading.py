"""Reading each run's words and header, and checking that the runs fit together."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from unshallow.errors import Problems, UnshallowError
from unshallow.recordings.epochs import clock_mismatch, far_outside
from unshallow.recordings.recording import Coverage, Recording, recording_class
from unshallow.recordings.run_files import RunFiles
from unshallow.settings.encoding import Encoding
from unshallow.stimulus import measures
from unshallow.stimulus.story import Story
from unshallow.stimulus.words import read_words


class RunReader:
    """Reads runs, and gathers their distinct `stories`. Each word table is read once."""

    def __init__(self, encoding: Encoding, stories: Sequence[Story] = ()) -> None:
        self._encoding = encoding
        self._read: dict[str, tuple[pd.DataFrame, Story]] = {}
        self.stories = list(stories)

    def read(self, files: RunFiles) -> Recording:
        kind, problems = recording_class(files.kind), Problems()
        with problems.noting():
            words, story = self._words(files, kind.timed)
        with problems.noting():
            header = kind.read_header(files, self._encoding)
        problems.raise_any()
        return kind.read(files, header, words, story, self._encoding)

    def _words(self, files: RunFiles, timed: bool) -> tuple[pd.DataFrame, Story]:
        settings = files.settings
        key = f"{files.words} {timed} {settings.model_dump_json()}"
        if key not in self._read:
            words = read_words(
                files.words, columns=settings.columns, tier=settings.tier, time_unit=settings.time_unit, timed=timed
            )
            try:
                measures.syllables(words if "syllables" in words else words[:1], self._encoding.syllable_language)
            except UnshallowError as error:
                raise UnshallowError(f"{files.words}: {error}") from None
            self._read[key] = words, self._story(Story(files.words.stem, words, timed))
        return self._read[key]

    def _story(self, new: Story) -> Story:
        """The known story with this text, or else the new one under a name of its own."""
        for story in self.stories:
            if story.text_key == new.text_key:
                return story
        if any(story.name == new.name for story in self.stories):
            new = Story(f"{new.name}-{len(self.stories) + 1}", new.table, new.timed)
        self.stories.append(new)
        return new


def check_runs_agree(recordings: Sequence[Recording]) -> None:
    """A study's runs are distinct, and of one kind."""
    seen = set()
    for run in recordings:
        first, identity = recordings[0], (run.files.data, tuple(run.header.used))
        if identity in seen:
            raise UnshallowError(f"{run.files.data} is listed twice. Each file is one run of one story.")
        seen.add(identity)
        if type(run) is not type(first) or not np.array_equal(run.lags, first.lags):
            raise UnshallowError(
                f"{run.files.data} and {first.files.data} differ in kind or lags. Give each kind its own study."
            )
        if bool(run.story.sentences) != bool(first.story.sentences):
            raise UnshallowError(f"of {run.files.words} and {first.files.words}, only one has a column 'sentence'.")
        if run.files.settings.delays != first.files.settings.delays:
            raise UnshallowError("every recording must have the same `delays`.")


def check_clocks(recordings: Sequence[Recording], problems: Problems) -> None:
    """Every word must lie in or near one of the participant's runs of its story."""
    presentations: dict[tuple[str, Story], list[tuple[Recording, Coverage]]] = defaultdict(list)
    for run in recordings:
        if coverage := run.coverage():
            presentations[run.participant, run.story].append((run, coverage))
    for runs in presentations.values():
        far = [far_outside(coverage.times, coverage.duration) for _, coverage in runs]
        unrecorded = np.all(far, axis=0).any()
        for (run, coverage), far_words in zip(runs, far, strict=True):
            if (unrecorded and not run.files.settings.partial) or not len(run.events):
                error = clock_mismatch(coverage.times, far_words, coverage.duration, run.files.words, run.files.data)
                problems.messages.append(str(error))
                break


def dropped_words(recordings: Sequence[Recording]) -> pd.DataFrame:
    """A row for each word of each run that is in no regression, with the reason."""
    parts = []
    for run in recordings:
        rows = np.flatnonzero(run.word_faults != "")
        columns = {
            "participant": run.participant,
            "recording": run.files.data.name,
            "number": rows + 1,
            "word": run.words.word.to_numpy()[rows],
            "onset": run.words.onset.to_numpy()[rows],
            "reason": run.word_faults[rows],
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)
