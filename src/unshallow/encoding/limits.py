"""How large an encoding may be, and how it is cut to fit in memory."""

from collections.abc import Mapping

from unshallow.encoding.design import MAX_EVENTS
from unshallow.errors import refuse_past
from unshallow.recordings.epochs import MAX_LAGS

MAX_CHANNELS = 3_000_000
MAX_LEVELS = 16
MAX_SYSTEM = 40_000  # the smaller of events and dimensions: the side of the matrix that is factorised
MAX_DRAWS = 20_000_000_000
NOMINAL_MEMORY = 8 * 2**30
_CACHED_NUMBERS = 6_000_000  # larger arrays are mapped afresh on every pass, which triples their cost


def check_size(events: int, channels: int, lags: int, widths: Mapping[str, int], surrogates: int) -> None:
    refuse_past(MAX_EVENTS, events, "events")
    refuse_past(MAX_CHANNELS, channels, "channels")
    refuse_past(MAX_LAGS, lags, "lags")
    refuse_past(MAX_LEVELS, len(widths), "levels")
    refuse_past(MAX_SYSTEM, min(events, sum(widths.values())), "events and feature dimensions, whichever are fewer")
    refuse_past(MAX_DRAWS, channels * len(widths) * surrogates, "channels × levels × surrogates")


def channels_in_memory(events: int, lags: int, memory: int, blocks: int = 40, levels: int = 1) -> int:
    """How many channels can be scored at a time within `memory` bytes."""
    targets = memory // (4 * (12 * events + (4 + 2 * levels) * blocks**2))
    return max(1, targets // lags)


def channels_at_speed(events: int, lags: int, memory: int, device: str, blocks: int = 40, levels: int = 1) -> int:
    """As many as fit in memory, but on a CPU no more than stay fast."""
    most = channels_in_memory(events, lags, memory, blocks, levels)
    if device != "cpu":
        return most
    targets = max(256, _CACHED_NUMBERS // (events + 1000))
    return min(most, max(1, targets // lags))
