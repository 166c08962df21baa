"""The held-out r that users read, under the calibrated protocol. It is that of the plain, unfiltered responses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import FOLDS, Design
from unshallow.encoding.fold_responses import FoldResponses, SharedSums
from unshallow.encoding.inputs import FoldCovariates, covariates_of, feature_tensor, without_covariates
from unshallow.encoding.scores import CalibratedCurves, ShallowFit
from unshallow.encoding.tuning import Choice, FoldModels, HeldOutSums
from unshallow.numerics.devices import precise
from unshallow.numerics.ridge import Features, Split


def _partial_split(features: Features, covariates: FoldCovariates) -> Split:
    return Split(features, covariates.fold, covariates.train, covariates.test)


class LevelModels:
    """The five folds' models of some levels' features (event, dim), side by side, within `memory` bytes."""

    def __init__(
        self,
        features: Sequence[np.ndarray],
        design: Design,
        components: int | None,
        competitors: int,
        device: torch.device,
        memory: int,
        make_split: Callable[[Features, FoldCovariates], Split] = _partial_split,
    ) -> None:
        @cache
        def tensors(where: torch.device, dtype: torch.dtype) -> Features:
            parts = [feature_tensor(values, design, components, where, dtype) for values in features]
            return Features(torch.cat(parts, dim=1))

        def precise_split(covariates: FoldCovariates) -> Split:
            return make_split(tensors(precise(device), torch.float64), covariates)

        self.folds = []
        for covariates in covariates_of(design).folds:
            split = make_split(tensors(device, torch.float32), covariates)
            self.folds.append(FoldModels(split, partial(precise_split, covariates), competitors, memory // FOLDS))
        self.covariates = covariates_of(design).whole.float().to(device)

    def shared_sums(self, responses: Tensor) -> SharedSums:
        """For responses (event, channel, lag)."""
        return SharedSums(responses, [models.split for models in self.folds])


def score_curves(level: LevelModels, responses: Tensor, penalty: float | None) -> CalibratedCurves:
    """For a `response_tensor`. A channel has one penalty in each fold, which serves all of its lags."""
    responses = without_covariates(level.covariates, responses)
    shared = level.shared_sums(responses)
    folds = [_score_fold(models, FoldResponses(shared, number), penalty) for number, models in enumerate(level.folds)]
    products = torch.stack([fold.sums.product for fold in folds], dim=1)  # (channel, fold, lag)
    predicted = torch.stack([fold.sums.predicted for fold in folds], dim=1)
    observed = torch.stack([fold.observed for fold in folds], dim=1)
    tuned_lags = torch.stack([fold.lags for fold in folds], dim=1)
    at_tuned = [
        sums.take_along_dim(tuned_lags[..., None], dim=2).sum((1, 2)) for sums in (products, predicted, observed)
    ]
    return CalibratedCurves(
        r=correlation(products.sum(1), predicted.sum(1), observed.sum(1)).cpu().numpy(),
        fold_r=correlation(products, predicted, observed).cpu().numpy(),
        penalty=np.stack([fold.choice.penalty for fold in folds], axis=1),
        inner_score=np.stack([fold.choice.inner_score for fold in folds], axis=1),
        tuned_lag=tuned_lags.cpu().numpy(),
        tuned_r2=_r_squared(*at_tuned).cpu().numpy(),
    )


def fit_shallow(shallow: LevelModels, responses: Tensor, penalty: float | None) -> ShallowFit:
    """The held-out R² of responses (event, channel, fold), of which each fold fits and predicts its own."""
    responses = without_covariates(shallow.covariates, responses)
    products, predicted, observed = responses.new_zeros(3, responses.shape[1])
    for number, models in enumerate(shallow.folds):
        shared = shallow.shared_sums(responses[..., number, None].contiguous())
        fold = _score_fold(models, FoldResponses(shared, number), penalty)
        products += fold.sums.product[:, 0]
        predicted += fold.sums.predicted[:, 0]
        observed += fold.observed[:, 0]
    return ShallowFit(_r_squared(products, predicted, observed).cpu().numpy())


@dataclass(frozen=True)
class _FoldScore:
    lags: Tensor  # (channel,): where the penalty was chosen
    choice: Choice
    sums: HeldOutSums
    observed: Tensor  # (channel, lag): the test part's sum of squares


def _score_fold(models: FoldModels, responses: FoldResponses, penalty: float | None) -> _FoldScore:
    lags = models.best_lags(responses)
    choice = models.choose(responses.train_at(lags), penalty)
    test = models.split.test_part(responses.whole.flatten(1)).unflatten(1, responses.whole.shape[1:])
    sums = models.held_out(responses, test, choice.penalty)
    return _FoldScore(lags, choice, sums, test.square_().sum(0))


def _r_squared(product: Tensor, predicted: Tensor, observed: Tensor) -> Tensor:
    """`1 - |y - p|² / |y|²` from its three sums."""
    return (2 * product - predicted) / observed.clamp_min(1e-12)


def correlation(product: Tensor, predicted: Tensor, observed: Tensor) -> Tensor:
    """r from its three sums; 0 where nothing varies."""
    spread = predicted * observed
    return torch.where(spread > 0, product * spread.rsqrt(), 0.0).clamp_(-1, 1)
