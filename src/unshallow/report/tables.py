"""The tables of the page. Each is held once, as compressed TSV, which the page both shows and offers to save."""

import base64
import gzip
from dataclasses import dataclass

import pandas as pd

from unshallow.analysis.verdicts import Tables
from unshallow.io.writing import table_bytes
from unshallow.report.columns import Column, columns_of

MOST_ROWS = 125_000  # of one table in the page; the files hold them all
_TITLES = {
    "people": {
        "levels": "Levels",
        "measures": "Each measure",
        "across_people": "Tests across people",
        "latencies": "Latencies and their differences",
        "regions": "Channels and people in each region",
        "controls": "Controls",
        "mean": "The participants' mean",
        "held_out_curves": "Curves on held-out channels",
        "shallow_share": "The two shallowest levels beside the full embedding",
    },
    "sweep": {
        "layer_scores": "Brain score by layer",
        "best_layers": "Each channel's best layer",
        "layers": "Every layer's score in each channel",
        "layer_probes": "Probe accuracy of the swept models",
    },
    "paper": {
        "lateralisation": "Table 4. Lateralisation",
        "peak_by_level": "Peak r by level",
        "adjacent_levels": "Welch's tests of adjacent levels",
        "peak_by_participant": "Peak r by participant",
        "time_courses": "Time courses",
        "top_channels": "The strongest channels' curves",
        "dominant": "Each channel's dominant level",
        "region_groups": "Peak r by group of regions",
        "visual_cortex": "Tests in visual cortex",
        "overlap": "Overlap of the levels",
        "all_regions": "Peak r by region",
    },
    "model": {
        "table1_saturation_layers": "Table 1. Saturation layers",
        "table2_reasoning_layers": "Table 2. Layers by reasoning probe",
        "reasoning_differences": "Mean difference between reasoning probes",
        "table3_reasoning_accuracy": "Table 3. Best accuracy",
        "saturation": "Saturation layers, with 95% intervals",
        "retention": "What each embedding keeps of its own and lower levels' tasks",
        "saturation_by_epsilon": "Saturation layers across epsilon",
        "probe_curves": "Probe accuracy by layer",
        "probe_tasks": "Each task's accuracy by layer",
        "probe_sets": "Probe tasks and their bag-of-words baselines",
        "maps": "Residual maps",
        "separation": "Separation of the levels",
        "cross_probing": "Each task probed on each level",
    },
    "dropped": {
        "inputs": "What was used, left out or filled in, for each file",
        "dropped_channels": "Channels left out",
        "dropped_words": "Words left out",
    },
}
_OPEN = ("table1_saturation_layers", "table2_reasoning_layers", "table3_reasoning_accuracy", "saturation", "retention")


@dataclass(frozen=True)
class PageTable:
    name: str
    title: str
    section: str
    is_open: bool
    rows: int  # in the page
    all_rows: int
    columns: list[Column]
    tsv: str  # as `packed` gives it


def packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, 4, mtime=0)).decode()


def page_table(name: str, title: str, section: str, shown: pd.DataFrame, all_rows: int, simulated: bool) -> PageTable:
    if simulated and section != "model":
        shown = shown.assign(simulated=True)
    tsv = packed(table_bytes(shown))
    return PageTable(name, title, section, name in _OPEN, len(shown), all_rows, columns_of(name, shown), tsv)


def page_tables(tables: Tables, simulated: bool) -> list[PageTable]:
    """Every table that has rows, but for the channels. One without a title goes in a section of others."""
    placed = {name: (title, section) for section, titles in _TITLES.items() for name, title in titles.items()}
    for name in tables:
        placed.setdefault(name, (name.replace("_", " ").capitalize(), "others"))
    return [
        page_table(name, title, section, tables[name].head(MOST_ROWS), len(tables[name]), simulated)
        for name, (title, section) in placed.items()
        if name != "channels" and len(tables.get(name, ()))
    ]
