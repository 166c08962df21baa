"""The text that trains the maps."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming, listing
from unshallow.io.tables import first_of, read_table, usual_column
from unshallow.io.text import UNSPACED, parse_json, read_text, suffix_of

_MATCH = 8  # this many words in a row are a quotation, not a common phrase
_TEXT_COLUMNS = ("line_text", "utterance", "text", "sentence")
# With the space before it. In a script without spaces, each character counts as a word.
_WORD = re.compile(rf"\s*(?:[{UNSPACED}]|[^\s{UNSPACED}]+)")


def read_corpus(paths: Iterable[Path], episodes: Sequence[int] | None = None) -> list[str]:
    """One text for each file, or for each episode of This American Life."""
    paths = list(paths)
    texts = [
        " ".join(text.split())
        for path in paths
        for episode, text in _texts(path)
        if episodes is None or episode is None or episode in episodes
    ]
    if not any(texts):
        raise UnshallowError(f"{listing(paths)}: no text" + (f" of episodes {listing(episodes)}." if episodes else "."))
    return [text for text in texts if text]


def _texts(path: Path) -> Iterator[tuple[int | None, str]]:
    suffix = suffix_of(path)
    if suffix == ".nlp":
        with blaming(path):
            table = pd.read_csv(io.StringIO(read_text(path)), sep="|", dtype=str, na_filter=False, quoting=3)
            yield None, " ".join(table.get("prepunctuation", "") + table["token"] + table["punctuation"])
    elif suffix == ".json":
        episodes = parse_json(read_text(path), path)
        try:
            for name, turns in episodes.items():
                yield _episode(name), " ".join(turn["utterance"] for turn in turns)
        except (AttributeError, KeyError, TypeError):
            raise UnshallowError(f"{path}: expected episodes, each a list of turns with an 'utterance'.") from None
    elif suffix in (".csv", ".tsv", ".xlsx"):
        table = read_table(path, lambda names: first_of(_TEXT_COLUMNS, names), "a column 'text' or 'line_text'")
        by = first_of(["episode_id", "episode"], table.columns)
        lines = table[usual_column(_TEXT_COLUMNS, table.columns, path, "Rename one.")]
        for name, text in lines.groupby(table[by] if by else np.full(len(table), ""), sort=False):
            yield _episode(name), " ".join(text)
    else:
        yield None, read_text(path)


def _episode(name: str) -> int | None:
    return int(digits[0]) if (digits := re.search(r"\d+", name)) else None


def without_passages(texts: Sequence[str], stimuli: Iterable[Sequence[str]]) -> tuple[list[str], int]:
    """The texts cut around every passage that a stimulus holds, and the number of words removed."""

    def runs(words: Sequence[str]) -> Iterator[tuple[tuple[str, ...], int, int]]:
        # Split at apostrophes and hyphens, which transcripts and aligners treat differently.
        pieces = [(piece, at) for at, word in enumerate(words) for piece in re.findall(r"\w+", word.lower())]
        for start in range(len(pieces) - _MATCH + 1):
            spellings, places = zip(*pieces[start : start + _MATCH], strict=True)
            yield spellings, places[0], places[-1] + 1

    heard = {run for words in stimuli for run, _, _ in runs(_WORD.findall(" ".join(words)))}
    if not heard:
        return list(texts), 0
    kept, removed = [], 0
    for words in map(_WORD.findall, texts):
        start = 0
        for run, first, stop in runs(words):
            if run in heard:
                kept.append("".join(words[start:first]).strip())
                removed += stop - max(start, first)
                start = stop
        kept.append("".join(words[start:]).strip())
    return [text for text in kept if text], removed
