"""Fitting the residual maps in one pass over a corpus."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

import numpy as np
import torch
from numpy.typing import ArrayLike

from unshallow.errors import UnshallowError, suggest
from unshallow.numerics.devices import Device, choose_device, precise
from unshallow.residuals.erasure import Contrast, with_erasers
from unshallow.residuals.folds import FOLDS, RUN, run_length
from unshallow.residuals.maps import Maps, checked_states, sources_of
from unshallow.residuals.moments import Moments, held_out_r2, mean_scatter, ridge_map
from unshallow.residuals.origin import Origin, require_same_origin

RELATIVE_PENALTIES = np.logspace(-5, 1, 7)
_USUAL_LEVELS = ("lexicon", "syntax", "meaning", "reasoning")

LabelledStates = tuple[np.ndarray, ArrayLike]


class Disentangler:
    """Fits the maps that take the lower levels out of each level's state.

    Each level above the first gets a ridge map, with an intercept, that minimises
    ``|H - H_below W - b|^2 + penalty |W|^2`` over a corpus. Its embedding is what the map fails to predict.

    Parameters
    ----------
    regress_on : {"previous", "all"}
        Whether a level is predicted from the one below it, as in the paper, or from all lower levels together.
    penalties : sequence of float, optional
        The penalties to try. Each map takes the one with the least error over 4 folds. By default there are seven,
        which span the scale of the states.
    device : str or torch.device
        Where to compute: "auto", "cpu" or "cuda". The sums need float64, so "mps" falls back to the CPU.

    Examples
    --------
    >>> import numpy as np
    >>> import unshallow as us
    >>> states = np.random.default_rng(0).normal(size=(500, 4, 16)).cumsum(axis=1)
    >>> maps = us.Disentangler().fit(states)
    >>> maps.levels
    ['lexicon', 'syntax', 'meaning', 'reasoning']
    >>> maps.transform(states).shape
    (500, 4, 16)
    """

    def __init__(
        self, *, regress_on: str = "previous", penalties: Sequence[float] | None = None, device: Device = "auto"
    ) -> None:
        if regress_on not in ("previous", "all"):
            raise UnshallowError(f"regress_on {regress_on!r} is unknown. {suggest(regress_on, ['previous', 'all'])}")
        if penalties is not None and not (len(penalties) and min(penalties) > 0):
            raise UnshallowError(f"penalties must be above 0; got {list(penalties)}.")
        self.regress_on = regress_on
        self.penalties = penalties
        self.device = precise(choose_device(device))

    def fit(
        self,
        states: np.ndarray | Iterable[np.ndarray],
        levels: Sequence[str] | None = None,
        *,
        erase: Mapping[str, Sequence[LabelledStates]] | None = None,
    ) -> Maps:
        """Fit the maps on a corpus. Memory does not grow with its length.

        Parameters
        ----------
        states : ndarray of shape (token, level, dim), or an iterable of such batches
            The corpus's states in text order, with the lexicon first, as `LanguageModel.corpus_states` gives them.
        levels : sequence of str, optional
            A name for each level. Four levels take the paper's names by default.
        erase : mapping, optional
            For a level's name, a list of its probe tasks. A task is a pair of states (sentence, level, dim), at the
            corpus's layers, and of two-valued labels (sentence,). What tells a task's two classes apart is erased
            from every deeper level. Without this, probes still read the lower levels from the deeper embeddings.
            Check the result on other sentences: on these, a probe fails by construction.

        Returns
        -------
        Maps
            The fitted maps.

        Examples
        --------
        >>> probe_states = lm.sentence_states(pairs.sentence.tolist(), layers)  # doctest: +SKIP
        >>> maps = us.Disentangler().fit(corpus, erase={"syntax": [(probe_states, pairs.label)]})  # doctest: +SKIP
        """
        batches = _Batches(states)
        folds: list[Moments] = []
        for number, run in enumerate(_runs(batches)):
            if not folds:
                names = _level_names(levels, run.shape[1])
                contrasts = _contrasts(erase or {}, names, run.shape[1:], batches.origin)
                folds = [self.empty_moments(*run.shape[1:]) for _ in range(FOLDS)]
            folds[number % FOLDS].add(run)
        return with_erasers(self.solve(folds, names, batches.origin), folds, contrasts)

    def empty_moments(self, levels: int, width: int) -> Moments:
        """Start one fold's sums, for a corpus that is read in separate jobs.

        Parameters
        ----------
        levels, width : int
            The last two dimensions of the states.

        Returns
        -------
        Moments
            Sums of no tokens yet, with room for the products that these maps need.
        """
        pairs: set[tuple[int, int]] = set()
        for level in range(1, levels):
            involved = [*sources_of(level, self.regress_on), level]
            pairs |= {(i, j) for i in involved for j in involved if i <= j}
        return Moments.empty(levels, width, sorted(pairs), self.device)

    def solve(self, folds: Sequence[Moments], levels: Sequence[str] | None, origin: Origin | None) -> Maps:
        """Fit the ridge maps from sums that were gathered beforehand.

        Parameters
        ----------
        folds : sequence of Moments
            The sums of each fold of the corpus.
        levels : sequence of str or None
            A name for each level, as in `fit`.
        origin : dict or None
            The `origin` of the states that were summed.

        Returns
        -------
        Maps
            The fitted maps, with nothing erased.
        """
        names = _level_names(levels, len(folds[0].sums))
        weights, intercepts, penalties, fits = [], [], [], []
        for level in range(1, len(names)):
            sources = sources_of(level, self.regress_on)
            grid = self._penalty_grid(folds, sources)
            r2 = held_out_r2(folds, sources, [level], grid)[0]
            penalty = float(grid[r2.argmax()])
            weight, intercept = ridge_map(folds, sources, level, penalty)
            weights.append(weight.float().cpu().contiguous().numpy())
            intercepts.append(intercept.float().cpu().numpy())
            penalties.append(penalty)
            fits.append(float(r2.max()))
        tokens = sum(fold.count for fold in folds)
        return Maps(weights, intercepts, names, self.regress_on, penalties, fits, tokens, origin)

    def _penalty_grid(self, folds: Sequence[Moments], sources: Sequence[int]) -> torch.Tensor:
        if self.penalties is None:
            return folds[0].sums.new_tensor(RELATIVE_PENALTIES) * mean_scatter(folds, sources)
        return folds[0].sums.new_tensor(self.penalties)


def _level_names(levels: Sequence[str] | None, count: int) -> list[str]:
    if levels and len(levels) != count:
        raise UnshallowError(f"got {len(levels)} level names for states with {count} levels.")
    if levels:
        return list(levels)
    if count == len(_USUAL_LEVELS):
        return list(_USUAL_LEVELS)
    return ["lexicon", *(f"level {number}" for number in range(1, count))]


def _contrasts(
    erase: Mapping[str, Sequence[LabelledStates]], names: list[str], shape: tuple[int, ...], origin: Origin | None
) -> list[Contrast]:
    contrasts = []
    for name, tasks in erase.items():
        if name not in names:
            raise UnshallowError(f"erase names the level {name!r}. {suggest(name, names)}")
        for task in tasks:
            if not isinstance(task, tuple | list) or len(task) != 2:
                raise UnshallowError(f"erase[{name!r}] must be a list of (states, labels), one for each task.")
            require_same_origin(origin, getattr(task[0], "origin", None))
            states = checked_states(task[0], shape)
            labels = np.asarray(task[1])
            classes = np.unique(labels)
            if labels.shape != (len(states),) or len(classes) != 2:
                raise UnshallowError(
                    f"erase[{name!r}] needs one of two labels for each of a task's {len(states)} sentences, "
                    f"and got {labels.size} labels of {len(classes)} kinds."
                )
            contrasts.append(Contrast.of(names.index(name), states, labels == classes[1]))
    return contrasts


class _Batches:
    """A corpus's batches, each checked against those before it. `origin` is set as they are read."""

    def __init__(self, states: np.ndarray | Iterable[np.ndarray]) -> None:
        self._batches: Iterable[ArrayLike] = [cast(ArrayLike, states)] if hasattr(states, "shape") else states
        self.origin: Origin | None = None

    def __iter__(self) -> Iterator[np.ndarray]:
        shape = None
        for batch in self._batches:
            origin = getattr(batch, "origin", None)
            if origin and self.origin and origin != self.origin:
                raise UnshallowError("the batches of states come from different models, layers or contexts.")
            self.origin = self.origin or origin
            values = checked_states(batch, shape)
            shape = values.shape[1:]
            yield values


def _runs(batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The same runs of consecutive tokens whatever the batching."""
    waiting: list[np.ndarray] = []
    held = seen = 0
    for batch in batches:
        waiting.append(batch.copy() if len(batch) < FOLDS * RUN else batch)  # a producer may reuse its buffer
        held += len(batch)
        seen += len(batch)
        if seen >= FOLDS * RUN and held >= RUN:
            joined = waiting[0] if len(waiting) == 1 else np.concatenate(waiting)
            whole = held - held % RUN
            yield from (joined[start : start + RUN] for start in range(0, whole, RUN))
            waiting = [joined[whole:].copy()]
            held -= whole
    if seen < 2 * FOLDS:
        raise UnshallowError(f"the maps need at least {2 * FOLDS} tokens, and got {seen}.")
    rest = np.concatenate(waiting)
    length = run_length(seen)
    yield from (rest[start : start + length] for start in range(0, held, length))
