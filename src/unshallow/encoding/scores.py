"""What the tasks of an encoding give, for one level and one batch of channels."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

PARTS = 10  # of the story, two to a fold
KEPT_DRAWS = 200
Z_UNIT = 1 / 8


@dataclass(frozen=True)
class ByChannel:
    """Arrays whose first axis is the channel."""

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(**{name: np.concatenate([getattr(batch, name) for batch in batches]) for name in names})


@dataclass(frozen=True)
class Curves(ByChannel):
    r: np.ndarray  # (channel, lag), held out
    fold_r: np.ndarray  # (channel, fold, lag)
    penalty: np.ndarray  # (channel, fold); under the paper's protocol (channel, fold, lag)
    inner_score: np.ndarray  # (channel, fold): the fit within the training part


@dataclass(frozen=True)
class CalibratedCurves(Curves):
    tuned_lag: np.ndarray  # (channel, fold): the place among the lags at which the training part chose the penalty
    tuned_r2: np.ndarray  # (channel,): the held-out R² at those lags


@dataclass(frozen=True)
class PaperScores(Curves):
    """With R_embed for r."""

    peaks: np.ndarray  # (channel, 1 + shuffle): the highest r over lags, first as observed


@dataclass(frozen=True)
class ShallowFit(ByChannel):
    shallow_r2: np.ndarray  # (channel,): held out, at the full embedding's `tuned_lag`


@dataclass(frozen=True)
class Flips(ByChannel):
    """A test's statistic, in standard deviations of its sign flips."""

    peaks: np.ndarray  # (channel, 1 + surrogate): the highest over the filters, first as observed
    peaks_without_fold: np.ndarray  # (channel, fold): as observed, from the other folds alone
    part_z: np.ndarray  # (channel, part): as each part of the story estimates it, at the other folds' best filter
    draws: np.ndarray  # (channel, lasting filter, draw): the first `KEPT_DRAWS`, as int8 in units of `Z_UNIT`


@dataclass(frozen=True)
class UniqueScores(Flips):
    """The curves and the gain are shares of the plain response's variance."""

    curve: np.ndarray  # (channel, lag)
    fold_curve: np.ndarray  # (channel, fold, lag)
    gain: np.ndarray  # (channel,): each fold's curve at the lag that the other folds choose
    lag: np.ndarray  # (channel,)
