"""The disentangle stage: from layers to fitted maps and their checks."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unshallow.engine.executor import Executor
from unshallow.residuals.maps import Maps
from unshallow.study.embed_stage import Embedder
from unshallow.study.layers_stage import Hierarchy
from unshallow.study.probe_stage import cross_probing
from unshallow.study.study import Study

MAP_TABLES = ("maps", "separation", "cross_probing")


@dataclass(frozen=True)
class Disentangled:
    maps: Maps
    tables: dict[str, pd.DataFrame]


def disentangle(study: Study, executor: Executor, hierarchy: Hierarchy) -> Disentangled:
    assert study.source
    levels, layers = list(hierarchy.layers), list(hierarchy.layers.values())
    embedder = Embedder(study, study.source, layers)
    fitted, checks = executor.results([embedder.maps, embedder.checks])
    maps = replace(Maps.from_record(fitted), levels=levels)
    described = {"level": levels[1:], "layer": layers[1:], "penalty": maps.penalties, "held_out_r2": maps.held_out_r2}
    separation = pd.DataFrame(checks["table"])
    for end in ("source", "target"):  # the task knows levels by their places
        separation[end] = np.array(levels)[separation[end].astype(int)]
    tables = {"maps": pd.DataFrame(described).assign(tokens=maps.tokens), "separation": separation}
    if hierarchy.plan:
        settings = study.settings
        tables["cross_probing"] = cross_probing(
            executor,
            hierarchy.plan,
            study.source,
            settings.probing,
            hierarchy.layers,
            embedder.maps,
            settings.corpus.regress_on,
        )
    return Disentangled(maps, tables)
