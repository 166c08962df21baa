"""Refitting the paper's ridge model after a shuffle of the embedding's rows, at the penalties already chosen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import Design
from unshallow.encoding.inputs import folds_of, sum_of_squares
from unshallow.numerics.devices import at_a_time
from unshallow.numerics.folds import Fold, training_products
from unshallow.numerics.products import gram_of, kernel_of, product, solve_factored
from unshallow.numerics.ridge import ridge_factor

_ROUNDING = 1e-6  # of a column's sum of squares; added to its penalty, so that rounding cannot outweigh a tiny one

Refit = Callable[[Tensor], Tensor]  # an order of the embedding's rows -> r (fold, target)


def unit_columns(values: Tensor) -> Tensor:
    """Centred, and of length 1."""
    centred = values - values.mean(0)
    return centred / sum_of_squares(centred).sqrt().clamp_min(1e-30)


def pearson(predicted: Tensor, unit_observed: Tensor) -> Tensor:
    """For predictions that are already centred."""
    return (predicted * unit_observed).sum(0) / sum_of_squares(predicted).sqrt().clamp_min(1e-30)


def refitter(embedding: Tensor, rates: Tensor, responses: Tensor, design: Design, penalties: Tensor) -> Refit:
    """`embedding` and the word `rates` are (event, column) in float64, and `penalties` are (fold, target)."""
    chosen = penalties.cpu().numpy()
    folds = [_FoldTargets.of(fold, responses, own) for fold, own in zip(folds_of(design), chosen, strict=True)]
    is_wide = embedding.shape[1] + rates.shape[1] > design.training.sum(1).min() / 2
    return (_KernelRefit if is_wide else _GramRefit)(embedding, rates, responses, folds)


@dataclass(frozen=True)
class _Group:
    """The targets that have one penalty in one fold."""

    penalty: float
    targets: Tensor
    observed: Tensor  # (test event, target), as `unit_columns`


@dataclass(frozen=True)
class _FoldTargets:
    fold: Fold
    groups: list[_Group]

    @classmethod
    def of(cls, fold: Fold, responses: Tensor, penalties: np.ndarray) -> "_FoldTargets":
        groups = []
        for penalty in np.unique(penalties).tolist():
            targets = torch.as_tensor(np.flatnonzero(penalties == penalty), device=responses.device)
            groups.append(_Group(penalty, targets, unit_columns(responses[fold.test, targets])))
        return cls(fold, groups)


class _GramRefit:
    """For few columns: a Cholesky factor of the training part's Gram matrix for each penalty.

    Ridge is the same along any axes. Along the embedding's principal axes, that matrix is nearly diagonal under any
    shuffle, so float32 factorises it accurately.
    """

    def __init__(self, embedding: Tensor, rates: Tensor, responses: Tensor, folds: list[_FoldTargets]) -> None:
        _, axes = torch.linalg.eigh(gram_of(embedding))
        self._embedding = (embedding @ axes).float().to(responses.device)
        self._rates = rates.float().to(responses.device)
        self._responses, self._folds = responses, folds
        self._means = [own.fold.train(responses).mean(0) for own in folds]
        self._penalties = [responses.new_tensor([group.penalty for group in own.groups]) for own in folds]

    def __call__(self, order: Tensor) -> Tensor:
        columns = torch.cat([self._embedding[order.to(self._embedding.device)], self._rates], dim=1)
        folds = [own.fold for own in self._folds]
        grams = training_products(columns, columns, folds)
        crosses = training_products(columns, self._responses, folds)
        floor = _ROUNDING * sum_of_squares(columns)
        scores = columns.new_empty(len(folds), self._responses.shape[1])
        for number, (fold, gram, cross) in enumerate(zip(folds, grams, crosses, strict=True)):
            train_count = len(columns) - len(columns[fold.left_out])
            total = columns.sum(0) - columns[fold.left_out].sum(0)
            gram.addr_(total, total, alpha=-1 / train_count)  # the intercept
            cross.addr_(total, self._means[number], alpha=-1)
            test = columns[fold.test] - columns[fold.test].mean(0)
            factors = _penalised_factors(gram, self._penalties[number][:, None] + floor)
            for group, lower in zip(self._folds[number].groups, factors, strict=True):
                predicted = _ridge_prediction(test, lower, cross.index_select(1, group.targets))
                scores[number, group.targets] = pearson(predicted, group.observed)
        return scores


def _penalised_factors(gram: Tensor, ridges: Tensor) -> Iterator[Tensor]:
    """The Cholesky factor of `gram + diag(ridge)` for each row of `ridges`."""
    for some in ridges.split(at_a_time(gram.device, 2 * gram.numel())):
        squares = gram.repeat(len(some), 1, 1)
        squares.diagonal(dim1=1, dim2=2).add_(some)
        yield from torch.linalg.cholesky(squares)


def _ridge_prediction(test: Tensor, lower: Tensor, cross: Tensor) -> Tensor:
    """`test inv(L L') cross`, solving for whichever side is smaller."""
    if cross.shape[1] > len(test):
        return product(solve_factored(lower, test.T).T, cross)
    return product(test, solve_factored(lower, cross))


class _KernelRefit:
    """For many columns. Shuffling rows only permutes `inv(X X' + penalty)`, so that is inverted once.

    The unshuffled columns join it by Woodbury's identity, giving M. The rows O left out are then
    predicted from the training rows T by `-inv(M_OO) M_OT y_T`.
    """

    def __init__(self, embedding: Tensor, rates: Tensor, responses: Tensor, folds: list[_FoldTargets]) -> None:
        self._responses, self._folds = responses, folds
        self._unshuffled = torch.cat([rates, rates.new_ones(len(rates), 1)], dim=1)
        self._is_penalised = torch.diag(rates.new_tensor([1.0] * rates.shape[1] + [0.0]))
        kernel = kernel_of(embedding)
        self._inverses = {}
        for penalty in {group.penalty for own in folds for group in own.groups}:
            inverse = torch.cholesky_inverse(ridge_factor(kernel / penalty, 1.0)).contiguous()
            self._inverses[penalty] = inverse.float() if penalty >= 0.1 * embedding.shape[1] else inverse

    def __call__(self, order: Tensor) -> Tensor:
        # In the unshuffled embedding's order, so that the inverses themselves need not be permuted.
        moved = torch.empty_like(self._unshuffled).index_copy_(0, order, self._unshuffled)
        scores = self._responses.new_empty(len(self._folds), self._responses.shape[1])
        for penalty, inverse in self._inverses.items():
            own_moved = moved.to(inverse)
            reach = inverse @ own_moved
            prior = penalty * self._is_penalised.to(inverse)
            update = torch.linalg.solve(own_moved.T @ reach + prior, reach.T)
            for number, own in enumerate(self._folds):
                for group in (group for group in own.groups if group.penalty == penalty):
                    left_out = order[own.fold.left_out]
                    rows = torch.addmm(inverse[left_out], reach[left_out], update, alpha=-1)
                    predicted = self._predicted(rows.index_select(1, order), own.fold, group.targets)
                    scores[number, group.targets] = pearson(predicted, group.observed)
        return scores

    def _predicted(self, rows: Tensor, fold: Fold, targets: Tensor) -> Tensor:
        """The centred predictions of the test part, from M's rows O."""
        tested = slice(fold.test.start - fold.left_out.start, fold.test.stop - fold.left_out.start)
        left = -torch.linalg.inv(rows[:, fold.left_out])[tested]
        left -= left.mean(0)
        right = fold.train(rows.T).T
        responses = fold.train(self._responses.index_select(1, targets))
        if len(targets) > len(responses) or rows.dtype == torch.float64:
            return product(product(left, right).float().to(responses.device), responses)
        return product(left.to(responses.device), product(right.to(responses.device), responses))
