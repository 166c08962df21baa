"""The test of a level's own activity: what it explains beyond the other levels, the word, and its neighbours.

The rest is removed twice, so that what one removal misses meets the other: from the features (`held_against`), and
from the responses (`predicted_responses`). All levels are tested together, since most of that work is common to them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import Design
from unshallow.encoding.held_against import KERNEL_VARIANCE, joint_kernel, not_contained, space_kernel
from unshallow.encoding.matched import LagFilters
from unshallow.encoding.predicted_responses import NeighbourRegression, clear_predictions, predictions_of
from unshallow.encoding.responsive import MOST_PAIRED, ResponseFilter, all_blocks, covariate_basis, residual_epochs
from unshallow.numerics.near_pairs import HeldOutRidge, NearPairs
from unshallow.numerics.pair_weights import KernelWeights, kernel_weights, ridge_scores
from unshallow.numerics.ridge import project_out

_FEWEST_BLOCKS = 10  # in one segment


@dataclass(frozen=True)
class Competitor:
    """One level's standardised features (event, dim)."""

    tested: Tensor  # cut to the leading components, if the user asked for that
    whole: Tensor  # as held against the other levels, since an effect may lie outside the leading components
    lexical: bool  # a function of the word alone, so the word's identity and frequency are not held against it


@dataclass(frozen=True)
class UniqueForms:
    """One level's block forms for a batch of channels."""

    matched: Tensor  # (channel, filter, block, earlier block), for the test
    plain: Tensor  # (channel, curve lag, block, earlier block), without whitening, for the curve
    expected: Tensor  # (block, earlier block): the plain forms' mean, if the level alone explains a variance of 1
    spread_kept: float


class UniqueTests:
    """Each level's statistic, summed over the segments of a long recording."""

    def __init__(self, levels: Sequence[Competitor], design: Design, filters: LagFilters) -> None:
        self._design, self._filters, self._count = design, filters, len(levels)
        self._segments = [
            segment for rows in _segment_rows(design) for segment in _segments(levels, design, filters, rows)
        ]

    def forms(self, epochs: Tensor) -> list[UniqueForms]:
        """From responses (event, channel, lag). A level that the others contain has forms of zero."""
        channels, blocks, matched = epochs.shape[1], self._design.blocks, len(self._filters.centres)
        columns = matched + len(self._filters.curve_lags)
        forms = epochs.new_zeros(self._count, channels * columns, blocks, blocks)
        expected = epochs.new_zeros(self._count, 1, blocks, blocks)
        spread_kept: dict[int, float] = {}
        for segment in self._segments:
            block = self._design.block[segment.rows]
            own = epochs if len(segment.rows) == len(epochs) else epochs[segment.rows]
            for level, targets in segment.targets(own):
                weights = segment.weights[level]
                forms[level] += all_blocks(weights.forms(targets.flatten(1)), block, blocks)
                expected[level] += all_blocks(weights.expected[None], block, blocks)
                spread_kept[level] = min(weights.spread_kept, spread_kept.get(level, np.inf))
        return [
            UniqueForms(own[:, :matched], own[:, matched:], expected[level, 0], spread_kept.get(level, 1.0))
            for level, own in enumerate(forms.unflatten(1, (channels, columns)))
        ]


def _segment_rows(design: Design) -> list[np.ndarray]:
    """Runs of whole blocks, of at most `MOST_PAIRED` events. Blocks too long for that give their first events."""
    events = np.arange(len(design.block))
    if len(events) <= MOST_PAIRED:
        return [events]
    count = min(-(-len(events) // MOST_PAIRED), design.blocks // _FEWEST_BLOCKS)
    place = events - np.searchsorted(design.block, design.block)
    segments = []
    for blocks in np.array_split(np.arange(design.blocks), count):
        rows = events[np.isin(design.block, blocks)]
        segments.append(np.sort(rows[np.argsort(place[rows], kind="stable")[:MOST_PAIRED]]))
    return [rows for rows in segments if len(np.unique(design.block[rows])) > 1]


@dataclass(frozen=True)
class _Segment:
    """The tests of the levels that have the same covariates, on some consecutive events.

    Feature spaces are numbered: first the levels, and then the words' identity.
    """

    rows: np.ndarray
    basis: Tensor  # (event, covariate), orthonormal
    filters: LagFilters
    response_filter: ResponseFilter
    neighbours: NeighbourRegression
    weights: dict[int, KernelWeights]  # by tested level
    models: dict[int, HeldOutRidge]  # by space that is held against any of those

    def targets(self, epochs: Tensor) -> Iterator[tuple[int, Tensor]]:
        """Each level, with its responses (event, channel, filter and then curve lag), from (event, channel, lag)."""
        epochs = residual_epochs(self.basis, self.filters.binned(epochs))
        common = self._filtered(epochs)
        lasting = common[..., : len(self.filters.lasting)]
        predictions = dict(zip(self.models, predictions_of(list(self.models.values()), lasting), strict=True))
        for level in self.weights:
            targets = common
            others = [prediction for space, prediction in predictions.items() if space != level]
            if others:
                channels, values = clear_predictions(others)
                if len(channels):
                    cleaned = self.neighbours.residuals(epochs[channels], values, self.basis)
                    targets = common.index_copy(1, channels, self._filtered(cleaned))
            yield level, targets

    def _filtered(self, epochs: Tensor) -> Tensor:
        return self.response_filter(epochs, with_smoothed=True).transpose(0, 1).contiguous()


def _segments(levels: Sequence[Competitor], design: Design, filters: LagFilters, rows: np.ndarray) -> list[_Segment]:
    """One for the lexical levels, and one for the rest."""
    context, device = design.context, levels[0].whole.device
    near = NearPairs(design.block[rows], design.clock[rows], design.gap, device)
    neighbours = NeighbourRegression(context, rows, filters.centres, device)
    spaces = [level.whole[rows] for level in levels]
    if context.identity.shape[1]:
        spaces.append(torch.as_tensor(context.identity[rows], dtype=torch.float32, device=device))
    kernel_of: Callable[[int], Tensor] = cache(lambda space: space_kernel(spaces[space]))

    segments = []
    for lexical in {level.lexical for level in levels}:
        extra = [context.timing, context.measures] + ([] if lexical else [context.frequency])
        basis = covariate_basis(design, extra, rows, device)
        # The haemodynamic response is smooth, so features carried onto volumes have fewer degrees of freedom.
        freedom = (len(rows) - basis.shape[1]) // (3 if context.sampled else 1)
        residuals = [project_out(basis, values) for values in (spaces[: len(levels)] if lexical else spaces)]
        weights, held = {}, set()
        for number, level in enumerate(levels):
            if level.lexical != lexical:
                continue
            against = [space for space in range(len(residuals)) if space != number]
            other_levels = [residuals[space] for space in against if space < len(levels)]
            own = not_contained(project_out(basis, level.tested[rows]), other_levels, freedom)
            if own.shape[1]:
                kernel = joint_kernel([kernel_of(space) for space in against], context, rows)
                weights[number] = kernel_weights(own, basis, near, kernel)
                held.update(against)
        if weights:
            models = _held_out_models({space: residuals[space] for space in sorted(held)}, near)
            response_filter = ResponseFilter(design, filters, rows, basis)
            segments.append(_Segment(rows, basis, filters, response_filter, neighbours, weights, models))
    return segments


def _held_out_models(residuals: dict[int, Tensor], near: NearPairs) -> dict[int, HeldOutRidge]:
    """For each space of which the covariates leave anything."""
    models = {}
    for space, values in residuals.items():
        variance = float(values.square().mean(0).sum())
        if variance > 1e-6:
            models[space] = HeldOutRidge(ridge_scores(values, penalty=variance / KERNEL_VARIANCE), near)
    return models
