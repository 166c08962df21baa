"""The test of a level's own activity: what it explains beyond the other levels, the word, and its neighbours.

The rest is removed twice, so that what one removal misses meets the other:

1. From the features. `PairWeights` takes out what a kernel of the rest predicts of the level.
2. From the responses. Where another level clearly predicts a channel, its held-out prediction for each word, and
   for the words around it, is regressed out. That also takes away variance that would hide a faint effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import Design
from unshallow.encoding.matched import LagFilters
from unshallow.encoding.responsive import (
    MOST_PAIRED,
    ResponseFilter,
    all_blocks,
    as_targets,
    covariate_basis,
    residual_epochs,
)
from unshallow.numerics.pairs import NearPairs, PairWeights, held_out_predictions, narrowed, ridge_scores
from unshallow.numerics.ridge import project_out, ridge_factor

# Each neighbour's weight in the kernel, by how many events earlier it is. An embedding says most about the last word,
# and something about the next.
_NEIGHBOURS = {1: 0.25, 2: 0.08, 3: 0.04, 4: 0.025, 5: 0.015, -1: 0.06, -2: 0.02}
_KERNEL_VARIANCE = 0.5  # of all that is held against a level, over the noise's
_CONTAINED = 1e-3  # a column is contained in the other levels if they leave less than this share of its variance
_CLEAR = 4.0  # standard errors of held-out r, from which a level's prediction is taken off the responses
_MOST_SOURCES = 2
_FEWEST_BLOCKS = 10  # in one segment


@dataclass(frozen=True)
class UniqueForms:
    """Block forms for a batch of channels."""

    matched: Tensor  # (channel, filter, block, earlier block), for the test
    plain: Tensor  # (channel, curve lag, block, earlier block), without whitening, for the curve


class UniqueTest:
    """One level's statistic, from its standardised features and those of the `others`, each (event, dim).

    A `lexical` level is a function of the word alone, so the word's identity and frequency are not held against it.
    """

    def __init__(
        self, features: Tensor, others: Sequence[Tensor], lexical: bool, design: Design, filters: LagFilters
    ) -> None:
        self._design, self._filters = design, filters
        segments = (_Segment.of(features, others, lexical, design, filters, rows) for rows in _segment_rows(design))
        self._segments = [segment for segment in segments if segment]
        self.expected = features.new_zeros(design.blocks, design.blocks)
        """The mean of the plain forms, for a response of which the level alone explains a variance of 1."""
        for segment in self._segments:
            self.expected += self._laid_out(segment, segment.weights.expected[None])[0] / segment.weights.own_variance
        self.spread_kept = min((segment.weights.spread_kept for segment in self._segments), default=1.0)

    def forms(self, epochs: Tensor) -> UniqueForms:
        """From responses (event, channel, lag)."""
        channels, blocks = epochs.shape[1], self._design.blocks
        matched = epochs.new_zeros(channels, len(self._filters.centres), blocks, blocks)
        plain = epochs.new_zeros(channels, len(self._filters.curve_lags), blocks, blocks)
        for segment in self._segments:
            own = epochs if len(segment.rows) == len(epochs) else epochs[segment.rows]
            cleaned = segment.cleaned(self._filters.binned(own), len(self._filters.lasting))
            for total, responses in ((matched, segment.filter(cleaned)), (plain, self._filters.smoothed(cleaned))):
                total += self._laid_out(segment, segment.weights.forms(as_targets(responses))).view(total.shape)
        return UniqueForms(matched, plain)

    def _laid_out(self, segment: "_Segment", forms: Tensor) -> Tensor:
        return all_blocks(forms, self._design.block[segment.rows], self._design.blocks)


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
    """The test on some consecutive events."""

    rows: np.ndarray
    basis: Tensor  # (event, covariate), orthonormal
    near: NearPairs
    weights: PairWeights
    filter: ResponseFilter
    sources: list[Tensor]  # the `ridge_scores` of what is held against the level
    neighbours: Tensor  # (event, neighbour): their rows
    neighbour_shares: Tensor  # (event, bin, neighbour)

    @classmethod
    def of(
        cls,
        features: Tensor,
        others: Sequence[Tensor],
        lexical: bool,
        design: Design,
        filters: LagFilters,
        rows: np.ndarray,
    ) -> "_Segment | None":
        """None if the covariates and the other levels contain all of the features."""
        context, device = design.context, features.device
        extra = [context.timing, context.measures]
        rest = [values[rows] for values in others]
        identity = []
        if not lexical and context.identity.shape[1]:
            identity = [torch.as_tensor(context.identity[rows], dtype=torch.float32, device=device)]
        basis = covariate_basis(design, extra if lexical else [*extra, context.frequency], rows, device)
        residuals = [project_out(basis, values) for values in rest + identity]
        # The haemodynamic response is smooth, so features carried onto volumes have fewer degrees of freedom.
        freedom = (len(rows) - basis.shape[1]) // (3 if context.sampled else 1)
        own = _not_contained(project_out(basis, features[rows]), residuals[: len(rest)], freedom)
        if not own.shape[1]:
            return None
        near = NearPairs(design.block[rows], design.clock[rows], design.gap, device)
        kernel = _kernel([values - values.mean(0) for values in rest + identity], design, rows)
        sources = []
        for values in residuals:
            variance = float(values.square().mean(0).sum())
            if variance > 1e-6:
                sources.append(ridge_scores(narrowed(values), penalty=variance / _KERNEL_VARIANCE))
        neighbours, shares = context.neighbour_bins(rows, filters.centres)
        return cls(
            rows,
            basis,
            near,
            PairWeights(own, basis, near, kernel),
            ResponseFilter(design, filters, rows, basis),
            sources,
            torch.as_tensor(neighbours, device=device),
            torch.as_tensor(shares, dtype=torch.float32, device=device),
        )

    def cleaned(self, epochs: Tensor, lasting_filters: int) -> Tensor:
        """(channel, event, lag) without the covariates, nor the responses to the levels that clearly predict it."""
        epochs = residual_epochs(self.basis, epochs).contiguous()
        if not self.sources:
            return epochs
        filtered = self.filter(epochs, lasting_filters)
        predictions, evidence = zip(*(self._predicted(source, filtered) for source in self.sources), strict=True)
        strongest, places = torch.stack(evidence).topk(min(_MOST_SOURCES, len(evidence)), dim=0)
        clear = strongest > _CLEAR
        # (event, channel, source), and zero where the evidence is not clear.
        gains = torch.stack(predictions, dim=2).take_along_dim(places.T[None], dim=2) * clear.T
        batch = max(1, 2**22 // self.neighbour_shares[..., 0].numel())
        for channels in clear[0].nonzero()[:, 0].split(batch):
            if len(channels):
                epochs[channels] = self._without(gains[:, channels], epochs[channels])
        return epochs

    def _predicted(self, source: Tensor, filtered: Tensor) -> tuple[Tensor, Tensor]:
        """Held-out predictions (event, channel) at a source's best filter, and their r in standard errors."""
        channels, events, filters = filtered.shape
        best = filtered[..., 0].T
        if filters > 1:
            fitted = (source.T @ as_targets(filtered)).square().sum(0).view(channels, filters)
            fitted /= filtered.square().sum(1).clamp_min(1e-12)
            best = filtered.take_along_dim(fitted.argmax(1)[:, None, None], dim=2)[..., 0].T
        predicted = held_out_predictions(source, self.near, best)
        return predicted, torch.cosine_similarity(predicted, best, dim=0) * events**0.5

    def _without(self, gains: Tensor, epochs: Tensor) -> Tensor:
        """Regress the epochs on the `gains` (event, channel, source) of each word and of those around it."""
        events, channels, sources = gains.shape
        spread = self.neighbour_shares @ gains.flatten(1)[self.neighbours]
        regressors = spread.view(events, -1, channels, sources).transpose(1, 2).flatten(2)
        regressors = residual_epochs(self.basis, regressors / gains.square().mean(0).sqrt().amax(1)[:, None])
        gram = regressors.mT @ regressors
        gram.diagonal(dim1=1, dim2=2).add_(1e-4 * events)
        return epochs - regressors @ torch.linalg.solve(gram, regressors.mT @ epochs)


def _not_contained(features: Tensor, others: Sequence[Tensor], freedom: int) -> Tensor:
    """The columns that are no copy or linear mixture of the other levels' columns, nor of the covariates.

    Levels with about as many columns as there are events can mix into anything, so there only copies count.
    """
    features = features[:, features.square().mean(0) > _CONTAINED**2]
    columns = torch.nn.functional.normalize(features, dim=0)
    others = [torch.nn.functional.normalize(values, dim=0) for values in others]
    explained = torch.stack([(values.T @ columns).square().amax(0) for values in others]).amax(0)
    mixtures = [torch.cat(others, dim=1)] if sum(values.shape[1] for values in others) < 0.8 * freedom else others
    for values in mixtures:
        if values.shape[1] < 0.8 * freedom:
            gram = values.T @ values
            lower = ridge_factor(gram, 1e-5 + 2e-7 * float(gram.norm()))
            fitted = torch.linalg.solve_triangular(lower, values.T @ columns, upper=False)
            explained = torch.maximum(explained, fitted.square().sum(0))
    return features[:, explained < 1 - _CONTAINED]


def _kernel(spaces: Sequence[Tensor], design: Design, rows: np.ndarray) -> Tensor:
    """How alike two events are in these feature spaces, at the events themselves and at their neighbours."""
    events = len(rows)
    scaled = []
    for values in spaces:
        # A narrow space costs few degrees of freedom, so it is removed more thoroughly.
        weight = float(np.clip(events / (16 * values.shape[1]), 1, 8)) * _KERNEL_VARIANCE / len(spaces)
        scaled.append(values * (weight / values.square().mean(0).sum().clamp_min(1e-12)).sqrt())
    together = torch.nn.functional.pad(torch.cat(scaled, dim=1), (0, 0, 0, 1))  # a row for a missing neighbour
    own = together @ together.T
    kernel = own[:events, :events].clone()
    for steps, weight in _NEIGHBOURS.items():
        neighbour = torch.as_tensor(design.context.neighbour(rows, steps), device=own.device)
        for part, places in zip(kernel.split(256), neighbour.split(256), strict=True):
            part.add_(own[places].gather(1, neighbour.expand(len(places), -1)), alpha=weight)
    return kernel
