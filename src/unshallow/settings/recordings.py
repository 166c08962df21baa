"""Settings of one `[[recordings]]` table."""

from typing import Annotated, Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from unshallow.settings.base import AnyCase, Label, Place, Section
from unshallow.settings.kinds import Kind

Role = Literal["word", "onset", "offset", "duration", "sentence", "sentence_text", "syllables", "story", "participant"]
Cell = str | bool | int | float


class RecordingSettings(Section):
    words: Place | None = None
    data: Place | None = None
    audio: Place | None = None
    dataset: Annotated[Literal["podcast"] | None, AnyCase] = None
    kind: Kind | None = None
    participant: Label | None = None
    participants: list[Label] | None = None
    task: str | None = None
    offset: float | dict[str, float] = 0.0
    partial: bool = False
    columns: dict[Role, str | PositiveInt] = {}
    rows: dict[str, Cell | list[Cell]] = {}
    order: list[str] | None = None
    keys: list[str] | None = None
    header: bool | None = None
    tier: str | None = None
    time_unit: Annotated[Literal["s", "cs", "ms", "us"] | PositiveFloat | None, AnyCase] = None
    features: dict[str, Place] = {}
    channels: list[Label] | None = None
    channel_types: list[Annotated[str, AnyCase]] | None = None
    band: Annotated[Literal["high-gamma"] | tuple[PositiveFloat, PositiveFloat] | None, AnyCase] = None
    line_frequency: PositiveFloat | None = None
    electrodes: Place | None = None
    repetition_time: PositiveFloat | None = None
    first_volume: float = 0.0
    slice_time: NonNegativeFloat | None = None
    variable: str | None = None
    transposed: bool | None = None
    delays: list[NonNegativeFloat] | None = None
    mask: Place | None = None
    atlas: Place | None = None
    space: Literal["MNI", "native"] | None = None
    confounds: Place | None = None
    confound_columns: list[str] | None = None
