"""What makes feature spaces for a study's recordings."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from unshallow.engine.digests import Digests
from unshallow.engine.tasks import Task
from unshallow.features.space import FeatureSpace, Role
from unshallow.language.source import ModelSource
from unshallow.recordings.recording import Recording
from unshallow.settings.study import Settings


class FeatureSource(ABC):
    @abstractmethod
    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        """The spaces for one run, or an `UnshallowError` that says why there can be none.

        `check` calls this too, so anything costly belongs in a task, whose result is given as a `StoredArray`.
        """

    def cleaned(self, recording: Recording, signal: Task, covariates: Sequence[FeatureSpace]) -> Task:
        """The run's signal, less what this source holds constant in it over time. Most sources take nothing out.

        `covariates` are those of all the study's sources.
        """
        return signal


@dataclass(frozen=True)
class SourceContext:
    """What a source may know of its study."""

    settings: Settings
    digests: Digests
    model: ModelSource | None


def all_sources(context: SourceContext) -> list[FeatureSource]:
    """The sources that the settings ask for. Each file in `sources/` gives its own, or None, by `from_settings`."""
    made = [module.from_settings(context) for module in _source_files()]
    return [source for source in made if source is not None]


def computed_measures() -> list[str]:
    """The names that sources compute. Each file in `sources/` lists its own as `MEASURES`."""
    return [name for module in _source_files() for name in getattr(module, "MEASURES", ())]


def cleaned_signal(recording: Recording, sources: Sequence[FeatureSource], digests: Digests) -> Task:
    """The task that gives a run's signal as it is encoded."""
    covariates = [space for source in sources for space in source.spaces(recording) if space.role is Role.COVARIATE]
    signal = recording.signal_task(digests)
    for source in sources:
        signal = source.cleaned(recording, signal, covariates)
    return signal


def _source_files() -> list[ModuleType]:
    names = [found.name for found in pkgutil.iter_modules([str(Path(__file__).with_name("sources"))])]
    return [import_module(f"unshallow.features.sources.{name}") for name in names]
