"""The channel table: a row for each participant, channel and level."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from unshallow.features.space import FULL

ANATOMY = ["hemisphere", "region", "group", "x", "y", "z", "space", "type"]
_TESTS = [
    *("baseline_r", "total_r", "r2_gain"),
    *("z_score", "p", "p_fdr", "p_fwer", "responsive"),
    *("unique_gain", "unique_lag", "unique_z_score", "unique_p", "unique_p_fdr", "unique_p_fwer", "unique"),
]


def channel_table(result: xr.Dataset, anatomy: pd.DataFrame | None = None) -> pd.DataFrame:
    """Lay a result out as a tidy table, with a row for each participant, channel and level.

    Parameters
    ----------
    result : xarray.Dataset
        What `encode` returned, or a study's `encoding.nc`.
    anatomy : pandas.DataFrame, optional
        A row for each channel, with the columns hemisphere, region, group, x, y, z, space and type.

    Returns
    -------
    pandas.DataFrame
        The columns of `tables/channels.tsv`: `peak_r` and its `peak_lag` in seconds, the tests, any noise ceiling at
        that lag, and the anatomy.

    Examples
    --------
    >>> us.channel_table(result).query("level == 'syntax' and unique")
    """
    peak = result.r.fillna(-1).argmax("lag")
    found = result[[name for name in _TESTS if name in result]].reset_coords(drop=True)
    found["peak_r"] = result.r.max("lag")
    found["peak_lag"] = (peak.dims, np.where(found.peak_r.isnull(), np.nan, result.lag.values[peak.values]))
    if "ceiling" in result:
        found["ceiling"] = result.ceiling.isel(lag=peak).reset_coords(drop=True)
        # A ratio to a ceiling near zero is noise.
        found["r_over_ceiling"] = found.peak_r / found.ceiling.where(found.ceiling >= 0.1)
    table = found.to_dataframe(["channel", "level"]).reset_index()

    channel_of_row = np.repeat(np.arange(result.sizes["channel"]), result.sizes["level"])
    table = table.assign(participant="", ceiling_from="none")
    for column, source in {"participant": "participant", "channel": "name", "ceiling_from": "ceiling_from"}.items():
        if source in result.variables:
            table[column] = result[source].values[channel_of_row]
    order = [
        "participant",
        "channel",
        "level",
        "peak_r",
        "peak_lag",
        *_TESTS,
        "ceiling",
        "r_over_ceiling",
        "ceiling_from",
    ]
    table = table[[name for name in order if name in table]]
    if anatomy is None:
        return table
    return table.join(anatomy[ANATOMY].iloc[channel_of_row].reset_index(drop=True))


def is_mean(result: xr.Dataset) -> np.ndarray:
    """For each channel: whether it belongs to the participants' mean, which is no further person."""
    return result.is_mean.values.astype(bool) if "is_mean" in result.coords else np.zeros(result.sizes["channel"], bool)


def areas(channels: pd.DataFrame) -> pd.Series:
    """Each channel's group of regions, or else its region, or else nothing."""
    return channels.group.where(channels.group != "", channels.region)


def dominant_levels(result: xr.Dataset) -> pd.DataFrame:
    """For each channel that some level but "full" predicts: the level with the highest z, or "tie".

    It is a tie unless that level's r beats every other's across the folds (paired t, p <= 0.05).
    """
    levels = result.drop_sel(level=FULL, errors="ignore")
    if not levels.sizes["level"]:
        return pd.DataFrame(columns=["participant", "channel", "highest_z", "dominant"])
    found = levels.isel(channel=levels.responsive.any("level").values)
    at_peak = found.fold_r.isel(lag=found.r.argmax("lag")).transpose("channel", "level", "fold").values
    best = found.z_score.values.argmax(0)
    lead = at_peak[np.arange(len(best)), best][:, None] - at_peak
    folds = lead.shape[-1]
    clear = lead.mean(-1) > stats.t.ppf(0.975, folds - 1) * lead.std(-1, ddof=1) / np.sqrt(folds)
    highest = found.level.values[best]
    return pd.DataFrame(
        {
            "participant": found.participant.values,
            "channel": found["name"].values,
            "highest_z": highest,
            "dominant": np.where(clear.sum(1) == found.sizes["level"] - 1, highest, "tie"),
        }
    )
