"""The names of an atlas's regions."""

from pathlib import Path

import numpy as np

from unshallow.io.bids import labels_file
from unshallow.io.tables import first_of, numbers, read_table


def read_labels(path: Path | None, atlas: Path) -> dict[int, str]:
    """An atlas's names by number, from `path` or from the TSV of the atlas's own name, if there is one."""
    if path is None and not labels_file(atlas).is_file():
        return {}
    path = path or labels_file(atlas)
    roles = (["index", "id", "value"], ["name", "label", "region"])
    table = read_table(path, lambda names: all(first_of(role, names) for role in roles), "columns 'index' and 'name'")
    index, name = (table[first_of(role, table.columns)] for role in roles)
    return {int(code): label for code, label in zip(numbers(index, path), name, strict=True) if np.isfinite(code)}
