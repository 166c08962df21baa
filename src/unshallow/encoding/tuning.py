"""One fold's ridge models. Each channel's lag and penalty are chosen inside the training part."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from unshallow.errors import UnshallowError
from unshallow.numerics.ridge import Split
from unshallow.numerics.validation import InnerError

_STEP = 4.0  # each penalty is this many times smaller than the last
_PENALTIES = 6
# A smaller penalty must lower the inner error by this many times one event's share of it. On real fMRI,
# moving for less lowers r.
_MARGIN = 12.0
_DIRECTIONS = 64
_WELL_CONDITIONED = 100  # this far below the largest penalty, the condition number is at most 400: safe in float32


@dataclass(frozen=True)
class Choice:
    penalty: np.ndarray  # (target,)
    inner_score: np.ndarray  # (target,): R² within the training part


@dataclass(frozen=True)
class HeldOutSums:
    """Sums over a test part, each (target,), of observed responses y and predictions p."""

    product: Tensor  # y p
    predicted: Tensor  # p p


@dataclass(frozen=True)
class _Operator:
    """As `Split.operator` gives it."""

    basis: Tensor | None
    weights: Tensor

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes + (0 if self.basis is None else self.basis.nbytes)


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Kept = TypeVar("Kept", bound=_Sized)


class FoldModels:
    """Keeps its factorisations between batches of channels, within `memory` bytes.

    `precise_split` makes the same split in float64, which small penalties need. In a short story, the more
    `competitors` there are, the fewer of each one's directions choose its lag.
    """

    def __init__(self, split: Split, precise_split: Callable[[], Split], competitors: int, memory: int) -> None:
        self.split, self._precise_split = split, precise_split
        self._competitors, self._memory = competitors, memory
        self._kept: OrderedDict[tuple[str, float | None], Any] = OrderedDict()

    def best_lags(self, train: Tensor) -> Tensor:
        """The lag of training responses (event, channel, lag) with most energy in the leading directions."""
        if train.shape[2] == 1:
            return torch.zeros(train.shape[1], dtype=torch.long, device=train.device)
        targets = train.flatten(1)
        energy = (self._leading.T @ targets).square().sum(0) / targets.square().sum(0).clamp_min(1e-12)
        return energy.view(train.shape[1:]).argmax(1)

    def choose(self, train: Tensor, fixed: float | None) -> Choice:
        """Lower each target's penalty from the largest, for as long as its inner error clearly falls.

        `train` is (event, target). The largest penalty depends on the features alone.
        """
        penalties = [fixed] if fixed else self.split.largest_penalty / _STEP ** np.arange(_PENALTIES)
        chosen, errors = np.empty(train.shape[1]), np.full(train.shape[1], np.inf)
        moving = np.arange(train.shape[1])
        for penalty in penalties:
            tried = self._inner_error(float(penalty), train[:, moving])
            better = tried < errors[moving] * (1 - _MARGIN / max(len(train), 50))
            moving = moving[better]
            chosen[moving], errors[moving] = penalty, tried[better]
            if not len(moving):
                break
        return Choice(chosen, 1 - errors / self._inner_error(None, train).clip(1e-12))

    def held_out(self, train: Tensor, test: Tensor, penalties: np.ndarray) -> HeldOutSums:
        """Sums (channel, lag) for responses (event, channel, lag) without the covariates, and a penalty a channel."""
        sums = HeldOutSums(train.new_empty(train.shape[1:]), train.new_empty(train.shape[1:]))
        for penalty in np.unique(penalties).tolist():
            channels = slice(None) if (penalties == penalty).all() else np.flatnonzero(penalties == penalty)
            operator = self._cached("operator", penalty, self._operator)
            predicted = operator.weights @ train[:, channels].flatten(1)
            observed = test[:, channels].flatten(1)
            if operator.basis is not None:
                observed = operator.basis.T @ observed
            sums.product[channels] = (observed * predicted).sum(0).view(-1, train.shape[2])
            sums.predicted[channels] = predicted.square().sum(0).view(-1, train.shape[2])
        return sums

    def _inner_error(self, penalty: float | None, train: Tensor) -> np.ndarray:
        return self._cached("error", penalty, lambda own: InnerError(self.split, own))(train).cpu().numpy()

    def _operator(self, penalty: float) -> _Operator:
        split = self.split
        if penalty * _WELL_CONDITIONED < split.largest_penalty:
            split = self._precise_split()
        basis, weights = split.operator(penalty)
        device = self.split.train.device
        return _Operator(None if basis is None else basis.float().to(device), weights.float().to(device))

    def _cached(self, kind: str, penalty: float | None, make: Callable[[Any], Kept]) -> Kept:
        kept = self._kept.pop((kind, penalty), None)
        if kept is None:
            try:
                kept = make(penalty)
            except torch.linalg.LinAlgError:
                raise UnshallowError(f"a penalty of {penalty:g} is too small for these features.") from None
        while self._kept and kept.nbytes + sum(other.nbytes for other in self._kept.values()) > self._memory:
            self._kept.popitem(last=False)  # the one longest unused
        self._kept[kind, penalty] = kept
        return kept

    @cached_property
    def _leading(self) -> Tensor:
        """An orthonormal basis near the training features' leading principal components, by subspace iteration."""
        features = self.split.divide(self.split.features.values)[0]
        count = max(1, min(_DIRECTIONS, len(features) // (3 * self._competitors)))
        if features.shape[1] <= count:
            return torch.linalg.qr(features).Q
        start = torch.randn(features.shape[1], count, generator=torch.Generator().manual_seed(0))
        basis = torch.linalg.qr(features @ start.to(features)).Q
        for _ in range(2):
            basis = torch.linalg.qr(features @ torch.linalg.qr(features.T @ basis).Q).Q
        return basis
