"""Tables with a header, as people save them: their columns by name, their numbers, and their rows by key."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, listing, suggest
from unshallow.io.accounts import Account
from unshallow.io.cells import SPACES, Cells, first_line, read_cells

MISSING = {"", ".", "n/a", "na", "<na>", "nan", "none", "null", "#n/a", "--undefined--"}
_TRUTH = {"true": "1", "false": "0"}
_THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"

Label = str | int | float
RowFilter = Mapping[str, Label | Sequence[Label]]


def plain(name: object) -> str:
    """A column name without case, spacing or a bracketed unit: `Word Onset (s)` is `word_onset`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"[(\[].*?[)\]]", "", str(name)).lower()).strip("_")


def first_of(names: Iterable[str], columns: Iterable[str]) -> str | None:
    """The column that matches the earliest of `names`. Of two that match it, the one spelt exactly so."""
    columns = list(columns)
    by_plain = {plain(column): column for column in reversed(columns)}
    for name in names:
        if name in columns:
            return name
        if plain(name) and plain(name) in by_plain:
            return by_plain[plain(name)]
    return None


def usual_column(names: Iterable[str], columns: Iterable[str], path: object, advice: str) -> str | None:
    """The column that goes by the earliest of its usual `names`. Two that differ only in spelling are refused."""
    columns = list(columns)
    found = first_of(names, columns)
    alike = [column for column in columns if plain(column) == plain(found)]
    if found and len(alike) > 1:
        raise UnshallowError(f"{path}: more than one column is named {' or '.join(map(repr, alike))}. {advice}")
    return found


def named_column(name: str, columns: Iterable[str], path: object) -> str:
    """The column that a setting names: the one spelt exactly so, or else the only one that is alike."""
    columns = list(columns)
    found = name if name in columns else usual_column([name], columns, path, "Give the exact name of one.")
    if found is None:
        raise UnshallowError(f"{path} has no column {name!r}. {suggest(name, columns)}")
    return found


def read_table(
    path: Path, is_header: Callable[[list[str]], object], wanted: str, account: Account | None = None
) -> pd.DataFrame:
    """A table as typed: cells are strings, and the index is each row's line number.

    The header is the first line that `is_header` accepts under some separator, which settles
    the separator and skips any title. `wanted` describes that header in the error.
    """
    table = find_table(path, is_header, account)
    if table is None:
        raise UnshallowError(f"{path}: found no header with {wanted}. {first_line(path)}")
    return table


def find_table(
    path: Path, is_header: Callable[[list[str]], object], account: Account | None = None, spaces: bool = False
) -> pd.DataFrame | None:
    """As `read_table`, but None where there is no such header."""
    cells = read_cells(path, lambda row: any(row) and bool(is_header([cell.strip() for cell in row])), spaces)
    return None if cells is None else under_header(cells, cells.first, account or Account())


def under_header(cells: Cells, line: int, account: Account) -> pd.DataFrame:
    """The rows below `line`, with its cells as their columns' names. A column without a name is `column <n>`."""
    header, body = cells.table.loc[line].to_numpy(), cells.table.loc[line + 1 :]
    account.file, account.rows = str(cells.path), len(body)
    account.count((cells.table.index < line).sum(), "lines above the header, which are not read")
    width = np.flatnonzero(header != "")[-1] + 1
    if len(header) > width and (body[width] != "").all() and _counts_rows(body[0]):
        header, width = np.roll(header, 1), width + 1  # R gives its row numbers no header
    _require_width(cells, body, width)
    names = pd.Index([name or f"column {at}" for at, name in enumerate(header[:width], 1)], dtype=object)
    if names.has_duplicates:
        twice = listing(names[names.duplicated()].unique())
        raise UnshallowError(f"{cells.path}, line {line}: more than one column is named {twice}.")
    body = account.leave_out(body, (body.to_numpy() == header).all(axis=1), "the header again")
    return body.iloc[:, :width].set_axis(names, axis=1)


def without_header(cells: Cells, line: int, account: Account) -> pd.DataFrame:
    """The rows from `line` on, in columns named `1`, `2` and so on."""
    body = cells.table.loc[line:]
    account.file, account.rows = str(cells.path), len(body)
    account.count(len(cells.table) - len(body), "lines above the first row, which are not read")
    filled = body.to_numpy() != ""
    widths = filled.shape[1] - filled[:, ::-1].argmax(axis=1)
    width = int(np.quantile(widths, 0.9, method="higher"))  # a rare long row is a fault, and a short one has gaps
    _require_width(cells, body, width)
    return body.iloc[:, :width].set_axis([str(number) for number in range(1, width + 1)], axis=1)


def _require_width(cells: Cells, body: pd.DataFrame, width: int) -> None:
    spaced = cells.separator == SPACES  # there an empty cell leaves no trace, and would shift those after it
    faulty = (body.to_numpy()[:, width:] != "").any(axis=1) | (spaced & (body[width - 1] == "").to_numpy())
    if faulty.any():
        line = body.index[faulty.argmax()]
        fields = np.flatnonzero(body.loc[line] != "")[-1] + 1
        advice = f" Put quotes around a field that holds {cells.separator!r}." if fields > width else ""
        raise UnshallowError(f"{cells.path}, line {line}: {fields} fields, where {width} are expected.{advice}")


def _counts_rows(column: pd.Series) -> bool:
    return len(column) > 2 and column.tolist() == [str(number) for number in range(1, len(column) + 1)]


def numbers(column: pd.Series, path: object, place: str = "line") -> np.ndarray:
    """A table's column as floats, with NaN where a cell is missing.

    Decimal commas are read, and True and False are 1 and 0. A number that has two readings is refused.
    """
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)
    codes, distinct = pd.factorize(column.to_numpy(object), use_na_sentinel=False)
    cells = pd.Series(distinct, dtype=object)

    def refuse(wrong: np.ndarray, cause: str) -> None:
        if wrong.any():
            row = column.index[wrong[codes].argmax()]
            raise UnshallowError(f"{path}, {place} {row}: {column.name} {cells[wrong].iloc[0]!r} {cause}.")

    values = pd.to_numeric(cells, errors="coerce").to_numpy(float, copy=True)
    unusual = ~np.isfinite(values)
    has_commas = False
    if unusual.any():
        text = cells[unusual].fillna("").map(str).str.strip().str.lower()
        rewritten = text.replace(_TRUTH).str.replace("−", "-").str.replace(",", ".")
        has_commas = text.str.contains(",").any()
        values[unusual] = pd.to_numeric(rewritten, errors="coerce")
        wrong = ~np.isfinite(values)
        wrong[unusual] &= ~text.isin(MISSING).to_numpy()
        refuse(wrong, "is not a number")
    known = values[np.isfinite(values)]
    three_decimals = (known % 1 == 0).any() and np.allclose(known, known.round(3), rtol=0, atol=1e-9)
    if has_commas or three_decimals:
        refuse(*_two_readings(cells.map(str), values))
    return values[codes]


def _two_readings(cells: pd.Series, values: np.ndarray) -> tuple[np.ndarray, str]:
    """The cells whose comma or point may mark thousands as well as decimals, and why."""
    known = np.isfinite(values)
    comma, point = (cells.str.contains(mark, regex=False).to_numpy(bool) & known for mark in ",.")
    if comma.any() and point.any():
        return comma, "has a comma, where other rows have a decimal point"
    marked, bare = comma | point, known & ~comma & ~point
    if marked.any() and bare.any() and cells[marked].str.fullmatch(_THOUSANDS).all():
        others_are_larger = np.median(np.abs(values[bare])) > 10 * np.abs(values[marked]).max()
        if comma.any() or others_are_larger:
            return marked, "may hold thousands or decimals. Save it without a thousands separator"
    return np.zeros(len(cells), bool), ""


def labels(column: pd.Series) -> pd.Series:
    """A column as labels to match or group by, in which `2`, `02` and `2.0` are the same."""
    codes, distinct = pd.factorize(column.to_numpy(object), use_na_sentinel=False)
    return pd.Series(np.array([label(cell) for cell in distinct], object)[codes], column.index, object, column.name)


def label(cell: object) -> str:
    text = str(cell).strip()
    if whole := re.fullmatch(r"0*(\d+)(\.0+)?", text):
        return whole[1]
    return text.lower() if text.lower() in _TRUTH else text


def natural_order(name: str) -> list[str]:
    """A key that sorts `x2` before `x10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def select_rows(table: pd.DataFrame, rows: RowFilter, account: Account) -> pd.DataFrame:
    """The rows in which each named column holds the given value, or one of the given values."""
    for name, values in rows.items():
        cells = labels(table[named_column(name, table.columns, account.file)])
        wanted = [label(value) for value in ([values] if isinstance(values, Label) else values)]
        if absent := sorted(set(wanted) - set(cells)):
            raise UnshallowError(
                f"{account.file}: no row has {name} = {absent[0]!r}. {suggest(absent[0], cells.unique())}"
            )
        table = account.leave_out(table, ~cells.isin(wanted), f"{name} is not {' or '.join(wanted)}")
    return table


def sort_rows(table: pd.DataFrame, names: Sequence[str], account: Account) -> pd.DataFrame:
    """Sorted by these columns: by value if they hold numbers, and otherwise by label, with `s2` before `s10`."""
    ranks = []
    for name in names:
        column = table[named_column(name, table.columns, account.file)]
        if (empty := labels(column).str.lower().isin(MISSING)).any():
            raise UnshallowError(f"{account.at(empty.idxmax())}: {name} is empty, so the row has no place in `order`.")
        try:
            ranks.append(numbers(column, account.file))
        except UnshallowError:
            ranks.append(pd.Index(sorted(column.unique(), key=natural_order)).get_indexer(column))
    return table.iloc[np.lexsort(ranks[::-1])]


def key_index(table: pd.DataFrame, keys: Sequence[str], path: object) -> pd.MultiIndex:
    """Each row's labels in the columns `keys`."""
    return pd.MultiIndex.from_arrays([labels(table[named_column(key, table.columns, path)]) for key in keys])
