"""A bootstrap over participants, and then over the channels of each."""

import numpy as np
import pandas as pd

RESAMPLES = 1000


def resampled_sums(values: np.ndarray, participants: np.ndarray, seed: int) -> np.ndarray:
    """Sums of `values` (channel, ...) over channels: first as observed, then for each resample."""
    generator = np.random.default_rng(seed)
    people = list(pd.Series(participants).groupby(participants).indices.values())
    draws = generator.multinomial(len(people), np.full(len(people), 1 / len(people)), RESAMPLES)
    flat = values.reshape(len(values), -1)
    sums = np.zeros((1 + RESAMPLES, flat.shape[1]))
    sums[0] = flat.sum(0)
    for rows, times in zip(people, draws.T, strict=True):
        left = times * len(rows)
        # In pieces, each taking a binomial share of the draws that are left, to bound memory.
        for start in range(0, len(rows), 4096):
            piece = rows[start : start + 4096]
            taken = generator.binomial(left, len(piece) / (len(rows) - start))
            sums[1:] += generator.multinomial(taken, np.full(len(piece), 1 / len(piece))).astype(float) @ flat[piece]
            left = left - taken
    return sums.reshape(-1, *values.shape[1:])


def resampled_means(values: np.ndarray, weights: np.ndarray, participants: np.ndarray, seed: int) -> np.ndarray:
    """As `resampled_sums`, of `values` over `weights` of the same shape; NaN where a resample has no weight."""
    sums = resampled_sums(np.stack([values, np.broadcast_to(weights, values.shape)], axis=1), participants, seed)
    return sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan)


def interval(draws: np.ndarray) -> dict[str, float]:
    """The observed value (first) and the 95% interval of the rest."""
    known = draws[1:][np.isfinite(draws[1:])]
    low, high = np.quantile(known, [0.025, 0.975]) if len(known) > RESAMPLES / 2 else (np.nan, np.nan)
    return {"estimate": draws[0], "low": low, "high": high}
