"""A study's settings as a whole, with the small sections."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from unshallow.settings.base import AnyCase, Place, Section
from unshallow.settings.encoding import Encoding
from unshallow.settings.model import Corpus, Model, Probing
from unshallow.settings.recordings import RecordingSettings


class Controls(Section):
    random_weights: bool = False
    shifted_text: bool = False
    other_layers: bool | list[PositiveInt] = False


class Anatomy(Section):
    atlas: Place | None = None
    labels: Place | None = None
    column: str | None = None
    max_distance: PositiveFloat = 10.0


class Cluster(Section):
    kind: Annotated[Literal["slurm", "gpus"], AnyCase]
    workers: PositiveInt = 1
    cores: PositiveInt = 4
    memory: str = "32GB"
    walltime: str = "04:00:00"
    queue: str | None = None
    account: str | None = None
    gpus: NonNegativeInt = 0
    host: str | None = None
    interface: str | None = None
    directives: list[str] = []
    prologue: list[str] = []


class Settings(Section):
    output: Annotated[Place, Field(validate_default=True)] = Path("results")
    protocol: Annotated[Literal["calibrated", "paper"], AnyCase] = "calibrated"
    seed: NonNegativeInt = 0
    simulated: bool = False
    device: Annotated[str, AnyCase] = "auto"
    memory_gb: Annotated[float, Field(ge=1)] = 8.0
    store: Place | None = None
    data_folder: Place | None = None
    model: Model | None = None
    probes: dict[str, str] = {}
    probing: Probing = Probing()
    layers: dict[str, PositiveInt] = {}
    corpus: Corpus = Corpus()
    recordings: list[RecordingSettings] = []
    encoding: Encoding = Encoding()
    controls: Controls = Controls()
    anatomy: Anatomy = Anatomy()
    cluster: Cluster | None = None

    @property
    def store_folder(self) -> Path:
        return self.store or self.output / "store"
