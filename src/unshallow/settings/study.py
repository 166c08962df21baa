"""A study's settings as a whole, with the small sections."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
)

from unshallow.settings.base import AnyCase, Place, Section, locate
from unshallow.settings.encoding import Encoding
from unshallow.settings.model import Corpus, Model, Probing
from unshallow.settings.recordings import RecordingSettings


def _folder_or_name(name: str, info: ValidationInfo) -> str:
    place = locate(name, (info.context or {}).get("folder", Path.cwd()))
    return str(place) if place.is_dir() else name


ModelName = Annotated[str, AfterValidator(_folder_or_name)]  # a folder beside the study file, or a name on the hub


class Features(Section):
    levels: list[str] = []
    surprisal_model: ModelName | None = None
    speech_model: ModelName = "openai/whisper-tiny"
    speech_layer: NonNegativeInt | None = None


class Sweep(Section):
    layers: Annotated[Literal["all"] | Annotated[list[NonNegativeInt], Field(min_length=1)], AnyCase] = "all"
    models: list[ModelName] = []
    context: Annotated[int, Field(ge=2)] | None = None
    probe: bool = True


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
    memory_gb: Annotated[float, Field(ge=1)] | None = None
    store: Place | None = None
    data_folder: Place | None = None
    model: Model | None = None
    probes: dict[str, str] = {}
    probing: Probing = Probing()
    layers: dict[str, PositiveInt] = {}
    corpus: Corpus = Corpus()
    recordings: list[RecordingSettings] = []
    encoding: Encoding = Encoding()
    features: Features = Features()
    sweep: Sweep | None = None
    controls: Controls = Controls()
    anatomy: Anatomy = Anatomy()
    cluster: Cluster | None = None

    @property
    def store_folder(self) -> Path:
        return self.store or self.output / "store"

    @property
    def context(self) -> int:
        """The tokens in a window, which a study without a [model] needs too for surprisal or a sweep."""
        return self.model.context if self.model else Model.model_fields["context"].default
