"""Held-out r under block sign flips, as quadratic forms in the signs.

Cross-validated ridge is linear in the response. With signs s on the blocks of y, each sum in
`r = y'Ay / sqrt(y'A'Ay * y'Ty)` is `s'Qs` for a small matrix Q. So one pass over the responses
gives every surrogate, refit included.
"""

import torch
from torch import Tensor

_TARGETS = 128  # at a time on a CPU, so that a fold's intermediate stays near the cache


class Blocks:
    """Consecutive events cut into blocks, and laid out as (block, place), padded with zeros."""

    def __init__(self, labels: Tensor, count: int) -> None:
        self.sizes = sizes = torch.bincount(labels, minlength=count)
        self.count, self.longest = count, int(sizes.max())
        self._places = labels * self.longest + torch.arange(len(labels)).to(labels) - (sizes.cumsum(0) - sizes)[labels]

    def spread(self, *parts: tuple[Tensor | slice, Tensor]) -> Tensor:
        """(block, place, column) from pairs of events and their rows."""
        like = parts[0][1]
        spread = like.new_zeros(self.count * self.longest, like.shape[1])
        for events, rows in parts:
            spread[self._places[events]] = rows
        return spread.view(self.count, self.longest, -1)


class FoldOperator:
    """One fold's prediction `Q F y`, laid out by block. Without a `basis`, Q is the identity."""

    def __init__(
        self, blocks: Blocks, tested: slice, train: Tensor, weights: Tensor, test: Tensor, basis: Tensor | None
    ) -> None:
        self._tested = tested
        rows = blocks.spread((train, weights.T), *([] if basis is None else [(test, basis)]))
        self._rows = torch.nn.functional.pad(rows, (0, -len(weights) % 16))  # aligned rows multiply a tenth faster
        self.nbytes = self._rows.nbytes
        sizes = blocks.sizes[tested]
        # Where the identity sends each place of a test block. Padding is zero, so it may go anywhere else.
        places = ((sizes.cumsum(0) - sizes)[:, None, None] + torch.arange(int(sizes.max())).to(sizes)) % len(weights)
        self._places = places if basis is None else None

    def products(self, responses: Tensor) -> Tensor:
        """(target, block, training block) from responses (block, place, target), with the test blocks' rows last.

        An entry is the inner product of two blocks' vectors: `F_b y_b` for training blocks, `Q_a' y_a` for test blocks.
        """
        blocks, _, targets = responses.shape
        first, stop = self._tested.start, self._tested.stop
        trained = blocks - (stop - first)
        products, vectors = responses.new_empty(targets, blocks, trained), responses.new_empty(0, 0)
        step = _TARGETS if responses.device.type == "cpu" else 32 * _TARGETS
        for start in range(0, targets, step):
            some = responses[..., start : start + step].mT
            if vectors.shape[1] != some.shape[1]:
                vectors = some.new_zeros(blocks, some.shape[1], self._rows.shape[2])
            torch.bmm(some[:first], self._rows[:first], out=vectors[:first])
            torch.bmm(some[stop:], self._rows[stop:], out=vectors[first:trained])
            if self._places is None:
                torch.bmm(some[first:stop], self._rows[first:stop], out=vectors[trained:])
            else:
                vectors[trained:].scatter_(2, self._places.expand(-1, some.shape[1], -1), some[first:stop])
            by_target = vectors.transpose(0, 1)
            torch.bmm(by_target, by_target[:, :trained].mT, out=products[start : start + step])
        return products


class SignedSums:
    """Evaluates `s'Qs` for many s, where Q is symmetric and zero outside `pattern`."""

    def __init__(self, signs: Tensor, pattern: Tensor) -> None:
        rows, columns = pattern.triu().nonzero().unbind(1)
        self._entries = rows * len(pattern) + columns
        self._pairs = (signs[:, rows] * signs[:, columns] * (2 - (rows == columns).to(signs))).T.contiguous()

    def __call__(self, forms: Tensor) -> Tensor:
        """(target, draw) from (target, block, block)."""
        return forms.flatten(1).index_select(1, self._entries) @ self._pairs


def correlation(product: Tensor, predicted: Tensor, observed: Tensor) -> Tensor:
    """r from its three sums; 0 where nothing varies."""
    spread = predicted * observed
    return torch.where(spread > 0, product * spread.rsqrt(), 0.0).clamp_(-1, 1)
