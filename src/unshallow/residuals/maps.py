"""Fitted maps: applying, saving and loading them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from safetensors import safe_open
from safetensors.numpy import save

from unshallow.errors import UnshallowError, blaming
from unshallow.io.ownership import write_owned

FORMAT = 1
_SAME_MODEL = 0.06  # a fingerprint's relative difference; bfloat16 rounding stays below it


def sources_of(level: int, regress_on: str) -> list[int]:
    return list(range(level)) if regress_on == "all" else [level - 1]


def checked_states(states: Any, shape: tuple[int, ...] | None) -> np.ndarray:
    values = np.asarray(states)
    if values.ndim != 3 or values.shape[1] < 2 or values.shape[1:] != (shape or values.shape[1:]):
        expected = f"(token, {shape[0]}, {shape[1]})" if shape else "(token, level, dim) with two levels or more"
        raise UnshallowError(f"expected states of shape {expected}, and got {values.shape}.")
    if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
        raise UnshallowError("the states hold values that are not finite numbers.")
    return values


@dataclass(frozen=True, eq=False)
class Maps:
    """One affine map for each level above the lexicon. `origin` names the model, layers and context."""

    weights: list[np.ndarray]
    intercepts: list[np.ndarray]
    levels: list[str]
    regress_on: str
    penalties: list[float]
    held_out_r2: list[float]
    tokens: int
    origin: dict[str, Any] | None

    def transform(self, states: np.ndarray) -> np.ndarray:
        """States (token, level, dim) to embeddings of that shape: the lexicon, then `H - g(H below)`."""
        self._require_same_origin(getattr(states, "origin", None))
        values = checked_states(states, (len(self.levels), len(self.intercepts[0])))
        embeddings = values.astype(np.result_type(values, np.float32))
        for level, (weight, intercept) in enumerate(zip(self.weights, self.intercepts, strict=True), 1):
            below = values[:, sources_of(level, self.regress_on)].reshape(len(values), len(weight))
            embeddings[:, level] -= below @ weight + intercept
        return embeddings

    def with_full(self, states: np.ndarray) -> np.ndarray:
        """The embeddings, followed by "full": the raw state at the deepest level's layer."""
        return np.concatenate([self.transform(states), np.asarray(states)[:, -1:]], axis=1)

    def embed(self, text: str | Sequence[str], model: Any = None) -> xr.DataArray:
        """Embeddings (word, level, dim) of a text or a list of words, "full" included.

        `model` is a `LanguageModel`; by default the one that the maps were fitted on is loaded.
        """
        if not self.origin:
            raise UnshallowError("these maps were fitted on plain arrays, so they name no model or layers.")
        if model is None:
            from unshallow.language.model import LanguageModel

            model = LanguageModel(self.origin["model"], revision=self.origin["revision"])
        words = text.split() if isinstance(text, str) else list(text)
        states = model.word_states(words, self.origin["layers"], self.origin["context"] or 50)
        return labelled_embeddings(self.with_full(states), words, [*self.levels, "full"])

    def _require_same_origin(self, theirs: dict[str, Any] | None) -> None:
        if not theirs or not (ours := self.origin):
            return
        mine, other = np.array(ours["fingerprint"]), np.array(theirs["fingerprint"])
        if mine.shape != other.shape or np.linalg.norm(mine - other) > _SAME_MODEL * np.linalg.norm(mine):
            raise UnshallowError(
                f"these maps were fitted on {ours['model']}, and the states come from another model "
                f"({theirs['model']})."
            )
        for name in ("layers", "context"):
            if ours[name] and theirs[name] and ours[name] != theirs[name]:
                raise UnshallowError(
                    f"these maps were fitted with {name} {ours[name]}; the states have {theirs[name]}."
                )

    def to_record(self) -> dict[str, Any]:
        described = {name: value for name, value in vars(self).items() if name not in ("weights", "intercepts")}
        record: dict[str, Any] = {"maps": described}
        for number, (weight, intercept) in enumerate(zip(self.weights, self.intercepts, strict=True), 1):
            record |= {f"weights {number}": weight, f"intercept {number}": intercept}
        return record

    @classmethod
    def from_record(cls, record: Any) -> "Maps":
        above = range(1, len(record["maps"]["levels"]))
        return cls([record[f"weights {i}"] for i in above], [record[f"intercept {i}"] for i in above], **record["maps"])

    def to_bytes(self) -> bytes:
        record = self.to_record()
        described = json.dumps({"format": FORMAT, "maps": record.pop("maps")})
        return save(record, {"unshallow": described})

    def save(self, path: str | Path) -> None:
        """Write the maps as safetensors. Only an unchanged file that this call wrote is replaced."""
        write_owned(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | Path) -> "Maps":
        with blaming(path), safe_open(path, "np") as file:
            described = json.loads((file.metadata() or {}).get("unshallow", "{}"))
            if "maps" not in described:
                raise UnshallowError(f"{path} holds no Unshallow maps.")
            if described["format"] > FORMAT:
                raise UnshallowError(f"{path} is in format {described['format']}; update Unshallow to read it.")
            return cls.from_record(described | {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118


def labelled_embeddings(values: np.ndarray, words: Sequence[str], levels: Sequence[str]) -> xr.DataArray:
    coordinates = {"word": np.array(words, object), "level": list(levels)}
    return xr.DataArray(values, coordinates, ("word", "level", "dim"), "embedding", {"format": FORMAT})
