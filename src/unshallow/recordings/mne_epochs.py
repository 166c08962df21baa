"""Matching MNE epochs to their words."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError
from unshallow.io.accounts import Account
from unshallow.io.tables import first_of
from unshallow.recordings.sensors import choose_channels, sensor_frame, with_standard_positions


def from_epochs(
    epochs: Any, words: int, place: object, names: Any = None, types: Any = None
) -> tuple[np.ndarray, pd.DataFrame, np.ndarray, np.ndarray]:
    """Values (word, channel, lag), NaN where MNE dropped the epoch; the channels; the lags; each word's fault.

    Bad epochs are dropped from `epochs` itself.
    """
    channels = sensor_frame(epochs.info, Path(str(place)), words * len(epochs.times))
    channels = choose_channels(with_standard_positions(channels, Account()), place, names, types)
    epochs.drop_bad(verbose="error")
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
    word_faults = np.where(np.isin(np.arange(words), rows), "", "dropped by MNE").astype(object)
    return values, channels, epochs.times.copy(), word_faults


def words_in_metadata(epochs: Any) -> np.ndarray | None:
    """The word of each epoch that MNE has kept, if the metadata has a column `word`."""
    if epochs.metadata is None:
        return None
    column = first_of(["word"], epochs.metadata.columns)
    if not column:
        return None
    return epochs.metadata[column].astype(str).to_numpy(object)
