"""Simulated responses that owe nothing to the words' content."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter
from scipy.stats import zscore

from unshallow.stimulus.timing import trailing_counts

RATE = 16
NOISES = ("fast", "slow", "drifting", "heavy-tailed", "shared", "onset-driven", "run offsets", "heard twice")


@dataclass(frozen=True)
class PlainStory:
    """What `encode` is told of a story through plain arrays."""

    features: dict
    onsets: np.ndarray
    durations: np.ndarray
    runs: np.ndarray | None = None

    def rows(self, rows):
        return PlainStory(
            {level: values[rows] for level, values in self.features.items()}, self.onsets[rows], self.durations[rows]
        )

    def rates(self):
        """The paper's two covariates, with time spoken standing in for syllables."""
        return np.hstack(
            [trailing_counts(self.onsets, self.onsets, [1.0], weights) for weights in (None, self.durations)]
        )

    def arguments(self, lags):
        return {"onsets": self.onsets, "covariates": self.durations, "runs": self.runs, "lags": lags}


def presented(story, noise):
    """The story as that noise's design presents it."""
    count = len(story.onsets)
    if noise == "run offsets":
        return replace(story, runs=np.arange(count) * 4 // count)
    if noise == "heard twice":
        half = count // 2
        return replace(story.rows(np.tile(np.arange(half), 2)), runs=np.repeat([0, 1], half))
    return story


def responses(story, noise, lags, channels, rng):
    """(event, channel, lag), for a story that `presented` gave."""
    times = story.onsets[:, None] + lags - story.onsets.min() - lags.min()
    samples = int(times.max() * RATE) + 2

    def white(count=channels):
        return rng.standard_normal((count, samples), np.float32)

    def slow(count=channels):
        parts = [
            zscore(lfilter([1], [1, -np.exp(-1 / RATE / seconds)], white(count)), axis=1) for seconds in (0.5, 3, 15)
        ]
        return (white(count) + sum(parts)) / 2

    def epochs(signal):
        return signal[:, np.rint(times * RATE).astype(int)].transpose(1, 0, 2).astype(np.float32)

    if noise == "fast":
        return epochs(white())
    if noise == "slow":
        return epochs(slow())
    if noise == "drifting":
        trend = rng.normal(size=(channels, 1)) * np.linspace(-2, 2, samples)
        return epochs(white() + zscore(white().cumsum(1), axis=1) + trend)
    if noise == "heavy-tailed":
        return epochs(rng.standard_t(2.5, (channels, samples)) * np.exp(slow() / 2))
    if noise == "shared":  # within sets of four channels
        return epochs(0.5 * slow() + np.repeat(slow(-(-channels // 4)), 4, axis=0)[:channels])
    if noise == "onset-driven":
        return epochs(slow()) + _evoked(story, lags, channels, rng)
    if noise == "run offsets":
        offsets, gains = rng.normal(0, 3, (4, channels, 1)), rng.lognormal(0, 0.7, (4, channels, 1))
        return (epochs(slow()) * gains[story.runs] + offsets[story.runs]).astype(np.float32)
    locked = epochs(slow())  # the same on both hearings
    return locked + np.where(story.runs[:, None, None] == 0, epochs(slow()), epochs(slow()))


def _evoked(story, lags, channels, rng):
    """A bump 0.1 to 0.6 s after every onset, as strong as the noise, and an effect of the word's duration."""
    order = np.sort(story.onsets)
    nearby = np.searchsorted(order, story.onsets[:, None] + lags)[..., None] + np.arange(-12, 4)
    since = np.where(
        (nearby >= 0) & (nearby < len(order)),
        (story.onsets[:, None] + lags)[..., None] - order.take(nearby, mode="clip"),
        9,
    )
    shapes = [(rng.uniform(0.1, 0.6), rng.uniform(0.08, 0.2)) for _ in range(min(channels, 40))]
    bumps = np.stack(
        [zscore(np.exp(-0.5 * ((since - delay) / width) ** 2).sum(-1), axis=None) for delay, width in shapes], axis=1
    )
    by_duration = zscore(story.durations)[:, None, None] * rng.normal(0, 0.3, (channels, len(lags)))
    return (bumps[:, np.arange(channels) % len(shapes)] + by_duration).astype(np.float32)
