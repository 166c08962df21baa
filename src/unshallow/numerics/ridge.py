"""Ridge regression on one split of the events, with unpenalised covariates.

Every fit minimises `|y - C b - X w|^2 + penalty |w|^2` over the training rows. The covariates C are projected
out of the training part and the test part separately. A fit works on the features' Gram matrix or on the events'
kernel, whichever is smaller.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from unshallow.numerics.folds import Fold
from unshallow.numerics.products import kernel_of, product, solve_factored


def standardised(features: Tensor, components: int | None = None) -> Tensor:
    """Columns at zero mean and unit variance, without the constant ones; then principal components, if asked."""
    extent = features.amax(0) - features.amin(0)
    if not extent.all():
        features, extent = features[:, extent > 0], extent[extent > 0]
    features = features - features.mean(0)
    features /= extent  # keeps squares of very small or large numbers in range
    features /= features.square().mean(0).sqrt()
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
    fitted = product(basis, product(basis.T, values))
    return torch.sub(values, fitted, out=fitted)


def ridge_factor(square: Tensor, ridge: float | Tensor) -> Tensor:
    """The Cholesky factor of `square + diag(ridge)`, overwriting `square`."""
    square.diagonal(dim1=-2, dim2=-1).add_(ridge)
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
        return kernel_of(self.values)


@dataclass(frozen=True)
class Operator:
    """The prediction of a test part is `basis @ weights @ v`.

    v holds the training responses y, or if the operator is `on_products`, the fewer numbers `X_train' y`.
    """

    basis: Tensor | None  # orthonormal (test event, rank), or None for the identity
    weights: Tensor
    on_products: bool

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes

    def like(self, other: Tensor) -> "Operator":
        """With the other's type, on its device."""
        basis = None if self.basis is None else self.basis.to(other)
        return Operator(basis, self.weights.to(other), self.on_products)


class Split:
    """One fold's features. The two bases are orthonormal, and span the covariates on its training and test rows."""

    def __init__(self, features: Features, fold: Fold, train_basis: Tensor, test_basis: Tensor) -> None:
        self.features, self.fold = features, fold
        self.train_basis, self.test_basis = train_basis.to(features.values), test_basis.to(features.values)
        self.is_wide = features.values.shape[1] > len(train_basis)

    def train_part(self, values: Tensor) -> Tensor:
        """The training rows of (event, column), without the covariates."""
        return project_out(self.train_basis, self.fold.train(values))

    def test_part(self, values: Tensor) -> Tensor:
        """The test rows of (event, column), without the covariates."""
        return project_out(self.test_basis, values[self.fold.test])

    @cached_property
    def train_columns(self) -> Tensor:
        """`X_train'` (dim, event)."""
        return self.train_part(self.features.values).T.contiguous()

    @cached_property
    def covariate_loadings(self) -> Tensor:
        """(dim, covariate): what `train_part` takes from the features, in the training basis."""
        return self.fold.times_train(self.train_basis.T, self.features.values).T

    @cached_property
    def square(self) -> Tensor:
        """`X_train X_train'` for wide features, and else `X_train' X_train`."""
        return self._kernels[0] if self.is_wide else kernel_of(self.train_columns)

    @cached_property
    def largest_penalty(self) -> float:
        return max(detection_penalty(self.square), 1.0)

    def operator(self, penalty: float, on_products: bool) -> Operator:
        """Wide features have no operator `on_products`."""
        lower = ridge_factor(self.square.clone(), penalty)
        basis, test = (None, self._kernels[1]) if self.is_wide else self._test_features
        weights = solve_factored(lower, test.T).T.contiguous()
        if not self.is_wide and not on_products:
            weights = product(weights, self.train_columns)
        return Operator(basis, weights, on_products)

    @cached_property
    def _kernels(self) -> tuple[Tensor, Tensor]:
        """`X_train X_train'` and `X_test X_train'`."""
        with_train = self.train_part(self.features.kernel).T
        return self.train_part(with_train), self.test_part(with_train)

    @cached_property
    def _test_features(self) -> tuple[Tensor | None, Tensor]:
        """`X_test` as a basis and its coordinates. Few features span few of the test events' dimensions."""
        test = self.test_part(self.features.values)
        if 1.25 * test.shape[1] > len(test):
            return None, test
        basis, triangle = torch.linalg.qr(test)
        return basis, triangle
