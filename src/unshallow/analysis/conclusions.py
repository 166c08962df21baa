"""What a run concludes, as claims that hold or do not; and two runs side by side."""

from collections.abc import Mapping

import pandas as pd


def has_effect(levels: pd.DataFrame) -> pd.Series:
    """By level: whether any channel shows it. Without that, its latency is the latency of noise."""
    own = levels.set_index("level")
    return own.unique.where(own.gain.notna(), own.responsive) > 0 if "unique" in own else own.responsive > 0


def conclusions(tables: Mapping[str, pd.DataFrame]) -> dict[str, bool]:
    levels, claims = tables["levels"], {}
    for row in levels.itertuples():
        claims[f"{row.level} predicts some channels"] = row.responsive > 0
        if "unique" in levels and pd.notna(row.gain):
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
    return {claim: bool(holds) for claim, holds in claims.items()}


def compare(first: Mapping[str, pd.DataFrame], second: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each claim that either run makes."""
    ours, theirs, words = (conclusions(first), conclusions(second), {True: "yes", False: "no", None: "not tested"})
    rows = [
        (claim, words[ours.get(claim)], words[theirs.get(claim)], bool(ours.get(claim) and theirs.get(claim)))
        for claim in ours | theirs
        if ours.get(claim) or theirs.get(claim)
    ]
    return pd.DataFrame(rows, columns=["claim", "first", "second", "holds_in_both"])


def agreement(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """From two channel tables: for each level, who is responsive where, on the channels that both have."""
    both = first.merge(second, on=["participant", "channel", "level"])
    a, b = both.responsive_x, both.responsive_y
    counts = pd.DataFrame(
        {"level": both.level, "channels": 1, "both": a & b, "first_only": a & ~b, "second_only": b & ~a}
    )
    return counts.groupby("level", sort=False, as_index=False).sum()
