"""A study's noise ceilings: from a person's repeats of a story, or else from channels that people share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from unshallow.analysis.ceiling import ceiling_of_mean, ceiling_of_one, mean_correlation
from unshallow.encoding.protocols import Calibrated
from unshallow.encoding.responses import ABSENT, StoredResponses, standardised_runs
from unshallow.engine.executor import Executor
from unshallow.engine.tasks import Machine, Shared, Task
from unshallow.study.designs import design_of, presentations_of
from unshallow.study.participants import MEAN, Participant, mean_of, repeats_of
from unshallow.study.study import Study


@dataclass(frozen=True)
class Reliability:
    correlation: np.ndarray  # (channel, lag)
    members: np.ndarray  # (channel,): how many have it


def reliability(machine: Machine, batch: StoredResponses, nuisance: Shared[np.ndarray]) -> Reliability:
    """Measuring the noise ceiling."""
    counts = np.sum([runs[0].rows != ABSENT for runs in batch.members], axis=0)
    presentations = (standardised_runs(runs, slice(None)) for runs in batch.members)
    return Reliability(mean_correlation(presentations, nuisance.value, counts), counts)


def noise_ceilings(study: Study, executor: Executor, people: Sequence[Participant]) -> xr.Dataset | None:
    """`ceiling` (channel, lag) and `ceiling_from` for the channels that have one, and for the mean's."""
    parts, mean = [], mean_of(study, people)
    shared = _measure(study, executor, mean) if mean else None
    for person in people:
        if repeats := repeats_of(study, person):
            ceiling = ceiling_of_one(_measure(study, executor, repeats).correlation)
            parts.append(_labelled(person.name, person.channel_names, ceiling, "repeats"))
        elif mean and shared:
            parts.append(_labelled(person.name, mean.channel_names, ceiling_of_one(shared.correlation), "other people"))
    if mean and shared and study.settings.encoding.average:
        ceiling = ceiling_of_mean(shared.correlation, shared.members)
        parts.append(_labelled(MEAN, mean.channel_names, ceiling, "other people"))
    return xr.concat(parts, "channel").assign_coords(lag=study.lags) if parts else None


def _measure(study: Study, executor: Executor, group: Participant) -> Reliability:
    presentations = presentations_of(group, study.feature_sources, executor)
    design = design_of(study, presentations, group.runs[0].recording)
    nuisance = Shared(design.nuisance[np.argsort(design.order)])
    batches = group.batches(Calibrated().task_channels(len(design.order), len(study.lags)))
    found = list(executor.results_as(Reliability, [Task(reliability, batch=b, nuisance=nuisance) for b in batches]))
    correlation = np.concatenate([batch.correlation for batch in found])
    return Reliability(correlation, np.concatenate([batch.members for batch in found]))


def _labelled(person: str, names: Sequence[str], ceiling: np.ndarray, basis: str) -> xr.Dataset:
    variables = {
        "ceiling": (("channel", "lag"), ceiling),
        "ceiling_from": ("channel", np.full(len(names), basis, object)),
    }
    return xr.Dataset(variables, {"channel": [f"{person}/{name}" for name in names]})
