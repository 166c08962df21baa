"""One fold's ridge models. Each channel's lag and penalty are chosen inside the training part."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.fold_responses import FoldResponses
from unshallow.errors import UnshallowError
from unshallow.numerics.products import product
from unshallow.numerics.ridge import Operator, Split, project_out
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
    """Sums over a test part of observed responses y and predictions p."""

    product: Tensor  # y p
    predicted: Tensor  # p p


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
        self._keeping = Lock()  # threads share these models

    def best_lags(self, responses: FoldResponses) -> Tensor:
        """Each channel's lag whose training responses have most energy in the leading directions."""
        _, channels, lags = responses.whole.shape
        if lags == 1:
            return torch.zeros(channels, dtype=torch.long, device=responses.whole.device)
        leading = self.split.fold.times_train(self._leading.T, responses.whole.flatten(1))
        energy = leading.square().sum(0) / responses.train_squares().clamp_min(1e-12)
        return energy.view(channels, lags).argmax(1)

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

    def held_out(self, responses: FoldResponses, observed: Tensor, penalties: np.ndarray) -> HeldOutSums:
        """Sums (channel, lag) with `observed` (test event, channel, lag), at a penalty for each channel.

        Where the responses have one lag, its prediction is set against every column of `observed`.
        """
        products, predicted_squares = observed.new_empty(observed.shape[1:]), observed.new_empty(observed.shape[1:])
        for penalty in np.unique(penalties).tolist():
            channels: slice | Tensor = slice(None)
            if (penalties != penalty).any():
                channels = torch.as_tensor(np.flatnonzero(penalties == penalty), device=observed.device)
            operator = self._cached("operator", penalty, self._operator)
            if operator.on_products:
                predicted = product(operator.weights, responses.train_products()[:, channels].flatten(1))
            else:
                predicted = self.split.fold.times_train(operator.weights, responses.whole[:, channels].flatten(1))
            predicted = predicted.unflatten(1, (-1, responses.whole.shape[2]))
            own = observed[:, channels]
            if operator.basis is not None:
                own = product(operator.basis.T, own.flatten(1)).unflatten(1, own.shape[1:])
            products[channels] = (own * predicted).sum(0)
            predicted_squares[channels] = predicted.square_().sum(0)
        return HeldOutSums(products, predicted_squares)

    def _inner_error(self, penalty: float | None, train: Tensor) -> np.ndarray:
        return self._cached("error", penalty, lambda own: InnerError(self.split, own))(train).cpu().numpy()

    def _operator(self, penalty: float) -> Operator:
        features = self.split.features.values
        if penalty * _WELL_CONDITIONED < self.split.largest_penalty:
            # So small a penalty would magnify the rounding of float32 products too.
            return self._precise_split().operator(penalty, on_products=False).like(features)
        is_narrow = 2 * features.shape[1] < len(self.split.train_basis)
        return self.split.operator(penalty, on_products=is_narrow)

    def _cached(self, kind: str, penalty: float | None, make: Callable[[Any], Kept]) -> Kept:
        with self._keeping:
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
        features = self.split.train_part(self.split.features.values)
        count = max(1, min(_DIRECTIONS, len(features) // (3 * self._competitors)))
        if features.shape[1] <= count:
            return project_out(self.split.train_basis, torch.linalg.qr(features).Q)
        start = torch.randn(features.shape[1], count, generator=torch.Generator().manual_seed(0))
        basis = torch.linalg.qr(product(features, start.to(features))).Q
        for _ in range(2):
            directions = torch.linalg.qr(product(features.T, basis)).Q
            basis = torch.linalg.qr(product(features, directions)).Q
        return project_out(self.split.train_basis, basis)  # spare columns of a QR may point anywhere
