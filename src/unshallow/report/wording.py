"""Phrases that the report's sentences share."""

from collections.abc import Iterable, Mapping


def by_level(values: Mapping[str, object]) -> str:
    return ", ".join(f"{level} {value}" for level, value in values.items())


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def joined(items: Iterable[str]) -> str:
    """As "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
