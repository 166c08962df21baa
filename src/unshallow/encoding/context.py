"""What the tests know of each event's word and of its neighbours."""

from dataclasses import dataclass, replace

import numpy as np

BIN = 0.125  # seconds of relative onset
SPILLOVER = (-1, 1, 2, 3)  # the events, counted back, that reach a response which has no time course
_LEAD = 1.5  # seconds; a response to an earlier word reaches this far into the epoch
_MOST_NEIGHBOURS = 40  # to either side


@dataclass(frozen=True, eq=False)
class WordContext:
    """Arrays with a row for each event. The covariates here serve the tests alone, and leave r as it is."""

    passage: np.ndarray  # a number for each run or separate sentence; events in two passages are never neighbours
    time: np.ndarray  # orders a passage's events; in seconds if `timed`
    timing: np.ndarray  # (event, covariate): onsets, counted more finely than a fold has room for
    measures: np.ndarray  # (event, covariate): the neighbours' durations and the user's covariates
    frequency: np.ndarray  # (event, covariate): the word's log frequency, and its neighbours'
    identity: np.ndarray  # (event, word type), for types that occur more than once
    timed: bool = False  # whether events are epochs around onsets, with lags in seconds
    sampled: bool = False  # whether events are evenly spaced samples of one signal

    @classmethod
    def bare(cls, passage: np.ndarray, time: np.ndarray) -> "WordContext":
        """For events of which only the order is known."""
        return cls(passage, time, *np.empty((4, len(time), 0)))

    def take(self, rows: np.ndarray) -> "WordContext":
        """The context of these events, in this order."""
        arrays = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)

    def neighbour(self, rows: np.ndarray, steps: int) -> np.ndarray:
        """As `neighbour_of`, among these `rows`."""
        return neighbour_of(self.passage[rows], self.time[rows], steps)

    def neighbour_bins(self, rows: np.ndarray, lags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each event's neighbours (event, neighbour), and each one's share (event, bin, neighbour) of a regressor.

        The first regressor is the event itself. The others are bins of relative onset, or else places in the text.
        """
        centres = onset_bin_centres(lags, BIN, len(rows) // 25)
        steps = self._steps_within(rows, centres) if self.timed else SPILLOVER
        neighbours = np.column_stack([self.neighbour(rows, step) for step in (0, *steps)])
        present = neighbours < len(rows)
        neighbours = np.where(present, neighbours, neighbours[:, :1])
        if not self.timed:
            return neighbours, np.eye(1 + len(steps), dtype=np.float32) * present[:, None]
        time = self.time[rows]
        from_centre = (time[neighbours] - time[:, None])[:, None] - centres[:, None]
        shares = np.zeros((len(rows), 1 + len(centres), 1 + len(steps)), np.float32)
        shares[:, 1:] = (1 - np.abs(from_centre) / (centres[1] - centres[0])).clip(0) * present[:, None]
        shares[..., 0] = np.arange(1 + len(centres)) == 0
        return neighbours, shares

    def _steps_within(self, rows: np.ndarray, centres: np.ndarray) -> tuple[int, ...]:
        """The steps through the text, back and forward, that land inside the bins for more than one event in 200."""
        time, steps = self.time[rows], []
        for step in [*range(1, _MOST_NEIGHBOURS), *range(-1, -_MOST_NEIGHBOURS, -1)]:
            relative = np.append(time, np.nan)[self.neighbour(rows, step)] - time
            if np.mean((relative > 2 * centres[0] - centres[1]) & (relative < centres[-1])) > 0.005:
                steps.append(step)
        return tuple(steps)


def neighbour_of(passage: np.ndarray, time: np.ndarray, steps: int) -> np.ndarray:
    """For each event, the one `steps` earlier in its passage, or the number of events if there is none."""
    order = np.lexsort((time, passage))
    places = np.arange(len(order)) - steps
    other = order[places.clip(0, len(order) - 1)]
    present = (places >= 0) & (places < len(order)) & (passage[other] == passage[order])
    neighbour = np.empty_like(order)
    neighbour[order] = np.where(present, other, len(order))
    return neighbour


def onset_bin_centres(lags: np.ndarray, width: float, most: int) -> np.ndarray:
    """Relative onsets from before the epoch to its end: `width` apart, or further if that gives more than `most`."""
    start, stop = lags.min() - _LEAD, lags.max()
    width = max(width, (stop - start) / max(1, most))
    return start + width * np.arange(np.ceil((stop - start) / width - 1e-9) + 2)
