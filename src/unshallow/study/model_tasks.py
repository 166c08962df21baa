"""What workers do with the corpus, the maps and the words. Heavy imports wait until a task really runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from unshallow.engine.store import Record
from unshallow.engine.tasks import Machine, Shared
from unshallow.errors import UnshallowError
from unshallow.language.cache import loaded
from unshallow.language.source import ModelSource
from unshallow.progress import stepping
from unshallow.residuals.folds import FOLDS, run_length

if TYPE_CHECKING:
    from unshallow.language.states import States
    from unshallow.residuals.moments import Moments

_FEWEST_TOKENS = 100
_MOST_HELD_OUT = 8192


@dataclass(frozen=True)
class Span:
    """A stretch of one of the corpus's texts. Its tokens are counted from the separator."""

    text: int
    start: int
    stop: int


@dataclass(frozen=True)
class Corpus:
    """Texts, how many of their tokens to use, and how to read them."""

    texts: Shared
    tokens: int | None
    exact: bool
    source: ModelSource
    layers: list[int]
    context: int

    def read(self, machine: Machine, fold: int | None) -> Iterator["States"]:
        """States of a fold's training runs, or for None of the text that is held out for checks."""
        model = loaded(self.source, machine.device)
        ids = model.tokenizer.ids(self.texts.value)
        runs, spans = _corpus_runs(ids, self.tokens)
        if fold is not None:
            spans = [span for run in runs[fold::FOLDS] for span in run]
        for span in stepping("Reading the corpus", spans):
            yield model.span_states(ids[span.text], span.start, span.stop, self.layers, self.context, self.exact)


def _corpus_runs(ids: Sequence[Sequence[int]], tokens: int | None) -> tuple[list[list[Span]], list[Span]]:
    """The training runs, and the spans held out."""
    sizes = np.array([len(text) - 1 for text in ids])
    if tokens and tokens < sizes.sum():  # the same share of each text, from its start
        sizes = np.diff(np.cumsum(sizes) * tokens // sizes.sum(), prepend=0)
    ends = np.cumsum(sizes)
    begins = ends - sizes
    total = int(ends[-1])
    if total < _FEWEST_TOKENS:
        raise UnshallowError(f"the corpus has {total} tokens. The maps need at least 100, and want 100,000.")

    def spans(start: int, stop: int) -> list[Span]:
        """The parts of texts that lie between two places in the whole corpus."""
        found = []
        for text in np.flatnonzero((ends > start) & (begins < stop) & (sizes > 0)):
            first = max(start, begins[text]) - begins[text]
            last = min(stop, ends[text]) - begins[text]
            found.append(Span(int(text), int(first) + 1, int(last) + 1))
        return found

    training = total - min(total // 10, _MOST_HELD_OUT)
    length = run_length(training)
    runs = [spans(start, min(start + length, training)) for start in range(0, training, length)]
    return runs, spans(training, total)


def corpus_moments(machine: Machine, corpus: Corpus, regress_on: str, fold: int) -> dict[str, Any]:
    """Reading the corpus."""
    from unshallow.residuals.fit import Disentangler

    width = loaded(corpus.source, machine.device).width
    moments = Disentangler(regress_on=regress_on, device=machine.device).empty_moments(len(corpus.layers), width)
    for states in corpus.read(machine, fold):
        moments.add(states)
    return moments.to_arrays() | {"origin": states.origin}


def stored_moments(machine: Machine, folds: list[Record]) -> list["Moments"]:
    """Each fold's sums, from the results of `corpus_moments`."""
    from unshallow.numerics.devices import choose_device, precise
    from unshallow.residuals.moments import Moments

    device = precise(choose_device(machine.device))
    return [Moments.from_arrays(((name, fold[name]) for name in fold if name != "origin"), device) for fold in folds]


def fit_maps(machine: Machine, folds: list[Record], regress_on: str) -> dict[str, Any]:
    """Fitting the maps."""
    from unshallow.residuals.fit import Disentangler

    fitter = Disentangler(regress_on=regress_on, device=machine.device)
    return fitter.solve(stored_moments(machine, folds), None, folds[0]["origin"]).to_record()


def erase_maps(machine: Machine, maps: Record, folds: list[Record], contrasts: list[Record]) -> dict[str, Any]:
    """Erasing the lower levels' probe directions."""
    from unshallow.residuals.erasure import Contrast, with_erasers
    from unshallow.residuals.maps import Maps

    erased = [Contrast(record["level"], record["difference"]) for record in contrasts]
    return with_erasers(Maps.from_record(maps), stored_moments(machine, folds), erased).to_record()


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
