"""How much of what a probe reads from a level's raw state it can still read from the level's embedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from unshallow.probing.saturation import correctness

MOST_LEFT = 1 / 3  # of a lower task's accuracy above chance, for a level to count as separated from it
_RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: np.ndarray) -> "Estimate":
        """From the sample's own value, followed by its resamples."""
        low, high = np.quantile(draws[1:], [0.025, 0.975])
        return cls(float(draws[0]), float(low), float(high))


class Verdict(StrEnum):
    """Whether a level is separated from a lower level's task, or still holds its own."""

    SEPARATED = "separated"  # the whole interval of the share is at or below `MOST_LEFT`
    NOT_SEPARATED = "not separated"  # the whole interval is above it
    UNCERTAIN = "uncertain"
    UNREADABLE = "unreadable"  # the probe cannot read the task from the raw state, so there is no share
    KEPT = "kept"  # the level's own task is read from its embedding above chance
    LOST = "lost"


@dataclass(frozen=True)
class CrossProbed:
    """One task's sentences, with their held-out logits (sentence, level) from raw states and from embeddings."""

    table: pd.DataFrame
    states: np.ndarray
    embeddings: np.ndarray


@dataclass(frozen=True)
class Retention:
    """One set's accuracy (draw, level), as the mean over its tasks. Draw 0 is the sample; the rest are resamples."""

    states: np.ndarray
    embeddings: np.ndarray
    chance: float

    @classmethod
    def of(cls, tasks: Sequence[CrossProbed], seed: int = 0) -> "Retention":
        """By a Bayesian bootstrap of groups. A group has one weight in all tasks, and for states and embeddings."""
        names = pd.Index(sorted({name for task in tasks for name in task.table.group}))
        weights = np.random.default_rng(seed).standard_exponential((len(names), _RESAMPLES + 1), np.float32)
        weights[:, 0] = 1
        accuracies, chances = [], []
        for task in tasks:
            labels = task.table.label.to_numpy()
            right = correctness(np.hstack([task.states, task.embeddings]), labels)
            by_group = pd.DataFrame(right).groupby(names.get_indexer(task.table.group))
            sizes = by_group.size()
            own_weights = weights[sizes.index].T
            accuracies.append(own_weights @ by_group.sum().to_numpy() / (own_weights @ sizes.to_numpy())[:, None])
            chances.append(max(labels.mean(), 1 - labels.mean()))
        draws = np.mean(accuracies, axis=0)
        # Each fold also trains the others' classifiers, which up to doubles the variance that resampling sees.
        draws = draws[0] + np.sqrt(2) * (draws - draws[0])
        states, embeddings = np.hsplit(draws.clip(0, 1), 2)
        return cls(states, embeddings, float(np.mean(chances)))

    def share_left(self, level: int) -> Estimate:
        """The embedding's accuracy above chance, over the raw state's. NaN if the raw state's may be none."""
        if not self._above_chance(self.states[:, level]):
            return Estimate(np.nan, np.nan, np.nan)
        before = self.states[:, level] - self.chance
        after = self.embeddings[:, level] - self.chance
        return Estimate.of(after / before.clip(1e-9))

    def verdict(self, level: int, own_task: bool) -> Verdict:
        """The verdict on `level`, of which this set is the `own_task` or else a lower level's."""
        if own_task and self._above_chance(self.embeddings[:, level]):
            return Verdict.KEPT
        share = self.share_left(level)
        if np.isnan(share.value):
            return Verdict.UNREADABLE
        if own_task:
            return Verdict.LOST
        if share.high <= MOST_LEFT:
            return Verdict.SEPARATED
        if share.low > MOST_LEFT:
            return Verdict.NOT_SEPARATED
        return Verdict.UNCERTAIN

    def _above_chance(self, draws: np.ndarray) -> bool:
        return Estimate.of(draws).low > self.chance
