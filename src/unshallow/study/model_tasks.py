"""What workers do with the language model. Heavy imports wait until a task really runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from unshallow.engine.store import Record
from unshallow.engine.tasks import Machine, Shared
from unshallow.errors import UnshallowError
from unshallow.language.source import ModelSource
from unshallow.probing.folds import FOLDS, bag_of_words_accuracy
from unshallow.progress import stepping
from unshallow.residuals.folds import FOLDS as MAP_FOLDS
from unshallow.residuals.folds import run_length

Span = tuple[int, int, int]  # a text's number, and a start and a stop among its tokens
Rows = list[tuple[Record, np.ndarray]]  # for each shard of states: which of its rows, and where they go


@lru_cache(maxsize=1)
def loaded(source: ModelSource, device: str) -> Any:
    """The model, kept between tasks."""
    from unshallow.language.model import LanguageModel

    loaded.cache_clear()  # free the last model before the next one loads
    return LanguageModel(
        source.name,
        device=device,
        dtype=source.dtype,
        revision=None if Path(source.name).is_dir() else source.revision,
        trust_remote_code=source.trust_remote_code,
        random_weights=source.random_weights,
    )


def baseline(machine: Machine, sentences: list[str], labels: np.ndarray, folds: np.ndarray) -> dict[str, Any]:
    """Bag-of-words baselines."""
    return {"accuracy": bag_of_words_accuracy(sentences, labels, folds)}


def sentence_states(machine: Machine, source: ModelSource, sentences: list[str]) -> dict[str, Any]:
    """Reading probe sentences."""
    states = np.asarray(loaded(source, machine.device).sentence_states(sentences))
    return {str(layer): states[:, layer] for layer in range(states.shape[1])}


def _gather(shards: Rows, layer: int) -> np.ndarray:
    parts = np.concatenate([shard.rows(str(layer), rows) for shard, (rows, _) in shards])
    return parts[np.argsort(np.concatenate([places for _, (_, places) in shards]))]


def probe_logits(
    machine: Machine, shards: Rows, labels: np.ndarray, folds: np.ndarray, penalty: float
) -> dict[str, Any]:
    """Probing every layer."""
    from unshallow.probing.probes import layer_logits

    layers = len(shards[0][0])
    return {
        "logits": layer_logits(lambda layer: _gather(shards, layer), layers, labels, folds, penalty, machine.device)
    }


def cross_probe(
    machine: Machine,
    shards: Rows,
    labels: np.ndarray,
    folds: np.ndarray,
    penalty: float,
    layers: list[int],
    maps: Record | None,
    regress_on: str,
) -> dict[str, Any]:
    """Probing the embeddings.

    Without `maps`, new ones are fitted on each fold's training sentences.
    """
    from unshallow.probing.probes import layer_logits
    from unshallow.residuals.fit import Disentangler
    from unshallow.residuals.maps import Maps

    states = np.stack([_gather(shards, layer) for layer in layers], axis=1)

    def logits_with(fitted: Maps) -> np.ndarray:
        embeddings = fitted.transform(states)
        return layer_logits(lambda level: embeddings[:, level], len(layers), labels, folds, penalty, machine.device)

    if maps is not None:
        return {"logits": logits_with(Maps.from_record(maps))}
    logits = np.empty((len(labels), len(layers)), np.float32)
    for test in folds == np.arange(FOLDS)[:, None]:
        logits[test] = logits_with(Disentangler(regress_on=regress_on, device=machine.device).fit(states[~test]))[test]
    return {"logits": logits}


@dataclass(frozen=True)
class Corpus:
    """Texts, how many of their tokens to use, and how to read them."""

    texts: Shared
    tokens: int | None
    exact: bool
    source: ModelSource
    layers: list[int]
    context: int

    def read(self, machine: Machine, fold: int | None) -> Iterator[Any]:
        """States of a fold's training runs, or for None of the text that is held out for checks."""
        model = loaded(self.source, machine.device)
        ids = model.tokenizer.ids(self.texts.value)
        runs, held_out = _corpus_runs(ids, self.tokens)
        spans = held_out if fold is None else [span for run in runs[fold::MAP_FOLDS] for span in run]
        for text, start, stop in stepping("Reading the corpus", spans):
            yield model.span_states(ids[text], start, stop, self.layers, self.context, self.exact)


def _corpus_runs(ids: Sequence[Sequence[int]], tokens: int | None) -> tuple[list[list[Span]], list[Span]]:
    """The training runs, and the spans held out."""
    sizes = np.array([len(text) - 1 for text in ids])
    if tokens and tokens < sizes.sum():  # the same share of each text, from its start
        sizes = np.diff(np.cumsum(sizes) * tokens // sizes.sum(), prepend=0)
    ends = np.cumsum(sizes)
    if ends[-1] < 100:
        raise UnshallowError(f"the corpus has {ends[-1]} tokens. The maps need at least 100, and want 100,000.")

    def spans(start: int, stop: int) -> list[Span]:
        touched = range(np.searchsorted(ends, start, side="right"), np.searchsorted(ends, stop) + 1)
        begins = ends - sizes
        return [
            (i, int(max(start - begins[i], 0)) + 1, int(min(stop, ends[i]) - begins[i]) + 1)
            for i in touched
            if sizes[i]
        ]

    training = int(ends[-1] - min(ends[-1] // 10, 8192))
    length = run_length(training)
    runs = [spans(start, min(start + length, training)) for start in range(0, training, length)]
    return runs, spans(training, int(ends[-1]))


def corpus_moments(machine: Machine, corpus: Corpus, regress_on: str, fold: int) -> dict[str, Any]:
    """Reading the corpus."""
    from unshallow.residuals.fit import Disentangler

    width = loaded(corpus.source, machine.device).width
    moments = Disentangler(regress_on=regress_on, device=machine.device).empty_moments(len(corpus.layers), width)
    for states in corpus.read(machine, fold):
        moments.add(states)
    return moments.to_arrays() | {"origin": states.origin}


def fit_maps(machine: Machine, folds: list[Record], regress_on: str) -> dict[str, Any]:
    """Fitting the maps."""
    from unshallow.residuals.fit import Disentangler
    from unshallow.residuals.moments import Moments

    fitter = Disentangler(regress_on=regress_on, device=machine.device)
    moments = [Moments.from_arrays(((n, fold[n]) for n in fold if n != "origin"), fitter.device) for fold in folds]
    return fitter.solve(moments, None, folds[0]["origin"]).to_record()


def check_maps(machine: Machine, corpus: Corpus, maps: Record) -> dict[str, Any]:
    """Checking the maps on held-out text."""
    from unshallow.numerics.devices import choose_device
    from unshallow.residuals.checks import separation
    from unshallow.residuals.maps import Maps

    states = np.concatenate(list(corpus.read(machine, None)))
    places = [str(place) for place in range(len(corpus.layers))]
    table = separation(states, Maps.from_record(maps).transform(states), places, choose_device(machine.device))
    return {"table": table.to_dict("list")}


def word_states(
    machine: Machine, source: ModelSource, text: Shared, layers: list[int], context: int, start: int, stop: int
) -> dict[str, Any]:
    """Reading the stimulus."""
    words, sentences = text.value
    return {"states": loaded(source, machine.device).word_states(words, layers, context, sentences, slice(start, stop))}


def word_embeddings(machine: Machine, parts: list[Record], maps: Record) -> dict[str, Any]:
    """Disentangling the words."""
    from unshallow.residuals.maps import Maps

    # The maps are affine, so the residual of a word's mean state is the mean of its tokens' residuals.
    embeddings = Maps.from_record(maps).with_full(np.concatenate([part["states"] for part in parts]))
    return {str(level): embeddings[:, level] for level in range(embeddings.shape[1])}
