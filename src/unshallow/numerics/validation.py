"""Inner errors and held-out predictions of ridge models, for many penalties on one split.

If M turns responses into residuals, the residual of a chunk I of training events, when it is left
out, is `inv(M_II) (M y)_I`. So one factorisation serves all inner splits.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping

import torch
from torch import Tensor
from torch.nn.functional import pad

from unshallow.numerics.ridge import Split, ridge_factor

_CHUNK = 64  # events left out together, so that neighbours in time cannot vouch for each other
_CPU_NUMBERS = 2**22  # of responses at a time: larger arrays are mapped afresh on every pass

Fit = Callable[[Tensor], tuple[Tensor, Tensor]]  # targets -> residuals (target, train), predictions (target, test)


class Validator:
    """`responses` are (target, training event), without the covariates. `memory` bytes may hold partial fits."""

    def __init__(self, split: Split, responses: Tensor, memory: int) -> None:
        self._split, self._responses = split, responses
        self._size = min(_CHUNK, max(1, len(split.train) // 16))
        self._padding = -len(split.train) % self._size
        widest = max(values.shape[1] for values in split.features.levels.values())
        self._room = memory // (len(split.train) * (widest + self._size) * responses.itemsize)
        self._identity = torch.eye(self._size).to(responses)
        # Not quite all of the covariates' leverage, or a run that lies within one chunk would be singular.
        self._covariates = 0.999 * self._leverage(split.train_basis)
        self._crosses: dict[str, Tensor] = {}
        self._whitened: OrderedDict[tuple[tuple[str, float], ...], tuple[Tensor, Tensor]] = OrderedDict()

    def __call__(self, penalties: Mapping[str, float], targets: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """For some targets at a time: those, their summed left-out error, and their predictions (target, test)."""
        fitter = self._empty if not penalties else self._kernel if self._split.is_wide(*penalties) else self._gram
        blocks, fit = fitter(penalties)
        blocks = blocks - self._covariates
        inverses = torch.linalg.inv(blocks) if len(targets) > self._size else None
        step = max(256, _CPU_NUMBERS // len(self._split.train)) if blocks.device.type == "cpu" else len(targets)
        for some in targets.split(step):
            residuals, predictions = fit(some)
            chunks = pad(residuals, (0, self._padding)).unflatten(1, (-1, self._size)).transpose(0, 1)
            left_out = torch.linalg.solve(blocks, chunks.mT).mT if inverses is None else chunks @ inverses
            yield some, left_out.square_().sum(0).sum(1), predictions

    def _leverage(self, rows: Tensor) -> Tensor:
        """The diagonal blocks of `rows rows'`."""
        chunks = pad(rows, (0, 0, 0, self._padding)).unflatten(0, (-1, self._size))
        return chunks @ chunks.mT

    def _empty(self, penalties: Mapping[str, float]) -> tuple[Tensor, Fit]:
        responses, tested = self._responses, len(self._split.test)
        return self._identity, lambda targets: (responses[targets], responses.new_zeros(len(targets), tested))

    def _kernel(self, penalties: Mapping[str, float]) -> tuple[Tensor, Fit]:
        square, cross = (torch.zeros_like(part) for part in self._split.kernels(next(iter(penalties))))
        for level, penalty in penalties.items():
            for total, part in zip((square, cross), self._split.kernels(level), strict=True):
                total.add_(part, alpha=1 / penalty)
        inverse = torch.cholesky_inverse(ridge_factor(square, 1.0))
        blocks = self._identity.repeat(len(self._covariates), 1, 1)
        for block, start in zip(blocks, range(0, len(inverse), self._size), strict=True):
            part = inverse[start : start + self._size, start : start + self._size]
            block[: len(part), : len(part)] = part

        def fit(targets: Tensor) -> tuple[Tensor, Tensor]:
            residuals = self._responses[targets] @ inverse
            return residuals, residuals @ cross.T

        return blocks, fit

    def _gram(self, penalties: Mapping[str, float]) -> tuple[Tensor, Fit]:
        split = self._split
        parts = [split.parts(level) for level in penalties]
        widths = [train.shape[1] for train, _ in parts]
        gram = torch.cat([torch.cat([split.gram(a, b) for b in penalties], dim=1) for a in penalties])
        diagonal = torch.cat([gram.new_full((n,), p) for n, p in zip(widths, penalties.values(), strict=True)])
        lower = ridge_factor(gram, diagonal)
        for level, (train, _) in zip(penalties, parts, strict=True):
            if level not in self._crosses:
                self._crosses[level] = self._responses @ train

        def fit(targets: Tensor) -> tuple[Tensor, Tensor]:
            crosses = torch.cat([self._crosses[level][targets] for level in penalties], dim=1)
            residuals, predictions = self._responses[targets], crosses.new_zeros(len(targets), len(split.test))
            for weights, (train, test) in zip(torch.cholesky_solve(crosses.T, lower).split(widths), parts, strict=True):
                residuals.addmm_(weights.T, train.T, alpha=-1)
                predictions.addmm_(weights.T, test.T)
            return residuals, predictions

        return self._identity - self._joint_leverage(penalties, lower, widths), fit

    def _joint_leverage(self, penalties: Mapping[str, float], lower: Tensor, widths: list[int]) -> Tensor:
        """The diagonal blocks of `W W'`, where `W = X inv(lower')`.

        A level's columns of W depend on no later level, so models that begin alike share them.
        """
        columns: list[Tensor] = []
        total = torch.zeros_like(self._covariates)
        for place, (level, band) in enumerate(zip(penalties, lower.split(widths), strict=True)):
            beginning = tuple(penalties.items())[: place + 1]
            if (found := self._whitened.pop(beginning, None)) is None:
                bands, rest = band.split(widths, dim=1), self._split.parts(level)[0].clone()
                for factor, earlier in zip(bands, columns, strict=False):
                    rest.addmm_(earlier, factor.T, alpha=-1)
                whitened = torch.linalg.solve_triangular(bands[place], rest.T, upper=False).T
                found = whitened, self._leverage(whitened)
            columns.append(found[0])
            total += found[1]
            if place < 2:  # longer beginnings seldom come again
                self._whitened[beginning] = found
        while len(self._whitened) > self._room:
            self._whitened.popitem(last=False)
        return total
