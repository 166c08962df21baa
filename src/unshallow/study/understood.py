"""What was understood of a study's files: as lines for `check`, and as a table for its results."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import pandas as pd

from unshallow.errors import listing
from unshallow.io.accounts import Account
from unshallow.recordings.recording import Recording
from unshallow.stimulus.story import Story
from unshallow.study.study import Study

_SHOWN_WORDS = 4


def understood(study: Study) -> Iterator[str]:
    """Each file's account is shown once, under the first thing that uses it."""
    if study.source and study.shape:
        yield f"Model: {study.source.name}, {study.shape.depth} layers of {study.shape.width}"
    for level, (name, own) in study.probe_sets.items():
        yield f"Probe set for {level}: {name}, {len(own.table):,} sentences in {own.table.task.nunique()} task(s)"
    if study.corpus:
        words = sum(text.count(" ") + 1 for text in study.corpus)
        yield f"Corpus: {words:,} words; {study.corpus_words_removed:,} more matched the stimulus"
    for story in study.stories:
        yield from _story(story)
    folder = _common_folder(study)
    for _, runs in groupby(study.recordings, lambda run: (run.participant, run.files.data, run.files.words)):
        yield from _runs(list(runs), study.simulated, folder)
    accounts = _worth_showing(study)
    if accounts:
        yield "How the files were read:"
    for account in accounts:
        rows = f": {account.rows_used:,} of {account.rows:,} rows used" if account.rows else ""
        yield f"  {_shown(Path(account.file), folder)}{rows}"
        yield from (f"    {entry}" for entry in account.entries)


def inputs_table(study: Study) -> pd.DataFrame:
    """A row for each thing that was left out of a file, filled in or noted, after one for its rows in use."""
    folder, rows = _common_folder(study), []
    for account in _worth_showing(study):
        file = _shown(Path(account.file), folder)
        if account.rows:
            rows.append((file, "rows used", account.rows_used, f"of {account.rows}", ""))
        rows += [(file, *entry) for entry in account.entries]
    return pd.DataFrame(rows, columns=["file", "action", "number", "reason", "where"])


def _worth_showing(study: Study) -> list[Account]:
    """Not the many files of a probe set that were read whole."""
    probe_files = {account.file for _, own in study.probe_sets.values() for account in own.accounts}
    return [own for own in study.accounts() if own.entries or (own.rows and own.file not in probe_files)]


def _story(story: Story) -> Iterator[str]:
    table = story.table
    sentences = f" in {story.sentences[-1]:,} sentences" if story.sentences else ""
    last = f", the last at {table.onset.max():,.3f} s" if story.timed else ""
    yield f"Story {story.name}: {len(table):,} words{sentences}{last}"
    for end, words in (("begins", table.head(_SHOWN_WORDS)), ("ends", table.tail(_SHOWN_WORDS))):
        shown = [
            f"{word.word} ({word.onset:.3f} s)" if pd.notna(word.onset) else word.word for word in words.itertuples()
        ]
        yield f"  {end}: {' '.join(shown)}"


def _runs(runs: Sequence[Recording], simulated: bool, folder: Path) -> Iterator[str]:
    """One person's runs from one file. Only a table of responses has more than one, with one for each story."""
    run = runs[0]
    files, channels = run.files, run.header.channels
    dropped = Counter(why for own in runs for why in own.word_faults[own.word_faults != ""])
    shape = (
        f"{sum(len(own.events) for own in runs):,} events × {len(run.header.used):,} channels × {len(run.lags)} lags"
    )
    shape += "".join(f"; {count} words dropped ({why})" for why, count in dropped.items())
    yield f"{run.participant}, {files.data.name}{' (simulated)' * simulated}: {shape}"
    beside = [path for path in files.paths() if path != files.data and files.data not in path.parents]
    stories = listing(own.story.name for own in runs)
    yield f"  story {stories}; with {listing((_shown(path, folder) for path in beside), 20)}"
    placed = channels.x[channels.left_out == ""].notna().sum()
    yield f"  channels: {listing(run.header.used)}" + f"; {placed:,} with positions" * bool(placed)
    if run.header.faults:
        channels = channels.copy()
        channels.loc[channels.left_out == "", "left_out"] = run.header.faults
    for reason, own in channels[channels.left_out != ""].groupby("left_out", sort=False):
        yield f"  channels left out: {len(own):,}, {reason} ({listing(own.channel)})"
    gaps: Counter[str] = Counter()
    for own in runs:
        gaps.update({own.header.used[row]: len(words) for row, words in own.missing().items()})
    if gaps:
        yield f"  without a response: {listing(f'{count:,} words of {name}' for name, count in gaps.items())}"


def _common_folder(study: Study) -> Path:
    """The folder that holds every file of the recordings, from which paths are shown."""
    paths: Sequence[Path] = [path for run in study.recordings for path in (run.files.data, run.files.words)]
    if len({path.drive for path in paths}) != 1:
        return Path()
    return Path(os.path.commonpath([path.parent for path in paths]))


def _shown(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)
