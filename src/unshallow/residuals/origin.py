"""Where states came from, so that maps can refuse states that they were not fitted for."""

from typing import TypedDict

import numpy as np

from unshallow.errors import UnshallowError

_SAME_MODEL = 0.06  # a fingerprint's relative difference; bfloat16 rounding stays below it


class Origin(TypedDict):
    """The `origin` of a language model's states. It is a dictionary because it is stored as JSON."""

    model: str
    revision: str | None
    fingerprint: list[float]  # part of the model's state for one fixed sentence
    layers: list[int]
    context: int | None  # None for whole sentences


def require_same_origin(fitted: Origin | None, given: Origin | None) -> None:
    """Refuse states of another model, other layers or another context. Plain arrays cannot be checked."""
    if not fitted or not given:
        return
    expected = np.array(fitted["fingerprint"])
    found = np.array(given["fingerprint"])
    if expected.shape != found.shape or np.linalg.norm(expected - found) > _SAME_MODEL * np.linalg.norm(expected):
        raise UnshallowError(
            f"these maps were fitted on {fitted['model']}, and the states come from another model ({given['model']})."
        )
    if fitted["layers"] != given["layers"]:
        raise UnshallowError(
            f"these maps were fitted with layers {fitted['layers']}; the states have {given['layers']}."
        )
    if fitted["context"] and given["context"] and fitted["context"] != given["context"]:
        raise UnshallowError(
            f"these maps were fitted with context {fitted['context']}; the states have {given['context']}."
        )
