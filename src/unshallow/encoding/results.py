"""Gathering batches of scores into one labelled result."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import xarray as xr

from unshallow.encoding.design import FOLDS, draw_signs, rivals_among
from unshallow.encoding.significance import ALPHA, bonferroni_z, significance

FORMAT = 1
Arrays = Mapping[str, np.ndarray]
Tuned = Sequence[Arrays]  # what `tune_fold` gave for one group of channels, fold by fold


def joined(batches: Sequence[Arrays]) -> dict[str, np.ndarray]:
    """Batches of channels as one."""
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def by_fold(groups: Sequence[Tuned], name: str, level: int) -> np.ndarray:
    """(channel, fold) of one level's `penalty` or `evidence`."""
    return np.concatenate([np.stack([fold[name][:, level] for fold in folds], axis=1) for folds in groups])


def assemble(levels: Mapping[str, Sequence[Arrays]], tuned: Sequence[Tuned], lags: np.ndarray, seed: int) -> xr.Dataset:
    """Test one family of channels, from each level's batches of scores. The paper's protocol has no `tuned`."""
    dimensions = {
        "r": ["lag"],
        "fold_r": ["fold", "lag"],
        "evidence": ["fold"],
        "penalty": ["fold"] if tuned else ["fold", "lag"],
    }
    surrogates = next(iter(levels.values()))[0]["peaks"].shape[1] - 1
    joint = [_pooled(folds, lags) for folds in tuned if "gain" in folds[0]]
    rivals, parts = rivals_among(levels), []
    for number, (level, batches) in enumerate(levels.items()):
        found = {name: by_fold(tuned, name, number) for name in ("penalty", "evidence") if tuned}
        found |= {name: np.concatenate([batch[name] for batch in batches]) for name in dimensions if name not in found}
        found |= significance(partial(_fisher_peaks, batches))
        found["responsive"] = found["p_fwer"] <= ALPHA if tuned else found["z_score"] > bonferroni_z(len(found["r"]))
        if joint:
            found |= _unique(joint, rivals.index(level) if level in rivals else None, surrogates, seed)
        parts.append(found)
    variables = {
        name: (["level", "channel", *dimensions.get(name, [])], np.stack([part[name] for part in parts]))
        for name in parts[0]
    }
    for name in ("joint_r", "full_r2", "shallow_r2"):
        if joint and name in joint[0]:
            variables[name] = ["channel"], np.concatenate([group[name] for group in joint])
    described = {
        "format": FORMAT,
        "protocol": "calibrated" if tuned else "paper",
        "surrogates": surrogates,
        "seed": seed,
    }
    return xr.Dataset(variables, {"level": list(levels), "lag": lags, "fold": range(FOLDS)}, described)


def _fisher_peaks(batches: Sequence[Arrays]) -> Iterator[np.ndarray]:
    return (np.arctanh(batch["peaks"].clip(-1 + 1e-6, 1 - 1e-6)) for batch in batches)


def _pooled(folds: Tuned, lags: np.ndarray) -> dict[str, np.ndarray]:
    """The folds' joint models together. `gain` is (channel, level, block)."""
    total = {name: sum((fold[name] for fold in folds[1:]), folds[0][name]) for name in folds[0]}
    product, predicted, observed = total["joint_sums"].T
    # A reduced model that does worse than none would flatter the level, so the better of the two is the baseline.
    baseline = total["gain"].sum(-1, keepdims=True).argmin(-2, keepdims=True)
    middle = np.ma.median(np.ma.masked_invalid([fold["gain_lag"] for fold in folds]), axis=0).filled(np.nan)
    scores = {
        "joint_r": product / np.sqrt(predicted * observed).clip(1e-12),
        "gain": np.take_along_axis(total["gain"], baseline, -2)[..., 0, :] / total["gain_total"].clip(1e-12)[..., None],
        "lag": np.where(np.isnan(middle), np.nan, np.interp(middle, np.arange(len(lags)), lags)),
    }
    if "shallow_errors" in total:
        explained = 1 - total["shallow_errors"][:, 1:] / total["shallow_errors"][:, :1].clip(1e-12)
        scores |= {"full_r2": explained[:, 0], "shallow_r2": explained[:, 1]}
    return scores


def _unique(joint: Sequence[Arrays], rival: int | None, surrogates: int, seed: int) -> dict[str, np.ndarray]:
    """One level's gain, tested by flipping the sign of each block's share."""
    if rival is None:
        unknown = np.full(sum(len(group["gain"]) for group in joint), np.nan)
        return dict.fromkeys(["unique_gain", "unique_lag", "unique_p", "unique_p_fwer"], unknown) | {
            "unique": unknown > 0
        }

    def draws() -> Iterator[np.ndarray]:
        for gain in (group["gain"][:, rival] for group in joint):
            signs = draw_signs(gain.shape[1], surrogates, seed).T
            yield from (gain[start : start + 4096] @ signs for start in range(0, len(gain), 4096))

    tests = significance(draws)
    return {
        "unique_gain": np.concatenate([group["gain"][:, rival].sum(1) for group in joint]),
        "unique_lag": np.concatenate([group["lag"][:, rival] for group in joint]),
        "unique_p": tests["p"],
        "unique_p_fwer": tests["p_fwer"],
        "unique": tests["p_fwer"] <= ALPHA,
    }
