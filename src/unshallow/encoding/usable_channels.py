"""Which channels of an array can be encoded, and on which events."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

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
    by_channel = given.values.swapaxes(0, 1)
    left_out = np.array(faults(by_channel, given.has_gaps), object)
    gaps: dict[int, np.ndarray] = {}
    if given.has_gaps:
        present = np.isfinite(given.values).all(axis=2)
        left_out[too_few(present)] = "too few responses"
        gaps = {int(channel): np.flatnonzero(~present[:, channel]) for channel in np.flatnonzero(~present.all(axis=0))}
    usable = np.flatnonzero(left_out == "")
    if not len(usable):
        raise UnshallowError("every channel is flat or holds values that are not finite.")
    spikes = np.zeros(len(left_out), int)
    for channel, events in find_spikes(by_channel).items():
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
