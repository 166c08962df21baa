"""`report.html`: one file that needs no network."""

import base64
import json
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import xarray as xr

from unshallow.analysis.anatomy import in_mni
from unshallow.plotting.catalogue import draw_figures
from unshallow.plotting.style import colours_of
from unshallow.report.facts import Facts
from unshallow.report.sentences import findings, methods_paragraph, notices
from unshallow.results import Results

_MOST_CHANNELS = 3000  # in the page; the files hold them all
_MOST_ROWS = 300
_COLUMNS = [
    "participant",
    "channel",
    "level",
    "peak_r",
    "peak_lag",
    "z_score",
    "p",
    "p_fwer",
    "responsive",
    "unique_gain",
    "unique_p_fwer",
    "unique",
    "ceiling",
    "hemisphere",
    "region",
]
_TABLES = {
    "people": {
        "levels": "Levels",
        "latencies": "Latencies (s) and their differences",
        "regions": "Channels and people in each region",
        "measures": "Each measure",
        "controls": "Controls",
        "mean": "The participants' mean",
    },
    "paper": {
        "lateralisation": "Table 4. Lateralisation",
        "adjacent_levels": "Welch's tests of adjacent levels",
        "visual_cortex": "Tests in visual cortex",
    },
    "model": {
        "table1_saturation_layers": "Table 1. Saturation layers",
        "table2_reasoning_layers": "Table 2. Layers by reasoning probe",
        "reasoning_differences": "Mean difference between reasoning probes",
        "table3_reasoning_accuracy": "Table 3. Best accuracy",
        "saturation": "Saturation layers, with 95% intervals",
        "saturation_by_epsilon": "Saturation layers across epsilon",
        "probe_sets": "Probe tasks and their bag-of-words baselines",
        "maps": "Residual maps",
    },
    "dropped": {"dropped_channels": "Channels left out", "dropped_words": "Words left out"},
}


def write_report(folder: Path, facts: Facts, results: Results) -> None:
    tables = results.tables
    colours = colours_of(
        level for name in ("levels", "maps", "saturation") if name in tables for level in tables[name].level
    )
    plots = draw_figures(folder / "figures", tables, colours, facts.simulated)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("unshallow.report", "assets"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["cell"] = _cell
    explorer = _explorer(results.dataset, tables["channels"], colours) if results.has_encoding else None
    if explorer:
        from plotly.offline import get_plotlyjs
    page = environment.get_template("report.html").render(
        facts=facts,
        notices=notices(facts, results),
        findings=findings(facts, results),
        methods=methods_paragraph(facts, results),
        figures=[(plot, _base64((folder / "figures" / f"{plot.name}.svg").read_bytes())) for plot in plots],
        tables={
            section: [(name, title, tables[name]) for name, title in titles.items() if name in tables]
            for section, titles in _TABLES.items()
        },
        most_rows=_MOST_ROWS,
        explorer=explorer,
        plotly=get_plotlyjs() if explorer else "",
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value):
        return "none"
    if isinstance(value, float | np.floating):
        value = float(value)
        return (
            f"{value:,.0f}"
            if value == round(value) or abs(value) >= 1000
            else f"{value:.2f}"
            if abs(value) >= 10
            else f"{value:.3g}"
        )
    return str(value)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _explorer(result: xr.Dataset, table: pd.DataFrame, colours: dict[str, str]) -> dict[str, Any]:
    count = result.sizes["level"]
    chosen = np.sort(np.argsort(-result.z_score.max("level").values)[:_MOST_CHANNELS])
    rows = table.iloc[(chosen[:, None] * count + np.arange(count)).ravel()]
    channels, columns = rows[::count], [name for name in _COLUMNS if name in table]
    located = in_mni(channels).to_numpy()
    curves = result.r.isel(channel=chosen).transpose("channel", "level", "lag").values
    return {
        "levels": result.level.values.tolist(),
        "colours": colours,
        "lags": result.lag.values.tolist(),
        "columns": columns,
        "rows": json.loads(rows[columns].to_json(orient="values", double_precision=5)),
        "places": [
            place if known else None
            for place, known in zip(channels[["x", "y", "z"]].to_numpy(float).round(1).tolist(), located, strict=True)
        ],
        "curves": _base64(np.rint(curves * 10_000).astype("<i2").tobytes()),
        "surface": _surface() if located.any() else None,
        "omitted": result.sizes["channel"] - len(chosen),
    }


def _surface() -> dict[str, str]:
    """The fsaverage5 pial surface that Nilearn ships, in tenths of a millimetre."""
    from nilearn.datasets import load_fsaverage

    left, right = load_fsaverage()["pial"].parts.values()
    points, faces = (
        np.vstack([left.coordinates, right.coordinates]),
        np.vstack([left.faces, right.faces + len(left.coordinates)]),
    )
    return {
        "points": _base64(np.rint(points.T * 10).astype("<i2").tobytes()),
        "faces": _base64(faces.T.astype("<i2").tobytes()),
    }
