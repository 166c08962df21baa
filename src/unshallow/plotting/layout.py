"""Where to draw each channel. The figures and the page share this."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from unshallow.analysis.anatomy import in_mni
from unshallow.recordings.header import SCALP

CENTRE = np.array([0.0, -18.0, 15.0])  # of the template brain, in millimetres
_HALF_SIZE = np.array([68.0, 85.0, 60.0])
_MOST_LABELS = 40


@dataclass(frozen=True)
class Layout:
    """`points` is (channel, 3), and NaN for a channel without a place.

    A "brain" has MNI millimetres. A "space" has other coordinates, scaled to the template's size. A "scalp" is the
    unit disc, nose up. A "grid" is for channels without positions: x is the column and y is the row.
    """

    kind: Literal["brain", "space", "scalp", "grid"]
    points: np.ndarray
    column_labels: dict[int, str] = field(default_factory=dict)
    row_labels: dict[int, str] = field(default_factory=dict)

    @property
    def placed(self) -> np.ndarray:
        return np.isfinite(self.points).all(1)


def on_scalp(channels: pd.DataFrame) -> pd.Series:
    return channels["type"].isin(SCALP) & (channels.space == "head") & channels.x.notna()


def layout_of(channels: pd.DataFrame) -> Layout:
    """From a row for each channel."""
    points = channels[["x", "y", "z"]].to_numpy(float)
    mni, scalp = in_mni(channels).to_numpy(), on_scalp(channels).to_numpy()
    if mni.any() and mni.sum() >= scalp.sum():
        return Layout("brain", np.where(mni[:, None], points, np.nan))
    if scalp.any():
        return Layout("scalp", flattened(np.where(scalp[:, None], points, np.nan)))
    if np.isfinite(points).all(1).any():
        low, high = np.nanmin(points, 0), np.nanmax(points, 0)
        scale = max(((high - low) / 2 / _HALF_SIZE).max(), 1e-9)
        return Layout("space", CENTRE + (points - (low + high) / 2) / scale)
    return _grid(channels)


def flattened(points: np.ndarray) -> np.ndarray:
    """Sensors (n, 3) in head coordinates on the unit disc, at a radius that grows with their angle from the vertex."""
    x, y, z = points.T
    polar, azimuth = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    radius = polar / max(np.nanmax(polar), np.pi / 2)
    return np.column_stack([radius * np.cos(azimuth), radius * np.sin(azimuth), 0 * radius])


def _grid(channels: pd.DataFrame) -> Layout:
    """A row for each participant and a column for each name. Too many names are wrapped, and go unlabelled."""
    person, people = pd.factorize(channels.participant)
    number, names = pd.factorize(channels.channel)
    width, column_labels = len(names), dict(enumerate(names))
    if len(names) > _MOST_LABELS:
        number = channels.groupby("participant").cumcount().to_numpy()
        width, column_labels = max(_MOST_LABELS, int(np.sqrt(2 * len(channels)))), {}
    heights = pd.Series(number // width + 1).groupby(person).max().to_numpy()
    first_rows = heights.cumsum() - heights
    points = np.column_stack([number % width, first_rows[person] + number // width, 0 * number]).astype(float)
    step = 1 + len(people) // _MOST_LABELS
    return Layout("grid", points, column_labels, dict(zip(first_rows[::step].tolist(), people[::step], strict=True)))
