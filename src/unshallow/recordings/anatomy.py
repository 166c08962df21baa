"""Hemispheres and regions from MNI coordinates, and the paper's groups of regions."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming
from unshallow.io.bids import labels_file
from unshallow.io.tables import first_of, numbers, plain, read_table

GROUPS = {
    "IFG": ["G_front_inf-Opercular", "G_front_inf-Orbital", "G_front_inf-Triangul"],
    "STG": ["G_temp_sup-Lateral", "G_temp_sup-Plan_polar"],
    "HG": ["G_temp_sup-G_T_transv", "S_temporal_transverse", "G_temp_sup-Plan_tempo"],
    "SFG": ["G_front_sup"],
    "visual": [
        "S_oc_sup_and_transversal",
        "S_calcarine",
        "Pole_occipital",
        "G_occipital_sup",
        "G_occipital_middle",
        "G_and_S_occipital_inf",
    ],
}
_GROUP_OF = {plain(name): group for group, names in GROUPS.items() for name in (group, *names)}
_NOT_A_REGION = r"background|unknown|medial.wall|white.matter|ventric|^wm|^csf|^n/a$"


def read_labels(path: Path | None, atlas: Path) -> dict[int, str]:
    """An atlas's names by number, from `path` or from the TSV of the atlas's own name, if there is one."""
    if path is None and not labels_file(atlas).is_file():
        return {}
    path = path or labels_file(atlas)
    roles = (["index", "id", "value"], ["name", "label", "region"])
    table = read_table(path, lambda names: all(first_of(role, names) for role in roles), "columns 'index' and 'name'")
    index, name = (table[first_of(role, table.columns)] for role in roles)
    return {int(code): label for code, label in zip(numbers(index, path), name, strict=True) if np.isfinite(code)}


def nearest_regions(places: np.ndarray, atlas: Path, labels: Mapping[int, str], max_distance: float) -> np.ndarray:
    """The name of the nearest labelled voxel to each place (n, 3), or "" where none is within `max_distance` mm."""
    import nibabel
    from scipy.spatial import KDTree

    with blaming(atlas):
        image: Any = nibabel.squeeze_image(nibabel.load(atlas))
        volume = np.rint(np.nan_to_num(np.asarray(image.dataobj))).astype(int)
    names = {code: labels.get(code, f"region {code}") for code in np.unique(volume) if code > 0}
    voxels = np.argwhere(
        np.isin(volume, [c for c, name in names.items() if not re.search(_NOT_A_REGION, name.lower())])
    )
    if volume.ndim != 3 or not len(voxels):
        raise UnshallowError(f"{atlas} must be one volume of region numbers.")
    distance, nearest = KDTree(nibabel.affines.apply_affine(image.affine, voxels), balanced_tree=False).query(places)
    return np.where(distance <= max_distance, [names[code] for code in volume[tuple(voxels[nearest].T)]], "")


def in_mni(channels: pd.DataFrame) -> pd.Series:
    return (channels.space == "MNI") & channels[["x", "y", "z"]].notna().all(axis=1)


def with_anatomy(channels: pd.DataFrame, regions: pd.Series) -> pd.DataFrame:
    """Add `hemisphere`, `region` (without its hemisphere) and `group`. What is unknown stays empty."""
    named = regions.fillna("").replace("n/a", "").str.extract(r"(?i)^(?:(?:ctx[_-])?(l|r)(?:h|eft|ight)?[ _-])?(.*)$")
    side = named[0].str.lower().map({"l": "left", "r": "right"})
    by_place = np.select(
        [in_mni(channels) & (channels.x < 0), in_mni(channels) & (channels.x > 0)], ["left", "right"], ""
    )
    return channels.assign(
        hemisphere=np.where(by_place != "", by_place, side.fillna("")),
        region=named[1],
        group=named[1].map(lambda name: _GROUP_OF.get(plain(name.replace("&", "_and_")), "")),
    )
