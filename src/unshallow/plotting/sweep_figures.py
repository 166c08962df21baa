"""A sweep over layers and models, beside the probes."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from unshallow.analysis.verdicts import Tables, individuals_of
from unshallow.plotting.style import WIDE, Colours, Drawing, Key, add_key, colours_of, panels, swatches

_MODEL_COLOURS = ["#222222", "#D55E00", "#56B4E9", "#882255", "#B8A800", "#332288"]
_SCORED = {"people": ("-", "single people"), "mean": ("--", "the participants' mean")}
_MOST_DOTS = 300  # more are drawn as pixels


def _layer_axis(axes: Axes, label: str) -> None:
    axes.set(xlabel="Layer", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _draw_scores(axes: Axes, scores: pd.DataFrame, across: str, colour: str) -> Key:
    key: Key = []
    for of, own in scores.groupby("of", sort=False):
        style, label = _SCORED[str(of)]
        axes.plot(own[across], own.score, style, marker="o", color=colour, ms=3, lw=1.3)
        axes.fill_between(own[across], own.low, own.high, color=colour, alpha=0.13, lw=0)
        key.append(Line2D([], [], ls=style, color="black", label=label))
    return key


def draw_layers(axes: Axes, tables: Tables, colours: Colours) -> Key:
    """Each model's score by layer; with several models, by the share of each one's depth."""
    scores = tables["layer_scores"]
    models = scores.model.unique()
    across = "layer" if len(models) == 1 else "depth"
    key: Key = []
    for model, colour in zip(models, cycle(_MODEL_COLOURS)):
        styles = _draw_scores(axes, scores[scores.model == model], across, colour)
        key.append(Line2D([], [], color=colour, marker="o", ms=3, label=model[-45:]))
    if across == "layer":
        _layer_axis(axes, "Held-out r")
    else:
        axes.set(xlabel="Layer, as a share of the model's depth", ylabel="Held-out r")
    return key + styles if len(styles) > 1 else key


def draw_probes(axes: Axes, tables: Tables, colours: Colours) -> Key:
    """Each probe's accuracy by layer, with a dot where it saturates. Later models have broken lines."""
    curves, layers = tables["probe_curves"], tables["saturation"].set_index(["model", "level"]).layer
    models = curves.model.unique().tolist()
    styles = {model: ["-", "--", ":", "-."][number % 4] for number, model in enumerate(models)}
    for (model, level), own in curves.groupby(["model", "level"], sort=False):
        axes.plot(own.layer, own.accuracy, styles[model], color=colours[level], lw=1.3)
        saturated = own[own.layer == layers[model, level]]
        axes.plot(saturated.layer, saturated.accuracy, "o", color=colours[level], mec="white", ms=7)
    _layer_axis(axes, "Probe accuracy")
    key = swatches({level: colours[level] for level in curves.level.unique()})
    if len(models) > 1:
        key += [Line2D([], [], color="black", ls=style, label=model[-45:]) for model, style in styles.items()]
    return key


def _best_layers(tables: Tables) -> pd.DataFrame:
    """Of single people's channels that some layer predicts."""
    best = tables["best_layers"].query("responsive_layers > 0")
    return best[best.participant.isin(individuals_of(tables).participant)]


def layers(tables: Tables, colours: Colours) -> Drawing:
    """A column for each model, and a row for each measure that has something to show."""
    scores, best, probes = tables["layer_scores"], _best_layers(tables), tables.get("layer_probes")
    banded = ", with a 95% interval" if scores.low.notna().any() else ""
    rows = {"Held-out r": f"each layer's held-out r, averaged over all channels{banded}"}
    if probes is not None:
        rows["Normalised\nprobe accuracy"] = "each probe's accuracy, scaled to its best layer"
        colours = colours_of(probes.level) | colours
    if len(best):
        rows["Channels at\ntheir best"] = "how many responsive channels have their best layer there"
    if best.peak_lag.nunique() > 1:
        rows["Peak lag (s)"] = "the lag at which each of those channels peaks"
    models = scores.model.unique()
    width = max(WIDE, 2.0 * len(models))
    figure, axes = panels(len(models), len(rows), width, 1 + 1.25 * len(rows), sharex="col", sharey="row")
    key = {}
    for column, model in enumerate(models):
        own, found = iter(axes[column :: len(models)]), best[best.model == model]
        axes[column].set_title(model[-int(11 * width / len(models)) :], loc="left")
        for entry in _draw_scores(next(own), scores[scores.model == model], "layer", "#222222"):
            key[entry.get_label()] = entry
        if probes is not None:
            panel = next(own)
            for level, curve in probes[probes.model == model].groupby("level", sort=False):
                panel.plot(curve.layer, curve.normalised, color=colours[str(level)], lw=1.3)
        if len(best):
            panel, counts = next(own), found.layer.value_counts()
            panel.bar(counts.index, counts, color="#777777")
            panel.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        if best.peak_lag.nunique() > 1:
            panel = next(own)
            panel.plot(found.layer, found.peak_lag, ".", color="#444444", alpha=0.5, rasterized=len(found) > _MOST_DOTS)
    for panel in axes[-len(models) :]:
        _layer_axis(panel, "")
    for panel, label in zip(axes[:: len(models)], rows, strict=True):
        panel.set_ylabel(label)
    probed = {} if probes is None else {f"{level} probe": colours[level] for level in probes.level.unique()}
    add_key(figure, [*key.values(), *swatches(probed)])
    return Drawing(figure, f"Layers are raw states, and 0 is the input. From the top: {'; '.join(rows.values())}.")
