"""A feature space: named values that can predict a response."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from unshallow.engine.tasks import StoredArray

FULL = "full"  # the raw state at the deepest level's layer


class Role(StrEnum):
    COMPETITOR = "competitor"  # a level: encoded alone, and tested against the other competitors
    REFERENCE = "reference"  # encoded alone; it holds the competitors, so it is not tested against them
    COVARIATE = "covariate"  # held constant in every model


class Clock(StrEnum):
    WORDS = "words"  # a row for each word of the story, which the recording carries onto its events
    EVENTS = "events"  # a row for each event in use


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """`values` is (row, dim) for one run, in memory or as the result of a task. `clock` says what a row is."""

    name: str
    values: np.ndarray | StoredArray
    role: Role
    clock: Clock = Clock.WORDS

    @property
    def width(self) -> int:
        if isinstance(self.values, StoredArray):
            return self.values.width
        return self.values.shape[1]


def role_of_level(name: str) -> Role:
    return Role.REFERENCE if name == FULL else Role.COMPETITOR
