"""Paired differences in held-out r between two encodings of the same channels.

The folds share most of their training data, so their differences vary less than independent ones would. Following
Nadeau and Bengio (2003), the variance of their mean is taken as `s^2 (1 / folds + 1 / (folds - 1))`.
"""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from unshallow.analysis.channels import is_mean


@dataclass(frozen=True)
class Estimate:
    """A mean, its 95% interval, and its two-sided p against zero."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p: np.ndarray

    @classmethod
    def by_t(cls, mean: np.ndarray, variance: np.ndarray, freedom: float) -> "Estimate":
        error = np.sqrt(variance)
        reach = stats.t.ppf(0.975, freedom) * error
        return cls(mean, mean - reach, mean + reach, 2 * stats.t.sf(np.abs(mean) / np.maximum(error, 1e-12), freedom))


def at_best_of_other_folds(fold_r: np.ndarray) -> np.ndarray:
    """(channel, fold) from (channel, fold, choice): each fold's r at the choice that does best in the others."""
    in_other_folds = fold_r.sum(1, keepdims=True) - fold_r
    return np.take_along_axis(fold_r, in_other_folds.argmax(-1, keepdims=True), -1)[..., 0]


def _variance_over_folds(differences: np.ndarray) -> np.ndarray:
    folds = differences.shape[-1]
    return differences.var(-1, ddof=1) * (1 / folds + 1 / (folds - 1))


def over_folds(differences: np.ndarray) -> Estimate:
    """For differences (..., fold)."""
    return Estimate.by_t(differences.mean(-1), _variance_over_folds(differences), differences.shape[-1] - 1)


def over_people_and_folds(differences: np.ndarray) -> Estimate:
    """For differences (person, fold), with both as random effects.

    Everyone heard the same story, so a model's luck with that story is shared. A test over people alone would call
    that luck a difference.
    """
    people, folds = differences.shape
    by_fold, by_person = differences.mean(0), differences.mean(1)
    if people == 1:
        return over_folds(by_fold)
    interaction = differences - by_fold - by_person[:, None] + differences.mean()
    noise = np.square(interaction).sum() / ((people - 1) * (folds - 1))
    of_story = _variance_over_folds(by_fold)  # holds the noise too
    of_people = max(by_person.var(ddof=1) - noise / folds, 0) / people
    variance = of_story + of_people
    # Satterthwaite's degrees of freedom.
    spread = of_story**2 / (folds - 1) + of_people**2 / (people - 1)
    return Estimate.by_t(differences.mean(), variance, variance**2 / spread if spread else folds - 1)


def paired_tables(first: xr.Dataset, second: xr.Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By level, and by channel: the second's r less the first's, on the levels and channels that both have."""
    ours, theirs = _usable_channels(first), _usable_channels(second)
    shared = ours.merge(theirs.drop(columns="is_mean"), on=["participant", "channel"], suffixes=("_first", "_second"))
    levels = [level for level in first.level.values if level in second.level.values]
    if not len(shared) or not levels:
        return pd.DataFrame(), pd.DataFrame()
    by_level, by_channel = [], []
    for level in levels:
        before = _fold_scores(first, level, shared.place_first.to_numpy())
        after = _fold_scores(second, level, shared.place_second.to_numpy())
        table = shared[["participant", "channel"]].assign(level=level, first_r=before.mean(1), second_r=after.mean(1))
        table = table.assign(**asdict(over_folds(after - before)), p_fdr=np.nan)
        for of_mean, family in shared.groupby("is_mean"):
            rows, people = family.index, family.participant.to_numpy()
            table.loc[rows, "p_fdr"] = stats.false_discovery_control(table.p[rows])
            summary = _across_people(before[rows], after[rows], people)
            by_level.append({"level": level, "of": "mean" if of_mean else "people", **summary})
        by_channel.append(table)
    names = {"estimate": "difference"}
    return pd.DataFrame(by_level).rename(columns=names), pd.concat(by_channel, ignore_index=True).rename(columns=names)


def _across_people(before: np.ndarray, after: np.ndarray, people: np.ndarray) -> dict[str, float]:
    """Each person counts once, with the mean of their channels."""
    first, second = (pd.DataFrame(scores).groupby(people).mean().to_numpy() for scores in (before, after))
    tested = {name: float(value) for name, value in asdict(over_people_and_folds(second - first)).items()}
    return {"people": len(first), "channels": len(people), "first_r": first.mean(), "second_r": second.mean(), **tested}


def _usable_channels(result: xr.Dataset) -> pd.DataFrame:
    channels = pd.DataFrame({"participant": result.participant.values, "channel": result["name"].values})
    channels["is_mean"] = is_mean(result)
    channels["place"] = range(len(channels))
    return channels[result.r.notnull().all(["level", "lag"]).values]


def _fold_scores(result: xr.Dataset, level: str, places: np.ndarray) -> np.ndarray:
    """(channel, fold), each at the lag that the other folds choose, so that no peak is chosen by its own noise."""
    fold_r = result.fold_r.sel(level=level).transpose("channel", "fold", "lag").values
    return at_best_of_other_folds(fold_r[places].astype(float))
