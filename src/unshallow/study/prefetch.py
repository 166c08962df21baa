"""Downloading all that a study needs, for a run on a machine without a network."""

from pathlib import Path

from unshallow.datasets.fetch import destrieux_atlas
from unshallow.errors import Problems, UnshallowError, blaming
from unshallow.progress import console
from unshallow.settings.study_file import read_settings
from unshallow.study.discovery import discover, model_name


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
    if settings.model and not Path(name := model_name(settings, folder)).is_dir():
        from huggingface_hub import snapshot_download

        code = ["*.py"] * settings.model.trust_remote_code
        with blaming(name):
            wanted = ["*.json", "*.safetensors", "*.txt", "*.model", "*.tiktoken", *code]
            home = snapshot_download(
                name, revision=files.model[0].parent.name, allow_patterns=wanted, ignore_patterns="*/*"
            )
            if not any(Path(home).glob("*.safetensors")):
                snapshot_download(name, revision=files.model[0].parent.name, allow_patterns="pytorch_model*")
    if files.runs and not (settings.anatomy.atlas or settings.anatomy.column):
        fetch_atlas()
