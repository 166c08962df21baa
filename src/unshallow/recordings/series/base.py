"""What every format of fMRI series can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, suggest
from unshallow.io.accounts import Account


@dataclass(frozen=True)
class SeriesFiles:
    """One run's files, and the settings of the same names. `right` is a GIFTI file's other hemisphere."""

    data: Path
    mask: Path | None = None
    atlas: Path | None = None
    right: Path | None = None
    channels: Sequence[str] | None = None
    space: str | None = None
    header: bool | None = None
    variable: str | None = None
    transposed: bool | None = None


class Series(ABC):
    """A run whose header has been read. `channels` is as in a `Header`, and `account` says how it was read."""

    channels: pd.DataFrame
    volumes: int

    def __init__(self, files: SeriesFiles) -> None:
        self.files = files
        self.account = Account(str(files.data))

    @abstractmethod
    def read_all(self) -> np.ndarray:
        """(volume, channel), in the precision of the file."""

    def read(self) -> np.ndarray:
        """(used channel, volume) in float32, less each channel's first value, whose size would cost digits."""
        series = self.read_all()[:, (self.channels.left_out == "").to_numpy()]
        series = series.astype(np.result_type(series, np.float32), copy=False)
        with np.errstate(invalid="ignore"):
            series -= series[0].copy()
        return series.T.astype(np.float32, copy=False)

    def write(self, values: pd.Series, stem: Path, simulated: bool) -> None:  # noqa: B027
        """Write a value for some of the channels, by name, to `stem` with the format's suffix. Tables have no need."""

    def _everywhere(self, values: pd.Series) -> np.ndarray:
        """A value for every channel, NaN for those without a result."""
        return values.reindex(self.channels.channel).to_numpy(np.float32)

    def _choose(self, other_names: Sequence[str] = ()) -> None:
        """Leave out the channels that the setting `channels` does not name, by their own or by `other_names`."""
        if not (wanted := self.files.channels):
            return
        own = self.channels.channel.tolist()
        known = dict(zip(other_names, own, strict=False)) | dict(zip(own, own, strict=True))
        if unknown := [name for name in wanted if name not in known]:
            raise UnshallowError(f"{self.files.data} has no channel {unknown[0]!r}. {suggest(unknown[0], own)}")
        self.channels.loc[~self.channels.channel.isin([known[name] for name in wanted]), "left_out"] = "not chosen"

    def _refuse_regions(self, advice: str) -> None:
        if self.files.mask or self.files.atlas:
            raise UnshallowError(f"{self.files.data}: `mask` and `atlas` apply to volumes in NIfTI. {advice}")
