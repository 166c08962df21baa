"""Labelled responses for `encode`, from recordings in memory. Each array carries its timeline."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from unshallow.errors import UnshallowError
from unshallow.io.text import spelling
from unshallow.recordings.epochs import clock_mismatch, cut_epochs, epoch_faults, far_outside, lag_grid
from unshallow.recordings.header import INTRACRANIAL
from unshallow.recordings.kinds.electrophysiology import EpochTimeline
from unshallow.recordings.kinds.fmri import VolumeTimeline
from unshallow.recordings.kinds.per_word import WordTimeline
from unshallow.recordings.mne_epochs import from_epochs, words_in_metadata
from unshallow.recordings.signals import check_band, describe, read_signals
from unshallow.recordings.timeline import StoryTimeline
from unshallow.stimulus.story import Story

if TYPE_CHECKING:
    import mne

_FILTER_MEMORY = 2**32


def word_epochs(
    recording: "mne.io.BaseRaw | mne.BaseEpochs",
    words: pd.DataFrame,
    *,
    window: tuple[float, float] = (-2.0, 2.0),
    rate: float = 32.0,
    offset: float = 0.0,
    band: Literal["high-gamma"] | tuple[float, float] | None = None,
    partial: bool = False,
) -> xr.DataArray:
    """Cut an epoch around each word of an iEEG, EEG or MEG recording, as a study does.

    Parameters
    ----------
    recording : mne.io.Raw or mne.Epochs
        A `Raw` is low-passed for `rate`, and loses each channel's mean. `Epochs` must have been made with one
        event for each word, in order; a column `word` of their metadata is checked against the words. They are
        taken as they are, on their own lags, and the settings below do not apply.
    words : pandas.DataFrame
        The words with their `onset` and `offset` in seconds, as `read_words` gives them.
    window : (float, float)
        The epoch's start and end, in seconds from a word's onset. The end itself is no lag.
    rate : float
        Lags a second.
    offset : float
        The time in the recording, in seconds from its first stored sample, at which the words' clock reads zero.
    band : "high-gamma" or (float, float), optional
        Take the envelope of this band, in Hz, in place of the signal.
    partial : bool
        Allow words that lie more than 30 s outside the recording.

    Returns
    -------
    xarray.DataArray, (event, channel, lag)
        `event` holds the rows of `words` that were kept, `onset` their times, and `timeline` what `encode` needs
        to know of the words. `attrs` has the `dropped_words` and `dropped_channels`, with their reasons.

    Examples
    --------
    >>> epochs = us.word_epochs(raw, words, window=(-0.25, 0.75))
    >>> result = us.encode({"syntax": syntax, "meaning": meaning}, epochs)
    """
    import mne

    if isinstance(recording, mne.BaseEpochs):
        return _from_mne_epochs(recording, _checked_words(words, timed=False))
    if not isinstance(recording, mne.io.BaseRaw):
        raise UnshallowError(f"expected an MNE Raw or Epochs, and got {type(recording).__name__}.")
    words = _checked_words(words, timed=True)
    path = Path(next(iter(recording.filenames), None) or "/the Raw")
    header, lags = describe(recording, path, rate), lag_grid(window, rate)
    times, duration = words.onset.to_numpy(float) + offset, header.samples / header.rate
    far = far_outside(times, duration)
    if far.any() and not partial:
        raise clock_mismatch(times, far, duration, "the word table", path.name)
    word_faults, channels = epoch_faults(times, window, duration, header.bad_spans), header.channels
    limits = check_band(band, header.rate, path.name)
    rereference = bool(limits) and channels["type"][channels.left_out == ""].isin(INTRACRANIAL).any()
    prepared = read_signals(
        recording, header.used, header.bad_spans, rate, limits, header.line_frequency, rereference, _FILTER_MEMORY
    )
    channels.loc[channels.left_out == "", "left_out"] = prepared["left_out"]
    usable = np.array(prepared["left_out"]) == ""
    if not usable.any():
        raise UnshallowError(f"{path.name}: every channel is {' or '.join(sorted(set(prepared['left_out'])))}.")
    if (word_faults != "").all():
        raise UnshallowError(f"{path.name}: no word has an epoch ({', '.join(sorted(set(word_faults)))}).")
    values = cut_epochs(prepared["signal"][usable], prepared["rate"], times[word_faults == ""], lags)
    timeline = EpochTimeline(Story("story", words), words, window)
    return _labelled_words(values, timeline, word_faults, channels, lags)


def _from_mne_epochs(epochs: "mne.BaseEpochs", words: pd.DataFrame) -> xr.DataArray:
    epochs = epochs.copy()  # the caller's keep their bad epochs
    values, channels, lags, word_faults = from_epochs(epochs, len(words), "the Epochs")
    _require_same_words(epochs, words.word[word_faults == ""])
    timeline: StoryTimeline = WordTimeline(Story("story", words, timed=False), words)
    if words.onset.notna().any():
        word_faults[words.onset.isna()] = "no onset"
        timeline = EpochTimeline(Story("story", words), words, (lags[0], lags[-1]))
    return _labelled_words(values[word_faults == ""], timeline, word_faults, channels, lags)


def _require_same_words(epochs: "mne.BaseEpochs", words: pd.Series) -> None:
    theirs = words_in_metadata(epochs)
    if theirs is None:
        return
    for (row, ours), found in zip(words.items(), theirs, strict=True):
        if spelling(found) != spelling(ours):
            raise UnshallowError(
                f"the Epochs' metadata has the word {found!r}, where row {row} of the words has {ours!r}. "
                "The epochs must be in the order of the words."
            )


def word_responses(values: ArrayLike, words: pd.DataFrame, *, channels: Sequence[str] | None = None) -> xr.DataArray:
    """Label responses that are given for each word, such as reading times, as a per-word study does.

    Parameters
    ----------
    values : array or pandas.DataFrame, (word,) or (word, channel)
        A row for each row of `words`, in the same order. NaN marks a missing response,
        which costs only its own channel that word.
    words : pandas.DataFrame
        The words in text order, as `read_words(path, timed=False)` gives them. If there is a column `sentence`,
        folds and blocks keep sentences whole.
    channels : list of str, optional
        The channels' names. By default a DataFrame's columns, or else numbers from 1.

    Returns
    -------
    xarray.DataArray, (event, channel, lag)
        With one lag. `event` holds the rows of `words` that were kept, and `attrs` has the `dropped_words`.

    Examples
    --------
    >>> responses = us.word_responses(times[["gaze", "total"]], words)
    >>> result = us.encode(features, responses, covariates=["length", "position"])
    """
    words = _checked_words(words, timed=False)
    matrix, names = _matrix(values, channels, "values")
    if len(matrix) != len(words):
        raise UnshallowError(f"values must have a row for each of the {len(words):,} words; got {len(matrix):,}.")
    word_faults = np.where(np.isfinite(matrix).any(axis=1), "", "no response")
    timeline = WordTimeline(Story("story", words, timed=False), words)
    described = pd.DataFrame({"channel": names, "left_out": ""})
    return _labelled_words(matrix[word_faults == "", :, None], timeline, word_faults, described, np.zeros(1))


def story_volumes(
    series: ArrayLike,
    words: pd.DataFrame,
    *,
    repetition_time: float,
    first_volume: float = 0.0,
    delays: Sequence[float] | None = None,
    confounds: ArrayLike | None = None,
    channels: Sequence[str] | None = None,
    partial: bool = False,
) -> xr.DataArray:
    """Label the fMRI volumes that were recorded during a story, as an fMRI study does.

    `encode` then takes features with a row for each word, and carries them onto these volumes.

    Parameters
    ----------
    series : array or pandas.DataFrame, (volume, channel)
        One run's voxels or regions, as Nilearn's maskers give them. Do not regress confounds out first.
    words : pandas.DataFrame
        The words with their `onset` and `offset` in seconds, as `read_words` gives them.
    repetition_time : float
        Seconds between volumes.
    first_volume : float
        The first volume's time on the words' clock, in seconds.
    delays : list of float, optional
        Fit a weight for each of these delays, in seconds, in place of Glover's haemodynamic response.
    confounds : array, (volume, confound), optional
        Projected out inside each split.
    channels : list of str, optional
        The channels' names. By default a DataFrame's columns, or else numbers from 1.
    partial : bool
        Allow words that lie more than 30 s outside the scan.

    Returns
    -------
    xarray.DataArray, (event, channel, lag)
        With one lag. `event` holds the numbers of the volumes from 2 s before the first word to 20 s after the
        last, `onset` their times on the words' clock, and `attrs` the `dropped_words`.

    Examples
    --------
    >>> volumes = us.story_volumes(series, words, repetition_time=2.0, first_volume=20.0)
    >>> result = us.encode(features, volumes)
    """
    words = _checked_words(words, timed=True)
    matrix, names = _matrix(series, channels, "series")
    if not 0 < repetition_time < np.inf:
        raise UnshallowError(f"repetition_time must be above 0; got {repetition_time}.")
    nuisance = None
    if confounds is not None:
        nuisance, _ = _matrix(confounds, None, "confounds")
        if len(nuisance) != len(matrix) or not np.isfinite(nuisance).all():
            raise UnshallowError(f"confounds must have a finite row for each of the {len(matrix):,} volumes.")
    onsets, duration = words.onset.to_numpy(float) - first_volume, len(matrix) * repetition_time
    timeline = VolumeTimeline(Story("story", words), words, onsets, len(matrix), repetition_time, delays, nuisance)
    events, far = timeline.volumes_during_story(), far_outside(onsets, duration)
    if (far.any() and not partial) or not len(events):
        raise clock_mismatch(onsets, far, duration, "the word table", "the series")
    times = timeline.volume_times[events] + first_volume
    volumes = _labelled(matrix[events, :, None], timeline, events, times, names, np.zeros(1))
    return volumes.assign_attrs(dropped_words=_reasons(timeline.word_faults()), dropped_channels={})


def _checked_words(words: pd.DataFrame, timed: bool) -> pd.DataFrame:
    needed = ["word", "onset"] if timed else ["word"]
    if not isinstance(words, pd.DataFrame) or not set(needed) <= set(words.columns):
        raise UnshallowError(f"words must be a table with the columns {' and '.join(needed)}, as read_words gives.")
    absent = {name: np.nan for name in ("onset", "offset") if name not in words}
    words = words.assign(word=words.word.map(str), **absent).reset_index(drop=True)
    if timed and words.onset.isna().all():
        raise UnshallowError("no word has an onset.")
    return words


def _matrix(values: ArrayLike, channels: Sequence[str] | None, name: str) -> tuple[np.ndarray, list[str]]:
    """Numbers (row, channel), with NaN where masked, and the channels' names."""
    if channels is None and isinstance(values, pd.DataFrame):
        channels = [str(column) for column in values.columns]
    try:
        matrix: np.ndarray = np.ma.filled(np.ma.asarray(values, float), np.nan)
    except (TypeError, ValueError):
        raise UnshallowError(f"{name} must hold numbers.") from None
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or (channels is not None and len(channels) != matrix.shape[1]):
        raise UnshallowError(f"{name} must have two axes, with a column for each channel; got shape {matrix.shape}.")
    if channels is None:
        channels = [str(number + 1) for number in range(matrix.shape[1])]
    return np.asarray(matrix), list(channels)


def _reasons(word_faults: np.ndarray) -> dict[int, str]:
    return {int(row): str(word_faults[row]) for row in np.flatnonzero(word_faults != "")}


def _labelled_words(
    values: np.ndarray, timeline: StoryTimeline, word_faults: np.ndarray, channels: pd.DataFrame, lags: np.ndarray
) -> xr.DataArray:
    """For events that are words. `channels` lists the used ones and those `left_out`."""
    events, used = np.flatnonzero(word_faults == ""), channels.left_out == ""
    onsets = timeline.words.onset.to_numpy(float)[events]
    responses = _labelled(values, timeline, events, onsets, channels.channel[used].tolist(), lags)
    dropped_channels = dict(zip(channels.channel[~used], channels.left_out[~used], strict=True))
    return responses.assign_attrs(dropped_words=_reasons(word_faults), dropped_channels=dropped_channels)


def _labelled(
    values: np.ndarray,
    timeline: StoryTimeline,
    events: np.ndarray,
    onsets: np.ndarray,
    channels: list[str],
    lags: np.ndarray,
) -> xr.DataArray:
    coordinates = {
        "event": events,
        "onset": ("event", onsets),
        # A coordinate, since unlike an attribute it survives selection, arithmetic and concatenation.
        "timeline": ("event", np.full(len(events), timeline, object)),
        "channel": channels,
        "lag": lags,
    }
    return xr.DataArray(values, coordinates, ("event", "channel", "lag"), "response")
