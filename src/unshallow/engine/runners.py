"""What runs tasks: a store's executor for a study, or plain calls for arrays in memory."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar

from unshallow.engine.tasks import LIST_LENGTH, Machine, Task
from unshallow.progress import stepping

T = TypeVar("T")


class Runner(Protocol):
    def results_as(self, kind: type[T], tasks: Sequence[Task]) -> Sequence[T]:
        """Run the tasks, whose functions return a `kind`, and give their results in order."""
        ...

    def lists_as(self, kind: type[T], tasks: Sequence[Task]) -> list[Sequence[T]]:
        """For functions that return equally long lists: all tasks' first entries, then their second, and so on."""
        ...


class InMemory:
    """Calls each task's function here, and stores nothing. No task may have another among its arguments."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def results_as(self, kind: type[T], tasks: Sequence[Task]) -> list[T]:
        if not tasks:
            return []
        return [task.function(self.machine, **task.arguments) for task in stepping(tasks[0].title, tasks)]

    def lists_as(self, kind: type[T], tasks: Sequence[Task]) -> list[Sequence[T]]:
        return list(zip(*self.results_as(list, tasks), strict=True))


class TypedRecords(Sequence[T]):
    """Stored results, each read only when it is asked for: a million voxels' surrogates do not fit in memory."""

    def __init__(self, kind: type[T], records: Sequence[Mapping[str, Any]], prefix: str = "") -> None:
        self._kind, self._records, self._prefix = kind, records, prefix

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return TypedRecords(self._kind, self._records[index], self._prefix)
        record, prefix = self._records[index], self._prefix
        return self._kind(**{name.removeprefix(prefix): record[name] for name in record if name.startswith(prefix)})


def typed_lists(kind: type[T], records: Sequence[Mapping[str, Any]]) -> list[Sequence[T]]:
    """The stored results of functions that return lists, as `Runner.lists_as` gives them."""
    return [TypedRecords(kind, records, f"{place}/") for place in range(records[0][LIST_LENGTH])]
