"""Results drawn on a brain, a scalp or a grid of channels."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.patches import Circle

from unshallow.analysis.anatomy import in_mni
from unshallow.analysis.verdicts import Tables, individuals_of, leading_levels, with_findings
from unshallow.features.space import FULL
from unshallow.plotting import cortex
from unshallow.plotting.layout import Layout, flattened, layout_of, on_scalp
from unshallow.plotting.style import WIDE, Colours, Drawing, Key, add_key, panels, swatches, symbol

_NO_FINDING = "#8d96a0"
_MOST_VECTOR_MARKERS = 600  # more are drawn as pixels, to keep the files small
_MOST_GREY_DOTS = 4000
_HEAD_RADIUS = 0.095  # metres, for MNE
_CHANNEL = ["participant", "channel"]
_PROJECTED = "Channels are projected onto a template cortex, whatever their depth."


def _draw_places(axes: Axes, channels: pd.DataFrame, marked: pd.DataFrame, from_above: bool = False) -> None:
    """Every channel as a grey dot, and over them those that are `marked` with a `colour` and an `area`, in order."""
    channels = channels.drop_duplicates(_CHANNEL)
    layout = layout_of(channels)
    rows = pd.MultiIndex.from_frame(channels[_CHANNEL]).get_indexer(pd.MultiIndex.from_frame(marked[_CHANNEL]))
    copies = _draw_background(axes, layout, from_above)
    dots = np.concatenate([flat[:: 1 + len(flat) // _MOST_GREY_DOTS] for flat in copies])
    many = len(dots) > _MOST_VECTOR_MARKERS
    axes.plot(*dots.T, ".", color=_NO_FINDING, ms=1.8 if many else 3.5, mew=0, rasterized=many, zorder=1)
    if marked.empty:
        return
    across, up = np.concatenate([flat[rows] for flat in copies]).T
    axes.scatter(
        across,
        up,
        s=np.tile(marked["area"], len(copies)),
        c=np.tile(to_rgba_array(marked.colour.tolist()), (len(copies), 1)),
        edgecolors="white",
        linewidths=0.3 * (len(marked) < _MOST_VECTOR_MARKERS),
        rasterized=len(marked) > _MOST_VECTOR_MARKERS,
        zorder=2,
    )


def _draw_background(axes: Axes, layout: Layout, from_above: bool) -> list[np.ndarray]:
    """Returns each view's places (channel, 2), which are NaN for the channels that it does not show."""
    if layout.kind == "grid":
        columns, rows = layout.points[:, :2].max(0)
        axes.set(xlim=(-0.6, columns + 0.6), ylim=(rows + 0.6, -0.6))
        axes.set_xticks(list(layout.column_labels), layout.column_labels.values(), rotation=40, ha="right")
        axes.set_yticks(list(layout.row_labels), layout.row_labels.values())
        axes.tick_params(length=0, labelsize=8.5 if max(columns, rows) < 12 else 6)
        axes.spines[:].set_visible(False)
        return [layout.points[:, :2]]
    axes.set_axis_off()
    axes.set_aspect("equal")
    if layout.kind == "scalp":
        axes.add_patch(Circle((0, 0), 1.05, fill=False, color="#555555", lw=0.8))
        axes.plot([-0.12, 0, 0.12], [1.043, 1.19, 1.043], color="#555555", lw=0.8)
        axes.text(-1.2, 0, "L", ha="center", va="center")
        axes.text(1.2, 0, "R", ha="center", va="center")
        axes.set(xlim=(-1.3, 1.3), ylim=(-1.12, 1.22))
        return [layout.points[:, :2]]
    views = tuple(view for view in (cortex.LEFT, cortex.RIGHT) if view.shows(layout.points).any())
    if from_above:
        views = (cortex.LEFT, cortex.ABOVE, cortex.RIGHT)
    if layout.kind == "space":  # its midline is unknown, so no channel is given to a hemisphere
        views, from_above = (replace(cortex.LEFT, name="From the left", side=0), cortex.ABOVE), True
    width, half_height = 2 * sum(view.half_width for view in views), cortex.HALF_HEIGHT[from_above]
    if layout.kind == "brain":
        extent = (0, width, -half_height, half_height)
        axes.imshow(cortex.picture(views), cmap="gray", vmin=0, vmax=255, extent=extent, interpolation="none")
    axes.set(xlim=(0, width), ylim=(-half_height - 18, half_height + 4))
    copies = []
    for view, middle in zip(views, cortex.middles(views), strict=True):
        axes.text(middle, -half_height - 16, view.name, ha="center", va="bottom", fontsize=7.5, color="#444444")
        flat = view.project(layout.points)[:, :2] + [middle, 0]
        copies.append(np.where(view.shows(layout.points)[:, None], flat, np.nan))
    return copies


def _largest_area(channels: pd.DataFrame) -> float:
    """In square points: smaller where markers would hide each other."""
    count = len(channels.drop_duplicates(_CHANNEL))
    return float(np.clip(900 / np.sqrt(count), 7, 70))


def draw_brain(
    axes: Axes, tables: Tables, colours: Colours, level: str | None = None, r: pd.Series | None = None
) -> Key:
    """The channels with a finding, coloured by level, with areas in proportion to r.

    `r` has a value for each row of the channel table, and replaces the peak's. Sizes keep the peaks' scale.
    """
    channels = with_findings(tables)
    marked = leading_levels(tables) if level is None else channels[channels.found & (channels.level == level)]
    highest = max(channels.peak_r.max(), 0.01)
    values = marked.peak_r if r is None else r[marked.index]
    largest = _largest_area(channels)
    marked = marked.assign(colour=marked.level.map(colours), area=(largest * values / highest).clip(lower=2))
    _draw_places(axes, channels, marked.sort_values("area", ascending=False))
    key = swatches({name: colour for name, colour in colours.items() if (marked.level == name).any()})
    if len(marked):
        key.append(symbol(f"r = {highest:.2f}", "o", "#555555", np.sqrt(largest)))
    return [*key, symbol("no finding", ".", _NO_FINDING)]


def unplaced_note(channels: pd.DataFrame) -> str:
    count = (~layout_of(channels.drop_duplicates(_CHANNEL)).placed).sum()
    return f" Channels without a position in this space are not drawn: {count:,}." if count else ""


def responsive_channels(tables: Tables, colours: Colours) -> Drawing | None:
    everyone = individuals_of(tables)
    channels = everyone[in_mni(everyone)]
    responsive = channels[channels.responsive].sort_values("z_score")
    if responsive.empty:
        return None
    levels = [level for level in tables["levels"].level if (responsive.level == level).any()]
    columns = min(2, len(levels))
    rows = -(-len(levels) // columns)
    figure, axes = panels(columns, rows, height=0.7 + 3 / columns * rows)
    low, high = np.floor(responsive.z_score.min()), np.floor(responsive.z_score.max()) + 1
    scale = ScalarMappable(Normalize(low, high), "plasma_r")
    for each, level in zip(axes, levels, strict=False):
        own = responsive[responsive.level == level]
        shades = list(scale.to_rgba(own.z_score.to_numpy()))
        _draw_places(each, channels, own.assign(colour=shades, area=0.4 * _largest_area(channels)), from_above=True)
        each.set_title(f"{level} ({len(own):,})", loc="left")
    for each in axes[len(levels) :]:
        each.set_axis_off()
    figure.colorbar(scale, ax=axes, location="bottom", shrink=0.4, aspect=25, label="z against the surrogates")
    caption = f"Responsive channels of each level, with their number. Grey dots are the others. {_PROJECTED}"
    if absent := [level for level in tables["levels"].level if level not in levels]:
        caption += f" None is responsive for {', '.join(absent)}."
    return Drawing(figure, caption + unplaced_note(everyone))


def dominant(tables: Tables, colours: Colours) -> Drawing | None:
    everyone = individuals_of(tables)
    channels = everyone[in_mni(everyone)].drop_duplicates(_CHANNEL)
    shown = channels.merge(tables["dominant"], on=_CHANNEL)
    shades = {level: colours[level] for level in tables["levels"].level if level != FULL}
    if shown.empty or len(shades) < 2:
        return None
    shades["tie"] = "#222222"
    figure, (axes,) = panels(height=3)
    marked = shown.assign(colour=shown.dominant.map(shades), area=0.6 * _largest_area(channels))
    _draw_places(axes, channels, marked, from_above=True)
    counts = shown.dominant.value_counts()
    key = swatches({f"{level} ({counts[level]:,})": colour for level, colour in shades.items() if level in counts})
    add_key(figure, [*key, symbol("not responsive", ".", _NO_FINDING)])
    caption = "Each responsive channel has the colour of the level with the highest z."
    if "tie" in counts:
        caption += " It is a tie where that level's r does not beat every other's across the folds."
    return Drawing(figure, f"{caption} {_PROJECTED}{unplaced_note(everyone)}")


def topography(tables: Tables, colours: Colours) -> Drawing | None:
    channels = individuals_of(tables)
    channels = channels[on_scalp(channels)]
    # A name has one place, whoever wore the cap; and a pair of planar gradiometers shares one.
    places = channels.groupby("channel")[["x", "y", "z"]].transform("first")
    grouped = channels.assign(**places).groupby(["type", "level", "x", "y", "z"], as_index=False)
    sensors = grouped.agg({"peak_r": "mean", "responsive": "any"})
    sensors = sensors[sensors.groupby(["type", "level"]).x.transform("size") > 3]
    if sensors.empty:
        return None
    from mne.viz import plot_topomap

    kinds, levels = sensors["type"].unique(), tables["levels"].level.tolist()
    figure, axes = panels(len(levels), len(kinds), height=1.7 * len(kinds), width=min(WIDE, 2 + 1.6 * len(levels)))
    limits = (min(sensors.peak_r.min(), 0), max(sensors.peak_r.max(), 0.01))
    for each, (kind, level) in zip(axes, [(kind, level) for kind in kinds for level in levels], strict=True):
        own = sensors[(sensors["type"] == kind) & (sensors.level == level)]
        each.set_title(level if len(kinds) == 1 else f"{level}, {kind}")
        plot_topomap(
            own.peak_r.to_numpy(),
            _HEAD_RADIUS * flattened(own[["x", "y", "z"]].to_numpy(float))[:, :2],
            axes=each,
            show=False,
            cmap="viridis",
            vlim=limits,
            contours=0,
            mask=own.responsive.to_numpy(),
            sphere=_HEAD_RADIUS,
        )
    figure.colorbar(ScalarMappable(Normalize(*limits), "viridis"), ax=axes, shrink=0.7, label="Peak r")
    caption = "Peak r at each sensor, nose up."
    if channels.participant.nunique() > 1:
        caption = "Peak r at each sensor, averaged over participants, nose up."
    if sensors.responsive.any():
        caption += " White dots mark the sensors that are responsive in at least one person."
    return Drawing(figure, caption)
