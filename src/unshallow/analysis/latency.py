"""When each level peaks: by its own curve, on the channels in which the other folds find it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.analysis.bootstrap import interval, means_over_resampled_folds, resampled_means
from unshallow.analysis.channels import is_mean
from unshallow.errors import UnshallowError

TOP_SHARE = 0.1
_AXES = ("channel", "level", "fold")


@dataclass(frozen=True)
class HeldOutCurves:
    """Mean curves over chosen channels, each fold's on those that the other folds choose."""

    draws: np.ndarray  # (1 + resample, level, lag), first as observed; NaN for a level without channels
    levels: list[str]
    lags: np.ndarray
    participants: list[np.ndarray]  # for each level, those of its channels
    own: np.ndarray  # (level,): whether the curve is the level's unique share of variance, and not r
    units: dict[str, int]  # for each level, how many people its resamples rest on; for one person, how many folds

    def table(self) -> pd.DataFrame:
        rows = []
        for place, level in enumerate(self.levels):
            described = {"level": level, "curve": "unique_gain" if self.own[place] else "r"}
            for lag, draws in zip(self.lags, self.draws[:, place].T, strict=True):
                rows.append(described | {"lag": lag} | asdict(interval(draws, self.units[level], (-1, 1))))
        return pd.DataFrame(rows)


def held_out_curves(result: xr.Dataset, participants: np.ndarray, seed: int) -> HeldOutCurves:
    """A result without the calibrated tests gives each fold's r, on the tenth of channels that it fits best."""
    curves, own = result.fold_r, np.zeros(result.sizes["level"], bool)
    if "chosen" in result:
        chosen = result.chosen.transpose(*_AXES).values
        if "unique_fold_curve" in result:
            tested = result.unique_p.notnull().any("channel")
            curves, own = result.unique_fold_curve.where(tested, curves), tested.values
    else:
        evidence = result.evidence.fillna(-np.inf).transpose(*_AXES).values
        ranks = (-evidence).argsort(0).argsort(0)
        chosen = ranks < max(1, round(TOP_SHARE * len(evidence)))
    # A channel that only one fold chooses, perhaps by chance, is no further support.
    times_chosen = chosen.sum(-1)
    counted = times_chosen >= times_chosen.max(0).clip(1, 2)
    behind = [participants[channels] for channels in counted.T]
    levels, values = result.level.values.tolist(), curves.fillna(0).transpose(*_AXES, "lag").values
    if len(set(participants)) == 1:
        by_fold = np.einsum("clf,clft->flt", chosen, values)
        draws = means_over_resampled_folds(by_fold, chosen.sum(0).T[..., None], seed)
        units = dict.fromkeys(levels, result.sizes["fold"])
    else:
        by_channel = np.einsum("clf,clft->clt", chosen, values)
        draws = resampled_means(by_channel, times_chosen[..., None], participants, seed)
        units = {level: len(set(people)) for level, people in zip(levels, behind, strict=True)}
    return HeldOutCurves(draws, levels, result.lag.values, behind, own, units)


def peak_latency(curves: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """The vertex of the parabola through each curve's highest point and its neighbours."""
    top = np.nan_to_num(curves, nan=-1).argmax(-1)
    before, at, after = (
        np.take_along_axis(curves, (top[..., None] + step).clip(0, len(lags) - 1), -1)[..., 0] for step in (-1, 0, 1)
    )
    inside = (top > 0) & (top < len(lags) - 1)
    shift = np.where(inside, 0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-12), 0)
    return np.where(at > 0, np.interp(top + shift, np.arange(len(lags)), lags), np.nan)


def half_area_latency(curves: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """The time that halves the area above half of each curve's peak. Lower down, noise would dominate the area."""
    area = (curves - curves.max(-1, keepdims=True) / 2).clip(0)
    running = area.cumsum(-1)
    half = running[..., -1:] / 2
    at = (running >= half).argmax(-1)[..., None]
    overshoot = (np.take_along_axis(running, at, -1) - half) / np.take_along_axis(area, at, -1).clip(1e-12)
    return np.where(half[..., 0] > 0, np.interp((at + 0.5 - overshoot)[..., 0], np.arange(len(lags)), lags), np.nan)


def latencies(
    result: xr.Dataset, participants: Sequence[object] | np.ndarray | None = None, seed: int = 0
) -> pd.DataFrame:
    """Time each level by its own curve, on the channels that have it.

    Each fold's curve is read on the channels that pass the level's test in the other folds, so that choosing them
    does not shape it. A level that no channel has gets NaN.

    Parameters
    ----------
    result : xarray.Dataset
        What `encode` returned for epochs, or a study's `encoding.nc`.
    participants : array of shape (channel,), optional
        Whose each channel is. By default the result's own labels, or else one person. A study's
        mean of its participants is left out.
    seed : int
        For the bootstrap.

    Returns
    -------
    pandas.DataFrame
        A row for each `measure` (peak or half_area) and `level`, and for each difference `level` less `minus`, which
        is taken within each resample. `estimate`, `low` and `high` are in seconds. `channels` and `people` count
        what a level's row rests on. The 95% interval is over people, and NaN for a level that only one of them has.
        For a result of one person it is over the story's folds, and NaN unless each fold has a chosen channel.

    Examples
    --------
    >>> us.latencies(result, participants=people).query("measure == 'peak'")
    """
    if participants is None:
        participants = np.zeros(result.sizes["channel"])
        if "participant" in result.coords:
            participants = result.participant.values
    if len(participants) != result.sizes["channel"] or result.sizes["lag"] < 3:
        raise UnshallowError("latencies need three lags or more, and one participant label for each channel.")
    of_people = ~is_mean(result)
    return latency_table(held_out_curves(result.isel(channel=of_people), np.asarray(participants)[of_people], seed))


def latency_table(curves: HeldOutCurves) -> pd.DataFrame:
    rows = []
    first, last = curves.lags.min(), curves.lags.max()
    for measure, function in (("peak", peak_latency), ("half_area", half_area_latency)):
        times = dict(zip(curves.levels, function(curves.draws, curves.lags).T, strict=True))
        for level, people in zip(curves.levels, curves.participants, strict=True):
            found = asdict(interval(times[level], curves.units[level], (first, last)))
            support = {"channels": len(people), "people": len(set(people))}
            rows.append({"measure": measure, "level": level, "minus": ""} | found | support)
        for lower, upper in combinations(curves.levels, 2):
            units = min(curves.units[lower], curves.units[upper])
            found = asdict(interval(times[upper] - times[lower], units, (first - last, last - first)))
            rows.append({"measure": measure, "level": upper, "minus": lower} | found)
    return pd.DataFrame(rows).astype({"channels": "Int64", "people": "Int64"})
