"""The matched filter behind the tests.

One sample of an epoch misses most of a lasting response, and keeps all of the slow noise. For a response of
shape h and noise of covariance S over lags, the best summary of an epoch y is `h' inv(S) y`. S is estimated for each
channel. It is a sum of squares, which no sign flip changes, so estimating it does not bias the tests.
"""

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.matched_lags import BRIEF, LASTING, filter_centres, has_time_course
from unshallow.numerics.devices import at_a_time
from unshallow.numerics.products import batched_product

_CURVE = 0.03  # the smoothing of the curves that users read, which are not whitened
_REACH = 0.75  # seconds to either side of a filter's centre
_FINEST = 0.02  # closer lags are averaged, in seconds
_NOISE_FLOOR = 0.01  # of a channel's variance; keeps the filter from amplifying bands that were filtered out
_ORDER = 2  # of the autoregressive model of fMRI noise


def _gaussians(lags: np.ndarray, centres: np.ndarray, widths: np.ndarray | float) -> np.ndarray:
    """(lag, centre)."""
    return np.exp(-0.5 * ((lags[:, None] - centres) / widths) ** 2)


class LagFilters:
    """The filters for epochs with these `lags`, in seconds: first the lasting ones, and then the brief ones.

    If the lags have no time course, each is a filter of its own.
    """

    def __init__(self, lags: np.ndarray, device: torch.device) -> None:
        self._timed = has_time_course(lags)
        self.lags = self.lasting = self.curve_lags = self.centres = lags
        if not self._timed:
            return
        self.lasting, self.curve_lags = filter_centres(lags, LASTING), filter_centres(lags, BRIEF)
        self.centres = np.concatenate([self.lasting, self.curve_lags])
        widths = np.repeat([LASTING, BRIEF], [len(self.lasting), len(self.curve_lags)])

        _, bin_of_lag = np.unique(np.floor((lags - lags.min()) / _FINEST + 1e-6), return_inverse=True)
        averaging = bin_of_lag[:, None] == np.arange(bin_of_lag.max() + 1)
        averaging = averaging / averaging.sum(0)
        times = lags @ averaging
        distance = np.abs(times - self.centres[:, None])
        windows = distance.argsort(1, kind="stable")[:, : (distance <= _REACH).sum(1).max()]
        windows.sort(axis=1)
        smoothing = _gaussians(times, self.curve_lags, _CURVE)

        def tensor(values: np.ndarray) -> Tensor:
            return torch.as_tensor(values, dtype=torch.float32, device=device)

        self._averaging = None if np.array_equal(times, lags) else tensor(averaging)
        self._windows = torch.as_tensor(windows, device=device)
        # Filters near the epoch's edges, or with one centre, share a window and so its factorisation.
        distinct, window_of_filter = np.unique(windows, axis=0, return_inverse=True)
        self._window_of_filter = torch.as_tensor(window_of_filter.ravel(), device=device)
        self._window_pairs = torch.as_tensor(distinct[:, :, None] * len(times) + distinct[:, None], device=device)
        self._shapes = tensor(np.take_along_axis(_gaussians(times, self.centres, widths).T, windows, 1))
        self._smoothing = tensor(smoothing / smoothing.sum(0))

    def binned(self, epochs: Tensor) -> Tensor:
        """Epochs (..., lag) at no more than 50 lags a second, as `matched` takes them."""
        return epochs if not self._timed or self._averaging is None else epochs @ self._averaging

    def matched(self, epochs: Tensor, with_smoothed: bool = False) -> Tensor:
        """(channel, event, filter) from epochs that are free of the covariates. The smoothed lags may follow."""
        if not self._timed:
            return epochs.repeat(1, 1, 2) if with_smoothed else epochs
        covariance = epochs.mT @ epochs / epochs.shape[1]
        variances = covariance.diagonal(dim1=1, dim2=2)
        variances += _NOISE_FLOOR * variances.mean(1, keepdim=True) + 1e-12
        channels = at_a_time(epochs.device, self._window_pairs.numel())
        weights = torch.cat([self._weights(some) for some in covariance.split(channels)])
        filtered_variance = (weights @ covariance * weights).sum(2, keepdim=True)
        weights *= filtered_variance.rsqrt()
        if with_smoothed:
            weights = torch.cat([weights, self._smoothing.T.expand(len(weights), -1, -1)], dim=1)
        return batched_product(epochs, weights.mT)

    def _weights(self, covariance: Tensor) -> Tensor:
        """`inv(S) h` (channel, filter, lag), each within its window."""
        in_windows = covariance.flatten(1).index_select(1, self._window_pairs.flatten())
        factors = torch.linalg.cholesky(in_windows.unflatten(1, self._window_pairs.shape))
        own_factors = factors.mT.index_select(1, self._window_of_filter).mT  # keeps LAPACK's layout
        solved = torch.cholesky_solve(self._shapes[..., None], own_factors)[..., 0]
        weights = covariance.new_zeros(len(covariance), len(self._windows), covariance.shape[1])
        return weights.scatter_(2, self._windows.expand(len(covariance), -1, -1), solved)


def whitened_series(series: Tensor, earlier: Tensor) -> Tensor:
    """`inv(S) y` for evenly spaced samples (channel, event, 1), with S from each channel's autoregressive model.

    `earlier` (event,) gives the sample before each one, or the number of events at the start of a run.
    The model's whitener runs forwards and then backwards, so the result is not delayed.
    """
    events = series.shape[1]
    values = torch.nn.functional.pad(series[..., 0], (0, 1))  # so that a missing sample reads as zero
    steps = [torch.arange(events + 1, device=series.device)]
    for _ in range(_ORDER):
        steps.append(torch.nn.functional.pad(earlier, (0, 1), value=events)[steps[-1]])
    covariances = torch.stack([(values * values[:, step]).sum(1) for step in steps], dim=1)
    covariances[:, 0] = covariances[:, 0] * (1 + _NOISE_FLOOR) + 1e-12
    order = torch.arange(_ORDER, device=series.device)
    coefficients = torch.linalg.solve(covariances[:, (order[:, None] - order).abs()], covariances[:, 1:])

    innovations = values.clone()
    for step, coefficient in zip(steps[1:], coefficients.T, strict=True):
        innovations -= coefficient[:, None] * values[:, step]
    whitened = innovations.clone()
    for step, coefficient in zip(steps[1:], coefficients.T, strict=True):
        whitened.index_add_(1, step, -coefficient[:, None] * innovations)
    return whitened[:, :events, None]
