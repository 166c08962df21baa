"""The executor that a study's settings ask for."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from unshallow.engine.claims import Claims
from unshallow.engine.cluster import connect
from unshallow.engine.executor import Executor
from unshallow.engine.tasks import Machine
from unshallow.settings.study import Settings
from unshallow.study import model_tasks


@contextmanager
def executing(settings: Settings, scheduler: str | None = None) -> Iterator[Executor]:
    machine = Machine.within(settings.memory_gb, settings.device, settings.store_folder)
    claims = Claims(settings.store_folder, settings.output)
    with ExitStack() as stack:
        stack.callback(model_tasks.loaded.cache_clear)
        # Started on first need, so that a run whose tasks are all stored submits no job.
        client = cache(lambda: connect(stack, settings, scheduler))
        yield Executor(machine, client if scheduler or settings.cluster else None, claims)
