"""What goes with an fMRI series: its confounds, and what its sidecar says of its timing."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unshallow.errors import UnshallowError, listing
from unshallow.io import bids
from unshallow.io.accounts import Account
from unshallow.io.matrices import read_matrix
from unshallow.io.sidecars import all_sidecars, sidecar_fields
from unshallow.recordings.header import Header
from unshallow.recordings.run_files import RunFiles

_MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
_OLDER_MOTION = ["X", "Y", "Z", "RotX", "RotY", "RotZ"]
_LONGEST_TAIL = 600.0  # seconds of scanning after the last word


def read_confounds(path: Path, names: Sequence[str] | None, volumes: int, account: Account) -> np.ndarray:
    """(volume, confound). Of fMRIPrep's hundreds of columns, the six of motion are taken unless others are named."""
    table = read_matrix(path, names, rows=volumes, account=account).astype(float)
    for motion in (_MOTION, _OLDER_MOTION):
        if not names and set(motion) <= set(table.columns):
            account.leave_out_columns(table.columns.difference(motion, sort=False), "not one of the six of motion")
            table = table[motion]
    if len(table) != volumes:
        raise UnshallowError(f"{path} has {len(table):,} rows for {volumes:,} volumes.")
    account.note(f"confounds: {listing(table.columns, 12)}")
    account.fill(table.isna().sum(axis=None), "missing confounds, with each column's mean")
    return (table - table.mean()).fillna(0).to_numpy()


def slice_time(files: RunFiles, account: Account) -> float:
    """The seconds into each volume that its values stand for. Slice-time correction mostly makes that half a volume."""
    settings = files.settings
    stated = sidecar_fields(files.data, "bold.json") if "_bold." in files.data.name else {}
    repetition_time, start = stated.get("RepetitionTime"), stated.get("StartTime")
    if isinstance(repetition_time, int | float) and abs(repetition_time - (settings.repetition_time or 0)) > 0.002:
        raise UnshallowError(
            f"{files.data}: `repetition_time` is {settings.repetition_time:g}, but "
            f"{listing(all_sidecars(files.data, 'bold.json')[:1])} says {repetition_time:g}. Correct one of them."
        )
    if settings.slice_time is not None:
        return settings.slice_time
    if not isinstance(start, int | float) or not start:
        return 0.0
    if settings.first_volume:
        raise UnshallowError(
            f"{files.data}: its sidecar's StartTime puts each volume {start:g} s after its acquisition began. Set "
            f"`slice_time` to {start:g} to add that to `first_volume`, or to 0 if `first_volume` includes it."
        )
    account.note(f"each volume stands for {start:g} s after its acquisition began, by the sidecar's StartTime")
    return float(start)


def refuse_if_turned(files: RunFiles, header: Header, last_word: float) -> None:
    """A bare array does not say which axis is time. One saved as (voxel, volume) would pass for a very long scan."""
    settings = files.settings
    if settings.transposed is not None or not (bids.is_table(files.data) or bids.is_hdf5(files.data)):
        return
    as_read, if_turned = (count * (settings.repetition_time or 0) for count in (header.samples, len(header.channels)))
    unnamed = header.channels.channel.iloc[0] == "1"
    fits_turned = last_word - 30 <= if_turned <= last_word + _LONGEST_TAIL
    if unnamed and fits_turned and as_read > max(if_turned, 1.5 * last_word + 60):
        raise UnshallowError(
            f"{files.data} has {header.samples:,} rows and {len(header.channels):,} columns, and the story's length "
            "fits the columns better. Set `transposed` to true if each column is a volume, or to false if each row is."
        )
