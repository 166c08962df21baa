"""The paper's Figures 3, 4 and 6 to 8. A figure with nothing in it is not drawn."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unshallow.analysis.anatomy import GROUPS
from unshallow.analysis.paper_tests import selected_for_regions
from unshallow.analysis.verdicts import Tables, individuals_of
from unshallow.errors import listing
from unshallow.plotting.brain_figures import draw_lines
from unshallow.plotting.style import (
    LAG_AXIS,
    WIDE,
    Colours,
    Drawing,
    add_key,
    heatmap,
    legend,
    panels,
    stars,
    symbol,
)

_GROUPS_IN_A_ROW = 7
_MOST_GROUPS = 42
_MOST_DOTS = 300  # in a box or a row of bars; more are drawn as pixels
_SELECTED = "channels with z above 1.96, uncorrected"


def _boxes(table: pd.DataFrame, tests: pd.DataFrame, colours: Colours, subject: str, tested: str) -> Drawing | None:
    """Peak r by level, with a bracket for each test that could be made."""
    counts = table.level.value_counts()
    levels = [level for level in colours if level in counts]
    if not levels:
        return None
    figure, (axes,) = panels(width=max(4.4, 0.85 * len(levels)), height=3)
    for place, level in enumerate(levels):
        values, colour = table.peak_r[table.level == level].to_numpy(), colours[level]
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
        axes.bar(place, high - low, 0.6, low, color=colour + "44", edgecolor=colour)
        axes.plot([place - 0.3, place + 0.3], [median] * 2, color="black", lw=1)
        spread = np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
        axes.plot(place + spread, values, ".", color=colour, ms=3.5, mew=0, rasterized=len(values) > _MOST_DOTS)
        axes.plot(place, values.mean(), "D", color="black", mfc="white", ms=4)
    axes.use_sticky_edges = False
    axes.set_xticks(range(len(levels)), [f"{level}\nn = {counts[level]:,}" for level in levels])
    axes.set(xlim=(-0.6, len(levels) - 0.4), ylabel="Peak r")
    add_key(figure, [symbol("median", "_", size=10), symbol("mean", "D", size=4, filled=False)])

    # A test from an earlier release may rest on other channels than those that are drawn.
    same = (tests.channels == tests.level.map(counts)) & (tests.versus_channels == tests.versus.map(counts))
    made = tests[same & tests.p.notna()]
    step = 0.12 * max(np.ptp(table.peak_r), 0.02)
    for number, test in enumerate(made.itertuples(), 1):
        left, right = sorted([levels.index(test.level), levels.index(test.versus)])
        height = table.peak_r.max() + step * (number if made.level.nunique() == 1 else 1)
        axes.plot([left + 0.06, right - 0.06], [height] * 2, color="black", lw=0.7)
        axes.text((left + right) / 2, height, stars(test.p), ha="center", va="bottom", fontsize=7.5)
    caption = f"Peak r of {subject}. A dot is a channel, and a box spans the quartiles."
    if len(made):
        meanings = {"***": "p < 0.001", "**": "p < 0.01", "*": "p < 0.05", "n.s.": "p ≥ 0.05"}
        used = ", ".join(f"{mark} {meaning}" for mark, meaning in meanings.items() if mark in set(made.p.map(stars)))
        caption += f" Brackets are {tested} ({used})."
    return Drawing(figure, caption)


def peak_by_level(tables: Tables, colours: Colours) -> Drawing | None:
    responsive = individuals_of(tables).query("responsive")
    tests = tables["adjacent_levels"]
    return _boxes(responsive, tests, colours, "the responsive channels", "Welch's tests of adjacent levels")


def visual_cortex(tables: Tables, colours: Colours) -> Drawing | None:
    selected = selected_for_regions(individuals_of(tables)).query("group == 'visual'")
    tested = "one-tailed Welch tests of the deepest level against another"
    return _boxes(selected, tables["visual_cortex"], colours, f"the {_SELECTED}, in visual cortex", tested)


def _bars(axes: Axes, table: pd.DataFrame, key: str, groups: Sequence[str], colours: Colours, top: float) -> None:
    step = 0.86 / len(colours)
    for number, (level, colour) in enumerate(colours.items()):
        own = table[(table.level == level) & table[key].isin(groups)]
        places = own[key].map({group: place for place, group in enumerate(groups)}).astype(float)
        places += (number - (len(colours) - 1) / 2) * step
        cells = own.peak_r.groupby(places).agg(["mean", "size"])
        axes.vlines(cells.index, 0, cells["mean"], color=colour, alpha=0.4, lw=min(14, 50 / len(colours)))
        axes.plot(places, own.peak_r, ".", color=colour, ms=3, mew=0, rasterized=len(own) > _MOST_DOTS)
        for place, count in cells["size"].items():
            axes.text(place, -0.03 * top, str(count), ha="center", va="top", fontsize=7, rotation=90)


def _grouped(table: pd.DataFrame, key: str, groups: Sequence[str], colours: Colours, count_people: bool) -> Figure:
    """Peak r by level within each group, with the number of channels under each bar."""
    present = {level: colour for level, colour in colours.items() if (table.level == level).any()}
    rows = np.array_split(np.array(groups, object), -(-len(groups) // _GROUPS_IN_A_ROW))
    long_names = max(map(len, groups)) > 11 and len(groups) > 2
    width = WIDE if len(groups) > 3 else 4.8
    figure, axes = panels(1, len(rows), width=width, height=1.1 + (1.6 + 0.5 * long_names) * len(rows), sharey=True)
    top, people = max(table.peak_r.max(), 0.01), table.groupby(key).participant.nunique()
    for each, row in zip(axes, rows, strict=True):
        _bars(each, table, key, list(row), present, top)
        names = list(row)
        if count_people:
            names = [f"{name}\n{people[name]} {'person' if people[name] == 1 else 'people'}" for name in row]
        each.set_xticks(range(len(row)), names, rotation=20 * long_names, ha="right" if long_names else "center")
        each.set(xlim=(-0.5, len(rows[0]) - 0.5), ylim=(-0.22 * top, 1.05 * top), ylabel="Peak r")
        each.set_yticks([tick for tick in MaxNLocator(4).tick_values(0, top) if tick <= 1.05 * top])
    legend(figure, present)
    return figure


def _by_group(
    table: pd.DataFrame, key: str, every: Sequence[str], colours: Colours, subject: str, count_people: bool = False
) -> Drawing | None:
    """`every` lists the groups that were recorded. The caption names those that are not drawn."""
    counts = table[key].value_counts()
    if counts.empty:
        return None
    groups = [name for name in every if name in counts.index[:_MOST_GROUPS]]
    caption = f"Peak r of {subject}. A dot is a channel; a bar is their mean, with their number below."
    if empty := [name for name in every if name not in counts]:
        caption += f" There is no such channel in {listing(empty, 8)}."
    if len(counts) > _MOST_GROUPS:
        caption += f" Of {len(counts):,}, the {_MOST_GROUPS} with the most channels are drawn."
    return Drawing(_grouped(table, key, groups, colours, count_people), caption)


def peak_by_participant(tables: Tables, colours: Colours) -> Drawing | None:
    channels = individuals_of(tables)
    people = channels.participant.unique().tolist()
    if len(people) == 1:  # it would repeat Figure 3a
        return None
    subject = "each participant's responsive channels"
    return _by_group(channels[channels.responsive], "participant", people, colours, subject)


def region_groups(tables: Tables, colours: Colours) -> Drawing | None:
    channels = individuals_of(tables).query("group != ''")
    recorded = [name for name in GROUPS if (channels.group == name).any()]
    selected = selected_for_regions(channels)
    drawing = _by_group(selected, "group", recorded, colours, f"the {_SELECTED}", count_people=True)
    if drawing and (absent := [name for name in GROUPS if name not in recorded]):
        return Drawing(drawing.figure, f"{drawing.caption} Nothing was recorded in {', '.join(absent)}.")
    return drawing


def all_regions(tables: Tables, colours: Colours) -> Drawing | None:
    channels = individuals_of(tables).query("region != ''")
    recorded = sorted(channels.region.unique())
    return _by_group(selected_for_regions(channels), "region", recorded, colours, f"the {_SELECTED}")


def time_courses(tables: Tables, colours: Colours) -> Drawing | None:
    table = tables["time_courses"]
    if table.empty:
        return None
    figure, (axes,) = panels(height=3)
    key = draw_lines(axes, table, "r", colours)
    for number, (level, own) in enumerate(table.groupby("level", sort=False)):
        lags = own.lag[own.q < 0.05]
        height = table.high.max() * (1.05 + 0.04 * number)
        axes.plot(lags, np.full(len(lags), height), "x", color=colours[str(level)], ms=2.5, mew=0.6)
    caption = "Mean r of the responsive channels among the top tenth by z, with 95% bands over channels."
    if (table.q < 0.05).any():
        key.append(symbol("r above 0", "x", size=4))
        caption += " Crosses mark r above 0 (one-tailed t test, FDR q < 0.05)."
    add_key(figure, key)
    return Drawing(figure, caption)


def top_channels(tables: Tables, colours: Colours) -> Drawing | None:
    table = tables["top_channels"]
    levels = table.level.unique()
    if table.empty:
        return None
    columns = min(len(levels), 5)
    rows = -(-len(levels) // columns)
    figure, axes = panels(columns, rows, min(WIDE, 2.6 + 1.6 * columns), 0.4 + 1.6 * rows, sharex=True, sharey=True)
    for each, level in zip(axes, levels, strict=False):
        for _, own in table[table.level == level].groupby(["participant", "channel"]):
            each.plot(own.lag, own.r, color=colours[level], lw=0.6, alpha=0.7)
        each.set_title(level)
        each.locator_params(nbins=3)
    for each in axes[len(levels) :]:
        each.set_axis_off()
    axes[0].set_ylabel("Held-out r")
    figure.supxlabel(LAG_AXIS, fontsize=8.5)
    return Drawing(figure, "A line for each of the responsive channels with the highest z, up to eight for a level.")


def overlap(tables: Tables, colours: Colours) -> Drawing | None:
    levels = tables["levels"].level.tolist()
    counts = tables["overlap"].channels.to_numpy().reshape(len(levels), -1)
    if len(levels) < 2 or not counts.any():
        return None
    figure, (axes,) = panels(width=max(4.4, 2 + 0.35 * len(levels)), height=max(3, 1 + 0.3 * len(levels)))
    heatmap(axes, counts, levels, levels, "d", 0, counts.max())
    axes.set(xlabel="Other level", ylabel="Level")
    figure.colorbar(axes.images[0], ax=axes, label="Channels", ticks=MaxNLocator(4, integer=True))
    return Drawing(figure, "Channels that are responsive to both levels. The diagonal counts each level's own.")
