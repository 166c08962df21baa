"""iEEG, EEG and MEG in any format that MNE reads, with their BIDS sidecars."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, blaming
from unshallow.io.accounts import Account
from unshallow.io.sidecars import recordings_beside, sidecar_fields, sidecars
from unshallow.io.tables import first_of, numbers, read_table
from unshallow.recordings import filters, sensors
from unshallow.recordings.electrodes import best_positions
from unshallow.recordings.header import Header, faults

SIMULATED = "Simulated by Unshallow: not a recording of anyone."
_BAD_EVENT = r"(.*/)?(BAD|(?i:bad[_ ]))"  # not the word "bad"; BrainVision puts a type such as `Comment/` first
_PROJECTED_NUMBERS = 2**24


def open_raw(path: Path) -> Any:
    import mne

    with blaming(path), warnings.catch_warnings(action="ignore"):
        return mne.io.read_raw(path, preload=False, verbose="error")


def describe(
    raw: Any,
    path: Path,
    epoch_rate: float,
    participant: str | None = None,
    names: Sequence[str] | None = None,
    types: Sequence[str] | None = None,
    electrodes: Path | None = None,
) -> Header:
    """A recording's channels and bad spans. Its sidecars overrule the file itself, where they know more."""
    rate, accounts = float(raw.info["sfreq"]), [Account(str(path))]
    files = [Path(name) for name in raw.filenames if name]

    def account_of(sidecar: Path) -> Account:
        accounts.append(Account(str(sidecar)))
        return accounts[-1]

    channels = sensors.sensor_frame(raw.info, path, raw.n_times / filters.decimation(rate, epoch_rate))
    absent = []
    for table in sidecars(path, "channels.tsv"):
        channels, unrecorded = sensors.with_channel_table(channels, table, account_of(table))
        absent.append(unrecorded)
    if positions := electrodes or best_positions(sidecars(path, "electrodes.tsv")):
        space = "MNI" if electrodes else "unknown"
        channels = sensors.with_electrodes(channels, positions, participant, space, account_of(positions))
    channels = sensors.choose_channels(sensors.with_standard_positions(channels, accounts[0]), path, names, types)
    if pending := _pending_projectors(raw):
        accounts[0].count(len(pending), "projectors applied", [projector["desc"] for projector in pending])
        files += sidecars(path, "channels.tsv")  # its bad channels are kept out of the projection

    spans, cropped = [_annotated_spans(raw)], {}
    for events in sidecars(path, "events.tsv"):
        cropped[events] = _seconds_cropped(raw, path, events, account_of(events))
        spans.append(_listed_spans(events, cropped[events], accounts[-1]))
    bad_spans = np.concatenate(spans)
    accounts[0].count(len(bad_spans), "spans marked bad")
    return Header(
        pd.concat([channels, *absent], ignore_index=True),
        int(raw.n_times),
        rate,
        bad_spans,
        _line_frequency(raw, path),
        tuple(files),
        raw.info["description"] == SIMULATED,
        tuple(accounts),
        cropped,
    )


def _annotated_spans(raw: Any) -> np.ndarray:
    """(span, 2), in seconds from the first stored sample."""
    notes = raw.annotations
    bad = [text.lower().startswith(("bad", "edge")) or bool(re.match(_BAD_EVENT, text)) for text in notes.description]
    starts = notes.onset - raw.first_time
    return np.column_stack([starts, starts + notes.duration])[np.array(bad, bool)]


def _listed_spans(events: Path, cropped: float, account: Account) -> np.ndarray:
    table = read_table(events, lambda names: first_of(["onset"], names), "a column 'onset'")
    if not {"onset", "duration", "trial_type"} <= set(table.columns):
        return np.empty((0, 2))
    table = table[table.trial_type.str.match(_BAD_EVENT).astype(bool)]
    if len(table) and np.isnan(cropped):
        raise unknown_crop(events)
    account.count(len(table), "spans marked bad")
    starts = numbers(table.onset, events) - cropped
    return np.column_stack([starts, starts + np.nan_to_num(numbers(table.duration, events))])


def unknown_crop(events: Path) -> UnshallowError:
    return UnshallowError(
        f"{events} is on the clock of the raw recording. Its derivative is shorter, and does not say what was cut. "
        "Put an events.tsv on the derivative's own clock beside it."
    )


def _seconds_cropped(raw: Any, path: Path, events: Path, account: Account) -> float:
    """How much later `raw` begins than the file that `events` belong to. NaN if that is unknown.

    It may have been cropped in memory, or be a derivative that inherits the raw set's events.
    """
    inherited = "derivatives" in set(path.parts) - set(events.parts)
    if not inherited and not raw.first_time:
        return 0.0
    sources = recordings_beside(events) if inherited else [path]
    source = open_raw(sources[0]) if sources else None
    cropped = raw.first_time - (source.first_time if source else 0.0)
    if source and inherited and path.suffix != ".fif":  # only FIF keeps the number of its first sample
        cropped = 0.0 if abs(source.times[-1] - raw.times[-1]) < 1 else np.nan
    if cropped > 0:
        account.note(f"its times are moved by {cropped:g} s, which were cut from the start of {path.name}")
    return float(cropped)


def _line_frequency(raw: Any, path: Path) -> float | None:
    for kind in ("ieeg", "eeg", "meg"):
        stated = sidecar_fields(path, f"{kind}.json").get("PowerLineFrequency")
        if isinstance(stated, int | float):
            return float(stated)
    return raw.info["line_freq"]


def _pending_projectors(raw: Any) -> list[Any]:
    return [projector for projector in raw.info["projs"] if not projector["active"]]


def _projection(raw: Any) -> np.ndarray | None:
    """The matrix (channel, channel) by which `mne.Epochs` would apply the projectors that are not yet applied."""
    import mne

    if not _pending_projectors(raw):
        return None
    identity = mne.io.RawArray(np.eye(len(raw.ch_names)), raw.info.copy(), verbose="error")
    path = Path(next(iter(raw.filenames), None) or "/")
    channels = sensors.sensor_frame(raw.info, path, 0)
    for table in sidecars(path, "channels.tsv"):
        channels, _ = sensors.with_channel_table(channels, table, Account())
    identity.info["bads"] = channels.channel[channels.left_out != ""].tolist()
    return identity.apply_proj(verbose="error").get_data()


def _read_channels(raw: Any, picks: list[int], projection: np.ndarray | None) -> np.ndarray:
    if projection is None:
        return raw.get_data(picks, verbose="error")
    needed = np.flatnonzero(projection[picks].any(axis=0))
    weights, step = projection[picks][:, needed], _PROJECTED_NUMBERS // len(raw.ch_names)
    samples = np.empty((len(picks), raw.n_times))
    for start in range(0, raw.n_times, step):
        samples[:, start : start + step] = weights @ raw.get_data(needed, start, start + step, verbose="error")
    return samples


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
    picks, projection = [raw.ch_names.index(name) for name in names], _projection(raw)
    size = max(1, memory // (32 * count))
    batches = [slice(start, start + size) for start in range(0, len(picks), size)]
    left_out = [""] * len(picks)

    def read(batch: slice) -> np.ndarray:
        samples = _read_channels(raw, picks[batch], projection)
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
