"""What makes feature spaces for a study's recordings."""

import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from unshallow.engine.digests import Digests
from unshallow.features.space import FeatureSpace
from unshallow.language.source import ModelSource
from unshallow.recordings.recording import Recording
from unshallow.settings.study import Settings


class FeatureSource(ABC):
    @abstractmethod
    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        """The spaces for one run, or an `UnshallowError` that says why there can be none.

        `check` calls this too, so anything costly belongs in a task, whose result is given as a `StoredArray`.
        """


@dataclass(frozen=True)
class SourceContext:
    """What a source may know of its study."""

    settings: Settings
    digests: Digests
    model: ModelSource | None


def all_sources(context: SourceContext) -> list[FeatureSource]:
    """The sources that the settings ask for. Each file in `sources/` gives its own, or None, by `from_settings`."""
    names = [found.name for found in pkgutil.iter_modules([str(Path(__file__).with_name("sources"))])]
    modules = [import_module(f"unshallow.features.sources.{name}") for name in names]
    made = [module.from_settings(context) for module in modules]
    return [source for source in made if source is not None]
