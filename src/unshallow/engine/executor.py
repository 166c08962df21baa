"""Running the tasks that the store lacks, round by round."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from unshallow.engine.claims import Claims
from unshallow.engine.runners import T, TypedRecords, typed_lists
from unshallow.engine.store import Record, Store
from unshallow.engine.tasks import Machine, Task, perform
from unshallow.engine.worker import ONE_AT_A_TIME, respect_allocation
from unshallow.errors import UnshallowError
from unshallow.progress import console, one_unit, tracking

if TYPE_CHECKING:
    from distributed import Client, Future


@dataclass(frozen=True)
class Connection:
    """A Dask client whose workers see the store. `watch` raises an error once no worker can come any more."""

    client: "Client"
    watch: Callable[[], None] | None = None


class Executor:
    """Computes in this process, or through the connection that `connect` gives when a task is first missing."""

    def __init__(
        self, machine: Machine, connect: Callable[[], Connection] | None = None, claims: Claims | None = None
    ) -> None:
        self.machine = machine
        self.connect = connect
        self.claims = claims
        self.store = Store(machine.store)
        self.computed: Counter[str] = Counter()  # by kind of task
        self.seconds: dict[str, float] = defaultdict(float)
        self.used: set[str] = set()  # the keys of all tasks asked for, and of all that those were made from

    def result(self, task: Task) -> Record:
        return self.results([task])[0]

    def results_as(self, kind: type[T], tasks: Sequence[Task]) -> Sequence[T]:
        return TypedRecords(kind, self.results(tasks))

    def lists_as(self, kind: type[T], tasks: Sequence[Task]) -> list[Sequence[T]]:
        return typed_lists(kind, self.results(tasks))

    def results(self, tasks: Sequence[Task]) -> list[Record]:
        self._note(tasks)
        if self.claims:
            self.claims.add(self.used)
        for batch in self.rounds(tasks):
            self._run(batch)
        return [self.store.read(task.key) for task in tasks]

    def rounds(self, tasks: Iterable[Task]) -> list[list[Task]]:
        """The missing tasks, in rounds of one kind. What a stored result was made from is not needed."""
        depths: dict[str, int] = {}
        batches: dict[tuple[int, str], list[Task]] = defaultdict(list)

        def depth_of(task: Task) -> int:
            """0 for a stored task, and else one more than the deepest that it needs."""
            if task.key in depths:
                return depths[task.key]
            depths[task.key] = 0
            if not self.store.has(task.key):
                depths[task.key] = 1 + max(map(depth_of, task.needs), default=0)
                batches[depths[task.key], task.kind].append(task)
            return depths[task.key]

        for task in tasks:
            depth_of(task)
        return [batches[place] for place in sorted(batches, key=lambda place: place[0])]

    def _note(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            if task.key not in self.used:
                self.used.add(task.key)
                self._note(task.needs)

    def _run(self, batch: list[Task]) -> None:
        title, kind = batch[0].title, batch[0].kind
        console.print(f"{title}: {len(batch):,} task{'s' * (len(batch) > 1)}")
        with tracking(title, len(batch)) as advance:
            finished = self._on_cluster(self.connect(), batch, advance) if self.connect else self._here(batch)
            for seconds in finished:
                self.computed[kind] += 1
                self.seconds[kind] += seconds

    def _here(self, batch: list[Task]) -> Iterator[float]:
        for task in batch:
            with one_unit():
                seconds = perform(task.function, task.detached(), task.key, self.machine)
            yield seconds

    def _on_cluster(
        self, connection: Connection, batch: list[Task], advance: Callable[[float], None]
    ) -> Iterator[float]:
        from distributed import KilledWorker

        done: SimpleQueue[Future] = SimpleQueue()
        futures = []
        for number, task in enumerate(batch):
            futures.append(connection.client.submit(_Call(task, self.machine), pure=False, priority=-number))
            futures[-1].add_done_callback(done.put)
        try:
            for _ in futures:
                yield _next_done(done, connection).result()
                advance(1)
            for task in batch:  # so that the next round does not take these for missing
                self.store.read(task.key)
        except KilledWorker as error:
            raise UnshallowError(
                f"a {batch[0].kind} task ended several workers in turn, most likely for lack of memory. "
                "Give workers more, or lower memory_gb. Finished tasks are kept."
            ) from error
        finally:
            connection.client.cancel(futures)


def _next_done(done: "SimpleQueue[Future]", connection: Connection) -> "Future":
    while True:
        if connection.watch:
            connection.watch()
        try:
            return done.get(timeout=1)
        except Empty:
            continue


class _Call:
    """A task on its way to a worker. Wrapped, so that Dask neither walks nor hashes the arguments."""

    def __init__(self, task: Task, machine: Machine) -> None:
        self.__name__ = task.kind
        self.function = task.function
        self.arguments = task.detached()
        self.key = task.key
        self.machine = machine

    def __call__(self) -> float:
        respect_allocation()
        # Dask reruns the tasks of a lost worker, including those whose results are safely stored.
        if Store(self.machine.store).has(self.key):
            return 0.0
        with ONE_AT_A_TIME:
            return perform(self.function, self.arguments, self.key, self.machine)
