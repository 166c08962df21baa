"""Cutting a delimited file or a workbook into cells. Every table that Unshallow reads passes through here."""

import csv
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming, listing, refuse_past
from unshallow.io.text import MAX_TEXT_BYTES, read_text, suffix_of

MAX_LINES = 1_000_000
MAX_CELLS = 50_000_000
SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_SEARCHED_LINES = 30
_MOST_LINES_IN_A_CELL = 200

Rating = Callable[[list[str]], float]


@dataclass(frozen=True)
class Cells:
    """A file's lines that are not blank, as strings, indexed by line number.

    `first` is the line that the caller was looking for, and `separator` is empty for a workbook.
    `empty_rows` are the lines that have cells, all of them empty, as in `,,`. They are not in `table`.
    """

    path: Path
    table: pd.DataFrame
    first: int
    separator: str
    empty_rows: list[int]


def read_cells(path: Path, rate: Rating, spaces: bool = False, midway: bool = False) -> Cells | None:
    """Cut a file by the separator under which the first wanted line looks most like what is wanted.

    Parameters
    ----------
    path
        Delimited text, which may be gzipped, or an `.xlsx` workbook.
    rate
        Gives a line's cells a score above 0 if they are what is wanted: a certain header, say, or a row of numbers.
    spaces
        Whether runs of spaces may separate cells.
    midway
        Take the best of some lines in the middle of the file, clear of any title, and not the first at its start.

    Returns
    -------
    None if no line is wanted.
    """
    if suffix_of(path) == ".xlsx":
        return _from_workbook(path, rate)
    text = read_text(path)
    refuse_past(MAX_LINES, text.count("\n"), f"{path}: lines")
    lines = text.rstrip("\n").split("\n")
    start = len(lines) // 2 if midway else 0
    ratings: dict[tuple[int, str], float] = {}
    for number, line in enumerate(lines[start : start + _SEARCHED_LINES], start + 1):
        present = [mark for mark in _SEPARATORS if mark in line.strip(" ") and (spaces or mark != SPACES)]
        ratings |= {(number, mark): rate(_split(line, mark)) for mark in [*present, "\t"]}
        if not midway and any(ratings.values()):
            break
    if not any(ratings.values()):
        return None
    number, separator = max(ratings, key=ratings.__getitem__)
    width = len(_split(lines[number - 1], separator))
    refuse_past(MAX_CELLS, len(lines) * width, f"{path}: cells")
    empty_rows = [at for at, line in enumerate(lines, 1) if line.strip(" ") and not line.strip(f'{separator}" ')]
    return Cells(path, _grid(_rows(lines, separator, width), path), number, separator, empty_rows)


def first_line(path: Path) -> str:
    """A sentence that shows how a file begins, for an error."""
    if suffix_of(path) == ".xlsx":
        return f"Its sheets are {listing(pd.ExcelFile(path).sheet_names)}."
    line = read_text(path).lstrip().partition("\n")[0]
    return f"It begins {line[:120]!r}." if line else "It is empty."


def _from_workbook(path: Path, rate: Rating) -> Cells | None:
    with blaming(path):
        refuse_past(MAX_TEXT_BYTES, path.stat().st_size, f"{path}: size in bytes")
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, nrows=MAX_LINES)
    found = {}
    for name, sheet in sheets.items():
        refuse_past(MAX_CELLS, sheet.size, f"{path}: cells")
        table = _grid(enumerate(sheet.fillna("#N/A").map(str).to_numpy().tolist(), 1), path)
        wanted = [line for line, cells in table[:_SEARCHED_LINES].iterrows() if rate(cells.tolist()) > 0]
        if wanted:
            empty_rows = pd.RangeIndex(1, len(sheet) + 1).difference(table.index).tolist()
            found[name] = Cells(path, table, wanted[0], "", empty_rows)
    if len(found) > 1:
        raise UnshallowError(f"{path}: the sheets {listing(found)} each hold such a table. Save one on its own.")
    return next(iter(found.values()), None)


def _grid(rows: Iterable[tuple[int, list[str]]], path: Path) -> pd.DataFrame:
    numbers, widths, cells = [], [], list[str]()
    for number, row in rows:
        if "".join(row).strip() not in ("", "```"):
            numbers.append(number)
            widths.append(len(row))
            cells += map(sys.intern, map(str.strip, row))  # long tables repeat a few values, which are then held once
    width = max(widths, default=0)
    refuse_past(MAX_CELLS, len(numbers) * width, f"{path}: cells")
    grid = np.empty((len(numbers), width), object)
    grid.fill("")
    grid[np.arange(width) < np.array(widths)[:, None]] = np.array(cells, object)
    return pd.DataFrame(grid, index=numbers, dtype=object)


def _rows(lines: list[str], separator: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells. A quoted cell may span lines, but a lone quotation mark swallows no row."""
    at = 0
    while at < len(lines):
        span = _lines_of_row(lines, at, separator, width) if lines[at].count('"') % 2 else 1
        yield at + 1, _split("\n".join(lines[at : at + span]), separator)
        at += span


def _lines_of_row(lines: list[str], at: int, separator: str, width: int) -> int:
    """How many lines the row takes that opens a quotation on line `at`."""
    following = lines[at : at + _MOST_LINES_IN_A_CELL]
    reader = csv.reader(following, delimiter=separator, strict=True, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:
        return 1
    each_is_a_row = all(line.count(separator) == width - 1 for line in following[: reader.line_num])
    return 1 if each_is_a_row or len(cells) != width else reader.line_num


def _split(row: str, separator: str) -> list[str]:
    """Quotation marks that do not pair up are part of the text."""
    if '"' in row:
        try:
            row = row.strip() if separator == SPACES else row
            return next(csv.reader([row], delimiter=separator, strict=True, skipinitialspace=True))
        except csv.Error:
            pass
    return row.split(None if separator == SPACES else separator)
