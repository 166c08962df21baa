"""The language model as users see it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError
from unshallow.language.forward import Network
from unshallow.language.loading import load_model, load_tokenizer
from unshallow.language.opening import opened_with, opening_token
from unshallow.language.predictions import read_predictions
from unshallow.language.prefixes import read_sentences
from unshallow.language.source import ModelSource, check_request, config_file, inspect
from unshallow.language.states import States
from unshallow.language.tokens import Tokenizer
from unshallow.language.windows import exact_windows, read_windows, strided_windows
from unshallow.numerics.devices import Device, choose_device


@dataclass(frozen=True)
class _Passage:
    """A text that is read from its start, of which `ids[start:stop]` spell the wanted words."""

    ids: list[int]
    start: int
    stop: int
    token_counts: np.ndarray  # for each wanted word


class LanguageModel:
    """A causal Hugging Face model, by hub name or folder, as a source of hidden states.

    Layer 0 is the token's input embedding, without position. Layer k is the residual stream
    after block k, before any final norm. States come back as float32 NumPy arrays.

    Parameters
    ----------
    name : str or pathlib.Path
        A name on the hub, or a folder. A cached model is used without going online.
    device : str or torch.device
        "auto", "cpu", "cuda", "cuda:1" or "mps". "cuda" spreads a large model over all GPUs.
    dtype : str
        The precision of the weights. "auto" is bfloat16 on a GPU that has it, and otherwise float32.
    revision : str, optional
        A branch, tag or commit on the hub.
    trust_remote_code : bool
        Allow the model's publisher's own Python to run.
    random_weights : bool
        Build the same architecture untrained, from a fixed seed.
    attention : str, optional
        Transformers' `attn_implementation`, such as "eager".

    Attributes
    ----------
    depth : int
        The number of blocks, and so the last layer.
    width : int
        The dimensions of a state.

    Examples
    --------
    >>> lm = us.LanguageModel("HuggingFaceTB/SmolLM2-135M")
    >>> states = lm.word_states(words.word, layers=[0, 6, 12])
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
        self._with_head, self._head_has_weights = load_model(source, choose_device(device), attention)
        self.network = Network(self._with_head.base_model, self.depth, self.name)
        self.tokenizer = Tokenizer(load_tokenizer(source))
        self._require_causal()
        self.fingerprint = self._fingerprint()
        self._opening = opening_token(self.network, self.tokenizer, self.depth)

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
        """Each token's hidden states, read in a window of its own.

        Parameters
        ----------
        text : str
            Running text.
        layers : list of int
            From 0 to `depth`.
        context : int
            The tokens in a window, the token itself included.

        Returns
        -------
        array, (token, layer, dim)

        Examples
        --------
        >>> states = lm.token_states("The keeper climbed the tower.", layers=[0, 6])
        """
        ids = self.tokenizer.ids([text])[0]
        return self.span_states(ids, 1, len(ids), layers, context, exact=True)

    def corpus_states(
        self, texts: Sequence[str], layers: Sequence[int], context: int = 50, exact: bool = False
    ) -> Iterator[States]:
        """Batches of a corpus's hidden states, for `Disentangler.fit`.

        Parameters
        ----------
        texts : list of str
            Each is read from its start.
        layers : list of int
            From 0 to `depth`.
        context : int
            The tokens in a window, the token itself included.
        exact : bool
            Give each token its own window. By default windows move in strides, which is far faster, and a token
            sees between half and one and a half contexts.

        Returns
        -------
        iterator of arrays, (token, layer, dim)

        Examples
        --------
        >>> maps = us.Disentangler().fit(lm.corpus_states(texts, layers=[0, 4, 8, 12]))
        """
        step = 20 * context
        for ids in self.tokenizer.ids([texts] if isinstance(texts, str) else list(texts)):
            for start in range(1, len(ids), step):
                yield self.span_states(ids, start, min(start + step, len(ids)), layers, context, exact)

    def span_states(
        self, ids: Sequence[int], start: int, stop: int, layers: Sequence[int], context: int, exact: bool
    ) -> States:
        """The hidden states of a stretch of tokens.

        Parameters
        ----------
        ids : list of int
            A text's tokens after the separator, as `tokenizer.ids` gives them.
        start, stop : int
            The stretch `ids[start:stop]`. The separator has no state, so `start` is at least 1.
        layers : list of int
            From 0 to `depth`.
        context : int
            The tokens in a window, the token itself included.
        exact : bool
            As for `corpus_states`.

        Returns
        -------
        array, (token, layer, dim)

        Examples
        --------
        >>> states = lm.span_states(lm.tokenizer.ids([text])[0], 1, 100, [6], context=50, exact=True)
        """
        check_request(self.name, self._shape, list(layers), context)
        if not exact:  # a strided window is longer than its context
            check_request(self.name, self._shape, list(layers), context + context // 2)
        windows = (exact_windows if exact else strided_windows)(ids, context, start, stop)
        windows = opened_with(self._opening, self.tokenizer.separator, windows)
        return self._labelled(read_windows(self.network, windows, layers), layers, context)

    def word_states(
        self,
        words: Sequence[str],
        layers: Sequence[int],
        context: int = 50,
        sentences: Sequence[object] | None = None,
        part: slice = slice(None),
    ) -> States:
        """Each word's hidden states: the mean over its tokens, each read in its own window.

        Parameters
        ----------
        words : list of str
            In text order, with their punctuation.
        layers : list of int
            From 0 to `depth`. One pass gives them all.
        context : int
            The tokens in a window, the token itself included.
        sentences : list, optional
            A label for each word. Context restarts wherever it changes.
        part : slice
            Read only these words. Those before them still serve as context.

        Returns
        -------
        array, (word, layer, dim)

        Examples
        --------
        >>> states = lm.word_states(words.word, layers=[0, 6, 12])
        """
        check_request(self.name, self._shape, list(layers), context)
        passages = self._passages(words, sentences, part)
        windows = [window for text in passages for window in exact_windows(text.ids, context, text.start, text.stop)]
        windows = opened_with(self._opening, self.tokenizer.separator, windows)
        counts = np.concatenate([text.token_counts for text in passages])
        sums = np.add.reduceat(read_windows(self.network, windows, layers), np.cumsum(counts) - counts)
        return self._labelled(sums / counts[:, None, None].astype(np.float32), layers, context)

    def word_predictions(
        self,
        words: Sequence[str],
        context: int = 50,
        sentences: Sequence[object] | None = None,
        part: slice = slice(None),
    ) -> pd.DataFrame:
        """How well the model expected each word.

        Parameters
        ----------
        words, sentences, part
            As for `word_states`.
        context : int
            How many tokens before it each token is predicted from.

        Returns
        -------
        pandas.DataFrame
            A row for each word, in bits. `surprisal` is -log2 p, summed over the word's tokens, punctuation
            included. `entropy` is that of the distribution over tokens just before the word begins.

        Examples
        --------
        >>> words = words.join(lm.word_predictions(words.word))
        """
        check_request(self.name, self._shape, [self.depth], context)
        if not self._head_has_weights:
            raise UnshallowError(f"{self.name} was saved without its output layer, so it cannot predict words.")
        passages = self._passages(words, sentences, part)
        # A token is predicted at the position before its own.
        windows = [
            window for text in passages for window in exact_windows(text.ids, context, text.start - 1, text.stop - 1)
        ]
        tokens = np.concatenate([text.ids[text.start : text.stop] for text in passages])
        surprisal, entropy = read_predictions(self._with_head, self.network, windows, tokens)
        counts = np.concatenate([text.token_counts for text in passages])
        first_tokens = np.cumsum(counts) - counts
        return pd.DataFrame({"surprisal": np.add.reduceat(surprisal, first_tokens), "entropy": entropy[first_tokens]})

    def _passages(self, words: Sequence[str], sentences: Sequence[object] | None, part: slice) -> list[_Passage]:
        """The sentences, or the one running text, that hold the words in `part`."""
        words = words.split() if isinstance(words, str) else [str(word) for word in words]
        labels = [0] * len(words) if sentences is None else list(sentences)
        if not words or len(labels) != len(words):
            raise UnshallowError(f"got {len(words)} words and {len(labels)} sentence labels.")
        first, last, step = part.indices(len(words))
        if step != 1 or first >= last:
            raise UnshallowError(f"part must be a stretch of one or more of the {len(words)} words; got {part}.")
        passages, start = [], 0
        for _, members in groupby(labels):
            stop = start + len(list(members))
            if start < last and stop > first:
                ids, owners = self.tokenizer.words(words[start:stop])
                low, high = np.searchsorted(owners, [first - start, last - start]).tolist()
                # `owners` leaves out the separator, which `ids` begins with.
                passages.append(_Passage(ids, low + 1, high + 1, np.unique_counts(owners[low:high]).counts))
            start = stop
        return passages

    def sentence_states(self, sentences: Sequence[str], layers: Sequence[int] | None = None) -> States:
        """The hidden states of each sentence's last token, for probes.

        Parameters
        ----------
        sentences : list of str
            Each is read alone.
        layers : list of int, optional
            By default all.

        Returns
        -------
        array, (sentence, layer, dim)

        Examples
        --------
        >>> states = lm.sentence_states(["The cats annoy Tim.", "The cats annoys Tim."])
        """
        if isinstance(sentences, str) or not len(sentences):
            raise UnshallowError("sentences must be a list of one or more strings.")
        layers = range(self.depth + 1) if layers is None else layers
        ids = self.tokenizer.ids(list(sentences))
        if empty := [number for number, tokens in enumerate(ids, 1) if len(tokens) < 2]:
            raise UnshallowError(f"sentence {empty[0]} is empty.")
        check_request(self.name, self._shape, list(layers), max(map(len, ids)))
        return self._labelled(read_sentences(self.network, ids, layers, self._shape.positions), layers, None)
