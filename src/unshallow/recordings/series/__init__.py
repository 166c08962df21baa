"""The formats of fMRI series, each read a channel to a row, and each able to write results back in kind."""

from pathlib import Path

from unshallow.io import bids
from unshallow.recordings.series.base import Series, SeriesFiles
from unshallow.recordings.series.columns import Hdf5Series, TableSeries
from unshallow.recordings.series.surfaces import CiftiSeries, GiftiSeries, is_cifti
from unshallow.recordings.series.volumes import NiftiSeries

__all__ = ["Series", "SeriesFiles", "open_series"]


def open_series(files: SeriesFiles) -> Series:
    return _format_of(files.data)(files)


def _format_of(path: Path) -> type[Series]:
    if bids.is_nifti(path):
        return CiftiSeries if is_cifti(path) else NiftiSeries
    if bids.is_gifti(path):
        return GiftiSeries
    return Hdf5Series if bids.is_hdf5(path) else TableSeries
