"""From block forms to each channel's statistic, its surrogates, and a level's own curve.

Forms are (channel, filter, block, earlier block), as the tests give them.
"""

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor

from unshallow.encoding.design import FOLDS, Design, draw_signs
from unshallow.encoding.matched import LagFilters
from unshallow.encoding.scores import KEPT_DRAWS, PARTS, Z_UNIT, Flips, UniqueScores
from unshallow.encoding.unique import UniqueForms
from unshallow.numerics.products import product

_NEAR_FILTER = 0.2  # seconds from the best filter's centre, within which the curve's peak is sought


class BlockFlips:
    """Evaluates forms under every surrogate's signs, within `memory` bytes."""

    def __init__(
        self, design: Design, filters: LagFilters, surrogates: int, seed: int, device: torch.device, memory: int
    ) -> None:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.as_tensor(values, dtype=torch.float32, device=device)

        self._filters, self._memory = filters, memory
        later, earlier = np.tril_indices(design.blocks, -1)
        self._later, self._earlier = torch.as_tensor(later, device=device), torch.as_tensor(earlier, device=device)
        self._pair_places = torch.as_tensor(later * design.blocks + earlier, device=device)
        self._signs = tensor(draw_signs(design.blocks, surrogates, seed).T.copy())  # (block, 1 + surrogate)

        def involving(count: int) -> np.ndarray:
            """(pair of blocks, piece): whether either block lies in each of `count` pieces of the story."""
            piece = np.arange(design.blocks)[:, None] * count // design.blocks == np.arange(count)
            return piece[later] | piece[earlier]

        self._in_fold = tensor(involving(FOLDS))
        self._part_means = tensor(involving(PARTS) / involving(PARTS).sum(0))

    def statistic(self, forms: Tensor, spread_kept: float) -> Flips:
        """`spread_kept` is the share of the noise's spread that the flips see; the observed value shrinks to match."""
        pairs = self._pairs(forms)
        unit = torch.nn.functional.normalize(pairs, dim=-1)  # a sum of signed terms has their norm for its spread
        peaks: list[Tensor] = []
        step = max(KEPT_DRAWS, self._memory // (12 * pairs.shape[-1] + 4 * pairs[..., 0].numel()))
        for signs in self._signs.split(step, dim=1):
            pair_signs = signs.index_select(0, self._later) * signs.index_select(0, self._earlier)
            z = product(unit.flatten(0, 1), pair_signs).unflatten(0, unit.shape[:2])
            if not peaks:
                z[..., 0] *= spread_kept
                draws = z[:, : len(self._filters.lasting), :KEPT_DRAWS] / Z_UNIT
            peaks.append(z.amax(1))

        others = 1 - self._in_fold
        without_fold = spread_kept * (unit @ others) / (unit.square() @ others).sqrt().clamp_min(1e-12)
        # About their mean, so that a strong effect does not count as its own noise.
        count = pairs.shape[-1]
        deviation = torch.linalg.vector_norm(pairs - pairs.mean(-1, keepdim=True), dim=-1, keepdim=True)
        spread = deviation.clamp_min(1e-12) / (count * (count - 1)) ** 0.5
        best = (pairs @ others).argmax(1, keepdim=True).repeat_interleave(PARTS // FOLDS, dim=2)
        part_z = spread_kept * (pairs @ self._part_means / spread).take_along_dim(best, dim=1)[:, 0]
        return Flips(
            peaks=torch.cat(peaks, dim=1).cpu().numpy(),
            peaks_without_fold=without_fold.amax(1).cpu().numpy(),
            part_z=part_z.cpu().numpy(),
            draws=draws.round().clamp(-127, 127).to(torch.int8).cpu().numpy(),
        )

    def unique_scores(self, forms: UniqueForms) -> UniqueScores:
        """The statistic, with the curve: the plain forms' sum over that expected of a variance of 1."""
        # The pairs of each fold; then those without it; then all.
        subsets = torch.cat([self._in_fold, 1 - self._in_fold, torch.ones_like(self._in_fold[:, :1])], dim=1)
        scale = self._pairs(forms.expected) @ subsets
        by_subset = torch.where(scale > 0, self._pairs(forms.plain) @ subsets / scale, 0.0)
        shares = by_subset.cpu().numpy().swapaxes(1, 2)
        best_filters = (self._pairs(forms.matched) @ subsets[:, FOLDS:]).argmax(1).cpu().numpy()

        lags = self._filters.curve_lags
        near = np.abs(lags - self._filters.centres[best_filters][..., None]) <= _NEAR_FILTER
        peaks = np.where(near, shares[:, FOLDS:], -np.inf).argmax(-1)
        curves = self._at_every_lag(shares)
        return UniqueScores(
            **vars(self.statistic(forms.matched, forms.spread_kept)),
            curve=curves[:, -1],
            fold_curve=curves[:, :FOLDS],
            gain=np.take_along_axis(shares[:, :FOLDS], peaks[:, :FOLDS, None], axis=2).mean((1, 2)),
            lag=np.where(shares[:, -1].any(1), lags[peaks[:, -1]], np.nan),
        )

    def _pairs(self, forms: Tensor) -> Tensor:
        by_place = forms.flatten(-2)
        return by_place.gather(-1, self._pair_places.expand(*by_place.shape[:-1], -1))

    def _at_every_lag(self, curves: np.ndarray) -> np.ndarray:
        known, wanted = self._filters.curve_lags, self._filters.lags
        if np.array_equal(known, wanted):
            return curves
        if len(known) == 1:
            return curves.repeat(len(wanted), axis=-1)
        return CubicSpline(known, curves, axis=-1)(wanted.clip(max=known[-1])).astype(np.float32)
