"""Reading probe sets: the publishers' formats and users' own."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from unshallow.errors import UnshallowError, listing, refuse_past
from unshallow.io.tables import first_of, plain, read_table
from unshallow.io.text import PROBE_SUFFIXES, files_under, parse_json, read_text

MAX_SENTENCES = 2_000_000
_GOOD = ("sentence_good", "good", "good_sentence", "acceptable", "grammatical", "correct")
_BAD = ("sentence_bad", "bad", "bad_sentence", "unacceptable", "ungrammatical", "incorrect")
_SENTENCE = ("sentence", "text")
_LABELS = dict.fromkeys(["1", "1.0", "1,0", "true", "yes", "y", "good", "acceptable", "grammatical"], True)
_LABELS |= dict.fromkeys(["0", "0.0", "0,0", "false", "no", "n", "bad", "unacceptable", "ungrammatical"], False)
_WANTED = "columns 'good' and 'bad' (pairs), or 'sentence' and 'label'"


class Item(NamedTuple):
    """A minimal pair, or one labelled sentence with the other side left empty."""

    good: str
    bad: str
    task: str
    group: str = ""
    blimp: bool = False


@dataclass(frozen=True)
class ProbeSet:
    """`table` has a row for each sentence: `task`, `item`, `group`, `sentence` and `label`."""

    table: pd.DataFrame
    identical_pairs: int
    is_blimp: bool

    def sample(self, items: int | None, seed: int = 0) -> "ProbeSet":
        """At most `items` items of each task, from the same groups in every task where they can be."""
        if items is None:
            return self
        order = self.table.group.map(lambda group: hashlib.sha1(f"{seed} {group}".encode()).digest())
        ranked = self.table.assign(order=order).sort_values(["order", "item"]).drop_duplicates("item")
        kept = ranked.groupby("task").head(items)["item"]
        return replace(self, table=self.table[self.table["item"].isin(kept)].reset_index(drop=True))


def read_probe_set(source: str | Path | Sequence[Path]) -> ProbeSet:
    """Read a file, a folder or a list of files. The format is recognised by its fields."""
    paths = files_under(Path(source), PROBE_SUFFIXES) if isinstance(source, str | Path) else list(source)
    items = [item for path in paths for item in _read_items(path)]
    distinct = [item for item in items if item.good != item.bad]
    rows = [
        (item.task, number, item.group, sentence, label)
        for number, item in enumerate(distinct)
        for sentence, label in ((item.good, True), (item.bad, False))
        if sentence
    ]
    refuse_past(MAX_SENTENCES, len(rows), f"{paths[0]}: sentences")
    if not rows:
        raise UnshallowError(f"{paths[0]} holds no usable sentences.")
    table = pd.DataFrame(rows, columns=["task", "item", "group", "sentence", "label"])
    for task, labels in table.groupby("task").label:
        if labels.nunique() < 2:
            raise UnshallowError(f"{paths[0]}: task {task!r} needs both good and bad sentences.")
    table["group"] = _join_groups(table)
    return ProbeSet(table, len(items) - len(distinct), all(item.blimp for item in items))


def _join_groups(table: pd.DataFrame) -> pd.Series:
    """Within a task, items that share a named group or a sentence must share a fold."""
    names = table.group.where(table.group != "", "item " + table["item"].astype(str))
    groups = pd.factorize(table.task + "\0" + names)[0]
    sentences = pd.factorize(table.task + "\0" + table.sentence)[0] + len(table)
    links = coo_array((np.ones(len(table)), (groups, sentences)), shape=(2 * len(table),) * 2)
    return names.groupby(connected_components(links, directed=False)[1][groups]).transform("first")


def _read_items(path: Path) -> Iterator[Item]:
    if path.suffix.lower() == ".log":
        yield from _prontoqa(path)
        return
    for line, record in _records(path):
        if not isinstance(record, dict):
            raise UnshallowError(f"{path}, line {line}: expected an object with {_WANTED}.")
        try:
            yield _item(record, path.stem)
        except (KeyError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise UnshallowError(f"{path}, line {line}: {cause}.") from None


def _records(path: Path) -> Iterator[tuple[Any, Any]]:
    if path.suffix.lower() not in (".jsonl", ".json"):
        table = read_table(path, lambda names: _is_pair(names) or _is_labelled(names), _WANTED)
        yield from table.to_dict("index").items()
        return
    text = read_text(path)
    if text.lstrip().startswith("["):
        yield from ((f"of item {n}", record) for n, record in enumerate(parse_json(text, path), 1))
    else:
        yield from ((n, parse_json(line, path, n)) for n, line in enumerate(text.split("\n"), 1) if line.strip())


def _is_pair(names: Any) -> bool:
    return bool(first_of(_GOOD, names) and first_of(_BAD, names))


def _is_labelled(names: Any) -> bool:
    return bool(first_of(_SENTENCE, names) and first_of(["label"], names))


def _item(record: Mapping[str, Any], default_task: str) -> Item:
    if "prefix_acceptable" in record:
        good, bad = (
            f"{record[f'prefix_{side}']} {record['property_phrase']}" for side in ("acceptable", "unacceptable")
        )
        group = f"{record.get('acceptable_concept', good)} {record.get('property', '')}"
        return Item(good, bad, record.get("negative_sample_type", default_task), group)
    if "option1" in record:
        if (answer := str(record["answer"])) not in ("1", "2"):
            raise ValueError(f"answer {answer!r} is neither 1 nor 2")
        first, second = (record["sentence"].replace("_", record[option]) for option in ("option1", "option2"))
        good, bad = (first, second) if answer == "1" else (second, first)
        return Item(good, bad, "winogrande", record["qID"].partition("-")[0])
    if "UID" in record:
        return Item(record["sentence_good"], record["sentence_bad"], record["UID"], blimp=True)
    return _own_item(
        {plain(name): "" if cell is None else str(cell).strip() for name, cell in record.items()}, default_task
    )


def _own_item(cells: dict[str, str], default_task: str) -> Item:
    def required(names: Sequence[str]) -> str:
        name = next((name for name in names if name in cells), None)
        if name is None:
            raise ValueError(f"expected {_WANTED}, and found {listing(cells)}")
        if not cells[name]:
            raise ValueError(f"{name!r} is empty")
        return cells[name]

    task, group = cells.get("task") or default_task, cells.get("group", "")
    if "label" not in cells or any(name in cells for name in _BAD):
        return Item(required(_GOOD), required(_BAD), task, group)
    sentence, label = required(_SENTENCE), _LABELS.get(required(["label"]).lower())
    if label is None:
        raise ValueError(f"label {cells['label']!r} is not 1 or 0, true or false, good or bad")
    return Item(sentence, "", task, group) if label else Item("", sentence, task, group)


def _prontoqa(path: Path) -> Iterator[Item]:
    for question, verdict in re.findall(r"^Q: (.*)\nA: .*\b(True|False) *$", read_text(path), re.MULTILINE):
        sentence = question.replace("True or false: ", "Therefore, ")
        premises = " ".join(sorted(question.split(". ")))  # logs may give one problem in two orders
        good, bad = (sentence, "") if verdict == "True" else ("", sentence)
        yield Item(good, bad, "prontoqa", hashlib.sha1(premises.encode()).hexdigest())
