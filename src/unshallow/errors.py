"""The one error that users see, and helpers that word it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UnshallowError(Exception):
    """A problem with the user's input or setting. The message names the place and the cause."""


def suggest(name: str, choices: Iterable[object]) -> str:
    """The sentence that follows an unknown name: the nearest choice, or else the choices."""
    names = [str(choice) for choice in choices]
    if nearest := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"The choices are: {listing(names, 20)}."


def listing(items: Iterable[object], most: int = 5) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def refuse_past(limit: float, amount: float, what: str) -> None:
    if amount > limit:
        raise UnshallowError(f"{what}: {amount:,.0f} is past the limit of {limit:,.0f}.")


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Report whatever another library's reader raises as a problem with `place`."""
    try:
        yield
    except (UnshallowError, MemoryError):
        raise
    except Exception as error:
        raise UnshallowError(f"{place}: cannot be read ({type(error).__name__}: {error}).") from error


@contextmanager
def naming_disk_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnshallowError(
            f"{error.filename or 'writing'}: {error.strerror or error}. Finished tasks and the last results are kept; "
            "put this right and run again. `unshallow cache` shows what takes space."
        ) from error


class Problems:
    """Collects errors, so that one message can list them all."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except UnshallowError as error:
            self.messages.append(str(error))

    def raise_any(self) -> None:
        messages = list(dict.fromkeys(self.messages))
        if len(messages) == 1:
            raise UnshallowError(messages[0])
        if messages:
            raise UnshallowError(f"{len(messages)} problems:\n" + "\n".join(f"- {m}" for m in messages))
