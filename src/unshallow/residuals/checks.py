"""How far apart the levels are, before and after disentangling."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import torch

from unshallow.numerics.devices import precise
from unshallow.residuals.folds import FOLDS
from unshallow.residuals.moments import Moments, held_out_r2, mean_scatter


def token_cosines(values: torch.Tensor) -> torch.Tensor:
    """Mean |cosine| (level, level) between a token's vectors, from (token, level, dim)."""
    unit = torch.nn.functional.normalize(values, dim=-1)
    return (unit @ unit.mT).abs().mean(0)


def sample_axis_correlations(values: torch.Tensor) -> torch.Tensor:
    """Mean |correlation| (level, level) over tokens, between any column of one level and any of another."""
    unit = torch.nn.functional.normalize(values - values.mean(0), dim=0).unbind(1)
    return torch.stack([torch.stack([(left.T @ right).abs().mean() for right in unit]) for left in unit])


def predictability(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """Held-out R² (source, target) of a ridge map. A rotated copy has a small cosine, but R² near 1."""
    tokens, levels, width = values.shape
    if tokens < width:
        # A level's tokens span only so many dimensions, and a rotation onto those changes no R².
        values = np.stack([np.transpose(np.linalg.qr(level.T, mode="r")) for level in values.swapaxes(0, 1)], axis=1)
    spanned = values.shape[2]
    pairs = list(combinations_with_replacement(range(levels), 2))
    folds = []
    for part in np.array_split(values, FOLDS):
        folds.append(Moments.empty(levels, spanned, pairs, precise(device)))
        folds[-1].add(part)
    r2 = torch.ones(levels, levels, dtype=torch.float64)
    for source in range(levels):
        others = [level for level in range(levels) if level != source]
        scale = mean_scatter(folds, [source]) * spanned / width
        penalties = scale * torch.logspace(-4, 3, 8).to(folds[0].sums)
        r2[source, others] = held_out_r2(folds, [source], others, penalties).amax(1).cpu()
    return r2


def separation(states: np.ndarray, embeddings: np.ndarray, levels: Sequence[str], device: torch.device) -> pd.DataFrame:
    """A row for each measure, each pair of levels, and each of states and embeddings."""
    tokens, _, width = states.shape
    rows = []
    for kind, values in (("states", states), ("embeddings", embeddings)):
        tensor = torch.as_tensor(np.asarray(values), device=device)
        measures = {
            "cosine": (token_cosines(tensor), np.sqrt(2 / np.pi / width)),
            "correlation": (sample_axis_correlations(tensor), np.sqrt(2 / np.pi / tokens)),
            "r2": (predictability(np.asarray(values), device), 0.0),
        }
        for measure, (matrix, chance) in measures.items():
            rows += [
                (measure, kind, source, target, float(matrix[i, j]), chance)
                for i, source in enumerate(levels)
                for j, target in enumerate(levels)
            ]
    return pd.DataFrame(rows, columns=["measure", "of", "source", "target", "value", "chance"])
