"""The disentangle and embed stages: from layers to maps, and from maps to word embeddings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from unshallow.engine.tasks import Shared, Task
from unshallow.errors import UnshallowError
from unshallow.language.source import ModelSource
from unshallow.residuals.folds import FOLDS
from unshallow.study import model_tasks
from unshallow.study.runs import Story
from unshallow.study.study import Study

_WORDS_IN_A_TASK = 512


class Embedder:
    """The tasks that give one model's embeddings at one set of layers."""

    def __init__(self, study: Study, source: ModelSource, layers: Sequence[int]) -> None:
        assert study.settings.model
        self._study = study
        self._reading: dict[str, Any] = {
            "source": source,
            "layers": list(layers),
            "context": study.settings.model.context,
        }
        self._embeddings: dict[Story, Task] = {}

    @cached_property
    def _corpus(self) -> model_tasks.Corpus:
        study = self._study
        return model_tasks.Corpus(
            Shared(study.corpus), study.settings.corpus.tokens, study.exact_corpus, **self._reading
        )

    @cached_property
    def maps(self) -> Task:
        regress_on = self._study.settings.corpus.regress_on
        folds = [
            Task(model_tasks.corpus_moments, corpus=self._corpus, regress_on=regress_on, fold=fold)
            for fold in range(FOLDS)
        ]
        return Task(model_tasks.fit_maps, folds=folds, regress_on=regress_on)

    @property
    def checks(self) -> Task:
        return Task(model_tasks.check_maps, corpus=self._corpus, maps=self.maps)

    def embeddings(self, story: Story) -> Task:
        """Its record names each level, and then "full", by its place."""
        if story not in self._embeddings:
            text, starts = (Shared((story.words, story.sentences)), range(0, len(story.words), _WORDS_IN_A_TASK))
            parts = [
                Task(model_tasks.word_states, **self._reading, text=text, start=start, stop=start + _WORDS_IN_A_TASK)
                for start in starts
            ]
            self._embeddings[story] = Task(model_tasks.word_embeddings, parts=parts, maps=self.maps)
        return self._embeddings[story]


def control_embedders(study: Study, layers: Mapping[str, int]) -> dict[str, Embedder]:
    controls, found = study.settings.controls, {}
    if study.source and controls.random_weights:
        found["random_weights"] = Embedder(study, replace(study.source, random_weights=True), list(layers.values()))
    if study.source and controls.other_layers:
        found["other_layers"] = Embedder(study, study.source, other_layers(study, layers))
    return found


def other_layers(study: Study, layers: Mapping[str, int]) -> list[int]:
    """Layers evenly spaced through the model's whole depth, unless the user names some."""
    assert study.shape
    given = study.settings.controls.other_layers
    chosen = (
        [0, *given]
        if isinstance(given, list)
        else np.linspace(0, study.shape.depth, len(layers)).round().astype(int).tolist()
    )
    if chosen == list(layers.values()):
        raise UnshallowError(
            f"controls.other_layers would use the study's own layers {chosen[1:]}. Give it a list of others."
        )
    return chosen
