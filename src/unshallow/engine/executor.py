"""Running the tasks that the store lacks, round by round."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from unshallow.engine.claims import Claims
from unshallow.engine.runners import T, TypedRecords
from unshallow.engine.store import Record, Store
from unshallow.engine.tasks import Machine, Task, perform
from unshallow.engine.worker import ONE_AT_A_TIME, respect_allocation
from unshallow.errors import UnshallowError
from unshallow.progress import console, one_unit, tracking


class Executor:
    """Computes in this process, or through the Dask client that `connect` gives, whose workers see the same store."""

    def __init__(
        self, machine: Machine, connect: Callable[[], Any] | None = None, claims: Claims | None = None
    ) -> None:
        self.machine, self.connect, self.store = machine, connect, Store(machine.store)
        self.claims = claims
        self.computed: Counter[str] = Counter()
        self.seconds: dict[str, float] = defaultdict(float)
        self.used: dict[str, Task] = {}

    def result(self, task: Task) -> Record:
        return self.results([task])[0]

    def results_as(self, kind: type[T], tasks: Sequence[Task]) -> Sequence[T]:
        return TypedRecords(kind, self.results(tasks))

    def results(self, tasks: Sequence[Task]) -> list[Record]:
        for task in tasks:
            self._note(task)
        if self.claims:
            self.claims.add(self.used)
        for batch in self.rounds(tasks):
            title = batch[0].title
            console.print(f"{title}: {len(batch):,} task{'s' * (len(batch) > 1)}")
            with tracking(title, len(batch)) as advance:
                for seconds in self._on_cluster(self.connect(), batch, advance) if self.connect else self._here(batch):
                    self.computed[batch[0].kind] += 1
                    self.seconds[batch[0].kind] += seconds
        return [self.store.read(task.key) for task in tasks]

    def rounds(self, tasks: Iterable[Task]) -> list[list[Task]]:
        """The missing tasks, in rounds of one kind. What a stored result was made from is not needed."""
        depths: dict[str, int] = {}
        batches: dict[tuple[int, str], list[Task]] = defaultdict(list)

        def visit(task: Task) -> int:
            if task.key not in depths:
                depths[task.key] = 0 if self.store.has(task.key) else 1 + max(map(visit, task.needs), default=0)
                if depths[task.key]:
                    batches[depths[task.key], task.kind].append(task)
            return depths[task.key]

        for task in tasks:
            visit(task)
        return [batches[place] for place in sorted(batches, key=lambda place: place[0])]

    def _note(self, task: Task) -> None:
        if task.key not in self.used:
            self.used[task.key] = task
            for need in task.needs:
                self._note(need)

    def _here(self, batch: list[Task]) -> Iterator[float]:
        for task in batch:
            with one_unit():
                seconds = perform(task.function, task.detached(), task.key, self.machine)
            yield seconds

    def _on_cluster(self, client: Any, batch: list[Task], advance: Callable[[float], None]) -> Iterator[float]:
        from distributed import KilledWorker, as_completed

        futures = [
            # Wrapped, so that Dask neither walks nor hashes the arguments.
            client.submit(_Call(task, self.machine), pure=False, priority=-number)
            for number, task in enumerate(batch)
        ]
        try:
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
                advance(1)
        except KilledWorker as error:
            raise UnshallowError(
                f"a {batch[0].kind} task ended several workers in turn, most likely for lack of memory. "
                "Give workers more, or lower memory_gb. Finished tasks are kept."
            ) from error
        finally:
            client.cancel(futures)


class _Call:
    def __init__(self, task: Task, machine: Machine) -> None:
        self.__name__ = task.kind
        self.function, self.arguments, self.key, self.machine = (task.function, task.detached(), task.key, machine)

    def __call__(self) -> float:
        respect_allocation()
        # Dask reruns the tasks of a lost worker, including those whose results are safely stored.
        if Store(self.machine.store).has(self.key):
            return 0.0
        with ONE_AT_A_TIME:
            return perform(self.function, self.arguments, self.key, self.machine)
