"""Giving channels their regions."""

from collections.abc import Sequence

import pandas as pd

from unshallow.datasets.fetch import destrieux_atlas
from unshallow.errors import UnshallowError
from unshallow.io.tables import plain
from unshallow.recordings.anatomy import in_mni, nearest_regions, read_labels, with_anatomy
from unshallow.settings.study import Anatomy
from unshallow.study.participants import Participant


def locate_channels(people: Sequence[Participant], settings: Anatomy) -> tuple[pd.DataFrame, str]:
    """Every analysed channel with its anatomy, and a sentence on where the regions come from."""
    channels = pd.concat([person.channels for person in people], ignore_index=True)
    regions = channels.channel.where(channels["type"] == "region", "").astype(object)
    wanted = in_mni(channels) & (regions == "")
    note = (
        "The channels are regions."
        if (regions != "").all()
        else "No channel has MNI coordinates, so none has a region."
    )
    if settings.column:
        regions = channels[f"electrode {plain(settings.column)}"].astype(object)
        note = f"Regions come from the electrode tables' column {settings.column!r}."
    elif wanted.any():
        try:
            atlas, labels = (
                (settings.atlas, read_labels(settings.labels, settings.atlas)) if settings.atlas else destrieux_atlas()
            )
        except UnshallowError as error:
            note = f"No atlas was to be had, so channels have a hemisphere but no region: {error}"
        else:
            regions[wanted] = nearest_regions(
                channels.loc[wanted, ["x", "y", "z"]].to_numpy(float), atlas, labels, settings.max_distance
            )
            note = (
                f"A channel's region is the nearest labelled voxel of {atlas.name}, within {settings.max_distance:g} "
                "mm."
            )
    return with_anatomy(channels, regions), note
