"""Reading text files, and joining words into running text."""

import gzip
import json
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from unshallow.errors import UnshallowError, blaming, listing, refuse_past

MAX_TEXT_BYTES = 200_000_000
PROBE_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".log")
# For a regular expression's brackets: Thai, Lao, Myanmar, Khmer, kana and Han, with their full-width punctuation.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff"
)
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")


def suffix_of(path: Path) -> str:
    """The suffix that names a file's format: `.tsv` for `Events.TSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    """The content of a text file, unpacked if its name ends in `.gz`."""
    try:
        refuse_past(MAX_TEXT_BYTES, path.stat().st_size, f"{path}: size in bytes")
        content = path.read_bytes()
    except OSError as error:
        raise UnshallowError(f"{path}: {error.strerror}.") from None
    if path.suffix.lower() == ".gz":
        with blaming(path), gzip.open(path) as file:
            content = file.read(MAX_TEXT_BYTES + 1)
        refuse_past(MAX_TEXT_BYTES, len(content), f"{path}: unpacked size in bytes")
    return content


def read_text(path: Path) -> str:
    """A UTF-8 file, with every line ending as a newline."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UnshallowError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise UnshallowError(f"{path}: not UTF-8 text (it holds null bytes). Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def files_under(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """A file itself, or a folder's files of these kinds."""
    if not path.is_dir():
        return [path]
    found = sorted(file for file in path.rglob("*") if suffix_of(file) in suffixes and file.name[0] not in ".~")
    if not found:
        raise UnshallowError(f"{path} holds no file ending in {listing(suffixes, 8)}.")
    return found


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UnshallowError(f"{path}, line {line}: not valid JSON ({error.msg}).") from None


def spelling(word: str) -> str:
    """A word without case, accents or punctuation, by which two files' words are compared."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", word).casefold())


def with_spaces(words: Sequence[str]) -> list[str]:
    """Each word as it stands in running text: after a space, except next to a script that is written without."""
    spaced, last_character = [], ""
    for word in words:
        joined = _UNSPACED_CHARACTER.search(last_character + word[:1])
        spaced.append(word if joined else f" {word}")
        last_character = word[-1:]
    return spaced


def running_text(words: Sequence[str]) -> str:
    return "".join(with_spaces(words)).lstrip()
