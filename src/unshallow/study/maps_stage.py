"""The disentangle stage: from layers to fitted maps and their checks."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unshallow.engine.executor import Executor
from unshallow.residuals.maps import Maps
from unshallow.study.cross_probing import CrossProbing
from unshallow.study.embed_stage import Embedder
from unshallow.study.layers_stage import Hierarchy
from unshallow.study.study import Study

MAP_TABLES = ("maps", "separation", "cross_probing", "retention")


@dataclass(frozen=True)
class Disentangled:
    maps: Maps
    tables: dict[str, pd.DataFrame]


def disentangle(study: Study, executor: Executor, hierarchy: Hierarchy) -> Disentangled:
    """Fit the maps, and check them on held-out text and on the probes."""
    assert study.source
    levels = list(hierarchy.layers)
    layers = list(hierarchy.layers.values())
    embedder = Embedder(study, study.source, layers, hierarchy.contrasts)
    fitted, checks = executor.results([embedder.maps, embedder.checks])
    maps = replace(Maps.from_record(fitted), levels=levels)

    separation = pd.DataFrame(checks["table"])
    for end in ("source", "target"):  # the task knows levels by their places
        separation[end] = np.array(levels)[separation[end].astype(int)]
    tables = {"maps": _maps_table(maps, layers), "separation": separation}
    if hierarchy.plan:
        probing = CrossProbing(study.settings, hierarchy.plan, study.source, hierarchy.layers)
        tables |= probing.tables(executor, embedder.maps)
    return Disentangled(maps, tables)


def _maps_table(maps: Maps, layers: list[int]) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "level": maps.levels[1:],
            "layer": layers[1:],
            "penalty": maps.penalties,
            "held_out_r2": maps.held_out_r2,
            "tokens": maps.tokens,
            "erased_directions": 0,
            "erased_variance": 0.0,
        }
    )
    for level, eraser in maps.erasers.items():
        table.loc[level - 1, "erased_directions"] = len(eraser.directions)
        table.loc[level - 1, "erased_variance"] = eraser.variance_share
    return table
