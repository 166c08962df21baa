"""BIDS tables of channels and electrodes, joined to a recording's channels by name."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, listing
from unshallow.io.accounts import Account
from unshallow.io.bids import bare, coordinate_file, entities
from unshallow.io.tables import MISSING, first_of, label, numbers, plain, read_table, usual_column
from unshallow.io.text import parse_json, read_text, spelling

# MNE's names for the types of BIDS. The types that say nothing leave the recording's own.
_TYPES = {"megmag": "mag", "meggradplanar": "grad", "meggradaxial": "mag", "meg": "", "megother": "", "other": ""}
_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "mm": 1.0}
_NAMES = ("name", "channel", "electrode", "label")
_PEOPLE = ("participant", "participant_id", "subject", "sub")


def _named_rows(path: Path, needed: Sequence[str], account: Account, participant: str | None = None) -> pd.DataFrame:
    """With the channel's name in the column `name`, and only the rows of `participant`, if one is given."""

    def is_header(names: list[str]) -> object:
        return first_of(_NAMES, names) and all(first_of([name], names) for name in needed)

    table = read_table(path, is_header, f"columns {listing(('name', *needed))}", account)
    table = table.rename(columns={usual_column(_NAMES, table.columns, path, "Rename one."): "name"})
    person = first_of(_PEOPLE, table.columns)
    if person and participant is not None:
        others = table[person].map(lambda cell: bare(label(cell))) != bare(participant)
        if others.all():
            raise UnshallowError(
                f"{path} has no row for the participant {participant!r}; it has {listing(table[person].unique())}."
            )
        table = account.leave_out(table, others, f"not of {participant}")
    if (twice := table.name.duplicated()).any():
        raise UnshallowError(f"{path}, line {twice.idxmax()}: {table.name[twice.idxmax()]!r} is listed twice.")
    return table


def as_in_recording(listed: Sequence[str], recorded: Sequence[str]) -> list[str]:
    """A table's names as the recording spells them. Case and spaces are ignored, where that leaves no doubt."""

    def loosely(name: str) -> str:
        return re.sub(r"^(eeg|pol) |\s", "", name.casefold())

    exact, times_listed = set(recorded), Counter(map(loosely, listed))
    times_recorded, spellings = Counter(map(loosely, recorded)), {loosely(name): name for name in recorded}
    clear = {key: name for key, name in spellings.items() if times_recorded[key] == times_listed[key] == 1}
    return [name if name in exact else clear.get(loosely(name), name) for name in listed]


def read_channel_table(path: Path, account: Account | None = None) -> pd.DataFrame:
    """`type` and `left_out` by name, each empty where the table does not say."""
    table = _named_rows(path, (), account or Account()).rename(columns=plain).set_index("name")
    kinds, status, why = (
        table.get(name, pd.Series("", table.index)) for name in ("type", "status", "status_description")
    )
    kinds = kinds.map(spelling).replace(_TYPES | dict.fromkeys(MISSING, ""))
    reasons = ("marked bad: " + why.replace("n/a", "")).str.rstrip(": ")
    return pd.DataFrame({"type": kinds, "left_out": reasons.where(status.map(spelling) == "bad", "")})


def best_positions(candidates: list[Path]) -> Path | None:
    """Of a recording's tables of electrodes, the one in MNI space, or else the first."""
    return next((path for path in candidates if _system(path)[0] == "MNI"), candidates[0] if candidates else None)


def _system(path: Path) -> tuple[str, str]:
    """The space ("MNI", another name, or empty if nothing says) and the unit."""
    sidecar = coordinate_file(path)
    content = parse_json(read_text(sidecar), sidecar) if sidecar.is_file() else {}
    if not isinstance(content, dict):
        raise UnshallowError(f"{sidecar}: expected a JSON object.")
    space, unit = (
        str(content.get(f"iEEGCoordinate{end}") or content.get(f"EEGCoordinate{end}") or "")
        for end in ("System", "Units")
    )
    if space in ("", "Other"):
        space = entities(path).get("space", space)
    return "MNI" if space.lower().startswith(("mni", "icbm", "fsaverage", "ixi549")) else space, unit


def read_electrodes(
    path: Path, participant: str | None, default_space: str, account: Account | None = None
) -> pd.DataFrame:
    """`x`, `y`, `z` in mm, `space`, and the table's other columns as `electrode <name>`, by name."""
    account = account or Account()
    table = _named_rows(path, "xyz", account, participant)
    axes = [usual_column([axis], table.columns, path, "Keep one.") or axis for axis in "xyz"]
    places = np.column_stack([numbers(table[axis], path) for axis in axes])
    space, unit = _system(path)
    in_header = [re.search(r"[(\[]\s*(mm|cm|m)\s*[)\]]", axis.lower()) for axis in axes]
    if unit in MISSING and not any(in_header):
        unit = _unit_by_size(places, account)
    units = [found[1] for found in in_header if found] or [unit]
    if len(set(units)) > 1 or (unit in _MILLIMETRES and unit != units[0]):
        raise UnshallowError(f"{path}: its header and {coordinate_file(path).name} give different units.")
    if units[0] not in _MILLIMETRES:
        account.note(f"positions in {unit} are not used")
    places *= _MILLIMETRES.get(units[0], np.nan)
    others = table.drop(columns=["name", *axes]).rename(columns=plain)
    others = others.loc[:, ~others.columns.duplicated()].add_prefix("electrode ")
    found = others.assign(x=places[:, 0], y=places[:, 1], z=places[:, 2], space=space or default_space)
    return found.set_axis(table.name.tolist())


def _unit_by_size(places: np.ndarray, account: Account) -> str:
    """No head is a millimetre wide, or a metre."""
    farthest = np.nanmax(np.abs(places), initial=0)
    if 1 <= farthest < 13:
        raise UnshallowError(
            f"{account.file}: the positions may be in centimetres or millimetres. Say which in the header, as `x (cm)`."
        )
    unit = "m" if farthest < 1 else "mm"
    account.note(f"no unit is stated; by their size, the positions are in {unit}")
    return unit
