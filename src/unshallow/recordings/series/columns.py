"""fMRI series that are only columns of numbers: tables, `.npy` files and HDF5."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming, listing, suggest
from unshallow.io.matrices import read_matrix
from unshallow.recordings.header import channel_frame
from unshallow.recordings.series.base import Series, SeriesFiles
from unshallow.recordings.series.volumes import placed_by_atlas


class TableSeries(Series):
    """A row for each volume. The setting `channels` chooses columns, or names those of a file without a header."""

    def __init__(self, files: SeriesFiles) -> None:
        super().__init__(files)
        if files.mask:
            raise UnshallowError(f"{files.data}: `mask` applies to volumes in NIfTI. `channels` chooses columns.")
        columns = None if files.transposed else files.channels
        table = read_matrix(files.data, columns, files.header, account=self.account, skip_empty=False)
        if files.transposed:
            self._values, names = table.to_numpy().T, _names(files, len(table))
        else:
            self._values, names = table.to_numpy(), table.columns.tolist()
        self.volumes = len(self._values)
        self.channels = channel_frame(names, "region", files.data, self.volumes)
        if files.atlas:
            self.channels = placed_by_atlas(self.channels, files.data, files.atlas, files.space)

    def read_all(self) -> np.ndarray:
        return self._values


class Hdf5Series(Series):
    """One array (volume, voxel) of an HDF5 file, or of a MATLAB file in the v7.3 format."""

    def __init__(self, files: SeriesFiles) -> None:
        import h5py

        super().__init__(files)
        if files.mask:
            raise UnshallowError(f"{files.data}: `mask` applies to volumes in NIfTI.")
        if not h5py.is_hdf5(files.data):
            raise UnshallowError(f"{files.data} is not HDF5. In MATLAB, save it with the option -v7.3.")
        with blaming(files.data), h5py.File(files.data) as file:
            self._variable = self._find_variable(file)
            array = file[self._variable]
            # MATLAB stores an array by columns, so that HDF5 sees it turned.
            self._turned = bool(files.transposed) != ("MATLAB_class" in array.attrs)
            self.volumes, width = array.shape[::-1] if self._turned else array.shape
        self.account.rows, self.account.place = self.volumes, "row"
        self.account.note(f"the array {self._variable!r} is read")
        regions = bool(files.channels or files.atlas)
        self.channels = channel_frame(_names(files, width), "region" if regions else "voxel", files.data, self.volumes)
        if files.atlas:
            self.channels = placed_by_atlas(self.channels, files.data, files.atlas, files.space)
        elif not regions:
            self.channels["space"] = files.space or "native"

    def _find_variable(self, file: Any) -> str:
        import h5py

        names: list[str] = []
        file.visit(names.append)
        arrays = [name for name in names if isinstance(file[name], h5py.Dataset) and file[name].dtype.kind in "fiu"]
        matrices = [name for name in arrays if file[name].ndim == 2]
        if wanted := self.files.variable:
            if wanted.strip("/") not in matrices:
                raise UnshallowError(f"{self.files.data} has no matrix {wanted!r}. {suggest(wanted, matrices)}")
            return wanted
        series = [name for name in matrices if min(file[name].shape) > 1] or matrices
        if len(series) != 1:
            shapes = listing((f"{name} {file[name].shape}" for name in arrays), 12) or "no array of numbers"
            raise UnshallowError(
                f"{self.files.data} holds {shapes}. Set `variable` to the one that is (volume, voxel)."
            )
        return series[0]

    def read_all(self) -> np.ndarray:
        import h5py

        with blaming(self.files.data), h5py.File(self.files.data) as file:
            values = file[self._variable][()]
        return values.T if self._turned else values

    def write(self, values: pd.Series, stem: Path, simulated: bool) -> None:
        import h5py

        with h5py.File(f"{stem}.h5", "w") as file:
            file.create_dataset("data", data=self._everywhere(values), track_times=False)
            file.attrs["simulated"] = simulated


def _names(files: SeriesFiles, width: int) -> list[str]:
    if files.channels and len(files.channels) != width:
        raise UnshallowError(f"{files.data} has {width} channels without names, but {len(files.channels)} are given.")
    return list(files.channels or map(str, range(1, width + 1)))
