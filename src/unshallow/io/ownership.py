"""Single files that Unshallow may write again, because it can show that it wrote them.

Each has a receipt: a hidden file beside it that holds its SHA-256. A file without a receipt is
someone else's, and one that differs from its receipt has been edited.
"""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from unshallow.errors import UnshallowError
from unshallow.io.writing import replacing


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_digest(path: Path, digests: Iterable[str | None]) -> bool:
    """Whether `path` is an ordinary file with one of these digests. Unshallow writes no links."""
    return path.is_file() and not path.is_symlink() and sha256_of(path) in digests


def receipt_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.unshallow")


def is_ours(path: Path) -> bool:
    """Whether Unshallow wrote this file, and it has not changed since."""
    receipt = receipt_of(path)
    return receipt.is_file() and has_digest(path, receipt.read_text().split())


def require_replaceable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse to write `path` if that would lose anything."""
    if not os.path.lexists(path):
        return
    if path.resolve() in {source.resolve() for source in inputs}:
        raise UnshallowError(f"{path} is one of the inputs. Choose another name for the output.")
    if not is_ours(path):
        raise UnshallowError(
            f"{path} exists, and Unshallow did not write it or it has been changed since. "
            "Move or delete it, or choose another name."
        )


def write_owned(path: Path, content: bytes) -> None:
    """Write a file with its receipt. It replaces only an unchanged file of Unshallow's own."""
    digest = hashlib.sha256(content).hexdigest()
    if has_digest(path, [digest]):
        return
    require_replaceable(path)
    # The receipt first vouches for both versions, so that a kill at any moment leaves the file ours.
    earlier = [sha256_of(path)] if path.exists() else []
    write_receipt(path, [*earlier, digest])
    with replacing(path) as temporary:
        temporary.write_bytes(content)
    write_receipt(path, [digest])


def write_receipt(path: Path, digests: list[str]) -> None:
    with replacing(receipt_of(path)) as temporary:
        temporary.write_text("\n".join(digests))
