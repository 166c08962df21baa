"""L2 logistic regression for many layers and folds at once."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

_HISTORY = 10
_MAX_STEPS = 300
_TOLERANCE = 1e-4  # on the share of the objective that a step removes
_TYPICAL_CURVATURE = 0.01  # of the loss, over rows of which many are already well classified


class _Step(NamedTuple):
    """One step that L-BFGS remembers."""

    change: Tensor  # in the coefficients
    gradient_change: Tensor
    inverse_overlap: Tensor  # 1 / (change . gradient_change), or 0 where that is too small to trust


def held_out_logits(states: Tensor, labels: Tensor, training: Tensor, penalty: float = 1.0) -> Tensor:
    """Logits (layer, fold, row) of one classifier for each layer and fold.

    Each minimises `sum(log(1 + exp(-y (w.z + b)))) + penalty / 2 * |w|^2` over its training rows,
    with z standardised on those rows. `states` is (layer, row, dim), `labels` is boolean (row,),
    and `training` is boolean (fold, row).
    """
    varies = states.amax(1, keepdim=True) > states.amin(1, keepdim=True)
    centred = (states - states.mean(1, keepdim=True)) * varies
    scaled = centred / centred.square().mean(1, keepdim=True).sqrt().clamp_min(1e-30)
    design = torch.cat([scaled, torch.ones_like(scaled[..., :1])], dim=-1)
    weight = training.to(states.dtype)
    # Standardising a fold's columns is the same as scaling their penalties, so folds share one design.
    share = weight / weight.sum(1, keepdim=True)
    variance = share @ design.square() - (share @ design).square()
    penalties = penalty * torch.where(variance > 1e-6, variance, 1.0)
    penalties[..., -1] = 0
    return _minimise(design, labels.to(states.dtype), weight, penalties, penalty)


def _minimise(design: Tensor, labels: Tensor, weight: Tensor, penalties: Tensor, penalty: float) -> Tensor:
    """L-BFGS, preconditioned by the design's covariance, with Newton's method along each line."""
    precondition = _preconditioner(design, penalty)
    coefficients = torch.zeros_like(penalties)
    logits = design.new_zeros(len(design), *weight.shape)
    gradient = (weight * (0.5 - labels)) @ design
    history: list[_Step] = []
    scale = torch.ones_like(logits[..., :1])

    for _ in range(_MAX_STEPS):
        direction = -_quasi_newton(gradient, history, precondition, scale)
        change = direction @ design.mT
        bend, pull = _dot(direction, penalties * direction), _dot(direction, penalties * coefficients)
        length = torch.zeros_like(scale)
        for _ in range(2):
            chance = torch.sigmoid(logits + length * change)
            slope = _dot(weight * (chance - labels), change) + pull + length * bend
            second = _dot(weight * chance * (1 - chance), change.square()) + bend
            length = (length - slope / second.clamp_min(1e-20)).clamp(0, 4)
        step = length * direction
        gained = -0.5 * _dot(gradient, step)
        coefficients += step
        logits += length * change
        loss = _dot(weight, torch.nn.functional.softplus((1 - 2 * labels) * logits))
        if (gained <= _TOLERANCE * (loss + 0.5 * _dot(coefficients, penalties * coefficients))).all():
            break
        updated = (weight * (torch.sigmoid(logits) - labels)) @ design + penalties * coefficients
        difference, gradient = updated - gradient, updated
        solved = precondition(difference)
        overlap = _dot(step, difference)
        usable = overlap > 1e-12
        scale = torch.where(usable, overlap / _dot(difference, solved), scale)
        history.append(_Step(step, difference, torch.where(usable, 1 / overlap, 0.0)))
        del history[:-_HISTORY]
    return logits


def _preconditioner(design: Tensor, penalty: float) -> Callable[[Tensor], Tensor]:
    """A function that multiplies gradients (layer, fold, column) by the inverse of a typical Hessian."""
    _, rows, columns = design.shape
    ridge = penalty + 1e-4 * _TYPICAL_CURVATURE * rows  # the second term keeps the factorisation stable
    if 2 * rows > columns:
        curvature = _TYPICAL_CURVATURE * design.mT @ design
        curvature.diagonal(dim1=1, dim2=2).add_(ridge)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(curvature))
        return lambda gradient: gradient @ inverse

    # With few rows, Woodbury's identity needs only a rows-by-rows factorisation. It subtracts nearly
    # equal numbers, so the ridge must stay above their rounding error.
    ridge = max(ridge, 1e-4 * _TYPICAL_CURVATURE * rows * columns)
    kernel = design @ design.mT
    kernel.diagonal(dim1=1, dim2=2).add_(ridge / _TYPICAL_CURVATURE)
    basis = torch.linalg.solve_triangular(torch.linalg.cholesky(kernel), design, upper=False)
    return lambda gradient: (gradient - gradient @ basis.mT @ basis) / ridge


def _quasi_newton(
    gradient: Tensor, history: list[_Step], precondition: Callable[[Tensor], Tensor], scale: Tensor
) -> Tensor:
    amounts = []
    for step, difference, inverse in reversed(history):
        amounts.append(inverse * _dot(step, gradient))
        gradient = gradient - amounts[-1] * difference
    result = scale * precondition(gradient)
    for (step, difference, inverse), amount in zip(history, reversed(amounts), strict=True):
        result = result + (amount - inverse * _dot(difference, result)) * step
    return result


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(-1, keepdim=True)
