"""Joining a table of features or responses to the words: by key where it can be, and by position only if checked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, listing
from unshallow.io.accounts import Account
from unshallow.io.tables import first_of, key_index, labels, plain
from unshallow.io.text import spelling
from unshallow.stimulus.reading.non_words import is_empty, is_mark
from unshallow.stimulus.reading.options import WORD_NAMES
from unshallow.stimulus.words import Words

ABSENT = -1
_MOST_RESPELT = 0.01  # of words joined by key; published tables correct a few typing slips
_KEYS_ADVICE = 'Give both tables columns that identify a word, and name them, as in keys = ["item", "position"].'


@dataclass(frozen=True)
class Join:
    """`rows` is (word,): each word's place in the table from 0, or `ABSENT`. `columns` served to find or check it."""

    rows: np.ndarray
    columns: list[str]


def join_to_words(table: pd.DataFrame, words: Words, account: Account, values: Collection[str] = ()) -> Join:
    """Find each word's row in `table`, and count the rows that belong to no word.

    The keys are the setting `keys`, or else `order`, or else the labels that both tables have. Columns named in
    `values` are no keys. Without keys there must be a row for each word, or for each row of the words' file.
    """
    word = _word_column(table.drop(columns=list(values)), words)
    keys = _given_keys(table, words, account)
    rows = _by_key(table, words, keys, account) if keys else None
    if rows is None and words.options.keys is None:
        keys = _shared_labels(table, words, [word, *values])
        rows = _by_shared_labels(table, words, keys)
        if rows is not None:
            account.leave_out_columns(keys, "labels that the word table has too; `keys` can name others")
    if rows is None:
        rows = _by_position(table, words, word, account)
        if not word:
            _require_same_labels(table, words, rows, keys, account)
        keys = []
    elif word:
        _require_same_words(table[word], words, rows, _MOST_RESPELT, account)
    account.note(f"joined to the words by {listing(keys) or 'position'}" + ", and checked against them" * bool(word))
    account.leave_out(table, ~np.isin(np.arange(len(table)), rows), "of no word that is in use")
    return Join(rows, [name for name in (word, *(first_of([key], table.columns) for key in keys)) if name])


def _word_column(table: pd.DataFrame, words: Words) -> str | None:
    """The column of a usual name for words, or else one that mostly holds the text's."""
    if len(table.select_dtypes("number").columns):  # an array
        return None
    names = [name for name in (words.word_column, *WORD_NAMES) if not name.isdigit()]
    vocabulary = {text for text in map(spelling, words.table.word.unique()) if not text.isdigit()} - {""}
    sample = table.iloc[:: max(1, len(table) // 20)]
    by_content = (name for name in table if len(set(sample[name].map(spelling)) & vocabulary) > len(sample) / 2)
    return first_of(names, table.columns) or next(by_content, None)


def _given_keys(table: pd.DataFrame, words: Words, account: Account) -> list[str]:
    options = words.options
    keys = list((options.order or []) if options.keys is None else options.keys)
    lacking = [key for key in keys if not first_of([key], table.columns)]
    if options.keys and lacking and len(lacking) < len(keys):
        raise UnshallowError(f"{account.file} has no column {lacking[0]!r}, which `keys` names.")
    if lacking or not keys:
        return []
    story = str(options.columns.get("story", ""))
    return list(dict.fromkeys([story, *keys] if first_of([story], table.columns) else keys))


def _keys_of_words(words: Words, keys: Sequence[str]) -> tuple[pd.MultiIndex, np.ndarray]:
    """The keys of the words that have a row in their own file, and those words' numbers."""
    listed = np.flatnonzero(words.file_rows >= 0)
    return key_index(words.source.iloc[listed], keys, words.account.file), listed


def _by_key(table: pd.DataFrame, words: Words, keys: Sequence[str], account: Account) -> np.ndarray:
    (ours, listed), theirs = _keys_of_words(words, keys), key_index(table, keys, account.file)
    for index, lines, own in ((ours, words.source.index[listed], words.account), (theirs, table.index, account)):
        twice = index.duplicated() & index.isin(ours)
        if twice.any():
            raise UnshallowError(
                f"{own.at(lines[twice.argmax()])}: an earlier row has the same {listing(keys)} "
                f"({listing(index[twice.argmax()])}). `keys` must identify one word, and if there is a row for each "
                'person and word, their column must be named, as in columns = {participant = "reader"}.'
            )
    rows = np.full(len(words.table), ABSENT)
    found = ours.get_indexer(theirs)
    rows[listed[found[found >= 0]]] = np.flatnonzero(found >= 0)
    if (rows == ABSENT).all():
        raise UnshallowError(f"{account.file}: no row has the {listing(keys)} of a word of {words.account.file}.")
    return rows


def _shared_labels(table: pd.DataFrame, words: Words, others: Collection[str | None]) -> list[str]:
    """The columns of both tables that hold whole numbers, text or onsets. A column without a name is not shared."""
    named = [name for name in table if name not in others and not plain(name).replace("column_", "").isdigit()]
    shared = [name for name in sorted(named) if first_of([name], words.source.columns) and plain(name) != "index"]
    fractional = [name for name in shared if labels(table[name]).str.fullmatch(r"-?\d*[.,]\d+(e.*)?").any()]
    return [name for name in shared if name not in fractional or words.options.might_have("onset", [name])]


def _by_shared_labels(table: pd.DataFrame, words: Words, keys: Sequence[str]) -> np.ndarray | None:
    """None unless the labels identify each word and row, and one table's are all in the other."""
    if not keys:
        return None
    try:
        rows = _by_key(table, words, keys, Account())
    except UnshallowError:
        return None
    return rows if (rows != ABSENT).sum() == min(len(table), (words.file_rows >= 0).sum()) else None


def _by_position(table: pd.DataFrame, words: Words, word: str | None, account: Account) -> np.ndarray:
    listed = np.flatnonzero(~(is_empty(table[word]) | is_mark(table[word]))) if word else np.arange(len(table))
    # The rows may follow the text; or the words' own file, with or without the rows of it that are no words.
    in_file = words.file_rows >= 0
    readings = [listed] if len(listed) == len(words.table) else []
    if len(table) == words.rows_in_file:
        readings.append(words.file_rows)
    if len(listed) == in_file.sum():
        ranks = np.searchsorted(np.sort(words.file_rows[in_file]), words.file_rows)
        readings.append(np.where(in_file, listed[ranks], ABSENT))
    readings = list({rows.tobytes(): rows for rows in readings}.values())
    if not readings:
        raise UnshallowError(
            f"{account.file} has {len(listed):,} rows for the {len(words.table):,} words of {words.account.file}. "
            f"There must be one for each word. {_KEYS_ADVICE}"
        )
    if word:
        rows = min(readings, key=lambda rows: _respelt(table[word], words, rows).sum())
        _require_same_words(table[word], words, rows, 0, account)
        return rows
    if len(readings) > 1 and words.options.keys != []:
        raise UnshallowError(
            f"{account.file} names no words, and `order` sorts those of {words.account.file}. Its rows may be in that "
            f"file's order or in the text's. If they are in the text's, set keys = []. Otherwise: {_KEYS_ADVICE}"
        )
    return readings[0]


def _require_same_labels(
    table: pd.DataFrame, words: Words, rows: np.ndarray, names: Sequence[str], account: Account
) -> None:
    """Without words to check, shared labels must agree. Numbers may count from 0 or from 1, or be rounded."""
    both = (rows != ABSENT) & (words.file_rows >= 0)
    for name in names:
        theirs = labels(table[name]).to_numpy()[rows[both]]
        ours = labels(words.source[first_of([name], words.source.columns)]).to_numpy()[both]
        shifts = pd.to_numeric(theirs, errors="coerce") - pd.to_numeric(ours, errors="coerce")
        agree = (theirs == ours) | (np.abs(shifts - shifts[0]) < 0.02)
        if agree.mean() < 0.9:
            raise UnshallowError(
                f"{account.at(table.index[rows[both][agree.argmin()]])}: {name} is not that of the word in this place. "
                f"If the rows are in the text's order, set keys = []. Otherwise: {_KEYS_ADVICE}"
            )


def _respelt(theirs: pd.Series, words: Words, rows: np.ndarray) -> np.ndarray:
    """For each word, whether its row has another."""
    found, own = theirs.to_numpy(object)[rows], words.table.word.to_numpy(object)
    differs = (rows != ABSENT) & (found != own)
    differs[differs] = [spelling(a) != spelling(b) for a, b in zip(found[differs], own[differs], strict=True)]
    return differs


def _require_same_words(theirs: pd.Series, words: Words, rows: np.ndarray, allowed: float, account: Account) -> None:
    differs = _respelt(theirs, words, rows)
    if differs.sum() > allowed * (rows != ABSENT).sum():
        first = differs.argmax()
        advice = "The keys join different words." if allowed else f"If the rows are in another order: {_KEYS_ADVICE}"
        raise UnshallowError(
            f"{account.at(theirs.index[rows[first]])}: the word is {theirs.iloc[rows[first]]!r}, where the word table "
            f"has {words.table.word[first]!r}. {advice}"
        )
    account.count(differs.sum(), "words spelt otherwise than in the word table")
