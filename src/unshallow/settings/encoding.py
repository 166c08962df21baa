"""Settings of the encoding."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from unshallow.settings.base import Section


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
