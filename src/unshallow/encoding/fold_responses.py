"""A batch of responses as each fold sees it. The training part is four fifths of the batch, so it is never copied."""

from collections.abc import Sequence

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
        self.squares = sum_of_squares(self.targets)
        self._products: list[Tensor] | None = None  # Python 3.11's cached_property would let only one thread work

    def products(self) -> list[Tensor]:
        """Each fold's `training_products` with the features."""
        if self._products is None:
            folds = [split.fold for split in self.splits]
            self._products = training_products(self.splits[0].features.values, self.targets, folds)
        return self._products


class FoldResponses:
    """One fold's view of the `whole` responses. Below, y is its training part without the covariates."""

    def __init__(self, shared: SharedSums, number: int) -> None:
        self.whole = shared.responses
        self._shared, self._number, self._split = shared, number, shared.splits[number]
        self._covariate_weights = self._split.fold.times_train(self._split.train_basis.T, shared.targets)
        self._products: Tensor | None = None

    def train_at(self, lags: Tensor) -> Tensor:
        """y (training event, channel), with each channel at its own lag."""
        at_own_lag = self.whole.take_along_dim(lags[None, :, None], dim=2)
        return self._split.train_part(at_own_lag[..., 0])

    def train_squares(self) -> Tensor:
        """`y'y` (target,)."""
        left_out = sum_of_squares(self._shared.targets[self._split.fold.left_out])
        return self._shared.squares - left_out - sum_of_squares(self._covariate_weights)

    def train_products(self) -> Tensor:
        """`X_train' y` (dim, channel, lag)."""
        if self._products is None:
            of_covariates = product(self._split.covariate_loadings, self._covariate_weights)
            self._products = self._shared.products()[self._number] - of_covariates
        return self._products.unflatten(1, self.whole.shape[1:])
