"""Writing each stage's files. All are declared here, so that a clash with someone else's is found before any work."""

import glob
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd
import xarray as xr

from unshallow.io.writing import file_name, write_netcdf, write_table
from unshallow.plotting.catalogue import PLOTS
from unshallow.study.encode_stage import BRAIN_TABLES, Encoded
from unshallow.study.layers_stage import PROBE_TABLES
from unshallow.study.maps_stage import MAP_TABLES
from unshallow.study.participants import MEAN
from unshallow.study.study import Study
from unshallow.study.sweep_stage import SWEEP_TABLES

REPORT_FILES = ("report.html", *(f"figures/{plot.name}.{suffix}" for plot in PLOTS for suffix in ("svg", "pdf")))
_MAPPED = ("r", "z_score", "p_fwer", "unique_gain", "unique_p_fwer")  # what is written in a recording's own format


def table_files(names: Iterable[str]) -> list[str]:
    return [f"tables/{name}.tsv" for name in names]


def output_patterns(study: Study, stages: Sequence[str]) -> list[str]:
    people = [*study.by_participant(), MEAN]
    by_stage = {
        "probe": table_files(PROBE_TABLES),
        "disentangle": ["maps.safetensors", *table_files(MAP_TABLES)],
        "embed": [f"embeddings/{glob.escape(story.name)}.nc" for story in study.stories],
        "encode": [
            "encoding.nc",
            *(f"controls/{name}.nc" for name, chosen in study.settings.controls if chosen),
            *(f"volumes/{file_name(person)}/*_{name}.*" for person in people for name in _MAPPED),
            *table_files(BRAIN_TABLES),
            *table_files(SWEEP_TABLES if study.settings.sweep else []),
        ],
        "report": list(REPORT_FILES),
    }
    return [pattern for stage in stages for pattern in by_stage[stage]]


def write_tables(folder: Path, tables: Mapping[str, pd.DataFrame], simulated: bool = False) -> None:
    for name, table in tables.items():
        write_table(table.assign(simulated=True) if simulated else table, folder / "tables" / f"{name}.tsv")


def write_embeddings(folder: Path, embeddings: Mapping[str, xr.DataArray]) -> None:
    for story, values in embeddings.items():
        write_netcdf(values, folder / "embeddings" / f"{story}.nc")


def write_encoding(folder: Path, encoded: Encoded, simulated: bool) -> None:
    results = encoded.results
    write_netcdf(results.dataset, folder / "encoding.nc")
    for name, control in results.controls.items():
        write_netcdf(control, folder / "controls" / f"{name}.nc")
    write_tables(folder, results.tables, simulated)

    peaks = results.dataset[[name for name in _MAPPED if name in results.dataset]].assign(
        r=results.dataset.r.max("lag")
    )
    for person in encoded.participants:
        own = peaks.participant.values == person.name
        maps = {
            f"{file_name(level)}_{name}": values.sel(level=level).values[own]
            for name, values in peaks.items()
            for level in peaks.level.values
        }
        place = folder / "volumes" / file_name(person.name)
        person.runs[0].recording.write_maps(maps, person.channels, place, simulated)
