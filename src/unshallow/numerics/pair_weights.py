"""The weights of the tests' statistic `y'Ay`.

The weight `A[i, j]` says how alike the features of events i and j are, so the statistic is large when events with
like features have like responses. It is the score test of a ridge model, and needs no folds. Three properties of A
keep its mean at zero under the null:

- A is zero for near pairs, whose noise is correlated.
- `A C = 0` for the covariates C.
- `trace(A K) = 0` for a kernel K of effects that must not count.

They hold for `A = F F' - M D M - b M`. M turns responses into their residuals from C and K, and F holds the
`ridge_scores` of the features' residuals. D, which is zero but at near pairs, and the number b are solved for.
Subtracting D between two Ms, and not by itself, keeps `A C = 0`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from unshallow.numerics.block_forms import DenseWeights, FactoredWeights, Factors
from unshallow.numerics.near_pairs import NearPairs, Tile
from unshallow.numerics.products import gram_of, product, solve_lower, symmetric_product
from unshallow.numerics.ridge import detection_penalty, ridge_factor

_TOLERANCE = 0.02  # of the near pairs' weights; what is left is set to zero
_MOST_STEPS = 25
_FACTORED = 0.25  # columns for each event, up to which factors are faster than dense weights


@dataclass(frozen=True)
class PairWeights:
    forms: Callable[[Tensor], Tensor]  # from responses (event, target) to (target, block, earlier block)
    spread_kept: float  # see `DenseWeights.spread_kept`


@dataclass(frozen=True)
class KernelWeights(PairWeights):
    expected: Tensor  # (block, earlier block): the forms' mean, if the features alone explain a variance of 1


def narrowed(features: Tensor) -> Tensor:
    """Features with the same kernel, and no more columns than events."""
    if features.shape[1] <= len(features):
        return features
    return torch.linalg.qr(features.T, mode="r").R.T


def ridge_scores(features: Tensor, penalty: float | None = None) -> Tensor:
    """F, such that `F F'` is ridge's hat matrix, by default at the `detection_penalty`."""
    features = narrowed(features)
    return _whitened(features, _penalised_factor(gram_of(features), penalty))


def _penalised_factor(gram: Tensor, penalty: float | None = None) -> Tensor:
    """L, where `L L' = gram + penalty`."""
    return ridge_factor(gram, penalty or max(detection_penalty(gram), 1e-6))


def _whitened(values: Tensor, lower: Tensor) -> Tensor:
    """`values inv(L')`."""
    return solve_lower(lower, values.T).T.contiguous()


def covariate_weights(features: Tensor, covariates: Tensor, near: NearPairs) -> PairWeights:
    """A without a kernel, for features (event, dim) that are free of the orthonormal `covariates`.

    Here b is 0 and `M = I - C C'`, so `M D M = D - C E' - E C'` for some E, and no large matrix is needed.
    """
    scores = ridge_scores(features)

    def partner(entries: Tensor) -> Tensor:
        """E."""
        reach = near.times(entries, covariates)
        return reach - covariates @ (covariates.T @ reach) / 2

    def near_sandwich(entries: Tensor) -> Tensor:
        both = Factors(torch.cat([covariates, partner(entries)], dim=1), covariates.shape[1])
        return entries - near.of_product(both.columns, both.partners(both.columns).T)

    diagonal = 1 - covariates.square().sum(1)
    entries = _solve_near(near, near_sandwich, near.of_product(scores, scores.T), diagonal)
    factors = Factors(torch.cat([scores, covariates, partner(entries)], dim=1), covariates.shape[1])
    dense = DenseWeights(near, lambda tile: factors.between(slice(tile.rows.start), tile.rows))
    is_narrow = factors.columns.shape[1] <= _FACTORED * len(features)
    weights = FactoredWeights(near, factors) if is_narrow else dense
    return PairWeights(weights.forms, dense.spread_kept(covariates))


def kernel_weights(features: Tensor, covariates: Tensor, near: NearPairs, kernel: Tensor) -> KernelWeights:
    """A for features (event, dim) that are free of the orthonormal `covariates`. The kernel is overwritten.

    The equations are `near(M D M) + b near(M) = near(F F')`, and from the trace,
    `trace(D M) + b rank = trace(F' (K + I) F)`. The second is put into the first.
    """
    features = narrowed(features)
    maker = _residual_maker(covariates, kernel)
    residuals = product(maker, features)
    lower = _penalised_factor(symmetric_product(features.T, residuals.T))
    scores = _whitened(residuals, lower)
    trace = (scores * _whitened(features, lower)).sum()  # since `(K + I) M X = X`, beyond the covariates
    rank = len(covariates) - covariates.shape[1]
    near_maker = near.of(maker)
    scratch = torch.empty_like(maker)

    def effect(entries: Tensor) -> Tensor:
        sandwich = near.of_product(maker, near.times(entries, maker, out=scratch))
        return sandwich - near_maker * (near_maker @ entries) / rank

    wanted = near.of_product(scores, scores.T) - near_maker * trace / rank
    entries = _solve_near(near, effect, wanted, maker.diagonal())
    amount = (trace - near_maker @ entries) / rank
    corrected = near.times(entries, maker, out=scratch)

    def with_earlier(tile: Tile) -> Tensor:
        earlier = slice(tile.rows.start)
        weights = product(scores[earlier], scores[tile.rows].T)
        weights -= product(maker[earlier], corrected[:, tile.rows])
        weights -= amount * maker[earlier, tile.rows]
        return weights

    dense = DenseWeights(near, with_earlier)
    own_variance = (features * residuals).sum() / maker.trace()
    return KernelWeights(dense.forms, dense.spread_kept(covariates), dense.forms(features).sum(0) / own_variance)


def _residual_maker(covariates: Tensor, kernel: Tensor) -> Tensor:
    """`M = S - S C inv(C'S C) C'S`, where `S = inv(I + K)`. The kernel is divided by its penalty already."""
    maker = torch.cholesky_inverse(ridge_factor(kernel, 1.0)).T  # symmetric, and so laid out by rows
    reach = product(maker, covariates)
    taken = _whitened(reach, torch.linalg.cholesky(covariates.T @ reach))
    return maker.addmm_(taken, taken.T, alpha=-1)


def _solve_near(near: NearPairs, effect: Callable[[Tensor], Tensor], wanted: Tensor, diagonal: Tensor) -> Tensor:
    """D's entries, such that their `effect` is as `wanted`, by conjugate gradients. `diagonal` is M's."""
    inverse = 1 / diagonal.clamp_min(0.02)
    scale = near.of_product(inverse[:, None], inverse[None])
    entries, residual = torch.zeros_like(wanted), wanted.clone()
    direction = scale * residual
    size = residual @ direction
    enough = _TOLERANCE * residual.norm()
    for _ in range(_MOST_STEPS):
        if residual.norm() <= enough:
            break
        change = effect(direction)
        step = size / (direction @ change)
        entries += step * direction
        residual -= step * change
        previous, size = size, residual @ (scale * residual)
        direction = scale * residual + size / previous * direction
    return entries
