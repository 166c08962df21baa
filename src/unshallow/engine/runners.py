"""What runs tasks: a store's executor for a study, or plain calls for arrays in memory."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar

from unshallow.engine.tasks import Machine, Task
from unshallow.progress import stepping

T = TypeVar("T")


class Runner(Protocol):
    def results_as(self, kind: type[T], tasks: Sequence[Task]) -> Sequence[T]:
        """Run the tasks, whose functions return a `kind`, and give their results in order."""
        ...


class InMemory:
    """Calls each task's function here, and stores nothing. No task may have another among its arguments."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def results_as(self, kind: type[T], tasks: Sequence[Task]) -> list[T]:
        if not tasks:
            return []
        return [task.function(self.machine, **task.arguments) for task in stepping(tasks[0].title, tasks)]


class TypedRecords(Sequence[T]):
    """Stored results, each read only when it is asked for: a million voxels' surrogates do not fit in memory."""

    def __init__(self, kind: type[T], records: Sequence[Mapping[str, Any]]) -> None:
        self._kind, self._records = kind, records

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return TypedRecords(self._kind, self._records[index])
        return self._kind(**self._records[index])
