"""Downloading all that a study needs, for a run on a machine without a network."""

from pathlib import Path

from unshallow.datasets.fetch import destrieux_atlas
from unshallow.errors import Problems, UnshallowError, blaming
from unshallow.language.source import config_file
from unshallow.progress import console
from unshallow.settings.study import Settings
from unshallow.settings.study_file import read_settings
from unshallow.study.discovery import discover, model_name, named_measures


def fetch_atlas() -> None:
    try:
        destrieux_atlas()
    except UnshallowError as error:
        console.print(f"Channels will have no regions: {error}")


def fetch_study(path: Path) -> None:
    problems = Problems()
    settings, folder = read_settings(path, problems), path.absolute().parent
    files = discover(settings, folder, problems, fetching=True)
    problems.raise_any()
    if settings.model:
        _fetch_model(model_name(settings, folder), settings.model.revision, settings.model.trust_remote_code)
    for name in _further_models(settings):
        _fetch_model(name)
    if files.runs and not (settings.anatomy.atlas or settings.anatomy.column):
        fetch_atlas()


def _further_models(settings: Settings) -> list[str]:
    names = list(settings.sweep.models) if settings.sweep else []
    if settings.features.surprisal_model:
        names.append(settings.features.surprisal_model)
    if "speech" in named_measures(settings):
        names.append(settings.features.speech_model)
    return names


def _fetch_model(name: str, revision: str | None = None, with_code: bool = False) -> None:
    """The revision that a run would use: the cached one, if there is one."""
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return
    commit = config_file(name, revision).parent.name
    wanted = ["*.json", "*.safetensors", "*.txt", "*.model", "*.tiktoken", *(["*.py"] if with_code else [])]
    with blaming(name):
        home = snapshot_download(name, revision=commit, allow_patterns=wanted, ignore_patterns="*/*")
        if not any(Path(home).glob("*.safetensors")):
            snapshot_download(name, revision=commit, allow_patterns="pytorch_model*")
