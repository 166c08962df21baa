"""How common each word is in its language."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from unshallow.errors import UnshallowError, suggest
from unshallow.features.source import FeatureSource, SourceContext
from unshallow.features.space import FeatureSpace
from unshallow.features.wanted import Wanted, wanted_features
from unshallow.recordings.recording import Recording

MEASURES = ("frequency",)
_RARE = 3.0  # once in a million words. The middle word of running text is some hundred times as common.


def word_frequencies(words: Iterable[str], language: str) -> np.ndarray:
    """(word, 1) on the Zipf scale: log10 of occurrences in a billion words, and 0 for a word that wordfreq lacks."""
    return _frequencies(tuple(words), language).copy()


@lru_cache(maxsize=8)  # many people hear the same story
def _frequencies(words: tuple[str, ...], language: str) -> np.ndarray:
    import wordfreq

    language = re.split("[-_]", language)[0].lower()
    languages = sorted(wordfreq.available_languages())
    if language not in languages:
        raise UnshallowError(f"there are no word frequencies for {language!r}. {suggest(language, languages)}")
    try:
        known = {word: wordfreq.zipf_frequency(word, language) for word in set(words)}
    except ImportError as error:
        raise UnshallowError(
            f'word frequencies in {language!r} need {error.name}. Install it with: pip install "wordfreq[cjk]"'
        ) from None
    frequencies = np.array([known[word] for word in words], float)
    if np.median(frequencies) < _RARE:
        raise UnshallowError(
            f"most of these words are rare or unknown in the language {language!r}. Set `syllable_language` to "
            "theirs, or give the words a column 'frequency'."
        )
    return frequencies[:, None]


@dataclass(frozen=True)
class Frequency(FeatureSource):
    wanted: Sequence[Wanted]
    language: str

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        computed = [feature for feature in self.wanted if not feature.in_table(recording.words)]
        try:
            return [feature.space(word_frequencies(recording.story.words, self.language)) for feature in computed]
        except UnshallowError as error:
            raise UnshallowError(f"{recording.files.words}: {error}") from None


def from_settings(context: SourceContext) -> Frequency | None:
    wanted = wanted_features(context.settings, MEASURES)
    return Frequency(wanted, context.settings.encoding.syllable_language) if wanted else None
