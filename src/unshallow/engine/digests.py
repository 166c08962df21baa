"""Digests of the user's files, remembered so that an unchanged file is read once."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from unshallow.errors import UnshallowError
from unshallow.io.ownership import sha256_of
from unshallow.io.writing import replacing

_SETTLED = 2.0  # seconds; a file changed more lately could change again within its clock's tick


def _stamp(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino]


class Digests:
    """SHA-256 digests by absolute path. `seen` holds those that were asked for, which the provenance records."""

    def __init__(self, store: Path) -> None:
        self._file = store / "unshallow-digests.json"
        self._known: dict[str, list] = {}  # a file's stamp, followed by its digest
        self._watched: dict[Path, list[int]] = {}
        self.seen: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._known = dict(json.loads(self._file.read_text()))

    def of(self, path: Path) -> str:
        name = str(path.absolute())
        try:
            now = _stamp(path)
            if self._known.get(name, [])[:-1] == now:
                self.seen[name] = self._known[name][-1]
            else:
                self.seen[name] = sha256_of(path)
                if time.time() - now[2] / 1e9 > _SETTLED:
                    self._known[name] = [*now, self.seen[name]]
        except OSError as error:
            raise UnshallowError(f"{path}: {error.strerror}.") from None
        return self.seen[name]

    def record(self, paths: Iterable[Path]) -> None:
        """Make `seen` hold these files' digests and no others."""
        self.seen.clear()
        for path in paths:
            self.of(path)
        self.save()

    def watch(self, paths: list[Path]) -> None:
        """Note these files' state before anything reads them."""
        self._watched = {path: _stamp(path) for path in paths if path.exists()}

    def confirm(self) -> None:
        """Refuse results that may mix two versions of a file."""
        for path, earlier in self._watched.items():
            if _stamp(path) != earlier:
                raise UnshallowError(f"{path} changed during the run. Run again.")

    def save(self) -> None:
        with replacing(self._file) as temporary:
            temporary.write_text(json.dumps(self._known))
