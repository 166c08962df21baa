"""The headings of the page's tables, with their units and meanings. A column that is not listed shows its name."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd


@dataclass(frozen=True)
class Column:
    name: str
    heading: str
    meaning: str
    kind: Literal["text", "number", "flag"]
    tested_by: str | None  # a column that is empty or false in the rows where this one was not tested


_GAIN = "the share of variance that the level explains beyond the others"
_HEADINGS = {
    "peak_r": ("peak r", "The highest held-out correlation over lags."),
    "peak_lag": ("peak lag (s)", "Time from word onset to the peak of r."),
    "z_score": ("z", "How far the channel stands above its surrogates, in their standard deviations."),
    "p": ("p", "Uncorrected."),
    "p_fdr": ("p (FDR)", "Corrected for the false discovery rate within the level."),
    "p_fwer": ("p (family-wise)", "Corrected for the chance of any false positive within the level."),
    "responsive": ("responsive", "Predicted by the level beyond chance, after correction."),
    "unique": ("unique", "The level adds to the other levels, after correction."),
    "unique_gain": ("unique gain", f"{_GAIN.capitalize()}."),
    "unique_lag": ("unique lag (s)", "Time from word onset at which the level adds most."),
    "unique_z_score": ("unique z", "The z of what the level adds."),
    "unique_p": ("unique p", "The test of what the level adds, uncorrected."),
    "unique_p_fdr": ("unique p (FDR)", "That test, corrected for the false discovery rate."),
    "unique_p_fwer": ("unique p (family-wise)", "That test, corrected over the level's channels."),
    "baseline_r": ("baseline r", "Held-out r of the covariates alone, at the peak lag."),
    "total_r": ("total r", "Held-out r of the covariates and the level together, at the peak lag."),
    "r2_gain": ("gain in R²", "What the level adds to the covariates' held-out R²."),
    "ceiling": ("noise ceiling (r)", "The r that a perfect model would reach at the peak lag."),
    "r_over_ceiling": ("r / ceiling", "Peak r as a share of the noise ceiling."),
    "group": ("group", "The paper's group of regions."),
    **{axis: (f"{axis} (mm)", "Position, in the channel's space.") for axis in "xyz"},
    "channels": ("channels", "How many channels the row rests on."),
    "people": ("people", "How many people the row rests on."),
    "responsive_people": ("people, responsive", "People with a responsive channel."),
    "unique_people": ("people, unique", "People with a channel to which the level adds."),
    "responsive_share": ("responsive share", "The share of the channels that are responsive."),
    "mean_peak_r": ("mean peak r", "Over all channels."),
    "gain": ("mean gain", f"Over all channels: {_GAIN}."),
    "low": ("95% low", "The lower end of the 95% interval."),
    "high": ("95% high", "The upper end of the 95% interval."),
    "real_lead": ("real lead (z)", "How far the real features' z lies above this control's."),
    "real_lead_p": ("real lead p", "The one-sided test that the real features do better than this control."),
    "lag": ("lag (s)", "Time from word onset."),
    "onset": ("onset (s)", "When the word starts."),
    "q": ("q", "The p of r above 0, corrected for the false discovery rate over lags."),
    "layer": ("layer", "Layer 0 is the input embedding."),
    "depth": ("depth", "The layer as a share of the model's depth."),
    "held_out_r": ("held-out r", "At the layer and lag that the other folds choose."),
    "responsive_layers": ("responsive layers", "How many layers predict the channel."),
    "bag_of_words": ("bag of words", "The accuracy of a probe on word counts alone."),
    "held_out_r2": ("held-out R²", "The share of the state's variance that the map predicts."),
}
_IN_ONE_TABLE = {
    "latencies": {
        "measure": ("measure", "The time of the peak, or the time that halves the area above half of the peak."),
        "minus": ("minus", "If given, the row is the difference between the two levels."),
        "estimate": ("time (s)", "From word onset."),
        "low": ("95% low (s)", _HEADINGS["low"][1]),
        "high": ("95% high (s)", _HEADINGS["high"][1]),
    },
    "across_people": {
        "z": ("z", "The people's combined z at the best lag."),
        "start": ("start (s)", "When the cluster begins at this place."),
        "stop": ("stop (s)", "When the cluster ends at this place."),
        "p_fwer": ("p (family-wise)", "Of the strongest cluster that reaches the place."),
    },
    "layer_scores": {"score": ("brain score (r)", "The mean held-out r over all channels.")},
}


def columns_of(name: str, table: pd.DataFrame) -> list[Column]:
    known = _HEADINGS | _IN_ONE_TABLE.get(name, {})
    columns = []
    for column, values in table.items():
        label = str(column)
        heading, meaning = known.get(label) or _described(label)
        columns.append(Column(label, heading, meaning, _kind(values), _tested_by(label, table)))
    return columns


def _described(name: str) -> tuple[str, str]:
    stem, _, end = name.rpartition("_")
    if stem and end in ("low", "high"):
        return f"{stem.replace('_', ' ')}, {_HEADINGS[end][0]}", _HEADINGS[end][1]
    return name.replace("_", " "), ""


def _kind(values: pd.Series) -> Literal["text", "number", "flag"]:
    if pd.api.types.infer_dtype(values) == "boolean":
        return "flag"
    return "number" if pd.api.types.is_numeric_dtype(values) else "text"


def _tested_by(name: str, table: pd.DataFrame) -> str | None:
    if name.startswith(("unique", "gain")) and name != "unique_tested":
        return next((column for column in ("unique_p", "unique_tested", "gain") if column in table), None)
    return name if name in ("t", "p", "q", "real_lead", "real_lead_p") else None
