"""`unshallow init`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from unshallow.commands.arguments import StudyFile
from unshallow.errors import UnshallowError, suggest


def init(
    path: StudyFile = Path("study.toml"), preset: Annotated[str, Option(help="default or podcast.")] = "default"
) -> None:
    """Write a commented study file."""
    from importlib.resources import files

    if preset not in (presets := ("default", "podcast")):
        raise UnshallowError(f"preset {preset!r} is unknown. {suggest(preset, presets)}")
    if path.exists() or path.is_symlink():
        raise UnshallowError(f"{path} exists already. Name another file.")
    path.write_bytes((files("unshallow.study") / "templates" / f"{preset}.toml").read_bytes())
    print(f"Wrote {path}. Next: unshallow check {path}")
