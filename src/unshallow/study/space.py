"""Seeing and freeing the space that stores and downloads take."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from rich.filesize import decimal

from unshallow.datasets.catalogue import DATASETS, cache_folder
from unshallow.errors import Problems, UnshallowError, suggest
from unshallow.study.publish import locked, read_provenance
from unshallow.study.settings import Settings
from unshallow.study.study_file import read_settings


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


def free_store(settings: Settings, everything: bool) -> int:
    """Delete stored results that the last finished run did not use, or all of them. Returns the bytes freed."""
    with locked(settings.output):
        used = set() if everything else set(read_provenance(settings.output).get("stored", []))
        doomed = {path: path.stat().st_size for path in _stored_files(settings.store_folder) if path.stem not in used}
        for path in doomed:
            path.unlink()
    return sum(doomed.values())


def remove_download(name: str) -> int:
    if name not in DATASETS:
        raise UnshallowError(f"{name!r} is not a known set. {suggest(name, DATASETS)}")
    home = cache_folder() / DATASETS[name].folder
    doomed = {path: path.stat().st_size for file in DATASETS[name].checksums() if (path := home / file).is_file()}
    for path in doomed:
        path.unlink()
    for leftover in home.glob(".partial-*"):
        shutil.rmtree(leftover)
    return sum(doomed.values())


def manage_space(study: Path | None, prune: bool, clear: bool, remove: str | None) -> Iterator[str]:
    if remove:
        yield f"Freed {decimal(remove_download(remove))} of {remove}."
    if study:
        problems = Problems()
        settings = read_settings(study, problems)
        problems.raise_any()
        if prune or clear:
            yield f"Freed {decimal(free_store(settings, clear))}."
        sizes = stored_sizes(settings.store_folder)
        yield f"Store {settings.store_folder}: {decimal(sum(size for _, size in sizes.values()))}"
        yield from (f"  {kind}: {count:,} results, {decimal(size)}" for kind, (count, size) in sizes.items())
    elif prune or clear:
        raise UnshallowError("--prune and --clear need a study file.")
    downloads = download_sizes()
    yield f"Downloads in {cache_folder()}: {decimal(sum(downloads.values()))}"
    yield from (f"  {folder}: {decimal(size)}" for folder, size in downloads.items())
