"""Held-out predictions of the whole response, by the covariates alone and with a level.

The partial r refits the covariates in each test part. Here their weights come from the training part. What belongs
to single runs (intercepts, drift and confounds) cannot be carried to another part, and is projected out of each.
"""

from functools import cache, lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.curves import correlation
from unshallow.encoding.design import FOLDS, Design
from unshallow.encoding.inputs import covariates_of, feature_tensor
from unshallow.encoding.tuning import FoldModels
from unshallow.numerics.devices import precise
from unshallow.numerics.ridge import Features, Split, orthonormal, project_out

_COLLINEAR = 1e-6


class _Baseline:
    """One fold's least-squares fit of the covariates that runs share."""

    def __init__(self, design: Design, fold: int) -> None:
        shared_count = design.covariates.shape[1] - design.own_covariates
        intercepts = design.run[:, None] == np.unique(design.run)
        own = torch.from_numpy(np.hstack([intercepts, design.covariates[:, shared_count:]], dtype=float))
        self.shared = torch.nn.functional.normalize(torch.from_numpy(design.covariates[:, :shared_count]), dim=0)
        self.train, self.test = covariates_of(design).rows[fold]
        self.train_basis = covariates_of(design).bases[fold][0]
        self.own_test_basis = orthonormal(own[self.test])
        beyond_own = project_out(orthonormal(own[self.train]), self.shared[self.train])
        self._solution = torch.linalg.pinv(beyond_own, atol=_COLLINEAR)

    def predicted(self, values: Tensor) -> Tensor:
        """The covariates' prediction of `values` (event, column) at every event, from the training part."""
        return self.shared.to(values) @ (self._solution.to(values) @ values[self.train])


@lru_cache(maxsize=1)
def _baselines(design: Design) -> list[_Baseline]:
    return [_Baseline(design, fold) for fold in range(FOLDS)]


class TotalModels:
    """The five folds' models of one level's features (event, dim), within `memory` bytes."""

    def __init__(
        self, features: np.ndarray, design: Design, components: int | None, device: torch.device, memory: int
    ) -> None:
        values_on = cache(partial(feature_tensor, features, design, components))

        def split(baseline: _Baseline, where: torch.device, dtype: torch.dtype) -> Split:
            values = values_on(where, dtype)
            beyond = Features(values - baseline.predicted(values))
            return Split(beyond, [baseline.train_basis, baseline.own_test_basis], baseline.train, baseline.test)

        self._baselines = _baselines(design)
        self._folds = [
            FoldModels(
                split(baseline, device, torch.float32),
                partial(split, baseline, precise(device), torch.float64),
                competitors=1,
                memory=memory // FOLDS,
            )
            for baseline in self._baselines
        ]

    def score(self, responses: Tensor, penalties: np.ndarray) -> list[np.ndarray]:
        """The baseline's r, the total r and the gain in R², for responses (event, channel), penalties (channel, fold).

        Below, y is the response, b the baseline's prediction, and p what the level adds to that prediction.
        """
        yy, yb, bb, yp, bp, pp = responses.new_zeros(6, responses.shape[1])
        for fold, (baseline, models) in enumerate(zip(self._baselines, self._folds, strict=True)):
            split = models.split
            train, y = split.divide(responses)
            b = project_out(split.test_basis, baseline.predicted(responses)[split.test])
            sums = models.held_out(torch.stack([train, train], dim=2), torch.stack([y, b], dim=2), penalties[:, fold])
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
