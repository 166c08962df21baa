"""What scoring gives for one level and one batch of channels."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Scores:
    r: np.ndarray  # (channel, lag), held out
    fold_r: np.ndarray  # (channel, fold, lag)
    peaks: np.ndarray  # (channel, 1 + surrogate): the highest r over lags, first as observed

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(**{name: np.concatenate([getattr(batch, name) for batch in batches]) for name in names})


@dataclass(frozen=True)
class PaperScores(Scores):
    """With R_embed for r. The paper's protocol chooses its penalties as it scores."""

    penalty: np.ndarray  # (channel, fold, lag)
    inner_score: np.ndarray  # (channel, fold): the best r within the training part
