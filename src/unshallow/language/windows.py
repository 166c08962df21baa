"""Laying windows over a text's tokens, and reading them.

Token sequences here begin with the separator, whose state is never kept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from unshallow.language.forward import Network, padded


class Window(NamedTuple):
    tokens: Sequence[int]
    kept: int  # how many positions at the end are wanted


def exact_windows(ids: Sequence[int], context: int, start: int, stop: int) -> list[Window]:
    """Positions `start` to `stop`, each seeing itself and the `context - 1` tokens before it."""
    opening = min(context, stop)  # these all see the text's start, so one pass serves them
    windows = [Window(ids[:opening], opening - start)] if start < opening else []
    return windows + [Window(ids[at + 1 - context : at + 1], 1) for at in range(max(start, context), stop)]


def strided_windows(ids: Sequence[int], context: int, start: int, stop: int) -> list[Window]:
    """Positions `start` to `stop`, each seeing between half and one and a half contexts."""
    return [
        Window(ids[max(0, at - context // 2) : min(at + context, stop)], min(context, stop - at))
        for at in range(start, stop, context)
    ]


def read_windows(network: Network, windows: Sequence[Window], layers: Sequence[int]) -> np.ndarray:
    """The kept states of all windows in order, as (token, layer, dim)."""
    ends = np.cumsum([window.kept for window in windows])
    order = sorted(range(len(windows)), key=lambda i: (-len(windows[i].tokens), windows[i].kept))
    states = np.empty((ends[-1] if windows else 0, len(layers), network.embedding.embedding_dim), np.float32)

    def read(batch: list[Window], last_only: bool) -> torch.Tensor:
        rows = torch.repeat_interleave(torch.tensor([window.kept for window in batch]))
        positions = torch.cat([torch.arange(len(tokens) - kept, len(tokens)) for tokens, kept in batch])
        ids = padded([window.tokens for window in batch])
        return network.states(ids, layers, rows, positions, last_only=last_only)

    def work(part: slice) -> None:
        batch = [windows[i] for i in order[part]]
        last_only = len(batch) > 1 and all(w.kept == 1 and len(w.tokens) == len(batch[0].tokens) for w in batch)
        if last_only and (case := (max(layers), len(batch[0].tokens))) not in network.trims:
            plain = network.plain(batch[1].tokens, layers)
            network.trims[case] = network.agrees(lambda: read(batch[:2], True)[1:], plain)
        places = np.concatenate([np.arange(ends[i] - windows[i].kept, ends[i]) for i in order[part]])
        states[places] = read(batch, last_only and network.trims[case]).numpy()

    network.in_batches([len(windows[i].tokens) for i in order], work)
    return states
