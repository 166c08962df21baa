"""Tasks: a function and its arguments, whose key is made from all of them."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from unshallow.engine.digests import Digests
from unshallow.engine.store import FORMAT, Record, Store
from unshallow.errors import UnshallowError
from unshallow.version import __version__

T = TypeVar("T")

LIST_LENGTH = "length"
HOST_MEMORY = 8 * 2**30  # by default; more does not make a CPU faster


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


class Shared(Generic[T]):
    """A large argument of many tasks, hashed once."""

    def __init__(self, value: T) -> None:
        self.value = value

    @cached_property
    def key(self) -> str:
        return digest(self.value)


class Keeper:
    """Holds the last thing that a task derived from its arguments, since the next task mostly needs it too."""

    def __init__(self) -> None:
        self._kept: dict[str, Any] = {}

    def get(self, arguments: object, derive: Callable[[], T]) -> T:
        key = digest(arguments)
        if key not in self._kept:
            self._kept.clear()
            self._kept[key] = derive()
        return self._kept[key]

    def __reduce__(self) -> tuple:
        return _keeper_of_process, ()  # a task that is sent to a worker uses that worker's


@cache
def _keeper_of_process() -> Keeper:
    return Keeper()


@dataclass(frozen=True)
class Machine:
    """How a task is computed. None of this is part of a key."""

    store: Path = Path()
    device: str = "auto"
    memory: int | None = None  # the budget in bytes, if the user set one
    keeper: Keeper = field(default_factory=Keeper)

    @classmethod
    def within(cls, memory_gb: float | None, device: str, store: Path = Path()) -> "Machine":
        return cls(store, device, None if memory_gb is None else max(1, int(memory_gb * 2**30)))

    @property
    def host_memory(self) -> int:
        """The budget for work that never leaves the CPU."""
        return self.memory or HOST_MEMORY


class Task:
    """`function(machine, **arguments)` gives arrays and JSON values: by name, as a dataclass, or a list of those.

    A task among the arguments, also inside a list, dictionary or dataclass, is run first and arrives as its `Record`.
    The first line of the function's docstring is the title of its progress bar.
    """

    def __init__(self, function: Callable[..., Any], **arguments: Any) -> None:
        self.function, self.arguments = function, arguments
        self.kind = function.__name__

    @property
    def title(self) -> str:
        return (self.function.__doc__ or self.kind).partition("\n")[0].rstrip(".")

    @cached_property
    def key(self) -> str:
        return f"{self.kind}-{digest([__version__, FORMAT, self.arguments])[:32]}"

    @cached_property
    def needs(self) -> list["Task"]:
        return list(_find(self.arguments, Task))

    def detached(self) -> dict[str, Any]:
        return _replace(self.arguments, Task, lambda task: Stored(task.key))


@dataclass(frozen=True)
class StoredArray:
    """One array (row, `width`) of a task's result. It can be loaded inside a task that has it as an argument."""

    source: Task | Record
    name: str
    width: int

    def load(self) -> np.ndarray:
        assert isinstance(self.source, Record), "the task has not run"
        return self.source[self.name]


def perform(function: Callable[..., Any], arguments: dict[str, Any], key: str, machine: Machine) -> float:
    """Compute one task into the store, here or on a worker. Returns the seconds it took."""
    started, store = time.perf_counter(), Store(machine.store)
    result = function(machine, **_replace(arguments, Stored, lambda stored: store.read(stored.key)))
    for file in _find(arguments, Input):
        file.confirm()
    store.write(key, _by_name(result))
    return time.perf_counter() - started


def _by_name(result: Any) -> Mapping[str, Any]:
    if isinstance(result, Mapping):
        return result
    if not isinstance(result, list):
        return _fields_of(result)
    named = {
        f"{place}/{name}": value for place, entry in enumerate(result) for name, value in _fields_of(entry).items()
    }
    return named | {LIST_LENGTH: len(result)}


def _fields_of(record: Any) -> dict[str, Any]:
    return {entry.name: getattr(record, entry.name) for entry in fields(record)}


def _find(value: Any, kind: type[T]) -> Iterator[T]:
    if isinstance(value, kind):
        yield value
    elif is_dataclass(value):
        yield from _find(_fields_of(value), kind)
    elif type(value) is dict:
        yield from _find(list(value.values()), kind)
    elif type(value) in (list, tuple):
        for item in value:
            yield from _find(item, kind)


def _replace(value: Any, kind: type[T], change: Callable[[T], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    if is_dataclass(value) and not isinstance(value, type) and next(_find(value, kind), None):
        return replace(value, **_replace(_fields_of(value), kind, change))
    if type(value) is dict:
        return {name: _replace(item, kind, change) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_replace(item, kind, change) for item in value)
    return value


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=_describe).encode()).hexdigest()


def _describe(value: Any) -> Any:
    if isinstance(value, Task | Shared | Record):
        return value.key
    if isinstance(value, pd.DataFrame):
        return {name: column.to_numpy() for name, column in value.items()}
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OUT":
            return value.tolist()
        return [str(value.dtype), value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value):
        return {entry.name: getattr(value, entry.name) for entry in fields(value) if entry.compare}
    raise TypeError(f"{type(value).__name__} cannot be part of a task's key")
