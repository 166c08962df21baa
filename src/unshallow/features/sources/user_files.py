"""Levels of the user's own, from the files that a recording's `features` names."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unshallow.engine.digests import Digests
from unshallow.engine.tasks import Input, Machine, StoredArray, Task
from unshallow.errors import UnshallowError
from unshallow.features.source import FeatureSource, SourceContext
from unshallow.features.space import FeatureSpace, role_of_level
from unshallow.io.matrices import read_features
from unshallow.recordings.recording import Recording


class UserFiles(FeatureSource):
    def __init__(self, names: Sequence[str], digests: Digests) -> None:
        self._names, self._digests = names, digests
        self._arrays: dict[tuple[Path, int], StoredArray] = {}
        self._widths: dict[str, int] = {}

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        spaces = []
        for name in self._names:
            path = recording.files.features[name]
            values = self._planned(path, len(recording.words))
            expected = self._widths.setdefault(name, values.width)
            if values.width != expected:
                raise UnshallowError(f"{path} has {values.width} columns, where other stories' have {expected}.")
            spaces.append(FeatureSpace(name, values, role_of_level(name)))
        return spaces

    def _planned(self, path: Path, words: int) -> StoredArray:
        if (path, words) not in self._arrays:
            width = read_features(path, words).shape[1]
            task = Task(own_features, file=Input.of(path, self._digests), words=words)
            self._arrays[path, words] = StoredArray(task, "values", width)
        return self._arrays[path, words]


def own_features(machine: Machine, file: Input, words: int) -> dict[str, np.ndarray]:
    """Reading your features."""
    return {"values": np.array(read_features(file.path, words), float)}


def from_settings(context: SourceContext) -> UserFiles | None:
    recordings = context.settings.recordings
    shared = [name for first in recordings[:1] for name in first.features]
    names = [name for name in shared if all(name in recording.features for recording in recordings)]
    return UserFiles(names, context.digests) if names else None
