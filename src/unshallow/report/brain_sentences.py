"""What the report says was found in the recordings."""

from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from unshallow.analysis.conclusions import has_effect
from unshallow.analysis.levels import own_activity_tested
from unshallow.analysis.verdicts import Tables
from unshallow.encoding.significance import ALPHA
from unshallow.errors import listing
from unshallow.features.space import FULL
from unshallow.report.facts import Facts
from unshallow.report.wording import by_level


def notices(facts: Facts, tables: Tables) -> Iterator[str]:
    if "levels" in tables and facts.settings.protocol == "paper":
        yield (
            "The paper's protocol shuffles rows, which passes too many channels when the noise is slow, most of all "
            "for deep levels."
        )
    if "levels" in tables and tables["levels"].people.iloc[0] == 1:
        yield (
            "There is one participant, so nothing here speaks for other people. The intervals of curves and latencies "
            "are over the story's folds. Mean gains and shares have none, since a person's channels are correlated."
        )


def findings(facts: Facts, tables: Tables) -> Iterator[str]:
    if "levels" not in tables:
        return
    if "mean" in tables:
        yield from _mean_findings(tables["mean"])
    tested = own_activity_tested(tables["levels"])
    for level, row in tables["levels"].set_index("level").iterrows():
        yield _level_finding(str(level), row, tested[level], tables)
    if "across_people" in tables:
        yield from _findings_across_people(tables["across_people"])
    if "latencies" in tables:
        yield from _latency_findings(tables)
    if "shallow_share" in tables:
        yield from _share_findings(tables["shallow_share"])
    if "controls" in tables:
        for name, own in tables["controls"].query("control != 'real'").groupby("control", sort=False):
            yield f"Under the control {_quoted(name)}, in individuals: {_counts(own)}."
    if "ceiling" not in tables["channels"]:
        yield "Noise ceiling: none. It needs a story heard twice, or channels that people share."


def _quoted(control: object) -> str:
    return f"“{str(control).replace('_', ' ')}”"


def _subject(level: str) -> str:
    return "The full embedding" if level == FULL else level[:1].upper() + level[1:]


def _counts(levels: pd.DataFrame) -> str:
    indexed = levels.set_index("level")
    responsive = f"responsive for {by_level(indexed.responsive.to_dict())}"
    if "unique" not in levels:
        return responsive
    unique = indexed["unique"][own_activity_tested(levels)]
    return f"{responsive}; with a unique gain for {by_level(unique.to_dict())}"


def _mean_findings(means: pd.DataFrame) -> Iterator[str]:
    for name, own in means.groupby("control", sort=False):
        where = "In" if name == "real" else f"Under the control {_quoted(name)}, in"
        sentence = f"{where} the participants' mean, of {own.channels.iloc[0]:,} channels: {_counts(own)}."
        if name != "real" and "real_lead_p" in own:
            better = own.level[own.real_lead_p <= ALPHA]
            sentence += f" The real features do better for {listing(better) if len(better) else 'no level'}."
        yield sentence


def _level_finding(level: str, row: pd.Series, tested: bool, tables: Tables) -> str:
    def among(finding: str) -> str:
        where = f"{row[finding]:,} of {row.channels:,} channels"
        if row.people > 1:
            where += f", in {row[f'{finding}_people']} of {row.people} people"
        if "measures" not in tables:
            return where
        own = tables["measures"][(tables["measures"].level == level) & (tables["measures"][finding] > 0)]
        return f"{where} ({listing(own.measure)})"

    name = _subject(level)
    # Responses that are given for each word may be reading times, which are no activity.
    explained = "variance" if (tables["channels"]["type"] == "measure").any() else "activity"
    beaten, unbeaten = _controls_of(level, tables)
    doubt = f", but is not shown to do better than the control {unbeaten}. Do not read it as a finding about {level}."
    support = f" It does better than the control {beaten}." if beaten else ""
    if tested and row["unique"]:
        if unbeaten:
            return f"{name} adds to the other levels in {among('unique')}{doubt}"
        found = f"{name} explains {explained} of its own, beyond the other levels, in {among('unique')}."
        return found + support + _leading_regions(level, tables)
    if not row.responsive:
        return f"{name} predicts no channel of any one person beyond chance."
    found = f"{name} predicts {among('responsive')}"
    if tested:
        return f"{found}. In none does it add to the other levels, so this is no evidence of {explained} of its own."
    if unbeaten:
        return found + doubt
    return f"{found}.{support}" + ("" if level == FULL else " Whether it adds to other levels was not tested.")


def _controls_of(level: str, tables: Tables) -> tuple[str, str]:
    """The controls that the real level does better than, and the others, each with its p."""
    if "real_lead_p" not in tables.get("controls", ()):
        return "", ""
    own = tables["controls"][tables["controls"].level == level].dropna(subset="real_lead_p")
    named = pd.Series([f"{_quoted(row.control)} (p = {row.real_lead_p:.2g})" for row in own.itertuples()], own.index)
    beaten = own.real_lead_p <= ALPHA
    return " and ".join(named[beaten]), " or ".join(named[~beaten])


def _leading_regions(level: str, tables: Tables) -> str:
    if "regions" not in tables:
        return ""
    own = tables["regions"][(tables["regions"].level == level) & (tables["regions"]["unique"] > 0)]
    areas = [
        f"{area.area} ({area.unique}, in {area.unique_people} of the {area.people} recorded there)"
        for area in own.nlargest(3, "unique").itertuples()
    ]
    return f" Leading regions: {', '.join(areas)}." if areas else ""


def _findings_across_people(table: pd.DataFrame) -> Iterator[str]:
    """A level's own activity where that was tested, and else its responsiveness."""
    for level, own in table.groupby("level", sort=False):
        unique = own[own.test == "unique"]
        places = unique if len(unique) else own
        found = places[places.p_fwer <= ALPHA].sort_values("z", ascending=False)
        name = _subject(str(level))
        if len(found):
            claim = "adds to the other levels" if len(unique) else "predicts the responses"
            yield (
                f"Across people: {name} {claim} in clusters that reach {len(found):,} of {len(places):,} shared "
                f"channels or regions, most clearly {listing(found.place[:3])} "
                f"(corrected p = {found.p_fwer.min():.2g})."
            )
    if not (table.p_fwer <= ALPHA).any():
        yield "Across people, no level shows in any shared channel or region."


def _share_findings(shares: pd.DataFrame) -> Iterator[str]:
    for _, row in shares.iterrows():
        where = f"on the {row.channels:,} {'channel' if row.channels == 1 else 'channels'} that it predicts"
        if pd.notna(row.get("measure")) and row.measure:
            where += f" ({row.measure})"
        if pd.notna(row.estimate):
            interval = f" ({row.low:.0%} to {min(row.high, 1):.0%})" if pd.notna(row.low) else ""
            share = f"{row.estimate:.0%}{interval}"
            yield f"Together, {row.levels} reach {share} of the full embedding's held-out R², {where}."
        elif row.get("shallow_r2", 0) > max(row.get("full_r2", 0), 0):
            yield f"Together, {row.levels} predict at least as well as the full embedding, {where}."


def _milliseconds(row: pd.Series, sign: int = 1) -> str:
    estimate = f"{sign * 1000 * row.estimate:.0f} ms"
    if pd.isna(row.low):
        return f"{estimate} (too little data for an interval)"
    low, high = sorted([sign * 1000 * row.low, sign * 1000 * row.high])
    return f"{estimate} ({low:.0f} to {high:.0f})"


def _latency_findings(tables: Tables) -> Iterator[str]:
    shown = [level for level, effect in has_effect(tables["levels"]).items() if effect and level != FULL]
    table = tables["latencies"].query("measure == 'peak'").dropna(subset="estimate")
    peaks = {(row.level, row.minus): row for _, row in table.iterrows()}
    timed = [level for level in shown if (level, "") in peaks]
    if timed:
        each = "; ".join(f"{level} {_milliseconds(peaks[level, ''])}" for level in timed)
        yield f"Peaks, from word onset, with 95% intervals: {each}."
    steps = []
    for lower, upper in pairwise(timed):
        row = peaks[upper, lower]
        if row.low > 0:
            steps.append(f"{upper} peaks {_milliseconds(row)} after {lower}")
        elif row.high < 0:
            steps.append(f"{upper} peaks {_milliseconds(row, -1)} before {lower}")
        else:
            steps.append(f"the data cannot order {lower} and {upper}")
    if steps:
        yield f"In order: {'; '.join(steps)}."
