"""The probe stage as a study has it: from probe sets or pins to each level's layer."""

from dataclasses import dataclass, field

import pandas as pd

from unshallow.engine.executor import Executor
from unshallow.engine.tasks import Task
from unshallow.probing.saturation import hierarchy_faults
from unshallow.study.cross_probing import CrossProbing
from unshallow.study.probe_stage import ProbePlan, plan_probes, run_probes
from unshallow.study.study import Study

PROBE_TABLES = ("saturation", "saturation_by_epsilon", "probe_curves", "probe_tasks", "probe_sets")


@dataclass(frozen=True)
class Hierarchy:
    """`layers` is empty without a model, and where the probes found no hierarchy and none is pinned."""

    layers: dict[str, int] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # why the probes show no hierarchy
    plan: ProbePlan | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    contrasts: list[Task] = field(default_factory=list)  # give the probe directions that the maps erase


def locate_levels(study: Study, executor: Executor) -> Hierarchy:
    """Run the probes, if there are any. Pinned layers win over the ones that they find."""
    settings = study.settings
    if not study.source:
        return Hierarchy()
    plan, tables, found = None, {}, {}
    if study.probe_sets:
        plan = plan_probes(executor, study.probe_sets, settings.probing, settings.seed)
        tables = run_probes(executor, plan, study.source, settings.probing, settings.seed)
        tables["probe_sets"] = plan.overview
        found = dict(zip(tables["saturation"].level, tables["saturation"].layer, strict=True))
    faults = hierarchy_faults(found)
    if faults and not settings.layers:
        return Hierarchy({}, faults, plan, tables)
    layers = {"lexicon": 0} | {level: int(layer) for level, layer in (settings.layers or found).items()}
    contrasts = CrossProbing(settings, plan, study.source, layers).contrasts() if plan else []
    return Hierarchy(layers, faults, plan, tables, contrasts)
