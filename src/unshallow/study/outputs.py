"""Every file that a run may write, so that a clash with someone else's is found before any work is done."""

import glob
from collections.abc import Sequence

from unshallow.io.writing import file_name
from unshallow.plotting.catalogue import PLOTS
from unshallow.study.study import Study

PROBE_TABLES = ("saturation", "saturation_by_epsilon", "probe_curves", "probe_tasks", "probe_sets")
_MAP_TABLES = ("maps", "separation", "cross_probing")
_BRAIN_TABLES = (
    *("channels", "levels", "regions", "controls", "mean", "held_out_curves", "latencies", "shallow_share"),
    *("peak_by_level", "adjacent_levels", "peak_by_participant", "time_courses", "top_channels", "dominant"),
    *("region_groups", "visual_cortex", "all_regions", "overlap", "lateralisation"),
    *("dropped_words", "dropped_channels"),
)
REPORT_FILES = ("report.html", *(f"figures/{plot.name}.{suffix}" for plot in PLOTS for suffix in ("svg", "pdf")))


def table_files(names: Sequence[str]) -> list[str]:
    return [f"tables/{name}.tsv" for name in names]


def output_patterns(study: Study, stages: Sequence[str]) -> list[str]:
    people = {run.files.participant for run in study.runs} | {"mean"}
    by_stage = {
        "probe": table_files(PROBE_TABLES),
        "disentangle": ["maps.safetensors", *table_files(_MAP_TABLES)],
        "embed": [f"embeddings/{glob.escape(story.name)}.nc" for story in study.stories],
        "encode": [
            "encoding.nc",
            *(f"controls/{name}.nc" for name, chosen in study.settings.controls if chosen),
            *(f"volumes/{file_name(person)}/*.nii.gz" for person in people),
            *table_files(_BRAIN_TABLES),
        ],
        "report": list(REPORT_FILES),
    }
    return [pattern for stage in stages for pattern in by_stage[stage]]
