"""Moving a finished run's files into the output folder, with a record of where they came from."""

import json
import platform
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from unshallow.errors import UnshallowError
from unshallow.files import replacing
from unshallow.study.inputs import Digests
from unshallow.version import __version__

FORMAT = 1
PROVENANCE = "provenance.json"
_PENDING = ".pending"
_LIBRARIES = ("torch", "transformers", "numpy", "scipy", "pandas", "xarray", "mne", "nilearn", "scikit-learn")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder against other runs. The system releases the lock if this process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UnshallowError(f"another run is using {folder}. Wait for it, or choose another output.") from None
    try:
        _finish_publishing(folder)
        for leftover in folder.glob(".staging-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        yield
    finally:
        lock.release()


def read_provenance(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / PROVENANCE).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


def is_intact(folder: Path, provenance: dict[str, Any], digests: Digests) -> bool:
    """Whether the recorded inputs and outputs are all as they were."""
    recorded = {Path(name): found for name, found in provenance["inputs"].items()}
    recorded |= {folder / name: found for name, found in provenance["outputs"].items()}
    return all(path.is_file() and digests.of(path) == found for path, found in recorded.items())


@contextmanager
def publishing(folder: Path, provenance: dict[str, Any]) -> Iterator[Path]:
    """Yield a folder to write into. Its files replace the last run's only if the block finishes."""
    folder.mkdir(parents=True, exist_ok=True)
    _finish_publishing(folder)
    staging = Path(tempfile.mkdtemp(prefix=".staging-", dir=folder))
    try:
        yield staging
        digests = Digests(staging)
        outputs = {
            path.relative_to(staging).as_posix(): digests.of(path)
            for path in sorted(staging.rglob("*"))
            if path.is_file()
        }
        versions = {"unshallow": __version__, "python": platform.python_version()} | {
            name: version(name) for name in _LIBRARIES
        }
        with replacing(staging / PROVENANCE) as temporary:
            content = {"format": FORMAT, "versions": versions, **provenance, "outputs": outputs}
            temporary.write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")
        staging.rename(folder / _PENDING)  # from here on, the next run completes what a kill interrupts
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _finish_publishing(folder)


def _finish_publishing(folder: Path) -> None:
    pending = folder / _PENDING
    if (new := read_provenance(pending).get("outputs")) is not None:
        _remove(folder, set(read_provenance(folder).get("outputs", {})) - set(new))
        for name in [*new, PROVENANCE]:
            if (pending / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (pending / name).replace(folder / name)
    shutil.rmtree(pending, ignore_errors=True)


def withdraw(folder: Path) -> None:
    """Remove what was published in a folder."""
    if published := read_provenance(folder).get("outputs"):
        _remove(folder, [*published, PROVENANCE])


def _remove(folder: Path, names: Iterable[str]) -> None:
    """Only what a run wrote is ever removed, and folders that this leaves empty."""
    for path in (folder / name for name in names):
        if path.resolve().is_relative_to(folder.resolve()):
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()
