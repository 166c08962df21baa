"""fMRI series in NIfTI: the voxels of a mask, or the means of an atlas's regions."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming, listing, refuse_past
from unshallow.io.atlas import read_labels
from unshallow.io.tables import label
from unshallow.recordings.header import channel_frame
from unshallow.recordings.series.base import Series, SeriesFiles

MAX_GRID = 100_000_000
_MNI_CODE = 4
_MNI_NAME = re.compile(r"MNI|Mni|(?<![A-Za-z])mni|mni(?![a-z])")  # but not "insomnia"

Voxels = tuple[np.ndarray, ...]  # three arrays of indices


class NiftiSeries(Series):
    def __init__(self, files: SeriesFiles) -> None:
        import nibabel

        super().__init__(files)
        path, mask, atlas = files.data, files.mask, files.atlas
        if not (mask or atlas):
            raise UnshallowError(f"{path} needs a `mask` (for voxels) or an `atlas` (for regions).")
        with blaming(path):
            image: Any = nibabel.load(path, keep_file_open=True)
        self._image = image
        if self._image.ndim != 4:
            raise UnshallowError(f"{path} must be a series of volumes; it has shape {self._image.shape}.")
        refuse_past(MAX_GRID, np.prod(self._image.shape[:3], dtype=float), f"{path}: voxels in a volume")
        self.volumes = self._image.shape[3]
        layers = [_on_grid(other, self._image) for other in (mask, atlas) if other]
        self._voxels = np.nonzero(np.all([layer > 0 for layer in layers], axis=0))
        if not len(self._voxels[0]):
            raise UnshallowError(f"{mask or atlas} covers no voxel of {path}. Are they in the same space?")
        if atlas:
            codes, self._owners = np.unique(np.rint(layers[-1][self._voxels]).astype(int), return_inverse=True)
            labels = read_labels(None, atlas)
            names = [labels.get(code, f"region {code}") for code in codes]
            self.channels = channel_frame(names, "region", path, self.volumes)
            self._choose([str(code) for code in codes])
        else:
            self._owners = np.arange(len(self._voxels[0]))
            names = [f"{i}_{j}_{k}" for i, j, k in zip(*self._voxels, strict=True)]
            self.channels = channel_frame(names, "voxel", path, self.volumes)
            self.channels[["i", "j", "k"]] = np.column_stack(self._voxels)
            self._choose()
        self.channels[["x", "y", "z"]] = _centres(self._image, self._voxels, self._owners)
        self.channels["space"] = files.space or _space_of(self._image, path)

    def read_all(self) -> np.ndarray:
        sizes = np.bincount(self._owners)
        series = np.empty((self.volumes, len(sizes)), np.float32)
        with blaming(self.files.data), np.errstate(invalid="ignore"):
            for at in range(self.volumes):  # a volume at a time, so that only the mask's voxels are ever held
                means = np.bincount(self._owners, np.asarray(self._image.dataobj[..., at])[self._voxels]) / sizes
                if at == 0:
                    first = means
                series[at] = means - first
        return series

    def write(self, values: pd.Series, stem: Path, simulated: bool) -> None:
        import nibabel

        if self.files.atlas:
            return
        volume = np.full(self._image.shape[:3], np.nan, np.float32)
        volume[self._voxels] = self._everywhere(values)
        result = nibabel.Nifti1Image(volume, self._image.affine)
        result.set_sform(self._image.affine, int(self._image.header["sform_code"]) or "aligned")
        result.header["descrip"] = "simulated" if simulated else ""
        result.to_filename(f"{stem}.nii.gz")


def placed_by_atlas(channels: pd.DataFrame, path: Path, atlas: Path, space: str | None) -> pd.DataFrame:
    """Give a table's parcels their centres. A column is named by its region's number or name.

    The columns of a table without a header are numbered from 1. They are all the regions, in order of number.
    """
    import nibabel

    with blaming(atlas):
        image: Any = nibabel.squeeze_image(nibabel.load(atlas))
    volume = np.rint(_on_grid(atlas, image)).astype(int)
    voxels = np.nonzero(volume > 0)
    codes, owners = np.unique(volume[voxels], return_inverse=True)
    labels = read_labels(None, atlas)
    rows = {str(code): row for row, code in enumerate(codes)}
    rows |= {labels[code]: row for row, code in enumerate(codes) if code in labels}
    is_numbered = channels.channel.tolist() == [str(number + 1) for number in range(len(channels))]
    if is_numbered and len(channels) != len(codes):
        raise UnshallowError(
            f"{path} has {len(channels)} columns, but {atlas} has {len(codes)} regions. "
            "Name each column by its region's number, in a header or in `channels`."
        )
    names = [label(name) for name in (codes if is_numbered else channels.channel)]
    unknown = [name for name in names if name not in rows]
    if unknown:
        raise UnshallowError(f"{path}: {atlas} has no region with the number or name {listing(unknown)}.")
    channels[["x", "y", "z"]] = _centres(image, voxels, owners)[[rows[name] for name in names]]
    return channels.assign(space=space or _space_of(image, atlas))


def _centres(image: Any, voxels: Voxels, owners: np.ndarray) -> np.ndarray:
    """(channel, 3): the mean position of each channel's voxels, in millimetres."""
    places = np.column_stack([*voxels, np.ones(len(owners))]) @ image.affine[:3].T
    return pd.DataFrame(places).groupby(owners).mean().to_numpy()


def _space_of(image: Any, path: Path) -> str:
    is_mni = int(image.header["sform_code"]) == _MNI_CODE or _MNI_NAME.search(path.name)
    return "MNI" if is_mni else "native"


def _on_grid(path: Path, image: Any) -> np.ndarray:
    import nibabel
    from nibabel.processing import resample_from_to

    with blaming(path), warnings.catch_warnings(action="ignore"):
        volume: Any = nibabel.load(path)
        refuse_past(MAX_GRID, np.prod(volume.shape, dtype=float), f"{path}: voxels")
        volume = nibabel.squeeze_image(volume)
        if volume.ndim != 3:
            raise UnshallowError(f"{path} must be one volume; it has shape {volume.shape}.")
        if volume.shape != image.shape[:3] or not np.allclose(volume.affine, image.affine, atol=1e-3):
            volume = resample_from_to(volume, (image.shape[:3], image.affine), order=0)
        return np.nan_to_num(volume.get_fdata())
