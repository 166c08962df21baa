"""A ridge model's error inside its training part, with each chunk of events left out in turn.

If M turns responses into residuals, the residual of a chunk I, when it is left out, is `inv(M_II) (M y)_I`.
So one factorisation serves all chunks.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from unshallow.numerics.products import product, solve_lower
from unshallow.numerics.ridge import Split, project_out, ridge_factor

_CHUNK = 64  # events left out together, so that neighbours in time cannot vouch for each other


class InnerError:
    """For one penalty. With None, the model holds the covariates alone."""

    def __init__(self, split: Split, penalty: float | None) -> None:
        events = len(split.train_basis)
        self._size = min(_CHUNK, max(1, events // 16))
        self._padding = -events % self._size
        self._maker: Tensor | None = None  # M, for features wider than the training part is long
        self._scores = split.train_basis[:, :0]  # else W, with `M = I - W W'`
        blocks = torch.diag_embed(split.train_basis.new_ones((events + self._padding) // self._size, self._size))
        if penalty is not None and split.is_wide:
            self._maker = torch.cholesky_inverse(ridge_factor(split.square / penalty, 1.0)).T  # by rows
            for block, start in zip(blocks, range(0, events, self._size), strict=True):
                part = self._maker[start : start + self._size, start : start + self._size]
                block[: len(part), : len(part)] = part
        elif penalty is not None:
            lower = ridge_factor(split.square.clone(), penalty)
            self._scores = solve_lower(lower, split.train_columns).T
            blocks -= self._leverage(self._scores)
        # Not quite all of the covariates' leverage, or a run that lies within one chunk would be singular.
        self._inverses = torch.linalg.inv(blocks - 0.999 * self._leverage(split.train_basis))
        self.nbytes = self._inverses.nbytes + (self._scores if self._maker is None else self._maker).nbytes

    def __call__(self, responses: Tensor) -> Tensor:
        """The summed squared error (target,) of training responses (event, target) without the covariates."""
        errors = self._inverses @ self._chunks(self._residuals(responses))
        return errors.square().sum((0, 1))

    def _residuals(self, responses: Tensor) -> Tensor:
        if self._maker is None:
            return project_out(self._scores, responses)
        return product(self._maker, responses)

    def _chunks(self, rows: Tensor) -> Tensor:
        return pad(rows, (0, 0, 0, self._padding)).unflatten(0, (-1, self._size))

    def _leverage(self, rows: Tensor) -> Tensor:
        """The diagonal blocks of `rows rows'`."""
        whole = len(rows) // self._size * self._size  # these need no padding, and so no copy
        parts = rows[:whole].unflatten(0, (-1, self._size)), self._chunks(rows[whole:])
        return torch.cat([chunks @ chunks.mT for chunks in parts])
