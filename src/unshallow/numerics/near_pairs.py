"""The pairs of events that are too near to vouch for each other, and ridge fits that leave them out."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from unshallow.numerics.products import product
from unshallow.numerics.ridge import project_out, ridge_factor


@dataclass(frozen=True)
class Tile:
    """One block's rows of an (event, event) matrix, the columns near any of them, and which pairs are near."""

    rows: slice
    columns: slice
    near: Tensor

    @property
    def own(self) -> slice:
        """The block's own events among the columns."""
        return slice(self.rows.start - self.columns.start, self.rows.stop - self.columns.start)

    @property
    def before(self) -> slice:
        """The events of earlier blocks that are near any of this one's."""
        return slice(self.columns.start, self.rows.start)

    @property
    def near_before(self) -> Tensor:
        """(event `before`, own event): 1 for a near pair, and else 0."""
        return self.near[:, : self.own.start].T


class NearPairs:
    """The pairs of events that share a block, or are at most `gap` apart on the `clock`. Both never decrease.

    A matrix that is zero at all other pairs is held as one flat vector of its tiles' entries.
    """

    def __init__(self, block: np.ndarray, clock: np.ndarray, gap: float, device: torch.device) -> None:
        edges = np.flatnonzero(np.diff(block, prepend=-1, append=-1))
        self.tile_of_event = torch.as_tensor(np.unique(block, return_inverse=True)[1], device=device)
        self.starts = torch.as_tensor(edges[:-1], device=device)
        self._events = torch.arange(len(block), device=device)
        self.tiles = []
        for start, stop in pairwise(edges.tolist()):
            first = int(np.searchsorted(clock, clock[start] - gap))
            last = int(np.searchsorted(clock, clock[stop - 1] + gap, side="right"))
            rows, columns = slice(start, stop), slice(first, last)
            near = (np.abs(clock[rows, None] - clock[columns]) <= gap) | (block[columns] == block[start])
            self.tiles.append(Tile(rows, columns, torch.as_tensor(near, dtype=torch.float32, device=device)))

    def block_sums(self, values: Tensor, blocks: int) -> Tensor:
        """(block, column) from `values` (event, column), whose events are those of the first `blocks`."""
        # This sums runs of rows faster than `index_add_`, and on a GPU always in the same order.
        return torch.nn.functional.embedding_bag(self._events[: len(values)], values, self.starts[:blocks], mode="sum")

    def of(self, matrix: Tensor) -> Tensor:
        """The near pairs' entries of a matrix."""
        return torch.cat([(matrix[tile.rows, tile.columns] * tile.near).flatten() for tile in self.tiles])

    def of_product(self, left: Tensor, right: Tensor) -> Tensor:
        """The near pairs' entries of `left @ right`."""
        tiles = [product(left[tile.rows], right[:, tile.columns]) * tile.near for tile in self.tiles]
        return torch.cat([entries.flatten() for entries in tiles])

    def times(self, entries: Tensor, matrix: Tensor, out: Tensor | None = None) -> Tensor:
        """`D @ matrix`, where D has these entries at the near pairs."""
        pieces = entries.split([tile.near.numel() for tile in self.tiles])
        if out is None:
            out = matrix.new_empty(matrix.shape)
        for tile, piece in zip(self.tiles, pieces, strict=True):
            out[tile.rows] = product(piece.view(tile.near.shape), matrix[tile.columns])
        return out


class HeldOutRidge:
    """Each block's ridge prediction, fitted without it and the events near it. The hat matrix is `scores scores'`.

    The error of rows I, when they are left out, is `inv(1 - hat_II)` times their residuals from the whole fit.
    """

    def __init__(self, scores: Tensor, near: NearPairs) -> None:
        self.scores, self._near = scores, near
        sizes = [tile.near.shape[1] for tile in near.tiles]
        hats = scores.new_zeros(len(sizes), max(sizes), max(sizes))  # padded, so that one call inverts them all
        for hat, tile, size in zip(hats, near.tiles, sizes, strict=True):
            hat[:size, :size] = product(scores[tile.columns], scores[tile.columns].T)
        inverses = torch.cholesky_inverse(ridge_factor(-hats, 1.0 + 1e-4))
        own_rows = zip(inverses, near.tiles, sizes, strict=True)
        self._inverses = torch.cat([inverse[tile.own, :size].flatten() for inverse, tile, size in own_rows])

    def __call__(self, responses: Tensor) -> Tensor:
        """Predictions of responses (event, target)."""
        return responses - self._near.times(self._inverses, project_out(self.scores, responses))
