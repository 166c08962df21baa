"""Every setting of a study file. `docs/settings.md` explains them."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
)


def locate(path: str | Path, folder: Path) -> Path:
    """A path as the study file gives it: `~` and `$VARIABLES` expand, and the rest is relative to the file."""
    expanded = os.path.expandvars(str(path).replace("\\", "/"))
    if expanded.startswith("$"):
        raise ValueError(f"the environment variable in {str(path)!r} is not set")
    return Path(os.path.normpath(folder / Path(expanded).expanduser()))


def _located(path: Path, info: ValidationInfo) -> Path:
    return locate(path, (info.context or {}).get("folder", Path.cwd()))


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _label(value: Any) -> Any:
    return str(value) if isinstance(value, int) else value


Place = Annotated[Path, AfterValidator(_located)]
Label = Annotated[str, BeforeValidator(_label)]
AnyCase = BeforeValidator(_lower)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Model(Section):
    name: str
    revision: str | None = None
    context: Annotated[int, Field(ge=2)] = 50
    dtype: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = "auto"
    trust_remote_code: bool = False


class Probing(Section):
    epsilon: PositiveFloat = 0.01
    sample: PositiveInt | dict[str, PositiveInt] | None = None
    penalty: PositiveFloat = 1.0
    refit_maps: bool = False

    def sample_of(self, level: str) -> int | None:
        return self.sample.get(level) if isinstance(self.sample, dict) else self.sample


class Corpus(Section):
    path: Place | None = None
    episodes: list[int] | None = None
    tokens: PositiveInt | None = None
    regress_on: Annotated[Literal["previous", "all"], AnyCase] = "previous"
    exact_windows: bool | None = None
    include_stimulus: bool | None = None


class Recording(Section):
    words: Place | None = None
    data: Place | None = None
    dataset: Annotated[Literal["podcast"] | None, AnyCase] = None
    kind: Annotated[Literal["electrophysiology", "fmri", "per-word"] | None, AnyCase] = None
    participant: Label | None = None
    participants: list[Label] | None = None
    task: str | None = None
    offset: float | dict[str, float] = 0.0
    partial: bool = False
    columns: dict[Literal["word", "onset", "offset", "sentence", "syllables"], str] = {}
    tier: str | None = None
    time_unit: Annotated[Literal["s", "ms"] | None, AnyCase] = None
    features: dict[str, Place] = {}
    channels: list[Label] | None = None
    channel_types: list[Annotated[str, AnyCase]] | None = None
    band: Annotated[Literal["high-gamma"] | tuple[PositiveFloat, PositiveFloat] | None, AnyCase] = None
    line_frequency: PositiveFloat | None = None
    electrodes: Place | None = None
    repetition_time: PositiveFloat | None = None
    first_volume: float = 0.0
    delays: list[NonNegativeFloat] | None = None
    mask: Place | None = None
    atlas: Place | None = None
    confounds: Place | None = None
    confound_columns: list[str] | None = None


class Encoding(Section):
    surrogates: PositiveInt | None = None
    window: tuple[float, float] = (-2.0, 2.0)
    rate: PositiveFloat = 32.0
    gap: NonNegativeFloat | None = None
    blocks: PositiveInt | None = None
    penalty: PositiveFloat | None = None
    components: PositiveInt | None = None
    covariates: list[str] = []
    trailing_counts: list[PositiveFloat] | None = None
    syllable_language: str = "en_US"
    unique: bool = True
    average: bool = False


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
    recordings: list[Recording] = []
    encoding: Encoding = Encoding()
    controls: Controls = Controls()
    anatomy: Anatomy = Anatomy()
    cluster: Cluster | None = None

    @property
    def store_folder(self) -> Path:
        return self.store or self.output / "store"
