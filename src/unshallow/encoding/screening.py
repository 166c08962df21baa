"""Finding, from the training part alone, the lag at which each channel best shows each level."""

from collections.abc import Sequence

import torch
from torch import Tensor

from unshallow.numerics.ridge import Split

_DIRECTIONS = 64


class Screen:
    """Judges lags by their energy in each level's leading directions, at a small share of a fit's cost."""

    def __init__(self, split: Split, rivals: Sequence[str]) -> None:
        levels = split.features.levels
        count = max(1, min(_DIRECTIONS, len(split.train) // (3 * max(len(rivals), 4))))
        bases = {level: _leading(split.divide(values)[0], count) for level, values in levels.items()}
        self._stacked = torch.cat(list(bases.values()), dim=1)
        rows = dict(
            zip(levels, torch.eye(self._stacked.shape[1]).split([b.shape[1] for b in bases.values()]), strict=True)
        )
        self._readouts = [row.to(self._stacked) for row in rows.values()]
        if rivals:
            # A strong level leaks into the others, so each rival is also judged by what it adds to the rest.
            chosen = torch.cat([rows[level] for level in rivals]).double()
            gram = chosen @ (self._stacked.T @ self._stacked).cpu().double() @ chosen.T
            inverse = chosen.T @ torch.linalg.inv(gram + 1e-3 * torch.eye(len(gram))) @ chosen
            for own in (rows[level].double() for level in rivals):
                lower = torch.linalg.cholesky(own @ inverse @ own.T)
                self._readouts.append(
                    torch.linalg.solve_triangular(lower, own @ inverse, upper=False).float().to(self._stacked)
                )

    def lags(self, responses: Tensor, lags: int) -> Tensor:
        """(level, then rival; channel) from training responses (train, channel * lag) without covariates."""
        projected = self._stacked.T @ responses
        energy = torch.stack([(readout @ projected).square().sum(0) for readout in self._readouts])
        return (energy / responses.square().sum(0).clamp_min(1e-12)).view(len(energy), -1, lags).argmax(-1)


def _leading(features: Tensor, count: int) -> Tensor:
    """An orthonormal basis near the leading principal components, by subspace iteration."""
    if features.shape[1] <= count:
        return torch.linalg.qr(features).Q
    start = torch.randn(features.shape[1], count, generator=torch.Generator().manual_seed(0))
    basis = torch.linalg.qr(features @ start.to(features)).Q
    for _ in range(2):
        basis = torch.linalg.qr(features @ torch.linalg.qr(features.T @ basis).Q).Q
    return basis
