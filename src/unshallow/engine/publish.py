"""Moving a finished command's files into its output folder, without losing any that are there.

A file is replaced or removed only if the folder's provenance lists it, with the digest that it has now.
"""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from unshallow.engine.provenance import PROVENANCE, is_unedited, read_provenance, write_provenance
from unshallow.errors import Problems, UnshallowError
from unshallow.io.ownership import has_digest, sha256_of

_LOCK = ".unshallow.lock"
_STAGING = ".unshallow-staging-"  # files that are still being written
_PENDING = ".unshallow-pending-"  # finished files, on their way into the folder


@dataclass(frozen=True)
class Destination:
    """A folder to publish in. `patterns` cover every file that may be written there, as in `tables/channels.tsv`."""

    folder: Path
    patterns: Sequence[str]
    inputs: Sequence[Path] = ()

    def require_free(self) -> None:
        """Refuse, before any work is done, if publishing here could lose a file."""
        present = [path for pattern in self.patterns for path in self.folder.glob(pattern)]
        _require_replaceable(self.folder, [path.relative_to(self.folder).as_posix() for path in present])
        for subfolder in {self.folder / pattern.partition("/")[0] for pattern in self.patterns if "/" in pattern}:
            if os.path.lexists(subfolder) and not subfolder.is_dir():
                raise UnshallowError(f"{subfolder} is a file, where the results need a folder. Choose another output.")
        inputs = {path.resolve() for path in self.inputs}
        for name in _published(self.folder):
            if (self.folder / name).resolve() in inputs:
                raise UnshallowError(
                    f"{self.folder / name} is an input, and also one of the results that would be replaced. "
                    "Copy it elsewhere and use the copy, or choose another output."
                )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder against other runs. The system releases the lock if this process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UnshallowError(f"another run is using {folder}. Wait for it, or choose another output.") from None
    try:
        _recover(folder)
        yield
    finally:
        lock.release()


@contextmanager
def publishing(destination: Destination, provenance: Mapping[str, Any]) -> Iterator[Path]:
    """Yield a folder to write into. Its files replace the last results only if the block finishes.

    `provenance` is read at the end, so the block may add to it. The caller holds the lock.
    """
    folder, token = destination.folder, uuid.uuid4().hex
    _recover(folder)
    destination.require_free()
    staging = folder / f"{_STAGING}{token}"
    staging.mkdir(parents=True)
    try:
        yield staging
        written = sorted(path for path in staging.rglob("*") if path.is_file())
        outputs = {path.relative_to(staging).as_posix(): sha256_of(path) for path in written}
        for name in outputs:
            if not any(fnmatchcase(name, pattern) for pattern in destination.patterns):
                raise RuntimeError(f"{name} was written, but is not among the declared outputs.")
        _require_replaceable(folder, outputs)  # again, since the work may have taken days
        write_provenance(staging, provenance, outputs)
        # From here on, the next run completes what a kill interrupts.
        pending = staging.rename(folder / f"{_PENDING}{token}")
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _move_into_place(pending, folder)


def withdraw(folder: Path, inputs: Sequence[Path] = ()) -> None:
    """Remove what was published in a folder, but for files that have been edited or serve as inputs."""
    published, needed = _published(folder), {path.resolve() for path in inputs}
    if is_unedited(read_provenance(folder)) and not any((folder / name).resolve() in needed for name in published):
        _remove_unchanged(folder, published)
        (folder / PROVENANCE).unlink()
        with suppress(OSError):
            folder.rmdir()


def _published(folder: Path) -> dict[str, str]:
    """The digest of each file that Unshallow last wrote in a folder."""
    provenance = read_provenance(folder)
    return provenance["outputs"] if is_unedited(provenance) else {}


def _require_replaceable(folder: Path, names: Iterable[str]) -> None:
    advice = "Move or delete it, or choose another output."
    provenance = read_provenance(folder)
    if os.path.lexists(folder / PROVENANCE) and not is_unedited(provenance):
        raise UnshallowError(f"{folder / PROVENANCE} is not Unshallow's, or has been changed. {advice}")
    published, problems = _published(folder), Problems()
    for name in names:
        path = folder / name
        if os.path.lexists(path) and not has_digest(path, [published.get(name)]):
            cause = "has been changed since Unshallow wrote it" if name in published else "was not written by Unshallow"
            problems.messages.append(f"{path} {cause}, and would be replaced. {advice}")
    problems.raise_any()


def _recover(folder: Path) -> None:
    """Complete, or clear away, what a killed run left."""
    for pending in folder.glob(f"{_PENDING}*"):
        if waiting := _waiting(pending):
            _require_replaceable(folder, [name for name in waiting if name != PROVENANCE])
        _move_into_place(pending, folder)
    for staging in folder.glob(f"{_STAGING}*"):
        shutil.rmtree(staging, ignore_errors=True)


def _waiting(pending: Path) -> list[str]:
    """The files that have yet to move. The provenance comes last, so without it there are none."""
    provenance = read_provenance(pending)
    if not provenance:
        return []
    return [*(name for name in provenance["outputs"] if (pending / name).exists()), PROVENANCE]


def _move_into_place(pending: Path, folder: Path) -> None:
    """The caller has just checked that the files in the way are replaceable."""
    if waiting := _waiting(pending):
        outputs = read_provenance(pending)["outputs"]
        outdated = {name: digest for name, digest in _published(folder).items() if name not in outputs}
        _remove_unchanged(folder, outdated)
        for name in waiting:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (pending / name).replace(folder / name)
    shutil.rmtree(pending, ignore_errors=True)


def _remove_unchanged(folder: Path, digests: Mapping[str, str]) -> None:
    for name, digest in digests.items():
        path = folder / name
        if path.resolve().is_relative_to(folder.resolve()) and has_digest(path, [digest]):
            path.unlink()
            for subfolder in Path(name).parents[:-1]:
                with suppress(OSError):  # it holds other files
                    (folder / subfolder).rmdir()
