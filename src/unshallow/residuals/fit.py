"""Fitting the residual maps in one pass over a corpus."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from unshallow.errors import UnshallowError, suggest
from unshallow.numerics.devices import Device, choose_device, precise
from unshallow.residuals.folds import FOLDS, RUN, run_length
from unshallow.residuals.maps import Maps, checked_states, sources_of
from unshallow.residuals.moments import Moments, held_out_r2, mean_scatter, ridge_map

_RELATIVE_PENALTIES = np.logspace(-5, 1, 7)


class Disentangler:
    """Fits one ridge map for each level above the first, predicting it from below.

    `regress_on` is "previous" (the chain) or "all" (all lower levels together). Each map takes the
    one of `penalties` with the best held-out error; by default they span the states' own scale.
    """

    def __init__(
        self, *, regress_on: str = "previous", penalties: Sequence[float] | None = None, device: Device = "auto"
    ) -> None:
        if regress_on not in ("previous", "all"):
            raise UnshallowError(f"regress_on {regress_on!r} is unknown. {suggest(regress_on, ['previous', 'all'])}")
        if penalties is not None and not (len(penalties) and min(penalties) > 0):
            raise UnshallowError(f"penalties must be above 0; got {list(penalties)}.")
        self.regress_on, self.penalties = regress_on, penalties
        self.device = precise(choose_device(device))

    def fit(self, states: np.ndarray | Iterable[np.ndarray], levels: Sequence[str] | None = None) -> Maps:
        """Fit on states (token, level, dim), or on batches of them. Memory does not grow with the corpus."""
        origins: list[dict[str, Any]] = []
        folds: list[Moments] = []
        for number, run in enumerate(_runs(_batches(states, origins))):
            folds = folds or [self.empty_moments(*run.shape[1:]) for _ in range(FOLDS)]
            folds[number % FOLDS].add(run)
        return self.solve(folds, levels, origins[0] if origins else None)

    def empty_moments(self, levels: int, width: int) -> Moments:
        pairs = set()
        for level in range(1, levels):
            sources = sources_of(level, self.regress_on)
            pairs |= {(i, j) for i in sources for j in (*sources, level) if i <= j}
        return Moments.empty(levels, width, sorted(pairs), self.device)

    def solve(self, folds: Sequence[Moments], levels: Sequence[str] | None, origin: dict[str, Any] | None) -> Maps:
        count = len(folds[0].sums)
        usual = ["lexicon", "syntax", "meaning", "reasoning"]
        names = list(levels or (usual if count == 4 else ["lexicon", *(f"level {i}" for i in range(1, count))]))
        if len(names) != count:
            raise UnshallowError(f"got {len(names)} level names for states with {count} levels.")
        weights, intercepts, penalties, fits = [], [], [], []
        for level in range(1, count):
            sources = sources_of(level, self.regress_on)
            grid = _RELATIVE_PENALTIES * mean_scatter(folds, sources) if self.penalties is None else self.penalties
            r2 = held_out_r2(folds, sources, [level], torch.tensor(grid, dtype=torch.float64, device=self.device))[0]
            penalties.append(float(grid[int(r2.argmax())]))
            fits.append(float(r2.max()))
            weight, intercept = ridge_map(folds, sources, level, penalties[-1])
            weights.append(weight.float().cpu().contiguous().numpy())
            intercepts.append(intercept.float().cpu().numpy())
        return Maps(weights, intercepts, names, self.regress_on, penalties, fits, sum(f.count for f in folds), origin)


def _batches(states: np.ndarray | Iterable[np.ndarray], origins: list[dict[str, Any]]) -> Iterator[np.ndarray]:
    shape = None
    for batch in [states] if hasattr(states, "shape") else states:
        if origin := getattr(batch, "origin", None):
            origins[:] = origins or [origin]
            if origin != origins[0]:
                raise UnshallowError("the batches of states come from different models, layers or contexts.")
        values = checked_states(batch, shape)
        shape = values.shape[1:]
        yield values


def _runs(batches: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """The same runs of tokens whatever the batching."""
    waiting: list[np.ndarray] = []
    held = seen = 0
    for batch in batches:
        waiting.append(batch.copy() if len(batch) < FOLDS * RUN else batch)  # a producer may reuse its buffer
        held, seen = held + len(batch), seen + len(batch)
        if seen >= FOLDS * RUN and held >= RUN:
            joined = waiting[0] if len(waiting) == 1 else np.concatenate(waiting)
            whole = held - held % RUN
            yield from (joined[start : start + RUN] for start in range(0, whole, RUN))
            waiting, held = [joined[whole:].copy()], held - whole
    if seen < 2 * FOLDS:
        raise UnshallowError(f"the maps need at least {2 * FOLDS} tokens, and got {seen}.")
    rest = np.concatenate(waiting)
    yield from (rest[start : start + run_length(seen)] for start in range(0, held, run_length(seen)))
