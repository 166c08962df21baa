"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

StudyFile = Annotated[Path, Argument(help="The study file.")]
DeviceName = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
TrustRemoteCode = Annotated[bool, Option(help="Allow the model's publisher's own Python to run.")]
