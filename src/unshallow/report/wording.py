"""Phrases that the report's sentences share."""

from collections.abc import Mapping


def by_level(values: Mapping[str, object]) -> str:
    return ", ".join(f"{level} {value}" for level, value in values.items())
