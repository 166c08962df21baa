"""Levels of the user's own, from the files that a recording's `features` names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.engine.digests import Digests
from unshallow.engine.tasks import Input, Machine, StoredArray, Task
from unshallow.errors import UnshallowError, listing
from unshallow.features.source import FeatureSource, SourceContext
from unshallow.features.space import FeatureSpace, role_of_level
from unshallow.io.accounts import Account
from unshallow.io.matrices import Matrix, chosen_columns, read_rows
from unshallow.io.tables import natural_order, plain
from unshallow.recordings.gaps import first_needed
from unshallow.recordings.recording import Recording
from unshallow.stimulus.joins import ABSENT, join_to_words
from unshallow.stimulus.words import Words


@dataclass(frozen=True)
class FeatureFile:
    """`columns` are in order of name, or None without a header. `missing` (word,) marks words that lack a value."""

    values: StoredArray
    columns: list[str] | None
    missing: np.ndarray
    account: Account


class UserFiles(FeatureSource):
    def __init__(self, names: Sequence[str], digests: Digests) -> None:
        self._names, self._digests = names, digests
        self._files: dict[tuple[Path, Words], FeatureFile] = {}
        self._first: dict[str, FeatureFile] = {}

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        assert recording.source
        spaces = []
        for name in self._names:
            file = self._read(recording.files.features[name], recording.source)
            _require_same_columns(file, self._first.setdefault(name, file))
            word = first_needed(file.missing, recording.timeline, recording.events)
            if word is not None:
                raise UnshallowError(
                    f"{file.account.file}: word {word + 1} ({recording.words.word[word]!r}) has no row, or a missing "
                    f"or infinite value, and {recording.participant} has a response to it."
                )
            spaces.append(FeatureSpace(name, file.values, role_of_level(name)))
        return spaces

    def accounts(self) -> list[Account]:
        return [file.account for file in self._files.values()]

    def _read(self, path: Path, words: Words) -> FeatureFile:
        if (path, words) in self._files:
            return self._files[path, words]
        account, expected = Account(), len(words.table)
        matrix = read_rows(path, None, expected, account)
        whole = words.whole if words.whole and len(matrix.table) != expected else words  # one file for several stories
        join = join_to_words(matrix.table, whole, account)
        rows = join.rows if whole is words else join.rows[words.numbers]
        table = chosen_columns(Matrix(matrix.table.drop(columns=join.columns), matrix.named), None, account)
        columns = sorted(table.columns, key=_place_by_name) if matrix.named else None
        values = table.to_numpy()
        missing = (rows == ABSENT) | ~np.isfinite(values).all(1)[rows]
        if not (np.fmin.reduce(values) < np.fmax.reduce(values)).any():
            raise UnshallowError(f"{path}: the features are the same for every word.")
        account.note(f"features: {listing(columns, 12)}" if columns else f"features: {table.shape[1]:,}, without names")
        account.fill(missing.sum(), "words that lack a value and have no response, with each column's mean")
        task = Task(own_features, file=Input.of(path, self._digests), words=expected, rows=rows, columns=columns)
        file = FeatureFile(StoredArray(task, "values", table.shape[1]), columns, missing, account)
        return self._files.setdefault((path, words), file)


def _place_by_name(name: str) -> tuple[list[str], list[str]]:
    """Names that count as the same in two stories' tables, such as `log.freq` and `log_freq`, must sort alike."""
    return natural_order(plain(name)), natural_order(name.lower())


def _require_same_columns(file: FeatureFile, first: FeatureFile) -> None:
    """Stories share a level's weights, so their columns must mean the same."""
    names = f"{file.account.file} and {first.account.file}"
    if (file.columns is None) != (first.columns is None):
        raise UnshallowError(f"of {names}, only one names its columns, so they cannot be matched.")
    if differing := {*map(plain, file.columns or [])} ^ {*map(plain, first.columns or [])}:
        raise UnshallowError(f"of {names}, only one has the column {listing(sorted(differing))}.")
    if file.values.width != first.values.width:
        raise UnshallowError(
            f"{file.account.file} has {file.values.width} columns, where other stories' have {first.values.width}."
        )


def own_features(
    machine: Machine, file: Input, words: int, rows: np.ndarray, columns: list[str] | None
) -> dict[str, np.ndarray]:
    """Reading your features."""
    account = Account()
    table: pd.DataFrame = chosen_columns(read_rows(file.path, None, words, account), columns, account)
    values = table.to_numpy()[rows].astype(float)
    known = np.isfinite(values) & (rows != ABSENT)[:, None]
    return {"values": np.where(known, values, values.mean(0, where=known))}


def from_settings(context: SourceContext) -> UserFiles | None:
    recordings = context.settings.recordings
    shared = [name for first in recordings[:1] for name in first.features]
    names = [name for name in shared if all(name in recording.features for recording in recordings)]
    return UserFiles(names, context.digests) if names else None
