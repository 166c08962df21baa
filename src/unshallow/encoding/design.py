"""Folds, blocks and signs, all laid on the stimulus's clock."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from unshallow.errors import UnshallowError, refuse_past, suggest

FOLDS = 5
FULL = "full"
PROTOCOLS = {"calibrated": 1000, "paper": 500}  # and their surrogates
MAX_EVENTS = 500_000
MAX_SURROGATES = 100_000
_BLOCK_SECONDS = 36
_FEWEST_BLOCKS = 15  # with fewer, signs repeat so often that no p-value survives a correction


@dataclass(frozen=True, eq=False)
class Design:
    """One participant's events in clock order. `order` takes the caller's rows to that order."""

    order: np.ndarray
    block: np.ndarray  # (event,), never decreasing
    blocks: int
    training: np.ndarray  # (fold, event)
    run: np.ndarray
    covariates: np.ndarray  # (event, covariate), without the intercepts

    @property
    def fold_of_block(self) -> np.ndarray:
        return np.arange(self.blocks) * FOLDS // self.blocks

    @property
    def testing(self) -> np.ndarray:
        return self.fold_of_block[self.block] == np.arange(FOLDS)[:, None]

    @property
    def nuisance(self) -> np.ndarray:
        """The covariates, with an intercept for each run."""
        return np.hstack([self.run[:, None] == np.unique(self.run), self.covariates], dtype=float)


def rivals_among(levels: Iterable[str]) -> list[str]:
    """The levels of the joint model. "full" holds all the others, so it never competes."""
    rivals = [level for level in levels if level != FULL]
    return rivals if len(rivals) > 1 else []


def surrogate_count(protocol: str, surrogates: int | None) -> int:
    if protocol not in PROTOCOLS:
        raise UnshallowError(f"protocol {protocol!r} is unknown. {suggest(protocol, PROTOCOLS)}")
    surrogates = PROTOCOLS[protocol] if surrogates is None else surrogates
    refuse_past(MAX_SURROGATES, surrogates, "surrogates")
    if surrogates < 0 or surrogates == 1:
        raise UnshallowError(f"surrogates must be 2 or more, or 0 for scores without a test; got {surrogates}.")
    return surrogates


def make_design(
    onsets: np.ndarray,
    stimulus: np.ndarray,
    run: np.ndarray,
    covariates: np.ndarray,
    gap: float,
    blocks: int | None = None,
    whole: tuple[np.ndarray, np.ndarray] | None = None,
) -> Design:
    """Cut the stimuli, laid end to end, into blocks and folds. `stimulus` and `run` are integer codes.

    `whole` holds the onsets and stimulus of every event, dropped ones included, so that the
    cuts are the same for everyone who heard them. Events at one moment are never parted.
    """
    refuse_past(MAX_EVENTS, len(onsets), "events")
    all_onsets, all_stimuli = whole or (onsets, stimulus)
    if not len(onsets):
        raise UnshallowError("there are no events to encode.")
    stride = np.ptp(all_onsets) + 2 * gap + 1  # keeps the stimuli more than a gap apart
    moments = np.unique(all_onsets + stride * all_stimuli)
    if blocks is None:
        duration = sum(np.ptp(all_onsets[all_stimuli == code]) for code in np.unique(all_stimuli))
        blocks = FOLDS * int(np.clip(round(max(duration / _BLOCK_SECONDS, len(moments) / 50) / FOLDS), 4, 8))
    if not _FEWEST_BLOCKS <= blocks <= 200:
        raise UnshallowError(
            f"blocks must be {_FEWEST_BLOCKS} to 200; got {blocks}. Too few blocks cannot give a small p."
        )
    if len(moments) < blocks:
        raise UnshallowError(
            f"{len(moments)} distinct moments (or sentences) cannot fill {blocks} blocks, and too few blocks cannot "
            "give a small p."
        )
    clock = onsets + stride * stimulus
    order = np.lexsort((run, clock))
    clock = clock[order]
    block = np.searchsorted(moments[np.arange(1, blocks) * len(moments) // blocks], clock, side="right")
    fold = block * FOLDS // blocks
    if len(np.unique(block)) < _FEWEST_BLOCKS or len(np.unique(fold)) < FOLDS:
        raise UnshallowError(
            f"the events fall in only {len(np.unique(block))} of {blocks} blocks and {len(np.unique(fold))} of "
            f"{FOLDS} folds. "
            "Too few blocks cannot give a small p. Trim the word table to the part that was recorded."
        )
    training = np.array(
        [(clock < clock[fold == k][0] - gap) | (clock > clock[fold == k][-1] + gap) for k in range(FOLDS)]
    )
    centred = covariates[order] - covariates.mean(0)
    design = Design(order, block, blocks, training, run[order], centred.astype(float))
    _require_room(design, gap)
    return design


def _require_room(design: Design, gap: float) -> None:
    nuisance = design.nuisance
    for part, rows in [("test", rows) for rows in design.testing] + [("training", rows) for rows in design.training]:
        count = int(rows.sum())
        if (
            count < nuisance.shape[1] + 4
            and count < (rank := np.linalg.matrix_rank(nuisance[rows]) if count else 0) + 4
        ):
            advice = f" The gap is {gap:g}: are the onsets in seconds?" if part == "training" else ""
            raise UnshallowError(f"a fold's {part} part has {count} events, too few beside {rank} covariates.{advice}")


def draw_signs(blocks: int, surrogates: int, seed: int) -> np.ndarray:
    """(1 + surrogates, block). The first row is all ones: the data as observed."""
    signs = np.where(np.random.default_rng([seed, blocks]).random((1 + surrogates, blocks)) < 0.5, -1.0, 1.0)
    signs[0] = 1
    return signs
