"""The paper's group analyses, as it gives them: channels count as independent, and are chosen on the tested data."""

import warnings
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from unshallow.analysis.bootstrap import resampled_sums
from unshallow.analysis.latency import TOP_SHARE


def welch(table: pd.DataFrame, pairs: Sequence[tuple[str, str]], alternative: str) -> pd.DataFrame:
    rows = []
    for level, other in pairs:
        first, second = (table.peak_r[table.level == name].to_numpy(float) for name in (level, other))
        t = p = np.nan
        if min(len(first), len(second)) > 1:
            with warnings.catch_warnings(action="ignore"):  # about samples that barely vary
                t, p = stats.ttest_ind(first, second, equal_var=False, alternative=alternative)
        rows.append((level, other, len(first), len(second), t, p))
    return pd.DataFrame(rows, columns=["level", "versus", "channels", "versus_channels", "t", "p"])


def peaks_by(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Peak r in each cell, with the number of channels and of people behind it."""
    cells = table.groupby(keys, sort=False, as_index=False)
    return cells.agg(
        channels=("peak_r", "size"),
        people=("participant", "nunique"),
        mean_r=("peak_r", "mean"),
        median_r=("peak_r", "median"),
    )


def selected_for_regions(channels: pd.DataFrame) -> pd.DataFrame:
    """Figures 6 and 8 select at an uncorrected two-sided p < 0.05."""
    return channels[channels.z_score.abs() > stats.norm.isf(0.025)]


def top_time_courses(result: xr.Dataset, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Figure 4: the mean curve of the responsive channels among the top tenth by z, and the strongest few singly."""
    means, singles = [], []
    for level in result.level.values:
        own = result.sel(level=level)
        order = np.argsort(-own.z_score.values)[: max(1, round(TOP_SHARE * own.sizes["channel"]))]
        top = own.isel(channel=order[own.responsive.values[order]])
        if not (count := top.sizes["channel"]):
            continue
        r = top.r.values.astype(float)
        low, high = np.quantile(resampled_sums(r, np.zeros(count), seed)[1:] / count, [0.025, 0.975], axis=0)
        q = np.full(r.shape[1], np.nan)
        if count > 1:
            q = stats.false_discovery_control(
                stats.t.sf(r.mean(0) / r.std(0, ddof=1).clip(1e-12) * np.sqrt(count), count - 1)
            )
        means.append(
            pd.DataFrame(
                {
                    "level": level,
                    "lag": own.lag.values,
                    "channels": count,
                    "r": r.mean(0),
                    "low": low,
                    "high": high,
                    "q": q,
                }
            )
        )
        singles += [
            pd.DataFrame({"level": level, "participant": person, "channel": name, "lag": own.lag.values, "r": curve})
            for person, name, curve in zip(top.participant.values[:8], top["name"].values[:8], r, strict=False)
        ]
    if not means:
        return pd.DataFrame(columns=["level", "lag", "channels", "r", "low", "high", "q"]), pd.DataFrame(
            columns=["level", "participant", "channel", "lag", "r"]
        )
    return pd.concat(means, ignore_index=True), pd.concat(singles, ignore_index=True)


def overlap(result: xr.Dataset) -> pd.DataFrame:
    """Figure 7: channels responsive to both of two levels."""
    responsive, levels = result.responsive.values.astype(int), result.level.values
    counts = pd.DataFrame(responsive @ responsive.T, pd.Index(levels, name="level"), pd.Index(levels, name="other"))
    return counts.stack().rename("channels").reset_index()


def lateralisation(channels: pd.DataFrame) -> pd.DataFrame:
    """Table 4: the responsive share of each hemisphere's channels."""
    table = pd.DataFrame({"level": channels.level.unique()})
    for side in ("left", "right"):
        own = channels[channels.hemisphere == side].groupby("level").responsive
        table[side] = table.level.map(own.sum()).fillna(0).astype(int)
        table[f"{side}_share"] = table.level.map(own.mean()).astype(float)
    return table.assign(ratio=table.left_share / table.right_share.where(table.right_share > 0))


def paper_tables(result: xr.Dataset, channels: pd.DataFrame, seed: int) -> dict[str, pd.DataFrame]:
    levels = result.level.values.tolist()
    responsive, selected = channels[channels.responsive], selected_for_regions(channels)
    deepest = levels[levels.index("full") - 1] if "full" in levels else levels[-1]
    tables = {
        "peak_by_level": peaks_by(responsive, ["level"]),
        "adjacent_levels": welch(responsive, list(pairwise(levels)), "two-sided"),
        "peak_by_participant": peaks_by(responsive, ["participant", "level"]),
        "overlap": overlap(result),
    }
    if result.sizes["lag"] > 1:
        tables["time_courses"], tables["top_channels"] = top_time_courses(result, seed)
    if (channels.hemisphere != "").any():
        tables["lateralisation"] = lateralisation(channels)
    if (channels.region != "").any():
        tables["all_regions"] = peaks_by(selected[selected.region != ""], ["region", "level"])
    if (channels.group != "").any():
        tables["region_groups"] = peaks_by(selected[selected.group != ""], ["group", "level"])
        tables["visual_cortex"] = welch(
            selected[selected.group == "visual"], [(deepest, other) for other in levels if other != deepest], "greater"
        )
    return tables
