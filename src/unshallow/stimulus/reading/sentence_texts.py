"""What a file's running text adds to its list of words: punctuation, and the words that have no row."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError
from unshallow.io.accounts import Account
from unshallow.io.tables import first_of
from unshallow.io.text import spelling


def as_written(words: Sequence[str], text: str) -> list[str] | None:
    """The words with the case and punctuation that they have in `text`. None if their letters are not the text's."""
    letters = [spelling(word) for word in words]
    if not all(letters) or "".join(letters) != spelling(text):
        return None
    places = [at for at, character in enumerate(text) for _ in spelling(character)]
    ends = np.cumsum([len(own) for own in letters])
    cuts = [0]
    for end in ends[:-1]:
        last_letter, next_letter = places[end - 1], places[end]
        between = re.match(r".*\s", text[last_letter:next_letter], re.DOTALL)  # an opening mark follows the last space
        cuts.append(last_letter + between.end() if between else next_letter)
    written = [" ".join(text[start:stop].split()) for start, stop in zip(cuts, [*cuts[1:], len(text)], strict=True)]
    return written if all(written) else None


def holds_sentences(column: pd.Series, words: pd.Series) -> bool:
    """Whether a column has each word's sentence, and not merely a label for it."""
    step = max(1, len(column) // 200)
    pairs = zip(column[::step].map(spelling), words[::step].map(spelling), strict=True)
    return bool(np.mean([word in text and len(text) > len(word) for text, word in pairs]) > 0.7)


def punctuate(words: pd.Series, texts: pd.Series, account: Account) -> pd.Series:
    """Each stretch of words as its text has them, where it has the same letters."""
    stretches = words.groupby((texts != texts.shift()).cumsum().to_numpy())
    written = [word for _, own in stretches for word in as_written(own.tolist(), texts[own.index[0]]) or own.tolist()]
    account.count((words != written).sum(), "words given the case or punctuation of the file's running text")
    return pd.Series(written, words.index, object)


def with_marks(words: pd.Series, source: pd.DataFrame, account: Account) -> pd.Series:
    """The words with the punctuation that a table keeps in columns of its own, as Rev's transcripts do."""
    written = words
    for names, side in ((["prepunctuation"], "before"), (["punctuation", "punct", "punc"], "after")):
        if name := first_of(names, source.columns):
            marks = source[name].where(source[name].str.fullmatch(r"[^\w\s]+").astype(bool), "")
            absent = [mark not in word for word, mark in zip(words, marks, strict=True)]
            marks = marks.where(absent, "")
            written = marks + written if side == "before" else written + marks
    account.count((words != written).sum(), "words given their punctuation from another column")
    return written


def complete_sentences(
    words: pd.DataFrame, texts: pd.Series, numberings: Sequence[np.ndarray], account: Account
) -> pd.DataFrame:
    """Add the words that a sentence has and its rows lack, so that the model reads it whole.

    The new rows have `sentence` and `story`, and the index -1. `numberings` may each number the words of a sentence.
    """
    names = words[[name for name in ("story", "sentence") if name in words]].assign(text=texts)
    stretches = (names != names.shift()).any(axis=1).cumsum().to_numpy()
    written, rows, neighbours = list[str](), list[int](), list[int]()
    for own in pd.Series(stretches).groupby(stretches).indices.values():
        listed, text = words.word.iloc[own].tolist(), texts.iloc[own[0]]
        tokens, places = as_written(listed, text), list(range(len(own)))
        if tokens is None:
            tokens = text.split()
            places = _places(
                listed, tokens, [numbering[own] for numbering in numberings], account.at(words.index[own[0]])
            )
        row_at = dict(zip(places, own.tolist(), strict=True))
        written += tokens
        rows += [row_at.get(at, -1) for at in range(len(tokens))]
        neighbours += [own[0]] * len(tokens)
    whole = words.reset_index(drop=True).reindex(rows).assign(word=written)
    for name in names.columns.drop("text"):
        whole[name] = words[name].to_numpy()[neighbours]
    account.fill(rows.count(-1), "words that have no row, from their sentence's text, as context for the model")
    return whole.set_axis(np.where(np.array(rows) >= 0, words.index[rows], -1))


def _places(words: list[str], tokens: list[str], numberings: Sequence[np.ndarray], place: str) -> list[int]:
    """Where each word stands among the sentence's tokens."""
    wanted, present = [spelling(word) for word in words], [spelling(token) for token in tokens]
    earliest = _matched(wanted, present)
    latest = [len(present) - 1 - at for at in reversed(_matched(wanted[::-1], present[::-1]))]
    sentence = " ".join(tokens)
    if len(earliest) < len(wanted):
        raise UnshallowError(
            f"{place}: the words {' '.join(words)[:80]!r} are not those of their sentence {sentence[:80]!r}, in order. "
            'Set `order` to the columns that sort the rows, or columns = {sentence_text = ""} to read them as they are.'
        )
    if earliest == latest:
        return earliest
    for numbering in numberings:
        for first in (1, 0):
            places = (numbering - first).astype(int).tolist()
            if places == sorted(set(places)) and [present[at] for at in places if 0 <= at < len(present)] == wanted:
                return places
    raise UnshallowError(
        f"{place}: the words {' '.join(words)[:80]!r} fit their sentence {sentence[:80]!r} in two ways. "
        "Put the column that numbers a sentence's words in `order`."
    )


def _matched(wanted: list[str], present: list[str]) -> list[int]:
    """The earliest places at which `wanted` occurs in order, as far as it does."""
    places: list[int] = []
    for at, token in enumerate(present):
        if len(places) < len(wanted) and token == wanted[len(places)]:
            places.append(at)
    return places
