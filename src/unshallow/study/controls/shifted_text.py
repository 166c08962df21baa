"""Every level's word vectors, moved by half the story against the timings. Nothing should be found."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from unshallow.engine.tasks import Machine, StoredArray, Task
from unshallow.features.source import FeatureSource
from unshallow.features.space import FeatureSpace, Role
from unshallow.recordings.recording import Recording
from unshallow.study.study import Study
from unshallow.study.variants import Variant


@dataclass(frozen=True)
class Shifted(FeatureSource):
    source: FeatureSource

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        return [_shifted(space) for space in self.source.spaces(recording)]


def _shifted(space: FeatureSpace) -> FeatureSpace:
    if space.role is Role.COVARIATE:
        return space
    return replace(space, values=StoredArray(Task(shift_words, values=space.values), "values", space.width))


def shift_words(machine: Machine, values: StoredArray | np.ndarray) -> dict[str, np.ndarray]:
    """Shifting the text."""
    words = values.load() if isinstance(values, StoredArray) else values
    return {"values": np.roll(words, len(words) // 2, axis=0)}


def variant(study: Study, layers: Mapping[str, int], real: Variant) -> Variant:
    return Variant("shifted_text", [Shifted(source) for source in real.sources])
