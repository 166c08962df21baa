"""Reading text and JSON, with errors that name the place."""

import json
from pathlib import Path
from typing import Any

from unshallow.errors import UnshallowError, listing, refuse_past

MAX_TEXT_BYTES = 200_000_000
PROBE_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".log")


def read_text(path: Path) -> str:
    try:
        refuse_past(MAX_TEXT_BYTES, path.stat().st_size, f"{path}: size in bytes")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UnshallowError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise UnshallowError(f"{path}: {error.strerror}.") from None
    if "\0" in text:
        raise UnshallowError(f"{path}: not UTF-8 text (it holds null bytes). Save the file as UTF-8.")
    return text


def files_under(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """A file itself, or a folder's files of these kinds."""
    if not path.is_dir():
        return [path]
    found = sorted(file for file in path.rglob("*") if file.suffix.lower() in suffixes and file.name[0] not in ".~")
    if not found:
        raise UnshallowError(f"{path} holds no file ending in {listing(suffixes)}.")
    return found


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UnshallowError(f"{path}, line {line}: not valid JSON ({error.msg}).") from None
