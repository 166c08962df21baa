"""Choosing a penalty for each level of many models, for many targets at once.

Penalties lie on a lattice. A level is absent, or at its detection penalty, or some notches below.
Each model starts empty and takes the step that most lowers its inner error, until none does. All
models move in step, so a lattice point is factorised once, whichever models and targets ask for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from unshallow.numerics.ridge import Split
from unshallow.numerics.validation import Validator

NOTCH = 4.0
_NOTCHES = 7  # absent, and six penalties


@dataclass
class Walk:
    """One model's place on the lattice for each of its targets, and how it does there."""

    levels: Sequence[str]
    targets: np.ndarray
    must_step: bool = False  # even for noise, so that there is a prediction to test

    @property
    def margin(self) -> float:
        """How many events' worth of error a step must save. On real fMRI, moving a lone level for less lowers r."""
        return 12.0 if len(self.levels) == 1 and self.must_step else 2.0

    def start(self, outcomes: np.ndarray) -> None:
        self.point = np.zeros(len(self.targets), np.int64)  # a digit for each level
        self.outcome = outcomes[self.targets]  # (target, inner error and then `held_out` sums)
        self.moving = np.ones(len(self.targets), bool)
        if self.must_step:
            self.outcome[:, 0] = np.inf


class Lattice:
    """`train` and `test` are (target, event), and `test_blocks` is (test event, block), one-hot.

    With `fixed`, a level is absent or has that penalty.
    """

    def __init__(
        self, split: Split, train: Tensor, test: Tensor, test_blocks: Tensor, fixed: float | None, memory: int
    ) -> None:
        self._validate, self._test, self._test_blocks = Validator(split, train, memory), test, test_blocks
        self._events = max(len(split.train), 50)
        self._top = {level: fixed or split.detection_penalty(level) for level in split.features.levels}
        self._unit = {level: _NOTCHES**place for place, level in enumerate(self._top)}
        self._last_notch = 1 if fixed else _NOTCHES - 1
        self.empty = self._evaluate(0, np.arange(len(train)))

    def penalty(self, point: np.ndarray, level: str) -> np.ndarray:
        notch = point // self._unit[level] % _NOTCHES
        return np.where(notch > 0, self._top[level] / NOTCH ** (notch - 1.0), np.inf)

    def descend(self, walks: Sequence[Walk]) -> None:
        for walk in walks:
            walk.start(self.empty)
        while any(walk.moving.any() for walk in walks):
            steps = []
            for walk in walks:
                for unit in map(self._unit.__getitem__, walk.levels):
                    able = np.flatnonzero(walk.moving & (walk.point // unit % _NOTCHES < self._last_notch))
                    steps.append((walk, able, walk.point[able] + unit))
                walk.moving[:] = False
            asked = np.concatenate([np.stack([points, walk.targets[able]], axis=1) for walk, able, points in steps])
            if not len(asked):
                break
            answers = np.split(self._answer(asked), np.cumsum([len(able) for _, able, _ in steps])[:-1])
            for (walk, able, points), outcome in zip(steps, answers, strict=True):
                better = outcome[:, 0] < walk.outcome[able, 0] * (1 - walk.margin / self._events)
                moved = able[better]
                walk.point[moved], walk.outcome[moved], walk.moving[moved] = (points[better], outcome[better], True)

    def _answer(self, asked: np.ndarray) -> np.ndarray:
        distinct, inverse = np.unique(asked, axis=0, return_inverse=True)
        points, starts = np.unique(distinct[:, 0], return_index=True)
        groups = zip(points, np.split(distinct[:, 1], starts[1:]), strict=True)
        return np.concatenate([self._evaluate(point, targets) for point, targets in groups])[inverse]

    def _evaluate(self, point: int, targets: np.ndarray) -> np.ndarray:
        """(target, 3 + block): inner error; held-out `y.p` and `p.p`; held-out squared error by block."""
        penalties = {level: float(self.penalty(np.array(point), level)) for level in self._top}
        present = {level: penalty for level, penalty in penalties.items() if penalty < np.inf}
        outcomes = []
        for some, inner, predicted in self._validate(present, torch.as_tensor(targets, device=self._test.device)):
            observed = self._test[some]
            sums = inner, (observed * predicted).sum(1), predicted.square().sum(1)
            outcomes.append(torch.column_stack([*sums, (observed - predicted).square_() @ self._test_blocks]))
        return torch.cat(outcomes).cpu().numpy()
