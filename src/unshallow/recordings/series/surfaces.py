"""fMRI series on the cortical surface: CIFTI and GIFTI."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming
from unshallow.io.bids import entities, hemisphere_of
from unshallow.recordings.header import channel_frame
from unshallow.recordings.series.base import Series, SeriesFiles

# Vertices in a hemisphere of fsaverage3 to 7, of fs_LR and of onavg. On any other mesh, people's vertices do not match.
_STANDARD_MESHES = (642, 2562, 10242, 40962, 163842, 32492, 59292)
_STRUCTURES = {"left": "CortexLeft", "right": "CortexRight"}
_PARCELLATE = "For regions on a surface, parcellate the series first: a .ptseries.nii file or a table is read."


def is_cifti(path: Path) -> bool:
    import nibabel

    with blaming(path):
        return isinstance(nibabel.load(path), nibabel.Cifti2Image)


def _space_of(mesh_sizes: list[int]) -> str:
    return "surface" if all(size in _STANDARD_MESHES for size in mesh_sizes) else "native"


class CiftiSeries(Series):
    """A dense series has a channel for each vertex and subcortical voxel, and a parcellated one for each parcel."""

    def __init__(self, files: SeriesFiles) -> None:
        import nibabel
        from nibabel import cifti2

        super().__init__(files)
        self._refuse_regions(_PARCELLATE)
        with blaming(files.data):
            image: Any = nibabel.load(files.data)
            self._image = image
            time, self._axis = (self._image.header.get_axis(at) for at in range(2))
        self._dense = isinstance(self._axis, cifti2.BrainModelAxis)
        if not isinstance(time, cifti2.SeriesAxis) or not (self._dense or isinstance(self._axis, cifti2.ParcelsAxis)):
            raise UnshallowError(f"{files.data} is CIFTI, but not a time series (.dtseries.nii or .ptseries.nii).")
        self.volumes = len(time)
        if self._dense:
            self.channels = self._grayordinates()
        else:
            self.channels = channel_frame(self._axis.name.tolist(), "region", files.data, self.volumes)
        self._choose()

    def _grayordinates(self) -> pd.DataFrame:
        axis = self._axis
        structures = pd.Series(axis.name).str.removeprefix("CIFTI_STRUCTURE_").str.lower()
        places = np.where(axis.surface_mask, axis.vertex.astype(str), ["_".join(map(str, own)) for own in axis.voxel])
        channels = channel_frame((structures + "_" + places).tolist(), "vertex", self.files.data, self.volumes)
        return channels.assign(
            space=self.files.space or _space_of(list(axis.nvertices.values())),
            hemisphere=structures.str.extract("(left|right)$")[0].fillna(""),
        )

    def read_all(self) -> np.ndarray:
        with blaming(self.files.data):
            return np.asarray(self._image.dataobj)

    def write(self, values: pd.Series, stem: Path, simulated: bool) -> None:
        from nibabel import cifti2

        name = cifti2.ScalarAxis([stem.name + " (simulated)" * simulated])
        result = cifti2.Cifti2Image(self._everywhere(values)[None], (name, self._axis))
        result.nifti_header.set_intent("ConnDenseScalar" if self._dense else "ConnParcelScalr")
        result.to_filename(f"{stem}.{'d' if self._dense else 'p'}scalar.nii")


class GiftiSeries(Series):
    """A file holds one hemisphere, as an array for each volume or as one array (vertex, volume)."""

    def __init__(self, files: SeriesFiles) -> None:
        super().__init__(files)
        self._refuse_regions(_PARCELLATE)
        self._sides: list[tuple[str, np.ndarray]] = [_read_gifti(path) for path in (files.data, files.right) if path]
        lengths = {len(series) for _, series in self._sides}
        if len(lengths) > 1:
            raise UnshallowError(f"{files.data} and {files.right} differ in their number of volumes.")
        self.volumes = lengths.pop()
        sides = [side for side, series in self._sides for _ in range(series.shape[1])]
        names = [f"{side or 'vertex'}_{at}" for side, series in self._sides for at in range(series.shape[1])]
        own_mesh = entities(files.data).get("space") == "fsnative"
        space = "native" if own_mesh else _space_of([series.shape[1] for _, series in self._sides])
        self.channels = channel_frame(names, "vertex", files.data, self.volumes)
        self.channels = self.channels.assign(space=files.space or space, hemisphere=sides)
        if "fsaverage" in files.data.name and all(
            side and series.shape[1] in _STANDARD_MESHES[:3] for side, series in self._sides
        ):
            self._place_on_fsaverage()
        self._choose()

    def _place_on_fsaverage(self) -> None:
        """Nilearn comes with fsaverage5, whose first vertices are those of the coarser meshes."""
        from nilearn.datasets import load_fsaverage

        pial = load_fsaverage("fsaverage5")["pial"].parts
        self.channels[["x", "y", "z"]] = np.vstack(
            [pial[side].coordinates[: series.shape[1]] for side, series in self._sides]
        )
        self.channels["space"] = "MNI"

    def read_all(self) -> np.ndarray:
        return np.hstack([series for _, series in self._sides])

    def write(self, values: pd.Series, stem: Path, simulated: bool) -> None:
        from nibabel import gifti

        everywhere = self._everywhere(values)
        for side, _ in self._sides:
            name = {"Name": stem.name + " (simulated)" * simulated}
            array = gifti.GiftiDataArray(everywhere[(self.channels.hemisphere == side).to_numpy()], meta=name)
            structure = {"AnatomicalStructurePrimary": _STRUCTURES[side]} if side else {}
            result = gifti.GiftiImage(darrays=[array], meta=gifti.GiftiMetaData(structure))
            result.to_filename(f"{stem}.{side[0].upper()}.func.gii" if side else f"{stem}.func.gii")


def _read_gifti(path: Path) -> tuple[str, np.ndarray]:
    """The hemisphere, if the file says it, and the series (volume, vertex)."""
    import nibabel

    with blaming(path):
        image: Any = nibabel.load(path)
        arrays = [array.data for array in image.darrays]
    shapes = {array.shape for array in arrays}
    if len(arrays) == 1 and arrays[0].ndim == 2:
        series = arrays[0].T
    elif len(arrays) > 1 and len(shapes) == 1 and arrays[0].size == len(arrays[0]):
        series = np.stack([array.ravel() for array in arrays])
    else:
        raise UnshallowError(f"{path} is GIFTI, but not a time series: it needs an array of vertices for each volume.")
    stated = {structure: side for side, structure in _STRUCTURES.items()}
    return hemisphere_of(path) or stated.get(image.meta.get("AnatomicalStructurePrimary"), ""), series
