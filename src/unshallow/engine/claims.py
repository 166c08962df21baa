"""Which study needs which stored results, so that freeing space never takes work that is still wanted."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from unshallow.io.writing import replacing

_PREFIX = "unshallow-claims-"


class Claims:
    """One study's claims on a store. The study is known by its output folder.

    A key is `needed` from the moment that a run plans its task, so the work of a failed or stopped run
    stays. It becomes `superseded` once a later run has finished without it.
    """

    def __init__(self, store: Path, output: Path) -> None:
        place = os.path.relpath(output.resolve(), store.resolve())  # so that both can move together
        self._file = store / f"{_PREFIX}{hashlib.sha256(place.encode()).hexdigest()[:16]}.json"
        self.needed, self.superseded = _read(self._file)

    def add(self, keys: Iterable[str]) -> None:
        new = set(keys) - self.needed
        if new:
            self.needed |= new
            self.superseded -= new
            self._save()

    def finish(self, used: Iterable[str], every_stage: bool) -> None:
        """Note that a run has finished. If it stopped early, the work of later stages is still needed."""
        used = set(used)
        kinds = {kind_of(key) for key in used}
        outdated = {key for key in self.needed - used if every_stage or kind_of(key) in kinds}
        self.needed -= outdated
        self.superseded |= outdated
        self._save()

    def release(self) -> None:
        self._file.unlink(missing_ok=True)

    def needed_by_others(self) -> set[str]:
        others = [file for file in self._file.parent.glob(f"{_PREFIX}*.json") if file != self._file]
        return {key for file in others for key in _read(file)[0]}

    def _save(self) -> None:
        with replacing(self._file) as temporary:
            temporary.write_text(json.dumps({"needed": sorted(self.needed), "superseded": sorted(self.superseded)}))


def kind_of(key: str) -> str:
    return key.rpartition("-")[0]


def _read(file: Path) -> tuple[set[str], set[str]]:
    if not file.exists():
        return set(), set()
    content = json.loads(file.read_text())
    return set(content["needed"]), set(content["superseded"])
