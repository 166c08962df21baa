"""What is particular to COMPS: a reasoning set built from its rows, and its final full stop."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from unshallow.errors import UnshallowError, blaming
from unshallow.io.text import read_text
from unshallow.probing.sets import ProbeSet, read_probe_set

NONCE_SET = "comps-nonce"
_NONCE_WORDS = ("wug", "dax")


def read_level_set(
    name: str, paths: Sequence[Path], keep_full_stop: bool, columns: Mapping[Any, str | int] | None = None
) -> ProbeSet:
    """The set that a study calls `name`, from its files.

    The authors' code reads a COMPS sentence without its final full stop. `keep_full_stop=False` does the same, and
    leaves every other kind of set as it is.
    """
    probe_set = build_nonce_set(paths[0]) if name.lower() == NONCE_SET else read_probe_set(paths, columns)
    if keep_full_stop or not all(map(_is_comps, paths)):
        return probe_set
    sentences = probe_set.table.sentence.str.removesuffix(".")
    return replace(probe_set, table=probe_set.table.assign(sentence=sentences))


def _is_comps(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"prefix_acceptable"' in file.read(4096)


def build_nonce_set(path: Path) -> ProbeSet:
    """Pairs that test the inheritance of a property, built from the file of COMPS-BASE.

    "A wug is an oven. A dax is a sock. Therefore, a wug can heat food." is good, and the same conclusion about the
    dax is bad. Each row gives two pairs, one for each order of the premises. The nonce words swap roles from row to
    row, so neither a word nor its position gives the answer away.
    """
    with blaming(path):
        rows = pd.read_json(io.StringIO(read_text(path)), lines=True)
        # Random negatives clearly lack the property. "A wug is bacon" would read badly, so both need an article.
        usable = rows.negative_sample_type == "random"
        usable &= rows.prefix_acceptable.str.match("an? ") & rows.prefix_unacceptable.str.match("an? ")
        rows = rows.loc[usable].assign(group=rows.acceptable_concept + " " + rows["property"])
    if rows.empty:
        raise UnshallowError(f"{path}: {NONCE_SET} needs rows of COMPS-BASE with random negatives, and found none.")

    sentences = []
    for number, row in enumerate(rows.itertuples()):
        heir, other = _NONCE_WORDS[number % 2], _NONCE_WORDS[1 - number % 2]
        premise = f"A {heir} is {row.prefix_acceptable}."
        distractor = f"A {other} is {row.prefix_unacceptable}."
        for order, premises in enumerate([f"{premise} {distractor}", f"{distractor} {premise}"]):
            for subject in (heir, other):
                sentence = f"{premises} Therefore, a {subject} {row.property_phrase}"
                sentences.append((NONCE_SET, 2 * number + order, row.group, sentence, subject == heir))
    table = pd.DataFrame(sentences, columns=["task", "item", "group", "sentence", "label"])
    return ProbeSet(table, identical_pairs=0, is_blimp=False)
