"""Gathering the folds' choices: each level's penalties, and the joint model's gains."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import xarray as xr

from unshallow.encoding.design import draw_signs
from unshallow.encoding.options import Options
from unshallow.encoding.significance import ALPHA, significance

Arrays = Mapping[str, np.ndarray]
Choices = Sequence[Arrays]  # what `tune_fold` gave for one group of channels, fold by fold


def by_fold(groups: Sequence[Choices], name: str) -> np.ndarray:
    """(level, channel, fold) of `penalty` or `evidence`."""
    return np.concatenate([np.stack([fold[name].T for fold in folds], axis=-1) for folds in groups], axis=1)


def joint_variables(
    groups: Sequence[Choices], levels: Sequence[str], competitors: Sequence[str], lags: np.ndarray, options: Options
) -> dict[str, xr.Variable]:
    joint = [_pooled(folds, lags) for folds in groups]
    by_level = [
        _unique(joint, competitors.index(level) if level in competitors else None, options.surrogates, options.seed)
        for level in levels
    ]
    variables = {
        name: xr.Variable(("level", "channel"), np.stack([level[name] for level in by_level])) for name in by_level[0]
    }
    for name in ("joint_r", "full_r2", "shallow_r2"):
        if name in joint[0]:
            variables[name] = xr.Variable("channel", np.concatenate([group[name] for group in joint]))
    return variables


def _pooled(folds: Choices, lags: np.ndarray) -> dict[str, np.ndarray]:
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
        "unique_p": tests.p,
        "unique_p_fwer": tests.p_fwer,
        "unique": tests.p_fwer <= ALPHA,
    }
