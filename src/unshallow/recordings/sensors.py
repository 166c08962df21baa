"""The channels of iEEG, EEG and MEG: their types and positions, from the recording and from its sidecars."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, listing, suggest
from unshallow.io.accounts import Account
from unshallow.recordings.electrodes import as_in_recording, read_channel_table, read_electrodes
from unshallow.recordings.header import INTRACRANIAL, SCALP, channel_frame

# EDF and other formats have no types, so that MNE calls every channel EEG. These names say otherwise.
_TYPE_BY_NAME = {
    "eog": r"[hvlr]?eog(?![a-z])|eog[hvlr]$",
    "ecg": r"e[ck]g[lr]?(?![a-z])",
    "emg": r"emg(?![a-z])",
    "seeg": r"seeg ",
    "ecog": r"ecog ",
    "dbs": r"dbs ",
    "misc": r"(resp|temp|sao2|spo2|light|sound|event|misc|stim|bio)( |$)|trig(ger)?$",
}
_NAMED_SHARE = 0.8


def sensor_frame(info: Any, path: Path, samples: float) -> pd.DataFrame:
    """Channels as MNE knows them, with head positions for scalp sensors."""
    import mne

    names = info["ch_names"]
    kinds = [_type_of(name, kind) for name, kind in zip(names, info.get_channel_types(), strict=True)]
    channels = channel_frame(names, kinds, path, samples)
    channels.loc[channels.channel.isin(info["bads"]), "left_out"] = "marked bad"
    places = np.array([channel["loc"][:3] for channel in info["chs"]])
    places[~places.any(1)] = np.nan
    frames = mne.io.constants.FIFF
    in_mni = [
        own["coord_frame"] in (frames.FIFFV_MNE_COORD_MNI_TAL, frames.FIFFV_MNE_COORD_FS_TAL) for own in info["chs"]
    ]
    channels[["x", "y", "z"]] = 1000 * places
    channels["space"] = np.select([np.isnan(places).any(1), np.array(in_mni)], ["", "MNI"], "head")
    return channels


def _type_of(name: str, kind: str) -> str:
    name = re.sub(r"^(eeg|pol) ", "", name.lower())
    by_name = [other for other, pattern in _TYPE_BY_NAME.items() if re.match(pattern, name)]
    return by_name[0] if kind == "eeg" and by_name else kind


def with_standard_positions(channels: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Place EEG channels that have no positions by their names, if one montage has nearly all of those."""
    import mne

    eeg = channels["type"] == "eeg"
    if not eeg.any() or channels.x[eeg].notna().any():
        return channels
    names = channels.channel[eeg].str.lower().str.replace(r"^eeg |-(ref|le|avg?)$|\.+$", "", regex=True)
    for montage in ("colin27_1005", "biosemi256", "biosemi160", "biosemi128"):
        places = mne.channels.make_standard_montage(montage).get_positions()["ch_pos"]
        known = pd.DataFrame(places, list("xyz")).T.rename(str.lower) * 1000
        # BioSemi's caps all begin A1, A2, in different places, so only the whole set of names tells which it is.
        whole = montage == "colin27_1005" or known.index.isin(names).mean() >= 0.95
        if whole and names.isin(known.index).mean() >= _NAMED_SHARE:
            channels = channels.copy()
            channels.loc[eeg, ["x", "y", "z"]] = known.reindex(names).to_numpy()
            channels.loc[eeg & channels.x.notna(), "space"] = "head"
            account.note(f"EEG positions are those of the montage {montage}, by the channels' names")
            return channels
    account.note("the EEG channels have no positions, and their names are those of no standard montage")
    return channels


def with_channel_table(channels: pd.DataFrame, path: Path, account: Account) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The channels with the types and status of a `channels.tsv`; and its rows for channels that were not recorded."""
    stated = read_channel_table(path, account)
    stated.index = pd.Index(as_in_recording(stated.index.tolist(), channels.channel.tolist()), name="channel")
    if not channels.channel.isin(stated.index).any():
        raise UnshallowError(f"{path} names none of the recording's channels ({listing(channels.channel)}).")
    own = stated.reindex(channels.channel, fill_value="").set_axis(channels.index)
    # EEG is what a channel is called when nothing is known of it.
    knows_less = (own["type"] == "") | ((own["type"] == "eeg") & ~channels["type"].isin(["misc", "stim"]))
    unlisted = channels.channel[~channels.channel.isin(stated.index)]
    account.count(len(unlisted), "recorded channels that it does not list", unlisted)
    channels = channels.assign(
        type=channels["type"].where(knows_less, own["type"]),
        left_out=channels.left_out.where(own.left_out == "", own.left_out),
    )
    absent = stated[~stated.index.isin(channels.channel)].replace({"left_out": {"": "not in the recording"}})
    return channels, absent.reset_index()


def with_electrodes(
    channels: pd.DataFrame, path: Path, participant: str | None, default_space: str, account: Account
) -> pd.DataFrame:
    """The channels with the positions and further columns of a table of electrodes."""
    located = read_electrodes(path, participant, default_space, account)
    located.index = pd.Index(as_in_recording(located.index.tolist(), channels.channel.tolist()))
    unrecorded = located.index[~located.index.isin(channels.channel)]
    account.count(len(unrecorded), "electrodes that are no channel of the recording", unrecorded)
    located = located.reindex(channels.channel).set_axis(channels.index)
    # Of the scalp's coordinate systems, only CapTrak has the axes of MNE's head frame.
    usable = ~channels["type"].isin(SCALP) | ((channels["type"] == "eeg") & (located.space == "CapTrak"))
    usable &= located.x.notna() & ((channels.space != "MNI") | (located.space == "MNI"))
    located = located.replace({"space": {"CapTrak": "head"}})
    place = ["x", "y", "z", "space"]
    channels = channels.join(located.drop(columns=place))
    channels.loc[usable, place] = located.loc[usable, place]
    unplaced = channels.channel[channels["type"].isin(INTRACRANIAL) & located.x.isna()]
    account.count(len(unplaced), "implanted channels for which it has no position", unplaced)
    return channels


def choose_channels(
    channels: pd.DataFrame, path: object, names: Sequence[str] | None, types: Sequence[str] | None
) -> pd.DataFrame:
    """Mark as `left_out` the channels that are not among `names`, or else not of the `types`."""
    if names:
        names = as_in_recording(names, channels.channel.tolist())
        if unknown := [name for name in names if name not in set(channels.channel)]:
            raise UnshallowError(f"{path} has no channel {unknown[0]!r}. {suggest(unknown[0], channels.channel)}")
        reason = np.where(channels.channel.isin(names), "", "not chosen")
    else:
        implanted = channels["type"].isin(INTRACRANIAL).any()  # then scalp leads are the clinic's, not the study's
        wanted = types or (INTRACRANIAL if implanted else SCALP)
        reason = np.where(channels["type"].isin(wanted), "", "of type " + channels["type"])
    channels = channels.assign(left_out=channels.left_out.where(channels.left_out != "", reason))
    if (channels.left_out != "").all():
        found = listing(sorted(set(channels["type"])))
        raise UnshallowError(
            f"{path} has no good channel of a wanted type; it has {found}. Set `channel_types` or `channels`."
        )
    return channels
