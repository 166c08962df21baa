"""`unshallow simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from unshallow.commands.arguments import StudyFile


def simulate(
    study: StudyFile,
    out: Annotated[Path, Option(help="A new folder.")],
    participants: Annotated[int, Option(min=1, max=99)] = 3,
    channels: Annotated[int, Option(min=2, help="For each participant.")] = 24,
    strength: Annotated[float, Option(min=0, help="An effect's size, against noise of about 1.")] = 0.6,
) -> None:
    """Write recordings with known effects for a study's words."""
    from unshallow.simulation.study import simulate

    folder = simulate(study, out, participants, channels, strength)
    print(f"Wrote simulated recordings. Next: unshallow run {folder / 'study.toml'}")
