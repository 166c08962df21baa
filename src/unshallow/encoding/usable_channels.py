"""Which channels of an array can be encoded, and on which events."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch

from unshallow.encoding.arguments import GivenResponses
from unshallow.encoding.presentations import Presentation
from unshallow.errors import UnshallowError, listing
from unshallow.features.space import Clock
from unshallow.recordings.gaps import SPIKE, EventGroup, event_groups, find_spikes, too_few
from unshallow.recordings.header import faults


@dataclass(frozen=True)
class UsableChannels:
    """For each channel: why it is `left_out`, how many `spikes` it has, and how many `events` it is encoded on."""

    left_out: np.ndarray
    spikes: np.ndarray
    events: np.ndarray
    groups: list[EventGroup]


def usable_channels(given: GivenResponses) -> UsableChannels:
    """A masked or missing response, or a spike, takes that event from its channel, and from any in its group."""
    extremes = _extremes(given)
    left_out = np.array(faults(extremes, given.has_gaps), object)
    gaps: dict[int, np.ndarray] = {}
    if given.has_gaps:
        present = np.isfinite(given.values).all(axis=2)
        left_out[too_few(present)] = "too few responses"
        gaps = {int(channel): np.flatnonzero(~present[:, channel]) for channel in np.flatnonzero(~present.all(axis=0))}
    usable = np.flatnonzero(left_out == "")
    if not len(usable):
        raise UnshallowError("every channel is flat or holds values that are not finite.")
    spikes = np.zeros(len(left_out), int)
    for channel, events in find_spikes(given.values.swapaxes(0, 1), extremes).items():
        spikes[channel] = len(events) * (left_out[channel] == "")
        gaps[channel] = np.union1d(gaps.get(channel, events), events)
    if spikes.any():
        warnings.warn(
            f"{spikes.sum():,} response(s) with a spike of {SPIKE} standard deviations or more are left out, "
            f"of the channel(s) {listing(given.channels[spikes > 0])}. The result's `spikes` counts them.",
            stacklevel=3,
        )
    among_usable = {at: gaps[channel] for at, channel in enumerate(usable.tolist()) if channel in gaps}
    groups = event_groups(among_usable, len(usable), len(given.values))
    groups = [replace(group, channels=usable[group.channels]) for group in groups]
    events = np.zeros(len(left_out), int)
    for group in groups:
        events[group.channels] = len(given.values) - len(group.lacking)
    return UsableChannels(left_out.astype(str), spikes, events, groups)


def _extremes(given: GivenResponses) -> np.ndarray:
    """(channel, 2, lag): the lowest and highest response. On one thread, this would keep a GPU waiting."""
    lower, higher = (np.fmin, np.fmax) if given.has_gaps else (np.minimum, np.maximum)
    parts = np.array_split(given.values, min(torch.get_num_threads(), len(given.values)))
    with ThreadPoolExecutor(len(parts)) as pool:
        lowest = lower.reduce(list(pool.map(lower.reduce, parts)))
        highest = higher.reduce(list(pool.map(higher.reduce, parts)))
    return np.stack([lowest, highest], axis=1)


def without_events(presentations: Sequence[Presentation], lacking: np.ndarray) -> list[Presentation]:
    """`lacking` counts the presentations' events in turn."""
    kept, start = [], 0
    for run in presentations:
        rows = ~np.isin(start + np.arange(len(run.events)), lacking)
        start += len(run.events)
        spaces = [
            replace(space, values=np.asarray(space.values)[rows]) if space.clock is Clock.EVENTS else space
            for space in run.spaces
        ]
        if rows.any():
            kept.append(run if rows.all() else Presentation(run.timeline, run.events[rows], spaces))
    return kept
