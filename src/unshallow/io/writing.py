"""Writing files whole or not at all."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FORMULA = re.compile(r"'*[=+\-@\t\r]")  # with any apostrophes, so that removing one gives the text back


def file_name(name: str) -> str:
    """A user's name for something, safe as one part of a path."""
    return quote(name, safe=" ").replace("..", "%2E%2E")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{uuid.uuid4().hex}-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def table_bytes(table: "pd.DataFrame") -> bytes:
    """A table as TSV. An apostrophe goes before text that a spreadsheet would run as a formula."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell

    text = table.select_dtypes(exclude=["number", "bool"]).columns
    table = table.assign(**{name: table[name].map(inert) for name in text}).rename(columns=inert)
    return table.to_csv(sep="\t", index=False, float_format="%.7g", na_rep="n/a").encode()


def write_table(table: "pd.DataFrame", path: Path) -> None:
    """Write TSV into a staging folder. For a path that the user chose, pass `table_bytes` to `write_owned`."""
    with replacing(path) as temporary:
        temporary.write_bytes(table_bytes(table))


def netcdf_bytes(values: "xr.Dataset | xr.DataArray") -> memoryview:
    # Built in memory, because HDF5 reports a full disk poorly, and takes locks that clusters may refuse.
    return memoryview(values.to_netcdf(engine="h5netcdf"))


def write_netcdf(values: "xr.Dataset | xr.DataArray", path: Path) -> None:
    """Write NetCDF into a staging folder."""
    with replacing(path) as temporary:
        temporary.write_bytes(netcdf_bytes(values))
