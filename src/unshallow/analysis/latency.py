"""When each level peaks, on channels chosen from other folds."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.analysis.bootstrap import interval, resampled_means
from unshallow.errors import UnshallowError

TOP_SHARE = 0.1


def held_out_curves(result: xr.Dataset, participants: np.ndarray, seed: int) -> np.ndarray:
    """(1 + resample, level, lag): each fold's r, on the tenth of channels that its training part ranks highest."""
    evidence = result.evidence.fillna(-np.inf).transpose("channel", "level", "fold").values
    chosen = (-evidence).argsort(0).argsort(0) < max(1, round(TOP_SHARE * len(evidence)))
    fold_r = result.fold_r.fillna(0).transpose("channel", "level", "fold", "lag").values
    return resampled_means(np.einsum("clf,clft->clt", chosen, fold_r), chosen.sum(-1)[..., None], participants, seed)


def peak_latency(curves: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """The vertex of the parabola through each curve's highest point and its neighbours."""
    top = np.nan_to_num(curves, nan=-1).argmax(-1)[..., None]
    before, at, after = (
        np.take_along_axis(curves, (top + step).clip(0, len(lags) - 1), -1)[..., 0] for step in (-1, 0, 1)
    )
    inside = (top[..., 0] > 0) & (top[..., 0] < len(lags) - 1)
    shift = np.where(inside, 0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-12), 0)
    return np.where(at > 0, np.interp(top[..., 0] + shift, np.arange(len(lags)), lags), np.nan)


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
    """Each level's peak and half-area latency, and each difference `level - minus`, with 95% intervals.

    `participants` labels each channel of a result of `encode`. Intervals are from a bootstrap over
    participants and then channels; a difference is taken within each resample.
    """
    if participants is None:
        participants = (
            result.participant.values if "participant" in result.coords else np.zeros(result.sizes["channel"])
        )
    if len(participants) != result.sizes["channel"] or result.sizes["lag"] < 3:
        raise UnshallowError("latencies need three lags or more, and one participant label for each channel.")
    return latency_table(
        held_out_curves(result, np.asarray(participants), seed), result.level.values.tolist(), result.lag.values
    )


def latency_table(curves: np.ndarray, levels: Sequence[str], lags: np.ndarray) -> pd.DataFrame:
    rows = []
    for measure, function in (("peak", peak_latency), ("half_area", half_area_latency)):
        times = dict(zip(levels, function(curves, lags).T, strict=True))
        rows += [{"measure": measure, "level": level, "minus": "", **interval(times[level])} for level in levels]
        rows += [
            {"measure": measure, "level": b, "minus": a, **interval(times[b] - times[a])}
            for a, b in combinations(levels, 2)
        ]
    return pd.DataFrame(rows)
