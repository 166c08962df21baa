"""Features and responses as tensors, in the design's order."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import Design
from unshallow.numerics.ridge import Features, Split, orthonormal, standardised


def feature_tensor(
    features: np.ndarray, design: Design, components: int | None, device: torch.device, dtype: torch.dtype
) -> Tensor:
    """One level's features (event, dim), standardised."""
    values = standardised(torch.from_numpy(np.asarray(features[design.order], float)), components)
    return values.to(device, dtype)


class Covariates:
    """Orthonormal bases of a design's covariates: over all events, and in each fold's training and test part."""

    def __init__(self, design: Design) -> None:
        nuisance = torch.from_numpy(design.nuisance)
        self.whole = orthonormal(nuisance)
        self.rows = [
            [torch.from_numpy(np.flatnonzero(part)) for part in fold]
            for fold in zip(design.training, design.testing, strict=True)
        ]
        self.bases = [[orthonormal(nuisance[part]) for part in fold] for fold in self.rows]


@lru_cache(maxsize=1)
def covariates_of(design: Design) -> Covariates:
    return Covariates(design)


def split_of(features: Features, design: Design, fold: int) -> Split:
    covariates = covariates_of(design)
    return Split(features, covariates.bases[fold], *covariates.rows[fold])


def response_tensor(responses: np.ndarray, design: Design, device: torch.device) -> Tensor:
    """(event, channel, lag) in float32, each run at zero mean and unit variance."""
    values = responses[design.order].reshape(len(design.order), -1)
    values = values.astype(np.result_type(values, np.float32), copy=False)
    runs = np.unique(design.run)
    parts = [slice(None)] if len(runs) == 1 else [np.flatnonzero(design.run == run) for run in runs]
    for rows in parts:  # before narrowing to float32, which a large offset would not survive
        values[rows] -= values[rows][0].copy()
    tensor = torch.from_numpy(values).to(torch.float32).to(device)
    for rows in parts:
        run = tensor[rows]
        run -= run.mean(0)
        run /= run.abs().amax(0).clamp_min(1e-37)
        run /= run.square().mean(0).sqrt().clamp_min(1e-6)
        if len(parts) > 1:
            tensor[rows] = run
    return tensor.view(responses.shape)
