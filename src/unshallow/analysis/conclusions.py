"""What a run concludes, as claims that hold or do not; and two runs side by side."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from unshallow.analysis.channels import areas
from unshallow.analysis.levels import own_activity_tested
from unshallow.encoding.significance import ALPHA

_LEAST_OVERLAP = 0.5


def has_effect(levels: pd.DataFrame) -> pd.Series:
    """By level: whether any channel shows it. Without that, its latency is the latency of noise."""
    own = levels.set_index("level")
    if "unique" not in own:
        return own.responsive > 0
    return own["unique"].where(own_activity_tested(levels), own.responsive) > 0


def conclusions(tables: Mapping[str, pd.DataFrame]) -> dict[str, bool]:
    levels, claims = tables["levels"], {}
    tested = own_activity_tested(levels)
    for row in levels.itertuples():
        claims[f"{row.level} predicts some channels"] = row.responsive > 0
        if tested[row.level]:
            claims[f"{row.level} explains activity of its own"] = row.unique > 0
    if "latencies" in tables:
        shown, differences = (has_effect(levels), tables["latencies"].query("measure == 'peak' and minus != ''"))
        for row in differences.itertuples():
            both = shown[row.level] and shown[row.minus]
            claims[f"{row.level} peaks later than {row.minus}"] = both and row.low > 0
            claims[f"{row.level} peaks earlier than {row.minus}"] = both and row.high < 0
    if "regions" in tables:
        claims |= {
            f"{row.level} predicts channels in {row.area}": row.responsive > 0 for row in tables["regions"].itertuples()
        }
    if "real_lead_p" in tables.get("controls", ()):
        for row in tables["controls"].dropna(subset="real_lead_p").itertuples():
            claims[f"{row.level} does better than the control {row.control}"] = row.real_lead_p <= ALPHA
    return {claim: bool(holds) for claim, holds in claims.items()}


def compare_claims(first: Mapping[str, pd.DataFrame], second: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each claim that either run makes.

    `overlap` is the share of the channels behind a claim in either run that are behind it in both, among those that
    both runs have. A claim that the runs make of mostly different channels does not hold in both.
    """
    ours, theirs = conclusions(first), conclusions(second)
    shared = _labels(first["channels"]) & _labels(second["channels"])
    our_channels, their_channels = _channels_behind(first["channels"]), _channels_behind(second["channels"])
    words, rows = {True: "yes", False: "no", None: "not tested"}, []
    for claim in ours | theirs:
        if not ours.get(claim) and not theirs.get(claim):
            continue
        a, b = our_channels.get(claim, set()) & shared, their_channels.get(claim, set()) & shared
        overlap = len(a & b) / len(a | b) if a | b else np.nan
        holds = bool(ours.get(claim) and theirs.get(claim)) and not overlap < _LEAST_OVERLAP
        rows.append((claim, words[ours.get(claim)], words[theirs.get(claim)], overlap, holds))
    return pd.DataFrame(rows, columns=["claim", "first", "second", "overlap", "holds_in_both"])


def _labels(channels: pd.DataFrame) -> set[tuple[str, str]]:
    return set(zip(channels.participant, channels.channel, strict=True))


def _channels_behind(channels: pd.DataFrame) -> dict[str, set[tuple[str, str]]]:
    """For each claim about channels, those of which it is true."""
    behind = {}
    for level, own in channels.groupby("level"):
        responsive = own[own.responsive]
        behind[f"{level} predicts some channels"] = _labels(responsive)
        if "unique" in own:
            behind[f"{level} explains activity of its own"] = _labels(own[own["unique"]])
        for area, there in responsive.groupby(areas(responsive)):
            behind[f"{level} predicts channels in {area}"] = _labels(there)
    return behind


def agreement(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """From two channel tables: for each level, who is responsive where, on the channels that both have."""
    both = first.merge(second, on=["participant", "channel", "level"])
    a, b = both.responsive_x, both.responsive_y
    counts = pd.DataFrame(
        {"level": both.level, "channels": 1, "both": a & b, "first_only": a & ~b, "second_only": b & ~a}
    )
    return counts.groupby("level", sort=False, as_index=False).sum()
