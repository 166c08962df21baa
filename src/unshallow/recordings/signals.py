"""iEEG, EEG and MEG in any format that MNE reads."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming, listing, suggest
from unshallow.io.bids import sidecars
from unshallow.io.tables import first_of, numbers, read_table
from unshallow.io.text import parse_json, read_text
from unshallow.recordings import filters
from unshallow.recordings.electrodes import best_positions, read_channel_table, read_electrodes
from unshallow.recordings.header import INTRACRANIAL, SCALP, Header, channel_frame, faults

SIMULATED = "Simulated by Unshallow: not a recording of anyone."


def open_raw(path: Path) -> Any:
    import mne

    with blaming(path), warnings.catch_warnings(action="ignore"):
        return mne.io.read_raw(path, preload=False, verbose="error")


def describe(
    raw: Any,
    path: Path,
    epoch_rate: float,
    participant: str = "",
    names: Sequence[str] | None = None,
    types: Sequence[str] | None = None,
    electrodes: Path | None = None,
) -> Header:
    """A recording's channels and bad spans. BIDS tables beside it overrule what the file itself says."""
    rate = float(raw.info["sfreq"])
    channels = sensor_frame(raw.info, path, raw.n_times / filters.decimation(rate, epoch_rate))
    absent = []
    if tables := sidecars(path, "channels.tsv"):
        stated = read_channel_table(tables[0])
        if not channels.channel.isin(stated.index).any():
            raise UnshallowError(f"{tables[0]} names none of the channels of {path} ({listing(channels.channel)}).")
        for column in ("type", "left_out"):
            known = stated[column].to_dict()
            channels[column] = [
                known.get(name) or own for name, own in zip(channels.channel, channels[column], strict=True)
            ]
        absent.append(stated[~stated.index.isin(channels.channel)].replace({"left_out": {"": "not in the recording"}}))
    if positions := electrodes or best_positions(sidecars(path, "electrodes.tsv")):
        located = read_electrodes(positions, participant, "MNI" if electrodes else "unknown")
        # Of the scalp's coordinate systems, only CapTrak has the axes of MNE's head frame.
        inside = ~channels["type"].isin(SCALP) | ((channels["type"] == "eeg") & (located.space == "CapTrak").any())
        located = located.replace({"space": {"CapTrak": "head"}})
        joined = channels[inside].drop(columns=["x", "y", "z", "space"]).join(located, on="channel")
        channels = pd.concat([joined, channels[~inside]]).sort_index().fillna({"space": ""})
    channels = choose_channels(channels, path, names, types)
    channels = pd.concat(
        [channels, *(table.rename_axis("channel").reset_index() for table in absent)], ignore_index=True
    )
    files = tuple(Path(name) for name in raw.filenames if name)
    simulated = raw.info["description"] == SIMULATED
    return Header(channels, int(raw.n_times), rate, _bad_spans(raw, path), _line_frequency(raw, path), files, simulated)


def sensor_frame(info: Any, path: Path, samples: float) -> pd.DataFrame:
    """Channels as MNE knows them, with head positions for scalp sensors."""
    import mne

    channels = channel_frame(info["ch_names"], info.get_channel_types(), path, samples)
    channels.loc[channels.channel.isin(info["bads"]), "left_out"] = "marked bad"
    places = np.array([channel["loc"][:3] for channel in info["chs"]])
    places[~places.any(1)] = np.nan
    scalp = channels["type"].isin(SCALP).to_numpy()
    if scalp.any() and np.isnan(places[scalp]).all():
        with warnings.catch_warnings(action="ignore"):
            standard = mne.channels.make_standard_montage("standard_1005").get_positions()["ch_pos"]
        known = {name.lower(): place for name, place in standard.items()}
        places = np.array([known.get(name.lower(), [np.nan] * 3) for name in info["ch_names"]])
    frames = mne.io.constants.FIFF
    in_mni = np.array(
        [c["coord_frame"] in (frames.FIFFV_MNE_COORD_MNI_TAL, frames.FIFFV_MNE_COORD_FS_TAL) for c in info["chs"]]
    )
    channels[["x", "y", "z"]] = 1000 * places
    channels["space"] = np.where(np.isnan(places).any(1), "", np.where(in_mni, "MNI", "head"))
    return channels


def choose_channels(
    channels: pd.DataFrame, path: object, names: Sequence[str] | None, types: Sequence[str] | None
) -> pd.DataFrame:
    if unknown := [name for name in names or [] if name not in set(channels.channel)]:
        raise UnshallowError(f"{path} has no channel {unknown[0]!r}. {suggest(unknown[0], channels.channel)}")
    inside = channels["type"].isin(INTRACRANIAL).any()  # then scalp leads are the clinic's, not the study's
    wanted = channels["type"].isin(types or (INTRACRANIAL if inside else SCALP))
    reason = (
        np.where(channels.channel.isin(names), "", "not chosen")
        if names
        else np.where(wanted, "", "of type " + channels["type"])
    )
    channels = channels.assign(left_out=channels.left_out.where(channels.left_out != "", reason))
    if (channels.left_out != "").all():
        found = listing(sorted(set(channels["type"])))
        raise UnshallowError(
            f"{path} has no good channel of a wanted type; it has {found}. Set `channel_types` or `channels`."
        )
    return channels


def _bad_spans(raw: Any, path: Path) -> np.ndarray:
    """(span, 2), in seconds from the first stored sample."""
    notes = raw.annotations
    labels, starts, lengths = list(notes.description), [notes.onset - raw.first_time], [notes.duration]
    for events in sidecars(path, "events.tsv")[:1]:
        table = read_table(events, lambda names: first_of(["onset"], names), "a column 'onset'")
        if {"onset", "duration", "trial_type"} <= set(table.columns):
            table = table[table.trial_type.str.match(r"BAD|(?i:bad[_ ])")]  # not the word "bad"
            labels += table.trial_type.tolist()
            starts.append(numbers(table.onset, events))
            lengths.append(np.nan_to_num(numbers(table.duration, events)))
    start, bad = (
        np.concatenate(starts),
        np.array([label.lower().startswith(("bad", "edge")) for label in labels], bool),
    )
    return np.column_stack([start, start + np.concatenate(lengths)])[bad]


def _line_frequency(raw: Any, path: Path) -> float | None:
    for sidecar in sidecars(path, "eeg.json") + sidecars(path, "meg.json"):
        content = parse_json(read_text(sidecar), sidecar)
        if isinstance(content, dict) and isinstance(content.get("PowerLineFrequency"), int | float):
            return float(content["PowerLineFrequency"])
    return raw.info["line_freq"]


def check_band(band: Any, rate: float, path: object) -> tuple[float, float] | None:
    if band is None:
        return None
    if isinstance(band, str) and band != "high-gamma":
        raise UnshallowError(f"band {band!r} is unknown. Give 'high-gamma', or two frequencies in Hz.")
    low, high = filters.HIGH_GAMMA if band == "high-gamma" else band
    if not 0 < low < high < rate / 2:
        raise UnshallowError(f"{path} is sampled at {rate:g} Hz, which cannot hold a band from {low:g} to {high:g} Hz.")
    return float(low), float(high)


def read_signals(
    raw: Any,
    names: Sequence[str],
    bad_spans: np.ndarray,
    epoch_rate: float,
    band: tuple[float, float] | None,
    line_frequency: float | None,
    rereference: bool,
    memory: int,
) -> dict[str, Any]:
    """`signal` (channel, sample) ready for epochs, its `rate`, and why each channel is `left_out`, if it is."""
    rate, count = float(raw.info["sfreq"]), int(raw.n_times)
    bad = np.zeros(count, bool)
    for start, stop in (bad_spans * rate).clip(0):
        bad[int(start) : int(np.ceil(stop))] = True
    picks = [raw.ch_names.index(name) for name in names]
    size = max(1, memory // (32 * count))
    batches = [slice(start, start + size) for start in range(0, len(picks), size)]
    left_out = [""] * len(picks)

    def read(batch: slice) -> np.ndarray:
        samples = raw.get_data(picks[batch], verbose="error")
        if bad.any() and not bad.all():  # bridged, so that an artefact cannot ring through the filters
            inside, outside = np.flatnonzero(bad), np.flatnonzero(~bad)
            for row in samples:
                row[inside] = np.interp(inside, outside, row[outside])
        left_out[batch] = faults(samples)
        samples[np.array(left_out[batch]) != ""] = 0
        return samples

    only = read(batches[0]) if len(batches) == 1 else None
    average = None
    if rereference and len(picks) > 1:
        total = sum((read(batch) if only is None else only).sum(0) for batch in batches)
        average = total / left_out.count("") if left_out.count("") > 1 else None
    notches = filters.line_harmonics(line_frequency, band) if band else []
    step = filters.decimation(rate, epoch_rate)
    prepared = np.empty((len(picks), -(-count // step)), np.float32)
    for batch in batches:
        samples = read(batch) if only is None else only
        if average is not None:
            samples -= average
        prepared[batch] = filters.prepare(samples, rate, epoch_rate, band, notches)
    return {"signal": prepared, "rate": rate / step, "left_out": left_out}
