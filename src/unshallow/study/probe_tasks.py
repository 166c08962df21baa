"""What workers do with probe sentences. Heavy imports wait until a task really runs."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from unshallow.engine.store import Record
from unshallow.engine.tasks import Machine, Task
from unshallow.language.cache import loaded
from unshallow.language.source import ModelSource
from unshallow.probing.folds import FOLDS, bag_of_words_accuracy


@dataclass(frozen=True)
class ShardRows:
    """Some `rows` of a shard of stored states, and their `places` among a probe task's sentences."""

    shard: Task | Record
    rows: np.ndarray
    places: np.ndarray

    @property
    def stored(self) -> Record:
        assert isinstance(self.shard, Record), "the task has not run"
        return self.shard


def baseline(machine: Machine, sentences: list[str], labels: np.ndarray, folds: np.ndarray) -> dict[str, Any]:
    """Bag-of-words baselines."""
    return {"accuracy": bag_of_words_accuracy(sentences, labels, folds)}


def sentence_states(machine: Machine, source: ModelSource, sentences: list[str]) -> dict[str, Any]:
    """Reading probe sentences."""
    states = np.asarray(loaded(source, machine.device).sentence_states(sentences))
    return {str(layer): states[:, layer] for layer in range(states.shape[1])}


def _layer_states(shards: list[ShardRows], layer: int) -> np.ndarray:
    """One layer's states (sentence, dim), in the task's order."""
    states = np.concatenate([part.stored.rows(str(layer), part.rows) for part in shards])
    places = np.concatenate([part.places for part in shards])
    return states[np.argsort(places)]


def level_states(shards: list[ShardRows], layers: list[int]) -> np.ndarray:
    """The states (sentence, level, dim) of a task at the levels' layers."""
    return np.stack([_layer_states(shards, layer) for layer in layers], axis=1)


def probe_logits(
    machine: Machine, shards: list[ShardRows], labels: np.ndarray, folds: np.ndarray, penalty: float
) -> dict[str, Any]:
    """Probing every layer."""
    from unshallow.probing.probes import layer_logits

    layers = len(shards[0].stored)
    logits = layer_logits(lambda layer: _layer_states(shards, layer), layers, labels, folds, penalty, machine.device)
    return {"logits": logits}


def probe_contrast(
    machine: Machine, shards: list[ShardRows], labels: np.ndarray, layers: list[int], level: int
) -> dict[str, Any]:
    """Finding the probe tasks' directions."""
    from unshallow.residuals.erasure import Contrast

    return asdict(Contrast.of(level, level_states(shards, layers), labels))


def cross_probe(
    machine: Machine,
    shards: list[ShardRows],
    labels: np.ndarray,
    folds: np.ndarray,
    penalty: float,
    layers: list[int],
    maps: Record | None,
    regress_on: str,
) -> dict[str, Any]:
    """Probing the embeddings.

    Gives held-out logits (sentence, level) from the raw states and from the embeddings. Without `maps`, new ones are
    fitted on each fold's training sentences.
    """
    from unshallow.probing.probes import layer_logits, one_fold_logits
    from unshallow.residuals.maps import Maps
    from unshallow.residuals.refit import refitted_embeddings

    def held_out_logits(values: np.ndarray) -> np.ndarray:
        return layer_logits(lambda level: values[:, level], len(layers), labels, folds, penalty, machine.device)

    states = level_states(shards, layers)
    of_states = held_out_logits(states)
    if maps is not None:
        return {"states": of_states, "embeddings": held_out_logits(Maps.from_record(maps).transform(states))}

    of_embeddings = of_states.copy()  # the lexicon's embedding is its state
    training = folds != np.arange(FOLDS)[:, None]
    for rows, embeddings in zip(
        training, refitted_embeddings(states, training, regress_on, machine.device), strict=True
    ):
        of_embeddings[~rows, 1:] = one_fold_logits(embeddings[:, 1:], labels, rows, penalty, machine.device)[~rows]
    return {"states": of_states, "embeddings": of_embeddings}
