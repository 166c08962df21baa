"""A batch of responses as each fold sees it. The training part is four fifths of the batch, so it is never copied."""

from collections.abc import Sequence
from functools import cached_property

from torch import Tensor

from unshallow.encoding.inputs import sum_of_squares
from unshallow.numerics.folds import training_products
from unshallow.numerics.products import product
from unshallow.numerics.ridge import Split


class SharedSums:
    """Sums over all events of responses (event, channel, lag), from which each of the `splits` takes its own."""

    def __init__(self, responses: Tensor, splits: Sequence[Split]) -> None:
        self.responses, self.splits = responses, splits
        self.targets = responses.flatten(1)

    def by_fold(self) -> list["FoldResponses"]:
        return [FoldResponses(self, number) for number in range(len(self.splits))]

    @cached_property
    def squares(self) -> Tensor:
        return sum_of_squares(self.targets)

    @cached_property
    def products(self) -> list[Tensor]:
        folds = [split.fold for split in self.splits]
        return training_products(self.splits[0].features.values, self.targets, folds)


class FoldResponses:
    """One fold's view. Unless said otherwise, y is its training responses (event, target) without the covariates."""

    def __init__(self, shared: SharedSums, number: int) -> None:
        self._shared, self._number = shared, number
        self._split = shared.splits[number]
        self.whole = shared.responses
        """(event, channel, lag), at all events."""

    def train_at(self, lags: Tensor) -> Tensor:
        """(training event, channel): each channel at its own lag."""
        at_own_lag = self.whole.take_along_dim(lags[None, :, None], dim=2)
        return self._split.train_part(at_own_lag[..., 0])

    @cached_property
    def train_squares(self) -> Tensor:
        """`y'y` (target,)."""
        left_out = sum_of_squares(self._shared.targets[self._split.fold.left_out])
        return self._shared.squares - left_out - sum_of_squares(self._covariate_weights)

    @cached_property
    def train_products(self) -> Tensor:
        """`X_train' y` (dim, channel, lag)."""
        of_covariates = product(self._split.covariate_loadings, self._covariate_weights)
        products = self._shared.products[self._number] - of_covariates
        return products.unflatten(1, self.whole.shape[1:])

    @cached_property
    def _covariate_weights(self) -> Tensor:
        return self._split.fold.times_train(self._split.train_basis.T, self._shared.targets)
