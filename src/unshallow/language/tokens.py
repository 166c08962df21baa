"""Text to tokens, and tokens to words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unshallow.errors import UnshallowError


class Tokenizer:
    """One policy for probes, corpus and stimulus: a single separator, then the text's own tokens."""

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        special = [token for token in (backend.bos_token_id, backend.eos_token_id) if token is not None]
        self.separator: int = special[0] if special else self._encode(["\n"])["input_ids"][0][-1]

    def _encode(self, texts: Sequence[str], offsets: bool = False) -> Any:
        return self._backend(
            list(texts),
            add_special_tokens=False,
            split_special_tokens=True,  # "<|endoftext|>" in a transcript is only text
            return_offsets_mapping=offsets,
            return_attention_mask=False,
            verbose=False,
        )

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's tokens, after the separator."""
        return [[self.separator, *ids] for ids in self._encode(texts)["input_ids"]] if texts else []

    def words(self, words: Sequence[str]) -> tuple[list[int], np.ndarray]:
        """The running text's tokens after the separator, and the index of the word that owns each.

        Every word follows a space, the first too, so that a word is spelt the same wherever it stands.
        """
        encoded = self._encode(["".join(f" {word}" for word in words)], offsets=True)
        word_ends = np.cumsum([len(word) + 1 for word in words])
        spans = np.array(encoded["offset_mapping"][0]).reshape(-1, 2)
        # By a token's last character: a bare space, whose span may be empty, joins the word after it.
        last_characters = np.maximum(spans[:, 1] - 1, spans[:, 0])
        owners = np.searchsorted(word_ends, last_characters, side="right").clip(max=len(words) - 1)
        if len(orphans := np.setdiff1d(np.arange(len(words)), owners)):
            raise UnshallowError(f"word {orphans[0] + 1} ({words[orphans[0]]!r}) has no token in this model.")
        return [self.separator, *encoded["input_ids"][0]], owners
