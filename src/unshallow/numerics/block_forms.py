"""A statistic `y'Ay`, cut into the terms of each two blocks of events.

With a sign s for each block, the statistic is `s'Qs`, where `Q[a, b] = y_a' A_ab y_b` is the block form. A is
symmetric and zero for near pairs, so only the forms of a block with earlier blocks are kept.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from unshallow.numerics.devices import at_a_time
from unshallow.numerics.near_pairs import NearPairs, Tile
from unshallow.numerics.products import product


def _column_slices(responses: Tensor, numbers_each: int) -> Sequence[Tensor]:
    """In multiples of 64 columns, which products are fastest on."""
    return responses.split(max(1, at_a_time(responses.device, numbers_each) // 64) * 64, dim=1)


class DenseWeights:
    """A itself. `with_earlier` gives a block's weights (earlier event, own event); the near ones are dropped."""

    def __init__(self, near: NearPairs, with_earlier: Callable[[Tile], Tensor]) -> None:
        self._near = near
        self._earlier = []
        for tile in near.tiles:
            weights = with_earlier(tile)
            weights[tile.before] *= 1 - tile.near_before
            self._earlier.append(weights.contiguous())

    def forms(self, responses: Tensor) -> Tensor:
        """Q (target, block, earlier block) of responses (event, target)."""
        forms = [self._forms(columns.contiguous()) for columns in _column_slices(responses, len(responses))]
        return torch.cat(forms, dim=2).permute(2, 0, 1)

    def _forms(self, responses: Tensor) -> Tensor:
        tiles = self._near.tiles
        forms = responses.new_zeros(len(tiles), len(tiles), responses.shape[1])
        for block in range(1, len(tiles)):
            rows = tiles[block].rows
            terms = product(self._earlier[block], responses[rows])
            terms *= responses[: rows.start]
            forms[block, :block] = self._near.block_sums(terms, block)
        return forms

    def spread_kept(self, covariates: Tensor) -> float:
        """The flipped residuals' spread over the true one, since fitting the covariates takes some noise away.

        It is `sqrt(trace(ABAB) / trace(AA))`, where B holds the diagonal blocks of the covariates' projection.
        """
        tiles = self._near.tiles
        # Blocks of one size, by padding with zeros, so that one product serves all earlier blocks.
        sizes = [tile.rows.stop - tile.rows.start for tile in tiles]
        places = torch.arange(len(covariates), device=covariates.device) - self._near.starts[self._near.tile_of_event]

        def by_block(values: Tensor, blocks: int) -> Tensor:
            padded = values.new_zeros(blocks, max(sizes), values.shape[1])
            padded[self._near.tile_of_event[: len(values)], places[: len(values)]] = values
            return padded

        own = by_block(covariates, len(tiles))
        leverages = own @ own.mT
        whole = kept = covariates.new_zeros(())
        for number, size in enumerate(sizes):
            weights = by_block(self._earlier[number], number)
            from_left = weights - leverages[:number] @ weights
            from_right = weights - weights @ leverages[number, :size, :size]
            whole = whole + weights.square().sum()
            kept = kept + (from_left * from_right).sum()
        return float(torch.where(whole > 0, kept / whole, 1.0).sqrt())


@dataclass(frozen=True)
class Factors:
    """The matrix `F F' + C E' + E C'`. The `columns` (event, column) are F, C and E, the last two `paired` wide."""

    columns: Tensor
    paired: int = 0

    def partners(self, values: Tensor) -> Tensor:
        """`values` (..., column) with C's and E's columns exchanged, so that the matrix is `columns partners'`."""
        own, first, second = self._parts(values)
        return torch.cat([own, second, first], dim=-1)

    def between(self, rows: slice, others: slice) -> Tensor:
        return product(self.columns[rows], self.partners(self.columns[others]).T)

    def forms(self, responses: Tensor, blocks: Sequence[slice]) -> Tensor:
        """(target, block, block) of responses (event, target), from each block's projection on the columns."""
        forms = []
        for some in _column_slices(responses, len(blocks) * self.columns.shape[1]):
            projections = some.new_empty(some.shape[1], len(blocks), self.columns.shape[1])
            for number, rows in enumerate(blocks):
                projections[:, number] = product(some[rows].T, self.columns[rows])
            own, first, second = self._parts(projections)
            crossed = first @ second.mT
            forms.append(torch.baddbmm(crossed + crossed.mT, own, own.mT))
        return torch.cat(forms)

    def _parts(self, values: Tensor) -> Sequence[Tensor]:
        return values.split([values.shape[-1] - 2 * self.paired, self.paired, self.paired], dim=-1)


class FactoredWeights:
    """A as `Factors` less their near pairs. With few columns, its forms cost less than those of `DenseWeights`."""

    def __init__(self, near: NearPairs, factors: Factors) -> None:
        self._near, self._factors = near, factors
        self._dropped = [factors.between(tile.before, tile.rows) * tile.near_before for tile in near.tiles]

    def forms(self, responses: Tensor) -> Tensor:
        """Q (target, block, earlier block) of responses (event, target)."""
        tiles = self._near.tiles
        dropped = responses.new_zeros(len(tiles), len(tiles), responses.shape[1])
        for row, tile, weights in zip(dropped, tiles, self._dropped, strict=True):
            terms = product(weights, responses[tile.rows]).mul_(responses[tile.before])
            row.index_add_(0, self._near.tile_of_event[tile.before], terms)
        forms = self._factors.forms(responses, [tile.rows for tile in tiles])
        return forms.sub_(dropped.permute(2, 0, 1)).tril_(-1)
