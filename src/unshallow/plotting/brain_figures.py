"""Figures about the recordings, other than maps."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unshallow.analysis.conclusions import has_effect
from unshallow.analysis.levels import own_activity_tested
from unshallow.analysis.paper_tests import selected_for_regions
from unshallow.plotting.model_figures import Tables
from unshallow.plotting.style import WIDE, Colours, heatmap, legend, nothing, panels, stars

_LAG = "Time from word onset (s)"


def people_of(tables: Tables) -> pd.DataFrame:
    """The channel table without the listeners' mean."""
    channels = tables["channels"]
    return channels[channels.participant.isin(channels.participant.unique()[: tables["levels"].people.iloc[0]])]


def _boxes(axes: Axes, table: pd.DataFrame, levels: Sequence[str], colours: Colours) -> None:
    for place, level in enumerate(levels):
        if len(values := table.peak_r[table.level == level].to_numpy()):
            box = {"facecolor": colours[level] + "55", "edgecolor": colours[level]}
            axes.boxplot(
                values,
                positions=[place],
                widths=0.6,
                patch_artist=True,
                showfliers=False,
                boxprops=box,
                medianprops={"color": "black"},
            )
            shown = values[:: -(-len(values) // 400)]
            axes.plot(
                place + np.random.default_rng(0).uniform(-0.2, 0.2, len(shown)),
                shown,
                ".",
                color=colours[level],
                ms=2.5,
            )
            axes.plot([place - 0.3, place + 0.3], [values.mean()] * 2, color="#D55E00", lw=1)
    axes.set_xticks(range(len(levels)), [f"{level}\n{(table.level == level).sum()}" for level in levels])
    axes.set(xlim=(-0.6, len(levels) - 0.4), ylabel="Peak r")


def _tested_boxes(table: pd.DataFrame, tests: pd.DataFrame, tables: Tables, colours: Colours, stacked: bool) -> Figure:
    levels = tables["levels"].level.tolist()
    figure, (axes,) = panels(width=max(3.8, 0.8 * len(levels)), height=3)
    _boxes(axes, table, levels, colours)
    if table.empty:
        nothing(axes)
    top, step = table.peak_r.max(), 0.09 * max(table.peak_r.max() - table.peak_r.min(), 0.02)
    for number, test in enumerate(tests.dropna().itertuples()):
        left, right = sorted([levels.index(test.level), levels.index(test.versus)])
        height = top + step * (1 + number * stacked)
        axes.plot([left + 0.06, right - 0.06], [height] * 2, color="black", lw=0.7)
        axes.text((left + right) / 2, height, stars(test.p), ha="center", va="bottom", fontsize=7)
    return figure


def peak_by_level(tables: Tables, colours: Colours) -> Figure:
    return _tested_boxes(people_of(tables).query("responsive"), tables["adjacent_levels"], tables, colours, False)


def visual_cortex(tables: Tables, colours: Colours) -> Figure:
    return _tested_boxes(
        selected_for_regions(people_of(tables)).query("group == 'visual'"),
        tables["visual_cortex"],
        tables,
        colours,
        True,
    )


def _grouped(
    table: pd.DataFrame, key: str, groups: Sequence[str], tables: Tables, colours: Colours, count_people: bool = False
) -> Figure:
    """Peak r by level within each group, with the number of channels under each."""
    levels, per_row = tables["levels"].level.tolist(), 9
    rows = max(1, -(-len(groups) // per_row))
    long_names = max(map(len, groups), default=0) > 10
    figure, axes = panels(
        1,
        rows,
        width=WIDE if len(groups) > 3 else 4.5,
        height=0.4 + (2.3 if rows == 1 else 1.6 + 0.5 * long_names) * rows,
        sharey=True,
    )
    step, top = 0.84 / len(levels), max(table.peak_r.max(), 0.01) if len(table) else 1
    cells = dict(iter(table.groupby([key, "level"]).peak_r))
    for row, each in enumerate(axes):
        own = list(groups[row * per_row : (row + 1) * per_row])
        for number, level in enumerate(levels):
            places = np.arange(len(own)) + (number - (len(levels) - 1) / 2) * step
            values = [np.asarray(cells.get((group, level), [])) for group in own]
            each.bar(
                places,
                [part.mean() if len(part) else 0 for part in values],
                0.9 * step,
                color=colours[level],
                alpha=0.45,
            )
            shown = [part[:: 1 + len(part) // 100] for part in values]
            each.plot(
                np.repeat(places, [len(part) for part in shown]),
                np.concatenate([[], *shown]),
                ".",
                color=colours[level],
                ms=2,
            )
            for place, part in zip(places, values, strict=True):
                each.text(
                    place, -0.05 * top, str(len(part)), ha="center", va="center", fontsize=5, color=colours[level]
                )
        people = table.groupby(key).participant.nunique()
        names = [
            f"{group}\n{people.get(group, 0)} {'person' if people.get(group) == 1 else 'people'}"
            if count_people
            else group
            for group in own
        ]
        each.set_xticks(range(len(own)), names)
        if long_names:
            each.tick_params("x", labelrotation=25, labelsize=6.5)
            for label in each.get_xticklabels():
                label.set_horizontalalignment("right")
        each.set(xlim=(-0.5, max(1, min(per_row, len(groups))) - 0.5), ylim=(-0.1 * top, 1.05 * top), ylabel="Peak r")
    if table.empty:
        nothing(axes[0])
    legend(figure, {level: colours[level] for level in levels})
    return figure


def peak_by_participant(tables: Tables, colours: Colours) -> Figure:
    channels = people_of(tables)
    return _grouped(
        channels[channels.responsive], "participant", channels.participant.unique()[:90].tolist(), tables, colours
    )


def region_groups(tables: Tables, colours: Colours) -> Figure:
    channels = people_of(tables).query("group != ''")
    return _grouped(selected_for_regions(channels), "group", sorted(channels.group.unique()), tables, colours, True)


def all_regions(tables: Tables, colours: Colours) -> Figure:
    selected = selected_for_regions(people_of(tables).query("region != ''"))
    return _grouped(selected, "region", sorted(selected.region.value_counts().index[:81]), tables, colours)


def _curves(axes: Axes, table: pd.DataFrame, value: str, colours: Colours) -> None:
    for level, own in table.groupby("level", sort=False):
        axes.plot(own.lag, own[value], color=colours[str(level)], lw=1.3, ls="--" if level == "full" else "-")
        axes.fill_between(own.lag, own.low, own.high, color=colours[str(level)], alpha=0.15, lw=0)
    axes.axhline(0, color="#999999", lw=0.6)
    axes.axvline(0, color="#999999", lw=0.6)
    axes.set(xlabel=_LAG, ylabel="Held-out r")


def time_courses(tables: Tables, colours: Colours) -> Figure:
    table, (figure, (axes,)) = tables["time_courses"], panels(height=3)
    _curves(axes, table, "r", colours)
    for number, (level, own) in enumerate(table.groupby("level", sort=False)):
        lags = own.lag[own.q < 0.05]
        axes.plot(
            lags,
            np.full(len(lags), table.high.max() * (1.05 + 0.035 * number)),
            "x",
            color=colours[str(level)],
            ms=2.5,
            mew=0.6,
        )
    if table.empty:
        nothing(axes)
    legend(figure, {level: colours[level] for level in tables["levels"].level})
    return figure


def top_channels(tables: Tables, colours: Colours) -> Figure:
    table, levels = tables["top_channels"], tables["levels"].level.tolist()
    figure, axes = panels(len(levels), height=2, sharex=True, sharey=True)
    for each, level in zip(axes, levels, strict=True):
        for _, own in table[table.level == level].groupby(["participant", "channel"]):
            each.plot(own.lag, own.r, color=colours[level], lw=0.6, alpha=0.7)
        if not (table.level == level).any():
            nothing(each, "None")
        each.set_title(level)
    axes[0].set_ylabel("Held-out r")
    figure.supxlabel(_LAG, fontsize=8)
    return figure


def _intervals(axes: Axes, table: pd.DataFrame, names: Sequence[str], colours: Colours) -> None:
    for place, (level, estimate, low, high) in enumerate(table[["level", *names]].itertuples(index=False)):
        axes.plot([low, high], [place] * 2, color=colours[level], lw=2)
        axes.plot(estimate, place, "o", color=colours[level])
    axes.set_yticks(range(len(table)), table.level.tolist())
    axes.set_ylim(max(len(table), 1) - 0.5, -0.5)


def held_out_curves(tables: Tables, colours: Colours) -> Figure:
    table, timed = tables["held_out_curves"], "latencies" in tables
    label = "Held-out r"
    if "curve" in table and (table.curve != "r").any():  # r and shares of variance cannot share an axis
        table, label = table[table.curve != "r"], "Unique share of variance"
    if table.lag.nunique() == 1:
        figure, (axes,) = panels(width=4, height=2)
        _intervals(axes, table, ["estimate", "low", "high"], colours)
        axes.set_xlabel(label)
        return figure
    figure, both = panels(1 + timed, height=2.8, width_ratios=[2.6, 1][: 1 + timed])
    _curves(both[0], table, "estimate", colours)
    both[0].set_ylabel(label)
    if timed:
        peaks = tables["latencies"].query("measure == 'peak' and minus == ''")
        _intervals(
            both[1], shown := peaks[peaks.level.map(has_effect(tables["levels"]))], ["estimate", "low", "high"], colours
        )
        both[1].set_xlabel("Peak latency (s)")
        if shown.empty:
            nothing(both[1], "No effect to time")
    legend(figure, {level: colours[level] for level in table.level.unique()})
    return figure


def unique_gain(tables: Tables, colours: Colours) -> Figure:
    table = tables["levels"][own_activity_tested(tables["levels"]).to_numpy()]
    figure, (counts, gains) = panels(2, height=0.9 + 0.35 * len(table), sharey=True)
    shades = [colours[level] for level in table.level]
    counts.barh(range(len(table)), table.responsive, color=shades, alpha=0.3)
    counts.barh(range(len(table)), table.unique, color=shades)
    counts.set(
        xlabel="Channels: responsive (pale), with a unique gain (solid)",
        xlim=(0, max(1, 1.05 * table[["responsive", "unique"]].max(axis=None))),
    )
    _intervals(gains, table, ["gain", "gain_low", "gain_high"], colours)
    counts.locator_params(axis="x", integer=True)
    gains.axvline(0, color="#999999", lw=0.6)
    gains.set_xlabel("Mean unique share of variance")
    gains.locator_params(axis="x", nbins=5)
    return figure


def overlap(tables: Tables, colours: Colours) -> Figure:
    levels, (figure, (axes,)) = tables["levels"].level.tolist(), panels(width=3.6, height=3)
    counts = tables["overlap"].channels.to_numpy().reshape(len(levels), -1)
    heatmap(axes, counts, levels, levels, "d", 0, max(counts.max(), 1))
    return figure


def controls(tables: Tables, colours: Colours) -> Figure:
    table = tables["controls"]
    measures = {"responsive": "Responsive channels"} | (
        {"unique": "Channels with a unique gain"} if "unique" in table else {}
    )
    figure, axes = panels(len(measures), height=2.6)
    names, levels = table.control.unique(), table.level.unique()
    for each, (measure, label) in zip(axes, measures.items(), strict=True):
        for number, level in enumerate(levels):
            places = np.arange(len(names)) + (number - (len(levels) - 1) / 2) * 0.8 / len(levels)
            each.bar(places, table[measure][table.level == level], 0.75 / len(levels), color=colours[level])
        each.set_xticks(range(len(names)), [name.replace("_", "\n") for name in names])
        each.locator_params(axis="y", integer=True)
        each.set(ylabel=label, ylim=(0, max(1, 1.05 * table[measure].max())))
    legend(figure, {level: colours[level] for level in levels})
    return figure
