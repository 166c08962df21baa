"""The kinds of recording. Each has a file of its name in `recordings/kinds/`."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator

from unshallow.errors import suggest
from unshallow.settings.base import AnyCase


@dataclass(frozen=True)
class KindTraits:
    """What must be known of a kind before any of its files is read."""

    settings: tuple[str, ...] = ()  # those that apply to it and not to all
    table_may_hold_everyone: bool = False  # whether one table can have rows for several participants


KINDS = {
    "electrophysiology": KindTraits(("band", "line_frequency", "electrodes")),
    "fmri": KindTraits(
        (
            *("repetition_time", "first_volume", "slice_time", "delays", "mask", "atlas", "space"),
            *("variable", "transposed", "confounds", "confound_columns"),
        )
    ),
    "per-word": KindTraits(table_may_hold_everyone=True),
}


def _known(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"there is no such kind. {suggest(kind, KINDS).rstrip('.')}")
    return kind


Kind = Annotated[str, AnyCase, AfterValidator(_known)]
