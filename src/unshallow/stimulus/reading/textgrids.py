"""Praat's TextGrids: long, short and chronological.

Praat reads all three as one stream of numbers and quoted texts, and skips everything between them. So does this.
"""

import json
import math
import re
from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import pandas as pd

from unshallow.errors import UnshallowError, blaming, listing, refuse_past
from unshallow.io.accounts import Account
from unshallow.io.cells import MAX_LINES
from unshallow.io.text import read_bytes, spelling

_TOKEN = re.compile(
    r"""
      "(?P<text> (?:[^"]|"")* )" (?=\s|$)
    | "(?P<careless> .* )"                 # some aligners do not double a quotation mark inside a text
    | (?<![^\s=]) (?P<number> [-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)? ) (?!\S)
    | !.*
    """,
    re.VERBOSE,
)
_WORD_TIER = re.compile(r"(^|[\W_])words?\W*$|^ort\b", re.IGNORECASE)
_CUT_OFF = 1.0  # seconds

Interval = tuple[float, float, str]


@dataclass
class Tier:
    name: str
    of_intervals: bool
    end: float
    intervals: list[Interval] = field(default_factory=list)


def read_textgrid(path: Path, wanted: str | None, account: Account) -> pd.DataFrame:
    """`word`, `onset` and `offset` for each interval of the tier `wanted`, or else of the tiers of words."""
    content = read_bytes(path)
    refuse_past(10 * MAX_LINES, content.count(b"\n"), f"{path}: lines")
    with blaming(path):
        text = content.decode(json.detect_encoding(content))  # Praat writes UTF-16 unless all is ASCII
    if not text.strip():
        raise UnshallowError(f"{path} is empty.")
    tokens = deque(_token(found) for found in _TOKEN.finditer(text) if found.lastgroup)
    try:
        tiers = _chronological_tiers(tokens) if "chronological" in str(tokens[0]) else _tiers(tokens, path)
    except (IndexError, ValueError):
        raise UnshallowError(f"{path} is cut off, or is not a TextGrid in one of Praat's text formats.") from None
    return word_intervals([tier for tier in tiers if tier.of_intervals], wanted, path, account)


def word_intervals(tiers: list[Tier], wanted: str | None, path: Path, account: Account) -> pd.DataFrame:
    """The intervals of the chosen tiers. An aligner writes one for each speaker, and those are merged by time."""
    if wanted:
        chosen = [tier for tier in tiers if tier.name == wanted]
    else:
        chosen = [tier for tier in tiers if _WORD_TIER.search(tier.name)]
    if not wanted and len(tiers) == 1 and "phon" not in tiers[0].name.lower():
        chosen = tiers
    if not chosen:
        names = listing((repr(tier.name) for tier in tiers), 12)
        raise UnshallowError(f"{path} has no tier named {wanted or 'words'!r}. Set `tier` to one of: {names}.")
    rows = [interval for tier in chosen for interval in tier.intervals]
    if len(chosen) > 1:
        rows.sort()
        _refuse_two_versions(chosen, rows, path)
    account.file, account.rows, account.place = str(path), len(rows), "interval"
    if len(tiers) > 1:
        account.note(f"of {len(tiers)} tiers, {listing(repr(tier.name) for tier in chosen)} was read")
    ends = [end for tier in chosen for _, end, _ in tier.intervals[:-1]]
    starts = [start for tier in chosen for start, _, _ in tier.intervals[1:]]
    account.count(sum(map(float.__gt__, ends, starts)), "intervals that overlap the next")
    table = pd.DataFrame(rows, range(1, len(rows) + 1), ["onset", "offset", "word"], object)
    return table.assign(word=table.word.map(lambda text: " ".join(text.split())))


def _refuse_two_versions(tiers: list[Tier], merged: list[Interval], path: Path) -> None:
    """Tiers of speakers have different words. Two versions of one tier have the same, at nearly the same times."""
    spoken = [interval for interval in merged if spelling(interval[2])]
    doubled = sum(a != b and b[0] < a[1] and spelling(a[2]) == spelling(b[2]) for a, b in pairwise(spoken))
    if doubled > min(sum(bool(text.strip()) for _, _, text in tier.intervals) or math.inf for tier in tiers) / 4:
        names = listing(repr(tier.name) for tier in tiers)
        raise UnshallowError(f"{path}: the tiers {names} hold the same words. Set `tier` to one of them.")


def _token(found: re.Match[str]) -> str | float:
    if found.lastgroup == "number":
        return float(found["number"])
    return (found["careless"] or found["text"] or "").replace('""', '"')


def _tiers(tokens: deque[str | float], path: Path) -> list[Tier]:
    while isinstance(tokens[0], str):  # the file's type and class
        tokens.popleft()
    _, _, count = (float(tokens.popleft()) for _ in range(3))
    tiers: list[Tier] = []
    while tokens or len(tiers) < count:
        tier, stated = _tier_header(tokens), float(tokens.popleft())
        while tokens and isinstance(tokens[0], float):
            _add_entry(tier, tokens)
        reached = tier.intervals[-1][1] if tier.intervals else 0.0
        if tier.of_intervals and len(tier.intervals) < stated and reached < tier.end - _CUT_OFF:
            raise UnshallowError(f"{path}: tier {tier.name!r} stops well before its stated end. Is the file cut off?")
        tiers.append(tier)
    return tiers


def _chronological_tiers(tokens: deque[str | float]) -> list[Tier]:
    _, _, _, count = (tokens.popleft() for _ in range(4))
    tiers = [_tier_header(tokens) for _ in range(int(count))]
    while tokens:
        _add_entry(tiers[int(tokens.popleft()) - 1], tokens)
    return tiers


def _tier_header(tokens: deque[str | float]) -> Tier:
    kind, name, _, end = (tokens.popleft() for _ in range(4))
    if kind not in ("IntervalTier", "TextTier"):
        raise ValueError(kind)
    return Tier(str(name), kind == "IntervalTier", float(end))


def _add_entry(tier: Tier, tokens: deque[str | float]) -> None:
    """An interval has two times and a text, and a point one time and a text."""
    times = [float(tokens.popleft()) for _ in range(1 + tier.of_intervals)]
    text = tokens.popleft()
    if not isinstance(text, str):
        raise ValueError(text)
    tier.intervals.append((times[0], times[-1], text))
