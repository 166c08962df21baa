"""The methods paragraph's sentences on the encoding."""

from collections.abc import Iterator

import xarray as xr

from unshallow.analysis.verdicts import Tables
from unshallow.encoding.matched_lags import BRIEF, LASTING, has_time_course
from unshallow.encoding.significance import bonferroni_z
from unshallow.report.facts import Facts
from unshallow.report.wording import counted

_CONTROLS = {
    "random_weights": "One control was the same model with random weights.",
    "shifted_text": "One control moved the features half a story along the words.",
}


def methods(facts: Facts, tables: Tables, result: xr.Dataset) -> Iterator[str]:
    assert facts.encoding
    levels = tables["levels"].iloc[0]
    channels = counted(levels.channels, "simulated channel" if facts.simulated else "channel")
    people, runs = counted(levels.people, "participant"), counted(facts.encoding.runs, "run")
    yield f"We analysed {channels} from {people} in {runs}."
    if "mean" in tables:
        yield "The mean of the participants' standardised responses was analysed as a family of its own."
    yield facts.encoding.description.sentence
    yield _ridge(facts)
    covariates = ", ".join([*facts.settings.encoding.covariates, *facts.encoding.description.covariates])
    covariates = covariates or "no covariates"
    if facts.settings.protocol == "paper":
        yield (
            f"Every model also held {covariates}, whose own R² was subtracted. A channel was responsive if its peak's "
            f"Fisher z against {result.surrogates} row shuffles with refits exceeded "
            f"{bonferroni_z(levels.channels):.2f}."
        )
    else:
        yield (
            f"An intercept for each run, with {covariates}, was projected out of the training and test parts "
            "separately."
        )
        yield from _calibrated_tests(tables, result)
    if "controls" in tables:
        yield from (sentence for name, sentence in _CONTROLS.items() if name in set(tables["controls"].control))
    yield from facts.encoding.control_notes
    if "real_lead_p" in tables.get("controls", ()):
        yield "The real z scores were compared with each control's by a jackknife t test over tenths of the story."
    if "latencies" in tables:
        yield "Latencies are from each fold's curve, on channels that were chosen from the other folds."
    if levels.people > 1:
        yield "Intervals are from 1,000 resamples of participants and then channels, widened as t intervals."
    elif "held_out_curves" in tables:
        yield (
            "Intervals of curves and latencies are from 1,000 resamples of the 5 folds, with their spread doubled "
            "because the folds overlap, and widened as t intervals."
        )
    yield facts.encoding.anatomy


def _ridge(facts: Facts) -> str:
    assert facts.encoding
    encoding = facts.settings.encoding
    folds = f"with a gap of {facts.encoding.gap:g} {facts.encoding.gap_unit}"
    if facts.encoding.by_sentence:
        folds = "of whole sentences"
    reduced = f", reduced to {encoding.components} principal components," if encoding.components else ""
    penalty = "chosen for each channel inside the training part"
    if encoding.penalty:
        penalty = f"fixed at {encoding.penalty:g}"
    elif facts.settings.protocol == "paper":
        penalty = "chosen for each target by 5 resamples of 32-event chunks"
    return (
        f"Ridge regression (Hoerl & Kennard, 1970) predicted the responses from standardised features{reduced} in 5 "
        f"contiguous folds {folds}; the penalty was {penalty}."
    )


def _calibrated_tests(tables: Tables, result: xr.Dataset) -> Iterator[str]:
    if has_time_course(result.lag.values):
        yield (
            "For the tests alone, epochs were whitened and matched to Gaussian responses with standard deviations of "
            f"{1000 * BRIEF:.0f} and {1000 * LASTING:.0f} ms, and the peak over lags was taken."
        )
    elif tables["channels"]["type"].isin(["voxel", "vertex", "region"]).all():
        yield "For the tests alone, each series was whitened by its own autoregressive model of order 2."
    yield (
        "Each channel was tested by the ridge model's score statistic, a sum over pairs of events in different blocks "
        f"that needs no split, against {result.surrogates:,} sign flips (Winkler et al., 2014) of {result.blocks} "
        "blocks. Findings are family-wise at 0.05 within each level, by the step-down maximum statistic (Westfall & "
        "Young, 1993); the tables also give false discovery rates (Benjamini & Hochberg, 1995)."
    )
    if "unique" in result:
        yield (
            "What each level adds to the others was tested and corrected in the same way, after a kernel of the other "
            "levels and of the neighbouring words was removed from its features, and the other levels' held-out "
            "predictions from the responses. Word identity and frequency were held against every level that depends "
            "on context."
        )
    if "across_people" in tables:
        yield (
            "Across people, z scores were limited to 2.5 and summed, and clusters over lags and neighbouring channels "
            "(Maris & Oostenveld, 2007) were tested against the same sign flips."
        )
