"""Which probe sentences help to fit the maps, and which are kept back to check them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unshallow.probing.folds import FOLDS

HELD_OUT_SHARE = 0.25


@dataclass(frozen=True)
class Split:
    """Two boolean masks (sentence,) over one task's table. No sentence is in both, and some may be in neither."""

    fitting: np.ndarray
    checking: np.ndarray


def split_tasks(tables: Sequence[pd.DataFrame], erased: Sequence[bool], seed: int) -> list[Split]:
    """Divide each task's sentences, so that nothing that checks the maps has helped to fit them.

    A quarter of each task's groups is kept back. The others fit the maps if the task is `erased`, and join the check
    if it is not. Tasks can share sentences, as COMPS's four types do, so a group that shares one with the other
    side is left out.
    """
    kept_back = [_kept_back(table, seed) for table in tables]
    reserved = _sentences(tables, kept_back)
    fitting = [_groups_without(table, reserved) & used for table, used in zip(tables, erased, strict=True)]
    fitted = _sentences(tables, fitting)
    return [Split(rows, _groups_without(table, fitted)) for table, rows in zip(tables, fitting, strict=True)]


def _kept_back(table: pd.DataFrame, seed: int) -> np.ndarray:
    """Groups are drawn by name, so that tasks with the same groups keep back the same ones."""
    groups = table.groupby("group").label.mean().to_frame("share_good")
    groups["draw"] = [_draw(f"held out {seed} {name}") for name in groups.index]
    # Ranked among groups with the same labels, so that single sentences are kept back from both classes.
    draws = groups.groupby("share_good").draw
    position = (draws.rank() - 1) / draws.transform("size")
    count = max(FOLDS, math.ceil(HELD_OUT_SHARE * len(groups)))
    return table.group.isin(position.nsmallest(count).index).to_numpy()


def _draw(text: str) -> int:
    return int(hashlib.sha1(text.encode()).hexdigest()[:12], 16)


def _sentences(tables: Sequence[pd.DataFrame], masks: Sequence[np.ndarray]) -> set[str]:
    return {sentence for table, rows in zip(tables, masks, strict=True) for sentence in table.sentence[rows]}


def _groups_without(table: pd.DataFrame, sentences: set[str]) -> np.ndarray:
    """The rows of every group that holds none of `sentences`."""
    touched = table.group[[sentence in sentences for sentence in table.sentence]]
    return ~table.group.isin(touched).to_numpy()
