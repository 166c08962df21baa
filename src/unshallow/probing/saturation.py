"""From held-out logits to curves, saturation layers and a verdict on the hierarchy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError

EPSILONS = (0.0025, 0.005, 0.01, 0.02, 0.03, 0.05)
_RESAMPLES = 500
_SMALLEST_EFFECT = 0.02
_TIE = 1e-4  # logits this near differ only by rounding


def saturation_layer(accuracy: Sequence[float] | np.ndarray, epsilon: float = 0.01) -> int:
    """Find the first layer that no later layer beats by `epsilon` or more.

    This is the paper's bare formula, so it names a layer even for a curve at chance. A study checks that first.

    Parameters
    ----------
    accuracy : array-like, shape (layer,)
        A probe's accuracy at each layer, from layer 0. A study first divides it by the best layer's.
    epsilon : float
        The least gain that counts, in the units of `accuracy`.

    Returns
    -------
    int
        The layer's index.

    Examples
    --------
    >>> import unshallow as us
    >>> us.saturation_layer([0.5, 0.7, 0.9, 0.905, 0.88], epsilon=0.01)
    2
    """
    curve = np.asarray(accuracy, float)
    if curve.ndim != 1 or not curve.size or not np.isfinite(curve).all():
        raise UnshallowError(f"accuracy must be one finite number for each layer; got shape {curve.shape}.")
    if not epsilon > 0:
        raise UnshallowError(f"epsilon must be above 0; got {epsilon}.")
    return int(_saturation(curve, epsilon))


def _saturation(curves: np.ndarray, epsilon: float) -> np.ndarray:
    best_from_here = np.maximum.accumulate(curves[..., ::-1], axis=-1)[..., ::-1]
    return np.argmax(best_from_here - curves < epsilon, axis=-1)


def correctness(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """1 where a logit (sentence, layer) is on its label's side, else 0."""
    return ((logits > 0) == labels[:, None]).astype(float)


def pair_accuracy(logits: np.ndarray, table: pd.DataFrame) -> np.ndarray:
    """How often a pair's good sentence scores higher, a tie counting as half. NaN without pairs."""
    firsts = np.flatnonzero(np.diff(table["item"].to_numpy()) == 0)
    if not len(firsts):
        return np.full(logits.shape[1], np.nan)
    lead = logits[firsts] - logits[firsts + 1]
    return np.where(np.abs(lead) < _TIE, 0.5, lead > 0).mean(0)


@dataclass(frozen=True)
class Saturation:
    """A saturation layer with its 95% interval. All three are NaN for a curve at chance."""

    layer: float
    low: float
    high: float


@dataclass(frozen=True)
class Curve:
    """A set's accuracy by layer: the mean over its tasks, with resamples of each task's groups."""

    accuracy: np.ndarray  # (layer,)
    normalised: np.ndarray  # each task over its best layer
    resampled: np.ndarray  # (resample, layer), of accuracy
    resampled_normalised: np.ndarray
    chance: float

    @classmethod
    def of(cls, tasks: Sequence[tuple[pd.DataFrame, np.ndarray]], seed: int = 0) -> "Curve":
        """From each task's table and its held-out logits (sentence, layer)."""
        generator = np.random.default_rng(seed)
        draws, chances = [], []
        for table, logits in tasks:
            labels = table.label.to_numpy()
            right = pd.DataFrame(correctness(logits, labels)).groupby(table.group.to_numpy())
            hits = right.sum().to_numpy()
            sizes = right.size().to_numpy()
            counts = generator.multinomial(len(sizes), np.full(len(sizes), 1 / len(sizes)), _RESAMPLES + 1)
            counts[0] = 1  # the first draw is the sample itself
            draws.append(counts.astype(float) @ hits / (counts @ sizes)[:, None])
            chances.append(max(labels.mean(), 1 - labels.mean()))
        accuracy = np.array(draws)
        normalised = (accuracy / accuracy.max(-1, keepdims=True).clip(1e-9)).mean(0)
        mean = accuracy.mean(0)
        return cls(mean[0], normalised[0], mean[1:], normalised[1:], float(np.mean(chances)))

    @property
    def above_chance(self) -> bool:
        """Whether any layer beats chance, allowing for the number of layers tried."""
        # Each fold also trains the others' classifiers, which doubles the variance under chance.
        error = np.sqrt(2) * self.resampled.std(0)
        margin = NormalDist().inv_cdf(1 - 0.05 / len(self.accuracy)) * error
        return bool((self.accuracy - self.chance > margin.clip(_SMALLEST_EFFECT)).any())

    def saturation(self, epsilon: float) -> Saturation:
        """The layer with its 95% interval, or NaN for a curve at chance."""
        if not self.above_chance:
            return Saturation(np.nan, np.nan, np.nan)
        layers = _saturation(self.resampled_normalised, epsilon)
        low, high = np.quantile(layers, [0.025, 0.975], method="nearest")
        return Saturation(saturation_layer(self.normalised, epsilon), low, high)


def hierarchy_faults(layers: Mapping[str, float]) -> list[str]:
    """Why these saturation layers (shallow to deep; NaN at chance) are no hierarchy, if they are not."""
    faults = [f"the {level} probe is at chance" for level, layer in layers.items() if np.isnan(layer)]
    found = [("lexicon", 0.0), *((level, layer) for level, layer in layers.items() if not np.isnan(layer))]
    for (lower, low), (upper, high) in pairwise(found):
        if high == low:
            faults.append(f"{lower} and {upper} tie at layer {low:.0f}")
        elif high < low:
            faults.append(f"{upper} (layer {high:.0f}) saturates before {lower} (layer {low:.0f})")
    return faults
