"""Folds, blocks and signs, all laid on the stimulus's clock."""

from dataclasses import dataclass

import numpy as np

from unshallow.encoding.context import WordContext
from unshallow.errors import UnshallowError, refuse_past
from unshallow.stimulus.clocks import Places

FOLDS = 5
MAX_EVENTS = 500_000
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
    clock: np.ndarray  # (event,): the stimuli laid end to end, never decreasing
    gap: float
    context: WordContext
    own_covariates: int = 0  # how many of the last covariates belong to single runs, as drift and confounds do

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


def make_design(
    onsets: np.ndarray,
    stimulus: np.ndarray,
    run: np.ndarray,
    covariates: np.ndarray,
    gap: float,
    blocks: int | None = None,
    extent: Places | None = None,
    context: WordContext | None = None,
) -> Design:
    """Cut the stimuli, laid end to end, into blocks and folds. `stimulus` and `run` are integer codes.

    `extent` holds the place of every event, dropped ones included, so that the cuts are the same for
    everyone who heard them. Events at one moment are never parted.
    """
    refuse_past(MAX_EVENTS, len(onsets), "events")
    if not len(onsets):
        raise UnshallowError("there are no events to encode.")
    extent = extent or Places(stimulus, onsets)
    stride = np.ptp(extent.moments) + 2 * gap + 1  # keeps the stimuli more than a gap apart
    moments = np.unique(extent.moments + stride * extent.stimulus)
    if blocks is None:
        blocks = _usual_blocks(extent, len(moments))
    _require_blocks(blocks, len(moments))

    clock = onsets + stride * stimulus
    order = np.lexsort((run, clock))
    clock = clock[order]
    block_starts = moments[np.arange(1, blocks) * len(moments) // blocks]
    block = np.searchsorted(block_starts, clock, side="right")
    fold = block * FOLDS // blocks
    if len(np.unique(block)) < _FEWEST_BLOCKS or len(np.unique(fold)) < FOLDS:
        raise UnshallowError(
            f"the events fall in only {len(np.unique(block))} of {blocks} blocks and {len(np.unique(fold))} of "
            f"{FOLDS} folds. Too few blocks cannot give a small p. Trim the word table to the part that was recorded."
        )
    training = np.empty((FOLDS, len(clock)), bool)
    for number in range(FOLDS):
        tested = clock[fold == number]
        training[number] = (clock < tested[0] - gap) | (clock > tested[-1] + gap)
    centred = covariates[order] - covariates.mean(0)
    context = (context or WordContext.bare(run, onsets + stride * stimulus)).take(order)
    design = Design(order, block, blocks, training, run[order], centred.astype(float), clock, gap, context)
    _require_room(design, gap)
    return design


def _usual_blocks(extent: Places, moments: int) -> int:
    """A block for each 36 s or each 50 moments, whichever gives more, with 4 to 8 in each fold."""
    duration = sum(np.ptp(extent.moments[extent.stimulus == code]) for code in np.unique(extent.stimulus))
    wanted = max(duration / _BLOCK_SECONDS, moments / 50)
    return FOLDS * int(np.clip(round(wanted / FOLDS), 4, 8))


def _require_blocks(blocks: int, moments: int) -> None:
    if not _FEWEST_BLOCKS <= blocks <= 200:
        raise UnshallowError(
            f"blocks must be {_FEWEST_BLOCKS} to 200; got {blocks}. Too few blocks cannot give a small p."
        )
    if moments < blocks:
        raise UnshallowError(
            f"{moments} distinct moments (or sentences) cannot fill {blocks} blocks, and too few blocks cannot "
            "give a small p."
        )


def _require_room(design: Design, gap: float) -> None:
    """Each part of each fold needs four more events than it has independent covariates."""
    nuisance = design.nuisance
    parts = [("test", rows) for rows in design.testing] + [("training", rows) for rows in design.training]
    for part, rows in parts:
        count = int(rows.sum())
        if count >= nuisance.shape[1] + 4:
            continue
        rank = np.linalg.matrix_rank(nuisance[rows]) if count else 0
        if count < rank + 4:
            advice = f" The gap is {gap:g}: are the onsets in seconds?" if part == "training" else ""
            raise UnshallowError(f"a fold's {part} part has {count} events, too few beside {rank} covariates.{advice}")


def draw_signs(blocks: int, surrogates: int, seed: int) -> np.ndarray:
    """(1 + surrogates, block). The first row is all ones: the data as observed."""
    signs = np.where(np.random.default_rng([seed, blocks]).random((1 + surrogates, blocks)) < 0.5, -1.0, 1.0)
    signs[0] = 1
    return signs
