"""Hemispheres and regions from MNI coordinates, and the paper's groups of regions."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.datasets.fetch import destrieux_atlas
from unshallow.errors import UnshallowError, blaming
from unshallow.io.atlas import read_labels
from unshallow.io.tables import plain
from unshallow.settings.study import Anatomy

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


def locate_channels(channels: pd.DataFrame, settings: Anatomy) -> tuple[pd.DataFrame, str]:
    """The channels with their anatomy, and a sentence on where the regions come from."""
    if settings.column:
        regions = channels[f"electrode {plain(settings.column)}"].astype(object)
        return with_anatomy(channels, regions), f"Regions come from the electrode tables' column {settings.column!r}."
    regions = channels.channel.where(channels["type"] == "region", "").astype(object)
    wanted = in_mni(channels) & (regions == "")
    if (regions != "").all():
        return with_anatomy(channels, regions), "The channels are regions."
    if not wanted.any():
        return with_anatomy(channels, regions), "No channel has MNI coordinates, so none has a region."
    try:
        if settings.atlas:
            atlas, labels = settings.atlas, read_labels(settings.labels, settings.atlas)
        else:
            atlas, labels = destrieux_atlas()
    except UnshallowError as error:
        note = f"No atlas was to be had, so channels have a hemisphere but no region: {error}"
        return with_anatomy(channels, regions), note
    places = channels.loc[wanted, ["x", "y", "z"]].to_numpy(float)
    regions[wanted] = nearest_regions(places, atlas, labels, settings.max_distance)
    note = f"A channel's region is the nearest labelled voxel of {atlas.name}, within {settings.max_distance:g} mm."
    return with_anatomy(channels, regions), note


def in_mni(channels: pd.DataFrame) -> pd.Series:
    return (channels.space == "MNI") & channels[["x", "y", "z"]].notna().all(axis=1)


def with_anatomy(channels: pd.DataFrame, regions: pd.Series) -> pd.DataFrame:
    """Add `hemisphere`, `region` (without its hemisphere) and `group`. What is unknown stays empty."""
    named = regions.fillna("").replace("n/a", "").str.extract(r"(?i)^(?:(?:ctx[_-])?(l|r)(?:h|eft|ight)?[ _-])?(.*)$")
    side = named[0].str.lower().map({"l": "left", "r": "right"})
    if "hemisphere" in channels:  # a surface says it
        side = side.fillna(channels.hemisphere)
    by_place = np.select(
        [in_mni(channels) & (channels.x < 0), in_mni(channels) & (channels.x > 0)], ["left", "right"], ""
    )
    return channels.assign(
        hemisphere=np.where(by_place != "", by_place, side.fillna("")),
        region=named[1],
        group=named[1].map(lambda name: _GROUP_OF.get(plain(name.replace("&", "_and_")), "")),
    )
