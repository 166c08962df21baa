"""Timing one piece of work in a process of its own, for its peak memory."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter


@dataclass
class Measured:
    seconds: float
    answer: object = None
    extrapolated: bool = False
    peak_gib: float = 0.0

    def __str__(self):
        decimals = 2 if self.seconds < 10 else 1
        return f"{self.seconds:,.{decimals}f} s{'*' * self.extrapolated}, {self.peak_gib:.1f} GiB"


@contextmanager
def stopwatch():
    measured, started = Measured(0.0), time.perf_counter()
    yield measured
    measured.seconds = time.perf_counter() - started


def _with_peak(work, arguments):
    measured = work(*arguments)
    measured.peak_gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return measured


def isolated(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, arguments).result()


def best_of(rounds, ours, peer, *arguments):
    """Each side's fastest round. They take turns, since a shared machine's speed drifts by a tenth."""
    timed = [[isolated(work, *arguments) for work in (ours, peer)] for _ in range(rounds)]
    return [min(side, key=attrgetter("seconds")) for side in zip(*timed, strict=True)]


def himalaya(name):
    from himalaya import backend, kernel_ridge, ridge

    backend.set_backend(name)
    return ridge, kernel_ridge


def on_faster_backend(work, *arguments):
    return min((isolated(work, *arguments, name) for name in ("numpy", "torch")), key=attrgetter("seconds"))


def command(*arguments):
    with tempfile.TemporaryFile("w+") as log, stopwatch() as measured:
        process = subprocess.Popen([sys.executable, "-m", "unshallow", *map(str, arguments)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        if status:
            raise SystemExit(log.read())
    measured.peak_gib = usage.ru_maxrss / 2**20
    return measured


def report(work, ours, peer=None, agreement=""):
    ratio = f"{peer.seconds / ours.seconds:.2f}×" if ours and peer else ""
    print(f"| {work} | {ours} | {peer or ''} | {ratio} | {agreement} |", flush=True)


def require(agrees, what):
    return what if agrees else f"DISAGREES: {what}"


def require_r(ours, peer):
    """Our r must be within 3% of the peer's, or better."""
    return require(ours.answer >= 0.97 * peer.answer, f"r {ours.answer:.4f} against {peer.answer:.4f}")
