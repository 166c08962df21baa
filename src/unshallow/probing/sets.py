"""Probe sets: sentences with their labels, tasks and groups."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from unshallow.errors import UnshallowError, refuse_past
from unshallow.io.accounts import Account
from unshallow.io.text import PROBE_SUFFIXES, files_under
from unshallow.probing.set_formats import Item, read_items

MAX_SENTENCES = 2_000_000


@dataclass(frozen=True)
class ProbeSet:
    """`table` has a row for each sentence: `task`, `item`, `group`, `sentence` and `label`."""

    table: pd.DataFrame
    identical_pairs: int
    is_blimp: bool
    accounts: tuple[Account, ...] = field(default=(), compare=False, repr=False)

    def sample(self, items: int | None, seed: int = 0) -> "ProbeSet":
        """At most `items` items of each task, from the same groups in every task where they can be."""
        if items is None:
            return self
        order = self.table.group.map(lambda group: hashlib.sha1(f"{seed} {group}".encode()).digest())
        ranked = self.table.assign(order=order).sort_values(["order", "item"]).drop_duplicates("item")
        kept = ranked.groupby("task").head(items)["item"]
        return replace(self, table=self.table[self.table["item"].isin(kept)].reset_index(drop=True))


def read_probe_set(source: str | Path | Sequence[Path], columns: Mapping[str, str | int] | None = None) -> ProbeSet:
    """Read minimal pairs or labelled sentences for a probe.

    Parameters
    ----------
    source
        A file, a folder or a list of files, in the formats that `docs/inputs.md` lists.
    columns
        The fields that hold `good` and `bad`, or `sentence` and `label`, and `task` or `group`, where their names are
        unusual. In a table without a header, their numbers from 1.

    Returns
    -------
    ProbeSet
        Its `table` has a row for each sentence. Pairs of identical sentences are dropped, and counted.

    Examples
    --------
    >>> pairs = read_probe_set("pairs.csv", columns={"good": "original", "bad": "changed"})
    """
    paths = files_under(Path(source), PROBE_SUFFIXES) if isinstance(source, str | Path) else list(source)
    items: list[Item] = []
    accounts = [Account(str(path)) for path in paths]
    for path, account in zip(paths, accounts, strict=True):
        own = read_items(path, columns or {}, account)
        places = pd.DataFrame(index=list(own))
        account.leave_out(places, np.array([item.good == item.bad for item in own.values()]), "identical sentences")
        items += own.values()
        refuse_past(MAX_SENTENCES, len(items), f"{path}: items")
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
    return ProbeSet(table, len(items) - len(distinct), all(item.blimp for item in items), tuple(accounts))


def _join_groups(table: pd.DataFrame) -> pd.Series:
    """Within a task, items that share a named group or a sentence must share a fold."""
    names = table.group.where(table.group != "", "item " + table["item"].astype(str))
    groups = pd.factorize(table.task + "\0" + names)[0]
    sentences = pd.factorize(table.task + "\0" + table.sentence)[0] + len(table)
    links = coo_array((np.ones(len(table)), (groups, sentences)), shape=(2 * len(table),) * 2)
    return names.groupby(connected_components(links, directed=False)[1][groups]).transform("first")
