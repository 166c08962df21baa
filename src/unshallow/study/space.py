"""Seeing and freeing the space that stores and downloads take."""

import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from rich.filesize import decimal

from unshallow.datasets.catalogue import DATASETS, cache_folder
from unshallow.engine.claims import Claims
from unshallow.engine.publish import locked
from unshallow.errors import Problems, UnshallowError, suggest
from unshallow.io.ownership import has_digest, is_ours, receipt_of
from unshallow.settings.study import Settings
from unshallow.settings.study_file import read_settings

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


def download_sizes() -> dict[str, int]:
    folders = dict.fromkeys(cache_folder() / dataset.folder for dataset in DATASETS.values())
    return {
        str(folder): sum(p.stat().st_size for p in folder.rglob("*") if p.is_file())
        for folder in folders
        if folder.is_dir()
    }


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


def remove_download(name: str) -> Iterator[str]:
    """Delete a set's files from the cache, but for any that are not as they were downloaded."""
    if name not in DATASETS:
        raise UnshallowError(f"{name!r} is not a known set. {suggest(name, DATASETS)}")
    home, freed = cache_folder() / DATASETS[name].folder, 0
    for file, digest in DATASETS[name].checksums().items():
        path = home / file
        if has_digest(path, [digest]) or is_ours(path):
            freed += path.stat().st_size
            path.unlink()
            receipt_of(path).unlink(missing_ok=True)
        elif path.exists():
            yield f"Kept {path}, which has been changed or was not downloaded by this version."
    for leftover in home.glob(".partial-*"):
        shutil.rmtree(leftover)
    yield f"Freed {decimal(freed)} of {name}."


def manage_space(study: Path | None, prune: bool, clear: bool, remove: str | None) -> Iterator[str]:
    if remove:
        yield from remove_download(remove)
    if study:
        problems = Problems()
        settings = read_settings(study, problems)
        problems.raise_any()
        if prune or clear:
            yield from free_store(settings, clear)
        sizes = stored_sizes(settings.store_folder)
        yield f"Store {settings.store_folder}: {decimal(sum(size for _, size in sizes.values()))}"
        yield from (f"  {kind}: {count:,} results, {decimal(size)}" for kind, (count, size) in sizes.items())
    elif prune or clear:
        raise UnshallowError("--prune and --clear need a study file.")
    downloads = download_sizes()
    yield f"Downloads in {cache_folder()}: {decimal(sum(downloads.values()))}"
    yield from (f"  {folder}: {decimal(size)}" for folder, size in downloads.items())
