"""Progress bars with the time left, drawn on standard error."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich import progress as bars
from rich.console import Console

T = TypeVar("T")
console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
_advance: ContextVar[Callable[[float], None] | None] = ContextVar("advance", default=None)


@contextmanager
def tracking(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar. Inside another bar, it fills one unit of that one."""
    outer = _advance.get()
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=outer is not None or not console.is_terminal,
    ) as display:
        bar = display.add_task(title, total=total)

        def advance(amount: float) -> None:
            if outer:
                outer(amount / max(total, 1))
            else:
                display.advance(bar, amount)

        _advance.set(advance)
        try:
            yield advance
        finally:
            _advance.set(outer)


@contextmanager
def one_unit() -> Iterator[None]:
    """Advance the current bar by exactly one, however many bars run inside."""
    outer = _advance.get() or (lambda amount: None)
    left = 1.0

    def advance(amount: float) -> None:
        nonlocal left
        outer(min(amount, left))
        left -= min(amount, left)

    token = _advance.set(advance)
    try:
        yield
    finally:
        _advance.reset(token)
    outer(left)


def stepping(title: str, items: Sequence[T]) -> Iterator[T]:
    """The items in turn, each filling one unit of a bar."""
    with tracking(title, len(items)):
        for item in items:
            with one_unit():
                yield item
