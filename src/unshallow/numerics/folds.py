"""Folds of consecutive events, and sums of products over their parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from unshallow.numerics.products import product


@dataclass(frozen=True)
class Fold:
    """The `test` rows, and those `left_out` of training: the same rows, with a gap to either side."""

    test: slice
    left_out: slice

    @property
    def gaps(self) -> list[slice]:
        both = [slice(self.left_out.start, self.test.start), slice(self.test.stop, self.left_out.stop)]
        return [gap for gap in both if gap.stop > gap.start]

    def train(self, values: Tensor) -> Tensor:
        """A copy of the training rows."""
        return torch.cat([values[: self.left_out.start], values[self.left_out.stop :]])

    def times_train(self, matrix: Tensor, values: Tensor) -> Tensor:
        """`matrix @ train(values)`. For a matrix of few rows, the copy would take longer than the product."""
        if 2 * len(matrix) > values.shape[1]:
            return product(matrix, self.train(values))
        start, stop = self.left_out.start, self.left_out.stop
        return product(matrix[:, :start], values[:start]).add_(product(matrix[:, start:], values[stop:]))


def training_products(left: Tensor, right: Tensor, folds: Sequence[Fold]) -> list[Tensor]:
    """Each fold's `left' right` over its training rows, in one pass: the whole sum, less what the fold leaves out."""
    tests = [product(left[fold.test].T, right[fold.test]) for fold in folds]
    whole = tests[0].clone()
    for test in tests[1:]:
        whole += test
    trains = []
    for fold, test in zip(folds, tests, strict=True):
        train = torch.sub(whole, test, out=test)
        for gap in fold.gaps:
            train.addmm_(left[gap].T, right[gap], alpha=-1)
        trains.append(train)
    return trains
