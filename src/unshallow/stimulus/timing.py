"""What word timing and slow drift can explain."""

from collections.abc import Sequence

import numpy as np

_BIN = 0.125
_LEAD = 1.0  # a response to an earlier word reaches this far into the epoch
_DRIFT_SECONDS = 128
_MOST_PIECES = 60


def onset_bins(lags: np.ndarray, words: int) -> np.ndarray:
    """Centres 125 ms apart, from 1 s before the epoch to its end; wider if they would use half of a test fold."""
    start, stop = lags.min() - _LEAD, lags.max()
    width = max(_BIN, (stop - start) / max(1, words // 10 - 5))
    return start + width * np.arange(np.ceil((stop - start) / width - 1e-9) + 2)


def onset_counts(
    at: np.ndarray, onsets: np.ndarray, centres: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """(moment, bin): the onsets near `at + centre`, or their weights, each shared between its two nearest bins.

    Whole counts would miss where in its bin an onset falls. Embeddings predict that, often enough
    to raise the false-positive rate on channels that answer only onsets.
    """
    order = np.argsort(onsets, kind="stable")
    width, ordered = centres[1] - centres[0], onsets[order] - onsets.min()
    weights = np.ones(len(onsets)) if weights is None else weights[order]
    times = (at - onsets.min())[:, None] + np.concatenate([centres[:1] - width, centres, centres[-1:] + width])
    earlier = np.searchsorted(ordered, times)
    # A triangle is the second difference of a ramp, and ramps add up through running sums.
    totals, moments = np.append(0, np.cumsum(weights)), np.append(0, np.cumsum(weights * ordered))
    ramps = totals[earlier] * times - moments[earlier]
    return (np.diff(ramps, 2, axis=1) / width).round(4)


def trailing_counts(
    at: np.ndarray, onsets: np.ndarray, spans: Sequence[float], weights: np.ndarray | None = None
) -> np.ndarray:
    """(moment, span): the onsets, or their weights, in the last so many seconds, the moment's own included."""
    order = np.argsort(onsets, kind="stable")
    running = np.concatenate([[0], np.cumsum(np.ones(len(onsets)) if weights is None else weights[order])])
    so_far = running[np.searchsorted(onsets[order], at[:, None] - np.array([0, *spans]) + 1e-7)]
    return so_far[:, :1] - so_far[:, 1:]


def drift_terms(times: np.ndarray) -> np.ndarray:
    """A piecewise linear basis over one run. Unlike cosines, it stays well conditioned within a fold."""
    pieces = min(round(np.ptp(times) / _DRIFT_SECONDS), len(times) // 20, _MOST_PIECES)
    knots = np.linspace(times.min(), times.max(), 1 + pieces)
    return np.stack([np.interp(times, knots, unit) for unit in np.eye(len(knots))], axis=1)[:, 1:]
