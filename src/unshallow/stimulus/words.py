"""Reading the words of a stimulus, with their times, from any of the usual formats."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, listing, refuse_past
from unshallow.io.accounts import Account
from unshallow.io.tables import RowFilter, key_index, labels, named_column, numbers, plain, select_rows, sort_rows
from unshallow.io.text import suffix_of
from unshallow.stimulus.reading import non_words, sentence_texts, text_order, times
from unshallow.stimulus.reading.options import USUAL_NAMES, WordOptions
from unshallow.stimulus.reading.textgrids import read_textgrid
from unshallow.stimulus.reading.transcripts import RUNNING_TEXT, read_transcript
from unshallow.stimulus.reading.word_tables import read_word_table

MAX_WORDS = 500_000

Roles = dict[str, str]  # the file's column for `word`, `onset` and so on, where it has one


@dataclass(frozen=True, eq=False)
class Words:
    """A file's words in text order, and what is needed to join another table to them.

    Attributes
    ----------
    table
        What `read_words` returns.
    source
        The file's own cells for each word. A word that was filled in from its sentence's text has none.
    file_rows
        (word,): each word's place among the file's rows, from 0, or -1 if it was filled in.
    numbers, whole
        For one story of several, its words' places among all the file's words, and those words.
    """

    table: pd.DataFrame
    source: pd.DataFrame
    file_rows: np.ndarray
    rows_in_file: int
    word_column: str
    options: WordOptions
    account: Account
    numbers: np.ndarray
    whole: "Words | None" = None

    def stories(self) -> dict[str, "Words"]:
        """The words of each label in the `story` column, or all of them under "" if there is no such column."""
        if not self.options.columns.get("story"):
            return {"": self}
        places = self.table.groupby(labels(self.table.story), sort=False).indices
        return {str(story): self._part(rows) for story, rows in places.items()}

    def _part(self, rows: np.ndarray) -> "Words":
        table = self.table.iloc[rows].reset_index(drop=True)
        source, file_rows = self.source.iloc[rows], self.file_rows[rows]
        return replace(self, table=table, source=source, file_rows=file_rows, numbers=rows, whole=self)


def read_words(
    path: str | Path,
    *,
    columns: Mapping[Any, str | int] | None = None,
    tier: str | None = None,
    time_unit: str | float | None = None,
    timed: bool = True,
    rows: RowFilter | None = None,
    order: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a stimulus's words and their times from a table, a TextGrid or an aligner's output.

    Parameters
    ----------
    path
        A file in any of the formats that `docs/inputs.md` lists.
    columns
        The columns for `word`, `onset`, `offset`, `duration`, `sentence`, `sentence_text`, `syllables`, `story` or
        `participant`, where their names are unusual. In a file without a header, their numbers from 1.
    tier
        A TextGrid's tier. By default, every tier named `words`.
    time_unit
        "s", "cs", "ms", "us", or the length of one unit in seconds. A unit in a column's name comes first.
    timed
        If False, no times are needed and none are read.
    rows
        Read only the rows in which each of these columns has this value, or one of these values.
    order
        The columns that sort the rows into text order. An empty list says that they are in order as they stand.

    Returns
    -------
    pandas.DataFrame
        A row for each word, in text order: `word`, `onset` and `offset` in seconds (NaN where unknown), and then the
        file's other columns. `attrs["rows"]` is the number of rows in the file, `attrs["left_out"]` counts those that
        are no word by their reason, and `attrs["notes"]` lists whatever else was done.

    Examples
    --------
    >>> words = read_words("story.csv", columns={"onset": "t0"}, time_unit="ms", rows={"section": 2})
    """
    order = [order] if isinstance(order, str) else order
    words = load_words(Path(path), WordOptions(columns or {}, tier, time_unit, timed, rows or {}, order))
    entries = words.account.entries
    words.table.attrs = {
        "rows": words.account.rows,
        "left_out": {entry.reason: entry.number for entry in entries if entry.action == "rows left out"},
        "notes": [str(entry) for entry in entries if entry.action != "rows left out"],
    }
    return words.table


def load_words(path: Path, options: WordOptions) -> Words:
    """Read the file's format into a table of strings, keep the rows that are words, sort them and check them."""
    account = Account()
    if suffix_of(path) == ".textgrid":
        whole = read_textgrid(path, options.tier, account)
    elif suffix_of(path) in (".json", ".jsonl"):
        whole = read_transcript(path, options, account)
    else:
        whole = read_word_table(path, options, account)
    source = select_rows(whole, options.rows, account)
    source = non_words.word_rows(source, _roles(source, options, account)["word"], options, account)
    source = _once_each_in_order(source, options, account)
    refuse_past(MAX_WORDS, len(source), f"{path}: words")
    roles = _roles(source, options, account)
    table = _with_roles(source, roles, options, account)
    if RUNNING_TEXT in table:
        table["word"] = sentence_texts.punctuate(table.word, source[RUNNING_TEXT], account)
        del table[RUNNING_TEXT]
    table["word"] = sentence_texts.with_marks(table.word, source, account)
    if options.timed:
        table = _checked_by_times(table, source, roles, options, account)
    else:
        table = _checked_without_times(table, source, roles, options, account)
    file_rows = whole.index.get_indexer(table.index)
    source, table = source.reindex(table.index), table.reset_index(drop=True)
    return Words(table, source, file_rows, len(whole), roles["word"], options, account, np.arange(len(table)))


def _roles(source: pd.DataFrame, options: WordOptions, account: Account) -> Roles:
    merged_away = {"participant"} if not options.might_have("participant", source.columns) else set()
    found = {role: options.column(role, source, account.file) for role in USUAL_NAMES if role not in merged_away}
    if not found["word"]:
        raise UnshallowError(
            f"{account.file} has no column 'word'; it has {listing(source.columns, 12)}. Name one in `columns`."
        )
    if not options.timed and found["onset"] and plain(found["onset"]) == "time":
        del found["onset"]  # a reading time
    return {role: name for role, name in found.items() if name}


def _once_each_in_order(source: pd.DataFrame, options: WordOptions, account: Account) -> pd.DataFrame:
    roles = _roles(source, options, account)
    story = [roles["story"]] if "story" in roles else []
    if "participant" in roles and source[roles["participant"]].nunique() > 1:
        if not (keys := options.keys or options.order):
            raise UnshallowError(
                f"{account.file} holds several participants in {roles['participant']!r}, and so each word several "
                'times. Set `order` to the columns that place a word in the text, as in order = ["item", "position"].'
            )
        keys = key_index(source, list(dict.fromkeys([*story, *keys])), account.file)
        source = non_words.one_row_for_each_key(source, roles["word"], keys, account)
    if options.order:
        source = sort_rows(source, [*story, *options.order], account)
    clock = [roles[role] for role in ("onset", "offset", "duration") if role in roles and roles[role] in source]
    return non_words.one_row_for_each_token(source, roles["word"], clock if "onset" in roles else [], account)


def _with_roles(source: pd.DataFrame, roles: Roles, options: WordOptions, account: Account) -> pd.DataFrame:
    """The columns that have a role, under its name, and then the others: as numbers, unless they hold labels."""
    clock = {}
    for role in ("onset", "offset", "duration"):
        known = options.timed and role in roles
        clock[role] = times.seconds(source[roles[role]], options.time_unit, account) if known else np.nan
    offset = clock["offset"] if "offset" in roles else np.round(clock["onset"] + clock["duration"], 9)
    columns = {"word": source[roles["word"]], "onset": clock["onset"], "offset": offset}
    columns |= {role: source[roles[role]] for role in ("sentence", "story") if role in roles}
    others = {role: roles[role] for role in ("syllables", "duration") if role in roles}
    if options.timed:
        others.pop("duration", None)
    taken = [roles.get(role) for role in (("word", *clock) if options.timed else ("word",))]
    # Later steps know these roles by their columns' names, so a column that is denied its role cannot stay.
    denied = [role for role in ("sentence", "syllables", "story") if options.columns.get(role) == "" and role in source]
    account.leave_out_columns(denied, "set aside in `columns`")
    others |= {name: name for name in source if name not in (*taken, *columns, *others, *denied)}
    for name, own in others.items():
        columns[name] = source[own]
        with suppress(UnshallowError):
            columns[name] = numbers(source[own], account.file)
    read = columns.keys() - (() if options.timed else ("onset", "offset"))
    if unusual := [f"{role} from {name!r}" for role, name in roles.items() if role in read and name != role]:
        account.note("columns: " + ", ".join(unusual))
    return pd.DataFrame(columns, source.index)


def _sentence_texts(source: pd.DataFrame, roles: Roles, options: WordOptions) -> pd.Series | None:
    if "sentence_text" not in roles:
        return None
    texts = source[roles["sentence_text"]]
    named = "sentence_text" in options.columns
    return texts if named or sentence_texts.holds_sentences(texts, source[roles["word"]]) else None


def _checked_by_times(
    table: pd.DataFrame, source: pd.DataFrame, roles: Roles, options: WordOptions, account: Account
) -> pd.DataFrame:
    # A column that is merely called `story` does not divide the file, so it gives no story a clock of its own.
    stories = labels(table.story) if "story" in roles else np.zeros(len(table))
    for _, story in table.groupby(stories, sort=False):
        times.check_times(story, source, options, account)
    if (texts := _sentence_texts(source, roles, options)) is not None:
        table["word"] = sentence_texts.punctuate(table.word, texts, account)
    return table


def _checked_without_times(
    table: pd.DataFrame, source: pd.DataFrame, roles: Roles, options: WordOptions, account: Account
) -> pd.DataFrame:
    texts = _sentence_texts(source, roles, options)
    if texts is not None and "sentence" not in table:
        table["sentence"] = texts
    if "sentence" in table:
        text_order.check_sentences_whole(table, account)
    if options.order is None:
        text_order.check_text_order(source, roles["word"], roles.get("onset"), account)
    elif options.order:
        _refuse_ties(source, [*filter(None, [roles.get("story")]), *options.order], account)
    if texts is None:
        return table
    numberings = text_order.word_numbers(source, [named_column(name, source, "") for name in options.order or []])
    return sentence_texts.complete_sentences(table, texts, list(numberings.values()), account)


def _refuse_ties(source: pd.DataFrame, order: list[str], account: Account) -> None:
    """Rows that `order` does not tell apart would keep the file's order, whatever that is."""
    if (tied := key_index(source, order, account.file).duplicated()).any():
        raise UnshallowError(
            f"{account.at(source.index[tied.argmax()])}: another row has the same {listing(order)}, so `order` does "
            "not give each word a place. Add the column that numbers the words. If there is a row for each person and "
            'word, name that column, as in columns = {participant = "reader"}.'
        )
