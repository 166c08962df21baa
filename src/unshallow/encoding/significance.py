"""From each channel's observed and surrogate statistics to p-values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.stats import false_discovery_control

ALPHA = 0.05
_HELD_NUMBERS = 50_000_000

# Gives batches of (channel, 1 + surrogate), with the observed value first. A million voxels' draws
# do not fit in memory, so they are read again for each pass.
Draws = Callable[[], Iterable[np.ndarray]]


def bonferroni_z(channels: int) -> float:
    """The paper's bound: one-tailed, at 0.05 over all channels."""
    return NormalDist().inv_cdf(1 - ALPHA / max(channels, 1))


@dataclass(frozen=True)
class Significance:
    """A value for each channel of one family; NaN without surrogates."""

    z_score: np.ndarray
    p: np.ndarray
    p_fdr: np.ndarray  # Benjamini and Hochberg's
    p_fwer: np.ndarray

    @classmethod
    def untested(cls, channels: int) -> "Significance":
        return cls(*np.full((4, channels), np.nan))


def significance(draws: Draws) -> Significance:
    z_scores, p_values = [], []
    for batch in draws():
        observed, null = batch[:, 0], batch[:, 1:]
        if not null.size:
            return Significance.untested(sum(map(len, draws())))
        z_scores.append((observed - null.mean(1)) / null.std(1, ddof=1).clip(1e-9))
        p_values.append((batch >= observed[:, None] - 1e-9).mean(1))
    p = np.concatenate(p_values)
    p_fwer = step_down(draws, len(p), batch.shape[1])
    return Significance(np.concatenate(z_scores), p, false_discovery_control(p), p_fwer)


def step_down(draws: Draws, channels: int, count: int) -> np.ndarray:
    """Westfall and Young's family-wise p: each channel against the maximum of those no stronger than it."""
    exceeded, step = np.zeros(channels), max(1, _HELD_NUMBERS // channels)
    for start in range(0, count, step):
        z = np.concatenate([_standardised(batch[:, start : start + step], batch) for batch in draws()])
        if not start:
            order = np.argsort(z[:, 0])
            observed = z[order, :1]
        exceeded += (np.maximum.accumulate(z[order]) >= observed - 1e-9).sum(1)
    return np.maximum.accumulate(exceeded[::-1] / count)[::-1][np.argsort(order)]


def past_family_threshold(draws: Draws, values: np.ndarray) -> np.ndarray:
    """Which `values` (channel, column), of a statistic with the same null, would pass the family-wise test."""
    maxima, standardised, start = [], [], 0
    for batch in draws():
        maxima.append(_standardised(batch[:, 1:], batch).max(0))
        standardised.append(_standardised(values[start : start + len(batch)], batch))
        start += len(batch)
    largest = np.sort(np.max(maxima, axis=0))
    exceeded = len(largest) - np.searchsorted(largest, np.concatenate(standardised) - 1e-9)
    return (1 + exceeded) / (1 + len(largest)) <= ALPHA


def _standardised(values: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The observed value counts in the mean and spread, which keeps all draws exchangeable."""
    return (values - draws.mean(1, keepdims=True)) / draws.std(1, keepdims=True).clip(1e-9)
