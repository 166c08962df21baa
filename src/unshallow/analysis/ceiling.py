"""Noise ceilings: the r that a perfect model of the repeatable response would reach."""

from collections.abc import Iterable

import numpy as np

from unshallow.encoding.responses import z_scored


def mean_correlation(presentations: Iterable[np.ndarray], nuisance: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(channel, lag): the mean correlation between two presentations' responses, beyond the covariates.

    Each presentation is (event, channel, lag), and zero where it lacks a channel. `counts` says how many have
    each channel, and `nuisance` is (event, covariate). The result is NaN where fewer than two have it.
    """
    from scipy.linalg import orth

    basis = orth(nuisance, rcond=1e-7)
    total = np.zeros(())
    for responses in presentations:
        explained = np.tensordot(basis, np.tensordot(basis, responses, (0, 0)), 1)
        total = total + z_scored(responses - explained)
    # The variance of a sum of n standardised series is n + n (n - 1) r.
    count = counts.astype(float)[:, None]
    pairs = np.where(count > 1, count * (count - 1), np.nan)
    return (np.square(total).mean(0) - count) / pairs


def ceiling_of_one(correlation: np.ndarray) -> np.ndarray:
    return np.sqrt(correlation.clip(0, 1))


def ceiling_of_mean(correlation: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """By Spearman and Brown's reliability of a mean of `counts` presentations."""
    single, count = correlation.clip(0, 1), counts[:, None]
    return np.sqrt(count * single / (1 + (count - 1) * single))
