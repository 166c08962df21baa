"""What the report says about a run, beyond its results."""

from dataclasses import dataclass, field

from unshallow.recordings.recording import Description
from unshallow.settings.study import Settings


@dataclass(frozen=True)
class CorpusFacts:
    tokens: int
    words_removed: int  # because they matched the stimulus
    exact_windows: bool
    with_stimulus: bool


@dataclass(frozen=True)
class EncodingFacts:
    description: Description
    runs: int
    gap: float
    gap_unit: str
    by_sentence: bool  # whether folds are of whole sentences
    anatomy: str  # a sentence on where the regions come from
    control_notes: list[str]


@dataclass(frozen=True)
class Facts:
    settings: Settings
    simulated: bool
    revision: str | None = None
    layers: dict[str, int] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # why the probes show no hierarchy
    corpus: CorpusFacts | None = None
    encoding: EncodingFacts | None = None
