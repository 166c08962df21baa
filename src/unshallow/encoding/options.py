"""The choices that decide an encoding's result, the same for a study and for `encode`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unshallow.errors import UnshallowError, refuse_past

MAX_SURROGATES = 100_000


@dataclass(frozen=True)
class Options:
    """Each is as `docs/settings.md` has it. Zero surrogates give scores without a test."""

    surrogates: int
    seed: int = 0
    gap: float | None = None
    blocks: int | None = None
    penalty: float | None = None
    components: int | None = None
    unique: bool = True
    trailing_counts: Sequence[float] | None = None
    syllable_language: str = "en_US"

    def __post_init__(self) -> None:
        for name in ("surrogates", "seed", "blocks", "components"):
            object.__setattr__(self, name, _whole(name, getattr(self, name)))
        refuse_past(MAX_SURROGATES, self.surrogates, "surrogates")
        if self.surrogates < 0 or self.surrogates == 1:
            raise UnshallowError(
                f"surrogates must be 2 or more, or 0 for scores without a test; got {self.surrogates}."
            )
        require_positive("penalty", self.penalty)
        require_positive("components", self.components)
        for span in self.trailing_counts or []:
            require_positive("trailing_counts", span)
        if self.seed < 0 or (self.gap is not None and not 0 <= self.gap < np.inf):
            raise UnshallowError(f"seed and gap must be 0 or more; got {self.seed} and {self.gap}.")


def _whole(name: str, value: object) -> int | None:
    """So that `surrogates=1e3` is 1,000."""
    if value is None:
        return None
    if not isinstance(value, int | float | np.integer | np.floating) or not float(value).is_integer():
        raise UnshallowError(f"{name} must be a whole number; got {value!r}.")
    return int(value)


def require_positive(name: str, value: float | None) -> None:
    if value is not None and not (isinstance(value, int | float | np.number) and 0 < value < np.inf):
        raise UnshallowError(f"{name} must be a number above 0; got {value!r}.")
