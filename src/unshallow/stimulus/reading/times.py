"""Words' times in seconds, and whether they can be those of a story."""

import re

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError
from unshallow.io.accounts import Account
from unshallow.io.tables import numbers
from unshallow.stimulus.reading.options import SECONDS, WordOptions

_RESTART = 30.0  # seconds; overlapping speakers step back by far less
_SLOWEST, _FASTEST = 15.0, 0.06  # seconds from one word to the next
_USUAL = (0.12, 1.2)  # the same, in speech
_UNIT_NAMES = {"cs": "centiseconds", "ms": "milliseconds", "us": "microseconds"}
_WRITTEN_TIME = r"\d+:\d\d:\d\d([.,]\d+)?|\d+(\.\d+)?s"  # 00:01:02.5 or 62.5s


def seconds(column: pd.Series, unit: str | float | None, account: Account) -> np.ndarray:
    """A column of times, in the unit that its cells or its name give, or else in `unit`."""
    if column.iloc[:20].astype(str).str.fullmatch(_WRITTEN_TIME).any():
        parsed = pd.to_timedelta(column.str.replace(",", "."), errors="coerce").dt.total_seconds()
        if column[parsed.notna()].str.fullmatch(_WRITTEN_TIME).all() and (column[parsed.isna()] == "").all():
            return parsed.to_numpy()
    if re.search(r"(\b|_)(ms|msec|milliseconds)\b", str(column.name).lower()):
        unit = "ms"
    return numbers(column, account.file, account.place) / (1 / _length_of(unit))


def _length_of(unit: str | float | None) -> float:
    """The seconds in one unit."""
    return SECONDS[unit or "s"] if unit is None or isinstance(unit, str) else unit


def check_times(words: pd.DataFrame, source: pd.DataFrame, options: WordOptions, account: Account) -> None:
    """Refuse times in another unit or column, and rows that are out of order. `source` is the file's own table."""
    timed = words[words.onset.notna()]
    if timed.empty:
        raise UnshallowError(f"{account.at(words.index[0])} onwards: no word has an onset.")
    account.count(len(words) - len(timed), "words without an onset, which are only context for the model")
    _check_pace(timed, options.time_unit, account)
    backwards = timed.offset < timed.onset - 1e-6
    if backwards.mean() > 0.1:  # real annotations have a few such slips; many mean a wrong column
        word = timed[backwards].iloc[0]
        raise UnshallowError(
            f"{account.at(word.name)}: {word.word!r} ends ({word.offset:g}) before it begins ({word.onset:g})."
        )
    account.count(backwards.sum(), "words that end before they begin, and so have no duration")
    account.count((timed.onset < timed.offset.shift() - 1e-9).sum(), "words that overlap the one before")
    last, others = timed.iloc[-1], timed.onset.iloc[:-1]
    if len(timed) > 3 and last.word.lower() in ("total", "sum") and np.isclose(last.onset, others.sum()):
        raise UnshallowError(f"{account.at(last.name)}: a row of totals is no word. Remove it.")
    _check_clock(timed, source.loc[timed.index], options, account)


def _check_pace(timed: pd.DataFrame, unit: str | float | None, account: Account) -> None:
    if unit == "s":
        return
    durations, steps = timed.offset - timed.onset, timed.onset.diff()
    if (steps < 0).mean() > 0.2:  # shuffled, which is the next check's to say
        steps = timed.onset.sort_values().diff()
    duration, step = durations[durations > 0].median(), steps[steps > 0].median()
    pace = duration if duration > _SLOWEST or np.isnan(step) else step
    too_slow = duration > _SLOWEST or (step > _SLOWEST and not duration >= _FASTEST)
    if not (step < _FASTEST or (too_slow and unit is None)):
        return
    as_written = pace / _length_of(unit)
    fitting = [name for name in _UNIT_NAMES if _USUAL[0] <= as_written * SECONDS[name] < _USUAL[1]]
    guess = f'They look like {_UNIT_NAMES[fitting[0]]}, for which `time_unit` is "{fitting[0]}". ' if fitting else ""
    raise UnshallowError(
        f"{account.at(timed.index[0])} onwards: a typical word would take {pace:.3g} s, so the times are in another "
        f'unit. {guess}`time_unit` may also be the length of one unit in seconds, such as a sample\'s, or "s" if '
        "these times are right."
    )


def _check_clock(timed: pd.DataFrame, source: pd.DataFrame, options: WordOptions, account: Account) -> None:
    steps = timed.onset.diff()
    behind = timed.onset < timed.onset.cummax()
    restarts = steps < -_RESTART
    if not restarts.any() and (options.order is not None or behind.sum() < 3 or behind.mean() <= 0.2):
        return
    wrong = restarts if restarts.any() else steps < 0
    line = wrong.idxmax()
    source = source.drop(columns=options.column("word", source, account.file))
    changes = (source != source.shift()).iloc[1:]
    # The column that changes wherever the clock does, and least often elsewhere.
    marks = changes.loc[:, changes[wrong[1:]].all() & (changes.mean() <= 0.5)].sum().sort_values(kind="stable")
    if len(marks):
        name = marks.index[0]
        advice = (
            f"There {name!r} changes. If each has a clock of its own, choose one with rows = "
            f'{{{name} = "{source[name].iloc[0]}"}}, or keep all with columns = {{story = "{name}"}}; if they share '
            "a clock, sort them with `order`."
        )
    else:
        advice = "Rows must be in text order, with one story in a file. `order` sorts them, and `rows` chooses some."
    raise UnshallowError(
        f"{account.at(line)}: the onset steps back {-steps[line]:g} s at {timed.word[line]!r}. {advice}"
    )
