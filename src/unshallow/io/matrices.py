"""Arrays of numbers in files: series, confounds and users' features."""

import re
from collections.abc import Iterable, Sequence
from itertools import dropwhile
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming, refuse_past, suggest
from unshallow.io.tables import MISSING, first_of, numbers, plain, split_line
from unshallow.io.text import read_text

MAX_NUMBERS = 4_000_000_000  # in one prepared recording: 16 GB
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_NOT_DATA = ("", "index", "time", "volume", "tr", "word", "unnamed_0")


def read_array(path: Path) -> np.ndarray:
    """A `.npy` file, mapped and not yet read."""
    with blaming(path):
        values = np.load(path, mmap_mode="r", allow_pickle=False)
    refuse_past(MAX_NUMBERS, values.size, f"{path}: numbers")
    if values.dtype.kind not in "fiub" or not values.ndim or not values.size:
        raise UnshallowError(f"{path} must hold an array of numbers; it holds {values.dtype} {values.shape}.")
    return values[:, None] if values.ndim == 1 else values


def read_matrix(path: Path, names: Sequence[str] | None = None) -> pd.DataFrame:
    """A table of numbers, with or without a header. `names` chooses columns, or names those of a table without one."""
    if path.suffix.lower() == ".npy":
        values = read_array(path)
        if values.ndim != 2:
            raise UnshallowError(f"{path} must have two axes; it has shape {values.shape}.")
        table, header = pd.DataFrame(np.asarray(values, float)), None
    else:
        table, header = _from_text(path)
    if header is None:
        if names and len(names) != table.shape[1]:
            raise UnshallowError(
                f"{path} has {table.shape[1]} columns and no header, but {len(names)} names are given for them."
            )
        return table.set_axis(list(names or map(str, range(1, table.shape[1] + 1))), axis=1)
    if not names:
        return table
    if missing := [name for name in names if not first_of([name], header)]:
        raise UnshallowError(f"{path} has no column {missing[0]!r}. {suggest(missing[0], header)}")
    return table[[name if name in header else first_of([name], header) for name in names]].set_axis(list(names), axis=1)


def _from_text(path: Path) -> tuple[pd.DataFrame, list[str] | None]:
    numbered = enumerate(read_text(path).split("\n"), 1)
    lines = {number: line for number, line in numbered if line.strip(" \t,;") and not line.startswith(("# ", "```"))}
    if not lines:
        raise UnshallowError(f"{path} is empty.")
    separator = _separator(list(lines.values())[len(lines) // 2])
    header, body = _header_and_body({number: _cells(line, separator) for number, line in lines.items()}, path)
    width = len(header) if header else max(map(len, body.values()))
    if separator == "," and width == 2 and not header and not any("." in lines[number] for number in body):
        raise UnshallowError(f"{path}: a row may be two numbers, or one with a decimal comma. Use decimal points.")
    for number, row in body.items():
        if len(row) > width or (len(row) < width and separator == " "):
            raise UnshallowError(f"{path}, line {number}: {len(row)} fields, where {width} are expected.")
    names = header or [f"column {i + 1}" for i in range(width)]
    text = pd.DataFrame([row + [""] * (width - len(row)) for row in body.values()], list(body), dtype=object)
    labels = [not _count_numbers(text[at]) and not text[at].str.lower().isin(MISSING).all() for at in text]
    kept = [at for at, name in enumerate(names) if plain(name) not in _NOT_DATA and not labels[at]]
    if not kept:
        raise UnshallowError(f"{path} holds no column of data.")
    values = np.column_stack([numbers(text[at].rename(names[at]), path) for at in kept])
    return pd.DataFrame(values, columns=[names[at] for at in kept]), header and [names[at] for at in kept]


def _cells(line: str, separator: str) -> list[str]:
    return split_line(line.strip() if separator == " " else line.rstrip("\t;, "), separator)


def _count_numbers(cells: Iterable[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _separator(line: str) -> str:
    """A decimal comma splits into numbers too, so the comma is the separator only if nothing else is."""
    for separator in "\t; ,":
        if _count_numbers(cells := _cells(line, separator)) > 1 and not cells[0].endswith(","):
            return separator
    return next((separator for separator in "\t;," if separator in line), "\t")


def _header_and_body(rows: dict[int, list[str]], path: Path) -> tuple[list[str] | None, dict[int, list[str]]]:
    """Mistaking a header for data, or the reverse, would shift every volume by one."""
    width = max(len(row) for row in list(rows.values())[len(rows) // 2 :])
    usual = max(_count_numbers(row) for row in list(rows.values())[len(rows) // 2 :])

    def is_data(row: list[str]) -> bool:
        return 2 * _count_numbers(row) >= max(usual, 1) or all(cell.lower() in MISSING for cell in row)

    body = dict(dropwhile(lambda item: not is_data(item[1]), rows.items()))
    above = [(number, row) for number, row in rows.items() if number not in body]
    if not body:
        raise UnshallowError(f"{path} holds no row of numbers.")
    first, *rest = body.values()
    codes = [int(cell) for cell in first if cell.isascii() and cell.isdigit()]
    fractional = any(not cell.lstrip("-").isdigit() for row in rest[:20] for cell in row)
    if not above and len(codes) == sum(map(bool, first)) > 1 and codes == sorted(set(codes)) and fractional:
        above.append((min(body), body.pop(min(body))))  # columns named by number, as an atlas's are
    headers = [row for _, row in above if len(row) > 1 or width == 1]
    if len(headers) > 1 and len(headers[-2]) == width > 1 and all(headers[-2]):
        raise UnshallowError(f"{path}, line {above[-1][0]}: a second row of text under the header. Remove it.")
    return headers[-1] if headers else None, body


def read_features(path: Path, words: int) -> np.ndarray:
    """A user's features (word, dim)."""
    values = read_array(path) if path.suffix.lower() == ".npy" else read_matrix(path).to_numpy()
    if values.ndim != 2 or len(values) != words:
        raise UnshallowError(f"{path} must have a row for each of the {words:,} words; it has shape {values.shape}.")
    if not (finite := np.isfinite(values).all(1)).all():
        raise UnshallowError(f"{path}: the row of word {finite.argmin() + 1} holds a missing or infinite value.")
    return values
