"""The rounds of an encoding. `encode` runs them in memory, and a study through its store."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import xarray as xr

from unshallow.encoding.design import FOLDS
from unshallow.encoding.groups import ChannelGroup
from unshallow.encoding.options import Options
from unshallow.encoding.protocols import Protocol
from unshallow.encoding.scores import Scores
from unshallow.encoding.significance import significance
from unshallow.engine.runners import Runner

FORMAT = 1


def run_rounds(
    groups: Sequence[ChannelGroup], protocol: Protocol, options: Options, runner: Runner, memory: int
) -> xr.Dataset:
    """Choose penalties, score every batch, and test. The groups' channels, in turn, are one family for each level.

    `memory` is the bytes within which channels have their penalties chosen together.
    """
    groups = [part for group in groups for part in group.cut_to_fit(memory)]
    levels = list(groups[0].levels)
    choices = protocol.choose(groups, options, runner)

    # Level by level, so that consecutive tasks share a level's operators.
    tasks = [
        task
        for level in levels
        for group, chosen in zip(groups, choices, strict=True)
        for task in protocol.score_tasks(group, level, chosen, options)
    ]
    scored = runner.results_as(protocol.scores_type, tasks)
    batches = len(tasks) // len(levels)
    scores = {level: scored[place * batches : (place + 1) * batches] for place, level in enumerate(levels)}

    result = xr.concat([_tested(scores[level], protocol) for level in levels], "level")
    result = result.assign(protocol.own_variables(groups[0], choices, scores, options))
    return result.assign_coords(level=levels, lag=groups[0].lags, fold=range(FOLDS)).assign_attrs(
        format=FORMAT,
        protocol=protocol.name,
        surrogates=options.surrogates,
        seed=options.seed,
        blocks=groups[0].design.value.blocks,
    )


def _tested(batches: Sequence[Scores], protocol: Protocol) -> xr.Dataset:
    """One level's scores, with the test of each channel's peak."""
    tests = significance(partial(_fisher_peaks, batches))
    curves = [(batch.r, batch.fold_r) for batch in batches]
    return xr.Dataset(
        {
            "r": (("channel", "lag"), np.concatenate([r for r, _ in curves])),
            "fold_r": (("channel", "fold", "lag"), np.concatenate([fold_r for _, fold_r in curves])),
            "z_score": ("channel", tests.z_score),
            "p": ("channel", tests.p),
            "p_fwer": ("channel", tests.p_fwer),
            "responsive": ("channel", protocol.responsive(tests)),
        }
    )


def _fisher_peaks(batches: Sequence[Scores]) -> Iterator[np.ndarray]:
    for batch in batches:
        yield np.arctanh(batch.peaks.clip(-1 + 1e-6, 1 - 1e-6))
