"""Features that are asked for by name, as covariates or as levels."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unshallow.engine.tasks import Machine, StoredArray, Task
from unshallow.errors import UnshallowError
from unshallow.features.space import FeatureSpace, Role
from unshallow.io.tables import first_of
from unshallow.settings.study import Settings
from unshallow.settings.study_file import level_names

_EARLIER = re.compile(r"(.+)-([1-9]\d?)")


@dataclass(frozen=True)
class Wanted:
    """The name "surprisal-2" asks for the `measure` "surprisal" of the word two `words_back`."""

    name: str
    role: Role
    measure: str
    words_back: int = 0

    @classmethod
    def named(cls, name: str, role: Role) -> "Wanted":
        earlier = _EARLIER.fullmatch(name)
        if earlier:
            return cls(name, role, earlier[1], int(earlier[2]))
        return cls(name, role, name)

    def in_table(self, words: pd.DataFrame) -> bool:
        """Whether the word table has the values, in which case nothing is computed."""
        return first_of([self.name, self.measure], words.columns) is not None

    def space(self, values: np.ndarray | StoredArray) -> FeatureSpace:
        """The space, from each word's own values (word, dim) of the measure."""
        if self.words_back and isinstance(values, StoredArray):
            task = Task(earlier_words, values=values, words_back=self.words_back)
            values = StoredArray(task, "values", values.width)
        elif self.words_back and isinstance(values, np.ndarray):
            values = of_earlier_words(values, self.words_back)
        return FeatureSpace(self.name, values, self.role)


def of_earlier_words(values: np.ndarray, words_back: int) -> np.ndarray:
    """Each word takes the values of an earlier row. The first words, which have none, take the mean."""
    moved = np.roll(values, words_back, axis=0)
    moved[:words_back] = values.mean(0)
    return moved


def earlier_words(machine: Machine, values: StoredArray, words_back: int) -> dict[str, np.ndarray]:
    """Looking back to earlier words."""
    return {"values": of_earlier_words(values.load(), words_back)}


def wanted_features(settings: Settings, measures: Collection[str] | None = None) -> list[Wanted]:
    """What `encoding.covariates` and `features.levels` name: all of it, or only these measures."""
    wanted = [Wanted.named(name, Role.COVARIATE) for name in settings.encoding.covariates]
    wanted += [Wanted.named(name, Role.COMPETITOR) for name in dict.fromkeys(settings.features.levels)]
    return [feature for feature in wanted if measures is None or feature.measure in measures]


def require_distinct_names(settings: Settings) -> None:
    files = [name for recording in settings.recordings for name in recording.features]
    for name in settings.features.levels:
        if name in settings.encoding.covariates:
            raise UnshallowError(
                f"{name!r} is in both features.levels and encoding.covariates. What is held constant can predict "
                "nothing, so choose one."
            )
        if name in (*level_names(settings), *files):
            raise UnshallowError(f"features.levels: the name {name!r} is taken by another level.")
