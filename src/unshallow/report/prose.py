"""The findings and the methods, in words, from a run's tables and settings."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import xarray as xr

from unshallow.analysis.conclusions import has_effect
from unshallow.encoding.significance import bonferroni_z
from unshallow.report.facts import Facts
from unshallow.report.model_figures import Tables
from unshallow.version import __version__


def _layers(layers: dict[str, Any]) -> str:
    return ", ".join(f"{level} {layer}" for level, layer in layers.items())


def notices(facts: Facts, tables: Tables) -> Iterator[str]:
    if facts.simulated:
        yield "The recordings are simulated. Nothing here is a finding about a brain."
    found = f"The probes found no hierarchy: {'; '.join(facts.faults)}." if facts.faults else ""
    if pinned := facts.settings["layers"]:
        if "saturation" in tables and not found:
            found = (
                "The probes saturate at "
                f"{_layers(tables['saturation'].set_index('level').layer.astype(int).to_dict())}."
            )
        yield (
            f"The layers are pinned ({_layers(pinned)}), so a level's name is only a label for its layer. "
            f"{found or 'No probe was run.'}"
        )
    elif found:
        yield f"{found} The run stopped here. To go on, pin layers under [layers] in the study file."
    if "levels" in tables and facts.settings["protocol"] == "paper":
        yield (
            "The paper's protocol shuffles rows, which passes too many channels when the noise is slow, most of all "
            "for deep levels."
        )
    if "levels" in tables and tables["levels"].people.iloc[0] == 1:
        yield "There is one participant. The intervals cover that person's channels, and say nothing of other people."


def findings(facts: Facts, tables: Tables) -> Iterator[str]:
    if "levels" not in tables:
        yield from _probe_findings(tables)
        return
    for name, own in tables["mean"].groupby("control", sort=False) if "mean" in tables else ():
        yield f"{_under(str(name))} the participants' mean, of {own.channels.iloc[0]:,} channels: {_counts(own)}."
    for row in tables["levels"].itertuples():
        yield _level_finding(row, tables)
    if "latencies" in tables:
        yield from _latency_findings(tables)
    for row in tables["shallow_share"].dropna().itertuples() if "shallow_share" in tables else ():
        yield (
            f"Together, {row.levels} reach {row.estimate:.0%} ({row.low:.0%} to {row.high:.0%}) of the full "
            f"embedding's held-out R², on the {row.channels:,} channels that it predicts."
        )
    for name, own in tables["controls"].groupby("control", sort=False) if "controls" in tables else ():
        if name != "real":
            yield f"{_under(str(name))} individuals: {_counts(own)}."
    if "ceiling" not in tables["channels"]:
        yield "Noise ceiling: none. It needs a story heard twice, or channels that people share."


def _under(control: str) -> str:
    return "In" if control == "real" else f"Under the control “{control.replace('_', ' ')}”, in"


def _counts(levels: pd.DataFrame) -> str:
    by_level = levels.set_index("level")
    responsive = f"responsive for {_layers(by_level.responsive.to_dict())}"
    if "gain" not in levels:
        return responsive
    return f"{responsive}; with a unique gain for {_layers(by_level.unique[by_level.gain.notna()].to_dict())}"


def _level_finding(row: Any, tables: Tables) -> str:
    def among(count: int, people: int) -> str:
        return (
            f"{count:,} of {row.channels:,} channels, in {people} of {row.people} "
            f"{'person' if row.people == 1 else 'people'}"
        )

    name = "The full embedding" if row.level == "full" else row.level[:1].upper() + row.level[1:]
    tested = pd.notna(getattr(row, "gain", None))
    if tested and row.unique:
        where = ""
        if "regions" in tables and len(
            areas := tables["regions"].query("level == @row.level and unique > 0").nlargest(3, "unique")
        ):
            where = (
                " Most are in "
                + ", ".join(
                    f"{a.area} ({a.unique}, from {a.unique_people} of the {a.people} recorded there)"
                    for a in areas.itertuples()
                )
                + "."
            )
        return (
            f"{name} explains activity of its own, beyond the other levels, in "
            f"{among(row.unique, row.unique_people)}.{where}"
        )
    if not row.responsive:
        return f"{name} predicts no channel of any one person beyond chance."
    caveat = (
        " In none does it add to the other levels, so this is no evidence of activity of its own." if tested else ""
    )
    caveat = caveat or ("" if row.level == "full" else " Whether it adds to other levels was not tested.")
    return f"{name} predicts {among(row.responsive, row.responsive_people)}.{caveat}"


def _latency_findings(tables: Tables) -> Iterator[str]:
    def span(row: Any, sign: int = 1) -> str:
        low, high = sorted([sign * 1000 * row.low, sign * 1000 * row.high])
        return f"{sign * 1000 * row.estimate:.0f} ms ({low:.0f} to {high:.0f})"

    shown = [level for level, effect in has_effect(tables["levels"]).items() if effect and level != "full"]
    peaks = tables["latencies"].query("measure == 'peak'").dropna().set_index(["level", "minus"])
    if timed := [level for level in shown if (level, "") in peaks.index]:
        yield (
            "Peaks, from word onset, with 95% intervals: "
            + "; ".join(f"{level} {span(peaks.loc[level, ''])}" for level in timed)
            + "."
        )
    steps = []
    for lower, upper in zip(timed, timed[1:], strict=False):  # noqa: RUF007
        if (upper, lower) in peaks.index:
            row = peaks.loc[upper, lower]
            if row.low > 0 or row.high < 0:
                steps.append(
                    f"{upper} peaks {span(row, 1 if row.low > 0 else -1)} {'after' if row.low > 0 else 'before'} "
                    f"{lower}"
                )
            else:
                steps.append(f"the data cannot order {lower} and {upper}")
    if steps:
        yield f"In order: {'; '.join(steps)}."


def _probe_findings(tables: Tables) -> Iterator[str]:
    for model, own in tables["saturation"].groupby("model", sort=False) if "saturation" in tables else ():
        parts = [
            f"{row.level} saturates at layer {row.layer:.0f} ({row.low:.0f} to {row.high:.0f})"
            if row.above_chance
            else f"{row.level} is at chance"
            for row in own.itertuples()
        ]
        yield f"In {model}, {'; '.join(parts)}."


def methods(facts: Facts, tables: Tables, result: xr.Dataset | None) -> str:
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
            f"{'pinned' if settings['layers'] else 'the saturation'} layers: {_layers(facts.layers)}."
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
