"""Every table about the brain. Claims about people rest on participants, not on channels."""

from collections.abc import Mapping
from dataclasses import asdict, astuple

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.analysis.bootstrap import Interval, interval, resampled_means, resampled_sums
from unshallow.analysis.channels import areas, channel_table, dominant_levels, is_mean
from unshallow.analysis.controls import against_control
from unshallow.analysis.latency import held_out_curves, latency_table
from unshallow.analysis.paper_tests import paper_tables
from unshallow.analysis.people import across_people
from unshallow.features.space import FULL
from unshallow.recordings.header import INTRACRANIAL

_CLEAR_FIT = 0.005  # the full embedding's mean held-out R², below which a share of it is mostly noise


def level_summary(result: xr.Dataset, seed: int, pooled: bool = True) -> pd.DataFrame:
    """For each level: how many channels and people show it, and its mean unique gain with an interval over people.

    Channels that measure different things are not `pooled`: they are counted, and have no means.
    """
    people = result.participant.values
    table = pd.DataFrame({"level": result.level.values, "channels": len(people), "people": len(set(people))})
    table["mean_peak_r"] = result.r.max("lag").mean("channel").values if pooled else np.nan
    for name in ("responsive", "unique"):
        if name in result:
            found = result[name].values
            table[name] = found.sum(1)
            table[f"{name}_people"] = [len(set(people[own])) for own in found]
    means = {"responsive_share": (result.responsive, (0, 1))}
    if "unique" in result:
        table["unique_tested"] = result.unique_gain.notnull().any("channel").values
        means["gain"] = result.unique_gain, (-1, 1)
    for name, (values, bounds) in means.items():
        draws = resampled_means(values.values.T.astype(float), np.ones(1), people, seed)
        intervals = [astuple(interval(own, len(set(people)), bounds)) for own in draws.T]
        table[[name, f"{name}_low", f"{name}_high"]] = intervals if pooled else np.nan
    return table


def regions_by_level(channels: pd.DataFrame) -> pd.DataFrame:
    """For each region, the channels and people behind it, and those with each finding."""
    located = channels[channels.region != ""].assign(area=areas)
    counts = {"channels": ("channel", "size"), "people": ("participant", "nunique")}
    findings = [name for name in ("responsive", "unique") if name in channels]
    counts |= {name: (name, "sum") for name in findings}
    for name in findings:
        located[f"{name}_people"] = located.participant.where(located[name])
        counts[f"{name}_people"] = (f"{name}_people", "nunique")
    return located.groupby(["area", "level"], sort=False, as_index=False).agg(**counts)


def shallow_share(result: xr.Dataset, seed: int) -> pd.DataFrame:
    """The two shallowest levels' held-out R² beside the full embedding's, on channels that the full one predicts.

    Their ratio is a share only if the full embedding clearly predicts and the ratio lies from 0 to 1; else it is NaN.
    """
    predicted = result.isel(channel=result.responsive.sel(level=FULL).values)
    people = predicted.participant.values
    shallow = full = np.nan
    share = Interval(np.nan, np.nan, np.nan)
    if len(people):
        sums = resampled_sums(np.column_stack([predicted.shallow_r2, predicted.full_r2]), people, seed)
        shallow, full = sums[0] / len(people)
        if full >= _CLEAR_FIT and np.quantile(sums[:, 1], 0.025) > 0 and 0 <= shallow <= full:
            ratios = sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan)
            share = interval(ratios, len(set(people)), (0, np.inf))
    shallowest = [level for level in result.level.values if level != FULL][:2]
    described = {"levels": " and ".join(shallowest), "channels": len(people)}
    return pd.DataFrame([described | asdict(share) | {"shallow_r2": shallow, "full_r2": full}])


def people_table(result: xr.Dataset, anatomy: pd.DataFrame) -> pd.DataFrame:
    """`across_people` on the channels that people share, and by region for electrodes, whose names mean nothing."""
    implanted = anatomy["type"].isin(INTRACRANIAL).to_numpy()
    places = np.where(implanted, areas(anatomy), result["name"].values)
    positions = np.where(implanted[:, None], np.nan, anatomy[["x", "y", "z"]].to_numpy(float))
    return across_people(result, places=places, positions=positions)


def brain_tables(
    result: xr.Dataset, anatomy: pd.DataFrame, controls: Mapping[str, xr.Dataset], seed: int
) -> dict[str, pd.DataFrame]:
    everyone, of_mean = channel_table(result, anatomy), is_mean(result)
    people, own_anatomy = result.isel(channel=~of_mean), anatomy[~of_mean]
    channels = everyone[everyone.participant.isin(people.participant.values)]
    # Each column of a per-word table is a measure of its own, such as an ERP or a reading time.
    measure = np.where(own_anatomy["type"] == "measure", people["name"].values, "")
    pooled = len(set(measure)) == 1
    by_measure = {name: people.isel(channel=measure == name) for name in pd.unique(measure)}

    tables = {"channels": everyone, "levels": level_summary(people, seed, pooled), "dominant": dominant_levels(people)}
    tables |= paper_tables(people, channels, seed)
    if not pooled:
        tables["measures"] = _stacked({name: level_summary(own, seed) for name, own in by_measure.items()}, "measure")
        for name in ("peak_by_level", "adjacent_levels", "peak_by_participant"):
            del tables[name]
    if (channels.region != "").any():
        tables["regions"] = regions_by_level(channels)
    if "shallow_r2" in result:
        tables["shallow_share"] = _stacked(
            {name: shallow_share(own, seed) for name, own in by_measure.items()}, "measure"
        )
    if "z_draws" in result and len(shared := people_table(people, own_anatomy)):
        tables["across_people"] = shared
    if pooled:
        curves = held_out_curves(people, people.participant.values, seed)
        tables["held_out_curves"] = curves.table()
        if result.sizes["lag"] >= 3:
            tables["latencies"] = latency_table(curves)
    runs = {"real": result, **controls}
    if controls:
        # By the real result's channels, since a control does not say which of its own are the mean's.
        of_people = {name: own.sel(channel=people.channel.values) for name, own in runs.items()}
        tables["controls"] = _beside_controls(of_people, seed, pooled)
    if of_mean.any():
        means = _beside_controls({name: own.isel(channel=of_mean) for name, own in runs.items()}, seed, pooled)
        tables["mean"] = means.drop(columns=means.filter(regex="people|share|_low|_high").columns)
    return tables


def _beside_controls(runs: Mapping[str, xr.Dataset], seed: int, pooled: bool) -> pd.DataFrame:
    """Each run's summary, with the real one's lead over each control."""
    summaries = {}
    for name, own in runs.items():
        summaries[name] = level_summary(own, seed, pooled)
        if name != "real" and "part_z" in own:
            summaries[name] = summaries[name].merge(against_control(runs["real"], own), on="level")
    return _stacked(summaries, "control")


def _stacked(tables: Mapping[str, pd.DataFrame], name: str) -> pd.DataFrame:
    return pd.concat(tables, names=[name]).reset_index(0).reset_index(drop=True)
