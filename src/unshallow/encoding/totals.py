"""The numbers that papers report: the covariates' own held-out r, the r with a level added, and the gain in R²."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import xarray as xr

from unshallow.encoding import limits
from unshallow.encoding.design import Design
from unshallow.encoding.groups import ChannelGroup, LevelFeatures
from unshallow.encoding.options import Options
from unshallow.encoding.responses import Responses
from unshallow.encoding.scores import ByChannel
from unshallow.encoding.tasks import memory_of
from unshallow.engine.runners import Runner
from unshallow.engine.tasks import Machine, Shared, Task


@dataclass(frozen=True)
class Totals(ByChannel):
    """Each is (channel,), at the lag of the level's highest r."""

    baseline_r: np.ndarray
    total_r: np.ndarray
    r2_gain: np.ndarray


def total_scores(
    groups: Sequence[ChannelGroup], result: xr.Dataset, options: Options, runner: Runner
) -> dict[str, xr.Variable]:
    """Variables (level, channel) for `result`, whose lags and penalties they use."""
    peaks = result.r.argmax("lag")
    penalties = result.penalty.isel(lag=peaks, missing_dims="ignore").transpose("level", "channel", "fold").values
    peak_lags = peaks.transpose("level", "channel").values
    tasks = []
    for place, level in enumerate(groups[0].levels):
        start = 0
        for group in groups:
            for batch in group.batches:
                own = slice(start, start + batch.channels)
                chosen = {"peak_lags": peak_lags[place, own], "penalties": penalties[place, own]}
                fitted = {"design": group.design, "features": group.levels[level], "components": options.components}
                tasks.append(Task(score_totals, batch=batch, lags=len(group.lags), **fitted, **chosen))
                start = own.stop
    totals = Totals.joined(list(runner.results_as(Totals, tasks)))
    return {
        field.name: xr.Variable(("level", "channel"), getattr(totals, field.name).reshape(peak_lags.shape))
        for field in fields(Totals)
    }


def score_totals(
    machine: Machine,
    design: Shared[Design],
    features: LevelFeatures,
    components: int | None,
    batch: Responses,
    lags: int,
    peak_lags: np.ndarray,
    penalties: np.ndarray,
) -> Totals:
    """Scoring the baseline and the total."""
    from unshallow.encoding.total_models import TotalModels
    from unshallow.numerics.devices import choose_device

    device = choose_device(machine.device)
    models = machine.keeper.get(
        ["totals", features, design, components, machine.device],
        lambda: TotalModels(features.load(), design.value, components, device, memory_of(machine) // 4),
    )
    size = limits.channels_at_speed(len(design.value.order), lags, memory_of(machine), device.type)
    responses = batch.tensor_at(peak_lags[:, None], design.value, device, size)[..., 0]
    return Totals(*models.score(responses, penalties))
