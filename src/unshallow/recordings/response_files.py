"""Responses that are already given for each word: tables, arrays and MNE epochs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming, listing
from unshallow.io.bids import is_epochs
from unshallow.io.matrices import read_array, read_matrix
from unshallow.io.tables import first_of, numbers, read_table
from unshallow.recordings.header import channel_frame
from unshallow.stimulus.words import COLUMNS


def read_responses(
    path: Path, words: Sequence[str], names: Sequence[str] | None, types: Sequence[str] | None
) -> tuple[np.ndarray, pd.DataFrame, np.ndarray]:
    """Values (word, used channel, lag), with NaN where one is missing; the channels; and the lags."""
    if is_epochs(path):
        import mne

        from unshallow.recordings.mne_epochs import from_epochs

        with blaming(path):
            return from_epochs(mne.read_epochs(path, preload=False, verbose="error"), len(words), path, names, types)[
                :3
            ]
    if path.suffix.lower() == ".npy" and read_array(path).ndim == 3:
        raise UnshallowError(
            f"{path} has lags but does not say their times. Save it as MNE epochs, or pass it to `encode`."
        )
    table = _labelled(path, words, names) if path.suffix.lower() != ".npy" else None
    table = read_matrix(path, names) if table is None else table
    if len(table) != len(words):
        raise UnshallowError(
            f"{path} has {len(table):,} rows for {len(words):,} words. There must be one for each word."
        )
    return (table.to_numpy()[..., None], channel_frame(list(table.columns), "measure", path, len(table)), np.zeros(1))


def _labelled(path: Path, words: Sequence[str], names: Sequence[str] | None) -> pd.DataFrame | None:
    """The chosen columns of a table that also lists the words; None for a table of numbers alone."""
    try:
        table = read_table(
            path, lambda header: first_of(COLUMNS["word"][:3], header) or (names and first_of(names, header)), ""
        )
    except UnshallowError as error:
        if "found no header" in str(error):
            return None
        raise
    if column := first_of(COLUMNS["word"][:3], table.columns):
        table = table[table[column] != ""]
        for (line, found), expected in zip(table[column].items(), words, strict=False):
            if found != expected:
                raise UnshallowError(
                    f"{path}, line {line}: the word is {found!r}, where the word table has {expected!r}."
                )
    if person := first_of(["participant", "participant_id", "subject"], table.columns):  # noqa: SIM102
        if table[person].nunique() > 1:
            raise UnshallowError(
                f"{path} holds several participants in {person!r}. Give each a file, and a pattern as `data`."
            )
    if not names or not all(first_of([name], table.columns) for name in names):
        raise UnshallowError(
            f"{path}: set `channels` to the columns that hold responses, from: {listing(table.columns, 20)}."
        )
    return pd.DataFrame({name: numbers(table[first_of([name], table.columns)], path) for name in names})
