"""A language model's disentangled levels, and its full embedding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from unshallow.engine.tasks import StoredArray, Task
from unshallow.features.source import FeatureSource
from unshallow.features.space import FULL, FeatureSpace, role_of_level
from unshallow.recordings.recording import Recording
from unshallow.stimulus.story import Story


@dataclass(frozen=True)
class Levels(FeatureSource):
    """`embeddings` gives the task for a story, whose record names each level, and then "full", by its place."""

    names: Sequence[str]
    width: int
    embeddings: Callable[[Story], Task]

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        task = self.embeddings(recording.story)
        return [
            FeatureSpace(name, StoredArray(task, str(place), self.width), role_of_level(name))
            for place, name in enumerate([*self.names, FULL])
        ]
