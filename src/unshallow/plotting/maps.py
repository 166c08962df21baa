"""Results drawn on a brain or a scalp."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from unshallow.analysis.anatomy import in_mni
from unshallow.plotting.brain_figures import people_of
from unshallow.plotting.model_figures import Tables
from unshallow.plotting.style import WIDE, Colours, legend, panels
from unshallow.recordings.header import SCALP

_MOST_MARKERS = 3000
_Z_RANGE = Normalize(3, 6, clip=True)


def _glass(
    figure: Figure, box: tuple[float, float, float, float], background: pd.DataFrame, shown: pd.DataFrame, colours: Any
) -> None:
    from nilearn.plotting import plot_glass_brain

    brain = plot_glass_brain(None, display_mode="lzr", figure=figure, axes=box, annotate=False, alpha=0.35)
    for view, (axes, across, side) in {
        "l": (brain.axes["l"], "y", -1),
        "z": (brain.axes["z"], "x", 0),
        "r": (brain.axes["r"], "y", 1),
    }.items():
        up = "y" if view == "z" else "z"
        for table, colour, size in (
            (background[:: 1 + len(background) // _MOST_MARKERS], None, 1.2),
            (shown, np.asarray(colours), 11),
        ):
            on_side = (table.x * side >= 0).to_numpy()
            paint = "#cccccc" if colour is None or not on_side.any() else colour[on_side]
            axes.ax.scatter(
                table[across][on_side], table[up][on_side], size, paint, lw=0, zorder=1000, rasterized=len(table) > 1500
            )


def on_brain(tables: Tables, colours: Colours) -> Figure:
    channels, levels = (people_of(tables).pipe(lambda table: table[in_mni(table)]), tables["levels"].level.tolist())
    rows = -(-(len(levels) + 1) // 2)
    figure, scale = Figure((WIDE, 1.45 * rows)), ScalarMappable(_Z_RANGE, "plasma_r")
    for number, level in enumerate(levels):
        own = channels[channels.level == level]
        shown = own[own.responsive].sort_values("z_score")
        left, bottom = number % 2 / 2, 1 - (number // 2 + 1) / rows
        _glass(figure, (left + 0.01, bottom, 0.48, 0.85 / rows), own, shown, scale.to_rgba(shown.z_score.to_numpy()))
        figure.text(left + 0.02, bottom + 0.86 / rows, f"{level} ({len(shown)})", color=colours[level], weight="bold")
    figure.colorbar(
        scale, figure.add_axes((0.62, 0.5 / rows, 0.26, 0.07 / rows)), orientation="horizontal", label="z, clipped"
    )
    return figure


def dominant(tables: Tables, colours: Colours) -> Figure:
    channels = people_of(tables).drop_duplicates(["participant", "channel"]).pipe(lambda table: table[in_mni(table)])
    shown = channels.merge(tables["dominant"], on=["participant", "channel"])
    shades = {level: colours[level] for level in tables["levels"].level if level != "full"} | {"tie": "#777777"}
    figure = Figure((WIDE, 2.7))
    legend(figure, {f"{level} ({(shown.dominant == level).sum()})": colour for level, colour in shades.items()})
    _glass(figure, (0, 0, 1, 0.88), channels, shown, shown.dominant.map(shades).to_numpy(object))
    return figure


def on_scalp(channels: pd.DataFrame) -> pd.DataFrame:
    return channels[channels["type"].isin(SCALP) & (channels.space == "head")]


def topography(tables: Tables, colours: Colours) -> Figure:
    from mne.viz import plot_topomap

    channels, levels = on_scalp(people_of(tables)), tables["levels"].level.tolist()
    kinds = channels["type"].unique()
    figure, axes = panels(len(levels), len(kinds), height=1.8 * len(kinds), width=min(WIDE, 1 + 1.6 * len(levels)))
    sensors = channels.groupby(["type", "level", "channel"]).agg(
        {"x": "first", "y": "first", "z": "first", "peak_r": "mean", "responsive": "any"}
    )
    # A pair of planar gradiometers shares one place.
    sensors = (
        sensors.groupby(["type", "level", "x", "y", "z"]).agg({"peak_r": "mean", "responsive": "any"}).reset_index()
    )
    for each, (kind, level) in zip(axes, [(kind, level) for kind in kinds for level in levels], strict=True):
        own = sensors[(sensors["type"] == kind) & (sensors.level == level)]
        each.set_title(level if len(kinds) == 1 else f"{level}, {kind}")
        polar, azimuth = np.arctan2(np.hypot(own.x, own.y), own.z), np.arctan2(own.y, own.x)
        flat = np.column_stack([polar * np.cos(azimuth), polar * np.sin(azimuth)]) * 0.095 / max(polar.max(), np.pi / 2)
        if len(own) > 3:
            limits = (0, max(sensors.peak_r.max(), 0.01))
            plot_topomap(
                own.peak_r.to_numpy(),
                flat,
                axes=each,
                show=False,
                cmap="viridis",
                vlim=limits,
                contours=0,
                mask=own.responsive.to_numpy(),
                sphere=0.095,
            )
        else:
            each.axis("off")
    figure.colorbar(
        ScalarMappable(Normalize(0, max(sensors.peak_r.max(), 0.01)), "viridis"), ax=axes, shrink=0.7, label="Peak r"
    )
    return figure
