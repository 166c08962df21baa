"""The things that a study encodes: itself, and each control."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module

from unshallow.engine.tasks import Task
from unshallow.features.levels import Levels
from unshallow.features.source import FeatureSource
from unshallow.language.source import ModelSource
from unshallow.study.embed_stage import Embedder
from unshallow.study.study import Study

REAL = "real"


@dataclass(frozen=True)
class Variant:
    """`note` is a sentence for the methods paragraph, where the name does not say enough."""

    name: str
    sources: Sequence[FeatureSource]
    note: str = ""

    @property
    def is_real(self) -> bool:
        return self.name == REAL

    def with_levels(self, name: str, levels: Levels, note: str = "") -> "Variant":
        """The same features and covariates, but for the model's levels."""
        sources = [levels if isinstance(source, Levels) else source for source in self.sources]
        return replace(self, name=name, sources=sources, note=note)


def model_levels(study: Study, model: ModelSource, layers: Mapping[str, int], contrasts: Sequence[Task] = ()) -> Levels:
    assert study.shape
    embedder = Embedder(study, model, list(layers.values()), contrasts)
    return Levels(list(layers), study.shape.width, embedder.embeddings)


def real_variant(study: Study, layers: Mapping[str, int], contrasts: Sequence[Task] = ()) -> Variant:
    """`contrasts` are the probes' directions that the maps erase. The controls go without them."""
    levels = [model_levels(study, study.source, layers, contrasts)] if study.source else []
    return Variant(REAL, [*levels, *study.feature_sources])


def control_variants(study: Study, layers: Mapping[str, int], real: Variant) -> list[Variant]:
    """For each setting under `[controls]` that is on, the `variant` of the file in `controls/` with its name."""
    names = [name for name, chosen in study.settings.controls if chosen]
    return [import_module(f"unshallow.study.controls.{name}").variant(study, layers, real) for name in names]
