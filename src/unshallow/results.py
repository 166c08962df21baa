"""What an encoding or a study found."""

import html
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.analysis.anatomy import with_anatomy
from unshallow.analysis.summary import brain_tables
from unshallow.analysis.verdicts import verdict_table
from unshallow.encoding.rounds import FORMAT
from unshallow.engine.provenance import Provenance, read_provenance
from unshallow.errors import UnshallowError
from unshallow.io.result_files import read_result_dataset, read_result_table
from unshallow.plotting.methods import ResultPlots


class Results(ResultPlots):
    """The results of `encode`, or of a finished run, as labelled arrays, tidy tables and plots.

    Parameters
    ----------
    dataset : xarray.Dataset or None
        What `encode` returned. To open a run's output folder, use `Results.load`.
    tables : mapping of str to pandas.DataFrame, optional
        By default they are computed from `dataset` when first used.
    controls : mapping of str to xarray.Dataset, optional
        The same channels encoded under each control.
    provenance : dict, optional
        The contents of a run's `provenance.json`.

    Attributes
    ----------
    dataset : xarray.Dataset
        `r` (level, channel, lag) and its tests, with a `participant` and a `name` for each channel.
    tables : dict of str to pandas.DataFrame
        Named as the files in `tables/`. "channels" has a row for each participant, channel and level.
    controls : dict of str to xarray.Dataset
    provenance : dict
        Empty for the results of `encode`.

    Examples
    --------
    >>> results = us.Results.load("results")
    >>> results.dataset.r.sel(level="syntax")
    >>> results.tables["channels"].query("unique")
    >>> results.summary()
    >>> results.plot_curves()
    """

    def __init__(
        self,
        dataset: xr.Dataset | None,
        *,
        tables: Mapping[str, pd.DataFrame] | None = None,
        controls: Mapping[str, xr.Dataset] | None = None,
        provenance: Provenance | None = None,
    ) -> None:
        if dataset is not None and not (isinstance(dataset, xr.Dataset) and "r" in dataset):
            raise UnshallowError("Results takes what encode returned. To open a run's folder, use Results.load.")
        self._dataset = None if dataset is None else _with_participant(dataset)
        self._tables = tables
        self.controls = {name: _with_participant(control) for name, control in (controls or {}).items()}
        self.provenance = provenance or {}

    @classmethod
    def load(cls, folder: str | Path) -> "Results":
        """Open the output folder of `unshallow run` or `unshallow probe`, from this release or an earlier one.

        Parameters
        ----------
        folder : str or pathlib.Path
            The folder that holds `provenance.json`. Only the files that it lists are read.

        Returns
        -------
        Results
        """
        folder = Path(folder)
        provenance = read_provenance(folder)
        if not provenance:
            raise UnshallowError(f"{folder} is not the output folder of a finished run: it has no provenance.json.")
        paths = [folder / name for name in provenance["outputs"]]
        tables = {path.stem: read_result_table(path) for path in paths if path.parent == folder / "tables"}
        controls = {
            path.stem: read_result_dataset(path, FORMAT) for path in paths if path.parent == folder / "controls"
        }
        dataset = None
        if "encoding.nc" in provenance["outputs"]:
            dataset = read_result_dataset(folder / "encoding.nc", FORMAT)
        return cls(dataset, tables=tables, controls=controls, provenance=provenance)

    @property
    def has_encoding(self) -> bool:
        """False for a run that had no recordings, or stopped before the encode stage."""
        return self._dataset is not None

    @property
    def dataset(self) -> xr.Dataset:
        """`r` (level, channel, lag) and its tests."""
        if self._dataset is None:
            raise UnshallowError("these results have tables but no dataset: the run did not encode any recordings.")
        return self._dataset

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tidy tables, by name."""
        if self._tables is not None:
            return dict(self._tables)
        return _tables_of(self.dataset, self.controls) if self.has_encoding else {}

    @property
    def simulated(self) -> bool:
        """Whether the recordings were simulated. The plots then say so."""
        return self.has_encoding and bool(self.dataset.attrs.get("simulated"))

    def summary(self) -> pd.DataFrame:
        """Each level's verdict, size, place and time, as at the top of the report.

        Returns
        -------
        pandas.DataFrame
            Text, with a row for each level. The size is the median peak r and unique gain of the channels that
            were found, and the time is the peak latency with its 95% interval. The numbers are in `tables`.
        """
        return verdict_table(self._having("levels", "recordings"))

    def with_tables(self, tables: Mapping[str, pd.DataFrame]) -> "Results":
        """The same results, with more tables.

        Parameters
        ----------
        tables : mapping of str to pandas.DataFrame
            By name. Where the results already have a table of that name, theirs is kept.

        Returns
        -------
        Results
        """
        merged = {**tables, **self.tables}
        return Results(self._dataset, tables=merged, controls=self.controls, provenance=self.provenance)

    def __repr__(self) -> str:
        if not self.has_encoding:
            return f"<Results: {len(self.tables)} tables, no encoding>"
        sizes = self.dataset.sizes
        simulated = ", simulated" if self.simulated else ""
        return f"<Results: {sizes['level']} levels × {sizes['channel']:,} channels × {sizes['lag']} lags{simulated}>"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        table = ""
        if "levels" in self.tables:
            table = self.summary().to_html()
        elif "saturation" in self.tables:
            table = self.tables["saturation"].to_html(index=False, na_rep="")
        names = html.escape(", ".join(self.tables))
        return f"<p><b>{html.escape(repr(self)[1:-1])}</b></p>{table}<p>Tables: {names}.</p>"


def _with_participant(dataset: xr.Dataset) -> xr.Dataset:
    """Give a result of `encode` the labels that a study's has. Its channels are one person's."""
    count = dataset.sizes["channel"]
    labels = {"participant": np.full(count, "1", object), "name": dataset.channel.values.astype(str).astype(object)}
    return dataset.assign_coords({name: ("channel", labels[name]) for name in labels if name not in dataset.coords})


def _tables_of(dataset: xr.Dataset, controls: Mapping[str, xr.Dataset]) -> dict[str, pd.DataFrame]:
    """The tables that need neither anatomy nor a model."""
    reasons = dataset.left_out.values if "left_out" in dataset.coords else np.full(dataset.sizes["channel"], "")
    every = pd.DataFrame({"participant": dataset.participant, "channel": dataset["name"], "reason": reasons})
    usable = reasons == ""
    unlocated = every[usable].assign(x=np.nan, y=np.nan, z=np.nan, space="", type="")
    anatomy = with_anatomy(unlocated, pd.Series("", unlocated.index, object))
    controls = {name: control.isel(channel=usable) for name, control in controls.items()}
    tables = brain_tables(dataset.isel(channel=usable), anatomy, controls, int(dataset.attrs.get("seed", 0)))
    return tables | {"dropped_channels": every[~usable].reset_index(drop=True)}
