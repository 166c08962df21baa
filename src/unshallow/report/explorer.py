"""What the page's script needs for the map of the channels, their curves and their table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unshallow.analysis.verdicts import decisive_tests
from unshallow.plotting import cortex
from unshallow.plotting.layout import CENTRE, layout_of
from unshallow.plotting.style import palette
from unshallow.report.tables import MOST_ROWS, PageTable, packed, page_table
from unshallow.results import Results

_MOST_CURVE_VALUES = 8_000_000
_CURVES = {"r": "Held-out r", "unique_curve": "Unique gain"}
_CURVE_UNIT = 30_000  # curves are 16-bit integers, in units of one over this
_NO_VALUE = -32_768


@dataclass(frozen=True)
class Curves:
    label: str
    values: str  # packed integers (channel, level, lag)


@dataclass(frozen=True)
class Surface:
    side: int
    points: str  # packed integers (vertex, 3), in tenths of a millimetre
    faces: str  # (face, 3)
    depth: str  # (vertex,), in hundredths


@dataclass(frozen=True)
class Explorer:
    """The table has a row for each channel and level, in that order. `points` has a row for each channel."""

    table: PageTable
    levels: list[str]
    colours: dict[str, str]
    tests: dict[str, str]
    lags: list[float]
    curves: list[Curves]
    curve_unit: int
    no_value: int
    layout: str
    points: list[list[float] | None]
    centre: list[float]
    column_labels: dict[int, str]
    row_labels: dict[int, str]
    surfaces: list[Surface]
    unplaced: int
    omitted: int
    simulated: bool


def explorer_of(results: Results, simulated: bool) -> Explorer:
    dataset, table = results.dataset, results.tables["channels"]
    levels, lags = dataset.level.values.tolist(), dataset.lag.values.tolist()
    curves = {name: label for name, label in _CURVES.items() if name in dataset}
    room = min(MOST_ROWS, _MOST_CURVE_VALUES // (len(curves) * len(lags))) // len(levels)
    rows = _strongest(table, len(levels), room)
    channels = rows[:: len(levels)]
    stored = pd.MultiIndex.from_arrays([dataset.participant.values, dataset["name"].values])
    positions = stored.get_indexer(pd.MultiIndex.from_frame(channels[["participant", "channel"]]))
    layout = layout_of(channels)
    points = layout.points.round(3).tolist()
    return Explorer(
        table=page_table("channels", "Every channel and level", "channels", rows, len(table), simulated),
        levels=levels,
        colours=palette(results.tables),
        tests=decisive_tests(results.tables),
        lags=lags,
        curves=[
            Curves(label, _integers(_CURVE_UNIT * dataset[name].transpose("channel", "level", "lag").values[positions]))
            for name, label in curves.items()
        ],
        curve_unit=_CURVE_UNIT,
        no_value=_NO_VALUE,
        layout=layout.kind,
        points=[point if placed else None for point, placed in zip(points, layout.placed, strict=True)],
        centre=CENTRE.tolist(),
        column_labels=layout.column_labels,
        row_labels=layout.row_labels,
        surfaces=_surfaces() if layout.kind == "brain" else [],
        unplaced=int((~layout.placed).sum()),
        omitted=(len(table) - len(rows)) // len(levels),
        simulated=simulated,
    )


def _strongest(table: pd.DataFrame, levels: int, room: int) -> pd.DataFrame:
    """The rows of at most `room` channels: first those with a finding, and then by z."""
    found = (table.responsive | table.get("unique", False)).to_numpy().reshape(-1, levels).any(1)
    z = table.z_score.fillna(0).to_numpy().reshape(-1, levels).max(1)
    kept = np.sort(np.lexsort([-z, ~found])[:room])
    return table.iloc[(kept[:, None] * levels + np.arange(levels)).ravel()]


def _integers(values: np.ndarray) -> str:
    rounded = np.nan_to_num(np.rint(values).clip(_NO_VALUE + 1, -_NO_VALUE - 1), nan=_NO_VALUE)
    return packed(rounded.astype("<i2").tobytes())


def _surfaces() -> list[Surface]:
    return [
        Surface(side, _integers(10 * half.points), _integers(half.faces), _integers(100 * half.depth))
        for side, half in cortex.hemispheres().items()
    ]
