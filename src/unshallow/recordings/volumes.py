"""fMRI series from NIfTI files and tables, and results written back as volumes."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming, listing, refuse_past
from unshallow.io.atlas import read_labels
from unshallow.io.bids import is_nifti
from unshallow.io.matrices import read_matrix
from unshallow.recordings.header import Header, channel_frame

MAX_GRID = 100_000_000
_MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
_MNI_CODE = 4


def describe(
    path: Path, names: Sequence[str] | None, mask: Path | None, atlas: Path | None, space: str | None = None
) -> Header:
    """`space` overrules what the image that gives the positions says of itself."""
    if not is_nifti(path):
        table = read_matrix(path, names)
        channels = channel_frame(list(table.columns), "region", path, len(table))
        return Header(_placed_by_atlas(channels, path, atlas, space) if atlas else channels, len(table))
    image, voxels, owners, channels = _channels(path, mask, atlas)
    channels[["x", "y", "z"]] = _centres(image, voxels, owners)
    channels["space"] = space or _space_of(image, path)
    if not atlas:
        channels[["i", "j", "k"]] = np.column_stack(voxels)
    return Header(channels, image.shape[3])


def _centres(image: Any, voxels: tuple[np.ndarray, ...], owners: np.ndarray) -> np.ndarray:
    """(channel, 3): the mean position of each channel's voxels, in millimetres."""
    places = np.column_stack([*voxels, np.ones(len(owners))]) @ image.affine[:3].T
    return pd.DataFrame(places).groupby(owners).mean().to_numpy()


def _space_of(image: Any, path: Path) -> str:
    is_mni = int(image.header["sform_code"]) == _MNI_CODE or "mni" in path.name.lower()
    return "MNI" if is_mni else "native"


def _placed_by_atlas(channels: pd.DataFrame, path: Path, atlas: Path, space: str | None) -> pd.DataFrame:
    """Give a table's parcels their centres. A column is named by its region's number or name.

    The columns of a table without a header are numbered from 1, so it must have every region.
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
    unknown = [name for name in channels.channel if name not in rows]
    if unknown:
        raise UnshallowError(f"{path}: {atlas} has no region with the number or name {listing(unknown)}.")
    chosen = [rows[name] for name in channels.channel]
    channels[["x", "y", "z"]] = _centres(image, voxels, owners)[chosen]
    return channels.assign(space=space or _space_of(image, atlas))


def read_series(path: Path, names: Sequence[str] | None, mask: Path | None, atlas: Path | None) -> np.ndarray:
    """(channel, volume), less each channel's first value."""
    if not is_nifti(path):
        series = read_matrix(path, names).to_numpy().T
        with np.errstate(invalid="ignore"):
            return (series - series[:, :1]).astype(np.float32)
    image, voxels, owners, channels = _channels(path, mask, atlas)
    sizes = np.bincount(owners)
    series = np.empty((image.shape[3], len(channels)), np.float32)
    with blaming(path), np.errstate(invalid="ignore"):
        for at in range(len(series)):  # a volume at a time, so that only the mask's voxels are ever held
            means = np.bincount(owners, np.asarray(image.dataobj[..., at])[voxels]) / sizes
            if at == 0:
                first = means
            series[at] = means - first
    return series.T


def _channels(
    path: Path, mask: Path | None, atlas: Path | None
) -> tuple[Any, tuple[np.ndarray, ...], np.ndarray, pd.DataFrame]:
    """The image, the voxels in use, the channel of each, and the channels."""
    import nibabel

    if not (mask or atlas):
        raise UnshallowError(f"{path} needs a `mask` (for voxels) or an `atlas` (for regions).")
    with blaming(path):
        image: Any = nibabel.load(path, keep_file_open=True)
    if image.ndim != 4:
        raise UnshallowError(f"{path} must be a series of volumes; it has shape {image.shape}.")
    refuse_past(MAX_GRID, np.prod(image.shape[:3], dtype=float), f"{path}: voxels in a volume")
    layers = [_on_grid(other, image) for other in (mask, atlas) if other]
    voxels = np.nonzero(np.all([layer > 0 for layer in layers], axis=0))
    if not len(voxels[0]):
        raise UnshallowError(f"{mask or atlas} covers no voxel of {path}. Are they in the same space?")
    if atlas:
        codes, owners = np.unique(np.rint(layers[-1][voxels]).astype(int), return_inverse=True)
        labels = read_labels(None, atlas)
        names = [labels.get(code, f"region {code}") for code in codes]
    else:
        owners, names = np.arange(len(voxels[0])), [f"{i}_{j}_{k}" for i, j, k in zip(*voxels, strict=True)]
    return image, voxels, owners, channel_frame(names, "region" if atlas else "voxel", path, image.shape[3])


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


def read_confounds(path: Path, names: Sequence[str] | None, volumes: int) -> np.ndarray:
    """(volume, confound). Of fMRIPrep's hundreds of columns, the six of motion are taken unless others are named."""
    table = read_matrix(path, names)
    table = table[_MOTION] if not names and set(_MOTION) <= set(table.columns) else table
    if len(table) != volumes:
        raise UnshallowError(f"{path} has {len(table):,} rows for {volumes:,} volumes.")
    return (table - table.mean()).fillna(0).to_numpy()


def write_volume(values: np.ndarray, voxels: np.ndarray, like: Path, path: Path, simulated: bool) -> None:
    """Write one number for each voxel (channel, 3) on a recording's grid, NaN elsewhere."""
    import nibabel

    image: Any = nibabel.load(like)
    volume = np.full(image.shape[:3], np.nan, np.float32)
    volume[tuple(voxels.astype(int).T)] = values
    result = nibabel.Nifti1Image(volume, image.affine)
    result.set_sform(image.affine, int(image.header["sform_code"]) or "aligned")
    result.header["descrip"] = "simulated" if simulated else ""
    path.parent.mkdir(parents=True, exist_ok=True)
    result.to_filename(path)
