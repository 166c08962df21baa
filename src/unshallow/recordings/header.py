"""What is known of a recording before its samples are read."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, listing, refuse_past
from unshallow.io.accounts import Account
from unshallow.io.matrices import MAX_NUMBERS

INTRACRANIAL = ("ecog", "seeg", "dbs")
SCALP = ("eeg", "mag", "grad")


@dataclass(frozen=True)
class Header:
    """`channels` has `channel`, `type`, `left_out` (why, or empty), `x`, `y`, `z` in mm, and `space`.

    `cropped` gives, for a table of events that is on the clock of an uncut recording, the seconds that were cut.
    `faults` is the result of `faults` for the used channels, where the samples had to be read anyway.
    """

    channels: pd.DataFrame
    samples: int
    rate: float = np.nan
    bad_spans: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    line_frequency: float | None = None
    files: tuple[Path, ...] = ()
    simulated: bool = False
    accounts: tuple[Account, ...] = ()
    cropped: dict[Path, float] = field(default_factory=dict)
    faults: list[str] | None = None

    @property
    def used(self) -> list[str]:
        return self.channels["channel"].to_numpy()[self.channels["left_out"].to_numpy() == ""].tolist()


def channel_frame(names: list[str], kind: str | list[str], path: Path, samples: float) -> pd.DataFrame:
    refuse_past(MAX_NUMBERS, len(names) * samples, f"{path}: channels × samples")
    table = pd.DataFrame(
        {"channel": names, "type": kind, "left_out": "", "x": np.nan, "y": np.nan, "z": np.nan, "space": ""}
    )
    if table.channel.duplicated().any():
        raise UnshallowError(
            f"{path}: more than one channel is named {listing(table.channel[table.channel.duplicated()])}."
        )
    return table


def faults(signals: np.ndarray, gaps: bool = False) -> list[str]:
    """For each channel of (channel, sample) or (channel, event, lag), why it cannot be analysed, or an empty string.

    With `gaps`, NaN is a missing response, and no fault of the channel.
    """
    extremes = (np.fmin, np.fmax) if gaps else (np.minimum, np.maximum)
    low, high = (extreme.reduce(np.atleast_3d(signals), axis=1) for extreme in extremes)
    conditions = [~(np.isfinite(low) & np.isfinite(high)).all(1), (low == high).all(1)]
    return np.select(conditions, ["not finite", "flat"], "").tolist()
