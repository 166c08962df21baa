"""An encoding model with weights, to be trained on some stories and tested on others."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
import torch
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from unshallow.errors import listing, refuse_past, suggest
from unshallow.estimators import arrays, rows
from unshallow.estimators.arrays import EstimatorError
from unshallow.numerics.banded import Penalties, banded_weights, choose_penalties
from unshallow.numerics.devices import Device, choose_device, precise

MAX_SPACES = 16
MAX_SYSTEM = 20_000  # events or features, whichever are fewer
MAX_WEIGHTS = 2_000_000_000
_WORDS_BEFORE = 8


class EncodingModel(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ridge regression with a penalty for each feature space and each target.

    For each target it minimises ``|y - b - sum_s X_s w_s|**2 + sum_s penalty_s * |w_s|**2``. It gives weights and
    predictions. It holds nothing constant and tests nothing, for which there is `encode`.

    Parameters
    ----------
    penalty : float, or mapping of str to float, optional
        A fixed penalty, or one for each space. By default each target has its own for each space, chosen by the
        squared error on held-out folds.
    standardise : bool
        Penalise the features as if each had unit variance. The weights are in the features' own units either way.
    folds : int
        How many folds choose the penalties.
    device : str or torch.device
        "auto", "cpu", "cuda" or "cuda:1".

    Attributes
    ----------
    coef_ : array, (channel, feature) or (channel, lag, feature)
        The weights, with the spaces' features in turn. The leading axes are those of one event's responses.
    intercept_ : array, (channel,) or (channel, lag)
    penalty_ : array, (channel, space) or (channel, lag, space)
        Infinite where a space was left out.
    spaces_ : dict of str to slice
        Each space's place in the last axis of `coef_`.

    Examples
    --------
    >>> model = us.EncodingModel().fit({"syntax": syntax, "meaning": meaning}, epochs)
    >>> r = model.correlation(other_features, other_epochs)
    >>> model.coef_[..., model.spaces_["syntax"]]
    """

    def __init__(
        self,
        penalty: float | Mapping[str, float] | None = None,
        *,
        standardise: bool = True,
        folds: int = 5,
        device: Device = "auto",
    ) -> None:
        self.penalty, self.standardise, self.folds, self.device = penalty, standardise, folds, device

    def fit(self, X: rows.Features, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the penalties and fit the weights.

        Parameters
        ----------
        X : array, (event, feature), or mapping of str to array, or xarray.DataArray
            One space, several by name, or the levels that `Maps.embed` gives, less "full". For responses that know
            their words, a space may have a row for each word, or be a list with an array for each run.
        y : array, (event,), (event, channel) or (event, channel, lag)
            Plain, or from `word_epochs`, `story_volumes` or `word_responses`. All runs share one intercept.
        groups : array, (event,), optional
            Labels, such as each event's story, that the folds keep whole. By default they are the responses' own
            stories, and within one story the folds are contiguous.

        Returns
        -------
        EncodingModel
            The model itself.

        Examples
        --------
        >>> model.fit({"meaning": [first, second]}, xarray.concat([first_epochs, second_epochs], "event"))
        """
        arrays.require_folds(self.folds)
        spaces = self._spaces(X, y, reset=True)
        responses = rows.response_array(y)
        events = self._event_count(spaces, len(responses))
        if events < self.folds:
            raise EstimatorError(f"{events} sample(s) are too few for {self.folds} folds.")
        targets = responses.reshape(events, -1)
        ends = np.cumsum([values.shape[1] for values in spaces.values()]).tolist()
        refuse_past(MAX_SPACES, len(spaces), "feature spaces")
        refuse_past(MAX_SYSTEM, min(events, ends[-1]), "events and features, whichever are fewer")
        refuse_past(MAX_WEIGHTS, ends[-1] * targets.shape[1], "features × targets")

        device = precise(choose_device(self.device))
        spreads = [arrays.spread_of(values, self.standardise) for values in spaces.values()]
        scaled = [
            arrays.as_tensor(values / spread).to(device)
            for values, spread in zip(spaces.values(), spreads, strict=True)
        ]
        observed = arrays.as_tensor(targets).to(device, torch.float64)
        if self.penalty is None:
            folds = rows.fold_numbers(events, self.folds, groups, rows.runs_of(y))
            penalties = choose_penalties(scaled, observed, torch.tensor(folds, device=device))
        else:
            penalties = self._fixed_penalties(list(spaces), observed)
        weights = banded_weights(scaled, observed, penalties).cpu().numpy().T / np.concatenate(spreads)

        shape = responses.shape[1:]
        means = np.concatenate([values.mean(0, dtype=float) for values in spaces.values()])
        self.coef_ = weights.reshape(*shape, -1)
        self.intercept_ = responses.mean(0, dtype=float) - self.coef_ @ means
        self.penalty_ = penalties.by_space().cpu().numpy().reshape(*shape, -1)
        self.spaces_ = dict(zip(spaces, map(slice, [0, *ends], ends), strict=False))
        self.n_features_in_ = ends[-1]
        self._labels = _labels_of(y)
        return self

    def predict(self, X: rows.Features, like: xr.DataArray | None = None) -> np.ndarray:
        """The responses that these features should evoke.

        Parameters
        ----------
        X : array, mapping of str to array, or xarray.DataArray
            The same spaces as in `fit`.
        like : xarray.DataArray, optional
            Responses that know their words. Features with a row for each word are carried onto their events,
            such as a scan's volumes.

        Returns
        -------
        array, (event, channel) or (event, channel, lag)
            With the axes of the responses in `fit`.

        Examples
        --------
        >>> predicted = model.predict(other_features, like=other_volumes)
        """
        check_is_fitted(self)
        spaces = self._spaces(X, like, reset=False)
        self._event_count(spaces, None)
        for name, place in self.spaces_.items():
            if spaces[name].shape[1] != place.stop - place.start:
                raise EstimatorError(
                    f"{name!r} has {spaces[name].shape[1]} features, where the model has {place.stop - place.start}."
                )
        features = np.hstack([spaces[name] for name in self.spaces_])
        return np.tensordot(features, self.coef_, (1, -1)) + self.intercept_

    def score(self, X: rows.Features, y: ArrayLike) -> float:
        """R², averaged over the targets.

        Parameters
        ----------
        X, y
            As in `fit`.

        Returns
        -------
        float

        Examples
        --------
        >>> model.score(other_features, other_responses)
        """
        predicted, observed = self._predicted_and_observed(X, y)
        return float(r2_score(observed.reshape(len(observed), -1), predicted.reshape(len(observed), -1)))

    def correlation(self, X: rows.Features, y: ArrayLike) -> np.ndarray:
        """Pearson's r between the predictions and the responses.

        Parameters
        ----------
        X, y
            As in `fit`.

        Returns
        -------
        array, (channel,) or (channel, lag)

        Examples
        --------
        >>> r = model.correlation(other_features, other_responses)
        """
        return arrays.correlations(*self._predicted_and_observed(X, y))

    def top_words(
        self, X: rows.Features, words: Sequence[str], channel: int | str = 0, count: int = 10
    ) -> pd.DataFrame:
        """For each space, the words that raise a channel's predicted response most, and those that lower it most.

        Parameters
        ----------
        X : array, mapping of str to array, or xarray.DataArray
            The same spaces as in `fit`, with a row for each of `words`. They need not be the training words.
        words : list of str
            In text order.
        channel : int or str
            A channel's position, or its name where the responses had names.
        count : int
            How many words of each direction.

        Returns
        -------
        pandas.DataFrame
            `level`, `direction`, `word`, the words `before` it, its `row`, and its `effect` in the responses' units,
            from the mean over `words`. Where there are lags, `lag` is that at which the space's effects vary most.
            Over fMRI delays, the effects are summed.

        Examples
        --------
        >>> model.top_words(features, words.word, channel="LGA12")
        """
        check_is_fitted(self)
        words = [str(word) for word in words]
        spaces = self._spaces(X, None, reset=False)
        self._event_count(spaces, len(words))
        weights = self._channel_weights(channel)
        lags = self._labels.get("lag", range(len(weights)))
        found = []
        for name, place in self.spaces_.items():
            values, own = spaces[name], weights[:, place]
            if own.shape[1] % values.shape[1]:
                raise EstimatorError(f"{name!r} has {values.shape[1]} features, where the model has {own.shape[1]}.")
            over_delays = own.reshape(len(own), -1, values.shape[1]).sum(1)
            by_lag = (values - values.mean(0)) @ over_delays.T
            lag = by_lag.var(0).argmax()
            effects = by_lag[:, lag]
            for direction, sign in (("raises", 1), ("lowers", -1)):
                strongest = np.argsort(-sign * effects, kind="stable")[:count]
                for row in strongest[sign * effects[strongest] > 0]:
                    before = " ".join(words[max(row - _WORDS_BEFORE, 0) : row])
                    found.append((name, direction, words[row], before, row, lags[lag], effects[row]))
        return pd.DataFrame(found, columns=["level", "direction", "word", "before", "row", "lag", "effect"])

    def _spaces(self, X: rows.Features, responses: object, reset: bool) -> dict[str, np.ndarray]:
        named, runs = rows.named_spaces(X), rows.runs_of(responses)
        if named is None and not runs and (reset or not self._labels):
            with arrays.checking("the features"):
                X = validate_data(self, X, reset=reset, dtype=arrays.FLOATS)
        if named is None:
            named = {rows.ONLY_SPACE: X}
        if not reset and set(named) != set(self.spaces_):
            raise EstimatorError(f"got the spaces {listing(named)}, where the model has {listing(self.spaces_)}.")
        return {name: rows.on_events(name, values, runs) for name, values in named.items()}

    @staticmethod
    def _event_count(spaces: Mapping[str, np.ndarray], expected: int | None) -> int:
        expected = expected or len(next(iter(spaces.values())))
        for name, values in spaces.items():
            if len(values) != expected:
                raise EstimatorError(f"{name!r} has {len(values):,} rows, where {expected:,} are needed.")
        return expected

    def _fixed_penalties(self, names: list[str], responses: torch.Tensor) -> Penalties:
        given = self.penalty if isinstance(self.penalty, Mapping) else dict.fromkeys(names, self.penalty)
        if set(given) != set(names):
            raise EstimatorError(f"penalty names {listing(given)}, but the spaces are {listing(names)}.")
        shares = [1 / arrays.require_penalty(given[name]) for name in names]
        strength = responses.new_ones(responses.shape[1])
        return Penalties(responses.new_tensor([shares]), torch.zeros_like(strength, dtype=torch.long), strength)

    def _predicted_and_observed(self, X: rows.Features, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        predicted = self.predict(X, y if isinstance(y, xr.DataArray) else None)
        for axis, labels in _labels_of(y).items():
            if labels != self._labels.get(axis, labels):
                raise EstimatorError(f"the responses' {axis}s are not those of the model, in the same order.")
        observed = rows.response_array(y)
        arrays.require_shape(predicted, observed)
        return predicted, observed

    def _channel_weights(self, channel: int | str) -> np.ndarray:
        """(lag, feature)."""
        by_channel = np.atleast_2d(self.coef_)
        names = self._labels.get("channel", [])
        if isinstance(channel, str):
            if channel not in names:
                raise EstimatorError(f"there is no channel {channel!r}. {suggest(channel, names or ['a position'])}")
            channel = names.index(channel)
        if not 0 <= channel < len(by_channel):
            raise EstimatorError(f"channel must be from 0 to {len(by_channel) - 1}; got {channel}.")
        return np.atleast_2d(by_channel[channel])


def _labels_of(responses: object) -> dict[str, list]:
    if not isinstance(responses, xr.DataArray):
        return {}
    return {axis: responses[axis].values.tolist() for axis in ("channel", "lag") if axis in responses.indexes}
