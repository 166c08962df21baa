"""The parts of a simulated continuous signal: response shapes, what drives them, and noise."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import lfilter, oaconvolve
from scipy.stats import zscore

from unshallow.stimulus.word_types import log_frequencies, word_types

RESPONSE_SECONDS = 1.6
_RISE = 0.3  # seconds from a one-phase response's start to its peak, at most


def one_phase(times: np.ndarray, peak: float) -> np.ndarray:
    """A response that rises to 1 at `peak` seconds and falls more slowly, over several hundred milliseconds."""
    rise = min(peak, _RISE)
    progress = ((times - peak + rise) / rise).clip(0)
    return (progress * np.exp(1 - progress)) ** 5


def bump(times: np.ndarray, peak: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((times - peak) / width) ** 2)


def response_times(rate: float) -> np.ndarray:
    return np.arange(round(RESPONSE_SECONDS * rate)) / rate


def evoked(onsets: np.ndarray, gains: np.ndarray, shape: np.ndarray, rate: float, samples: int) -> np.ndarray:
    """The sum of each word's response, which has this `shape` from its onset on. Words' responses overlap."""
    inside = np.isfinite(onsets) & (onsets >= 0) & (onsets < (samples - 1) / rate)
    impulses = np.bincount(np.rint(onsets[inside] * rate).astype(int), gains[inside], samples)
    return oaconvolve(impulses, shape)[:samples]


def slow_noise(seconds: float, rate: float, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit variance that forgets in about so many `seconds`."""
    knots = lfilter([1], [1, -np.exp(-1 / 16 / seconds)], rng.standard_normal(int(samples * 16 / rate) + 2))
    return np.interp(np.arange(samples), np.arange(len(knots)) * rate / 16, zscore(knots))


def read_out(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gains (word,) of unit variance, from random weights on standardised values (word, dim)."""
    weights = rng.standard_normal(values.shape[1]) / values.std(0).clip(1e-9)
    return zscore(values @ weights.astype(values.dtype))


def frequency_gains(words: Sequence[str]) -> np.ndarray:
    """Rare words get the larger gains."""
    return -zscore(log_frequencies(word_types(words), "en"))


def identity_gains(words: Sequence[str], rng: np.random.Generator) -> np.ndarray:
    """A random gain for each word type."""
    types, codes = np.unique(word_types(words), return_inverse=True)
    return zscore(rng.standard_normal(len(types))[codes])


def invented_sound(words: Sequence[str], rng: np.random.Generator) -> np.ndarray:
    """A stand-in (word, band) for acoustics: a spectrum for each letter, and a loudness that differs at each saying."""
    letters = sorted({letter for word in words for letter in word.casefold()})
    spectra = dict(zip(letters, rng.standard_normal((len(letters), 8)), strict=True))
    spelt = np.array([np.mean([spectra[letter] for letter in word.casefold()], axis=0) for word in words])
    return spelt + 0.3 * rng.standard_normal((len(words), 1))
