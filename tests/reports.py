"""Small simulated results for each kind of report, made in memory."""

from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import unshallow as us
from benchmarks.invented_results import channels_of, electrodes, facts_of, results_of
from unshallow.plotting.catalogue import PLOTS, save_figures
from unshallow.report.facts import Facts
from unshallow.report.page import page_of
from unshallow.settings.study import Settings

FORMAT1 = Path(__file__).parent / "fixtures/format1/output"
LAGS = np.arange(-4, 12) / 16
# Each kind, with the one figure that is particular to it.
KINDS = {
    "electrodes": "figure6a_regions",
    "eeg": "overview",
    "parcels": "overview",
    "voxels": "overview",
    "per-word": "overview",
    "controls": "overview",
    "sweep": "layers",
    "large": "unique_gain",
    "stopped": "figure1c_probes",
}


def sensors(people, count=20):
    turns, polar = 2.4 * np.arange(count), 1.6 * np.sqrt((np.arange(count) + 0.5) / count)
    places = 90 * np.column_stack([np.sin(polar) * np.cos(turns), np.sin(polar) * np.sin(turns), np.cos(polar)])
    return channels_of(people, [f"S{n + 1}" for n in range(count)], "eeg", places, "head")


def voxels(step, space):
    grid = np.array(list(product(range(-66, 67, step), range(-100, 70, step), range(-30, 75, step))))
    inside = grid[np.linalg.norm((grid - [0, -18, 18]) / [64, 82, 52], axis=1) < 1]
    return channels_of(1, ["_".join(map(str, place)) for place in inside], "voxel", inside, space)


def probe_tables():
    tables = us.Results.load(FORMAT1).tables
    return {name: tables[name] for name in ("probe_curves", "saturation", "probe_sets")}


def with_sweep(results):
    """Two models, whose scores peak half-way up."""
    channels = results.tables["channels"].query("level == 'full'")[["participant", "channel", "peak_r", "peak_lag"]]
    models = {"small": 4, "large": 8}
    rows = [(model, layer, layer / last) for model, last in models.items() for layer in range(last + 1)]
    layers = pd.DataFrame(rows, columns=["model", "layer", "depth"]).merge(channels, how="cross")
    layers["peak_r"] *= 1 - (layers.depth - 0.5) ** 2
    scores = layers.groupby(["model", "layer", "depth"], sort=False, as_index=False).agg(score=("peak_r", "mean"))
    best = layers.query("depth == 0.5")
    probes = scores[["model", "layer", "depth"]].assign(level="syntax", normalised=(0.6 + scores.depth).clip(upper=1))
    return results.with_tables(
        {
            "layers": layers,
            "layer_scores": scores.assign(of="people", responsive=6, low=0.8 * scores.score, high=1.2 * scores.score),
            "best_layers": best.assign(responsive_layers=3 * (best.peak_r > 0.1)),
            "layer_probes": probes,
        }
    )


@cache
def results_for(kind):
    match kind:
        case "electrodes":
            return results_of(electrodes(3, 20), LAGS)
        case "eeg":
            return results_of(sensors(3), LAGS)
        case "parcels":
            names = ["LATL", "RATL", "LIFG", "LPTL", "LIPL", "LPreM"]
            people = channels_of(5, names, "region", regions=names)
            return results_of(people.replace({"participant": {"sub-05": "mean"}}), [0])
        case "voxels":
            return results_of(voxels(16, "native"), [0])
        case "per-word":
            return results_of(channels_of(2, ["N400", "P600", "gaze", "first pass", "LAN"], "measure"), [0])
        case "controls":
            return results_of(electrodes(2, 20), LAGS, controls={"shifted_text": 0, "random_weights": 0.45})
        case "sweep":
            return with_sweep(results_for("electrodes"))
        case "large":
            return results_of(voxels(7, "MNI"), [0])
    return us.Results(None, tables=probe_tables())


def facts_for(kind):
    if kind == "stopped":
        return Facts(Settings(), simulated=False, faults=["syntax is at chance"])
    return facts_of()


def write_page(folder, facts, results, figures=()):
    """The report with only the named figures, since drawing them all takes seconds."""
    plots = [plot for plot in PLOTS if plot.name in figures]
    saved = save_figures(folder / "figures", results.tables, facts.simulated, plots)
    (folder / "report.html").write_text(page_of(facts, results, saved), encoding="utf-8")
    return folder
