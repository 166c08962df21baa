"""Ridge regression on one split of the events, with unpenalised covariates and a penalty for each level.

Every fit minimises `|y - C b - sum_l X_l w_l|^2 + sum_l penalty_l |w_l|^2` over the training rows.
The covariates C are projected out of the training part and the test part separately. A fit works
on the features' Gram matrix or on the events' kernel, whichever is smaller.
"""

from collections.abc import Mapping, Sequence
from functools import cache

import torch
from torch import Tensor


def standardised(features: Tensor, components: int | None = None) -> Tensor:
    """Columns at zero mean and unit variance, without the constant ones; then principal components, if asked."""
    features = features[:, features.amax(0) > features.amin(0)]
    features = features - features.mean(0)
    features = features / features.abs().amax(0)  # keeps squares of very small or large numbers in range
    features = features / features.square().mean(0).sqrt()
    if components and components < min(features.shape):
        left, values, _ = torch.linalg.svd(features, full_matrices=False)
        return left[:, :components] * values[:components]
    return features


def orthonormal(columns: Tensor) -> Tensor:
    """An orthonormal basis of float64 columns, which may repeat or be zero."""
    columns = torch.nn.functional.normalize(columns, dim=0, eps=1e-300)
    left, values, _ = torch.linalg.svd(columns, full_matrices=False)
    return left[:, values > 1e-6 * values[:1]]


def without(basis: Tensor, values: Tensor) -> Tensor:
    return torch.addmm(values, basis, basis.T @ values, alpha=-1)


class Features:
    """Levels' features (event, dim), with their kernels computed once for all splits."""

    def __init__(self, levels: Mapping[str, Tensor]) -> None:
        self.levels = levels = dict(levels)
        self.kernel = cache(lambda level: levels[level] @ levels[level].T)


class Split:
    """`bases` are orthonormal bases of the covariates, on the `train` rows and on the `test` rows."""

    def __init__(self, features: Features, bases: Sequence[Tensor], train: Tensor, test: Tensor) -> None:
        like = next(iter(features.levels.values()))
        self.features = features
        self.train_basis, self.test_basis = (basis.to(like) for basis in bases)
        self.train, self.test = train.to(like.device), test.to(like.device)
        self._parts: dict[str, tuple[Tensor, Tensor]] = {}
        self._kernels: dict[str, tuple[Tensor, Tensor]] = {}
        self._grams: dict[tuple[str, str], Tensor] = {}

    def parts(self, level: str) -> tuple[Tensor, Tensor]:
        """A level's training and test rows, without the covariates."""
        if level not in self._parts:
            self._parts[level] = self.divide(self.features.levels[level])
        return self._parts[level]

    def divide(self, values: Tensor) -> tuple[Tensor, Tensor]:
        return without(self.train_basis, values[self.train]), without(self.test_basis, values[self.test])

    def is_wide(self, *levels: str) -> bool:
        return sum(self.features.levels[level].shape[1] for level in levels) > len(self.train)

    def kernels(self, level: str) -> tuple[Tensor, Tensor]:
        """`X_train X_train'` and `X_test X_train'`."""
        if level not in self._kernels:
            self._kernels[level] = self.divide(without(self.train_basis, self.features.kernel(level)[self.train]).T)
        return self._kernels[level]

    def gram(self, left: str, right: str) -> Tensor:
        if left > right:
            return self.gram(right, left).T
        if (left, right) not in self._grams:
            self._grams[left, right] = self.parts(left)[0].T @ self.parts(right)[0]
        return self._grams[left, right]

    def detection_penalty(self, level: str) -> float:
        """The best penalty for an effect that is only just detectable.

        If the weights are random with variance h, the best penalty is 1 / h, and the effect
        stands about `h |X X'|_F` standard errors above noise. This takes four.
        """
        square = self.kernels(level)[0] if self.is_wide(level) else self.gram(level, level)
        return max(float(torch.linalg.vector_norm(square, dim=1).norm()) / 4, 1.0)

    def operator(self, level: str, penalty: float) -> tuple[Tensor | None, Tensor]:
        """Orthonormal Q (test, rank), or None for the identity, and F (rank, train): the prediction is `Q F y`."""
        if self.is_wide(level):
            square, cross = self.kernels(level)
            return None, torch.cholesky_solve(cross.T, ridge_factor(square.clone(), penalty)).T
        train, test = self.parts(level)
        basis, triangle = torch.linalg.qr(test)
        return basis, torch.cholesky_solve(
            triangle.T, ridge_factor(self.gram(level, level).clone(), penalty)
        ).T @ train.T


def ridge_factor(square: Tensor, ridge: float | Tensor) -> Tensor:
    """The Cholesky factor of `square + diag(ridge)`, overwriting `square`."""
    square.diagonal().add_(ridge)
    return torch.linalg.cholesky(square)
