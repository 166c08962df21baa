"""Responses that are missing or wild in some channels, and the events that each channel is then encoded on."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from unshallow.errors import refuse_past
from unshallow.recordings.timeline import Timeline

SPIKE = 50  # standard deviations; one such value among 2,500 events already doubles their variance
MAX_GROUPS = 200
FEW_CHANNELS = 16
_SHARED_LOSS = 0.05
_SAMPLED = 256
_FEWEST_EVENTS = 60

# For each channel that has any, by its row: the events or samples, in rising order, at which it has no response.
Gaps = Mapping[int, np.ndarray]


@dataclass(frozen=True)
class EventGroup:
    """Channels that are encoded together, without the events `lacking`."""

    channels: np.ndarray
    lacking: np.ndarray


def find_spikes(signal: np.ndarray, extremes: np.ndarray | None = None) -> dict[int, np.ndarray]:
    """The samples of (channel, sample) or (channel, sample, lag) that lie `SPIKE` standard deviations out.

    The deviation is taken without the outer 1% on each side, so that a spike cannot hide itself. A channel that
    is constant but for that 1%, as a count of rare events is, has no spikes. NaN is passed over.
    If the `extremes` over the samples (channel, 2, lag) are known, most channels need not be read.
    """
    signal = np.atleast_3d(signal)
    if extremes is None:
        extremes = signal
    sample = signal[:, :: max(1, signal.shape[1] // _SAMPLED), signal.shape[2] // 2].astype(float)
    with np.errstate(invalid="ignore"):
        extent = extremes.max(axis=(1, 2)).astype(float) - extremes.min(axis=(1, 2))
        rough_spread = np.abs(sample - sample.mean(1, keepdims=True)).mean(1)
        suspects = np.flatnonzero(~(extent <= SPIKE / 3 * rough_spread))  # so that most channels need no sorting
    spikes = {int(channel): _spikes_of(signal[channel]) for channel in suspects}
    return {channel: samples for channel, samples in spikes.items() if len(samples)}


def _spikes_of(values: np.ndarray) -> np.ndarray:
    known = values[np.isfinite(values)].astype(float)
    known = known[:: max(1, len(known) // 20_000)]
    if len(known) < 3:
        return np.empty(0, int)
    outer = max(1, len(known) // 100)
    inner = np.sort(known)[outer:-outer]
    wild = np.isfinite(values) & (np.abs(values - inner.mean()) > SPIKE * inner.std())
    return np.flatnonzero(wild.any(axis=1) & (inner[-1] > inner[0]))


def first_needed(missing: np.ndarray, timeline: Timeline, events: np.ndarray) -> int | None:
    """The first of the words that are `missing` (word,) whose values would reach one of these events."""
    to_events = timeline.to_events(events)

    def reaches(words: np.ndarray) -> bool:
        return bool(to_events(np.isin(np.arange(len(missing)), words)[:, None].astype(float)).any())

    words = np.flatnonzero(missing)
    if not len(words) or not reaches(words):
        return None
    return int(words[bisect_left(range(len(words)), True, key=lambda at: reaches(words[: at + 1]))])


def too_few(present: np.ndarray) -> np.ndarray:
    """For each channel of (event, channel), whether it has too few responses beside the fullest to be encoded."""
    counts = present.sum(axis=0)
    return (counts == 0) | (counts < min(counts.max(), max(_FEWEST_EVENTS, counts.max() / 10)))


def event_groups(gaps: Gaps, channels: int, events: int) -> list[EventGroup]:
    """Channels with the same gaps together, so that each keeps every event that it has.

    Each group costs its own factorisations. So among more than 16 channels, those whose gaps are few share
    them, which costs none of them more than 5% of the events.
    """
    by_gaps: dict[tuple[int, ...], list[int]] = {(): np.setdiff1d(np.arange(channels), list(gaps)).tolist()}
    for channel, lacking in gaps.items():
        by_gaps.setdefault(tuple(lacking.tolist()), []).append(channel)
    groups = [EventGroup(np.array(own), np.array(lacking, int)) for lacking, own in by_gaps.items() if own]
    if channels <= FEW_CHANNELS:
        return groups
    merged: list[EventGroup] = []
    fewest = 0
    for group in sorted(groups, key=lambda group: (len(group.lacking), group.lacking.tolist())):
        together = np.union1d(merged[-1].lacking, group.lacking) if merged else None
        if together is not None and len(together) - fewest <= _SHARED_LOSS * events:
            merged[-1] = EventGroup(np.union1d(merged[-1].channels, group.channels), together)
        else:
            merged.append(group)
            fewest = len(group.lacking)
    refuse_past(MAX_GROUPS, len(merged), "sets of channels that lack different events")
    return merged
