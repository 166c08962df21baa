"""Text to tokens, and tokens to words."""

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np

from unshallow.errors import UnshallowError
from unshallow.io.text import with_spaces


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

        Every word follows a space, the first too, so that a word is spelt the same wherever it stands. In scripts
        without spaces, such as Chinese, there is none; a token is then kept from reaching into the next word.
        """
        written = with_spaces(words)
        starts = [at for at, word in enumerate(written) if at == 0 or not word.startswith(" ")]
        stretches = [written[start:stop] for start, stop in pairwise([*starts, len(words)])]
        # SentencePiece puts a space before any text. A line break takes that space, and is dropped with it.
        leads = ["" if stretch[0].startswith(" ") else "\n" for stretch in stretches]
        encoded = self._encode([lead + "".join(own) for lead, own in zip(leads, stretches, strict=True)], offsets=True)
        ids, owners = [self.separator], []
        for at, stretch in enumerate(stretches):
            spans = np.array(encoded["offset_mapping"][at]).reshape(-1, 2) - len(leads[at])
            # By a token's last character: a bare space, whose span may be empty, joins the word after it.
            last_characters = np.maximum(spans[:, 1] - 1, spans[:, 0])
            word_ends = np.cumsum([len(word) for word in stretch])
            own = np.searchsorted(word_ends, last_characters, side="right").clip(max=len(stretch) - 1)
            ids += compress(encoded["input_ids"][at], last_characters >= 0)
            owners += (starts[at] + own[last_characters >= 0]).tolist()
        if len(orphans := np.setdiff1d(np.arange(len(words)), owners)):
            raise UnshallowError(f"word {orphans[0] + 1} ({words[orphans[0]]!r}) has no token in this model.")
        return ids, np.array(owners)
