"""Models beside the study's own, found without loading them."""

from pathlib import Path

from unshallow.engine.digests import Digests
from unshallow.engine.tasks import digest
from unshallow.language.source import ModelSource, config_file, weight_files

WORDS_IN_A_TASK = 512


def model_source(name: str, digests: Digests) -> ModelSource:
    """A folder's files join the run's inputs, so that a change to them is noticed."""
    if Path(name).is_dir():
        return ModelSource(name, digest([digests.of(path) for path in weight_files(name)]))
    return ModelSource(name, config_file(name).parent.name)
