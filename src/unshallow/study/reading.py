"""Reading each run's words and header, and checking that the runs fit together."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import Problems, UnshallowError, listing
from unshallow.io.bids import bare, unclear_labels
from unshallow.recordings.epochs import clock_mismatch, far_outside
from unshallow.recordings.recording import Coverage, Recording, recording_class
from unshallow.recordings.run_files import RunFiles
from unshallow.settings.encoding import Encoding
from unshallow.stimulus import measures
from unshallow.stimulus.reading.options import WordOptions
from unshallow.stimulus.stimulus import Stimulus
from unshallow.stimulus.story import Story
from unshallow.stimulus.words import load_words


class RunReader:
    """Reads runs, and gathers their distinct `stories`. Each word table is read once."""

    def __init__(self, encoding: Encoding, stories: Sequence[Story] = ()) -> None:
        self._encoding = encoding
        self._read: dict[str, Stimulus] = {}
        self._people: dict[str, str] = {}
        self.stories = list(stories)

    def read(self, files: RunFiles) -> list[Recording]:
        """The runs in one file. A person keeps the name that they first had, be it `sub-01` or `1`."""
        kind, problems = recording_class(files.kind), Problems()
        with problems.noting():
            stimulus = self._stimulus(files, kind.timed)
        with problems.noting():
            header = kind.read_header(files, self._encoding)
        problems.raise_any()
        runs = []
        for own, own_header in kind.divide(files, header, stimulus):
            own = replace(own, participant=self._people.setdefault(bare(own.participant), own.participant))
            words = stimulus.parts[own.story]
            run = kind.read(own, own_header, words.table, stimulus.story(own.story), self._encoding)
            runs.append(replace(run, source=words))
        return runs

    def _stimulus(self, files: RunFiles, timed: bool) -> Stimulus:
        options = WordOptions.of(files.settings, timed)
        key = f"{files.words} {options}"
        if key not in self._read:
            words = load_words(files.words, options)
            table = words.table
            try:
                measures.syllables(table if "syllables" in table else table[:1], self._encoding.syllable_language)
            except UnshallowError as error:
                raise UnshallowError(f"{files.words}: {error}") from None
            measures.account_for_gaps(table, self._encoding.covariates, words.account)
            self._read[key] = Stimulus(words, self._story)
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
        first, identity = recordings[0], _identity(run)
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


def _identity(run: Recording) -> tuple[object, ...]:
    """A table of responses to words may hold several people and stories. Any other file is one run."""
    settings = run.files.settings
    within_file = () if run.timed else (str(settings.rows), run.files.story, settings.participant or run.participant)
    return run.files.data, settings.variable, tuple(run.header.used), *within_file


def check_people_apart(recordings: Sequence[Recording]) -> None:
    """Refuse files with the same words whose names give one participant, but may well be two people's."""
    heard: dict[tuple[str, Story], set[Path]] = defaultdict(set)
    for run in recordings:
        if not run.files.settings.participant:
            heard[run.participant, run.story].add(run.files.data)
    for (person, _), paths in heard.items():
        # As `anna/story.edf` and `ben/story.edf` are both of "story".
        namesakes = sorted(
            path for path in paths if path.name.partition(".")[0] == person and not re.search(r"\d", person)
        )
        if doubtful := (namesakes if len(namesakes) > 1 else unclear_labels(sorted(paths))):
            raise UnshallowError(f"{listing(doubtful)} would all be of {person!r}. Set `participant` for each.")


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
            "recording": run.files.data.name + f" ({run.files.story})" * bool(run.files.story),
            "number": rows + 1,
            "word": run.words.word.to_numpy()[rows],
            "onset": run.words.onset.to_numpy()[rows],
            "reason": run.word_faults[rows],
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)
