"""A bootstrap over participants and then their channels, or for one person over the story's folds.

A person's channels are correlated, so they never count as independent units. Only people and folds do.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

RESAMPLES = 1000
_PIECE = 4096  # channels resampled at a time, to bound memory
_FOLD_OVERLAP = 2  # folds share pairs of blocks, or training data, so they vary about half as much as they should


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval, which is NaN where the data give none."""

    estimate: float
    low: float
    high: float


def resampled_sums(values: np.ndarray, participants: np.ndarray, seed: int) -> np.ndarray:
    """Sums of `values` (channel, ...) over channels: first as observed, then for each resample."""
    generator = np.random.default_rng(seed)
    people = list(pd.Series(participants).groupby(participants).indices.values())
    times_drawn = generator.multinomial(len(people), np.full(len(people), 1 / len(people)), RESAMPLES)
    flat = values.reshape(len(values), -1)
    sums = np.zeros((1 + RESAMPLES, flat.shape[1]))
    sums[0] = flat.sum(0)
    for rows, times in zip(people, times_drawn.T, strict=True):
        left = times * len(rows)
        for start in range(0, len(rows), _PIECE):
            piece = rows[start : start + _PIECE]
            taken = generator.binomial(left, len(piece) / (len(rows) - start))  # this piece's share of the draws
            counts = generator.multinomial(taken, np.full(len(piece), 1 / len(piece)))
            sums[1:] += counts.astype(float) @ flat[piece]
            left = left - taken
    return sums.reshape(-1, *values.shape[1:])


def resampled_means(values: np.ndarray, weights: np.ndarray, participants: np.ndarray, seed: int) -> np.ndarray:
    """As `resampled_sums`, of `values` over `weights` of the same shape; NaN where a resample has no weight."""
    sums = resampled_sums(np.stack([values, np.broadcast_to(weights, values.shape)], axis=1), participants, seed)
    return sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan)


def means_over_resampled_folds(values: np.ndarray, weights: np.ndarray, seed: int) -> np.ndarray:
    """The sum of `values` (fold, ...) over that of `weights`: first as observed, then for each resample of the folds.

    Where some fold has no weight, the others say too little of the spread, and the resamples are NaN.
    """
    folds = np.arange(len(values))
    means = resampled_means(values, weights, folds, seed)
    observed, resampled = means[0], means[1:]
    spread_out = observed + _FOLD_OVERLAP * (resampled - observed)
    return np.concatenate([observed[None], np.where(weights.all(0), spread_out, np.nan)])


def interval(draws: np.ndarray, units: int, bounds: tuple[float, float] = (-np.inf, np.inf)) -> Interval:
    """From the observed value (first) and its resamples. One unit, or resamples that all agree, give no interval.

    Resamples of a few `units` (people or folds) vary too little, so their percentiles are widened as a t interval is.
    """
    estimate, known = float(draws[0]), draws[1:][np.isfinite(draws[1:])]
    if units < 2 or len(known) <= RESAMPLES / 2:
        return Interval(estimate, np.nan, np.nan)
    percentiles = np.quantile(known, [0.025, 0.975])
    if np.isclose(percentiles[0], percentiles[1], rtol=1e-6, atol=0):
        return Interval(estimate, np.nan, np.nan)
    widening = stats.t.ppf(0.975, units - 1) / stats.norm.ppf(0.975) * np.sqrt(units / (units - 1))
    reach = np.array([min(percentiles[0] - estimate, 0), max(percentiles[1] - estimate, 0)])
    low, high = (estimate + widening * reach).clip(*bounds)
    return Interval(estimate, low, high)
