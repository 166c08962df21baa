"""What became of a file's rows and columns: nothing is left out or filled in without an entry here."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from unshallow.errors import listing

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Action = Literal["rows left out", "columns left out", "filled in", "counted", "noted"]


class Entry(NamedTuple):
    """One thing that was done to `number` rows, columns or values. `where` gives the first few."""

    action: Action
    number: int
    reason: str
    where: str = ""

    def __str__(self) -> str:
        where = f" ({self.where})" if self.where else ""
        if self.action == "noted":
            return self.reason + where
        if self.action == "counted":
            return f"{self.reason}: {self.number:,}{where}"
        return f"{self.action}: {self.number:,}, {self.reason}{where}"


@dataclass
class Account:
    """The record of one file's reading.

    `rows` counts the rows under the header, or a format's intervals or entries, but not blank lines.
    `place` is the word for the index of its tables, as in "line 5" or "interval 5".
    """

    file: str = ""
    rows: int = 0
    place: str = "line"
    entries: list[Entry] = field(default_factory=list)

    @property
    def rows_used(self) -> int:
        return self.rows - sum(entry.number for entry in self.entries if entry.action == "rows left out")

    def at(self, index: object) -> str:
        """How an error about one row begins."""
        return f"{self.file}, {self.place} {index}"

    def leave_out(self, table: "pd.DataFrame", unwanted: "pd.Series | np.ndarray", reason: str) -> "pd.DataFrame":
        """`table` without the `unwanted` rows."""
        if not unwanted.any():
            return table
        first = table.index[unwanted][:3]
        where = f"{self.place} {listing(first)}" + ", …" * int(unwanted.sum() > 3)
        self._add(Entry("rows left out", int(unwanted.sum()), reason, where))
        return table[~unwanted]

    def leave_out_columns(self, names: Iterable[object], reason: str) -> None:
        if names := list(names):
            self.entries.append(Entry("columns left out", len(names), reason, listing(names)))

    def fill(self, count: int, reason: str) -> None:
        if count:
            self.entries.append(Entry("filled in", int(count), reason))

    def note(self, text: str) -> None:
        if all(entry.reason != text for entry in self.entries):
            self.entries.append(Entry("noted", 1, text))

    def count(self, number: int, what: str, examples: Iterable[object] = ()) -> None:
        """Note something that is true of `number` rows, if of any."""
        if number:
            self._add(Entry("counted", int(number), what, listing(examples)))

    def _add(self, entry: Entry) -> None:
        for at, earlier in enumerate(self.entries):
            if (earlier.action, earlier.reason) == (entry.action, entry.reason):
                self.entries[at] = earlier._replace(number=earlier.number + entry.number)
                return
        self.entries.append(entry)
