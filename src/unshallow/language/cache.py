"""The model that tasks share. Heavy imports wait until a task really runs."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from unshallow.language.source import ModelSource

if TYPE_CHECKING:
    from unshallow.language.model import LanguageModel


@lru_cache(maxsize=1)
def loaded(source: ModelSource, device: str) -> "LanguageModel":
    """The model, kept between tasks."""
    from unshallow.language.model import LanguageModel

    loaded.cache_clear()  # free the last model before the next one loads
    return LanguageModel(
        source.name,
        device=device,
        dtype=source.dtype,
        revision=None if Path(source.name).is_dir() else source.revision,
        trust_remote_code=source.trust_remote_code,
        random_weights=source.random_weights,
    )
