"""BIDS tables of channels and electrodes, joined to a recording's channels by name."""

from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, listing
from unshallow.io.bids import coordinate_file, entities
from unshallow.io.tables import first_of, numbers, plain, read_table
from unshallow.io.text import parse_json, read_text

_TYPES = {"megmag": "mag", "meggradplanar": "grad", "meggradaxial": "mag"}  # MNE's names
_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "mm": 1.0}
_NAMES = ("name", "channel", "electrode", "label")


def _named_rows(path: Path, needed: tuple[str, ...], participant: str = "") -> pd.DataFrame:
    table = read_table(
        path,
        lambda names: first_of(_NAMES, names) and all(first_of([n], names) for n in needed),
        f"columns {listing(('name', *needed))}",
    )
    table = table.rename(columns={first_of(_NAMES, table.columns): "name"}).rename(columns=plain)
    if person := first_of(["participant", "participant_id", "subject", "sub"], table.columns):
        table = table[table[person].str.removeprefix("sub-") == participant.removeprefix("sub-")]
    if (twice := table.name.duplicated()).any():
        raise UnshallowError(f"{path}, line {twice.idxmax()}: {table.name[twice.idxmax()]!r} is listed twice.")
    return table


def read_channel_table(path: Path) -> pd.DataFrame:
    """`type` and `left_out`, by name."""
    table = _named_rows(path, ("type",)).set_index("name")
    kinds = table["type"].str.lower().replace(_TYPES)
    status = table.get("status", pd.Series("good", table.index)).str.lower()
    why = table.get("status_description", pd.Series("", table.index)).replace("n/a", "")
    return pd.DataFrame(
        {"type": kinds, "left_out": np.where(status == "bad", ("marked bad: " + why).str.rstrip(": "), "")}
    )


def best_positions(candidates: list[Path]) -> Path | None:
    return next((path for path in candidates if _system(path)[0] == "MNI"), candidates[0] if candidates else None)


def _system(path: Path) -> tuple[str, str]:
    """The space ("MNI", another name, or empty if nothing says) and the unit."""
    sidecar = coordinate_file(path)
    content = parse_json(read_text(sidecar), sidecar) if sidecar.is_file() else {}
    if not isinstance(content, dict):
        raise UnshallowError(f"{sidecar}: expected a JSON object.")
    stated = {
        end: content.get(f"iEEGCoordinate{end}") or content.get(f"EEGCoordinate{end}") or ""
        for end in ("System", "Units")
    }
    space = entities(path).get("space", stated["System"]) if stated["System"] in ("", "Other") else stated["System"]
    return "MNI" if space.lower().startswith(("mni", "icbm", "fsaverage", "ixi549")) else space, stated["Units"]


def read_electrodes(path: Path, participant: str, default_space: str) -> pd.DataFrame:
    """`x`, `y`, `z` in mm, `space`, and the table's other columns as `electrode <name>`, by name."""
    table = _named_rows(path, ("x", "y", "z"), participant)
    space, unit = _system(path)
    places = np.column_stack([numbers(table[axis], path) for axis in "xyz"])
    if unit in ("", "n/a"):
        unit = "m" if np.nanmax(np.abs(places), initial=0) < 1 else "mm"  # no head is a millimetre wide
    others = table.drop(columns=["name", "x", "y", "z"]).add_prefix("electrode ")
    found = others.assign(
        **dict(zip("xyz", places.T * _MILLIMETRES.get(unit, np.nan), strict=True)), space=space or default_space
    )
    return found.set_axis(table.name.tolist())
