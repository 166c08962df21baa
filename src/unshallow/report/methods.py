"""The methods paragraph, from the settings that a run used."""

from collections.abc import Iterator

import xarray as xr

from unshallow.encoding.significance import bonferroni_z
from unshallow.plotting.model_figures import Tables
from unshallow.report.facts import Facts
from unshallow.report.findings import by_level
from unshallow.version import __version__


def methods_paragraph(facts: Facts, tables: Tables, result: xr.Dataset | None) -> str:
    parts = [
        f"We used Unshallow {__version__}, which implements the residual disentanglement of He et al. (2025), with "
        f"seed {facts.settings['seed']}."
    ]
    parts += _model_methods(facts, tables)
    parts += _encoding_methods(facts, tables, result) if result is not None else []
    return " ".join(parts)


def _model_methods(facts: Facts, tables: Tables) -> Iterator[str]:
    settings, corpus = facts.settings, facts.corpus
    if "saturation" in tables:
        sets = ", ".join(
            f"{row.level}: {row.set}, {row.sentences:,} sentences"
            for row in tables["saturation"].drop_duplicates("level").itertuples()
        )
        yield (
            "Each layer's last-token state was probed by L2 logistic regression (penalty "
            f"{settings['probing']['penalty']:g}) in 5 folds that "
            f"kept pairs together ({sets}). A level saturates at the first layer that no later one beats by "
            f"{settings['probing']['epsilon']:g} in normalised accuracy."
        )
    if corpus:
        model = settings["model"]
        yield (
            f"States came from {model['name']} (revision {str(facts.revision)[:12]}) at "
            f"{'pinned' if settings['layers'] else 'the saturation'} layers: {by_level(facts.layers)}."
        )
        below = "the level below" if settings["corpus"]["regress_on"] == "previous" else "all lower levels"
        yield (
            f"Each level's embedding was its state less a ridge prediction from {below}, fitted on "
            f"{corpus['tokens']:,} corpus tokens "
            f"({'exact' if corpus['exact'] else 'strided'} windows; the stimulus "
            f"{'included' if corpus['with_stimulus'] else 'excluded'}) with the "
            "penalty chosen by 4 folds. A word's vector was the mean over its tokens, each read in a window of "
            f"{model['context']} tokens."
        )


def _encoding_methods(facts: Facts, tables: Tables, result: xr.Dataset) -> Iterator[str]:
    encoding, kind, paper = (facts.settings["encoding"], facts.encoding["kind"], facts.settings["protocol"] == "paper")
    first, levels = facts.settings["recordings"][0], tables["levels"].iloc[0]
    yield (
        f"We analysed {levels.channels:,} {'simulated ' * facts.simulated}channels from {levels.people} "
        f"participant(s) in {facts.encoding['runs']} run(s)."
    )
    covariates = list(encoding["covariates"])
    if kind == "electrophysiology":
        band = first["band"] and (
            "high-gamma (70 to 200 Hz)" if first["band"] == "high-gamma" else "{:g} to {:g} Hz".format(*first["band"])
        )
        yield (
            f"The {f'{band} envelope' if band else 'signal'} was low-passed and cut from {encoding['window'][0]:g} to "
            f"{encoding['window'][1]:g} s around each word's onset, at {encoding['rate']:g} Hz."
        )
        counts = (
            [f"word counts over the last {' and '.join(f'{s:g}' for s in encoding['trailing_counts'])} s"]
            if encoding["trailing_counts"]
            else []
        )
        covariates += (
            (counts or ["word rate", "syllable rate"])
            if paper
            else ["word duration", "syllable rate", "binned onset counts", "slow drift", *counts]
        )
    elif kind == "fmri":
        route = (
            f"delays of {', '.join(f'{d:g}' for d in first['delays'])} s"
            if first["delays"]
            else "Glover's haemodynamic response"
        )
        yield f"Word vectors were carried onto volumes (repetition time {first['repetition_time']:g} s) by {route}."
        covariates += [
            "word rate",
            "syllable rate",
            *["word duration"] * (not paper),
            "slow drift",
            *["the confounds"] * bool(first["confounds"]),
        ]
    folds = (
        "of whole sentences"
        if facts.encoding["sentences"]
        else f"with a gap of {facts.encoding['gap']:g} {'words' if kind == 'per-word' else 's'}"
    )
    reduced = f", reduced to {encoding['components']} principal components," if encoding["components"] else ""
    chosen = (
        "for each target by 5 resamples of 32-event chunks" if paper else "for each channel inside the training part"
    )
    penalty = f"fixed at {encoding['penalty']:g}" if encoding["penalty"] else f"chosen {chosen}"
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
    if facts.other_layers:
        yield f"The control with other layers used layers {', '.join(map(str, facts.other_layers))}."
    yield f"Intervals are from 1,000 resamples of participants and then channels. {facts.anatomy}"
