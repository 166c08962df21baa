"""The held-out r that users read, under the calibrated protocol. It is that of the plain, unfiltered responses."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import FOLDS, Design
from unshallow.encoding.fold_responses import FoldResponses, SharedSums, at_lags
from unshallow.encoding.inputs import FoldCovariates, covariates_of, feature_tensor, without_covariates
from unshallow.encoding.scores import Curves, ShallowFit
from unshallow.encoding.tuning import FoldModels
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

    def with_responses(self, responses: Tensor) -> list[tuple[FoldModels, FoldResponses]]:
        """Each fold's models, with its view of responses (event, channel, lag)."""
        shared = SharedSums(responses, [models.split for models in self.folds])
        return list(zip(self.folds, shared.by_fold(), strict=True))


def score_curves(level: LevelModels, responses: Tensor, penalty: float | None) -> Curves:
    """For a `response_tensor`. A channel has one penalty in each fold, which serves all of its lags."""
    responses = without_covariates(level.covariates, responses)
    choices, products, predicted, observed = [], [], [], []
    for models, own in level.with_responses(responses):
        choice = models.choose(own.train_at(models.best_lags(own)), penalty)
        test = _test_part(models, responses)
        sums = models.held_out(own, test, choice.penalty)
        choices.append(choice)
        products.append(sums.product)
        predicted.append(sums.predicted)
        observed.append(test.square_().sum(0))
    by_fold = [torch.stack(sums, dim=1) for sums in (products, predicted, observed)]
    return Curves(
        r=correlation(*(sums.sum(1) for sums in by_fold)).cpu().numpy(),
        fold_r=correlation(*by_fold).cpu().numpy(),
        penalty=np.stack([choice.penalty for choice in choices], axis=1),
        inner_score=np.stack([choice.inner_score for choice in choices], axis=1),
    )


def fit_shallow(full: LevelModels, shallow: LevelModels, responses: Tensor, penalty: float | None) -> ShallowFit:
    """The held-out R² of both models, at the lags that the full embedding's training parts choose."""
    responses = without_covariates(full.covariates, responses)
    explained = responses.new_zeros(2, responses.shape[1])
    total = responses.new_zeros(responses.shape[1])
    for fold, (full_models, every_lag) in enumerate(full.with_responses(responses)):
        chosen = at_lags(responses, full_models.best_lags(every_lag))
        train, test = full_models.split.train_part(chosen[..., 0]), _test_part(full_models, chosen)
        total += test.square().sum((0, 2))
        for own_explained, level in zip(explained, (full, shallow), strict=True):
            models, own = level.with_responses(chosen)[fold]
            sums = models.held_out(own, test, models.choose(train, penalty).penalty)
            own_explained += (2 * sums.product - sums.predicted)[:, 0]
    return ShallowFit(*(explained / total.clamp_min(1e-12)).cpu().numpy())


def _test_part(models: FoldModels, responses: Tensor) -> Tensor:
    return models.split.test_part(responses.flatten(1)).unflatten(1, responses.shape[1:])


def correlation(product: Tensor, predicted: Tensor, observed: Tensor) -> Tensor:
    """r from its three sums; 0 where nothing varies."""
    spread = predicted * observed
    return torch.where(spread > 0, product * spread.rsqrt(), 0.0).clamp_(-1, 1)
