"""Carrying word values onto the times of fMRI volumes."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

RESPONSE_SECONDS = 32.0


def carry(
    values: np.ndarray, onsets: np.ndarray, times: np.ndarray, repetition_time: float, delays: Sequence[float] | None
) -> np.ndarray:
    """Word values (word, dim) onto volume `times`: by Glover's haemodynamic response, or one copy for each delay."""
    if not delays:
        return _convolve(values, onsets, times, (0, RESPONSE_SECONDS), _glover())
    copies = []
    for delay in delays:  # each word is shared between the two volumes nearest its delayed onset
        reach = (delay - repetition_time, delay + repetition_time)
        triangle = _interpolated(np.array([reach[0], delay, reach[1]]), np.array([0.0, 1.0, 0.0]))
        copies.append(_convolve(values, onsets, times, reach, triangle))
    return np.hstack(copies)


def _glover() -> Callable[[np.ndarray], np.ndarray]:
    from nilearn.glm.first_level import glover_hrf

    response = glover_hrf(1.0, oversampling=50, time_length=RESPONSE_SECONDS)
    return _interpolated(np.linspace(0, RESPONSE_SECONDS, len(response)), response / response.max())


def _interpolated(times: np.ndarray, heights: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    return lambda since: np.interp(since, times, heights)


def _convolve(
    values: np.ndarray,
    onsets: np.ndarray,
    times: np.ndarray,
    reach: tuple[float, float],
    response: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """For each time, the sum of `response(time - onset) * value` over the words that began within `reach` before it."""
    timed = np.flatnonzero(np.isfinite(onsets))
    timed = timed[np.argsort(onsets[timed], kind="stable")]
    first = np.searchsorted(onsets[timed], times - reach[1])
    last = np.searchsorted(onsets[timed], times - reach[0])
    rows = np.repeat(np.arange(len(times)), last - first)
    words = np.concatenate([timed[start:stop] for start, stop in zip(first, last, strict=True)])
    weights = response(times[rows] - onsets[words]).astype(values.dtype)
    return sparse.csr_array((weights, (rows, words)), shape=(len(times), len(onsets))) @ values
