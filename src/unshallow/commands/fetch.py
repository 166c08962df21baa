"""`unshallow fetch`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def fetch(
    name: Annotated[
        str, Argument(help="A probe set, rev16, podcast, destrieux, or a study file for all that it needs.")
    ],
    participant: Annotated[list[str] | None, Option(help="For podcast: one of 01 to 09. May be repeated.")] = None,
    recordings: Annotated[str, Option(help="For podcast: high-gamma, raw or none.")] = "high-gamma",
    audio: Annotated[bool, Option("--audio", help="For podcast: also its sound.")] = False,
    out: Annotated[Path | None, Option(help="A data folder, in place of the cache.")] = None,
) -> None:
    """Download a public set, verified."""
    from unshallow.datasets.fetch import fetch
    from unshallow.study.prefetch import fetch_atlas, fetch_study

    if name.endswith(".toml"):
        fetch_study(Path(name))
        print(f"{name} can now run without a network.")
        return
    print(fetch(name.lower(), out, participants=participant, recordings=recordings, audio=audio))
    if name.lower() == "podcast":
        fetch_atlas()
