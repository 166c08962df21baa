"""The language model as users see it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from unshallow.errors import UnshallowError
from unshallow.language.forward import Network
from unshallow.language.loading import load_body, load_tokenizer
from unshallow.language.prefixes import read_sentences
from unshallow.language.source import ModelSource, check_request, config_file, inspect
from unshallow.language.states import States
from unshallow.language.tokens import Tokenizer
from unshallow.language.windows import exact_windows, read_windows, strided_windows
from unshallow.numerics.devices import Device, choose_device


class LanguageModel:
    """A causal Hugging Face model, by hub name or folder, as a source of hidden states.

    Layer 0 is the token's input embedding, without position. Layer k is the residual stream
    after block k, before any final norm. States come back as float32 NumPy arrays.
    """

    def __init__(
        self,
        name: str | Path,
        *,
        device: Device = "auto",
        dtype: str = "auto",
        revision: str | None = None,
        trust_remote_code: bool = False,
        random_weights: bool = False,
        attention: str | None = None,
    ) -> None:
        self.name = str(name)
        self._shape = inspect(self.name, revision)
        self.depth, self.width = self._shape.depth, self._shape.width
        self.revision = None if Path(name).is_dir() else config_file(self.name, revision).parent.name
        source = ModelSource(self.name, self.revision, dtype, trust_remote_code, random_weights)
        self.network = Network(load_body(source, choose_device(device), attention), self.depth, self.name)
        self.tokenizer = Tokenizer(load_tokenizer(source))
        self._require_causal()
        self.fingerprint = self._fingerprint()

    def _require_causal(self) -> None:
        ids, deepest = [self.tokenizer.separator, 1, 2, 3, 4, 5], [self.depth]
        if not self.network.agrees(lambda: self.network.plain(ids, deepest, 1), self.network.plain(ids[:2], deepest)):
            raise UnshallowError(f"{self.name} is not causal: a later token changes an earlier state.")

    def _fingerprint(self) -> list[float]:
        """A few numbers that tell this model from any other, wherever it is kept."""
        state = self.network.plain(self.tokenizer.ids(["The cat sat."])[0], [self.depth])
        return state[0, 0, :32].tolist()

    def _labelled(self, states: np.ndarray, layers: Sequence[int], context: int | None) -> States:
        origin = {"model": self.name, "revision": self.revision, "fingerprint": self.fingerprint}
        return States.of(states, origin | {"layers": [int(layer) for layer in layers], "context": context})

    def token_states(self, text: str, layers: Sequence[int], context: int = 50) -> States:
        """States (token, layer, dim), each token read with the `context - 1` tokens before it."""
        ids = self.tokenizer.ids([text])[0]
        return self.span_states(ids, 1, len(ids), layers, context, exact=True)

    def corpus_states(
        self, texts: Sequence[str], layers: Sequence[int], context: int = 50, exact: bool = False
    ) -> Iterator[States]:
        """Batches of states (token, layer, dim) for `Disentangler.fit`, read in strides."""
        step = 20 * context
        for ids in self.tokenizer.ids([texts] if isinstance(texts, str) else texts):
            for start in range(1, len(ids), step):
                yield self.span_states(ids, start, min(start + step, len(ids)), layers, context, exact)

    def span_states(
        self, ids: Sequence[int], start: int, stop: int, layers: Sequence[int], context: int, exact: bool
    ) -> States:
        """States of `ids[start:stop]`, where `ids[0]` is the separator."""
        check_request(self.name, self._shape, list(layers), context)
        check_request(self.name, self._shape, list(layers), context if exact else context + context // 2)
        windows = (exact_windows if exact else strided_windows)(ids, context, start, stop)
        return self._labelled(read_windows(self.network, windows, layers), layers, context)

    def word_states(
        self,
        words: Sequence[str],
        layers: Sequence[int],
        context: int = 50,
        sentences: Sequence[object] | None = None,
        part: slice = slice(None),
    ) -> States:
        """States (word, layer, dim): the mean over each word's tokens, in exact windows.

        Context restarts wherever the label in `sentences` changes. `part` reads only those words.
        """
        check_request(self.name, self._shape, list(layers), context)
        words = words.split() if isinstance(words, str) else [str(word) for word in words]
        labels = [0] * len(words) if sentences is None else list(sentences)
        if not words or len(labels) != len(words):
            raise UnshallowError(f"got {len(words)} words and {len(labels)} sentence labels.")
        first, last, _ = part.indices(len(words))
        windows, counts, start = [], [], 0
        for _, members in groupby(labels):
            stop = start + len(list(members))
            if start < last and stop > first:
                ids, owners = self.tokenizer.words(words[start:stop])
                low, high = np.searchsorted(owners, [first - start, last - start]).tolist()
                windows += exact_windows(ids, context, low + 1, high + 1)
                counts.append(np.unique_counts(owners[low:high]).counts)
            start = stop
        sizes = np.concatenate(counts)
        sums = np.add.reduceat(read_windows(self.network, windows, layers), np.cumsum(sizes) - sizes)
        return self._labelled(sums / sizes[:, None, None].astype(np.float32), layers, context)

    def sentence_states(self, sentences: Sequence[str], layers: Sequence[int] | None = None) -> States:
        """States (sentence, layer, dim) of each sentence's last token, read alone. All layers by default."""
        if isinstance(sentences, str) or not len(sentences):
            raise UnshallowError("sentences must be a list of one or more strings.")
        layers = range(self.depth + 1) if layers is None else layers
        ids = self.tokenizer.ids(list(sentences))
        if empty := [number for number, tokens in enumerate(ids, 1) if len(tokens) < 2]:
            raise UnshallowError(f"sentence {empty[0]} is empty.")
        check_request(self.name, self._shape, list(layers), max(map(len, ids)))
        return self._labelled(read_sentences(self.network, ids, layers, self._shape.positions), layers, None)
