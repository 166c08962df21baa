"""A recording's audio file, for the sources that listen to it."""

from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError
from unshallow.recordings.recording import Recording
from unshallow.stimulus.audio import audio_seconds

_SLACK = 1.0  # seconds by which an aligner may overshoot


def audio_of(recording: Recording, feature: str) -> Path:
    if not recording.timed:
        raise UnshallowError(
            f"{feature!r} needs a continuous recording or fMRI, and {recording.files.data} has responses for each word."
        )
    path = recording.files.extras.get("audio")
    if path is None:
        raise UnshallowError(f"{feature!r} needs the story's sound. Give its file as `audio` under [[recordings]].")
    require_words_within(path, recording.words)
    return path


def require_words_within(path: str | Path, words: pd.DataFrame) -> None:
    seconds = audio_seconds(path)
    if words.onset.isna().all():
        raise UnshallowError(f"{path} cannot be matched to words that have no onsets.")
    if words.onset.min() < -_SLACK or words.onset.max() > seconds + _SLACK:
        raise UnshallowError(
            f"{path} lasts {seconds:,.1f} s, but the words run from {words.onset.min():,.1f} to "
            f"{words.onset.max():,.1f} s. The audio must start at 0 on the words' clock, and hold the whole story."
        )


def filled_onsets(words: pd.DataFrame) -> np.ndarray:
    """A word without an onset is placed between its neighbours."""
    return words.onset.astype(float).interpolate(limit_direction="both").to_numpy()
