"""From the tasks' batches to the labelled variables of a result, with each family's tests."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import xarray as xr

from unshallow.encoding.scores import Z_UNIT, CalibratedCurves, Curves, Flips, PaperScores, ShallowFit, UniqueScores
from unshallow.encoding.significance import (
    ALPHA,
    Significance,
    bonferroni_z,
    past_family_threshold,
    significance,
)

_DRAWS = ("channel", "filter_lag", "draw")


def calibrated(
    curves: Mapping[str, Sequence[Curves]],
    flips: Mapping[str, Sequence[Flips]],
    unique: Mapping[str, Sequence[UniqueScores]],
) -> xr.Dataset:
    """Each maps a level to its batches. `flips` is empty without surrogates, and `unique` holds competitors only."""
    levels = []
    for level, batches in curves.items():
        found = _curves(batches)
        tests = Significance.untested(found.sizes["channel"])
        if flips:
            tests = significance(partial(_peaks, flips[level]))
            # What the report says of a level rests on its own activity, wherever that is tested.
            found = found.assign(_by_part(unique.get(level, flips[level]))).assign(z_draws=_draws(flips[level]))
        found = found.assign(_tests(tests, "")).assign(responsive=("channel", tests.p_fwer <= ALPHA))
        levels.append(found.assign(_unique(unique[level], bool(flips))) if level in unique else found)
    if unique:
        tested = next(found for found in levels if "unique" in found)
        names = [name for name in tested if str(name).startswith("unique")]
        absent = {name: xr.full_like(tested[name], no_value(tested[name])) for name in names}
        levels = [found if "unique" in found else found.assign(absent) for found in levels]
    return xr.concat(levels, "level")


def paper(scores: Mapping[str, Sequence[PaperScores]]) -> xr.Dataset:
    levels = []
    for batches in scores.values():
        tests = significance(partial(_fisher_peaks, batches))
        responsive = tests.z_score > bonferroni_z(len(tests.z_score))
        levels.append(_curves(batches).assign(_tests(tests, "")).assign(responsive=("channel", responsive)))
    return xr.concat(levels, "level")


def shallow_fit(full: Sequence[CalibratedCurves], shallow: Sequence[ShallowFit]) -> dict[str, xr.Variable]:
    return {
        "full_r2": xr.Variable("channel", _gathered(full, "tuned_r2")),
        "shallow_r2": xr.Variable("channel", _gathered(shallow, "shallow_r2")),
    }


def no_value(variable: xr.DataArray) -> float:
    """What a variable holds where nothing was tested: NaN, or else False or 0."""
    return np.nan if variable.dtype.kind == "f" else variable.dtype.type(0)


def _gathered(batches: Sequence[object], name: str) -> np.ndarray:
    """One field of all batches. The surrogates' peaks are never all in memory at once."""
    return np.concatenate([getattr(batch, name) for batch in batches])


def _peaks(batches: Sequence[Flips]) -> Iterator[np.ndarray]:
    return (batch.peaks for batch in batches)


def _fisher_peaks(batches: Sequence[PaperScores]) -> Iterator[np.ndarray]:
    return (np.arctanh(batch.peaks.clip(-1 + 1e-6, 1 - 1e-6)) for batch in batches)


def _curves(batches: Sequence[Curves]) -> xr.Dataset:
    penalty = _gathered(batches, "penalty")
    return xr.Dataset(
        {
            "r": (("channel", "lag"), _gathered(batches, "r")),
            "fold_r": (("channel", "fold", "lag"), _gathered(batches, "fold_r")),
            "penalty": (("channel", "fold", "lag")[: penalty.ndim], penalty),
            "evidence": (("channel", "fold"), _gathered(batches, "inner_score")),
        }
    )


def _tests(tests: Significance, prefix: str) -> dict[str, xr.Variable]:
    return {prefix + name: xr.Variable("channel", values) for name, values in vars(tests).items()}


def _draws(batches: Sequence[Flips]) -> xr.Variable:
    return xr.Variable(_DRAWS, _gathered(batches, "draws"), {"z_unit": Z_UNIT})


def _by_part(batches: Sequence[Flips]) -> dict[str, xr.Variable]:
    chosen = past_family_threshold(lambda: _peaks(batches), _gathered(batches, "peaks_without_fold"))
    return {
        "chosen": xr.Variable(("channel", "fold"), chosen),
        "part_z": xr.Variable(("channel", "part"), _gathered(batches, "part_z")),
    }


def _unique(batches: Sequence[UniqueScores], with_surrogates: bool) -> dict[str, xr.Variable]:
    tests = significance(lambda: _peaks(batches))
    found = {
        "unique_gain": xr.Variable("channel", _gathered(batches, "gain")),
        "unique_lag": xr.Variable("channel", _gathered(batches, "lag")),
        "unique_curve": xr.Variable(("channel", "lag"), _gathered(batches, "curve")),
        "unique_fold_curve": xr.Variable(("channel", "fold", "lag"), _gathered(batches, "fold_curve")),
        "unique": xr.Variable("channel", tests.p_fwer <= ALPHA),
    }
    if with_surrogates:
        found["unique_z_draws"] = _draws(batches)
    return found | _tests(tests, "unique_")
