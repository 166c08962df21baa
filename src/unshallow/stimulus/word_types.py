"""Which words are the same word, and how common each is."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

_RAREST = 1e-8  # the frequency of a word that the language's list lacks


def word_types(words: Sequence[str]) -> np.ndarray:
    """Words without their case and the punctuation around them."""
    return np.array([re.sub(r"^\W+|\W+$", "", word).casefold() or word for word in words], object)


def log_counts(types: np.ndarray) -> np.ndarray:
    """For each word, the logarithm of how often its type occurs among these."""
    codes = pd.factorize(types)[0]
    return np.log10(np.bincount(codes)[codes])


def log_frequencies(types: np.ndarray, language: str) -> np.ndarray:
    """Each word's Zipf frequency from `wordfreq`. For a language that it lacks, or numbered types, the `log_counts`."""
    import wordfreq

    code = language.replace("-", "_").partition("_")[0].lower()
    if not isinstance(types[0], str) or code not in wordfreq.available_languages():
        return log_counts(types)
    # Looked up whole, since wordfreq needs further packages to split some languages' text.
    known = wordfreq.get_frequency_dict(code)
    return 9 + np.log10([known.get(word.replace("’", "'"), _RAREST) for word in types])


def follows_spelling(values: np.ndarray, spellings: np.ndarray) -> bool:
    """Whether under 1% of the variance of values (word, dim) lies between words that are spelt alike."""
    _, firsts, codes = np.unique(spellings, return_index=True, return_inverse=True)
    first = firsts[codes]
    again = np.flatnonzero(first != np.arange(len(first)))
    spread = values.std(0, dtype=float)
    differences = (values[again] - values[first[again]])[:, spread > 0] / spread[spread > 0]
    return bool(differences.size and np.square(differences).mean() / 2 < 0.01)
