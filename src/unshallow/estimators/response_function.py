"""Temporal response functions of continuous features."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import add
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from unshallow.errors import refuse_past
from unshallow.estimators import arrays
from unshallow.estimators.arrays import EstimatorError
from unshallow.numerics import lagged
from unshallow.numerics.devices import Device, choose_device, precise

if TYPE_CHECKING:
    import mne

MAX_WEIGHTS = 10_000  # features × lags
_CANDIDATES = np.logspace(-6, 3, 19)  # times a lagged feature's mean sum of squares


class ResponseFunction(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A temporal response function: ridge regression of a signal on lagged copies of a stimulus.

    For each channel it minimises ``sum_t (y[t] - b - sum_lag x[t - lag] @ w[lag])**2 + penalty * |w|**2``.
    Before and after a run, the stimulus is taken to be at its mean.

    Parameters
    ----------
    tmin, tmax : float
        The first and last lag in seconds, both included. At a positive lag the signal follows the stimulus.
    sfreq : float
        The sampling rate of both the stimulus and the signal, in Hz.
    penalty : float, optional
        A fixed penalty. By default each channel has its own, chosen by the squared error on held-out stretches.
    standardise : bool
        Penalise the features as if each had unit variance. The weights are in the features' own units either way.
    folds : int
        How many contiguous stretches are held out in turn to choose the penalty.
    device : str or torch.device
        "auto", "cpu", "cuda" or "cuda:1".

    Attributes
    ----------
    coef_ : array, (channel, feature, lag)
        The weights, in the signal's units for one unit of the feature.
    intercept_ : array, (channel,)
    lags_ : array, (lag,)
        In seconds.
    penalty_ : array, (channel,)

    Examples
    --------
    >>> model = us.ResponseFunction(tmin=-0.1, tmax=0.6, sfreq=64).fit(stimulus, signal)
    >>> r = model.correlation(other_stimulus, other_signal)
    >>> model.to_evoked(raw.info)[0].plot()
    """

    def __init__(
        self,
        tmin: float,
        tmax: float,
        sfreq: float,
        *,
        penalty: float | None = None,
        standardise: bool = True,
        folds: int = 5,
        device: Device = "auto",
    ) -> None:
        self.tmin, self.tmax, self.sfreq = tmin, tmax, sfreq
        self.penalty, self.standardise, self.folds, self.device = penalty, standardise, folds, device

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the penalties and fit the weights.

        Parameters
        ----------
        X : array, (sample, feature), or a list of them
            The stimulus. In a list of runs, no lag reaches from one run into another.
        y : array, (sample, channel) or (sample,), or a list of them
            The signal, at the same moments.

        Returns
        -------
        ResponseFunction
            The model itself.

        Examples
        --------
        >>> model.fit([first_stimulus, second_stimulus], [first_signal, second_signal])
        """
        self._lags = self._lags_in_samples()
        stimuli, signals = self._checked_runs(X, y)
        refuse_past(MAX_WEIGHTS, self.n_features_in_ * len(self._lags), "features × lags")
        self._one_channel = signals[0].ndim == 1
        signals = [signal.reshape(len(signal), -1) for signal in signals]
        joined = np.concatenate(stimuli)
        self._stimulus_mean = joined.mean(0, dtype=float)
        self._signal_mean = np.sum([signal.sum(0, dtype=float) for signal in signals], axis=0) / len(joined)
        spread = arrays.spread_of(joined, self.standardise)

        scaled = [(stimulus - self._stimulus_mean) / spread for stimulus in stimuli]
        folds = self._fold_moments(scaled, signals, self.folds if self.penalty is None else 1)
        total = reduce(add, folds)
        if self.penalty is None:
            unit = float(total.gram.diagonal().mean()) or 1.0
            penalties = lagged.best_penalties(folds, total, total.gram.new_tensor(unit * _CANDIDATES))
        else:
            penalties = total.gram.new_full([len(self._signal_mean)], self.penalty)
        weights = lagged.ridge_weights(total, penalties).cpu().numpy()

        by_lag = weights.reshape(len(self._lags), self.n_features_in_, -1)[::-1]
        self.coef_ = by_lag.T / spread[:, None]
        self.intercept_ = self._signal_mean - self.coef_.sum(2) @ self._stimulus_mean
        self.penalty_ = penalties.cpu().numpy()
        self.lags_ = np.array(self._lags) / self.sfreq
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The signal that one run's stimulus should evoke.

        Parameters
        ----------
        X : array, (sample, feature)

        Returns
        -------
        array, (sample, channel), or (sample,) if the signal was

        Examples
        --------
        >>> residual = signal - model.predict(stimulus)
        """
        check_is_fitted(self)
        with arrays.checking("the stimulus"):
            stimulus = validate_data(self, X, reset=False, dtype=arrays.FLOATS)
        device = precise(choose_device(self.device))
        centred = arrays.as_tensor(stimulus - self._stimulus_mean).to(device)
        window = lagged.window_of(centred, 0, len(centred), self._lags)
        weights = arrays.as_tensor(self.coef_.T[::-1].copy()).to(device)
        predicted = lagged.convolve(window, weights).cpu().numpy() + self._signal_mean
        return predicted[:, 0] if self._one_channel else predicted

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """R² on one run, averaged over the channels.

        Parameters
        ----------
        X : array, (sample, feature)
        y : array, (sample, channel)

        Returns
        -------
        float

        Examples
        --------
        >>> model.score(other_stimulus, other_signal)
        """
        predicted = self.predict(X)
        with arrays.checking("the signal"):
            return float(r2_score(y, predicted))

    def correlation(self, X: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Pearson's r between the prediction and the signal of one run.

        Parameters
        ----------
        X : array, (sample, feature)
        y : array, (sample, channel)

        Returns
        -------
        array, (channel,)

        Examples
        --------
        >>> r = model.correlation(other_stimulus, other_signal)
        """
        predicted, observed = self.predict(X), np.asarray(y)
        arrays.require_shape(predicted, observed)
        return arrays.correlations(predicted, observed)

    def to_evoked(self, info: "mne.Info", names: Sequence[str] | None = None) -> list["mne.EvokedArray"]:
        """The weights as MNE's evoked responses, for its plots and statistics.

        Parameters
        ----------
        info : mne.Info
            The signal's channels, in order, at the model's sampling rate.
        names : list of str, optional
            The features' names, which become the comments. By default a DataFrame's columns, or numbers from 1.

        Returns
        -------
        list of mne.Evoked
            One for each feature.

        Examples
        --------
        >>> envelope, edges = model.to_evoked(raw.info, ["envelope", "edges"])
        """
        import mne

        check_is_fitted(self)
        channels, features, _ = self.coef_.shape
        if info["nchan"] != channels or not np.isclose(info["sfreq"], self.sfreq):
            raise EstimatorError(
                f"info has {info['nchan']} channels at {info['sfreq']:g} Hz, "
                f"where the model has {channels} at {self.sfreq:g} Hz."
            )
        if names is None:
            names = getattr(self, "feature_names_in_", [str(number + 1) for number in range(features)])
        if len(names) != features:
            raise EstimatorError(f"got {len(names)} names for {features} features.")
        return [
            mne.EvokedArray(self.coef_[:, place].copy(), info, self.lags_[0], comment=str(name), verbose="error")
            for place, name in enumerate(names)
        ]

    def _lags_in_samples(self) -> range:
        if not 0 < self.sfreq < np.inf or not -np.inf < self.tmin <= self.tmax < np.inf:
            raise EstimatorError(
                f"sfreq must be above 0, and tmin at most tmax; got {self.sfreq}, {self.tmin} and {self.tmax}."
            )
        arrays.require_folds(self.folds)
        if self.penalty is not None:
            arrays.require_penalty(self.penalty)
        return range(round(self.tmin * self.sfreq), round(self.tmax * self.sfreq) + 1)

    def _checked_runs(self, X: ArrayLike, y: ArrayLike) -> tuple[list[np.ndarray], list[np.ndarray]]:
        runs = [(X, y)]
        if isinstance(X, list | tuple) and X and np.ndim(X[0]) == 2:
            if not isinstance(y, list | tuple) or len(y) != len(X):
                raise EstimatorError(f"the stimulus is a list of {len(X)} runs, so the signal must be too.")
            runs = list(zip(X, y, strict=True))
        stimuli, signals = [], []
        rules = {"dtype": arrays.FLOATS, "multi_output": True, "y_numeric": True, "ensure_min_samples": self.folds}
        for number, run in enumerate(runs):
            with arrays.checking("the stimulus (sample, feature) and the signal (sample, channel)"):
                stimulus, signal = validate_data(self, *run, reset=number == 0, **rules)
            stimuli.append(stimulus)
            signals.append(signal)
        if len({signal.shape[1:] for signal in signals}) > 1:
            raise EstimatorError("the runs' signals differ in their number of channels.")
        return stimuli, signals

    def _fold_moments(self, stimuli: list[np.ndarray], signals: list[np.ndarray], folds: int) -> list[lagged.Moments]:
        """The runs are laid end to end, and cut into `folds` equal parts."""
        device = precise(choose_device(self.device))
        mean = torch.tensor(self._signal_mean, device=device)
        runs = [(arrays.as_tensor(x).to(device), arrays.as_tensor(y)) for x, y in zip(stimuli, signals, strict=True)]
        run_starts = np.cumsum([0, *map(len, stimuli)]).tolist()
        moments = []
        for fold_start, fold_stop in pairwise(run_starts[-1] * fold // folds for fold in range(folds + 1)):
            stretches = []
            for (stimulus, signal), run_start in zip(runs, run_starts, strict=False):
                start, stop = max(fold_start - run_start, 0), min(fold_stop - run_start, len(signal))
                if start < stop:
                    window = lagged.window_of(stimulus, start, stop, self._lags)
                    stretches.append(lagged.moments_of(window, signal[start:stop], mean))
            moments.append(reduce(add, stretches))
        return moments
