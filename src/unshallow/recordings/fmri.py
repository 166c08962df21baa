"""fMRI series from NIfTI files and tables, and word vectors carried onto volume times."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unshallow.errors import UnshallowError, blaming, refuse_past
from unshallow.io.bids import is_nifti
from unshallow.io.matrices import read_matrix
from unshallow.recordings.anatomy import read_labels
from unshallow.recordings.header import Header, channel_frame

RESPONSE_SECONDS = 32.0
MAX_GRID = 100_000_000
_MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
_MNI_CODE = 4


def describe(path: Path, names: Sequence[str] | None, mask: Path | None, atlas: Path | None) -> Header:
    if not is_nifti(path):
        table = read_matrix(path, names)
        return Header(channel_frame(list(table.columns), "region", path, len(table)), len(table))
    image, voxels, owners, channels = _channels(path, mask, atlas)
    places = np.column_stack([*voxels, np.ones(len(owners))]) @ image.affine[:3].T
    channels[["x", "y", "z"]] = pd.DataFrame(places).groupby(owners).mean().to_numpy()
    channels["space"] = (
        "MNI" if int(image.header["sform_code"]) == _MNI_CODE or "mni" in path.name.lower() else "native"
    )
    if not atlas:
        channels[["i", "j", "k"]] = np.column_stack(voxels)
    return Header(channels, image.shape[3])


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


def carry(
    values: np.ndarray, onsets: np.ndarray, times: np.ndarray, repetition_time: float, delays: Sequence[float] | None
) -> np.ndarray:
    """Word values (word, dim) onto volume `times`: by Glover's haemodynamic response, or one copy for each delay."""
    timed = np.flatnonzero(np.isfinite(onsets))
    timed = timed[np.argsort(onsets[timed], kind="stable")]

    def weighted(earliest: float, latest: float, kernel: Any) -> np.ndarray:
        first, last = (np.searchsorted(onsets[timed], times - since) for since in (latest, earliest))
        rows = np.repeat(np.arange(len(times)), last - first)
        words = timed[np.concatenate([np.arange(a, b) for a, b in zip(first, last, strict=True)])]
        weights = kernel(times[rows] - onsets[words]).astype(values.dtype)
        return sparse.csr_array((weights, (rows, words)), shape=(len(times), len(onsets))) @ values

    if delays:  # each word is shared between the two volumes nearest its delayed onset
        step = repetition_time
        return np.hstack(
            [weighted(d - step, d + step, lambda since, d=d: 1 - np.abs(since - d) / step) for d in delays]
        )
    from nilearn.glm.first_level import glover_hrf

    response = glover_hrf(1.0, oversampling=50, time_length=RESPONSE_SECONDS)
    grid = np.linspace(0, RESPONSE_SECONDS, len(response))
    return weighted(0, RESPONSE_SECONDS, lambda since: np.interp(since, grid, response / response.max()))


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
