"""Erasing from each embedding what the lower levels' probes can read.

A corpus holds no ungrammatical sentences, so a map fitted on it need never cancel the direction that tells them from
grammatical ones. A linear classifier cannot beat a constant guess when its two classes have the same mean (Belrose et
al. 2023), so the differences between each task's class means are projected out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from unshallow.errors import UnshallowError
from unshallow.residuals.eraser import Eraser
from unshallow.residuals.maps import Maps, sources_of
from unshallow.residuals.moments import Moments, residual_covariance

_ROUNDING = 1e-6  # a direction this much shorter than the longest is float32 noise


@dataclass(frozen=True)
class Contrast:
    """One probe task's mean good state less its mean bad state (level, dim), and the index of the level it tests."""

    level: int
    difference: np.ndarray

    @classmethod
    def of(cls, level: int, states: np.ndarray, good: np.ndarray) -> "Contrast":
        """From states (sentence, level, dim) and boolean labels (sentence,)."""
        return cls(level, states[good].mean(0, dtype=np.float64) - states[~good].mean(0, dtype=np.float64))


def with_erasers(maps: Maps, folds: Sequence[Moments], contrasts: Sequence[Contrast]) -> Maps:
    """The same maps, with each contrast erased from every level above its own. `folds` are the corpus's sums."""
    like = folds[0].sums
    tokens = sum(fold.count for fold in folds)
    erasers = {}
    for level in range(1, len(maps.levels)):
        lower = [contrast.difference for contrast in contrasts if contrast.level < level]
        if not lower:
            continue
        if len(lower) >= maps.width:
            raise UnshallowError(
                f"erasing {len(lower)} probe tasks would leave nothing of a state's {maps.width} dimensions. "
                "Join tasks that test the same thing, or use a wider model."
            )
        sources = sources_of(level, maps.regress_on)
        weights = like.new_tensor(maps.weights[level - 1])
        of_states = like.new_tensor(np.stack(lower))
        of_embeddings = of_states[:, level] - of_states[:, sources].flatten(1) @ weights
        erasers[level] = fit_eraser(of_embeddings, residual_covariance(folds, sources, level, weights), tokens)
    return replace(maps, erasers=erasers)


def fit_eraser(differences: Tensor, covariance: Tensor, tokens: float) -> Eraser:
    """Least-squares concept erasure (LEACE) of `differences` (task, dim).

    Of all linear maps that send the differences to zero, this changes vectors with the given `covariance` least:
    `readout = C^-1 D' (D C^-1 D')^-1`. The covariance is that of running text, estimated from so many `tokens`.
    """
    _, lengths, basis = torch.linalg.svd(differences, full_matrices=False)
    directions = basis[lengths > _ROUNDING * lengths[0]]

    # A small corpus understates the variance of many directions, and the readout would lean on just those.
    variance = covariance.trace().clamp_min(1e-30)
    shrunk = covariance.clone()
    shrunk.diagonal().add_(variance / tokens)
    solved = torch.linalg.solve(shrunk, directions.T)
    readout = torch.linalg.solve(directions @ solved, solved, left=False)

    change = (readout * (covariance @ readout)).sum()
    return Eraser(_stored(directions), _stored(readout), float(change / variance))


def _stored(values: Tensor) -> np.ndarray:
    return values.float().cpu().contiguous().numpy()
