"""Arrays and tables of numbers: series, confounds, responses and users' features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming, listing, refuse_past
from unshallow.io.accounts import Account
from unshallow.io.cells import SPACES, Cells, first_line, read_cells
from unshallow.io.tables import MISSING, named_column, numbers, plain, under_header, without_header

MAX_NUMBERS = 4_000_000_000  # in one array or prepared recording: 16 GB
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|true|false", re.IGNORECASE)
_DIGITS = re.compile(r"[\W\d]*\d[\W\d]*")
_WHOLE = re.compile(r"\d+([.,]0+)?|\d\.\d{18}e\+0\d")  # the second is how NumPy writes any number
_ROW_LABELS = re.compile(r"column \d+|Unnamed: \d+|(?i:index)")
_CLOCKS = ("time", "times", "t", "seconds", "volume", "vol", "tr", "frame", "scan", "timepoint", "sample")
_SAMPLED_ROWS = 30


@dataclass(frozen=True)
class Matrix:
    """A file's rows. Without a header, the columns are `1`, `2` and so on, and `named` is False.

    `skipped` are the lines among the rows whose every cell is empty, and which `table` therefore lacks.
    """

    table: pd.DataFrame
    named: bool
    skipped: Sequence[int] = ()


def read_array(path: Path) -> np.ndarray:
    """A `.npy` file, mapped and not yet read."""
    with blaming(path):
        values = np.load(path, mmap_mode="r", allow_pickle=False)
    refuse_past(MAX_NUMBERS, values.size, f"{path}: numbers")
    if values.dtype.kind not in "fiub" or not values.ndim or not values.size:
        raise UnshallowError(f"{path} must hold an array of numbers; it holds {values.dtype} {values.shape}.")
    return values[:, None] if values.ndim == 1 else values


def read_matrix(
    path: Path,
    names: Sequence[str] | None = None,
    header: bool | None = None,
    rows: int | None = None,
    account: Account | None = None,
    skip_empty: bool = True,
) -> pd.DataFrame:
    """A series (row, column) of floats, from a `.npy` file or a table with or without a header.

    Parameters
    ----------
    names
        The columns to read. For a file without a header, a name for each of its columns.
    header, rows, account
        As for `read_rows`.
    skip_empty
        Whether a row whose every cell is empty may be skipped. Where nothing else gives the number of rows it may
        not, since that is also how pandas writes a censored volume.
    """
    account = account or Account()
    matrix = read_rows(path, header, rows, account)
    if matrix.skipped and not skip_empty:
        raise UnshallowError(
            f"{path}, line {matrix.skipped[0]}: every cell is empty, and skipping the row would move all later ones. "
            "If it is only a spacer, delete it. If it is a censored volume, give it any values, and mark it with a "
            "column of its own in `confounds`."
        )
    table = chosen_columns(matrix, names, account)
    if matrix.named and not names:
        clocks = [name for name in table if plain(name) in _CLOCKS and (table[name].diff()[1:] > 0).all()]
        account.leave_out_columns(clocks, "the time or number of each row")
        table = table.drop(columns=clocks)
    if table.empty:
        raise UnshallowError(f"{path} holds no column of data.")
    return table.reset_index(drop=True)


def chosen_columns(matrix: Matrix, names: Sequence[str] | None, account: Account) -> pd.DataFrame:
    """As floats, the columns `names`, or else all but those that hold text or label the rows."""
    table, path = matrix.table, account.file
    is_array = not matrix.named and (table.dtypes != np.dtype(object)).all()
    if is_array:
        chosen = list(table.columns)
    elif matrix.named and names:
        chosen = [named_column(name, table.columns, path) for name in names]
        account.leave_out_columns(table.columns.difference(chosen, sort=False), "not chosen")
    else:
        row_labels = [name for name in table if _ROW_LABELS.fullmatch(name)]
        text = [name for name in table if name not in row_labels and _holds_text(table[name])]
        account.leave_out_columns(row_labels, "the rows' labels")
        account.leave_out_columns(text, "text")
        chosen = list(table.columns.difference(row_labels + text, sort=False))
    if names and len(names) != len(chosen):
        raise UnshallowError(f"{path} has {len(chosen)} columns and no header, but {len(names)} names are given.")
    if not chosen:
        raise UnshallowError(f"{path} holds no column of data.")
    if is_array:
        return table.set_axis(list(names or chosen), axis=1)
    values = np.column_stack([numbers(table[name], path) for name in chosen])
    return pd.DataFrame(values, table.index, list(names or chosen))


def _holds_text(column: pd.Series) -> bool:
    """A column with a few spoilt cells does not: `numbers` then names them."""
    sample = column.iloc[:: max(1, len(column) // _SAMPLED_ROWS)].to_numpy()
    return bool(_is_text(sample).sum() > _is_number(sample).sum())


def read_rows(path: Path, header: bool | None, rows: int | None, account: Account) -> Matrix:
    """The rows of a `.npy` file, as numbers, or of a table that is mostly numbers, as typed.

    Parameters
    ----------
    header
        Whether a first row of whole numbers names the columns. By default that is worked out, or refused.
    rows
        How many rows are expected, where that is known.
    account
        Receives the count of rows, and what is left out.
    """
    if path.suffix.lower() == ".npy":
        values = read_array(path)
        if values.ndim != 2:
            raise UnshallowError(f"{path} must have two axes; it has shape {values.shape}.")
        account.file, account.rows, account.place = str(path), len(values), "row"
        names = [str(number) for number in range(1, values.shape[1] + 1)]
        return Matrix(pd.DataFrame(values, range(1, len(values) + 1), names, copy=False), False)
    cells = read_cells(path, _rate_numbers, spaces=True, midway=True)
    if cells is None:
        raise UnshallowError(f"{path} holds no row of numbers. {first_line(path)}")
    comments = (cells.table[0] == "#") | cells.table[0].str.startswith("# ")
    cells = replace(cells, table=cells.table[~comments])
    line, named = _find_start(cells, header, rows)
    _refuse_lone_decimal_commas(cells, named)
    table = under_header(cells, line, account) if named else without_header(cells, line, account)
    above = line if named else line - 1
    if rows and 0 < len(table) < rows == table.index[-1] - above:  # a row with every value missing looks blank
        table, account.rows = table.reindex(range(above + 1, above + 1 + rows), fill_value=""), rows
    preceding = line if named else max(cells.table.index[cells.table.index < line], default=0)  # a header or title
    last = max(table.index, default=0)
    return Matrix(table, named, [at for at in cells.empty_rows if preceding < at < last and at not in table.index])


def _find_start(cells: Cells, header: bool | None, rows: int | None) -> tuple[int, bool]:
    """The line of the header and True, or else that of the first row and False.

    Mistaking a header for a row, or the reverse, would shift every volume by one.
    """
    table = cells.table
    sample = table.iloc[len(table) // 2 :: max(1, len(table) // (2 * _SAMPLED_ROWS))].to_numpy()
    numeric = _is_number(sample).sum(axis=0) > _is_text(sample).sum(axis=0)
    top = table.iloc[:_SAMPLED_ROWS, numeric]
    is_row = (top != "").any(axis=1) & ~_is_text(top.to_numpy()).any(axis=1)
    if not numeric.any():
        raise UnshallowError(f"{cells.path} holds no column of numbers.")
    above = top.loc[: is_row.idxmax() - 1] if is_row.any() else top
    # A title is one cell; or in a file of spaces, fewer or more than there are columns. Row labels may go unnamed.
    filled, width = (table.loc[above.index] != "").sum(axis=1), (sample != "").any(axis=0).sum()
    spaced = cells.separator == SPACES
    fits = filled.isin([width - 1, width]) if spaced else filled > 0
    wide_enough = (filled > 1) | (width == 1) | (table.loc[above.index, 0] == "")
    headers = above.index[fits & wide_enough & _is_text(above.to_numpy()).any(axis=1)]
    if len(headers) and header is not False:
        # Text under a full header is a spoilt row, which `numbers` will name.
        line = next((line for line in headers if filled[line] >= width), headers[-1])
        if header is None and rows != len(table.loc[line + 1 :]):  # otherwise the setting or the count settles it
            _check_header(cells, line, above.loc[line])
        return line, True
    if not is_row.any():
        raise UnshallowError(f"{cells.path} holds no row of numbers in its first {_SAMPLED_ROWS} lines.")
    line = is_row.idxmax()
    return line, _names_columns(cells, line, numeric, rows) if header is None else header


def _check_header(cells: Cells, line: int, names: pd.Series) -> None:
    codes = names[_is_number(names.to_numpy())]
    if len(codes) and not (len(codes) > 1 and _could_be_names(codes)):
        raise UnshallowError(
            f"{cells.path}, line {line}: text beside numbers ({listing(names)}). Mend the row, or if it is the "
            "header, set `header` to true."
        )


def _names_columns(cells: Cells, line: int, numeric: np.ndarray, rows: int | None) -> bool:
    """Whether a first row of numbers is a header, as an atlas's codes or pandas' default names are."""
    first, rest = cells.table.loc[line], cells.table.loc[line + 1 :]
    if not _could_be_names(first[numeric & (first != "")]) or rest.empty:
        return False
    whole = _matches(_WHOLE, rest.iloc[:1000, numeric & (first != "")].to_numpy(), ignoring="-")
    fractions_follow = whole.shape[1] > 1 and not whole.all(axis=1).any() and (whole.mean(axis=0) < 0.5).all()
    labels_rows = first[0] == "" and (rest[0] != "").all()
    if fractions_follow or labels_rows or rows == len(rest):
        return True
    if rows is not None:
        return False
    raise UnshallowError(
        f"{cells.path}, line {line}: the whole numbers {listing(first[first != ''])} may be the columns' names or "
        "the first row. Set `header` to true or false."
    )


def _could_be_names(cells: pd.Series) -> bool:
    return len(cells) > 0 and cells.is_unique and bool(_matches(_WHOLE, cells.to_numpy()).all())


def _refuse_lone_decimal_commas(cells: Cells, named: bool) -> None:
    pairs = cells.separator == "," and cells.table.shape[1] == 2
    if pairs and not named and not any("." in cell for cell in cells.table.to_numpy().flat):
        raise UnshallowError(
            f"{cells.path}: a row may be two numbers, or one with a comma in it. Use decimal points, and no thousands "
            "separators; or give two columns a header."
        )


def _rate_numbers(row: list[str]) -> float:
    """The count of numbers times their share: a decimal comma cuts a row into more numbers, but not cleanly."""
    return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in row) ** 2 / max(1, len(row))


def _matches(pattern: re.Pattern[str], cells: np.ndarray, ignoring: str = "") -> np.ndarray:
    found = [bool(pattern.fullmatch(cell.lstrip(ignoring))) for cell in cells.flat]
    return np.array(found, bool).reshape(cells.shape)


def _is_number(cells: np.ndarray) -> np.ndarray:
    """Badly written numbers count too, so that they are refused and not taken for text."""
    return _matches(_NUMBER, cells) | _matches(_DIGITS, cells)


def _is_text(cells: np.ndarray) -> np.ndarray:
    missing = np.array([cell.lower() in MISSING for cell in cells.flat], bool).reshape(cells.shape)
    return ~missing & ~_is_number(cells)
