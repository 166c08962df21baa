"""Results kept by key: one safetensors file each, written whole and checked before use."""

import json
import os
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from unshallow.io.writing import replacing

FORMAT = 1
_NFS_MEMORY = 65.0  # seconds: a little over the mount option acdirmax's default


class Record(Mapping[str, Any]):
    """A stored result: arrays, read when asked for, and JSON values."""

    def __init__(self, path: Path) -> None:
        self.path, self.key = path, path.stem
        with safe_open(path, "np") as file:
            self._header, self._arrays = file.metadata(), sorted(file.keys())
        self._values = json.loads(self._header["values"])

    def __getitem__(self, name: str) -> Any:
        if name not in self._arrays:
            return self._values[name]
        with safe_open(self.path, "np") as file:
            return file.get_tensor(name)

    def __contains__(self, name: object) -> bool:
        return name in self._arrays or name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter([*self._arrays, *self._values])

    def __len__(self) -> int:
        return len(self._arrays) + len(self._values)

    def rows(self, name: str, wanted: np.ndarray) -> np.ndarray:
        """Some rows of an array, reading only the stretch that holds them."""
        first = int(wanted.min())
        with safe_open(self.path, "np") as file:
            return file.get_slice(name)[first : int(wanted.max()) + 1][wanted - first]

    def is_sound(self) -> bool:
        found = _checksum(self._header["values"], ((name, self[name]) for name in self._arrays))
        return self._header["format"] == str(FORMAT) and self._header["checksum"] == found


def _checksum(values: str, arrays: Iterator[tuple[str, np.ndarray]]) -> str:
    total = zlib.crc32(values.encode())
    for name, array in arrays:
        total = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return str(total)


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._sound: set[str] = set()

    def path(self, key: str) -> Path:
        return self.root / f"{key}.safetensors"

    def has(self, key: str) -> bool:
        """Whether a sound result is there. A damaged one counts as missing, and so is made again."""
        if key not in self._sound:
            with suppress(OSError, SafetensorError, KeyError, TypeError, ValueError):
                if Record(self.path(key)).is_sound():
                    self._sound.add(key)
        return key in self._sound

    def read(self, key: str) -> Record:
        """A result that is known to have been written, perhaps a moment ago and on another node.

        NFS remembers that a file was missing until it looks at the folder again, or for up to a minute.
        """
        deadline = time.monotonic() + _NFS_MEMORY
        while time.monotonic() < deadline:
            with suppress(FileNotFoundError):
                return Record(self.path(key))
            os.scandir(self.root).close()
            time.sleep(0.05)
        return Record(self.path(key))

    def write(self, key: str, result: Mapping[str, Any]) -> None:
        arrays = {
            n: np.require(v, requirements=["C", "E"]) for n, v in sorted(result.items()) if isinstance(v, np.ndarray)
        }
        values = json.dumps({name: value for name, value in result.items() if name not in arrays})
        header = {"format": str(FORMAT), "values": values, "checksum": _checksum(values, iter(arrays.items()))}
        with replacing(self.path(key)) as temporary:
            temporary.touch()
            shared_mode = temporary.stat().st_mode  # safetensors would make the file private to its writer
            try:
                save_file(arrays, temporary, header)
            except SafetensorError as error:
                raise OSError(None, str(error), str(self.root)) from error
            temporary.chmod(shared_mode)
        self._sound.add(key)
