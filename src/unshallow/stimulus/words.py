"""Reading word timings from tables, TextGrids and aligners' JSON."""

import ast
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming, listing, refuse_past, suggest
from unshallow.io.tables import first_of, numbers, plain, read_table
from unshallow.io.text import MAX_TEXT_BYTES, parse_json, read_text

MAX_WORDS = 500_000
MAX_WORD_LENGTH = 200
_UNITS = ("", "_s", "_sec", "_secs", "_seconds", "_ms", "_msec", "_milliseconds")
_TIMES = {
    "onset": (
        "onset",
        "word_onset",
        "start",
        "word_start",
        "start_time",
        "starttime",
        "onset_time",
        "onsets",
        "begin",
        "tmin",
        "xmin",
        "time",
    ),
    "offset": (
        "offset",
        "word_offset",
        "end",
        "word_end",
        "end_time",
        "endtime",
        "offset_time",
        "offsets",
        "stop",
        "tmax",
        "xmax",
    ),
    "duration": ("duration", "word_duration", "dur"),
}
COLUMNS = {
    "word": ("word", "words", "token", "text", "transcript", "label", "value", "stimulus"),
    **{role: tuple(name + unit for name in names for unit in _UNITS) for role, names in _TIMES.items()},
    "sentence": ("sentence", "sentence_id", "sent_id", "sentence_number", "sentence_idx", "sentence_index"),
    "syllables": ("syllables", "n_syllables", "syllable_count", "nsyl"),
}
_PAUSE = re.compile(r"|sp|sil|spn|silence_|<(sp|sil|eps|p:?|pause)>|\{\w+\}|#", re.IGNORECASE)
_RESTART = 30.0  # seconds; overlapping speakers step back by far less


def read_words(
    path: str | Path,
    *,
    columns: Mapping[Any, str] | None = None,
    tier: str | None = None,
    time_unit: str | None = None,
    timed: bool = True,
) -> pd.DataFrame:
    """`word`, `onset` and `offset` in seconds, in text order, followed by a table's other columns.

    A word without times has NaN. `columns` names unusual columns, as in `{"onset": "t0"}`, and
    `tier` a TextGrid's tier. With `timed=False` no times are needed, and none are read.
    """
    path = Path(path)
    if time_unit not in (None, "s", "ms"):
        raise UnshallowError(f"time_unit {time_unit!r} is unknown. The choices are: s, ms.")
    if path.suffix.lower() == ".textgrid":
        words, place = _from_textgrid(path, tier), "word"
    elif path.suffix.lower() == ".json":
        words, place = _from_json(path), "word"
    else:
        words, place = _from_table(path, columns or {}, timed, time_unit), "line"
    words = words[words.word != ""]
    if words.empty:
        raise UnshallowError(f"{path} holds no words.")
    refuse_past(MAX_WORDS, len(words), f"{path}: words")
    lengths = words.word.str.len()
    refuse_past(MAX_WORD_LENGTH, lengths.max(), f"{path}, {place} {lengths.idxmax()}: characters in one word")
    if time_unit == "ms":
        words = words.assign(onset=words.onset / 1000, offset=words.offset / 1000)
    if timed:
        _check_times(words, f"{path}, {place}", trust_unit=time_unit is not None)
    return words.reset_index(drop=True)


def _check_times(words: pd.DataFrame, place: str, trust_unit: bool) -> None:
    timed = words[words.onset.notna()]
    if timed.empty:
        raise UnshallowError(f"{place} {words.index[0]} onwards: no word has an onset.")
    durations, steps = timed.offset - timed.onset, timed.onset.diff()
    pace = durations.median() if durations.gt(0).any() else steps.median() if len(timed) > 1 else 0
    if not trust_unit and pace > 15:
        raise UnshallowError(
            f"{place} {timed.index[0]} onwards: a typical word would take {pace:.0f} s, so the times look like "
            'milliseconds. Set time_unit to "ms" (or to "s", if they are seconds).'
        )
    if (durations < -1e-6).mean() > 0.1:  # real annotations have a few such slips; many mean a wrong column
        at = durations.idxmin()
        raise UnshallowError(
            f"{place} {at}: {timed.word[at]!r} ends ({timed.offset[at]:g}) before it begins ({timed.onset[at]:g})."
        )
    if (
        len(timed) > 3
        and timed.word.iloc[-1].lower() in ("total", "sum")
        and np.isclose(timed.onset.iloc[-1], timed.onset.iloc[:-1].sum())
    ):
        raise UnshallowError(f"{place} {timed.index[-1]}: a row of totals is no word. Remove it.")
    if (steps < -_RESTART).any():
        at = steps.idxmin()
        raise UnshallowError(
            f"{place} {at}: the onset steps back {-steps[at]:g} s at {timed.word[at]!r}. "
            "Rows must be in text order, with one story in a file, and no thousands separators."
        )


def _from_table(path: Path, named: Mapping[str, str], timed: bool, time_unit: str | None) -> pd.DataFrame:
    if unknown := set(named) - set(COLUMNS):
        raise UnshallowError(f"columns: {min(unknown)!r} is unknown. {suggest(min(unknown), COLUMNS)}")

    def find(role: str, names: Iterable[str]) -> str | None:
        return first_of([named[role]] if role in named else COLUMNS[role], names)

    def is_header(names: list[str]) -> object:
        return (find("word", names) or first_of(["trial_type"], names)) and (not timed or find("onset", names))

    wanted = " and ".join(f"a column {named.get(role, role)!r}" for role in ["word", "onset"][: 1 + timed])
    table = read_table(path, is_header, f"{wanted} (other names can be given in `columns`)")
    refuse_past(10 * MAX_WORDS, len(table), f"{path}: rows")
    table = _word_rows(table, find("word", table.columns))
    found = {role: find(role, table.columns) for role in COLUMNS}
    if missing := [named.get(role, role) for role in {"word", *named} if not found[role]]:
        raise UnshallowError(
            f"{path} has no column {missing[0]!r}; it has {listing(table.columns, 12)}. Name one in `columns`."
        )

    def seconds(role: str) -> np.ndarray:
        if not timed or not (name := found[role]):
            return np.full(len(table), np.nan)
        in_ms = time_unit != "ms" and re.search(r"(\b|_)(ms|msec|milliseconds)\b", name.lower())
        return numbers(table[name], path) / (1000 if in_ms else 1)

    onsets = seconds("onset")
    offsets = seconds("offset") if found["offset"] else onsets + seconds("duration")
    words = pd.DataFrame({"word": table[found["word"]], "onset": onsets, "offset": offsets})
    roles = {name: role for role, name in found.items()}
    for name in table.columns:
        if (role := roles.get(name, name)) not in (*words.columns, "duration"):
            words[role] = table[name]
            if role != "sentence":
                with suppress(UnshallowError):  # a column of labels stays text
                    words[role] = numbers(table[name], path)
    return words


def _word_rows(table: pd.DataFrame, word_column: str | None) -> pd.DataFrame:
    """Drop the sounds, phonemes and other events that share a table with the words."""
    kinds = [name for name in table.columns if plain(name) in ("trial_type", "kind", "type", "event_type", "tier")]
    if kinds and not word_column and len(table) and table[kinds[0]].str.startswith("{").all():
        with suppress(ValueError, SyntaxError, TypeError):  # MNE users keep a dictionary in the event's name
            fields = pd.DataFrame(map(ast.literal_eval, table[kinds[0]]), index=table.index).fillna("").astype(str)
            return _word_rows(table.drop(columns=kinds[0]).combine_first(fields), "word")
    for name in kinds:
        labels = table[name].str.lower()
        for is_word in (labels.isin(["word", "words"]), labels.str.contains(r"(?:^|[\W_])words?(?:$|[\W_])")):
            if name != word_column and is_word.any():
                return table[is_word]
        if name != word_column:
            table = table[
                ~labels.isin(["sound", "audio", "phoneme", "phonemes", "phone", "phones", "sentence", "fixation"])
            ]
    if word_column in table and first_of(["duration"], table.columns):
        return table[table[word_column] != "n/a"]  # BIDS's mark for an empty cell
    return table


def _from_textgrid(path: Path, wanted: str | None) -> pd.DataFrame:
    from praatio import textgrid

    with blaming(path):
        refuse_past(MAX_TEXT_BYTES, path.stat().st_size, f"{path}: size in bytes")
        if not path.stat().st_size:
            raise UnshallowError(f"{path} is empty.")
        grid = textgrid.openTextgrid(str(path), True, reportingMode="silence", duplicateNamesMode="rename")
    tiers = {tier.name: tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier)}
    if wanted:
        chosen = [name for name in tiers if name == wanted]
    else:  # an aligner writes a word tier for each speaker
        chosen = [name for name in tiers if re.search(r"(^|[\W_])words?\W*$|^ort\b", name, re.IGNORECASE)]
        chosen = chosen or (list(tiers) if len(tiers) == 1 and "phon" not in min(tiers).lower() else [])
    if not chosen:
        raise UnshallowError(
            f"{path} has no tier named {wanted or 'words'!r}. Set `tier` to one of: {listing(map(repr, tiers), 12)}."
        )
    for name in chosen:
        if not tiers[name].entries or tiers[name].entries[-1].end < tiers[name].maxTimestamp - _RESTART:
            raise UnshallowError(f"{path}: tier {name!r} stops well before its stated end. Is the file cut off?")
    rows = sorted(
        {(start, end, " ".join(label.split())) for name in chosen for start, end, label in tiers[name].entries}
    )
    return _numbered([(label, start, end) for start, end, label in rows if not _PAUSE.fullmatch(label)])


def _from_json(path: Path) -> pd.DataFrame:
    content = parse_json(read_text(path), path)
    try:
        if isinstance(content, list):
            entries = content
        elif not (entries := content.get("word_segments") or content.get("words") or content.get("chunks")):
            entries = [word for segment in content["segments"] for word in segment["words"]]
        rows = [
            (
                entry["word"] if "word" in entry else entry["text"],
                *entry.get("timestamp", (entry.get("start"), entry.get("end"))),
            )
            for entry in entries
            if entry.get("case") != "not-found-in-transcript"  # Gentle's mark for a sound between words
        ]
        words = _numbered([(word.strip(), onset, offset) for word, onset, offset in rows])
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise UnshallowError(
            f"{path}: expected words with 'start' and 'end' as Whisper (with word_timestamps), WhisperX and "
            f"Gentle write them ({type(error).__name__}: {error})."
        ) from None
    if np.isinf(words[["onset", "offset"]].to_numpy()).any():
        raise UnshallowError(f"{path}: a word's time is infinite.")
    return words


def _numbered(rows: list[tuple[str, Any, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows, range(1, len(rows) + 1), ["word", "onset", "offset"], object)
    return table.astype({"onset": float, "offset": float})
