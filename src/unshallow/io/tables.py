"""Reading tables as people save them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from unshallow.errors import UnshallowError, listing
from unshallow.io.text import read_text

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

MISSING = {"", "n/a", "na", "nan", "none", "null", "#n/a", "--undefined--"}
_HEADER_SEARCH_LINES = 30
_MOST_LINES_IN_A_CELL = 200


def plain(name: object) -> str:
    """A column name without case, spacing or a bracketed unit: `Word Onset (s)` is `word_onset`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"[(\[].*?[)\]]", "", str(name)).lower()).strip("_")


def first_of(names: Iterable[str], columns: Iterable[str]) -> str | None:
    """The column that matches the earliest of `names`."""
    by_plain = {plain(column): column for column in reversed(list(columns))}
    return next((by_plain[plain(name)] for name in names if plain(name) in by_plain), None)


def read_table(path: Path, is_header: Callable[[list[str]], object], wanted: str) -> "pd.DataFrame":
    """A delimited table as typed: cells are strings, and the index is each row's line number.

    The header is the first line that `is_header` accepts under some separator, which settles
    the separator and skips any title. `wanted` describes that header in the error.
    """
    import pandas as pd

    lines = io.StringIO(read_text(path)).readlines()
    start, separator, header = _find_header(lines, is_header) or (0, "", [])
    if not header:
        seen = next((line.strip()[:120] for line in lines if line.strip()), "")
        raise UnshallowError(
            f"{path}: found no header with {wanted}. " + (f"It begins {seen!r}." if seen else "It is empty.")
        )
    names = [plain(name) for name in header if name]
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise UnshallowError(f"{path}, line {start + 1}: more than one column is named {listing(twice)}.")
    width = max(i for i, name in enumerate(header) if name) + 1
    rows = {}
    for number, cells in _rows(lines, start + 1, separator, len(header)):
        if any(cells[len(header) :]):
            raise UnshallowError(
                f"{path}, line {number}: {len(cells)} fields under a header of {len(header)}. "
                f"Put quotes around a field that holds {separator!r}."
            )
        if any(cells) and cells != header and cells != ["```"]:
            rows[number] = (cells + [""] * width)[:width]
    columns = [name or f"column {i + 1}" for i, name in enumerate(header[:width])]
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=columns, dtype=object)


def _find_header(lines: list[str], is_header: Callable[[list[str]], object]) -> tuple[int, str, list[str]] | None:
    for start, line in enumerate(lines[:_HEADER_SEARCH_LINES]):
        for separator in sorted("\t,;|", key=line.count, reverse=True):
            if any(header := split_line(line, separator)) and is_header(header):
                return start, separator, header
    return None


def _rows(lines: list[str], at: int, separator: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells. A quoted cell may span lines, but a lone quotation mark swallows no row."""
    while at < len(lines):
        cells, span = _quoted(lines[at : at + _MOST_LINES_IN_A_CELL] if '"' in lines[at] else [lines[at]], separator)
        if span > 1 and (
            len(cells) != width or all(line.count(separator) == width - 1 for line in lines[at : at + span])
        ):
            span = 0
        yield at + 1, [cell.strip() for cell in (cells if span else lines[at].split(separator))]
        at += span or 1


def _quoted(lines: list[str], separator: str) -> tuple[list[str], int]:
    """The first row, and the number of lines that it takes: 0 if its quotation marks do not pair up."""
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    try:
        return next(reader, []), reader.line_num
    except csv.Error:
        return [], 0


def split_line(line: str, separator: str) -> list[str]:
    return next(_rows([line], 0, separator, 0))[1]


def numbers(column: "pd.Series", path: object) -> "np.ndarray":
    """A column of `read_table` as floats, with decimal commas, and NaN where a cell is missing."""
    import numpy as np
    import pandas as pd

    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)
    cells = column.fillna("").astype(str).str.strip().str.replace("−", "-")
    missing = cells.str.lower().isin(MISSING).to_numpy()
    values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").to_numpy(float)
    wrong = ~np.isfinite(values) & ~missing
    cause = "is not a number"
    if not wrong.any() and cells.str.contains(".", regex=False).any():
        wrong, cause = (cells.str.contains(",").to_numpy(), "has a comma, where other rows have a decimal point")
    if wrong.any():
        at = int(wrong.argmax())
        raise UnshallowError(f"{path}, line {column.index[at]}: {column.name} {cells.iloc[at]!r} {cause}.")
    return np.where(missing, np.nan, values)
