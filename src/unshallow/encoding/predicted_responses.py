"""What is held against a level in the test of its own activity, on the responses' side.

Where another level clearly predicts a channel, its held-out prediction for each word, and for the words around it,
is regressed out. That also takes away variance that would hide a faint effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.context import WordContext
from unshallow.encoding.responsive import residual_epochs
from unshallow.numerics.devices import at_a_time
from unshallow.numerics.near_pairs import HeldOutRidge
from unshallow.numerics.products import product

_CLEAR = 4.0  # standard errors of held-out r, from which a level's prediction is taken off the responses
_MOST_TAKEN = 2


@dataclass(frozen=True)
class Prediction:
    """One feature space's held-out prediction of each channel, at the filter that it fits best."""

    values: Tensor  # (event, channel)
    z: Tensor  # (channel,): their r, in standard errors


def predictions_of(models: Sequence[HeldOutRidge], filtered: Tensor) -> list[Prediction]:
    """For filtered responses (event, channel, filter)."""
    events, channels, filters = filtered.shape
    targets = filtered.flatten(1)
    variances = targets.square().sum(0).clamp_min(1e-12)
    predictions = []
    for model in models:
        best = filtered[..., 0]
        if filters > 1:
            explained = product(model.scores.T, targets).square().sum(0) / variances
            best_filters = explained.view(channels, filters).argmax(1)
            best = filtered.take_along_dim(best_filters[None, :, None], dim=2)[..., 0]
        values = model(best)
        predictions.append(Prediction(values, torch.cosine_similarity(values, best, dim=0) * events**0.5))
    return predictions


def clear_predictions(predictions: Sequence[Prediction]) -> tuple[Tensor, Tensor]:
    """The channels that some space clearly predicts, and their strongest predictions (event, channel, space).

    A prediction that is not clear is zero.
    """
    z = torch.stack([prediction.z for prediction in predictions], dim=1)
    strongest, places = z.topk(min(_MOST_TAKEN, len(predictions)), dim=1)
    clear = strongest > _CLEAR
    channels = clear[:, 0].nonzero()[:, 0]
    values = torch.stack([prediction.values[:, channels] for prediction in predictions], dim=2)
    return channels, values.take_along_dim(places[None, channels], dim=2) * clear[channels]


class NeighbourRegression:
    """Takes from epochs what follows a value of each word, and of the words around it."""

    def __init__(self, context: WordContext, rows: np.ndarray, lags: np.ndarray, device: torch.device) -> None:
        neighbours, shares = context.neighbour_bins(rows, lags)
        self._neighbours = torch.as_tensor(neighbours, device=device)
        self._shares = torch.as_tensor(shares, dtype=torch.float32, device=device)

    def residuals(self, epochs: Tensor, values: Tensor, covariates: Tensor) -> Tensor:
        """Of epochs (channel, event, lag) that are free of the `covariates`, on `values` (event, channel, space)."""
        step = at_a_time(epochs.device, self._shares[..., 0].numel())
        pieces = zip(epochs.split(step), values.split(step, dim=1), strict=True)
        return torch.cat([self._residuals(own_epochs, own_values, covariates) for own_epochs, own_values in pieces])

    def _residuals(self, epochs: Tensor, values: Tensor, covariates: Tensor) -> Tensor:
        events, channels, spaces = values.shape
        by_bin = self._shares @ values.flatten(1)[self._neighbours]
        regressors = by_bin.view(events, -1, channels, spaces).transpose(1, 2).flatten(2)
        scale = values.square().mean(0).sqrt().amax(1)
        regressors = residual_epochs(covariates, regressors / scale[:, None])
        gram = regressors.mT @ regressors
        gram.diagonal(dim1=1, dim2=2).add_(1e-4 * events)
        return epochs - regressors @ torch.linalg.solve(gram, regressors.mT @ epochs)
