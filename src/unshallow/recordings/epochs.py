"""Word-locked epochs. Times count from a recording's first stored sample."""

import numpy as np

from unshallow.errors import UnshallowError, refuse_past

MAX_LAGS = 4096
OUTSIDE = "epoch past the recording's edge"
_FAR = 30.0  # seconds


def lag_grid(window: tuple[float, float], rate: float) -> np.ndarray:
    """`window[0] + k / rate`, up to but without the window's end."""
    count = round((window[1] - window[0]) * rate)
    refuse_past(MAX_LAGS, count, "lags (the window's length × rate)")
    if count < 1:
        raise UnshallowError(
            f"the window {list(window)} holds no lag at {rate:g} Hz. It runs from its first number to its second."
        )
    return window[0] + np.arange(count) / rate


def epoch_faults(times: np.ndarray, window: tuple[float, float], duration: float, bad_spans: np.ndarray) -> np.ndarray:
    """For each word, why it has no epoch, or an empty string."""
    starts, stops = times + window[0], times + window[1]
    begun = np.searchsorted(np.sort(bad_spans[:, 0]), stops, side="left")
    ended = np.searchsorted(np.sort(bad_spans[:, 1]), starts, side="right")
    conditions = [np.isnan(times), (starts < 0) | (stops > duration), begun > ended]
    return np.select(conditions, ["no onset", OUTSIDE, "epoch in a span marked bad"], "")


def far_outside(times: np.ndarray, duration: float) -> np.ndarray:
    return (times < -_FAR) | (times > duration + _FAR)


def clock_mismatch(
    times: np.ndarray, far: np.ndarray, duration: float, words: object, recording: object
) -> UnshallowError:
    return UnshallowError(
        f"the clocks do not fit: {words} runs from {np.nanmin(times):,.0f} to {np.nanmax(times):,.0f} s on the clock "
        f"of {recording}, which lasts {duration:,.0f} s, so {far.sum():,} words lie far outside it. Check the offset, "
        "and that the times are seconds, not milliseconds. If only part of the story was recorded, set `partial` "
        "to true."
    )


def cut_epochs(signal: np.ndarray, rate: float, times: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """(event, channel, lag) from a low-passed signal (channel, sample), interpolating between samples."""
    places = ((times[:, None] + lags) * rate).clip(0, signal.shape[1] - 1)
    before = np.minimum(places.astype(np.intp), signal.shape[1] - 2)
    share = (places - before).astype(np.float32)
    epochs = np.empty((len(times), len(signal), len(lags)), np.float32)
    for channel, samples in enumerate(signal):
        np.add(samples.take(before), np.diff(samples).take(before) * share, out=epochs[:, channel])
    return epochs
