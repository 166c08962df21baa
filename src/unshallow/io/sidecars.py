"""A recording's sidecars, by the inheritance principle of BIDS. The same rule serves names that are not BIDS."""

import os
import re
from pathlib import Path
from typing import Any

from unshallow.errors import UnshallowError, listing
from unshallow.io.bids import SIGNAL_SUFFIXES, compared_entities, entities, other_parts
from unshallow.io.text import parse_json, read_text

_SIDECARS = (
    "channels.tsv",
    "electrodes.tsv",
    "coordsystem.json",
    "events.tsv",
    "eeg.json",
    "ieeg.json",
    "meg.json",
    "bold.json",
)


def _folders_above(data: Path) -> list[Path]:
    """Where a recording's sidecars may lie, nearest first: up its BIDS tree, and then up the raw set's."""
    folders = [data.parent]
    while re.fullmatch(r"(sub|ses)-\w+|ieeg|eeg|meg|func", folders[-1].name) and "sub" in entities(data):
        folders.append(folders[-1].parent)
    root = folders[-1]
    derivatives = [folder for folder in (root, *root.parents) if folder.name == "derivatives"]
    if derivatives and "sub" in (own := entities(data)):
        person = derivatives[0].parent / f"sub-{own['sub']}"
        session = person / f"ses-{own['ses']}" if "ses" in own else person
        folders += [session / data.parent.name, session, person, person.parent]
    return list(dict.fromkeys(folders))


def _applies(sidecar: Path, data: Path, suffix: str) -> bool:
    """The inheritance principle: a sidecar's name says nothing that the recording's does not.

    Positions alone may say more, such as their `space`.
    """
    ours, theirs = compared_entities(data), compared_entities(sidecar)
    if suffix in ("electrodes.tsv", "coordsystem.json"):
        theirs = {key: value for key, value in theirs.items() if key in ours or key in ("sub", "task", "run")}
    own_name = other_parts(sidecar)[:-1]
    return theirs.items() <= ours.items() and own_name == other_parts(data)[: len(own_name)]


def _levels(data: Path, suffix: str) -> list[list[Path]]:
    """The sidecars that apply to a recording, in groups of equal standing, the most particular first."""
    levels = []
    for folder in _folders_above(data):
        named = [path for path in sorted(folder.glob(f"*{suffix}")) if path.name.rpartition("_")[2] == suffix]
        found = [path for path in named if path.name[0] != "." and _applies(path, data, suffix)]
        shared = {path: compared_entities(path).keys() & compared_entities(data).keys() for path in found}
        detail = {path: len(shared[path]) + len(other_parts(path)) for path in found}
        levels += [[path for path in found if detail[path] == most] for most in sorted(set(detail.values()))[::-1]]
    return levels


def sidecars(data: Path, suffix: str) -> list[Path]:
    """A recording's table such as `channels.tsv`, in a list of one or none. Electrodes have one for each space."""
    nearest = next(iter(_levels(data, suffix)), [])
    if len({entities(path).get("space") for path in nearest}) < len(nearest):
        raise UnshallowError(f"{data} has two sidecars of equal standing: {listing(nearest)}. Keep only the right one.")
    return nearest


def sidecar_fields(data: Path, suffix: str) -> dict[str, Any]:
    """The fields of a recording's JSON sidecars. A nearer file overrules one higher up."""
    fields: dict[str, Any] = {}
    for path in reversed(all_sidecars(data, suffix)):
        content = parse_json(read_text(path), path)
        if not isinstance(content, dict):
            raise UnshallowError(f"{path}: expected a JSON object.")
        fields |= content
    return fields


def all_sidecars(data: Path, suffix: str) -> list[Path]:
    """Those that are overruled too, after the ones that overrule them."""
    return [path for level in _levels(data, suffix) for path in level]


def companions(data: Path) -> list[Path]:
    """Every file that may decide how a recording is read."""
    own = sorted(path for path in data.rglob("*") if path.is_file()) if data.is_dir() else [data]
    beside = [data.with_suffix(suffix) for suffix in (".eeg", ".vmrk", ".fdt")]
    if data.suffix.lower() in (".vhdr", ".ahdr"):  # MNE does not say which marker file it read
        named = re.findall(rb"(?im)^\s*(?:DataFile|MarkerFile)\s*=\s*(.*\S)", data.read_bytes())
        beside += [data.parent / os.fsdecode(name) for name in named]
    own += [path for path in dict.fromkeys(beside) if path.is_file()]
    return own + [path for suffix in _SIDECARS for path in all_sidecars(data, suffix)]


def recordings_beside(events: Path) -> list[Path]:
    """The recordings in a table's own folder to which it applies."""
    found = sorted(path for path in events.parent.glob("sub-*") if path.suffix in SIGNAL_SUFFIXES)
    return [path for path in found if _applies(events, path, "events.tsv")]
