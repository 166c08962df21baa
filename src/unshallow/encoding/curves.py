"""The held-out r that users read, under the calibrated protocol. It is that of the plain, unfiltered responses."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import FOLDS, Design
from unshallow.encoding.inputs import covariates_of, feature_tensor, split_of
from unshallow.encoding.scores import Curves, ShallowFit
from unshallow.encoding.tuning import FoldModels
from unshallow.numerics.devices import precise
from unshallow.numerics.ridge import Features, Split, project_out


class LevelModels:
    """The five folds' models of some levels' features (event, dim), side by side, within `memory` bytes."""

    def __init__(
        self,
        features: list[np.ndarray],
        design: Design,
        components: int | None,
        competitors: int,
        device: torch.device,
        memory: int,
    ) -> None:
        @cache
        def tensors(where: torch.device, dtype: torch.dtype) -> Features:
            parts = [feature_tensor(values, design, components, where, dtype) for values in features]
            return Features(torch.cat(parts, dim=1))

        def precise_split(fold: int) -> Split:
            return split_of(tensors(precise(device), torch.float64), design, fold)

        splits = [split_of(tensors(device, torch.float32), design, fold) for fold in range(FOLDS)]
        self.folds = [
            FoldModels(split, partial(precise_split, fold), competitors, memory // FOLDS)
            for fold, split in enumerate(splits)
        ]
        self._covariates = covariates_of(design).whole.float().to(device)

    def parts(self, responses: Tensor) -> Iterator[tuple[FoldModels, Tensor, Tensor]]:
        """Each fold's models, with its training and test responses (event, channel, lag) without the covariates."""
        targets = project_out(self._covariates, responses.flatten(1))
        targets *= targets.square().mean(0) > 1e-9  # what the covariates explain wholly leaves only rounding
        for models in self.folds:
            train, test = models.split.divide(targets)
            yield models, train.unflatten(1, responses.shape[1:]), test.unflatten(1, responses.shape[1:])


def score_curves(level: LevelModels, responses: Tensor, penalty: float | None) -> Curves:
    """For a `response_tensor`. A channel has one penalty in each fold, which serves all of its lags."""
    choices, products, predicted, observed = [], [], [], []
    for models, train, test in level.parts(responses):
        choice = models.choose(_at(train, models.best_lags(train))[..., 0], penalty)
        sums = models.held_out(train, test, choice.penalty)
        choices.append(choice)
        products.append(sums.product)
        predicted.append(sums.predicted)
        observed.append(test.square().sum(0))
    by_fold = [torch.stack(sums, dim=1) for sums in (products, predicted, observed)]
    return Curves(
        r=correlation(*(sums.sum(1) for sums in by_fold)).cpu().numpy(),
        fold_r=correlation(*by_fold).cpu().numpy(),
        penalty=np.stack([choice.penalty for choice in choices], axis=1),
        inner_score=np.stack([choice.inner_score for choice in choices], axis=1),
    )


def fit_shallow(full: LevelModels, shallow: LevelModels, responses: Tensor, penalty: float | None) -> ShallowFit:
    """The held-out R² of both models, at the lags that the full embedding's training parts choose."""
    explained = responses.new_zeros(2, responses.shape[1])
    total = responses.new_zeros(responses.shape[1])
    for (full_models, train, test), shallow_models in zip(full.parts(responses), shallow.folds, strict=True):
        lags = full_models.best_lags(train)
        train, test = _at(train, lags), _at(test, lags)
        total += test.square().sum((0, 2))
        for own, models in zip(explained, (full_models, shallow_models), strict=True):
            sums = models.held_out(train, test, models.choose(train[..., 0], penalty).penalty)
            own += (2 * sums.product - sums.predicted)[:, 0]
    return ShallowFit(*(explained / total.clamp_min(1e-12)).cpu().numpy())


def correlation(product: Tensor, predicted: Tensor, observed: Tensor) -> Tensor:
    """r from its three sums; 0 where nothing varies."""
    spread = predicted * observed
    return torch.where(spread > 0, product * spread.rsqrt(), 0.0).clamp_(-1, 1)


def _at(responses: Tensor, lags: Tensor) -> Tensor:
    """(event, channel, 1): each channel at its own lag."""
    return responses.take_along_dim(lags[None, :, None], dim=2)
