"""Ridge regression on one split of the events, with unpenalised covariates.

Every fit minimises `|y - C b - X w|^2 + penalty |w|^2` over the training rows. The covariates C are projected
out of the training part and the test part separately. A fit works on the features' Gram matrix or on the events'
kernel, whichever is smaller.
"""

from collections.abc import Sequence
from functools import cached_property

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


def project_out(basis: Tensor, values: Tensor) -> Tensor:
    """The residuals of `values` (event, column) from an orthonormal basis."""
    return torch.addmm(values, basis, basis.T @ values, alpha=-1)


def ridge_factor(square: Tensor, ridge: float | Tensor) -> Tensor:
    """The Cholesky factor of `square + diag(ridge)`, overwriting `square`."""
    square.diagonal().add_(ridge)
    return torch.linalg.cholesky(square)


def detection_penalty(square: Tensor) -> float:
    """The best penalty for an effect that is only just detectable, from a Gram matrix or a kernel.

    If the weights are random with variance h, the best penalty is 1 / h, and the effect
    stands about `h |X X'|_F` standard errors above noise. This takes four.
    """
    return float(torch.linalg.vector_norm(square, dim=1).norm()) / 4


class Features:
    """One level's `values` (event, dim), with their kernel computed once for all splits."""

    def __init__(self, values: Tensor) -> None:
        self.values = values

    @cached_property
    def kernel(self) -> Tensor:
        return self.values @ self.values.T


class Split:
    """`bases` are orthonormal bases of the covariates, on the `train` rows and on the `test` rows."""

    def __init__(self, features: Features, bases: Sequence[Tensor], train: Tensor, test: Tensor) -> None:
        self.features = features
        self.train_basis, self.test_basis = (basis.to(features.values) for basis in bases)
        self.train, self.test = train.to(features.values.device), test.to(features.values.device)
        self.is_wide = features.values.shape[1] > len(train)

    def divide(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The training and test rows of (event, column), without the covariates."""
        return project_out(self.train_basis, values[self.train]), project_out(self.test_basis, values[self.test])

    @cached_property
    def parts(self) -> tuple[Tensor, Tensor]:
        """`X_train` and `X_test`."""
        return self.divide(self.features.values)

    @cached_property
    def kernels(self) -> tuple[Tensor, Tensor]:
        """`X_train X_train'` and `X_test X_train'`."""
        return self.divide(project_out(self.train_basis, self.features.kernel[self.train]).T)

    @cached_property
    def gram(self) -> Tensor:
        return self.parts[0].T @ self.parts[0]

    @cached_property
    def largest_penalty(self) -> float:
        return max(detection_penalty(self.kernels[0] if self.is_wide else self.gram), 1.0)

    def operator(self, penalty: float) -> tuple[Tensor | None, Tensor]:
        """Orthonormal Q (test, rank), or None for the identity, and F (rank, train): the prediction is `Q F y`."""
        if self.is_wide:
            square, cross = self.kernels
            return None, torch.cholesky_solve(cross.T, ridge_factor(square.clone(), penalty)).T
        train, test = self.parts
        basis, triangle = torch.linalg.qr(test)
        solved = torch.cholesky_solve(triangle.T, ridge_factor(self.gram.clone(), penalty))
        return basis, solved.T @ train.T
