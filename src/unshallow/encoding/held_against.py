"""What is held against a level in the test of its own activity, on the features' side."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.context import WordContext
from unshallow.numerics.devices import at_a_time
from unshallow.numerics.products import gram_of, kernel_of, product
from unshallow.numerics.ridge import ridge_factor

KERNEL_VARIANCE = 0.5  # of all that is held against a level, over the noise's
# Each neighbour's weight in the kernel, by how many events earlier it is. An embedding says most about the last word,
# and something about the next.
_NEIGHBOURS = {1: 0.25, 2: 0.08, 3: 0.04, 4: 0.025, 5: 0.015, -1: 0.06, -2: 0.02}
_CONTAINED = 1e-3  # a column is contained in the other levels if they leave less than this share of its variance


def not_contained(features: Tensor, others: Sequence[Tensor], freedom: int) -> Tensor:
    """The columns that are no copy or linear mixture of the other levels' columns, nor of the covariates.

    All are free of the covariates, which leave `freedom` degrees of freedom. Levels with about that many columns
    can mix into anything, so there only copies count.
    """
    features = features[:, features.square().mean(0) > _CONTAINED**2]
    columns = torch.nn.functional.normalize(features, dim=0)
    are_few = sum(values.shape[1] for values in others) < 0.8 * freedom
    explained = features.new_zeros(features.shape[1])
    for values in [torch.cat(list(others), dim=1)] if are_few else others:
        values = torch.nn.functional.normalize(values, dim=0)
        correlations = product(values.T, columns)
        explained = torch.maximum(explained, correlations.square().amax(0))
        if values.shape[1] < 0.8 * freedom:
            gram = gram_of(values)
            lower = ridge_factor(gram, 1e-5 + 2e-7 * gram.norm())
            fitted = torch.linalg.solve_triangular(lower, correlations, upper=False)
            explained = torch.maximum(explained, fitted.square().sum(0))
    return features[:, explained < 1 - _CONTAINED]


def space_kernel(values: Tensor) -> Tensor:
    """How alike two events are in one feature space. A last row and column of zeros stand for a missing neighbour."""
    events, width = values.shape
    values = values - values.mean(0)
    # A narrow space costs few degrees of freedom, so it is removed more thoroughly.
    weight = float(np.clip(events / (16 * width), 1, 8)) * KERNEL_VARIANCE
    values *= (weight / values.square().mean(0).sum().clamp_min(1e-12)).sqrt()
    return kernel_of(torch.nn.functional.pad(values, (0, 0, 0, 1)))


def joint_kernel(kernels: Sequence[Tensor], context: WordContext, rows: np.ndarray) -> Tensor:
    """The mean of some `space_kernel`s, at the events in `rows` and at their neighbours."""
    own = kernels[0] / len(kernels)
    for other in kernels[1:]:
        own.add_(other, alpha=1 / len(kernels))
    kernel = own[:-1, :-1].clone()
    step = at_a_time(own.device, 3 * len(rows))
    for steps, weight in _NEIGHBOURS.items():
        neighbour = torch.as_tensor(context.neighbour(rows, steps), device=own.device)
        for part, places in zip(kernel.split(step), neighbour.split(step), strict=True):
            part.add_(own.index_select(0, places).gather(1, neighbour.expand(len(places), -1)), alpha=weight)
    return kernel
