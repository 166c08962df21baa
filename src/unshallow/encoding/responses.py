"""A batch of channels' responses, read only when a task needs them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from unshallow.encoding.design import Design
from unshallow.engine.store import Record
from unshallow.engine.tasks import Shared, Task
from unshallow.recordings.recording import Sampler

if TYPE_CHECKING:
    import torch

ABSENT = -1  # in place of a row, where someone lacks a channel


class Responses(ABC):
    @property
    @abstractmethod
    def channels(self) -> int: ...

    @abstractmethod
    def read(self, channels: slice) -> np.ndarray:
        """(event, channel, lag), with the events in the order of the presentations."""

    def slices(self, size: int) -> list[slice]:
        """The channels in even parts of at most `size`."""
        count = ceil(self.channels / size)
        edges = [part * self.channels // count for part in range(count + 1)]
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def tensor(self, channels: slice, design: Design, device: "torch.device") -> "torch.Tensor":
        """These channels' `response_tensor`."""
        from unshallow.encoding.inputs import response_tensor

        return response_tensor(self.read(channels), design, device)

    def tensor_at(self, lags: np.ndarray, design: Design, device: "torch.device", size: int) -> "torch.Tensor":
        """The `response_tensor` at some places (channel, place) among each channel's lags, reading `size` at a time."""
        from unshallow.encoding.inputs import response_tensor

        parts = [np.take_along_axis(self.read(own), lags[None, own], axis=2) for own in self.slices(size)]
        return response_tensor(np.concatenate(parts, axis=1), design, device)


class HeldResponses(Responses):
    """Some `columns` of an array (event, channel, lag). With `stay_on_device`, they are sent there only once."""

    def __init__(self, values: np.ndarray, columns: np.ndarray, stay_on_device: bool) -> None:
        self._values, self._columns, self._stay_on_device = values, columns, stay_on_device
        self._sent: torch.Tensor | None = None

    @property
    def channels(self) -> int:
        return len(self._columns)

    def read(self, channels: slice) -> np.ndarray:
        columns = self._columns[channels]
        if np.ptp(columns) < len(columns):  # a slice needs no copy
            return self._values[:, columns[0] : columns[-1] + 1]
        return self._values[:, columns]

    def tensor(self, channels: slice, design: Design, device: "torch.device") -> "torch.Tensor":
        if not self._stay_on_device:
            return super().tensor(channels, design, device)
        if self._sent is None:
            self._sent = super().tensor(slice(None), design, device)
        return self._sent[:, channels]

    def tensor_at(self, lags: np.ndarray, design: Design, device: "torch.device", size: int) -> "torch.Tensor":
        if self._sent is None:
            return super().tensor_at(lags, design, device, size)
        return self._sent[:, np.arange(self.channels)[:, None], lags]


@dataclass(frozen=True)
class RunRows:
    """One run's prepared signal, how its events are sampled, and each channel's row in it."""

    signal: Task | Record
    sampler: Shared[Sampler]
    rows: np.ndarray

    def read(self, channels: slice) -> np.ndarray:
        """(event, channel, lag), zero for an absent channel."""
        assert isinstance(self.signal, Record)
        rows = self.rows[channels]
        present = rows != ABSENT
        values = self.sampler.value(self.signal, np.where(present, rows, rows[present].min()))
        values[:, ~present] = 0
        return values


@dataclass(frozen=True)
class StoredResponses(Responses):
    """`members` holds the runs of one person, or of each of several who are averaged."""

    members: Sequence[Sequence[RunRows]]

    @property
    def channels(self) -> int:
        return len(self.members[0][0].rows)

    def read(self, channels: slice) -> np.ndarray:
        present = [runs for runs in self.members if (runs[0].rows[channels] != ABSENT).any()]
        if len(present) > 1:
            return np.asarray(sum(standardised_runs(runs, channels) for runs in present))
        parts = [run.read(channels) for run in present[0]]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def standardised_runs(runs: Sequence[RunRows], channels: slice) -> np.ndarray:
    """One member's responses (event, channel, lag), each run at zero mean and unit variance."""
    return np.concatenate([z_scored(run.read(channels)) for run in runs])


def z_scored(values: np.ndarray) -> np.ndarray:
    """Along the first axis. What does not vary becomes zero."""
    centred = values - values.mean(0, dtype=float)
    spread = centred.std(0)
    return np.divide(centred, spread, out=centred, where=spread > 0)
