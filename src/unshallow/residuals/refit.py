"""Maps fitted anew inside each probe fold, as in the authors' code.

A probe task often has fewer sentences than a state has dimensions. Ridge regression is then far cheaper in its
kernel form, which gives the same embeddings as `Disentangler`.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from unshallow.numerics.devices import Device
from unshallow.residuals.fit import RELATIVE_PENALTIES, Disentangler
from unshallow.residuals.folds import FOLDS, run_length
from unshallow.residuals.maps import sources_of


def refitted_embeddings(
    states: np.ndarray, training: np.ndarray, regress_on: str, device: Device = "auto"
) -> Iterator[np.ndarray]:
    """For each row of the boolean `training` (fold, sentence), every sentence's embeddings under that fold's maps.

    `states` and each result have the shape (sentence, level, dim).
    """
    fitter = Disentangler(regress_on=regress_on, device=device)
    sentences, levels, width = states.shape
    if sentences > 1.5 * width:
        for rows in training:
            yield fitter.fit(states[rows]).transform(states)
        return

    values = torch.as_tensor(states, dtype=torch.float64, device=fitter.device).transpose(0, 1)
    values = values - values.mean(1, keepdim=True)
    kernels = values @ values.mT
    for rows in training:
        train = torch.as_tensor(np.flatnonzero(rows), device=fitter.device)
        embeddings = states.astype(np.float32)
        for level in range(1, levels):
            sources = sources_of(level, regress_on)
            kernel = _centred(kernels[sources].sum(0), train)
            own_kernel = kernel[train][:, train]
            scatter = float(own_kernel.trace()) / (len(sources) * width)
            grid = kernel.new_tensor(RELATIVE_PENALTIES) * max(scatter, 1e-12)
            errors = _held_out_errors(own_kernel, kernels[level][train][:, train], grid)
            own_kernel.diagonal().add_(grid[errors.argmin()])
            target = values[level] - values[level, train].mean(0)
            prediction = kernel[:, train] @ torch.linalg.solve(own_kernel, target[train])
            embeddings[:, level] = (target - prediction).cpu().numpy()
        yield embeddings


def _centred(kernel: Tensor, rows: Tensor) -> Tensor:
    """The inner products of the same vectors, once the mean of those in `rows` is subtracted from each."""
    with_mean = kernel[:, rows].mean(1)
    return kernel - with_mean[:, None] - with_mean + with_mean[rows].mean()


def _held_out_errors(source_kernel: Tensor, target_kernel: Tensor, penalties: Tensor) -> Tensor:
    """Each penalty's squared error over the maps' folds, less a term that all penalties share."""
    count = len(source_kernel)
    rows = torch.arange(count, device=source_kernel.device)
    folds = rows // run_length(count) % FOLDS
    errors = torch.zeros_like(penalties)
    for fold in range(FOLDS):
        train, test = rows[folds != fold], rows[folds == fold]
        source = _centred(source_kernel, train)[:, train]
        target = _centred(target_kernel, train)[:, train]
        eigenvalues, vectors = torch.linalg.eigh(source[train])
        shrink = 1 / (eigenvalues.clamp_min(0) + penalties[:, None])
        test_source = source[test] @ vectors
        overlap = (test_source * (target[test] @ vectors)).sum(0)
        squares = (test_source.T @ test_source) * (vectors.T @ target[train] @ vectors)
        errors += (shrink @ squares * shrink).sum(1) - 2 * shrink @ overlap
    return errors
