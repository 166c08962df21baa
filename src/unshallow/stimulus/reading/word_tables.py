"""Tables of words: with a header, in the headerless forms of aligners, or with lists or dictionaries in their cells."""

import ast
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from unshallow.errors import UnshallowError
from unshallow.io.accounts import Account
from unshallow.io.cells import first_line, read_cells
from unshallow.io.tables import find_table, first_of, without_header
from unshallow.io.text import suffix_of
from unshallow.stimulus.reading.options import WordOptions

_PER_VOLUME = {"words_per_tr": "word", "onsets_per_tr": "onset", "durations_per_tr": "duration"}
_CTM = {"1": "recording", "2": "audio channel", "3": "onset", "4": "duration", "5": "word", "6": "confidence"}
# An aligner's rows, with `t` for a text and `n` for a number.
_HEADERLESS = {
    "tnn": ("word", "onset", "offset"),
    "ttnn": ("word", "aligned word", "onset", "offset"),  # Gentle
    "nnt": ("onset", "offset", "word"),  # Audacity's labels, HTK, TIMIT
}


def read_word_table(path: Path, options: WordOptions, account: Account) -> pd.DataFrame:
    """A table of strings, with a row for each word or other event."""
    if suffix_of(path) == ".ctm" or any(isinstance(column, int) for column in options.columns.values()):
        return _by_position(path, options, account)

    def is_header(names: list[str]) -> bool:
        has_words = options.might_have("word", names) or "trial_type" in names
        return "words_per_tr" in names or (has_words and (not options.timed or options.might_have("onset", names)))

    table = find_table(path, is_header, account)
    if table is None:
        table = _aligner_output(path, account)
    if table is None and suffix_of(path) != ".xlsx":
        table = _separated_by_spaces(path, options, account)
    if table is None:
        roles = ["word", "onset"] if options.timed else ["word"]
        wanted = " and ".join(f"a column {options.columns.get(role, role)!r}" for role in roles)
        raise UnshallowError(
            f"{path}: found no header with {wanted}. {first_line(path)} `columns` gives other names, or in a file "
            "without a header the columns' numbers, as in columns = {word = 1, onset = 2}."
        )
    if "words_per_tr" in table:
        return _unpacked_lists(table, account)
    return _unpacked_dictionaries(table, account) if "trial_type" in table else table


def _separated_by_spaces(path: Path, options: WordOptions, account: Account) -> pd.DataFrame | None:
    """Tried last, and with a stricter eye, because a title is words separated by spaces too."""

    def is_header(names: list[str]) -> bool:
        has_times = not options.timed or options.might_have("onset", names)
        return len(names) > 1 and options.might_have("word", names) and has_times

    return find_table(path, is_header, account, spaces=True)


def _shape(row: list[str]) -> str:
    kinds = ["n" if re.fullmatch(r"-?\d*[.,]?\d+(e[-+]?\d+)?", cell.strip()) else "t" for cell in row]
    return "".join(kinds)


def _aligner_output(path: Path, account: Account) -> pd.DataFrame | None:
    cells = read_cells(path, lambda row: _shape(row) in _HEADERLESS, spaces=True)
    if cells is None:
        return None
    row = cells.table.loc[cells.first]
    names = _HEADERLESS.get(_shape(row[row != ""].tolist()))
    if names is None or (cells.table.loc[: cells.first - 1, names.index("onset")].str.contains(r"[^\W\d]")).any():
        return None  # there is a header after all, whose names are unknown
    account.note(f"there is no header; the columns are read as {', '.join(names)}")
    table = without_header(cells, cells.table.index[0], account)
    return table.rename(columns={str(number): name for number, name in enumerate(names, 1)})


def _by_position(path: Path, options: WordOptions, account: Account) -> pd.DataFrame:
    """A file without a header. Its columns are named `1`, `2` and so on, except in a CTM file."""
    cells = read_cells(path, lambda row: _shape(row).count("n") + 0.5 * bool("".join(row)), spaces=True, midway=True)
    if cells is None:
        raise UnshallowError(f"{path} holds no words.")
    rows = cells.table[~cells.table[0].str.startswith(";;")]  # a CTM file's comments
    table = without_header(replace(cells, table=rows), cells.table.index[0], account)
    return table if options.columns.get("word") else table.rename(columns=_CTM)


def _literal(cell: str, kind: type, place: str) -> Any:
    try:
        value = ast.literal_eval(re.sub(r"(?<=[\[:,] )nan\b|(?<=\[)nan\b", "None", cell))
    except (ValueError, SyntaxError, TypeError, RecursionError):
        value = None
    if not isinstance(value, kind):
        raise UnshallowError(f"{place}: {cell[:60]!r} is not a Python {kind.__name__}.")
    return value


def _unpacked_lists(table: pd.DataFrame, account: Account) -> pd.DataFrame:
    """CNeuroMod's transcripts have a row for each volume, with a list of its words and lists of their times."""
    present = [name for name in _PER_VOLUME if name in table]
    rows: list[tuple[Any, ...]] = []
    for line, *cells in table[present].itertuples():
        lists = [_literal(cell or "[]", list, account.at(line)) for cell in cells]
        if len(set(map(len, lists))) > 1:
            raise UnshallowError(f"{account.at(line)}: the lists of words and of their times differ in length.")
        rows += zip(*lists, strict=True)
    account.note(f"{len(table):,} rows hold lists of {len(rows):,} words in all, which are counted as rows")
    account.rows, account.place = len(rows), "word"
    words = pd.DataFrame(rows, range(1, len(rows) + 1), [_PER_VOLUME[name] for name in present], object)
    return words.map(lambda cell: str(cell).strip())


def _unpacked_dictionaries(table: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Users of MNE keep a dictionary in each event's name. Its keys become columns, beside the table's own."""
    packed = table.trial_type[table.trial_type.str.startswith("{'")]
    if packed.empty:
        return table
    fields = pd.DataFrame(
        [_literal(cell, dict, account.at(line)) for line, cell in packed.items()], packed.index, dtype=object
    )
    fields = fields.rename(columns=str).reindex(table.index).fillna("").map(lambda cell: str(cell).strip())
    fields = fields[[name for name in fields if not first_of([name], table.columns)]]
    return table.assign(trial_type=table.trial_type.mask(table.index.isin(packed.index), "")).join(fields)
