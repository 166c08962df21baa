"""A story: a table of words, as the model reads it."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from unshallow.engine.tasks import digest


@dataclass(frozen=True, eq=False)
class Story:
    """`table` is as `read_words` gives it.

    A `timed` story is running speech, whose clock is in seconds. In any other the clock counts words,
    and the model's context restarts at each sentence, if the table marks sentences.
    """

    name: str
    table: pd.DataFrame
    timed: bool = True

    @cached_property
    def words(self) -> list[str]:
        return self.table.word.tolist()

    @cached_property
    def sentences(self) -> list[int] | None:
        """For each word, the number of its sentence. None for running text."""
        if self.timed or "sentence" not in self.table:
            return None
        begins = self.table.sentence != self.table.sentence.shift()
        return begins.cumsum().tolist()

    @cached_property
    def sentence_texts(self) -> list[str]:
        """For each word, the whole of its sentence."""
        by_sentence = self.table.word.str.lower().groupby(np.array(self.sentences))
        return by_sentence.transform(" ".join).tolist()

    @cached_property
    def spellings(self) -> list[str]:
        """The words without case or punctuation."""
        return [re.sub(r"\W", "", word.lower()) for word in self.words]

    @cached_property
    def identity(self) -> str:
        """The same for all stories of the same spellings. They share a clock."""
        return digest(self.spellings)

    @cached_property
    def text_key(self) -> str:
        """The same for stories that the model reads alike. They share embeddings."""
        return digest([self.words, self.sentences])

    @cached_property
    def clock(self) -> np.ndarray:
        """Each word's moment on the stimulus. NaN for a word without an onset."""
        if self.timed:
            return self.table.onset.to_numpy(float)
        return np.arange(len(self.table), dtype=float)

    @cached_property
    def filled_clock(self) -> np.ndarray:
        """The clock, with each word that lacks an onset placed between its neighbours."""
        known = np.flatnonzero(np.isfinite(self.clock))
        return np.interp(np.arange(len(self.clock)), known, self.clock[known])
