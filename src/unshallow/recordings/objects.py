"""Responses from MNE objects, for `encode`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.errors import UnshallowError
from unshallow.recordings.electrophysiology import check_band, choose_channels, describe, read_signals, sensor_frame
from unshallow.recordings.epochs import clock_mismatch, cut_epochs, epoch_faults, far_outside, lag_grid
from unshallow.recordings.header import INTRACRANIAL


def word_epochs(
    recording: Any,
    words: pd.DataFrame,
    *,
    window: tuple[float, float] = (-2.0, 2.0),
    rate: float = 32.0,
    offset: float = 0.0,
    band: str | tuple[float, float] | None = None,
    partial: bool = False,
) -> xr.DataArray:
    """Responses (event, channel, lag) from an MNE `Raw`, or from `Epochs` made with one event for each word.

    `event` holds the rows of `words` that were kept, so `features[epochs.event]` is in step, and
    `onset` their times. `attrs` lists the `dropped_words` and `dropped_channels`, with reasons.
    A `Raw` loses each channel's mean. `Epochs` are taken as they are, on their own lags.
    """
    import mne

    if isinstance(recording, mne.BaseEpochs):
        values, channels, lags, reasons = from_epochs(recording, len(words), "the Epochs")
        reasons[words.onset.isna() & words.onset.notna().any()] = "no onset"
        values = values[reasons == ""]
    elif isinstance(recording, mne.io.BaseRaw):
        path = Path(next(iter(recording.filenames), None) or "/the Raw")
        header, lags = describe(recording, path, rate), lag_grid(window, rate)
        times, duration = words.onset.to_numpy(float) + offset, header.samples / header.rate
        if (far := far_outside(times, duration)).any() and not partial:
            raise clock_mismatch(times, far, duration, "the word table", path.name)
        reasons, channels = epoch_faults(times, window, duration, header.bad_spans), header.channels
        limits = check_band(band, header.rate, path.name)
        rereference = bool(limits) and channels["type"].isin(INTRACRANIAL).any()
        found = read_signals(
            recording, header.used, header.bad_spans, rate, limits, header.line_frequency, rereference, 2**32
        )
        channels.loc[channels.left_out == "", "left_out"] = found["left_out"]
        values = cut_epochs(
            found["signal"][np.array(found["left_out"]) == ""], found["rate"], times[reasons == ""], lags
        )
    else:
        raise UnshallowError(f"expected an MNE Raw or Epochs, and got {type(recording).__name__}.")
    kept, used = np.flatnonzero(reasons == ""), channels.left_out == ""
    dropped = {
        "dropped_words": {int(row): str(reasons[row]) for row in np.flatnonzero(reasons != "")},
        "dropped_channels": dict(zip(channels.channel[~used], channels.left_out[~used], strict=True)),
    }
    labels = {
        "event": kept,
        "onset": ("event", words.onset.to_numpy(float)[kept]),
        "channel": channels.channel[used].tolist(),
        "lag": lags,
    }
    return xr.DataArray(values, labels, ("event", "channel", "lag"), "response", dropped)


def from_epochs(
    epochs: Any, words: int, place: object, names: Any = None, types: Any = None
) -> tuple[np.ndarray, pd.DataFrame, np.ndarray, np.ndarray]:
    """Values (word, channel, lag), NaN where MNE dropped the epoch; the channels; the lags; each word's fault."""
    channels = choose_channels(
        sensor_frame(epochs.info, Path(str(place)), words * len(epochs.times)), place, names, types
    )
    epochs = epochs.copy().drop_bad(verbose="error")
    # Events of other kinds stay in MNE's log as ignored, and are no words.
    considered = [at for at, log in enumerate(epochs.drop_log) if "IGNORED" not in log]
    if len(epochs) == words:
        rows = np.arange(words)
    elif len(considered) == words:
        rows = np.searchsorted(considered, epochs.selection)
    else:
        raise UnshallowError(
            f"{place}: {len(considered)} epochs for {words} words. There must be one for each word, in text order."
        )
    used = channels.channel[channels.left_out == ""].tolist()
    values = np.full((words, len(used), len(epochs.times)), np.nan)
    values[rows] = epochs.get_data(used, verbose="error")
    return (
        values,
        channels,
        epochs.times.copy(),
        np.where(np.isin(np.arange(words), rows), "", "dropped by MNE").astype(object),
    )
