"""Fitted maps: applying, saving and loading them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from safetensors import safe_open
from safetensors.numpy import save

from unshallow.errors import UnshallowError, blaming
from unshallow.io.ownership import write_owned
from unshallow.residuals.eraser import Eraser
from unshallow.residuals.origin import Origin, require_same_origin

if TYPE_CHECKING:
    from unshallow.language.model import LanguageModel

FORMAT = 2  # format 1 is the same without erasers
EMBEDDINGS_FORMAT = 1
_DESCRIBED = ("levels", "regress_on", "penalties", "held_out_r2", "tokens", "origin")


def sources_of(level: int, regress_on: str) -> list[int]:
    """The levels from which `level` is predicted."""
    return list(range(level)) if regress_on == "all" else [level - 1]


def checked_states(states: ArrayLike, shape: tuple[int, ...] | None) -> np.ndarray:
    """Finite states (token, level, dim) as a plain array. `shape` is the (level, dim) to expect, if it is known."""
    values = np.asarray(states)
    if shape and values.shape[1:] != shape:
        raise UnshallowError(f"expected states of shape (token, {shape[0]}, {shape[1]}), and got {values.shape}.")
    if values.ndim != 3 or values.shape[1] < 2:
        raise UnshallowError(
            f"expected states of shape (token, level, dim) with two levels or more, and got {values.shape}."
        )
    if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
        raise UnshallowError("the states hold values that are not finite numbers.")
    return values


@dataclass(frozen=True, eq=False)
class Maps:
    """The affine maps that turn a model's states into one embedding for each level.

    They come from `Disentangler.fit`, or from a study's ``maps.safetensors`` through `Maps.load`.

    Attributes
    ----------
    weights : list of ndarray, shape (dims below, dim)
        Each ridge map's weights. This list and the next three begin at the first level above the lexicon.
    intercepts : list of ndarray, shape (dim,)
        Each ridge map's intercept.
    penalties : list of float
        The penalty that each map chose.
    held_out_r2 : list of float
        The share of each level's variance that its map predicts in held-out parts of the corpus.
    levels : list of str
        The levels' names, with the lexicon first.
    regress_on : {"previous", "all"}
        Which lower levels each map reads.
    tokens : int
        The size of the corpus that the maps were fitted on.
    origin : dict or None
        The model, revision, layers and context of those states. None if they were plain arrays.
    erasers : dict of int to Eraser
        By a level's index, the projection that takes the lower levels' probe directions out of its embedding.

    Examples
    --------
    >>> import unshallow as us
    >>> maps = us.Maps.load("results/maps.safetensors")  # doctest: +SKIP
    >>> maps.embed("The keeper climbed the tower.").sel(level="meaning")  # doctest: +SKIP
    """

    weights: list[np.ndarray]
    intercepts: list[np.ndarray]
    levels: list[str]
    regress_on: str
    penalties: list[float]
    held_out_r2: list[float]
    tokens: int
    origin: Origin | None
    erasers: dict[int, Eraser] = field(default_factory=dict)

    @property
    def width(self) -> int:
        """The number of dimensions of a state, and of an embedding."""
        return len(self.intercepts[0])

    def transform(self, states: np.ndarray) -> np.ndarray:
        """Turn states into embeddings.

        The lexicon stays as it is. Every other level is ``H - (H_below W + b)``, less what its eraser takes out.

        Parameters
        ----------
        states : ndarray, shape (token, level, dim)
            States of tokens, words or sentences, at the layers that the maps were fitted on.

        Returns
        -------
        ndarray, shape (token, level, dim)
            The embeddings.

        Raises
        ------
        UnshallowError
            If the states come from another model, other layers or another context.
        """
        require_same_origin(self.origin, getattr(states, "origin", None))
        values = checked_states(states, (len(self.levels), self.width))
        embeddings = values.astype(np.result_type(values, np.float32))
        for level, (weight, intercept) in enumerate(zip(self.weights, self.intercepts, strict=True), 1):
            below = values[:, sources_of(level, self.regress_on)].reshape(len(values), len(weight))
            embeddings[:, level] -= below @ weight + intercept
        for level, eraser in self.erasers.items():
            embeddings[:, level] = eraser.apply(embeddings[:, level])
        return embeddings

    def with_full(self, states: np.ndarray) -> np.ndarray:
        """Turn states into embeddings, and add "full": the raw state at the deepest level's layer.

        Parameters
        ----------
        states : ndarray, shape (token, level, dim)
            As for `transform`.

        Returns
        -------
        ndarray, shape (token, level + 1, dim)
            The embeddings, with "full" last.
        """
        return np.concatenate([self.transform(states), np.asarray(states)[:, -1:]], axis=1)

    def embed(self, text: str | Sequence[str], model: "LanguageModel | None" = None) -> xr.DataArray:
        """Read a text with the language model, and give each word's embeddings.

        Parameters
        ----------
        text : str or sequence of str
            Running text, which is split at white space, or its words in order.
        model : LanguageModel, optional
            The model, if it is loaded already. By default, the one that the maps were fitted on is loaded.

        Returns
        -------
        xarray.DataArray, shape (word, level, dim)
            The embeddings, labelled by word and level, with "full" last.
        """
        if not self.origin:
            raise UnshallowError("these maps were fitted on plain arrays, so they name no model or layers.")
        if model is None:
            from unshallow.language.model import LanguageModel

            model = LanguageModel(self.origin["model"], revision=self.origin["revision"])
        words = text.split() if isinstance(text, str) else list(text)
        states = model.word_states(words, self.origin["layers"], self.origin["context"] or 50)
        return labelled_embeddings(self.with_full(states), words, [*self.levels, "full"])

    def save(self, path: str | Path) -> None:
        """Write the maps as safetensors.

        Parameters
        ----------
        path : str or Path
            The file to write. An existing one is replaced only if it was saved this way and has not changed.
        """
        write_owned(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | Path) -> "Maps":
        """Read maps that this or an earlier release saved.

        Parameters
        ----------
        path : str or Path
            A file from `Maps.save`, or a study's ``maps.safetensors``.

        Returns
        -------
        Maps
            The maps, which give the embeddings that they gave when they were saved.
        """
        with blaming(path), safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {}).get("unshallow", "{}"))
            if "maps" not in header:
                raise UnshallowError(f"{path} holds no Unshallow maps.")
            if header["format"] > FORMAT:
                raise UnshallowError(f"{path} is in format {header['format']}; update Unshallow to read it.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return cls.from_record(header | arrays)

    def to_bytes(self) -> bytes:
        """The content of the file that `save` writes."""
        record = self.to_record()
        # A reader of format 1 would ignore erasers, so it must refuse just the maps that have them.
        header = {"format": FORMAT if self.erasers else 1, "maps": record.pop("maps")}
        return save(record, {"unshallow": json.dumps(header)})

    def to_record(self) -> dict[str, Any]:
        """The arrays by name, and under "maps" everything else as JSON values."""
        described = {name: getattr(self, name) for name in _DESCRIBED}
        record: dict[str, Any] = {"maps": described}
        for level, (weight, intercept) in enumerate(zip(self.weights, self.intercepts, strict=True), 1):
            record[f"weights {level}"] = weight
            record[f"intercept {level}"] = intercept
        for level, eraser in self.erasers.items():
            record[f"erased directions {level}"] = eraser.directions
            record[f"erased readout {level}"] = eraser.readout
            described.setdefault("erased_variance", {})[str(level)] = eraser.variance_share
        return record

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Maps":
        """The inverse of `to_record`.

        Parameters
        ----------
        record : mapping
            The arrays and the description that `to_record` gave.

        Returns
        -------
        Maps
        """
        described = record["maps"]
        above_lexicon = range(1, len(described["levels"]))
        return cls(
            weights=[record[f"weights {level}"] for level in above_lexicon],
            intercepts=[record[f"intercept {level}"] for level in above_lexicon],
            erasers={
                int(level): Eraser(record[f"erased directions {level}"], record[f"erased readout {level}"], share)
                for level, share in described.get("erased_variance", {}).items()
            },
            **{name: described[name] for name in _DESCRIBED},
        )


def labelled_embeddings(values: np.ndarray, words: Sequence[str], levels: Sequence[str]) -> xr.DataArray:
    """Embeddings (word, level, dim) with their coordinates, as they are stored."""
    coordinates = {"word": np.array(words, object), "level": list(levels)}
    return xr.DataArray(values, coordinates, ("word", "level", "dim"), "embedding", {"format": EMBEDDINGS_FORMAT})
