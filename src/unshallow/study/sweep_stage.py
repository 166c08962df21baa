"""The sweep: every chosen layer of every model, encoded alone as raw states, from one pass through each model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.analysis.sweep import sweep_tables
from unshallow.encoding import limits
from unshallow.engine.executor import Executor
from unshallow.engine.store import Record
from unshallow.engine.tasks import Machine, Shared, StoredArray, Task
from unshallow.errors import UnshallowError, refuse_past
from unshallow.features.models import WORDS_IN_A_TASK, model_source
from unshallow.features.source import FeatureSource
from unshallow.features.space import FeatureSpace, Role
from unshallow.language.source import ModelShape, ModelSource, check_request, inspect
from unshallow.recordings.recording import Recording
from unshallow.stimulus.story import Story
from unshallow.study import model_tasks
from unshallow.study.encode_stage import encode_family
from unshallow.study.participants import Participant
from unshallow.study.probe_stage import ProbePlan, run_probes
from unshallow.study.study import Study
from unshallow.study.variants import Variant

SWEEP_TABLES = ("layers", "layer_scores", "best_layers", "layer_probes")
MAX_ROWS = 100_000_000  # of tables/layers.tsv
_LAYERS_AT_A_TIME = 8  # they share each reading of the responses, and are in memory together


@dataclass(frozen=True)
class SweptModel:
    source: ModelSource
    shape: ModelShape
    layers: list[int]
    context: int

    def states(self, story: Story) -> Task:
        """Its record names each layer's states (word, dim) by the layer's number."""
        text = Shared((story.words, story.sentences))
        reading = {"source": self.source, "layers": self.layers, "context": self.context, "text": text}
        parts = [
            Task(model_tasks.word_states, **reading, start=start, stop=start + WORDS_IN_A_TASK)
            for start in range(0, len(story.words), WORDS_IN_A_TASK)
        ]
        return Task(states_by_layer, parts=parts, layers=self.layers)


def states_by_layer(machine: Machine, parts: Sequence[Record], layers: Sequence[int]) -> dict[str, np.ndarray]:
    """Sorting states by layer."""
    states = [part["states"] for part in parts]
    return {str(layer): np.concatenate([own[:, place] for own in states]) for place, layer in enumerate(layers)}


@dataclass(frozen=True)
class Layers(FeatureSource):
    """Some of a model's layers. They hold much the same, so they are not tested against each other."""

    states: dict[Story, Task]
    layers: Sequence[int]
    width: int

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        task = self.states[recording.story]
        return [
            FeatureSpace(f"layer {layer}", StoredArray(task, str(layer), self.width), Role.REFERENCE)
            for layer in self.layers
        ]


@dataclass(frozen=True)
class CovariatesOf(FeatureSource):
    source: FeatureSource

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        return [space for space in self.source.spaces(recording) if space.role is Role.COVARIATE]


def swept_models(study: Study) -> list[SweptModel]:
    """The study's own model and those beside it, checked but not loaded."""
    sweep = study.settings.sweep
    if not sweep:
        return []
    if not study.settings.recordings:
        raise UnshallowError("[sweep] needs [[recordings]] to score the layers on.")
    found = {}
    if study.source and study.shape:
        found[study.source.name] = study.source, study.shape
    for name in sweep.models:
        if name not in found:
            found[name] = model_source(name, study.digests), inspect(name)
    if not found:
        raise UnshallowError("[sweep] needs a [model], or `models` of its own.")
    context, models = sweep.context or study.settings.context, []
    for source, shape in found.values():
        layers = list(range(shape.depth + 1)) if sweep.layers == "all" else sorted(set(sweep.layers))
        check_request(source.name, shape, layers, context)
        models.append(SweptModel(source, shape, layers, context))
    _check_size(study, models)
    return models


def _check_size(study: Study, models: Sequence[SweptModel]) -> None:
    people = study.by_participant().values()
    channels = sum(len(runs[0].header.used) for runs in people)
    refuse_past(MAX_ROWS, channels * sum(len(model.layers) for model in models), "[sweep]: channels × layers")
    for runs in people:
        width = max(model.shape.width for model in models) * len(runs[0].files.settings.delays or [0])
        side = min(sum(len(run.events) for run in runs), width)
        refuse_past(limits.MAX_SYSTEM, side, "[sweep]: events and feature dimensions, whichever are fewer")


def sweep_study(
    study: Study, executor: Executor, everyone: Sequence[Participant], probes: ProbePlan | None
) -> dict[str, pd.DataFrame]:
    """The sweep's tables. `everyone` ends with the listeners' mean, if the study has one."""
    settings, models = study.settings, swept_models(study)
    assert settings.sweep
    families = {"people": everyone}
    if settings.encoding.average:
        families = {"people": everyone[:-1], "mean": everyone[-1:]}
    parts, curves = [], []
    for model in models:
        if probes and settings.sweep.probe:
            curves.append(run_probes(executor, probes, model.source, settings.probing, settings.seed)["probe_curves"])
        for family, people in families.items():
            scores = _encode_layers(study, executor, people, model)
            parts.append(sweep_tables(scores, model.source.name, model.shape.depth, family))
    tables = {name: pd.concat([part[name] for part in parts], ignore_index=True) for name in parts[0]}
    if curves:
        tables["layer_probes"] = pd.concat(curves, ignore_index=True)
    return tables


def _encode_layers(study: Study, executor: Executor, people: Sequence[Participant], model: SweptModel) -> xr.Dataset:
    """The result of an encoding, with `layer` in place of `level`."""
    states = {story: model.states(story) for story in {run.story for run in study.recordings}}
    covariates = [CovariatesOf(source) for source in study.feature_sources]
    parts = []
    for start in range(0, len(model.layers), _LAYERS_AT_A_TIME):
        layers = model.layers[start : start + _LAYERS_AT_A_TIME]
        variant = Variant("sweep", [Layers(states, layers, model.shape.width), *covariates])
        result = encode_family(study, executor, people, variant)[["r", "fold_r", "p", "p_fwer", "responsive"]]
        parts.append(result.rename(level="layer").assign_coords(layer=layers))
    return xr.concat(parts, "layer")
