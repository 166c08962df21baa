"""Separate a language model's levels and map each onto brain recordings."""

from importlib import import_module
from typing import Any

from unshallow.errors import UnshallowError
from unshallow.version import __version__

# Imported on first use, so that `unshallow --help` does not wait for PyTorch.
_HOMES = {
    "LanguageModel": "language.model",
    "probe": "probing.probes",
    "read_probe_set": "probing.sets",
    "saturation_layer": "probing.saturation",
    "Disentangler": "residuals.fit",
    "Maps": "residuals.maps",
    "read_words": "stimulus.words",
    "word_epochs": "recordings.objects",
    "encode": "encoding.api",
    "channel_table": "analysis.channels",
    "latencies": "analysis.latency",
    "fetch": "datasets.fetch",
    "run": "study.run",
}

__all__ = ["UnshallowError", "__version__"]
__all__.extend(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unshallow' has no attribute {name!r}")
    return getattr(import_module(f"unshallow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
