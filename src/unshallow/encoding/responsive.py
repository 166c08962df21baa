"""The test of whether a level predicts a channel at all."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import FOLDS, Design
from unshallow.encoding.inputs import without_covariates
from unshallow.encoding.matched import LagFilters, whitened_series
from unshallow.numerics.block_forms import Factors
from unshallow.numerics.near_pairs import NearPairs
from unshallow.numerics.pair_weights import PairWeights, covariate_weights, ridge_scores
from unshallow.numerics.ridge import orthonormal, project_out

MOST_PAIRED = 6000  # events whose pairs all get a weight: the weights take their square in memory


def covariate_basis(design: Design, extra: list[np.ndarray], rows: np.ndarray, device: torch.device) -> Tensor:
    """An orthonormal basis (row, covariate) of the design's covariates and the `extra` ones."""
    columns = np.hstack([design.nuisance[rows], *(values[rows] for values in extra)], dtype=float)
    return orthonormal(torch.from_numpy(columns[:, columns.any(0)])).float().to(device)


def residual_epochs(basis: Tensor, epochs: Tensor) -> Tensor:
    """(channel, event, lag) without the covariates, from responses (event, channel, lag) of unit variance."""
    return without_covariates(basis, epochs).transpose(0, 1)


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

    def __call__(self, epochs: Tensor, with_smoothed: bool = False) -> Tensor:
        """(channel, event, filter) from `residual_epochs`. The smoothed lags, which are not whitened, may follow."""
        if self._earlier is None or epochs.shape[2] > 1:
            return self._filters.matched(epochs, with_smoothed)
        whitened = whitened_series(epochs, self._earlier)
        whitened = residual_epochs(self._basis, whitened.transpose(0, 1))
        return torch.cat([whitened, epochs], dim=2) if with_smoothed else whitened


class ResponsiveTests:
    """Block forms of each level's statistic, from its standardised features (event, dim).

    Past `MOST_PAIRED` events, only pairs from two different folds count. With the covariates projected out of
    each fold, those need no correction, and time and memory grow in step with the events.
    """

    def __init__(self, levels: Iterable[Tensor], design: Design, filters: LagFilters, device: torch.device) -> None:
        events = np.arange(len(design.block))
        self._design, self._filters = design, filters
        self._parts = [events] if len(events) <= MOST_PAIRED else _separate_folds(design)
        self._bases = [covariate_basis(design, [design.context.timing], rows, device) for rows in self._parts]
        parts = list(zip(self._parts, self._bases, strict=True))
        self._response_filters = [ResponseFilter(design, filters, rows, basis) for rows, basis in parts]
        self._block = design.block[np.concatenate(self._parts)]
        residuals = (torch.cat([project_out(basis, values[rows]) for rows, basis in parts]) for values in levels)
        if len(parts) == 1:
            near = NearPairs(design.block, design.clock, design.gap, device)
            self.weights = [covariate_weights(values, self._bases[0], near) for values in residuals]
        else:
            self.weights = [self._across_folds(values) for values in residuals]

    def forms(self, epochs: Tensor) -> Iterator[Tensor]:
        """Each level's (channel, filter, block, earlier block), from responses (event, channel, lag)."""
        filtered = []
        for rows, basis, response_filter in zip(self._parts, self._bases, self._response_filters, strict=True):
            own = epochs if len(self._parts) == 1 else epochs[rows]
            filtered.append(as_targets(response_filter(residual_epochs(basis, self._filters.binned(own)))))
        targets = filtered[0] if len(filtered) == 1 else torch.cat(filtered)
        for weights in self.weights:
            forms = all_blocks(weights.forms(targets), self._block, self._design.blocks)
            yield forms.unflatten(0, (epochs.shape[1], -1))

    def _across_folds(self, features: Tensor) -> PairWeights:
        present, starts = np.unique(self._block, return_index=True)
        blocks = [slice(start, stop) for start, stop in pairwise([*starts.tolist(), len(features)])]
        fold = self._design.fold_of_block[present]
        counted = torch.as_tensor(fold[:, None] > fold, device=features.device)
        factors = Factors(ridge_scores(features))
        spread_kept = 1 - sum(basis.shape[1] for basis in self._bases) / len(features)
        return PairWeights(lambda targets: factors.forms(targets, blocks) * counted, spread_kept)


def all_blocks(forms: Tensor, block: np.ndarray, blocks: int) -> Tensor:
    """Forms over the blocks that occur in `block`, laid out over all `blocks`."""
    if forms.shape[1] == blocks:
        return forms
    present = torch.as_tensor(np.unique(block), device=forms.device)
    whole = forms.new_zeros(len(forms), blocks, blocks)
    whole[:, present[:, None], present] = forms
    return whole


def _separate_folds(design: Design) -> list[np.ndarray]:
    """Each fold's events, without those within the gap after the fold before."""
    apart = [design.testing[fold] & design.training[fold - 1] for fold in range(1, FOLDS)]
    return [np.flatnonzero(rows) for rows in [design.testing[0], *apart] if rows.any()]
