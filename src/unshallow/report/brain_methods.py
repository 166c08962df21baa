"""The methods paragraph's sentences on the encoding."""

from collections.abc import Iterator

import xarray as xr

from unshallow.encoding.significance import bonferroni_z
from unshallow.plotting.model_figures import Tables
from unshallow.report.facts import Facts


def methods(facts: Facts, tables: Tables, result: xr.Dataset) -> Iterator[str]:
    assert facts.encoding
    encoding, paper = facts.settings.encoding, facts.settings.protocol == "paper"
    levels = tables["levels"].iloc[0]
    yield (
        f"We analysed {levels.channels:,} {'simulated ' * facts.simulated}channels from {levels.people} "
        f"participant(s) in {facts.encoding.runs} run(s)."
    )
    yield facts.encoding.description.sentence
    covariates = [*encoding.covariates, *facts.encoding.description.covariates]
    folds = f"with a gap of {facts.encoding.gap:g} {facts.encoding.gap_unit}"
    if facts.encoding.by_sentence:
        folds = "of whole sentences"
    reduced = f", reduced to {encoding.components} principal components," if encoding.components else ""
    chosen = (
        "for each target by 5 resamples of 32-event chunks" if paper else "for each channel inside the training part"
    )
    penalty = f"fixed at {encoding.penalty:g}" if encoding.penalty else f"chosen {chosen}"
    yield (
        f"Ridge regression predicted the responses from standardised features{reduced} in 5 contiguous folds {folds}; "
        f"the penalty was {penalty}."
    )
    named = ", ".join(covariates) or "no covariates"
    if paper:
        yield (
            f"Every model also held {named}, whose own R² was subtracted. A channel was responsive if its peak's "
            "Fisher z against "
            f"{result.surrogates} row shuffles with refits exceeded {bonferroni_z(levels.channels):.2f}."
        )
    else:
        yield (
            f"An intercept for each run, with {named}, was projected out of the training and test parts separately. "
            "Each channel's peak r was tested against "
            f"{result.surrogates:,} sign flips of {result.blocks} blocks, with step-down family-wise control at 0.05 "
            "within each level."
        )
    if "unique" in result:
        yield (
            "A level's unique gain was the held-out R² of a banded ridge model of all levels less that of the model "
            "without it, at a lag and "
            "penalties chosen in the training part, and was tested by flipping the signs of the blocks' gains."
        )
    yield from facts.encoding.control_notes
    yield f"Intervals are from 1,000 resamples of participants and then channels. {facts.encoding.anatomy}"
