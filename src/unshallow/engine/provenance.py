"""`provenance.json`: what a folder's results were made from, and which of its files Unshallow wrote."""

import hashlib
import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from unshallow.errors import UnshallowError
from unshallow.version import __version__

FORMAT = 1
PROVENANCE = "provenance.json"
_LIBRARIES = ("torch", "transformers", "numpy", "scipy", "pandas", "xarray", "mne", "nilearn", "scikit-learn")

Provenance = dict[str, Any]  # the JSON document; docs/outputs.md lists its entries


def read_provenance(folder: Path) -> Provenance:
    """Unshallow's provenance in a folder. Empty if there is none, or the file is another tool's."""
    path = folder / PROVENANCE
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        is_ours = "unshallow" in content["versions"] and isinstance(content["outputs"], dict)
        is_newer = content["format"] > FORMAT
    except (OSError, ValueError, TypeError, KeyError):
        return {}
    if is_ours and is_newer:
        raise UnshallowError(f"{path} is in format {content['format']}; update Unshallow to read it.")
    return content if is_ours else {}


def is_unedited(provenance: Provenance) -> bool:
    """Whether the document matches its own checksum. Version 0.1.0 wrote none."""
    rest = {name: value for name, value in provenance.items() if name != "checksum"}
    return bool(provenance) and provenance.get("checksum") in (None, _checksum(rest))


def write_provenance(folder: Path, entries: Mapping[str, Any], outputs: Mapping[str, str]) -> None:
    """`outputs` gives the SHA-256 of each file written, by its path within the folder."""
    versions = {"unshallow": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    content = {"format": FORMAT, "versions": versions, **entries, "outputs": dict(outputs)}
    content["checksum"] = _checksum(content)
    (folder / PROVENANCE).write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")


def _checksum(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
