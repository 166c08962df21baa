"""Two runs side by side."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import xarray as xr

from unshallow.analysis.conclusions import agreement, compare_claims
from unshallow.analysis.paired import paired_tables
from unshallow.errors import UnshallowError
from unshallow.results import Results


@dataclass(frozen=True)
class Comparison:
    """What `compare` gives. A difference is the second run's held-out r less the first's."""

    levels: pd.DataFrame
    channels: pd.DataFrame
    claims: pd.DataFrame
    agreement: pd.DataFrame
    not_paired: str = ""  # why `levels` and `channels` are empty, if they are


def compare(first: Results | xr.Dataset | str | Path, second: Results | xr.Dataset | str | Path) -> Comparison:
    """Test whether two runs on the same recordings, such as two models, predict them equally well.

    Parameters
    ----------
    first, second : Results, xarray.Dataset, str or pathlib.Path
        Results, what `encode` returned, or a run's output folder. Levels and channels are matched by name.

    Returns
    -------
    Comparison
        Four tables. `levels` has each level's `first_r`, `second_r` and their `difference` across people, with its
        95% interval (`low`, `high`) and `p`. `channels` has the same for each channel, with `p_fdr`. `claims` says
        which conclusions hold in both runs, and `agreement` counts the responsive channels that they share.
        Where r cannot be paired, the first two are empty and `not_paired` says why.

    Examples
    --------
    >>> us.compare("results-small", "results-large").levels
    """
    ours, theirs = results_of(first), results_of(second)
    claims = compare_claims(ours.tables, theirs.tables)
    shared = agreement(ours.tables["channels"], theirs.tables["channels"])
    if ours.dataset.protocol != theirs.dataset.protocol:
        reason = "The two protocols define r differently."
        return Comparison(pd.DataFrame(), pd.DataFrame(), claims, shared, reason)
    levels, channels = paired_tables(ours.dataset, theirs.dataset)
    return Comparison(
        levels, channels, claims, shared, "" if len(levels) else "The runs share no level in any channel."
    )


def results_of(run: Results | xr.Dataset | str | Path) -> Results:
    if isinstance(run, xr.Dataset):
        return Results(run)
    results = run if isinstance(run, Results) else Results.load(run)
    if not results.has_encoding:
        raise UnshallowError(f"{run} is not the output folder of a run that reached the encode stage.")
    return results
