"""Gathering batches of scores into one labelled result."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from unshallow.encoding.design import FOLDS, Design, draw_signs, rivals_among
from unshallow.encoding.significance import ALPHA, bonferroni_z, significance

FORMAT = 1
Arrays = Mapping[str, np.ndarray]


def joined(batches: Sequence[Arrays]) -> dict[str, np.ndarray]:
    """Batches of channels as one."""
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def level_scores(scores: Arrays, folds: Sequence[Arrays], level: int) -> dict[str, np.ndarray]:
    """Calibrated scores with the folds' choices beside them, as the paper's protocol gives them."""
    return {**scores, **{name: by_fold(folds, name, level) for name in ("penalty", "evidence")}}


def by_fold(folds: Sequence[Arrays], name: str, level: int) -> np.ndarray:
    return np.stack([fold[name][:, level] for fold in folds], axis=1)


def joint_scores(
    folds: Sequence[Arrays], design: Design, lags: np.ndarray, surrogates: int, seed: int
) -> dict[str, np.ndarray]:
    """Pool the folds' joint models. A surrogate flips the sign of each block's gain."""
    if "gain" not in folds[0]:
        return {}
    total = {name: np.sum([fold[name] for fold in folds], axis=0) for name in folds[0]}
    product, predicted, observed = total["joint_sums"].T
    # A reduced model that does worse than none would flatter the level, so the better of the two is the baseline.
    baseline = total["gain"].sum(-1, keepdims=True).argmin(-2, keepdims=True)
    gain = np.take_along_axis(total["gain"], baseline, -2)[..., 0, :] / total["gain_total"].clip(1e-12)[..., None]
    chosen = np.ma.masked_invalid([fold["gain_lag"] for fold in folds])
    middle = np.ma.median(chosen, axis=0).filled(np.nan)
    scores = {
        "joint_r": product / np.sqrt(predicted * observed).clip(1e-12),
        "gains": gain @ draw_signs(design.blocks, surrogates, seed).T.astype(np.float32),
        "unique_lag": np.where(np.isnan(middle), np.nan, np.interp(middle, np.arange(len(lags)), lags)),
    }
    if "shallow_errors" in total:
        explained = 1 - total["shallow_errors"][:, 1:] / total["shallow_errors"][:, :1].clip(1e-12)
        scores |= {"full_r2": explained[:, 0], "shallow_r2": explained[:, 1]}
    return scores


def assemble(levels: Mapping[str, Arrays], joint: Arrays, lags: np.ndarray, protocol: str, seed: int) -> xr.Dataset:
    """Test one family of channels, level by level."""
    dimensions = {"r": ["lag"], "fold_r": ["fold", "lag"], "evidence": ["fold"]}
    dimensions["penalty"] = ["fold", "lag"] if protocol == "paper" else ["fold"]
    rivals = rivals_among(levels) if joint else []
    parts = []
    for level, scores in levels.items():
        tests = significance(np.arctanh(scores["peaks"].clip(-1 + 1e-6, 1 - 1e-6)))
        threshold = bonferroni_z(len(scores["r"]))
        tests["responsive"] = tests["z_score"] > threshold if protocol == "paper" else tests["p_fwer"] <= ALPHA
        if joint:
            tests |= _unique(joint, rivals.index(level) if level in rivals else None)
        parts.append({name: scores[name] for name in dimensions} | tests)
    variables = {
        name: (["level", "channel", *dimensions.get(name, [])], np.stack([part[name] for part in parts]))
        for name in parts[0]
    }
    variables |= {name: (["channel"], joint[name]) for name in ("joint_r", "full_r2", "shallow_r2") if name in joint}
    described = {"format": FORMAT, "protocol": protocol, "surrogates": scores["peaks"].shape[1] - 1, "seed": seed}
    return xr.Dataset(variables, {"level": list(levels), "lag": lags, "fold": range(FOLDS)}, described)


def _unique(joint: Arrays, rival: int | None) -> dict[str, np.ndarray]:
    if rival is None:
        names = ("unique_gain", "unique_lag", "unique_p", "unique_p_fwer")
        return dict.fromkeys(names, np.full(len(joint["gains"]), np.nan)) | {
            "unique": np.zeros(len(joint["gains"]), bool)
        }
    gains = joint["gains"][:, rival]
    tests = significance(gains)
    return {
        "unique_gain": gains[:, 0],
        "unique_lag": joint["unique_lag"][:, rival],
        "unique_p": tests["p"],
        "unique_p_fwer": tests["p_fwer"],
        "unique": tests["p_fwer"] <= ALPHA,
    }
