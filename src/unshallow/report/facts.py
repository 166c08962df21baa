"""What the report says about a run, beyond its tables."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Facts:
    settings: dict[str, Any]
    simulated: bool
    revision: str | None = None
    layers: dict[str, int] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # why the probes show no hierarchy
    other_layers: list[int] = field(default_factory=list)
    corpus: dict[str, Any] = field(default_factory=dict)
    encoding: dict[str, Any] = field(default_factory=dict)
    anatomy: str = ""
