"""Seeing and freeing the space that a store takes."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from rich.filesize import decimal

from unshallow.engine.claims import Claims
from unshallow.engine.publish import locked
from unshallow.settings.study import Settings

_ABANDONED_SECONDS = 3600


def _stored_files(store: Path) -> dict[Path, str]:
    """The store's own files, whatever else shares their folder, with their kinds."""
    named = {
        path: re.fullmatch(r"(\.partial-[0-9a-f]{32}-)?([a-z_]+)-[0-9a-f]{32}\.safetensors", path.name)
        for path in sorted(store.glob("*"))
    }
    return {path: "unfinished" if match[1] else match[2] for path, match in named.items() if match}


def stored_sizes(store: Path) -> dict[str, tuple[int, int]]:
    """For each kind of task, its results' number and bytes."""
    sizes: dict[str, tuple[int, int]] = {}
    for path, kind in _stored_files(store).items():
        count, size = sizes.get(kind, (0, 0))
        sizes[kind] = count + 1, size + path.stat().st_size
    return sizes


def free_store(settings: Settings, everything: bool) -> Iterator[str]:
    """Delete the results that this study has superseded, or with `everything` all that no other study needs."""
    with locked(settings.output):
        claims = Claims(settings.store_folder, settings.output)
        others, freed, kept = claims.needed_by_others(), 0, 0
        for path, kind in _stored_files(settings.store_folder).items():
            status = path.stat()
            if kind == "unfinished":  # a fresh one may be another study's, and still being written
                is_spare = time.time() - status.st_mtime > _ABANDONED_SECONDS
            else:
                is_spare = everything or path.stem in claims.superseded
            if is_spare and path.stem in others:
                kept += status.st_size
            elif is_spare:
                path.unlink()
                freed += status.st_size
        if everything:
            claims.release()
    yield f"Freed {decimal(freed)}."
    if kept:
        yield f"Kept {decimal(kept)} that other studies need."
