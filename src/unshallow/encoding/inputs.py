"""Features, covariates and responses as tensors, in the design's order."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import Design
from unshallow.numerics.devices import at_a_time, precise
from unshallow.numerics.folds import Fold
from unshallow.numerics.ridge import orthonormal, project_out, standardised


def feature_tensor(
    features: np.ndarray, design: Design, components: int | None, device: torch.device, dtype: torch.dtype
) -> Tensor:
    """One level's features (event, dim), standardised."""
    values = _in_order(features, design, device)
    return standardised(values.to(precise(device)).double(), components).to(device, dtype)


def response_tensor(responses: np.ndarray, design: Design, device: torch.device) -> Tensor:
    """(event, channel, lag) in float32, each run at zero mean and unit variance."""
    values = _in_order(responses, design, device).flatten(1)
    runs = np.unique(design.run)
    if len(runs) == 1:
        return _unit_variance(values, device).view(responses.shape)
    scaled = torch.empty(values.shape, device=device)
    for run in runs:
        rows = np.flatnonzero(design.run == run)
        scaled[rows] = _unit_variance(values[rows], device)
    return scaled.view(responses.shape)


def _in_order(values: np.ndarray, design: Design, device: torch.device) -> Tensor:
    """A copy of an array (event, ...) as floats. A GPU gets the array as it is, and does all the work."""
    values = values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else float, copy=False)
    if not values.flags.writeable or min(values.strides) < 0:  # PyTorch cannot view these
        values = values.copy()
    if values.dtype == float:
        device = precise(device)
    return torch.from_numpy(values).to(device).index_select(0, torch.as_tensor(design.order, device=device))


def _unit_variance(run: Tensor, device: torch.device) -> Tensor:
    """Overwrites `run` (event, target)."""
    run -= run[0].clone()  # before narrowing to float32, which a large offset would not survive
    run = run.float().to(device)
    run -= run.mean(0)
    run /= torch.maximum(run.amax(0), -run.amin(0)).clamp_min(1e-37)  # keeps the squares in range
    run /= mean_square(run).sqrt().clamp_min(1e-6)
    return run


def mean_square(values: Tensor) -> Tensor:
    """Of each column."""
    return sum_of_squares(values) / len(values)


def sum_of_squares(values: Tensor) -> Tensor:
    """Of each column. Some rows at a time, so that their squares stay in a CPU's cache."""
    step = max(16, at_a_time(values.device, 2 * values.shape[1]))
    return torch.stack([rows.square().sum(0) for rows in values.split(step)]).sum(0)


def without_covariates(basis: Tensor, responses: Tensor) -> Tensor:
    """The residuals of responses (event, ...) of unit variance from an orthonormal basis."""
    residuals = project_out(basis, responses.flatten(1))
    residuals *= mean_square(residuals) > 1e-9  # what the covariates explain wholly leaves only rounding
    return residuals.reshape(responses.shape)


def folds_of(design: Design) -> list[Fold]:
    def span(marked: np.ndarray) -> slice:
        rows = np.flatnonzero(marked)
        return slice(int(rows[0]), int(rows[-1]) + 1)

    return [Fold(span(test), span(~train)) for test, train in zip(design.testing, design.training, strict=True)]


@dataclass(frozen=True)
class FoldCovariates:
    """Orthonormal bases of the covariates in one fold's training and test part."""

    number: int
    fold: Fold
    train: Tensor
    test: Tensor


@dataclass(frozen=True)
class Covariates:
    whole: Tensor  # an orthonormal basis over all events
    folds: list[FoldCovariates]


@lru_cache(maxsize=1)
def covariates_of(design: Design) -> Covariates:
    nuisance = torch.from_numpy(design.nuisance)
    folds = [
        FoldCovariates(number, fold, orthonormal(fold.train(nuisance)), orthonormal(nuisance[fold.test]))
        for number, fold in enumerate(folds_of(design))
    ]
    return Covariates(orthonormal(nuisance), folds)
