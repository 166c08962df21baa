"""Ridge regression of a signal on lagged copies of a stimulus, without ever building the lagged matrix.

The model is `y[t] = sum_s window[t + s] @ w[s]`. A stretch's `window` holds the stimulus from the longest lag before
its first sample to the shortest lag before its last, so the shift s counts lags from the longest to the shortest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

_CACHED_NUMBERS = 2**19


@dataclass(frozen=True)
class Moments:
    """X'X (weight, weight) and X'y (weight, channel) of the lagged matrix X, whose columns are (shift, feature)."""

    gram: Tensor
    cross: Tensor

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.gram + other.gram, self.cross + other.cross)

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.gram - other.gram, self.cross - other.cross)


def window_of(stimulus: Tensor, start: int, stop: int, lags: range) -> Tensor:
    """The stimulus that samples `start` to `stop` respond to. It is zero outside its own run."""
    first, last = start - lags[-1], stop - lags[0]
    window = stimulus.new_zeros(last - first, stimulus.shape[1])
    inside = stimulus[max(first, 0) : max(last, 0)]
    lead = max(-first, 0)
    window[lead : lead + len(inside)] = inside
    return window


def moments_of(window: Tensor, signal: Tensor, signal_mean: Tensor) -> Moments:
    """The moments of one stretch, with `signal` (sample, channel) less its mean."""
    samples, features = len(signal), window.shape[1]
    shifts = len(window) - samples + 1
    first_column = _shifted_products(window, window[:samples], window.new_zeros(features))
    gram = window.new_empty(shifts, features, shifts, features)
    gram[:, :, 0] = first_column
    gram[0] = first_column.permute(2, 0, 1)
    # Moving both shifts on by one drops a term at the stretch's start, and gains one at its end.
    dropped, gained = window[: shifts - 1], window[samples:]
    change = gained[:, :, None, None] * gained - dropped[:, :, None, None] * dropped
    for shift in range(1, shifts):
        gram[shift, :, 1:] = gram[shift - 1, :, :-1] + change[shift - 1]
    cross = _shifted_products(window, signal, signal_mean)
    return Moments(gram.reshape(shifts * features, -1), cross.flatten(0, 1))


def _shifted_products(window: Tensor, signal: Tensor, mean: Tensor) -> Tensor:
    """(shift, feature, channel): the sum over t of `window[t + shift] * (signal[t] - mean)`, by short FFTs."""
    shifts = len(window) - len(signal) + 1
    size = max(128, 1 << (4 * shifts).bit_length())
    step = size - shifts + 1  # so that no product wraps round
    together = step * max(16, _CACHED_NUMBERS // (size * signal.shape[1]))
    spectrum = torch.zeros((), dtype=torch.complex128, device=window.device)
    for start in range(0, len(signal), together):
        part = signal[start : start + together].to(window) - mean
        padding = (0, 0, 0, -len(part) % step)
        pieces = pad(part, padding).unflatten(0, (-1, step))
        around = pad(window[start : start + len(part) + shifts - 1], padding).unfold(0, size, step)
        of_signal = torch.fft.rfft(pieces, size, dim=1).transpose(0, 1).contiguous()
        of_window = torch.fft.rfft(around).permute(2, 1, 0).conj().contiguous()
        spectrum = spectrum + of_window @ of_signal
    return torch.fft.irfft(spectrum.conj(), size, dim=0)[:shifts]


def best_penalties(folds: Sequence[Moments], total: Moments, candidates: Tensor) -> Tensor:
    """For each channel, the candidate with the least squared error over the held-out folds."""
    errors = total.cross.new_zeros(len(candidates), total.cross.shape[1])
    for held_out in folds:
        training = total - held_out
        values, vectors = torch.linalg.eigh(training.gram)
        projected = vectors.T @ training.cross
        gram, cross = vectors.T @ held_out.gram @ vectors, vectors.T @ held_out.cross
        for error, penalty in zip(errors, candidates, strict=True):
            weights = projected / (values.clamp_min(0) + penalty)[:, None]
            error += (weights * (gram @ weights - 2 * cross)).sum(0)  # |y - X w|^2, less the constant |y|^2
    return candidates[errors.argmin(0)]


def ridge_weights(total: Moments, penalties: Tensor) -> Tensor:
    """(weight, channel), with a penalty for each channel."""
    values, vectors = torch.linalg.eigh(total.gram)
    return vectors @ (vectors.T @ total.cross / (values.clamp_min(0)[:, None] + penalties))


def convolve(window: Tensor, weights: Tensor) -> Tensor:
    """The prediction (sample, channel) from weights (shift, feature, channel)."""
    lagged = window.unfold(0, len(weights), 1).mT
    rows = max(256, _CACHED_NUMBERS // lagged[0].numel())
    return torch.cat([part.flatten(1) @ weights.flatten(0, 1) for part in lagged.split(rows)])
