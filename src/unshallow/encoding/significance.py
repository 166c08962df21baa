"""From each channel's observed and surrogate statistics to p-values."""

from statistics import NormalDist

import numpy as np

ALPHA = 0.05


def bonferroni_z(channels: int) -> float:
    """The paper's bound: one-tailed, at 0.05 over all channels."""
    return NormalDist().inv_cdf(1 - ALPHA / max(channels, 1))


def significance(statistics: np.ndarray) -> dict[str, np.ndarray]:
    """`z_score`, `p` and `p_fwer` from (channel, 1 + surrogate), where column 0 is the observed."""
    if statistics.shape[1] == 1:
        return {name: np.full(len(statistics), np.nan) for name in ("z_score", "p", "p_fwer")}
    observed, null = statistics[:, 0], statistics[:, 1:]
    return {
        "z_score": (observed - null.mean(1)) / null.std(1, ddof=1).clip(1e-9),
        "p": (statistics >= observed[:, None] - 1e-9).mean(1),
        "p_fwer": step_down(statistics),
    }


def step_down(statistics: np.ndarray) -> np.ndarray:
    """Westfall and Young's family-wise p: each channel against the maximum of those no stronger than it."""
    # The observed value counts in the mean and spread here, which keeps all draws exchangeable.
    z = (statistics - statistics.mean(1, keepdims=True)) / statistics.std(1, keepdims=True).clip(1e-9)
    order = np.argsort(z[:, 0])
    p = (np.maximum.accumulate(z[order]) >= z[order, :1] - 1e-9).mean(1)
    return np.maximum.accumulate(p[::-1])[::-1][np.argsort(order)]
