"""Seeing and freeing the space that downloads take."""

import shutil
from collections.abc import Iterator

from rich.filesize import decimal

from unshallow.datasets.catalogue import DATASETS, cache_folder
from unshallow.errors import UnshallowError, suggest
from unshallow.io.ownership import has_digest, is_ours, receipt_of


def download_sizes() -> dict[str, int]:
    folders = dict.fromkeys(cache_folder() / dataset.folder for dataset in DATASETS.values())
    return {
        str(folder): sum(p.stat().st_size for p in folder.rglob("*") if p.is_file())
        for folder in folders
        if folder.is_dir()
    }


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
