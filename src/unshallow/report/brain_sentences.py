"""What the report says was found in the recordings."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pandas as pd

from unshallow.analysis.conclusions import has_effect
from unshallow.plotting.model_figures import Tables
from unshallow.report.facts import Facts
from unshallow.report.wording import by_level


def notices(facts: Facts, tables: Tables) -> Iterator[str]:
    if "levels" in tables and facts.settings.protocol == "paper":
        yield (
            "The paper's protocol shuffles rows, which passes too many channels when the noise is slow, most of all "
            "for deep levels."
        )
    if "levels" in tables and tables["levels"].people.iloc[0] == 1:
        yield "There is one participant. The intervals cover that person's channels, and say nothing of other people."


def findings(facts: Facts, tables: Tables) -> Iterator[str]:
    if "levels" not in tables:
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
    indexed = levels.set_index("level")
    responsive = f"responsive for {by_level(indexed.responsive.to_dict())}"
    if "gain" not in levels:
        return responsive
    return f"{responsive}; with a unique gain for {by_level(indexed.unique[indexed.gain.notna()].to_dict())}"


def _level_finding(row: Any, tables: Tables) -> str:
    def among(count: int, people: int) -> str:
        return (
            f"{count:,} of {row.channels:,} channels, in {people} of {row.people} "
            f"{'person' if row.people == 1 else 'people'}"
        )

    name = "The full embedding" if row.level == "full" else row.level[:1].upper() + row.level[1:]
    tested = pd.notna(getattr(row, "gain", None))
    if tested and row.unique:
        found = (
            f"{name} explains activity of its own, beyond the other levels, in {among(row.unique, row.unique_people)}."
        )
        return found + _leading_regions(row.level, tables)
    if not row.responsive:
        return f"{name} predicts no channel of any one person beyond chance."
    caveat = (
        " In none does it add to the other levels, so this is no evidence of activity of its own." if tested else ""
    )
    caveat = caveat or ("" if row.level == "full" else " Whether it adds to other levels was not tested.")
    return f"{name} predicts {among(row.responsive, row.responsive_people)}.{caveat}"


def _leading_regions(level: str, tables: Tables) -> str:
    if "regions" not in tables:
        return ""
    own = tables["regions"][(tables["regions"].level == level) & (tables["regions"]["unique"] > 0)]
    areas = [
        f"{a.area} ({a.unique}, in {a.unique_people} of the {a.people} recorded there)"
        for a in own.nlargest(3, "unique").itertuples()
    ]
    return f" Leading regions: {', '.join(areas)}." if areas else ""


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
    for lower, upper in pairwise(timed):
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
