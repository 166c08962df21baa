"""Sharing a CPU's threads between pieces of work."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Piece], Result], pieces: Sequence[Piece], most_at_once: int) -> list[Result]:
    """`work` on each piece, in order. Much of it is small steps, which several threads would not make faster.

    The first piece runs alone on all threads, since it makes the factorisations that the others reuse.
    """
    threads = torch.get_num_threads()
    at_once = min(threads, most_at_once, len(pieces) - 1)
    if at_once < 2:
        return [work(piece) for piece in pieces]
    first = work(pieces[0])
    rounds = ceil((len(pieces) - 1) / at_once)
    workers = ceil((len(pieces) - 1) / rounds)
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,)) as pool:
            return [first, *pool.map(work, pieces[1:])]
    finally:
        torch.set_num_threads(threads)  # PyTorch gives new threads the number that was set last
