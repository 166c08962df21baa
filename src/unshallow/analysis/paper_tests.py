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
from unshallow.features.space import FULL

_SINGLES = 8  # channels whose own curves Figure 4 shows


def welch(table: pd.DataFrame, pairs: Sequence[tuple[str, str]], alternative: str) -> pd.DataFrame:
    """Welch's test of the channels' peak r, for each pair of levels."""
    rows = []
    for level, other in pairs:
        first = table.peak_r[table.level == level].to_numpy(float)
        second = table.peak_r[table.level == other].to_numpy(float)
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
    """Figures 6 and 8 select at an uncorrected two-sided p < 0.05. Only channels above chance count here."""
    return channels[channels.z_score > stats.norm.isf(0.025)]


def top_time_courses(result: xr.Dataset, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Figure 4: the mean curve of the responsive channels among the top tenth by z, and the strongest few singly."""
    means, singles = [], []
    for level in result.level.values:
        own = result.sel(level=level)
        strongest = np.argsort(-own.z_score.values)[: max(1, round(TOP_SHARE * own.sizes["channel"]))]
        top = own.isel(channel=strongest[own.responsive.values[strongest]])
        if not top.sizes["channel"]:
            continue
        lags, curves = own.lag.values, top.r.values.astype(float)
        means.append(_mean_course(curves, seed).assign(level=level, lag=lags))
        for person, name, curve in zip(top.participant.values, top["name"].values, curves[:_SINGLES], strict=False):
            labels = {"level": level, "participant": person, "channel": name}
            singles.append(pd.DataFrame(labels | {"lag": lags, "r": curve}))
    return (
        _joined(means, ["level", "lag", "channels", "r", "low", "high", "q"]),
        _joined(singles, ["level", "participant", "channel", "lag", "r"]),
    )


def _mean_course(curves: np.ndarray, seed: int) -> pd.DataFrame:
    """The mean of (channel, lag), with its bootstrap band and the FDR of one-tailed t tests."""
    count, mean = len(curves), curves.mean(0)
    table = pd.DataFrame({"channels": count, "r": mean, "low": np.nan, "high": np.nan, "q": np.nan})
    if count > 1:
        resampled = resampled_sums(curves, np.zeros(count), seed)[1:] / count
        table["low"], table["high"] = np.quantile(resampled, [0.025, 0.975], axis=0)
        t = mean / curves.std(0, ddof=1).clip(1e-12) * np.sqrt(count)
        table["q"] = stats.false_discovery_control(stats.t.sf(t, count - 1))
    return table


def _joined(tables: Sequence[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame(columns=columns)
    return pd.concat(tables, ignore_index=True)[columns]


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
    deepest = levels[levels.index(FULL) - 1] if FULL in levels else levels[-1]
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
