"""Reading back the tables and NetCDF files that Unshallow wrote."""

from pathlib import Path

import pandas as pd
import xarray as xr

from unshallow.errors import UnshallowError, blaming
from unshallow.io.writing import FORMULA

# Names stay text whatever they look like: a channel "01", the word "null".
_TEXT_COLUMNS = (
    *("participant", "channel", "recording", "word", "file", "model", "set", "task", "probe"),
    *("level", "levels", "minus", "versus", "other", "source", "target", "highest_z", "dominant"),
    *("area", "region", "group", "hemisphere", "space", "reason", "place", "measure", "where"),
)


def read_result_table(path: Path) -> pd.DataFrame:
    """The table as it was before `write_table`, to the seven digits that were kept."""
    with blaming(path):
        converters = dict.fromkeys(_TEXT_COLUMNS, _as_typed)
        table = pd.read_csv(path, sep="\t", converters=converters, keep_default_na=False, na_values=["n/a"])
    table = table.fillna({name: "n/a" for name in _TEXT_COLUMNS if name in table})
    return table.rename(columns=_as_typed)


def _as_typed(text: str) -> str:
    """Without the apostrophe that kept a spreadsheet from running it."""
    return text.removeprefix("'") if FORMULA.match(text) else text


def read_result_dataset(path: Path, newest_format: int) -> xr.Dataset:
    with blaming(path):
        dataset = xr.load_dataset(path, engine="h5netcdf")
    if dataset.attrs.get("format", 0) > newest_format:
        raise UnshallowError(f"{path} is in format {dataset.attrs['format']}; update Unshallow to read it.")
    return dataset
