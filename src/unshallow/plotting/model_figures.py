"""Figures about the model: the paper's Figures 1c and 2."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unshallow.plotting.style import WIDE, Colours, heatmap, legend, panels

Tables = Mapping[str, pd.DataFrame]
_KINDS = {"states": "Raw states", "embeddings": "Embeddings"}


def probe_curves(tables: Tables, colours: Colours) -> Figure:
    curves, layers = tables["probe_curves"], tables["saturation"].set_index(["model", "level"])
    models = curves.model.unique()
    figure, axes = panels(2, len(models), height=0.4 + 2.1 * len(models))
    for model, raw, normalised in zip(models, axes[::2], axes[1::2], strict=True):
        for level, own in curves[curves.model == model].groupby("level", sort=False):
            colour, layer = colours[str(level)], layers.layer[model, level]
            style = ":" if np.isnan(layer) else "-"
            raw.plot(own.layer, own.accuracy, style, color=colour)
            raw.fill_between(own.layer, own.low, own.high, color=colour, alpha=0.13, lw=0)
            normalised.plot(own.layer, own.normalised, style, color=colour)
            if not np.isnan(layer):
                normalised.plot(layer, own.normalised.iloc[int(layer)], "o", color=colour, mec="white", ms=7)
        raw.axhline(0.5, color="#999999", lw=0.7)
        raw.set(xlabel="Layer", ylabel="Accuracy")
        raw.set_title(model[-60:], loc="left")
        normalised.set(xlabel="Layer", ylabel="Normalised accuracy")
    for each in axes:
        each.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(figure, {level: colours[level] for level in curves.level.unique()})
    return figure


def _matrices(table: pd.DataFrame, rows: str, columns: str, values: str, low: float, label: str) -> Figure:
    figure, axes = panels(2, width=0.9 * WIDE, height=2.7)
    for each, (kind, title) in zip(axes, _KINDS.items(), strict=True):
        matrix = (
            table[table.of == kind]
            .pivot(index=rows, columns=columns, values=values)
            .loc[table[rows].unique(), table[columns].unique()]
        )
        heatmap(each, matrix.to_numpy(), matrix.index, matrix.columns, "z.2f", low, 1)
        each.set_title(f"{title}: {label}")
    return figure


def _separation(tables: Tables, measure: str, label: str) -> Figure:
    table = tables["separation"][tables["separation"].measure == measure]
    chance = f" (chance {table.chance.iloc[0]:.3f})" if table.chance.iloc[0] else ""
    return _matrices(table, "source", "target", "value", 0, label + chance)


def cosines(tables: Tables, colours: Colours) -> Figure:
    return _separation(tables, "cosine", "|cos|")


def correlations(tables: Tables, colours: Colours) -> Figure:
    return _separation(tables, "correlation", "|r|")


def predictability(tables: Tables, colours: Colours) -> Figure:
    return _separation(tables, "r2", "held-out R²")


def cross_probing(tables: Tables, colours: Colours) -> Figure:
    table = tables["cross_probing"].assign(probe=lambda table: table.probe + " task")
    baseline = table.drop_duplicates(["probe", "of"]).assign(
        level="bag of words", accuracy=lambda table: table.bag_of_words
    )
    return _matrices(pd.concat([table, baseline]), "probe", "level", "accuracy", 0.5, "accuracy")
