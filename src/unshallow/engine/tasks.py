"""Tasks: a function and its arguments, whose key is made from all of them."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.engine.digests import Digests
from unshallow.engine.store import FORMAT, Record, Store
from unshallow.errors import UnshallowError
from unshallow.version import __version__


@dataclass(frozen=True)
class Input:
    """A user's file in a task's arguments. Its content counts towards the key; its place does not."""

    digest: str
    path: Path = field(compare=False)
    stamp: list[int] = field(compare=False)

    @classmethod
    def of(cls, path: Path, digests: Digests) -> "Input":
        return cls(stamp=_size_and_time(path), digest=digests.of(path) if path.is_file() else "", path=path)

    def confirm(self) -> None:
        """Never store a result under the key of a file's earlier content."""
        if _size_and_time(self.path) != self.stamp:
            raise UnshallowError(f"{self.path} changed during the run. Run again.")


def _size_and_time(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_size, found.st_mtime_ns]


@dataclass(frozen=True)
class Stored:
    """Stands for a finished task on the way to a worker."""

    key: str


class Shared:
    """A large argument of many tasks, hashed once. Workers may keep what they derive from it."""

    def __init__(self, value: Any) -> None:
        self.value, self.key = value, digest(value)


@dataclass(frozen=True)
class Machine:
    """How a task is computed. None of this is part of a key."""

    store: Path
    device: str = "auto"
    memory: int = 8 * 2**30


class Task:
    """`function(machine, **arguments)` gives arrays and JSON values by name.

    A task among the arguments is run first, and arrives as its `Record`.
    """

    def __init__(self, function: Callable[..., Mapping[str, Any]], **arguments: Any) -> None:
        self.function, self.arguments = function, arguments
        self.kind = function.__name__

    @cached_property
    def key(self) -> str:
        return f"{self.kind}-{digest([__version__, FORMAT, self.arguments])[:32]}"

    @cached_property
    def needs(self) -> list["Task"]:
        return list(_tasks_in(self.arguments))

    def detached(self) -> dict[str, Any]:
        return _replace(self.arguments, Task, lambda task: Stored(task.key))


def perform(function: Callable[..., Mapping[str, Any]], arguments: dict[str, Any], key: str, machine: Machine) -> float:
    """Compute one task into the store, here or on a worker. Returns the seconds it took."""
    started, store = time.perf_counter(), Store(machine.store)
    result = function(machine, **_replace(arguments, Stored, lambda stored: store.read(stored.key)))
    _replace(arguments, Input, Input.confirm)
    store.write(key, result)
    return time.perf_counter() - started


def _tasks_in(value: Any) -> Iterator[Task]:
    if isinstance(value, Task):
        yield value
    elif type(value) in (dict, list, tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tasks_in(item)


def _replace(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    if type(value) is dict:
        return {name: _replace(item, kind, change) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_replace(item, kind, change) for item in value)
    return value


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=_describe).encode()).hexdigest()


def _describe(value: Any) -> Any:
    if isinstance(value, Task | Shared | Record):
        return value.key
    if isinstance(value, pd.DataFrame):
        return {name: column.to_numpy() for name, column in value.items()}
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OUT":
            return value.tolist()
        return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in fields(value) if f.compare}
    raise TypeError(f"{type(value).__name__} cannot be part of a task's key")
