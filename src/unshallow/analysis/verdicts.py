"""Each level's verdict, size, place and time in a few words, for the top of a report or a notebook."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from unshallow.analysis.channels import areas
from unshallow.analysis.levels import own_activity_tested
from unshallow.encoding.significance import ALPHA
from unshallow.errors import listing
from unshallow.features.space import FULL
from unshallow.recordings.header import INTRACRANIAL, SCALP

Tables = Mapping[str, pd.DataFrame]
MOST_NAMED = 12  # with more channels than this, they are counted and not named


@dataclass(frozen=True)
class Verdict:
    """`strength` is "unique", "responsive", "doubtful" (no better than a control) or "none"."""

    text: str
    strength: str


def individuals_of(tables: Tables) -> pd.DataFrame:
    """The channel table without the participants' mean, which comes last."""
    channels = tables["channels"]
    people = channels.participant.unique()[: tables["levels"].people.iloc[0]]
    return channels[channels.participant.isin(people)]


def decisive_tests(tables: Tables) -> dict[str, str]:
    """For each level, the column that its findings rest on: "unique" where that was tested, else "responsive"."""
    tested = own_activity_tested(tables["levels"])
    return {level: "unique" if tested[level] else "responsive" for level in tables["levels"].level}


def with_findings(tables: Tables) -> pd.DataFrame:
    """The individuals' channels, with `found`: whether each passes its level's decisive test."""
    channels = individuals_of(tables)
    by_unique = channels.level.map(decisive_tests(tables)) == "unique"
    return channels.assign(found=channels.responsive.mask(by_unique, channels.get("unique", False)))


def has_named_channels(channels: pd.DataFrame) -> bool:
    """Whether there are few channels, whose names mean the same in everyone."""
    return (
        channels.channel.nunique() <= MOST_NAMED and not channels["type"].isin([*INTRACRANIAL, "voxel", "vertex"]).any()
    )


def verdict_of(level: str, tables: Tables) -> Verdict:
    """The strongest claim that the level's tests allow."""
    decisive = decisive_tests(tables)[level]
    for test in dict.fromkeys([decisive, "responsive"]):
        source = _source_of(level, test, tables)
        if source is None:
            continue
        if test != decisive:
            return Verdict(f"Predicts{source.phrase}, but is not shown to add to the others", "responsive")
        claim = "Adds to the other levels" if test == "unique" else "Predicts"
        if _matched_by_a_control(level, test, tables.get(source.control_table)):
            return Verdict(f"{claim}{source.phrase}, but is not shown to beat a control", "doubtful")
        return Verdict(claim + source.phrase, test)
    if tables["channels"].p.isna().all():
        return Verdict("Not tested", "none")
    return Verdict("Not found", "none")


@dataclass(frozen=True)
class _Source:
    phrase: str
    control_table: str


def _source_of(level: str, test: str, tables: Tables) -> _Source | None:
    """Where the level passes the test: in single people if there, else across people, else in their mean."""
    if _row(tables["levels"], level)[test] > 0:
        return _Source("", "controls")
    if (_across_people(level, test, tables).p_fwer <= ALPHA).any():
        return _Source(" across people", "controls")
    if "mean" in tables and _row(tables["mean"].query("control == 'real'"), level)[test] > 0:
        return _Source(" in the participants' mean", "mean")
    return None


def _row(table: pd.DataFrame, level: str) -> pd.Series:
    return table[table.level == level].iloc[0]


def _across_people(level: str, test: str, tables: Tables) -> pd.DataFrame:
    table = tables.get("across_people", pd.DataFrame(columns=["level", "test", "place", "z", "p_fwer"]))
    return table[(table.level == level) & (table.test == test)]


def _matched_by_a_control(level: str, test: str, table: pd.DataFrame | None) -> bool:
    if table is None:
        return False
    own = table[table.level == level]
    real, controls = own[own.control == "real"].iloc[0], own[own.control != "real"]
    if "real_lead_p" in own:
        return bool((controls.real_lead_p > ALPHA).any())
    return any(row[test] >= real[test] and not _is_unchanged(row, real) for _, row in controls.iterrows())


def _is_unchanged(control: pd.Series, real: pd.Series) -> bool:
    """Whether a control has left a level's features as they are, as other layers leave the lexicon."""
    if "real_lead_p" in control:
        return bool(pd.isna(control.real_lead_p))
    return bool(abs(control.mean_peak_r - real.mean_peak_r) <= 1e-5)


def verdict_table(tables: Tables) -> pd.DataFrame:
    """A row of text for each level. A column that would be empty is left out."""
    channels, tests = with_findings(tables), decisive_tests(tables)
    rows = {}
    for level, test in tests.items():
        own = channels[channels.level == level]
        found = own[own.found]
        rows[level] = {
            "Verdict": verdict_of(level, tables).text,
            "Channels": _count(own, test),
            "Across people": _count_across_people(level, test, tables),
            "In the mean": _count_in_mean(level, test, tables),
            "Size": _size(found, test),
            "Where": _place(found, channels),
            "When": _time(level, tables) if len(found) else "",
            **_controls(level, test, tables),
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("Level")
    return table.loc[:, (table != "").any()]


def _count(own: pd.DataFrame, test: str) -> str:
    if own.p.isna().all():
        return ""
    text = f"{own.found.sum():,} of {len(own):,} {test}"
    people = own.participant.nunique()
    if people > 1 and own.found.any():
        text += f", in {own.participant[own.found].nunique()} of {people} people"
    if test == "unique" and not own.found.any() and own.responsive.any():
        text += f"; {own.responsive.sum():,} responsive"
    return text


def _count_across_people(level: str, test: str, tables: Tables) -> str:
    places = _across_people(level, test, tables)
    return f"{(places.p_fwer <= ALPHA).sum():,} of {len(places):,} places" if len(places) else ""


def _count_in_mean(level: str, test: str, tables: Tables) -> str:
    if "mean" not in tables:
        return ""
    row = _row(tables["mean"].query("control == 'real'"), level)
    return f"{row[test]:,} of {row.channels:,} {test}"


def _size(found: pd.DataFrame, test: str) -> str:
    """The median over the channels that were found. Different measures have a range, since they cannot be pooled."""
    if found.empty:
        return ""
    if (found["type"] == "measure").any() and found.channel.nunique() > 1:
        return f"r {found.peak_r.min():.2f} to {found.peak_r.max():.2f}"
    size = f"r {found.peak_r.median():.2f}"
    if test == "unique":
        size += f", gain {found.unique_gain.median():.2g}"
    return size


def _place(found: pd.DataFrame, channels: pd.DataFrame) -> str:
    """The commonest names where people share them; else regions, hemispheres, or the strongest channels."""
    strongest_first = found.sort_values("peak_r", ascending=False)
    if has_named_channels(channels) or channels["type"].isin([*SCALP, "region"]).all():
        people_by_name = strongest_first.channel.value_counts(sort=False)
        return listing(people_by_name.sort_values(ascending=False, kind="stable").index, 3)
    for places in (areas(found), found.hemisphere.replace({"left": "left hemisphere", "right": "right hemisphere"})):
        if (places != "").any():
            counts = places[places != ""].value_counts()
            if (places == "").any():
                counts["unlabelled"] = (places == "").sum()
            return listing([f"{name} ({count:,})" for name, count in counts.items()], 2)
    if channels.participant.nunique() == 1:
        return listing(strongest_first.channel, 2)
    return listing(strongest_first.participant + " " + strongest_first.channel, 2)


def _time(level: str, tables: Tables) -> str:
    if "latencies" not in tables:
        return ""
    row = _row(tables["latencies"].query("measure == 'peak' and minus == ''"), level)
    if pd.isna(row.estimate):
        return ""
    if pd.isna(row.low):
        return f"{1000 * row.estimate:z.0f} ms"
    return f"{1000 * row.estimate:z.0f} ms ({1000 * row.low:z.0f} to {1000 * row.high:z.0f})"


def _controls(level: str, test: str, tables: Tables) -> dict[str, str]:
    if "controls" not in tables:
        return {}
    cells, real = {}, _row(tables["controls"].query("control == 'real'"), level)
    for _, row in tables["controls"].query("control != 'real' and level == @level").iterrows():
        cell = f"{row[test]:,}"
        if _is_unchanged(row, real):
            cell = "unchanged"
        elif "real_lead_p" in row:
            cell += " (p < 0.001)" if row.real_lead_p < 0.001 else f" (p = {row.real_lead_p:.2g})"
        cells[f"Control: {row.control.replace('_', ' ')}"] = cell
    return cells


def leading_levels(tables: Tables) -> pd.DataFrame:
    """For each channel with a finding, the row of the level that adds most, or else has the highest z."""
    found = with_findings(tables).query("found")
    if len(tables["levels"]) > 1:
        found = found[found.level != FULL]
    ranked = found.sort_values([name for name in ("unique_gain", "z_score") if name in found], ascending=False)
    return ranked.drop_duplicates(["participant", "channel"])
