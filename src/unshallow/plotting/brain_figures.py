"""Each level's count, size and time. A `draw_` function fills one axes and returns its key."""

from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from unshallow.analysis.verdicts import Tables, decisive_tests, has_named_channels, with_findings
from unshallow.features.space import FULL
from unshallow.plotting.layout import layout_of
from unshallow.plotting.maps import draw_brain, unplaced_note
from unshallow.plotting.style import GREY, LAG_AXIS, Colours, Drawing, Key, add_key, nothing, panels, swatches, symbol

_MOST_DOTS = 300  # in one row of a figure
_PALE = 0.3


def _intervals(tables: Tables) -> str:
    units = "the story's folds" if tables["levels"].people.iloc[0] == 1 else "participants and then channels"
    return f"95% intervals from a bootstrap over {units}"


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), list(names))
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)


def _draw_intervals(axes: Axes, table: pd.DataFrame, colours: Colours) -> None:
    for place, row in enumerate(table.itertuples()):
        axes.plot([row.low, row.high], [place] * 2, color=colours[row.level], lw=2)
        axes.plot(row.estimate, place, "o", color=colours[row.level])
    _name_rows(axes, table.level)
    axes.locator_params(axis="x", nbins=4)


def _draw_channels(axes: Axes, channels: pd.DataFrame, value: str, colours: Colours) -> Key:
    """A row of dots for each level: solid where the channel has the finding."""
    levels, generator = channels.level.unique(), np.random.default_rng(0)
    for place, level in enumerate(levels):
        for found, own in channels[channels.level == level].groupby("found"):
            values = own[value].to_numpy()
            heights = place + generator.uniform(-0.25, 0.25, len(values))
            colour = colours[level] if found else "#b9c0c8"
            many = len(values) > _MOST_DOTS
            axes.plot(values, heights, ".", color=colour, ms=4 if many else 7, mew=0, rasterized=many)
    _name_rows(axes, levels)
    axes.axvline(0, color=GREY, lw=0.6)
    axes.locator_params(axis="x", nbins=4)
    return [symbol("no finding", ".", "#b9c0c8")]


def draw_counts(axes: Axes, tables: Tables, colours: Colours) -> Key:
    """The channels with each finding, and each control's count for the level's decisive test."""
    levels, tests = tables["levels"], decisive_tests(tables)
    places, shades = np.arange(len(levels)), [colours[level] for level in levels.level]
    axes.barh(places, levels.responsive, 0.7, color=shades, alpha=_PALE)
    key: Key = []
    label = f"Responsive channels, of {levels.channels.iloc[0]:,}"
    if "unique" in tests.values():
        axes.barh(places, levels["unique"], 0.44, color=shades)
        label = f"Channels, of {levels.channels.iloc[0]:,}\npale: responsive; solid: unique"
    controls = tables.get("controls", pd.DataFrame(columns=["control"])).query("control != 'real'")
    offsets = (np.arange(controls.control.nunique()) - (controls.control.nunique() - 1) / 2) * 0.22
    for (name, own), marker, offset in zip(controls.groupby("control", sort=False), cycle("oDs^v"), offsets):
        counts = [row[tests[row.level]] for _, row in own.iterrows()]
        axes.plot(counts, places + offset, marker, color="black", mfc="white", ms=3.8, clip_on=False, zorder=3)
        key.append(symbol(str(name).replace("_", " "), marker, size=3.8, filled=False))
    _name_rows(axes, levels.level)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set(xlabel=label, xlim=(0, max(1, axes.get_xlim()[1])))
    return key


def draw_lines(axes: Axes, table: pd.DataFrame, value: str, colours: Colours) -> Key:
    """Each level's `value` over lags, with a band where the table has `low` and `high`."""
    for level, own in table.groupby("level", sort=False):
        colour = colours[str(level)]
        marker = "o" if len(own) == 1 else ""
        axes.plot(own.lag, own[value], color=colour, lw=1.3, ls="--" if level == FULL else "-", marker=marker)
        if "low" in own:
            axes.fill_between(own.lag, own.low, own.high, color=colour, alpha=0.15, lw=0)
    axes.axhline(0, color=GREY, lw=0.6)
    axes.axvline(0, color=GREY, lw=0.6)
    axes.set(xlabel=LAG_AXIS, ylabel="Held-out r")
    axes.locator_params(nbins=5)
    return swatches({level: colours[level] for level in table.level.unique()})


def _mean_curves(tables: Tables) -> pd.DataFrame:
    """The curves that can be drawn together: r and shares of variance cannot share an axis."""
    table = tables.get("held_out_curves", pd.DataFrame(columns=["level", "lag", "estimate"])).dropna(subset="estimate")
    if "curve" not in table:
        table = table.assign(curve="r")
    own = table[table.curve != "r"]
    return own if len(own) else table


def draw_curves(axes: Axes, tables: Tables, colours: Colours) -> Key:
    """Each level's mean curve on held-out channels; or with one lag, its mean."""
    table = _mean_curves(tables)
    if table.empty:
        return draw_sizes(axes, tables, colours)
    label = "Held-out r" if (table.curve == "r").all() else "Unique gain"
    if table.lag.nunique() == 1:
        _draw_intervals(axes, table, colours)
        axes.axvline(0, color=GREY, lw=0.6)
        axes.set_xlabel(label)
        return []
    key = draw_lines(axes, table, "estimate", colours)
    axes.set_ylabel(label)
    if _has_wide_bands(table):
        axes.set_ylim(*_band_limits(table))
    return key


def _band_limits(table: pd.DataFrame) -> tuple[float, float]:
    """The intervals of two or three people can be so wide that, shown whole, they would flatten the curves."""
    reach = 0.4 * np.ptp(table.estimate)
    return table.estimate.min() - reach, table.estimate.max() + reach


def _has_wide_bands(table: pd.DataFrame) -> bool:
    low, high = _band_limits(table)
    return table.lag.nunique() > 1 and bool(table.low.min() < low or table.high.max() > high)


def _curves_caption(tables: Tables) -> str:
    table = _mean_curves(tables)
    value = "r" if (table.curve == "r").all() else "unique gain"
    caption = f"Each fold's {value}, averaged over the channels that the other folds choose"
    caption += f", with {_intervals(tables)}." if table.low.notna().any() else "."
    if _has_wide_bands(table):
        caption += " Some intervals run off the axis."
    levels = tables["levels"].level
    if absent := [level for level in levels if level != FULL and not (table.level == level).any()]:
        caption += f" There is none to draw for {', '.join(absent)}."
    return caption


def draw_sizes(axes: Axes, tables: Tables, colours: Colours) -> Key:
    """Peak r: of each channel, or for a few named channels, of each name over participants."""
    channels = with_findings(tables)
    if not has_named_channels(channels):
        axes.set_xlabel("Peak r of each channel")
        return _draw_channels(axes, channels, "peak_r", colours)
    names, levels = channels.channel.unique(), channels.level.unique()
    for number, level in enumerate(levels):
        means = channels[channels.level == level].groupby("channel").peak_r.mean()[names]
        places = np.arange(len(names)) + (number - (len(levels) - 1) / 2) * 0.8 / len(levels)
        axes.barh(places, means, 0.75 / len(levels), color=colours[level])
    _name_rows(axes, names)
    axes.axvline(0, color=GREY, lw=0.6)
    axes.set_xlabel("Held-out r")
    axes.locator_params(axis="x", nbins=4)
    return swatches({level: colours[level] for level in levels})


def _peak_latencies(tables: Tables) -> pd.DataFrame:
    """Of the levels that some channel has. Another's latency is that of noise."""
    peaks = tables["latencies"].query("measure == 'peak' and minus == ''").dropna(subset="estimate")
    return peaks[peaks.level.isin(with_findings(tables).query("found").level)]


def draw_latencies(axes: Axes, tables: Tables, colours: Colours) -> Key:
    peaks = _peak_latencies(tables)
    _draw_intervals(axes, peaks, colours)
    axes.set_xlabel("Peak latency (s)")
    if peaks.empty:
        nothing(axes, "No level to time")
    return []


def draw_gains(axes: Axes, tables: Tables, colours: Colours) -> Key:
    axes.set_xlabel("Unique gain of each channel")
    return _draw_channels(axes, with_findings(tables).dropna(subset="unique_p"), "unique_gain", colours)


def overview(tables: Tables, colours: Colours) -> Drawing:
    """How many channels, where, and when; or how strongly, where there are no lags."""
    channels = with_findings(tables)
    counted = "Channels that pass each test, corrected within each level."
    if "mean" in tables:
        counted += " The figure is of single people, without their mean."
    if "controls" in tables:
        counted += " Open symbols count the same under each control: unique where that was tested, else responsive."
    parts: list[tuple[str, Callable[[Axes, Tables, Colours], Key], str]] = [("How many", draw_counts, counted)]
    if channels.found.any():
        mapped = "Channels with a finding, in the colour of their leading level, with area in proportion to peak r."
        if layout_of(channels.drop_duplicates(["participant", "channel"])).kind == "scalp":
            mapped += " Participants are overlaid."
        parts.append(("Where", draw_brain, mapped + unplaced_note(channels)))
    if channels.found.any() and _mean_curves(tables).lag.nunique() > 1:
        parts.append(("When", draw_curves, _curves_caption(tables)))
    elif has_named_channels(channels):
        averaged = ", averaged over participants" if channels.participant.nunique() > 1 else ""
        parts.append(("How strongly", draw_sizes, f"The highest held-out r of each channel{averaged}."))
    else:
        parts.append(("How strongly", draw_sizes, "Each channel's peak r, in colour where it has the finding."))

    widths = [2.7, 3.9, 3.0] if len(parts) == 3 else [3.6, 3.6]
    height = max(2.9, 1.2 + 0.22 * len(tables["levels"]))
    figure, axes = panels(len(parts), width=sum(widths), height=height, width_ratios=widths)
    key: dict[object, Artist] = {}
    captions = []
    for letter, each, (title, draw, caption) in zip("abc", axes, parts, strict=False):
        key |= {entry.get_label(): entry for entry in draw(each, tables, colours)}
        each.set_title(f"({letter}) {title}", loc="left")
        each.set_anchor("N")
        captions.append(f"({letter}) {caption}")
    add_key(figure, sorted(key.values(), key=lambda entry: entry.get_label() not in colours))
    return Drawing(figure, " ".join(captions))


def held_out_curves(tables: Tables, colours: Colours) -> Drawing | None:
    table = _mean_curves(tables)
    if table.empty:
        return None
    timed = "latencies" in tables and len(_peak_latencies(tables)) > 0
    widths = [2.4, 1] if timed else [1]
    figure, axes = panels(len(widths), height=2.8, width_ratios=widths)
    add_key(figure, draw_curves(axes[0], tables, colours))
    caption = _curves_caption(tables)
    if timed:
        draw_latencies(axes[1], tables, colours)
        caption += " On the right is the time of the peak, for each level that some channel has."
    return Drawing(figure, caption)


def unique_gain(tables: Tables, colours: Colours) -> Drawing | None:
    levels = tables["levels"]
    tested = levels[levels.level.map(decisive_tests(tables)) == "unique"]
    if tested.empty:
        return None
    pooled = bool(tested.gain.notna().any())
    figure, axes = panels(2 if pooled else 1, height=1.1 + 0.35 * len(tested), sharey=True)
    key = draw_gains(axes[0], tables, colours)
    add_key(figure, [symbol("unique (in the level's colour)", ".", size=8), *key])
    caption = "The share of variance that a level explains beyond the others, with a dot for each channel."
    if pooled:
        means = tested.rename(columns={"gain": "estimate", "gain_low": "low", "gain_high": "high"})
        _draw_intervals(axes[1], means, colours)
        axes[1].axvline(0, color=GREY, lw=0.6)
        axes[1].set_xlabel("Mean over all channels")
        caption += " The mean includes the channels without the effect."
        if means.low.notna().any():
            caption += f" Its {_intervals(tables)} hold for this story alone, and are no test."
    return Drawing(figure, caption)


def controls(tables: Tables, colours: Colours) -> Drawing | None:
    table = tables["controls"]
    tests = [test for test in ("responsive", "unique") if test in table and table[test].any()]
    if not tests:
        return None
    figure, axes = panels(len(tests), height=2.6)
    names, levels = table.control.unique(), table.level.unique()
    for each, test in zip(axes, tests, strict=True):
        for number, level in enumerate(levels):
            places = np.arange(len(names)) + (number - (len(levels) - 1) / 2) * 0.8 / len(levels)
            each.bar(places, table[test][table.level == level], 0.75 / len(levels), color=colours[level])
        each.set_xticks(range(len(names)), [name.replace("_", "\n") for name in names])
        each.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        each.set_ylabel(f"{test.capitalize()} channels")
    add_key(figure, swatches({level: colours[level] for level in levels}))
    return Drawing(figure, "Channels that pass, with the real features and with each control's. No bar means none.")
