"""A test statistic over pairs of events, and its value under block sign flips.

The statistic is `y'Ay`. The weight `A[i, j]` says how alike the features of events i and j are, so the
statistic is large when events with like features have like responses. It is the score test of a ridge
model, and needs no folds. Three properties of A keep its mean at zero under the null:

- A is zero for near pairs, whose noise is correlated.
- `A C = 0` for the covariates C.
- `trace(A K) = 0` for a kernel K of effects that must not count.

With a sign s for each block of events, the statistic is `s'Qs`, where `Q[a, b] = y_a' A_ab y_b`.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from unshallow.numerics.ridge import detection_penalty, ridge_factor

_TOLERANCE = 0.02  # of the near pairs' weights; what is left is set to zero
_MOST_STEPS = 25


@dataclass(frozen=True)
class _Tile:
    """One block's rows of an (event, event) matrix, the columns near any of them, and which pairs are near."""

    rows: slice
    columns: slice
    near: Tensor

    @property
    def own(self) -> slice:
        """The block's own events among the columns."""
        return slice(self.rows.start - self.columns.start, self.rows.stop - self.columns.start)


class NearPairs:
    """The pairs of events that share a block, or are at most `gap` apart on the `clock`. Both never decrease.

    A matrix that is zero at all other pairs is held as one flat vector of its tiles.
    """

    def __init__(self, block: np.ndarray, clock: np.ndarray, gap: float, device: torch.device) -> None:
        self.tiles = []
        for start, stop in pairwise(np.flatnonzero(np.diff(block, prepend=-1, append=-1)).tolist()):
            first = int(np.searchsorted(clock, clock[start] - gap))
            last = int(np.searchsorted(clock, clock[stop - 1] + gap, side="right"))
            rows, columns = slice(start, stop), slice(first, last)
            near = (np.abs(clock[rows, None] - clock[columns]) <= gap) | (block[columns] == block[start])
            self.tiles.append(_Tile(rows, columns, torch.as_tensor(near, dtype=torch.float32, device=device)))

    def of(self, matrix: Tensor) -> Tensor:
        """The near pairs' entries of a matrix."""
        return torch.cat([(matrix[tile.rows, tile.columns] * tile.near).flatten() for tile in self.tiles])

    def of_product(self, left: Tensor, right: Tensor) -> Tensor:
        """The near pairs' entries of `left @ right`."""
        return torch.cat([(left[tile.rows] @ right[:, tile.columns] * tile.near).flatten() for tile in self.tiles])

    def times(self, entries: Tensor, matrix: Tensor) -> Tensor:
        """`D @ matrix`, where D has these entries at the near pairs."""
        pieces = entries.split([tile.near.numel() for tile in self.tiles])
        product = torch.empty_like(matrix)
        for tile, piece in zip(self.tiles, pieces, strict=True):
            torch.mm(piece.view(tile.near.shape), matrix[tile.columns], out=product[tile.rows])
        return product


def ridge_scores(features: Tensor, penalty: float | None = None, weighted: Tensor | None = None) -> Tensor:
    """`W inv(L')`, where `L L' = X'W + penalty`, by default at the `detection_penalty`.

    Without `weighted`, W is X, and the result times its transpose is ridge's hat matrix.
    """
    weighted = features if weighted is None else weighted
    gram = features.T @ weighted
    if penalty is None:
        penalty = max(detection_penalty(gram), 1e-6)
    return torch.linalg.solve_triangular(ridge_factor(gram, penalty), weighted.T, upper=False).T


def narrowed(features: Tensor) -> Tensor:
    """Features with the same kernel, and no more columns than events."""
    if features.shape[1] <= len(features):
        return features
    return torch.linalg.qr(features.T, mode="r").R.T


def residual_maker(covariates: Tensor, kernel: Tensor | None) -> Tensor:
    """M, which turns responses into their residuals from orthonormal `covariates` and a kernel ridge fit.

    `kernel` is divided by its penalty already, and is overwritten by `P K P + I`, with P the covariates' projection.
    """
    if kernel is None:
        maker = torch.eye(len(covariates), device=covariates.device)
    else:
        reach = kernel @ covariates
        reach -= covariates @ (covariates.T @ reach) / 2
        kernel.addmm_(covariates, reach.T, alpha=-1).addmm_(reach, covariates.T, alpha=-1)
        maker = torch.cholesky_inverse(ridge_factor(kernel, 1.0)).contiguous()
    return maker.addmm_(covariates, covariates.T, alpha=-1)


class PairWeights:
    """The weights A for one set of features (event, dim).

    `A = F F' - M D M - b M`, where M is the `residual_maker` and F holds the `ridge_scores` of the features'
    residuals. D, which is zero but at near pairs, and the number b are solved for so that A is zero at
    the near pairs and `trace(A K) = 0`. Subtracting D between two Ms, and not by itself, keeps `A C = 0`.
    """

    def __init__(self, features: Tensor, covariates: Tensor, near: NearPairs, kernel: Tensor | None = None) -> None:
        self._tiles = near.tiles
        features = narrowed(features)
        maker = residual_maker(covariates, kernel)
        residuals = maker @ features
        scores = ridge_scores(features, weighted=residuals)
        alike = None if kernel is None else (scores * (kernel @ scores)).sum()
        rank = len(covariates) - covariates.shape[1]
        entries, amount = _corrections(near, maker, near.of_product(scores, scores.T), alike, rank)

        # A is symmetric, so each block keeps only its weights with earlier events.
        corrected = near.times(entries, maker)
        self._earlier = []
        for tile in near.tiles:
            start = tile.rows.start
            weights = scores[:start] @ scores[tile.rows].T - amount * maker[:start, tile.rows]
            weights.addmm_(maker[:start], corrected[:, tile.rows], alpha=-1)
            weights[tile.columns.start :] *= 1 - tile.near[:, : tile.own.start].T
            self._earlier.append(weights)
        sizes = [tile.rows.stop - tile.rows.start for tile in near.tiles]
        self._block = torch.as_tensor(np.repeat(np.arange(len(sizes)), sizes), device=features.device)

        self.own_variance = float((features * residuals).sum() / maker.trace())
        """The features' summed variance beyond the covariates and the kernel."""
        self.expected = self.forms(features, summed=True)[0]
        """(block, earlier block): the mean of `forms` for a read-out of the features with standard normal weights."""
        self.spread_kept = self._spread_kept(covariates)
        """The flipped residuals' spread over the true one. Fitting covariates takes some noise away."""

    def forms(self, responses: Tensor, summed: bool = False) -> Tensor:
        """Q (target, block, earlier block) of responses (event, target), or with `summed` its total over targets."""
        count = len(self._tiles)
        forms = responses.new_zeros(count, count, 1 if summed else responses.shape[1])
        for row, tile, weights in zip(forms, self._tiles, self._earlier, strict=True):
            products = (weights @ responses[tile.rows]).mul_(responses[: len(weights)])
            row.index_add_(0, self._block[: len(weights)], products.sum(1, keepdim=True) if summed else products)
        return forms.permute(2, 0, 1)

    def _spread_kept(self, covariates: Tensor) -> float:
        """`sqrt(trace(ABAB) / trace(AA))`, where B holds the diagonal blocks of the covariates' projection."""
        leverages = [covariates[tile.rows] @ covariates[tile.rows].T for tile in self._tiles]
        whole = kept = covariates.new_zeros(())
        for weights, leverage in zip(self._earlier[1:], leverages[1:], strict=True):
            earlier = zip(self._tiles, leverages, strict=True)
            taken = torch.cat([own @ weights[tile.rows] for tile, own in earlier if tile.rows.stop <= len(weights)])
            whole = whole + weights.square().sum()
            kept = kept + ((weights - taken) * (weights - weights @ leverage)).sum()
        return float((kept / whole).sqrt()) if whole > 0 else 1.0


def _corrections(
    near: NearPairs, maker: Tensor, wanted: Tensor, alike: Tensor | None, rank: int
) -> tuple[Tensor, float]:
    """D and b, by conjugate gradients. `wanted` is `F F'` at the near pairs, and `alike` is `trace(F' (K + I) F)`.

    The equations are `near(M D M) + b near(M) = wanted` and `trace(D M) + b rank = alike`. Without a
    kernel, b is 0. With one, the second equation is put into the first.
    """
    near_maker = near.of(maker)
    coupling = near_maker * (0.0 if alike is None else 1 / rank)
    total = 0.0 if alike is None else alike
    diagonal = maker.diagonal().clamp_min(0.02)
    scale = near.of_product(1 / diagonal[:, None], 1 / diagonal[None])

    entries = torch.zeros_like(wanted)
    residual = wanted - coupling * total
    direction = scale * residual
    size = residual @ direction
    enough = _TOLERANCE * residual.norm()
    for _ in range(_MOST_STEPS):
        if residual.norm() <= enough:
            break
        effect = near.of_product(maker, near.times(direction, maker)) - coupling * (near_maker @ direction)
        step = size / (direction @ effect)
        entries += step * direction
        residual -= step * effect
        previous, size = size, residual @ (scale * residual)
        direction = scale * residual + size / previous * direction
    return entries, 0.0 if alike is None else float((alike - near_maker @ entries) / rank)


def held_out_predictions(scores: Tensor, near: NearPairs, responses: Tensor) -> Tensor:
    """Each block's ridge prediction (event, target), fitted without it and the events near it."""
    residuals = responses - scores @ (scores.T @ responses)
    predictions = responses.clone()
    for tile in near.tiles:
        left_out = scores[tile.columns]
        errors = torch.cholesky_solve(residuals[tile.columns], ridge_factor(-left_out @ left_out.T, 1.0 + 1e-4))
        predictions[tile.rows] -= errors[tile.own]
    return predictions
