"""Arrays of numbers in files: series, confounds and users' features."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming, refuse_past, suggest
from unshallow.files import MISSING, first_of, numbers, plain, read_text, split_line
from unshallow.recordings.header import MAX_NUMBERS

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
    lines = {
        n: line
        for n, line in enumerate(read_text(path).split("\n"), 1)
        if line.strip(" \t,;") and not line.startswith("#")
    }
    if not lines:
        raise UnshallowError(f"{path} is empty.")

    def cells(line: str, separator: str) -> list[str]:
        return split_line(line.strip() if separator == " " else line.rstrip("\t;, "), separator)

    def numeric(row: list[str]) -> int:
        return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)

    # A decimal comma splits into numbers too, so the comma is the separator only if nothing else is.
    middle = list(lines.values())[len(lines) // 2]
    separator = next((s for s in "\t; ," if numeric(row := cells(middle, s)) > 1 and not row[0].endswith(",")), None)
    separator = separator or next((s for s in "\t;," if s in middle), "\t")
    rows = {number: cells(line, separator) for number, line in lines.items()}
    width = max(len(row) for row in list(rows.values())[len(rows) // 2 :])
    first = next(
        (
            n
            for n, row in rows.items()
            if numeric(row)
            and all(_NUMBER.fullmatch(c) or c.lower() in MISSING for c in row[width > 1 :])
            and 2 * len(row) > width
        ),
        None,
    )
    if first is None:
        raise UnshallowError(f"{path} holds no row of numbers.")
    above = [row for number, row in rows.items() if number < first]
    body = {number: row for number, row in rows.items() if number >= first}
    if width > 2 and [cell for cell in body[first] if cell] in (
        [str(i + start) for i in range(width - skip)] for start in (0, 1) for skip in (0, 1)
    ):
        above.append(body.pop(first))  # columns that are merely numbered
    header = above[-1] if above and (len(above[-1]) > 1 or width == 1) else None
    if above and numeric(above[-1]) and not all(cell.isdigit() or not _NUMBER.fullmatch(cell) for cell in above[-1]):
        raise UnshallowError(f"{path}, line {first - 1}: a row of numbers holds text ({' '.join(above[-1])[:60]!r}).")
    if (
        above
        and header is None
        and separator == ","
        and width == 2
        and all(re.fullmatch(r"-?\d+", c) for c in body[first])
    ):
        raise UnshallowError(
            f"{path}, line {first}: {lines[first]!r} may be one number with a decimal comma, or two. Use decimal "
            "points."
        )
    width = len(header) if header else width
    for number, row in body.items():
        if len(row) > width or (len(row) < width and separator == " "):
            raise UnshallowError(f"{path}, line {number}: {len(row)} fields, where {width} are expected.")
    names = header or [f"column {i + 1}" for i in range(width)]
    text = pd.DataFrame([row + [""] * (width - len(row)) for row in body.values()], list(body), dtype=object)
    kept = [at for at, name in enumerate(names) if plain(name) not in _NOT_DATA]
    if not kept or text.empty:
        raise UnshallowError(f"{path} holds no column of data.")
    table = pd.DataFrame(
        np.column_stack([numbers(text[at].rename(names[at]), path) for at in kept]), columns=[names[at] for at in kept]
    )
    return table, header and list(table.columns)


def read_features(path: Path, words: int) -> np.ndarray:
    """A user's features (word, dim)."""
    values = read_array(path) if path.suffix.lower() == ".npy" else read_matrix(path).to_numpy()
    if values.ndim != 2 or len(values) != words:
        raise UnshallowError(f"{path} must have a row for each of the {words:,} words; it has shape {values.shape}.")
    if not (finite := np.isfinite(values).all(1)).all():
        raise UnshallowError(f"{path}: the row of word {finite.argmin() + 1} holds a missing or infinite value.")
    return values
