"""A language model's surprisal at each word, and its entropy before the word."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unshallow.engine.store import Record
from unshallow.engine.tasks import Machine, Shared, StoredArray, Task
from unshallow.errors import UnshallowError
from unshallow.features.models import WORDS_IN_A_TASK, model_source
from unshallow.features.source import FeatureSource, SourceContext
from unshallow.features.space import FeatureSpace
from unshallow.features.wanted import Wanted, wanted_features
from unshallow.language.cache import loaded
from unshallow.language.source import ModelSource, check_request, inspect
from unshallow.recordings.recording import Recording
from unshallow.stimulus.story import Story

MEASURES = ("surprisal", "entropy")


@dataclass(frozen=True)
class Surprisal(FeatureSource):
    wanted: Sequence[Wanted]
    context: SourceContext

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        computed = [feature for feature in self.wanted if not feature.in_table(recording.words)]
        if not computed:
            return []
        task = self._predictions(recording.story, self._model(computed[0].measure))
        return [feature.space(StoredArray(task, feature.measure, 1)) for feature in computed]

    def _model(self, measure: str) -> ModelSource:
        settings = self.context.settings
        if name := settings.features.surprisal_model:
            check_request(name, inspect(name), [0], settings.context)
            return model_source(name, self.context.digests)
        if not self.context.model:
            raise UnshallowError(
                f"{measure!r} needs a [model], features.surprisal_model, or a column of that name in the word table."
            )
        return self.context.model

    def _predictions(self, story: Story, model: ModelSource) -> Task:
        text, tokens = Shared((story.words, story.sentences)), self.context.settings.context
        parts = [
            Task(predict_words, source=model, text=text, context=tokens, start=start, stop=start + WORDS_IN_A_TASK)
            for start in range(0, len(story.words), WORDS_IN_A_TASK)
        ]
        return Task(join_predictions, parts=parts)


def predict_words(
    machine: Machine, source: ModelSource, text: Shared, context: int, start: int, stop: int
) -> dict[str, np.ndarray]:
    """Computing surprisal."""
    words, sentences = text.value
    predictions = loaded(source, machine.device).word_predictions(words, context, sentences, slice(start, stop))
    return {measure: predictions[[measure]].to_numpy() for measure in MEASURES}


def join_predictions(machine: Machine, parts: Sequence[Record]) -> dict[str, np.ndarray]:
    """Gathering surprisal."""
    return {measure: np.concatenate([part[measure] for part in parts]) for measure in MEASURES}


def from_settings(context: SourceContext) -> Surprisal | None:
    wanted = wanted_features(context.settings, MEASURES)
    return Surprisal(wanted, context) if wanted else None
