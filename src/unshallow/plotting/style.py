"""One look for every figure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

Colours = dict[str, str]
Key = list[Artist]  # a legend's entries, each with its label
GREY = "#999999"
LAG_AXIS = "Time from word onset (s)"
WIDE = 7.2  # inches: a journal's two columns
RC: Any = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "unshallow",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,  # a user's names are text, dollar signs and all
    "savefig.dpi": 200,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
# Okabe and Ito's palette, which stays distinct under the common colour-vision deficiencies.
_NAMED = {"lexicon": "#E69F00", "syntax": "#0072B2", "meaning": "#009E73", "reasoning": "#CC79A7", "full": "#444444"}
_SPARE = ["#0072B2", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#B8A800", "#882255", "#332288"]


@dataclass(frozen=True)
class Drawing:
    """A figure, with a caption that says what is drawn in it."""

    figure: Figure
    caption: str


def palette(tables: Mapping[str, pd.DataFrame]) -> Colours:
    """A colour for each level that the tables name."""
    names = [name for name in ("levels", "maps", "saturation") if name in tables]
    return colours_of(level for name in names for level in tables[name].level)


def colours_of(levels: Iterable[str]) -> Colours:
    names = list(dict.fromkeys(levels))
    spare = cycle([colour for colour in _SPARE if colour not in [_NAMED.get(name) for name in names]])
    return {name: _NAMED.get(name) or next(spare) for name in names}


def panels(
    columns: int = 1, rows: int = 1, width: float = WIDE, height: float = 2.6, **shared: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **shared).flat)


def swatches(colours: Colours) -> Key:
    return [Patch(color=colour, label=level) for level, colour in colours.items()]


def symbol(label: str, marker: str, colour: str = "black", size: float = 5, filled: bool = True) -> Artist:
    return Line2D([], [], ls="", marker=marker, color=colour, ms=size, mfc=colour if filled else "none", label=label)


def labels_of(key: Key) -> list[str]:
    """Matplotlib would hide a name that starts with an underscore."""
    return [f" {entry.get_label()}" for entry in key]


def add_key(figure: Figure, key: Key) -> None:
    """A legend below the panels, where it covers nothing."""
    if not key:
        return
    labels = labels_of(key)
    widths = [0.38 + 0.06 * len(label) for label in labels]  # inches
    room = figure.get_figwidth()
    columns = len(key) if sum(widths) <= room else max(1, int(room / max(widths)))
    figure.legend(
        key, labels, loc="outside lower center", ncols=columns, handlelength=1.2, handletextpad=0.4, columnspacing=1.2
    )


def legend(figure: Figure, colours: Colours) -> None:
    add_key(figure, swatches(colours))


def nothing(axes: Axes, text: str = "No responsive channel") -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes, color="#666666")


def heatmap(
    axes: Axes, values: np.ndarray, rows: Sequence[str], columns: Sequence[str], form: str, low: float, high: float
) -> None:
    axes.imshow(values, cmap="Blues", vmin=low, vmax=high, aspect="auto")
    axes.set_xticks(range(len(columns)), list(columns), rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value > low + 0.6 * (high - low) else "black"
        axes.text(column, row, format(value, form), ha="center", va="center", color=colour, fontsize=8)


def stars(p: float) -> str:
    for bound, text in ((0.001, "***"), (0.01, "**"), (0.05, "*")):
        if p < bound:
            return text
    return "n.s."
