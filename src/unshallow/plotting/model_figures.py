"""Figures about the model: the paper's Figures 1c and 2."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unshallow.analysis.verdicts import Tables
from unshallow.plotting.style import WIDE, Colours, heatmap, legend, panels

_KINDS = {"states": "Raw states", "embeddings": "Embeddings"}


def probe_curves(tables: Tables, colours: Colours) -> Figure:
    """Figure 1c: for each model, every level's accuracy by layer, raw and normalised."""
    curves = tables["probe_curves"]
    layers = tables["saturation"].set_index(["model", "level"])
    models = curves.model.unique()
    figure, axes = panels(2, len(models), height=0.4 + 2.1 * len(models))
    for model, raw, normalised in zip(models, axes[::2], axes[1::2], strict=True):
        for level, own in curves[curves.model == model].groupby("level", sort=False):
            colour = colours[str(level)]
            layer = layers.layer[model, level]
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


def _matrices(table: pd.DataFrame, low: float, label: str, row_title: str, column_title: str) -> Figure:
    """Raw states beside embeddings, from a table with the columns `of`, `row`, `column` and `value`."""
    figure, axes = panels(2, width=WIDE, height=2.9)
    for each, (kind, title) in zip(axes, _KINDS.items(), strict=True):
        matrix = table[table.of == kind].pivot(index="row", columns="column", values="value")
        matrix = matrix.loc[table["row"].unique(), table["column"].unique()]
        heatmap(each, matrix.to_numpy(), matrix.index, matrix.columns, "z.2f", low, 1)
        each.set(title=title, xlabel=column_title)
    axes[0].set_ylabel(row_title)
    figure.colorbar(axes[-1].images[0], ax=axes, label=label, shrink=0.9)
    return figure


def _separation(tables: Tables, measure: str, label: str, row_title: str, column_title: str) -> Figure:
    table = tables["separation"][tables["separation"].measure == measure]
    if chance := table.chance.iloc[0]:
        label += f" (chance {chance:.3f})"
    return _matrices(table.rename(columns={"source": "row", "target": "column"}), 0, label, row_title, column_title)


def cosines(tables: Tables, colours: Colours) -> Figure:
    return _separation(tables, "cosine", "Mean |cosine|", "Level", "Other level")


def correlations(tables: Tables, colours: Colours) -> Figure:
    return _separation(tables, "correlation", "Mean |correlation|", "Level", "Other level")


def predictability(tables: Tables, colours: Colours) -> Figure:
    return _separation(tables, "r2", "Held-out R²", "Predicting level", "Predicted level")


def cross_probing(tables: Tables, colours: Colours) -> Figure:
    table = tables["cross_probing"].rename(columns={"probe": "row", "level": "column", "accuracy": "value"})
    baseline = table.drop_duplicates(["row", "of"])
    baseline = baseline.assign(column="bag of words", value=baseline.bag_of_words)
    return _matrices(pd.concat([table, baseline]), 0.5, "Accuracy", "Probe task", "Level probed")
