"""One look for every figure."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

Colours = dict[str, str]
WIDE = 7.2  # inches: a journal's two columns
RC: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "unshallow",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,  # a user's names are text, dollar signs and all
    "savefig.dpi": 200,
}
# Okabe and Ito's palette, which stays distinct under the common colour-vision deficiencies.
_NAMED = {"lexicon": "#E69F00", "syntax": "#0072B2", "meaning": "#009E73", "reasoning": "#CC79A7", "full": "#444444"}
_SPARE = ["#0072B2", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#B8A800", "#882255", "#332288"]


def colours_of(levels: Iterable[str]) -> Colours:
    names = list(dict.fromkeys(levels))
    spare = cycle([colour for colour in _SPARE if colour not in [_NAMED.get(name) for name in names]])
    return {name: _NAMED.get(name) or next(spare) for name in names}


def panels(
    columns: int = 1, rows: int = 1, width: float = WIDE, height: float = 2.6, **shared: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **shared).flat)


def legend(figure: Figure, colours: Colours) -> None:
    handles = [Patch(color=colour) for colour in colours.values()]
    figure.legend(handles, [f" {level}" for level in colours], loc="outside upper center", ncols=min(len(colours), 6))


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
        axes.text(column, row, format(value, form), ha="center", va="center", color=colour, fontsize=7)


def stars(p: float) -> str:
    return "" if np.isnan(p) else "***" if p < 0.001 else "**" if p < 0.01 else "*" if p < 0.05 else "n.s."
