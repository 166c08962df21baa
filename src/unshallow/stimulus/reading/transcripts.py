"""The JSON of aligners and speech recognisers, as a table with a row for each word."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from unshallow.errors import UnshallowError, listing, refuse_past
from unshallow.io.accounts import Account
from unshallow.io.cells import MAX_LINES
from unshallow.io.text import parse_json, read_text, suffix_of
from unshallow.stimulus.reading.options import WordOptions
from unshallow.stimulus.reading.textgrids import Tier, word_intervals

# The keys under which each program keeps its words, or the parts that hold them. The finest come first.
_CONTAINERS = (
    *("words", "word_segments", "chunks", "segments", "transcription"),
    *("result", "results", "channels", "items", "alternatives"),
)
RUNNING_TEXT = "running text"


def read_transcript(path: Path, options: WordOptions, account: Account) -> pd.DataFrame:
    """The words' entries as a table of strings. `RUNNING_TEXT` has the text that each is part of, if the file does."""
    text = read_text(path)
    refuse_past(MAX_LINES * 4, text.count("{"), f"{path}: objects")
    if suffix_of(path) == ".jsonl":
        content = [parse_json(line, path, number) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    else:
        content = parse_json(text, path)
    top: dict[str, Any] = content if isinstance(content, dict) else {}
    try:
        if "tiers" in top:
            return word_intervals(_tiers(top["tiers"]), options.tier, path, account)
        entries = [_flat(entry) for entry in _entries(content, "")]
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise UnshallowError(f"{path}: expected a list of words ({type(error).__name__}: {error}).") from None
    table = pd.DataFrame(entries, range(1, len(entries) + 1), dtype=object).fillna("")
    if not options.might_have("word", table.columns) or (options.timed and not options.might_have("onset", table)):
        raise UnshallowError(
            f"{path}: expected objects with a 'word', 'start' and 'end', and found {listing(table, 12) or 'none'}. "
            "Other names can be given in `columns`; Whisper needs word_timestamps."
        )
    account.file, account.rows, account.place = str(path), len(table), "entry"
    if "case" in table:  # Gentle's
        table = account.leave_out(table, table["case"] == "not-found-in-transcript", "a sound between words")
    if "transcription" in top:
        table = _joined_pieces(table, account)
    if len(_channels(top)) > 1:
        table = table.sort_values("start", key=pd.to_numeric, kind="stable")
    if {"type", "word"} <= set(table):
        table = _joined_punctuation(table, account)
    return table.map(str.strip)


def _tiers(tiers: Any) -> list[Tier]:
    """The Montreal Forced Aligner's tiers go by name, and praatio's are a list."""
    named = tiers.items() if isinstance(tiers, dict) else [(tier["name"], tier) for tier in tiers]
    return [
        Tier(name, True, 0.0, [(float(start), float(end), str(text)) for start, end, text in tier["entries"]])
        for name, tier in named
        if all(len(entry) == 3 for entry in tier["entries"])
    ]


def _entries(node: Any, text: str) -> Iterator[dict[str, Any]]:
    """The innermost objects, in order, each with the nearest running text around it."""
    if isinstance(node, list):
        for part in node:
            yield from _entries(part, text)
        return
    key = next((key for key in _CONTAINERS if node.get(key) and isinstance(node[key], list | dict)), None)
    if key == "alternatives" and "content" in node[key][0]:  # Amazon and Speechmatics
        yield node | {"word": node[key][0]["content"]}
    elif key is None:
        yield node | ({RUNNING_TEXT: text} if text else {})
    else:
        own = node.get("transcript") or node.get("text")
        parts = node[key][:1] if key == "alternatives" else node[key]  # the first is the likeliest
        yield from _entries(parts, own if isinstance(own, str) else text)


def _flat(entry: dict[str, Any]) -> dict[str, str]:
    if "timestamp" in entry and isinstance(entry["timestamp"], list):  # Transformers
        start, end = entry["timestamp"]
        entry = entry | {"start": start, "end": end}
    if isinstance(offsets := entry.get("offsets"), dict):  # whisper.cpp
        entry = entry | {"start_ms": offsets["from"], "end_ms": offsets["to"]}
    if "punctuated_word" in entry:  # Deepgram
        entry = entry | {"word": entry["punctuated_word"]}
    return {name: str(value) for name, value in entry.items() if isinstance(value, str | int | float)}


def _joined_pieces(table: pd.DataFrame, account: Account) -> pd.DataFrame:
    """whisper.cpp may time tokens. One that begins without a space continues the word before it."""
    if not {"text", "end_ms"} <= set(table) or table.text.str.startswith(" ").mean() < 0.5:
        return table
    continues = ~table.text.str.startswith(" ") & (table.text != "") & (table.text.shift(fill_value="") != "")
    words = table.groupby((~continues).cumsum())
    table = table.assign(text=words.text.transform("sum"), end_ms=words.end_ms.transform("last"))
    return account.leave_out(table, continues, "a later piece of the word before, to which it is joined")


def _joined_punctuation(table: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Where each mark is an entry of its own."""
    marks = table["type"] == "punctuation"
    table = table.assign(word=table.word.groupby((~marks).cumsum()).transform("sum"))
    return account.leave_out(table, marks, "punctuation, which is joined to the word before")


def _channels(top: dict[str, Any]) -> list[Any]:
    """Deepgram lists each audio channel's words apart."""
    results = top.get("results")
    return results.get("channels", []) if isinstance(results, dict) else []
