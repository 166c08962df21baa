"""Numbers that describe each word: the built-in covariates, and a word table's own columns."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyphen

from unshallow.errors import UnshallowError, suggest
from unshallow.io.accounts import Account
from unshallow.io.tables import first_of, numbers


def duration(words: pd.DataFrame) -> np.ndarray:
    return _filled(_durations(words))


def _durations(words: pd.DataFrame) -> np.ndarray:
    return (words.offset - words.onset).where(words.offset >= words.onset).to_numpy()


def pause(words: pd.DataFrame) -> np.ndarray:
    """Silence since the last word ended."""
    ended = words.offset.fillna(words.onset).ffill().cummax().shift()
    return _filled((words.onset - ended).clip(lower=0).to_numpy())


def position(words: pd.DataFrame) -> np.ndarray:
    """Words since the sentence began, by the `sentence` column or else by punctuation."""
    if "sentence" in words:
        begins = words.sentence != words.sentence.shift()
    else:
        begins = words.word.str.contains(r"[.!?…。][\"'”’)]*$").shift(fill_value=True)
        if begins.sum() < 2:
            raise UnshallowError("the covariate 'position' needs a column 'sentence', or words with punctuation.")
    return words.groupby(begins.cumsum().to_numpy()).cumcount().to_numpy(float)


def length(words: pd.DataFrame) -> np.ndarray:
    return words.word.str.len().to_numpy(float)


def syllables(words: pd.DataFrame, language: str) -> np.ndarray:
    """The table's own count, or else hyphenation points plus one."""
    if "syllables" in words:
        return _column(words, "syllables")
    if not pyphen.language_fallback(language):
        raise UnshallowError(f"syllable_language {language!r} is unknown. {suggest(language, pyphen.LANGUAGES)}")
    dictionary = pyphen.Pyphen(lang=language)
    return np.array(
        [sum(1 + len(dictionary.positions(part)) for part in re.findall(r"[\w'’]+", word)) for word in words.word],
        float,
    )


BUILT_IN = {"duration": duration, "pause": pause, "position": position, "length": length}
_NEEDED_TIMES = {"duration": "offset", "pause": "onset"}


def measures(words: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """(word, covariate). A column with gaps gives two covariates: itself, filled, and where the gaps are."""
    columns = [np.empty((len(words), 0))]
    for name in names:
        if own := first_of([name], words.columns):
            gaps = np.isnan(_values(words, own))
            if gaps.all():
                raise UnshallowError(f"the covariate {name!r} has no value for any word.")
            columns += [_column(words, own), *([gaps] if gaps.any() else [])]
        elif name in _NEEDED_TIMES and words[_NEEDED_TIMES[name]].isna().all():
            raise UnshallowError(
                f"the covariate {name!r} needs a column of that name, or words with {_NEEDED_TIMES[name]}s."
            )
        elif name in BUILT_IN:
            columns.append(BUILT_IN[name](words))
        else:
            raise UnshallowError(f"there is no covariate {name!r}. {suggest(name, [*BUILT_IN, *words.columns])}")
    return np.column_stack(columns)


def account_for_gaps(words: pd.DataFrame, names: Sequence[str], account: Account) -> None:
    """Record what `measures` fills in for these covariates, and `duration` and `syllables` for their own."""
    for own in dict.fromkeys(filter(None, (first_of([name], words.columns) for name in [*names, "syllables"]))):
        account.fill(words[own].isna().sum(), f"missing values of {own}, with its mean")
    if words.offset.notna().any():
        unknown = np.isnan(_durations(words)) & words.onset.notna()
        account.fill(unknown.sum(), "missing durations, with the mean")
    elif words.onset.notna().any():
        account.note("there are no offsets, so word duration is not held constant")


def _values(words: pd.DataFrame, name: str) -> np.ndarray:
    return numbers(words[name].set_axis(range(1, len(words) + 1)), "covariates", "word")


def _column(words: pd.DataFrame, name: str) -> np.ndarray:
    return _filled(_values(words, name))


def _filled(values: np.ndarray) -> np.ndarray:
    known = np.isfinite(values)
    return np.where(known, values, values[known].mean() if known.any() else 0.0)
