"""L2 logistic regression for many layers and folds at once."""

import torch
from torch import Tensor

_HISTORY = 10
_MAX_STEPS = 300
_TOLERANCE = 1e-4  # on the share of the objective that a step removes
_TYPICAL_CURVATURE = 0.01  # of the loss, over rows of which many are already well classified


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
    curvature = _TYPICAL_CURVATURE * design.mT @ design
    diagonal = curvature.diagonal(dim1=1, dim2=2)
    diagonal += penalty + 1e-4 * diagonal.amax()
    preconditioner = torch.cholesky_inverse(torch.linalg.cholesky(curvature))
    coefficients = torch.zeros_like(penalties)
    logits = design.new_zeros(len(design), *weight.shape)
    gradient = (weight * (0.5 - labels)) @ design
    history: list[tuple[Tensor, Tensor, Tensor]] = []
    scale = torch.ones_like(logits[..., :1])

    for _ in range(_MAX_STEPS):
        direction = -_quasi_newton(gradient, history, preconditioner, scale)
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
        solved = difference @ preconditioner
        overlap = _dot(step, difference)
        usable = overlap > 1e-12
        scale = torch.where(usable, overlap / _dot(difference, solved), scale)
        history = [*history[1 - _HISTORY :], (step, difference, torch.where(usable, 1 / overlap, 0.0))]
    return logits


def _quasi_newton(
    gradient: Tensor, history: list[tuple[Tensor, Tensor, Tensor]], preconditioner: Tensor, scale: Tensor
) -> Tensor:
    amounts = []
    for step, difference, inverse in reversed(history):
        amounts.append(inverse * _dot(step, gradient))
        gradient = gradient - amounts[-1] * difference
    result = scale * (gradient @ preconditioner)
    for (step, difference, inverse), amount in zip(history, reversed(amounts), strict=True):
        result = result + (amount - inverse * _dot(difference, result)) * step
    return result


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(-1, keepdim=True)
