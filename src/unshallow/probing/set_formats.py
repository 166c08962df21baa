"""The files of probe sets: each publisher's format, known by its fields, and users' own tables."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from unshallow.errors import UnshallowError, listing, suggest
from unshallow.io.accounts import Account
from unshallow.io.cells import read_cells
from unshallow.io.tables import first_of, named_column, read_table, usual_column, without_header
from unshallow.io.text import parse_json, read_text, suffix_of

_USUAL_NAMES = {
    "good": ("sentence_good", "good", "good_sentence", "acceptable", "grammatical", "correct"),
    "bad": ("sentence_bad", "bad", "bad_sentence", "unacceptable", "ungrammatical", "incorrect"),
    "sentence": ("sentence", "text"),
    "label": ("label", "acceptable", "grammatical"),
    "task": ("task",),
    "group": ("group",),
}
_PAIR, _LABELLED = ("good", "bad"), ("sentence", "label")
_LABELS = dict.fromkeys(["1", "1.0", "1,0", "true", "yes", "y", "good", "acceptable", "grammatical"], True)
_LABELS |= dict.fromkeys(["0", "0.0", "0,0", "false", "no", "n", "bad", "unacceptable", "ungrammatical"], False)
_WANTED = "'good' and 'bad' (pairs), or 'sentence' and 'label' (`columns` gives other names)"

Record = Mapping[str, Any]
Columns = Mapping[str, str | int]


class Item(NamedTuple):
    """A minimal pair, or one labelled sentence with the other side left empty."""

    good: str
    bad: str
    task: str
    group: str = ""
    blimp: bool = False


def read_items(path: Path, columns: Columns, account: Account) -> dict[int, Item]:
    """A file's items, by their line or their number in a list."""
    if unknown := sorted(set(columns) - set(_USUAL_NAMES)):
        raise UnshallowError(f"columns: {unknown[0]!r} is unknown. {suggest(unknown[0], _USUAL_NAMES)}")
    if suffix_of(path) == ".log":
        return _prontoqa_log(path, account)
    is_json = suffix_of(path) in (".json", ".jsonl")
    records = _json_records(path, account) if is_json else _table_records(path, columns, account)
    items = {}
    for place, record in records.items():
        if not isinstance(record, dict):
            raise UnshallowError(f"{account.at(place)}: expected an object with {_WANTED}.")
        published = None if columns else _published_format(record)
        try:
            items[place] = published(record, path.stem) if published else _own_item(record, columns, path)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise UnshallowError(f"{account.at(place)}: {cause}.") from None
    return items


def _json_records(path: Path, account: Account) -> dict[int, Any]:
    """One list, or an object on each line."""
    text = read_text(path)
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    first = None
    with suppress(ValueError):
        first = json.loads(next(iter(lines.values()), "{}"))
    if isinstance(first, dict) and not _holds_examples(first):
        account.rows = len(lines)
        return {number: parse_json(line, path, number) for number, line in lines.items()}
    content = parse_json(text, path)
    if isinstance(content, dict) and _holds_examples(content):
        content = [example["test_example"] for example in content.values()]
    if not isinstance(content, list):
        found = f"one object, with {listing(content)}" if isinstance(content, dict) else "one value"
        raise UnshallowError(f"{path} holds {found}, and not a list of items with {_WANTED}.")
    account.rows, account.place = len(content), "item"
    return dict(enumerate(content, 1))


def _holds_examples(content: Record) -> bool:
    """ProntoQA's generator writes one object, with a key for each example."""
    return bool(content) and all(isinstance(value, dict) and "test_example" in value for value in content.values())


def _table_records(path: Path, columns: Columns, account: Account) -> dict[int, Any]:
    if any(isinstance(column, int) for column in columns.values()):
        cells = read_cells(path, lambda row: len(row) > 1)
        if cells is None:
            raise UnshallowError(f"{path} holds no table.")
        table = without_header(cells, cells.first, account)
    else:
        wanted = f"columns {listing(map(repr, columns.values()))}" if columns else f"columns {_WANTED}"
        table = read_table(path, lambda names: _roles(names, columns) or _published_format(names), wanted, account)
    return table.to_dict("index")


def _roles(names: Iterable[str], columns: Columns) -> tuple[str, ...]:
    """Whether these fields make a pair, a labelled sentence, or neither."""
    for roles, others in ((_PAIR, _LABELLED), (_LABELLED, _PAIR)):
        present = [first_of([str(columns[role])] if role in columns else _USUAL_NAMES[role], names) for role in roles]
        if all(present) and not set(others) & set(columns):
            return roles
    return ()


@lru_cache(maxsize=64)
def _fields(names: tuple[str, ...], columns: tuple[tuple[str, str | int], ...], path: Path) -> dict[str, str | None]:
    """The field of each role. Every line of a file has much the same, so they are found once."""
    named = dict(columns)
    if not (roles := _roles(names, named)):
        raise ValueError(f"expected {listing(map(repr, named.values())) or _WANTED}, and found {listing(names, 12)}")
    advice = "Give the exact name of one in `columns`."
    return {
        role: named_column(str(named[role]), names, path)
        if role in named
        else usual_column(_USUAL_NAMES[role], names, path, advice)
        for role in (*roles, "task", "group")
    }


def _own_item(record: Record, columns: Columns, path: Path) -> Item:
    cells = {}
    for role, name in _fields(tuple(record), tuple(columns.items()), path).items():
        cells[role] = "" if name is None or record[name] is None else str(record[name]).strip()
        if not cells[role] and role not in ("task", "group"):
            raise ValueError(f"{name!r} is empty")
    task = cells["task"] or path.stem
    if "good" in cells:
        return Item(cells["good"], cells["bad"], task, cells["group"])
    if cells["label"].lower() not in _LABELS:
        raise ValueError(f"label {cells['label']!r} is not 1 or 0, true or false, good or bad")
    return _labelled(cells["sentence"], _LABELS[cells["label"].lower()], task, cells["group"])


def _labelled(sentence: str, label: bool, task: str, group: str) -> Item:
    return Item(sentence, "", task, group) if label else Item("", sentence, task, group)


def _blimp(record: Record, task: str) -> Item:
    return Item(str(record["sentence_good"]), str(record["sentence_bad"]), str(record["UID"]), blimp=True)


def _rublimp(record: Record, task: str) -> Item:
    return Item(str(record["source_sentence"]), str(record["target_sentence"]), str(record["PID"]))


def _comps(record: Record, task: str) -> Item:
    good, bad = (f"{record[f'prefix_{side}']} {record['property_phrase']}" for side in ("acceptable", "unacceptable"))
    group = f"{record.get('acceptable_concept', good)} {record.get('property', '')}"
    return Item(good, bad, str(record.get("negative_sample_type", task)), group)


def _winogrande(record: Record, task: str) -> Item:
    if (answer := str(record["answer"])) not in ("1", "2"):
        raise ValueError(f"answer {answer!r} is neither 1 nor 2")
    first, second = (record["sentence"].replace("_", record[option]) for option in ("option1", "option2"))
    good, bad = (first, second) if answer == "1" else (second, first)
    return Item(good, bad, "winogrande", record.get("qID", "").partition("-")[0])


def _prontoqa(question: str, verdict: str) -> Item:
    premises, mark, claim = re.split(r"((?:Is the following statement t|T)rue or false[:?] )", question, maxsplit=1)
    if verdict not in ("True", "False"):
        raise ValueError(f"the answer {verdict!r} is neither True nor False")
    problem = " ".join(sorted((premises + mark + claim).split(". ")))  # one problem may come in two orders
    group = hashlib.sha1(problem.encode()).hexdigest()
    return _labelled(f"{premises}Therefore, {claim}", verdict == "True", "prontoqa", group)


def _prontoqa_generated(record: Record, task: str) -> Item:
    return _prontoqa(f"{record['question']} {record['query']}", str(record["answer"]))


def _prontoqa_with_options(record: Record, task: str) -> Item:
    if "rue or false" not in record["question"] or len(record["options"]) != 2:
        raise ValueError("of questions with options, only ProntoQA's, which are true or false, are read")
    options = dict(option.split(") ", 1) for option in record["options"])
    return _prontoqa(f"{record['context']} {record['question']}", options[record["answer"]])


def _prontoqa_log(path: Path, account: Account) -> dict[int, Item]:
    questions = re.findall(r"^Q: (.*True or false: .*)\n(?:A: .*\b(True|False) *$)?", read_text(path), re.MULTILINE)
    table = pd.DataFrame(questions, range(1, len(questions) + 1), ["question", "verdict"])
    account.rows, account.place = len(table), "question"
    table = account.leave_out(table, table.verdict == "", "the log does not answer it")
    return {number: _prontoqa(question, verdict) for number, question, verdict in table.itertuples()}


# Each format with the fields that only it has.
_PUBLISHED: list[tuple[set[str], Callable[[Record, str], Item]]] = [
    ({"prefix_acceptable", "prefix_unacceptable"}, _comps),
    ({"sentence", "option1", "option2"}, _winogrande),
    ({"UID", "sentence_good"}, _blimp),
    ({"PID", "source_sentence", "target_sentence"}, _rublimp),
    ({"question", "query", "chain_of_thought"}, _prontoqa_generated),
    ({"context", "question", "options"}, _prontoqa_with_options),
]


def _published_format(fields: Iterable[str]) -> Callable[[Record, str], Item] | None:
    return next((reader for marks, reader in _PUBLISHED if marks.issubset(fields)), None)
