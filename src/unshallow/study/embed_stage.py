"""The tasks that lead from layers to maps, and the embed stage: from maps to word embeddings."""

from collections.abc import Mapping, Sequence
from functools import cached_property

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
    """The tasks that give one model's embeddings at one set of layers.

    `contrasts` are the tasks that give the probe directions to erase, as `Hierarchy.contrasts` holds them.
    """

    def __init__(
        self, study: Study, source: ModelSource, layers: Sequence[int], contrasts: Sequence[Task] = ()
    ) -> None:
        assert study.settings.model
        self._study = study
        self._source = source
        self._layers = list(layers)
        self._context = study.settings.model.context
        self._contrasts = list(contrasts)
        self._embeddings: dict[Story, Task] = {}

    @cached_property
    def _corpus(self) -> model_tasks.Corpus:
        study = self._study
        return model_tasks.Corpus(
            texts=Shared(study.corpus),
            tokens=study.settings.corpus.tokens,
            exact=study.exact_corpus,
            source=self._source,
            layers=self._layers,
            context=self._context,
        )

    @cached_property
    def moments(self) -> list[Task]:
        """The corpus's sums of products, for each fold."""
        regress_on = self._study.settings.corpus.regress_on
        return [
            Task(model_tasks.corpus_moments, corpus=self._corpus, regress_on=regress_on, fold=fold)
            for fold in range(FOLDS)
        ]

    @cached_property
    def maps(self) -> Task:
        ridge = Task(model_tasks.fit_maps, folds=self.moments, regress_on=self._study.settings.corpus.regress_on)
        if not self._contrasts:
            return ridge
        return Task(model_tasks.erase_maps, maps=ridge, folds=self.moments, contrasts=self._contrasts)

    @property
    def checks(self) -> Task:
        return Task(model_tasks.check_maps, corpus=self._corpus, maps=self.maps)

    def states(self, story: Story) -> list[Task]:
        """The raw states of the story's words, in consecutive parts."""
        text = Shared((story.words, story.sentences))
        return [
            Task(
                model_tasks.word_states,
                source=self._source,
                layers=self._layers,
                context=self._context,
                text=text,
                start=start,
                stop=start + _WORDS_IN_A_TASK,
            )
            for start in range(0, len(story.words), _WORDS_IN_A_TASK)
        ]

    def embeddings(self, story: Story) -> Task:
        """Its record names each level, and then "full", by its place."""
        if story not in self._embeddings:
            self._embeddings[story] = Task(model_tasks.word_embeddings, parts=self.states(story), maps=self.maps)
        return self._embeddings[story]


def embed_stories(
    study: Study, executor: Executor, layers: Mapping[str, int], contrasts: Sequence[Task] = ()
) -> dict[str, xr.DataArray]:
    """Each story's embeddings (word, level, dim), "full" included, by the story's name."""
    assert study.source
    embedder = Embedder(study, study.source, list(layers.values()), contrasts)
    levels = [*layers, FULL]
    records = executor.results([embedder.embeddings(story) for story in study.stories])
    embeddings = {}
    for story, record in zip(study.stories, records, strict=True):
        values = np.stack([record[str(place)] for place in range(len(levels))], axis=1)
        onsets = ("word", story.table.onset.to_numpy())
        embeddings[story.name] = labelled_embeddings(values, story.words, levels).assign_coords(onset=onsets)
    return embeddings
