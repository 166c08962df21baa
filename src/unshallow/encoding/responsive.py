"""The test of whether a level predicts a channel at all."""

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import FOLDS, Design
from unshallow.encoding.matched import LagFilters, whitened_series
from unshallow.numerics.pairs import NearPairs, PairWeights, narrowed, ridge_scores
from unshallow.numerics.ridge import orthonormal, project_out

MOST_PAIRED = 6000  # events whose pairs all get a weight: the weights take their square in memory


def covariate_basis(design: Design, extra: list[np.ndarray], rows: np.ndarray, device: torch.device) -> Tensor:
    """An orthonormal basis (row, covariate) of the design's covariates and the `extra` ones."""
    columns = np.hstack([design.nuisance[rows], *(values[rows] for values in extra)], dtype=float)
    return orthonormal(torch.from_numpy(columns[:, columns.any(0)])).float().to(device)


def residual_epochs(basis: Tensor, epochs: Tensor) -> Tensor:
    """(channel, event, lag) without the covariates, from responses (event, channel, lag) of unit variance."""
    values = project_out(basis, epochs.flatten(1))
    values *= values.square().mean(0) > 1e-9  # what the covariates explain wholly leaves only rounding
    return values.view(epochs.shape).transpose(0, 1)


def as_targets(filtered: Tensor) -> Tensor:
    """(event, channel * filter) from (channel, event, filter)."""
    return filtered.transpose(0, 1).flatten(1)


class ResponseFilter:
    """Turns the epochs of some `rows` of a design into the filtered responses that are tested."""

    def __init__(self, design: Design, filters: LagFilters, rows: np.ndarray, basis: Tensor) -> None:
        self._filters, self._basis = filters, basis
        self._earlier = None
        if design.context.sampled:
            self._earlier = torch.as_tensor(design.context.neighbour(rows, 1), device=basis.device)

    def __call__(self, epochs: Tensor, count: int | None = None) -> Tensor:
        """(channel, event, filter) from `residual_epochs`, for the first `count` filters."""
        if self._earlier is None or epochs.shape[2] > 1:
            return self._filters.matched(epochs, count)
        whitened = whitened_series(epochs, self._earlier)
        return residual_epochs(self._basis, whitened.transpose(0, 1))


class ResponsiveTest:
    """Block forms of one level's statistic, from its standardised features (event, dim).

    Past `MOST_PAIRED` events, only pairs from two different folds count. With the covariates projected out of
    each fold, those need no correction, and time and memory grow in step with the events.
    """

    def __init__(self, features: Tensor, design: Design, filters: LagFilters) -> None:
        device, events = features.device, np.arange(len(features))
        self._design, self._filters = design, filters
        self._parts = [events] if len(events) <= MOST_PAIRED else _separate_folds(design)
        self._bases = [covariate_basis(design, [design.context.timing], rows, device) for rows in self._parts]
        parts = list(zip(self._parts, self._bases, strict=True))
        self._filter_parts = [ResponseFilter(design, filters, rows, basis) for rows, basis in parts]
        residuals = torch.cat([project_out(basis, features[rows]) for rows, basis in parts])
        if len(parts) == 1:
            near = NearPairs(design.block, design.clock, design.gap, device)
            self._weights: PairWeights | None = PairWeights(residuals, self._bases[0], near)
            self.spread_kept = self._weights.spread_kept
        else:
            self._weights, self._scores = None, ridge_scores(narrowed(residuals))
            self.spread_kept = 1 - sum(basis.shape[1] for basis in self._bases) / len(residuals)

    def forms(self, epochs: Tensor) -> Tensor:
        """(channel, filter, block, earlier block) from responses (event, channel, lag)."""
        filtered = []
        for rows, basis, response_filter in zip(self._parts, self._bases, self._filter_parts, strict=True):
            own = epochs if len(self._parts) == 1 else epochs[rows]
            filtered.append(as_targets(response_filter(residual_epochs(basis, self._filters.binned(own)))))
        if self._weights is not None:
            forms = all_blocks(self._weights.forms(filtered[0]), self._design.block, self._design.blocks)
        else:
            forms = self._across_folds(torch.cat(filtered))
        return forms.unflatten(0, (epochs.shape[1], -1))

    def _across_folds(self, targets: Tensor) -> Tensor:
        design = self._design
        sizes = np.bincount(design.block[np.concatenate(self._parts)], minlength=design.blocks).tolist()
        pieces = zip(targets.split(sizes), self._scores.split(sizes), strict=True)
        projections = torch.stack([responses.T @ scores for responses, scores in pieces], dim=1)
        counted = design.fold_of_block[:, None] > design.fold_of_block
        return projections @ projections.mT * torch.as_tensor(counted, device=targets.device)


def all_blocks(forms: Tensor, block: np.ndarray, blocks: int) -> Tensor:
    """Forms over the blocks that occur in `block`, laid out over all `blocks`."""
    present = torch.as_tensor(np.unique(block), device=forms.device)
    whole = forms.new_zeros(len(forms), blocks, blocks)
    whole[:, present[:, None], present] = forms
    return whole


def _separate_folds(design: Design) -> list[np.ndarray]:
    """Each fold's events, without those within the gap after the fold before."""
    apart = [design.testing[fold] & design.training[fold - 1] for fold in range(1, FOLDS)]
    return [np.flatnonzero(rows) for rows in [design.testing[0], *apart] if rows.any()]
