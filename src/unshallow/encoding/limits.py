"""How large an encoding may be, and how it is cut to fit in memory."""

from collections.abc import Mapping, Sequence

from unshallow.encoding.design import MAX_EVENTS
from unshallow.errors import refuse_past

MAX_CHANNELS = 1_000_000
MAX_LAGS = 4096
MAX_LEVELS = 16
MAX_SYSTEM = 40_000  # the smaller of events and dimensions: the side of the matrix that is factorised
MAX_DRAWS = 2_000_000_000


def check_size(events: int, channels: int, lags: int, widths: Mapping[str, int], surrogates: int) -> None:
    refuse_past(MAX_EVENTS, events, "events")
    refuse_past(MAX_CHANNELS, channels, "channels")
    refuse_past(MAX_LAGS, lags, "lags")
    refuse_past(MAX_LEVELS, len(widths), "levels")
    refuse_past(MAX_SYSTEM, min(events, sum(widths.values())), "events and feature dimensions, whichever are fewer")
    refuse_past(MAX_DRAWS, channels * len(widths) * surrogates, "channels × levels × surrogates")


def batch_channels(events: int, lags: int, protocol: str, memory: int, device: str = "cpu") -> int:
    """Channels to score at a time. The paper's refits cost as much for few channels as for many."""
    affordable = memory // (4 * (12 * events + 8000))
    fastest = 4096 if protocol == "calibrated" and device == "cpu" else affordable
    return max(1, min(affordable, fastest) // lags)


def tuning_groups(sizes: Sequence[int], events: int, lags: int, levels: int, memory: int) -> list[slice]:
    """Runs of batches whose penalties are chosen together, sharing factorisations."""
    affordable = memory // (4 * (12 * events + 2000) * min(lags, levels))
    groups, start, held = [], 0, 0
    for at, size in enumerate(sizes):
        if held and held + size > affordable:
            groups.append(slice(start, at))
            start, held = at, 0
        held += size
    return [*groups, slice(start, len(sizes))]
