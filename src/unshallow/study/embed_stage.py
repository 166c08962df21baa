"""The disentangle and embed stages: from layers to maps, and from maps to word embeddings."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from unshallow.engine.executor import Executor
from unshallow.engine.tasks import Shared, Task
from unshallow.features.space import FULL
from unshallow.language.source import ModelSource
from unshallow.residuals.folds import FOLDS
from unshallow.residuals.maps import labelled_embeddings
from unshallow.stimulus.story import Story
from unshallow.study import model_tasks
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


def embed_stories(study: Study, executor: Executor, layers: Mapping[str, int]) -> dict[str, xr.DataArray]:
    """Each story's embeddings (word, level, dim), "full" included, by the story's name."""
    assert study.source
    embedder, levels = Embedder(study, study.source, list(layers.values())), [*layers, FULL]
    records = executor.results([embedder.embeddings(story) for story in study.stories])
    embeddings = {}
    for story, record in zip(study.stories, records, strict=True):
        values = np.stack([record[str(place)] for place in range(len(levels))], axis=1)
        onsets = ("word", story.table.onset.to_numpy())
        embeddings[story.name] = labelled_embeddings(values, story.words, levels).assign_coords(onset=onsets)
    return embeddings
