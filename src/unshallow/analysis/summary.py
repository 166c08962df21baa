"""Every table about the brain. Claims about people rest on participants, not on channels."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.analysis.bootstrap import interval, resampled_means, resampled_sums
from unshallow.analysis.channels import channel_table, dominant_levels
from unshallow.analysis.latency import held_out_curves, latency_table
from unshallow.analysis.paper_tests import paper_tables


def individuals(result: xr.Dataset) -> xr.Dataset:
    """Without the listeners' mean, which is no further person."""
    return result.isel(channel=~result.is_mean.values) if "is_mean" in result.coords else result


def level_summary(result: xr.Dataset, seed: int) -> pd.DataFrame:
    """For each level: how many channels and people show it, and its mean unique gain with an interval."""
    people, levels = result.participant.values, result.level.values
    table = pd.DataFrame({"level": levels, "channels": len(people), "people": len(set(people))})
    table["mean_peak_r"] = result.r.max("lag").mean("channel").values
    for name in ("responsive", "unique"):
        if name in result:
            flags = result[name].values
            table[name], table[f"{name}_people"] = flags.sum(1), [len(set(people[own])) for own in flags]
    measures = {"responsive_share": result.responsive} | ({"gain": result.unique_gain} if "unique" in result else {})
    for name, values in measures.items():
        draws = resampled_means(values.values.T.astype(float), np.ones(1), people, seed)
        table[[name, f"{name}_low", f"{name}_high"]] = [list(interval(own).values()) for own in draws.T]
    return table


def regions_by_level(channels: pd.DataFrame) -> pd.DataFrame:
    """For each region, the channels and people behind it, and those with each finding."""
    located = channels[channels.region != ""].assign(
        area=lambda table: table.group.where(table.group != "", table.region)
    )
    flags = [name for name in ("responsive", "unique") if name in channels]
    located = located.assign(**{f"{name}_people": located.participant.where(located[name]) for name in flags})
    counts = {name: (name, "sum") for name in flags} | {
        f"{name}_people": (f"{name}_people", "nunique") for name in flags
    }
    return located.groupby(["area", "level"], sort=False, as_index=False).agg(
        channels=("channel", "size"), people=("participant", "nunique"), **counts
    )


def shallow_share(result: xr.Dataset, seed: int) -> pd.DataFrame:
    """The two shallowest levels' held-out R² over the full embedding's, on channels that the full one predicts."""
    chosen = result.responsive.sel(level="full").values
    sums = resampled_sums(
        np.column_stack([result.shallow_r2, result.full_r2]) * chosen[:, None], result.participant.values, seed
    )
    share = interval(sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan))
    return pd.DataFrame([{"levels": " and ".join(result.level.values[:2]), "channels": chosen.sum(), **share}])


def brain_tables(
    result: xr.Dataset, anatomy: pd.DataFrame, controls: Mapping[str, xr.Dataset], seed: int
) -> dict[str, pd.DataFrame]:
    everyone, people = channel_table(result, anatomy), individuals(result)
    channels = everyone[everyone.participant.isin(people.participant.values)]
    tables = {"channels": everyone, "levels": level_summary(people, seed), "dominant": dominant_levels(people)}
    tables |= paper_tables(people, channels, seed)
    if (channels.region != "").any():
        tables["regions"] = regions_by_level(channels)
    if "shallow_r2" in result:
        tables["shallow_share"] = shallow_share(people, seed)
    curves, levels, lags = (
        held_out_curves(people, people.participant.values, seed),
        result.level.values.tolist(),
        result.lag.values,
    )
    rows = [
        {"level": level, "lag": lag, **interval(curves[:, i, j])}
        for i, level in enumerate(levels)
        for j, lag in enumerate(lags)
    ]
    tables["held_out_curves"] = pd.DataFrame(rows)
    if len(lags) >= 3:
        tables["latencies"] = latency_table(curves, levels, lags)
    runs = {"real": result, **controls}
    if controls:
        tables["controls"] = _by_control(
            {name: level_summary(own.sel(channel=people.channel), seed) for name, own in runs.items()}
        )
    if result.is_mean.any():
        means = {name: level_summary(own.isel(channel=result.is_mean.values), seed) for name, own in runs.items()}
        tables["mean"] = _by_control(means).filter(
            ["control", "level", "channels", "mean_peak_r", "responsive", "unique", "gain"]
        )
    return tables


def _by_control(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["control"]).reset_index(0).reset_index(drop=True)
