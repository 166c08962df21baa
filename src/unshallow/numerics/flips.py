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
        sizes = torch.bincount(labels, minlength=count)
        self.count, self.longest = count, int(sizes.max())
        self._places = labels * self.longest + torch.arange(len(labels)).to(labels) - (sizes.cumsum(0) - sizes)[labels]

    def spread(self, *parts: tuple[Tensor | slice, Tensor]) -> Tensor:
        """(block, place, column) from pairs of events and their rows."""
        like = parts[0][1]
        spread = like.new_zeros(self.count * self.longest, like.shape[1])
        for events, rows in parts:
            spread[self._places[events]] = rows
        return spread.view(self.count, self.longest, -1)


def block_products(responses: Tensor, operator: Tensor) -> Tensor:
    """(target, block, block): inner products of the vectors `operator[b]' y_b`.

    `responses` is (block, place, target) and `operator` is (block, place, rank).
    """
    blocks, _, targets = responses.shape
    step = _TARGETS if responses.device.type == "cpu" else 32 * _TARGETS
    products = responses.new_empty(targets, blocks, blocks)
    for start in range(0, targets, step):
        vectors = torch.bmm(responses[..., start : start + step].mT, operator).transpose(0, 1)
        torch.bmm(vectors, vectors.mT, out=products[start : start + step])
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
