"""Whether the rows of a table without times are in the order of the text. Shuffled rows give false findings."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError
from unshallow.io.accounts import Account
from unshallow.io.tables import labels, numbers, plain

_POSITION = re.compile(
    r"zone|position|pos|idx|ianum|ia_id|context_length|sentpos"
    r"|(word|w)_?(pos|position|idx|index|id|nr|no|num|number|order)(_(in|within)_\w+)?"
)
_ADVICE = (
    "The model must read the words in order. Set `order` to the columns that sort them, as in "
    'order = ["item", "position"], or to [] if they are in order as they stand.'
)


def word_numbers(table: pd.DataFrame, also: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """The columns of whole numbers that, by their names, number the words; and `also` those, last first."""
    names = [*reversed(also), *sorted(name for name in table if _POSITION.fullmatch(plain(name)))]
    found = {name: _whole_numbers(table[name]) for name in names}
    return {name: values for name, values in found.items() if values is not None}


def _whole_numbers(column: pd.Series) -> np.ndarray | None:
    try:
        values = numbers(column, "")
    except UnshallowError:
        return None
    return values if (values % 1 == 0).all() else None


def check_text_order(table: pd.DataFrame, word: str, onset: str | None, account: Account) -> None:
    """Refuse rows that a column shows to be out of order, or that are in the order of the alphabet."""
    for name, values in (word_numbers(table) or _unnamed_counters(table.drop(columns=word))).items():
        steps = np.diff(values)
        # Gaps and each sentence's new start are allowed, so most steps must go a little forward.
        counts_on = (steps == 1).sum() >= len(steps) / 2 or (steps > 0).sum() >= 0.75 * len(steps)
        if len(table) > 2 and steps.any() and not counts_on:
            line = table.index[1 + np.argmax(steps != 1)]
            raise UnshallowError(f"{account.at(line)} onwards: by {name!r}, the rows are not in text order. {_ADVICE}")
    if onset and len(table) > 10 and (pd.to_numeric(table[onset], errors="coerce").diff() < 0).mean() > 0.35:
        raise UnshallowError(f"{account.file}: by {onset!r}, the rows are not in text order. {_ADVICE}")
    letters = table[word].str.casefold().str.replace(r"[\W\d_]", "", regex=True).to_numpy(object)
    rising, falling = (letters[1:] > letters[:-1]).sum(), (letters[1:] < letters[:-1]).sum()
    if rising + falling >= 12 and min(rising, falling) <= 0.05 * (rising + falling):
        raise UnshallowError(f"{account.file}: the words are in alphabetical order. {_ADVICE}")


def _unnamed_counters(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns that count without a gap or a repeat, through the table or within each label of another column."""
    groupings = [np.zeros(len(table), int), *(pd.factorize(table[name])[0] for name in table)]
    groupings = [groups for groups in groupings if 3 * (groups.max() + 1) <= len(table)]
    found = {}
    for name in table:
        if (values := _whole_numbers(table[name])) is None:
            continue
        for groups in groupings:
            order = np.lexsort((values, groups))
            if (np.diff(values[order])[np.diff(groups[order]) == 0] == 1).all():
                found[name] = values
    return found


def check_sentences_whole(words: pd.DataFrame, account: Account) -> None:
    """A sentence may come twice, but its rows may not lie apart."""
    stories = labels(words["story"]) if "story" in words else pd.Series("", words.index)
    names = stories + "\0" + labels(words.sentence)
    stretches = (names != names.shift()).cumsum()
    texts = words.word.groupby(stretches).agg(" ".join)
    firsts = ~stretches.duplicated()
    differs = texts.to_numpy() != texts.groupby(names[firsts].to_numpy()).transform("first").to_numpy()
    if differs.any():
        line = words.index[firsts][differs.argmax()]
        raise UnshallowError(
            f"{account.at(line)}: the rows of sentence {words.sentence[line]!r} lie apart. Set `order` to the columns "
            'that sort them, as in order = ["sentence", "position"]. If sentences are numbered anew in each text, name '
            'that column too, as in columns = {story = "text"}.'
        )
