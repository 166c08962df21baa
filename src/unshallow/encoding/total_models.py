"""Held-out predictions of the whole response, by the covariates alone and with a level.

The partial r refits the covariates in each test part. Here their weights come from the training part. What belongs
to single runs (intercepts, drift and confounds) cannot be carried to another part, and is projected out of each.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.curves import LevelModels, correlation
from unshallow.encoding.design import Design
from unshallow.encoding.fold_responses import FoldResponses
from unshallow.encoding.inputs import FoldCovariates, covariates_of
from unshallow.numerics.folds import Fold
from unshallow.numerics.ridge import Features, Split, orthonormal, project_out

_COLLINEAR = 1e-6


@dataclass(frozen=True)
class _Baseline:
    """One fold's least-squares fit of the covariates that runs share."""

    own_test_basis: Tensor  # of the covariates that belong to single runs
    shared_test: Tensor  # (test event, covariate), without those
    solution: Tensor  # (covariate, training event)


@lru_cache(maxsize=1)
def _baselines(design: Design) -> list[_Baseline]:
    shared_count = design.covariates.shape[1] - design.own_covariates
    intercepts = design.run[:, None] == np.unique(design.run)
    own = torch.from_numpy(np.hstack([intercepts, design.covariates[:, shared_count:]], dtype=float))
    shared = torch.nn.functional.normalize(torch.from_numpy(design.covariates[:, :shared_count]), dim=0)

    def baseline(fold: Fold) -> _Baseline:
        test_basis = orthonormal(own[fold.test])
        beyond_own = project_out(orthonormal(fold.train(own)), fold.train(shared))
        solution = torch.linalg.pinv(beyond_own, atol=_COLLINEAR)
        return _Baseline(test_basis, project_out(test_basis, shared[fold.test]), solution)

    return [baseline(covariates.fold) for covariates in covariates_of(design).folds]


class _TotalSplit(Split):
    """A split whose test part loses only what the training part says of the shared covariates."""

    def __init__(self, features: Features, covariates: FoldCovariates, baseline: _Baseline) -> None:
        super().__init__(features, covariates.fold, covariates.train, baseline.own_test_basis)
        self._shared, self._solution = baseline.shared_test.to(features.values), baseline.solution.to(features.values)

    def baseline(self, values: Tensor) -> Tensor:
        """The covariates' prediction of the test rows of `values` (event, column)."""
        return self._shared @ self.fold.times_train(self._solution, values)

    def test_part(self, values: Tensor) -> Tensor:
        return super().test_part(values) - self.baseline(values)


class TotalModels:
    """The five folds' models of one level's features (event, dim), within `memory` bytes."""

    def __init__(
        self, features: np.ndarray, design: Design, components: int | None, device: torch.device, memory: int
    ) -> None:
        def split(values: Features, covariates: FoldCovariates) -> Split:
            return _TotalSplit(values, covariates, _baselines(design)[covariates.number])

        self._level = LevelModels([features], design, components, 1, device, memory, split)

    def score(self, responses: Tensor, penalties: np.ndarray) -> list[np.ndarray]:
        """The baseline's r, the total r and the gain in R², for responses (event, channel), penalties (channel, fold).

        Below, y is the response, b the baseline's prediction, and p what the level adds to that prediction.
        """
        yy, yb, bb, yp, bp, pp = responses.new_zeros(6, responses.shape[1])
        shared = self._level.shared_sums(responses[..., None])
        for fold, models in enumerate(self._level.folds):
            split = models.split
            assert isinstance(split, _TotalSplit)
            y = project_out(split.test_basis, responses[split.fold.test])
            b = split.baseline(responses)
            sums = models.held_out(FoldResponses(shared, fold), torch.stack([y, b], dim=2), penalties[:, fold])
            yy += y.square().sum(0)
            yb += (y * b).sum(0)
            bb += b.square().sum(0)
            yp += sums.product[:, 0]
            bp += sums.product[:, 1]
            pp += sums.predicted[:, 0]
        baseline_r = correlation(yb, bb, yy)
        total_r = correlation(yb + yp, bb + 2 * bp + pp, yy)
        gain = (2 * (yp - bp) - pp) / yy.clamp_min(1e-12)  # (|y - b|² - |y - b - p|²) / |y|²
        return [values.cpu().numpy() for values in (baseline_r, total_r, gain)]
