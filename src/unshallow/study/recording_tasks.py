"""What workers do with recordings. Heavy imports wait until a task really runs."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from unshallow.encoding.design import Design
from unshallow.engine.store import Record
from unshallow.engine.tasks import Input, Machine, Shared, digest
from unshallow.errors import blaming
from unshallow.io.matrices import read_features
from unshallow.recordings import electrophysiology, fmri
from unshallow.recordings.epochs import cut_epochs
from unshallow.recordings.header import faults
from unshallow.recordings.per_word import read_responses

# A batch of channels is a list of members (one person, or several to average), each a list of runs.
# A run gives its prepared `signal`, the `rows` of that to use (-1 where it lacks a channel), and
# `at`: its events' times, or their places in the signal.
Batch = list[list[dict[str, Any]]]
# A level's features: for each run, a record and the name of the word vectors in it.
Vectors = list[tuple[Record, str]]

_kept: dict[str, Any] = {}


def prepare_signals(
    machine: Machine,
    files: list[Input],
    names: list[str],
    bad_spans: np.ndarray,
    rate: float,
    band: tuple[float, float] | None,
    line_frequency: float | None,
    rereference: bool,
) -> dict[str, Any]:
    """Reading and filtering recordings."""
    raw = electrophysiology.open_raw(files[0].path)
    with blaming(files[0].path):
        return electrophysiology.read_signals(
            raw, names, bad_spans, rate, band, line_frequency, rereference, machine.memory // 2
        )


def prepare_series(
    machine: Machine, file: Input, names: list[str] | None, mask: Input | None, atlas: Input | None
) -> dict[str, Any]:
    """Reading fMRI series."""
    series = fmri.read_series(file.path, names, mask.path if mask else None, atlas.path if atlas else None)
    return {"signal": series, "left_out": faults(series)}


def prepare_responses(
    machine: Machine,
    file: Input,
    words: list[str],
    names: list[str] | None,
    types: list[str] | None,
    events: np.ndarray,
) -> dict[str, Any]:
    """Reading responses to words."""
    values = read_responses(file.path, words, names, types)[0].swapaxes(0, 1)
    return {"signal": values, "left_out": faults(values[:, events])}


def own_features(machine: Machine, file: Input, words: int) -> dict[str, Any]:
    """Reading your features."""
    return {"values": np.array(read_features(file.path, words), float)}


def _member(runs: list[dict[str, Any]], lags: np.ndarray) -> list[np.ndarray]:
    parts = []
    for run in runs:
        record, present = run["signal"], run["rows"] >= 0
        signal = record.rows("signal", run["rows"].clip(run["rows"][present].min()))
        if "rate" in record:
            parts.append(cut_epochs(signal, record["rate"], run["at"].value, lags))
        else:
            parts.append(np.atleast_3d(signal[:, run["at"].value].swapaxes(0, 1)))
        parts[-1][:, ~present] = 0
    return parts


def _standard(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(0, dtype=float)
    return np.divide(values, spread := values.std(0), out=values, where=spread > 0)


def read_batch(batch: Batch, lags: np.ndarray) -> np.ndarray:
    """(event, channel, lag). Several members are standardised run by run, and summed."""
    if len(batch) == 1:
        parts = _member(batch[0], lags)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    return np.asarray(sum(np.concatenate([_standard(part) for part in _member(runs, lags)]) for runs in batch))


def _features(vectors: Vectors, carriers: Shared, shifted: bool) -> np.ndarray:
    values = (record[name] for record, name in vectors)
    moved = (np.roll(words, len(words) // 2, axis=0) if shifted else words for words in values)
    return np.concatenate([carrier(words) for carrier, words in zip(carriers.value, moved, strict=True)])


def _keep(identity: Any, make: Callable[[], Any]) -> Any:
    """Consecutive tasks mostly share a level and a design, so the last thing derived from them is kept."""
    if (key := digest(identity)) not in _kept:
        _kept.clear()
        _kept[key] = make()
    return _kept[key]


def forget() -> None:
    _kept.clear()


def choose_penalties(
    machine: Machine,
    features: dict[str, Vectors],
    carriers: Shared,
    shifted: bool,
    design: Shared,
    batches: list[Batch],
    lags: np.ndarray,
    fold: int,
    unique: bool,
    penalty: float | None,
    components: int | None,
) -> dict[str, Any]:
    """Choosing penalties."""
    import torch

    from unshallow.encoding.inputs import feature_tensors
    from unshallow.encoding.tuning import tune_fold
    from unshallow.numerics.devices import choose_device

    def tensors() -> Any:
        arrays = {level: _features(vectors, carriers, shifted) for level, vectors in features.items()}
        return feature_tensors(arrays, design.value, components, choose_device(machine.device), torch.float32)

    kept = _keep([features, carriers, shifted, design, components, machine.device], tensors)
    pieces = _pieces(batches, lags, design.value, machine)
    return tune_fold(kept, design.value, pieces, fold, unique, penalty, machine.memory)


def _pieces(
    batches: list[Batch], lags: np.ndarray, design: Design, machine: Machine, protocol: str = "calibrated"
) -> Iterator[Any]:
    """The batches' responses as tensors, cut finer if the memory budget needs it."""
    from unshallow.encoding.inputs import response_tensor
    from unshallow.encoding.limits import batch_channels
    from unshallow.numerics.devices import choose_device

    device = choose_device(machine.device)
    size = batch_channels(len(design.order), len(lags), protocol, machine.memory, device.type)
    for batch in batches:
        for start in range(0, len(batch[0][0]["rows"]), size):
            members = [[run | {"rows": run["rows"][start : start + size]} for run in runs] for runs in batch]
            present = [runs for runs in members if (runs[0]["rows"] >= 0).any()]
            yield response_tensor(read_batch(present, lags), design, device)


def score_channels(
    machine: Machine,
    features: Vectors,
    carriers: Shared,
    shifted: bool,
    design: Shared,
    batch: Batch,
    lags: np.ndarray,
    penalties: np.ndarray,
    components: int | None,
    surrogates: int,
    seed: int,
) -> dict[str, Any]:
    """Scoring channels and surrogates."""
    from unshallow.encoding.calibrated import Scorer
    from unshallow.encoding.results import joined
    from unshallow.numerics.devices import choose_device

    options = (components, surrogates, seed)
    scorer = _keep(
        [features, carriers, shifted, design, options, machine.device],
        lambda: Scorer(
            _features(features, carriers, shifted),
            design.value,
            *options,
            choose_device(machine.device),
            machine.memory // 4,
        ),
    )
    parts, start = [], 0
    for piece in _pieces([batch], lags, design.value, machine):
        parts.append(scorer.score(piece, penalties[start : (start := start + piece.shape[1])]))
    return joined(parts)


def shuffle_channels(
    machine: Machine,
    features: Vectors,
    carriers: Shared,
    shifted: bool,
    design: Shared,
    batch: Batch,
    lags: np.ndarray,
    penalty: float | None,
    components: int | None,
    surrogates: int,
    seed: int,
) -> dict[str, Any]:
    """Scoring channels and shuffles."""
    from unshallow.encoding.paper import score_paper
    from unshallow.encoding.results import joined

    values, pieces = _features(features, carriers, shifted), _pieces([batch], lags, design.value, machine, "paper")
    return joined([score_paper(values, design.value, piece, components, penalty, surrogates, seed) for piece in pieces])


def reliability(machine: Machine, batch: Batch, lags: np.ndarray, nuisance: Shared) -> dict[str, Any]:
    """Measuring the noise ceiling.

    The mean correlation between two members' responses beyond the covariates, and how many members have each channel.
    """
    from scipy.linalg import orth

    basis, total, members = orth(nuisance.value, rcond=1e-7), 0.0, 0
    for runs in batch:
        values = np.concatenate([_standard(part) for part in _member(runs, lags)])
        values = _standard(values - np.tensordot(basis, np.tensordot(basis, values, (0, 0)), 1))
        total, members = total + values, members + (runs[0]["rows"] >= 0)
    count = np.asarray(members, float)[:, None]
    pairs = np.where(count > 1, count * (count - 1), np.nan)
    return {"correlation": (np.square(total).mean(0) - count) / pairs, "members": count[:, 0]}
