"""The kinds of recording. Each has a file of its name in `recordings/kinds/`."""

from typing import Annotated

from pydantic import AfterValidator

from unshallow.errors import suggest
from unshallow.settings.base import AnyCase

# For each kind, the settings that apply to it and not to all.
KINDS: dict[str, tuple[str, ...]] = {
    "electrophysiology": ("band", "line_frequency", "electrodes"),
    "fmri": (
        *("repetition_time", "first_volume", "slice_time", "delays", "mask", "atlas", "space"),
        *("variable", "transposed", "confounds", "confound_columns"),
    ),
    "per-word": (),
}


def _known(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"there is no such kind. {suggest(kind, KINDS).rstrip('.')}")
    return kind


Kind = Annotated[str, AnyCase, AfterValidator(_known)]
