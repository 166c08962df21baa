"""Encoding on arrays."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from scipy.linalg import block_diag

from unshallow.encoding import limits
from unshallow.encoding.calibrated import Scorer
from unshallow.encoding.design import FOLDS, Design, make_design, surrogate_count
from unshallow.encoding.inputs import feature_tensors, response_tensor
from unshallow.encoding.paper import score_paper
from unshallow.encoding.results import assemble, by_fold
from unshallow.encoding.tuning import tune_fold
from unshallow.errors import UnshallowError
from unshallow.numerics.devices import Device, choose_device
from unshallow.progress import stepping
from unshallow.recordings.header import faults
from unshallow.stimulus.timing import drift_terms, onset_bins, onset_counts, trailing_counts


def encode(
    features: Mapping[str, np.ndarray],
    responses: np.ndarray,
    *,
    onsets: Any = None,
    covariates: Any = None,
    runs: Any = None,
    stimulus: Any = None,
    lags: Any = None,
    protocol: str = "calibrated",
    surrogates: int | None = None,
    seed: int = 0,
    gap: float | None = None,
    blocks: int | None = None,
    penalty: float | None = None,
    components: int | None = None,
    unique: bool = True,
    device: Device = "auto",
    memory_gb: float = 8.0,
) -> xr.Dataset:
    """Predict `responses` (event, channel, lag) from each level's features (event, dim), held out, and test it.

    `onsets` are seconds on the stimulus's clock; without them, events are taken to be a second
    apart. `runs` and `stimulus` label each event. `lags` are the responses' times from an onset;
    giving them marks events as words, and adds onset counts and slow drift to `covariates` (event, covariate).
    A channel that is flat or not finite is left out: its results are NaN, and `left_out` says why.

    Returns `r` (level, channel, lag); `p`, `p_fwer`, `z_score` and `responsive` (level, channel);
    `penalty`; and, with two levels or more, each one's `unique_gain` over the others, with its test.
    """
    surrogates = surrogate_count(protocol, surrogates)
    labels: Any = responses.coords if isinstance(responses, xr.DataArray) else {}
    responses, features = _checked(responses, features)
    events, channels, lag_count = responses.shape
    limits.check_size(
        events, channels, lag_count, {level: values.shape[1] for level, values in features.items()}, surrogates
    )
    for name, value in {"penalty": penalty, "components": components, "memory_gb": memory_gb}.items():
        if value is not None and not 0 < value < np.inf:
            raise UnshallowError(f"{name} must be above 0; got {value}.")
    if seed < 0 or (gap is not None and not 0 <= gap < np.inf):
        raise UnshallowError(f"seed and gap must be 0 or more; got {seed} and {gap}.")
    lags = None if lags is None else _numbers("lags", lags, lag_count, "lag")[:, 0]
    design = _design(events, onsets, covariates, runs, stimulus, lags, protocol, gap, blocks)
    lags = np.arange(lag_count) if lags is None else lags

    left_out = np.array(faults(responses.swapaxes(0, 1)))
    if not len(usable := np.flatnonzero(left_out == "")):
        raise UnshallowError("every channel is flat or holds values that are not finite.")
    device, memory = choose_device(device), int(memory_gb * 2**30)
    # A GPU keeps the responses between passes if they fit. For a CPU, a second copy would save little.
    held = 4 * responses.size if device.type != "cpu" and 4 * responses.size <= memory // 2 else 0
    memory -= held
    size = limits.batch_channels(events, lag_count, protocol, memory, device.type)
    batches = np.array_split(usable, -(-len(usable) // size))
    numbers = range(len(batches))

    @lru_cache(maxsize=None if held else 0)
    def read(number: int) -> torch.Tensor:
        batch = batches[number]
        columns = slice(batch[0], batch[-1] + 1) if np.ptp(batch) < len(batch) else batch
        return response_tensor(responses[:, columns], design, device)

    tuned = []
    if protocol == "calibrated":
        tensors = feature_tensors(features, design, components, device, torch.float32)
        groups = limits.tuning_groups([len(batch) for batch in batches], events, lag_count, len(features), memory)
        for group in stepping("Choosing penalties", groups):
            tuned.append(
                [
                    tune_fold(tensors, design, map(read, numbers[group]), fold, unique, penalty, memory)
                    for fold in stepping("Folds", range(FOLDS))
                ]
            )
        del tensors

    def scored(place: int, values: np.ndarray) -> list[dict[str, np.ndarray]]:
        steps = stepping("Channels", numbers)
        if not tuned:
            return [score_paper(values, design, read(n), components, penalty, surrogates, seed) for n in steps]
        scorer = Scorer(values, design, components, surrogates, seed, device, memory // 4)
        chosen = by_fold(tuned, "penalty", place)
        return [scorer.score(read(n), chosen[np.searchsorted(usable, batches[n])]) for n in steps]

    levels = {level: scored(place, features[level]) for place, level in enumerate(stepping("Encoding", list(features)))}
    result = assemble(levels, tuned, lags, seed).assign_coords(channel=usable)
    result = result.reindex(channel=range(channels), fill_value={"responsive": False, "unique": False})
    names = labels["channel"].values if "channel" in labels else np.arange(channels)
    return result.assign_coords(channel=names, left_out=("channel", left_out)).assign_attrs(blocks=design.blocks)


def _checked(responses: Any, features: Mapping[str, Any]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    responses = np.asarray(responses)
    responses = responses[:, :, None] if responses.ndim == 2 else responses
    if responses.ndim != 3 or not responses.size or responses.dtype.kind not in "fiu":
        raise UnshallowError(
            f"responses must be numbers (event, channel, lag); got {responses.dtype} {responses.shape}."
        )
    if not isinstance(features, Mapping) or not features:
        raise UnshallowError("features must map each level's name to an array (event, dim), as in {'syntax': X}.")
    return responses, {
        str(level): _numbers(f"features[{level!r}]", values, len(responses)) for level, values in features.items()
    }


def _numbers(name: str, values: Any, length: int, unit: str = "event") -> np.ndarray:
    array = np.asarray(values)
    try:
        array = array if array.dtype == np.float32 and array.ndim == 2 else array.astype(float, copy=False)
    except (TypeError, ValueError):
        raise UnshallowError(f"{name} must hold numbers.") from None
    if array.ndim not in (1, 2) or len(array) != length:
        raise UnshallowError(f"{name} must have a row for each {unit} ({length}); got shape {array.shape}.")
    array = array[:, None] if array.ndim == 1 else array
    if not (finite := np.isfinite(array).all(1)).all():
        raise UnshallowError(f"{name} is not finite at {unit} {finite.argmin()}.")
    return array


def _codes(name: str, labels: Any, events: int) -> np.ndarray:
    if labels is None:
        return np.zeros(events, int)
    if np.shape(labels) != (events,):
        raise UnshallowError(f"{name} must have a label for each event ({events}); got shape {np.shape(labels)}.")
    return pd.factorize(np.asarray(labels), sort=True, use_na_sentinel=False)[0]


def _design(
    events: int,
    onsets: Any,
    covariates: Any,
    runs: Any,
    stimulus: Any,
    lags: np.ndarray | None,
    protocol: str,
    gap: float | None,
    blocks: int | None,
) -> Design:
    if onsets is None and (lags is not None or runs is not None or stimulus is not None):
        raise UnshallowError("lags, runs and stimulus need onsets: each event's time on the stimulus's clock.")
    onsets = (
        np.arange(events, dtype=float) if onsets is None else _numbers("onsets", onsets, events)[:, 0].astype(float)
    )
    stimulus = _codes("stimulus", stimulus, events)
    # Without runs, each stimulus is taken to be a run of its own.
    runs = stimulus if runs is None else _codes("runs", runs, events)
    columns = [np.empty((events, 0)) if covariates is None else _numbers("covariates", covariates, events)]
    if lags is not None and (protocol == "calibrated" or covariates is None):
        centres = onset_bins(lags, events)
        presentations = list(pd.Series(onsets).groupby([runs, stimulus]).indices.values())
        heard, restore = [onsets[rows] for rows in presentations], np.argsort(np.concatenate(presentations))
        if protocol == "paper":
            columns.append(np.vstack([trailing_counts(own, own, [1.0]) for own in heard])[restore])
        else:
            columns.append(np.vstack([onset_counts(own, own, centres) for own in heard])[restore])
            columns.append(block_diag(*map(drift_terms, heard))[restore])
    if protocol == "calibrated":
        gap = max(10.0 if gap is None else gap, 0.0 if lags is None else np.ptp(lags))
    return make_design(onsets, stimulus, runs, np.hstack(columns).astype(float), gap or 0.0, blocks)
