"""What word timing alone can explain."""

from collections.abc import Sequence

import numpy as np

_BIN = 0.125
_LEAD = 1.0  # a response to an earlier word reaches this far into the epoch
_DRIFT_SECONDS = 128


def counts_between(at: np.ndarray, onsets: np.ndarray, edges: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """(moment, bin): the onsets, or their weights, in `(at + edges[i], at + edges[i + 1]]`."""
    order = np.argsort(onsets, kind="stable")
    running = np.concatenate([[0], np.cumsum(np.ones(len(onsets)) if weights is None else weights[order])])
    # The nudge keeps an onset that lies exactly on an edge in one bin, whatever the clock's origin.
    return np.diff(running[np.searchsorted(onsets[order], at[:, None] + edges + 1e-7)], axis=1)


def onset_bin_edges(lags: np.ndarray, moments: int) -> np.ndarray:
    """Bins of 125 ms from 1 s before the epoch to its end; wider if they would use half of a test fold."""
    start, stop = lags.min() - _LEAD, lags.max()
    width = max(_BIN, (stop - start) / max(1, moments // 10 - 3))
    return start + width * np.arange(np.ceil((stop - start) / width - 1e-9) + 1)


def trailing_counts(at: np.ndarray, onsets: np.ndarray, spans: Sequence[float], weights: np.ndarray | None = None) -> np.ndarray:
    """(moment, span): the onsets, or their weights, in the last so many seconds."""
    return np.hstack([counts_between(at, onsets, np.array([-span, 0.0]), weights) for span in spans])


def drift_terms(times: np.ndarray) -> np.ndarray:
    """A piecewise linear basis over one run. Unlike cosines, it stays well conditioned within a fold."""
    knots = np.linspace(times.min(), times.max(), 1 + max(1, round(np.ptp(times) / _DRIFT_SECONDS)))
    return np.stack([np.interp(times, knots, unit) for unit in np.eye(len(knots))[1:]], axis=1)
