"""Probing alone, for one model or a family."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from unshallow.analysis.family import FAMILY_TABLES, family_tables
from unshallow.datasets.catalogue import REASONING_SETS
from unshallow.engine.digests import Digests
from unshallow.engine.provenance import read_provenance
from unshallow.engine.publish import Destination, locked, publishing
from unshallow.errors import Problems, UnshallowError, naming_disk_faults, suggest
from unshallow.report.facts import Facts
from unshallow.report.page import write_report
from unshallow.results import Results
from unshallow.settings.model import Model, Probing
from unshallow.settings.study import Settings
from unshallow.study.discovery import discover
from unshallow.study.executing import executing
from unshallow.study.layers_stage import PROBE_TABLES
from unshallow.study.outputs import REPORT_FILES, table_files, write_tables
from unshallow.study.probe_stage import plan_probes, run_probes
from unshallow.study.study import read_study

PAPER_SETS = {
    "syntax": "blimp",
    "meaning": "comps-base",
    "reasoning": "comps-wugs-dist",
    "prontoqa": "prontoqa",
    "winogrande": "winogrande",
}


def family_settings(sets: Sequence[str], samples: Sequence[str], epsilon: float, options: dict[str, Any]) -> Settings:
    """From the command's options. Without `LEVEL=`, a set takes its usual level, and a sample applies to all."""
    usual, probes = {name: level for level, name in PAPER_SETS.items()}, {}
    for entry in sets:
        level, _, name = entry.rpartition("=")
        if (level := level or usual.get(name.lower(), Path(name).stem)) in probes:
            raise UnshallowError(f"two sets are both named {level!r}. Write --set LEVEL=SET.")
        probes[level] = name
    probes = probes or PAPER_SETS
    sizes = {level: size for level, _, size in (entry.rpartition("=") for entry in samples)}
    if unknown := set(sizes) - {"", *probes}:
        raise UnshallowError(f"--sample names the level {min(unknown)!r}. {suggest(min(unknown), probes)}")
    sample = {level: size for level in probes if (size := sizes.get(level, sizes.get("")))}
    try:
        return Settings(
            probes=probes, probing=Probing.model_validate({"epsilon": epsilon, "sample": sample}), **options
        )
    except ValidationError as invalid:
        raise UnshallowError(f"{invalid.errors()[-1]['input']!r}: {invalid.errors()[-1]['msg']}.") from None


def probe_family(
    names: Sequence[str], settings: Settings, trust_remote_code: bool = False
) -> Mapping[str, pd.DataFrame]:
    """Write the family's tables, figure and report."""
    problems, digests, folder = Problems(), Digests(settings.store_folder), Path.cwd()
    last = read_provenance(settings.output)
    if last and "models" not in last:
        raise UnshallowError(f"{settings.output} holds the results of another command. Choose another folder.")
    patterns = [*table_files([*PROBE_TABLES, *FAMILY_TABLES]), *REPORT_FILES]
    sources = []
    for name in dict.fromkeys(names):
        model = Model(name=name, context=2, trust_remote_code=trust_remote_code)
        alone = settings.model_copy(update={"model": model, "probes": {}})
        files = discover(alone, folder, problems, fetching=False)
        files.corpus = []
        sources.append(read_study(alone, folder, files, digests, problems).source)
    problems.raise_any()
    files = discover(settings, folder, problems, fetching=True)
    sets = read_study(settings, folder, files, digests, problems).probe_sets
    problems.raise_any()
    reasoning = [
        level for level, name in settings.probes.items() if name.lower() in REASONING_SETS or level == "reasoning"
    ]
    provenance = {"settings": settings.model_dump(mode="json"), "models": [vars(source) for source in sources]}
    with (
        naming_disk_faults(),
        locked(settings.output),
        executing(settings) as executor,
        publishing(Destination(settings.output, patterns, files.paths()), provenance) as staging,
    ):
        plan = plan_probes(executor, sets, settings.probing, settings.seed)
        each = [run_probes(executor, plan, source, settings.probing, settings.seed) for source in sources if source]
        tables = {name: pd.concat([own[name] for own in each], ignore_index=True) for name in each[0]}
        tables |= {"probe_sets": plan.overview, **family_tables(tables["saturation"], reasoning)}
        write_tables(staging, tables)
        write_report(staging, Facts(settings, simulated=False), Results(None, tables=tables))
    return tables
