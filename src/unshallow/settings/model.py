"""Settings of the language model, its probes and its maps."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from unshallow.settings.base import AnyCase, Place, Section

ProbeColumn = Literal["good", "bad", "sentence", "label", "task", "group"]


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
    columns: dict[str, dict[ProbeColumn, str | PositiveInt]] = {}  # by level
    erase: bool | None = None
    refit_maps: bool = False

    def erases_under(self, protocol: str) -> bool:
        """Whether the maps erase the lower levels' probe directions. The paper's do not."""
        if self.erase is None:
            return protocol != "paper"
        return self.erase

    def sample_of(self, level: str) -> int | None:
        return self.sample.get(level) if isinstance(self.sample, dict) else self.sample


class Corpus(Section):
    path: Place | None = None
    episodes: list[int] | None = None
    tokens: PositiveInt | None = None
    regress_on: Annotated[Literal["previous", "all"], AnyCase] = "previous"
    exact_windows: bool | None = None
    include_stimulus: bool | None = None
