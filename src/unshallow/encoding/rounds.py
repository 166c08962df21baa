"""The rounds of an encoding. `encode` runs them in memory, and a study through its store."""

from collections.abc import Sequence

import xarray as xr

from unshallow.encoding.design import FOLDS
from unshallow.encoding.groups import ChannelGroup
from unshallow.encoding.options import Options
from unshallow.encoding.protocols import Protocol
from unshallow.encoding.totals import total_scores
from unshallow.engine.runners import Runner

FORMAT = 2


def run_rounds(
    groups: Sequence[ChannelGroup], protocol: Protocol, options: Options, runner: Runner, totals: bool = True
) -> xr.Dataset:
    """Score every batch, and test. The groups' channels, in turn, are one family for each level."""
    result = protocol.run(groups, options, runner)
    if totals:
        result = result.assign(total_scores(groups, result, options, runner))
    return result.assign_coords(level=list(groups[0].levels), lag=groups[0].lags, fold=range(FOLDS)).assign_attrs(
        format=FORMAT,
        protocol=protocol.name,
        surrogates=options.surrogates,
        seed=options.seed,
        blocks=groups[0].design.value.blocks,
    )
