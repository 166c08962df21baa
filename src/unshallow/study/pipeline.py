"""The stages in order, and the files that each leaves."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.analysis.summary import brain_tables
from unshallow.engine.executor import Executor
from unshallow.engine.publish import Destination, publishing
from unshallow.errors import Problems, UnshallowError
from unshallow.io.writing import file_name, write_netcdf, write_table
from unshallow.probing.saturation import hierarchy_faults
from unshallow.progress import console
from unshallow.recordings.fmri import write_volume
from unshallow.report.facts import Facts
from unshallow.residuals.maps import Maps, labelled_embeddings
from unshallow.study.anatomy_stage import locate_channels
from unshallow.study.check import require_feasible
from unshallow.study.designs import gap_of
from unshallow.study.embed_stage import Embedder, control_embedders, other_layers
from unshallow.study.encode_stage import encode_study, noise_ceilings
from unshallow.study.executing import executing
from unshallow.study.outputs import output_patterns
from unshallow.study.participants import MEAN, gather, mean_of
from unshallow.study.probe_stage import ProbePlan, cross_probing, plan_probes, run_probes
from unshallow.study.study import Study

_STOPPED = "stopped"  # the folder for the curves of a run that found no hierarchy


def run_stages(
    study: Study, stages: Sequence[str], destination: Destination, scheduler: str | None, identity: list
) -> None:
    settings = study.settings
    require_feasible(study, Problems())
    provenance: dict[str, Any] = {
        "until": stages[-1],
        "settings": settings.model_dump(mode="json"),
        "seed": settings.seed,
    }
    with executing(settings, scheduler) as executor, publishing(destination, provenance) as folder:
        pipeline, seconds = Pipeline(study, executor, folder), {}
        for stage in stages:
            started = time.perf_counter()
            getattr(pipeline, stage)()
            seconds[stage] = round(time.perf_counter() - started, 2)
        for name, table in pipeline.tables.items():
            write_table(
                table.assign(simulated=True) if study.simulated and name in pipeline.brain else table,
                folder / "tables" / f"{name}.tsv",
            )
        study.digests.confirm()
        provenance |= {
            "model": vars(study.source) if study.source else None,
            "layers": pipeline.layers,
            "simulated": study.simulated,
            "inputs": dict(study.digests.seen),
            "seconds": seconds,
            "computed": {
                kind: {"tasks": count, "seconds": round(executor.seconds[kind], 2)}
                for kind, count in executor.computed.items()
            },
            "identity": identity,
            "stored": sorted(executor.used),
        }
    if executor.claims and destination.folder == settings.output:
        executor.claims.finish(executor.used, every_stage=stages[-1] == "report")


def _stopped_destination(study: Study) -> Destination:
    return Destination(study.settings.output / _STOPPED, output_patterns(study, ["probe", "report"]))


class Pipeline:
    def __init__(self, study: Study, executor: Executor, folder: Path) -> None:
        self.study, self.settings, self.executor, self.folder = study, study.settings, executor, folder
        self.tables: dict[str, pd.DataFrame] = {}
        self.brain: set[str] = set()
        self.layers: dict[str, int] = {}
        self.plan: ProbePlan | None = None
        self.embedder: Embedder | None = None
        self.result: xr.Dataset | None = None
        self.facts = Facts(
            self.settings.model_dump(mode="json"),
            study.simulated,
            revision=study.source.revision if study.source else None,
        )

    def probe(self) -> None:
        study, settings = self.study, self.settings
        if not study.source:
            return
        found: dict[str, float] = {}
        if not settings.layers:
            _stopped_destination(study).require_free()
        if study.probe_sets:
            self.plan = plan_probes(self.executor, study.probe_sets, settings.probing, settings.seed)
            self.tables |= run_probes(self.executor, self.plan, study.source, settings.probing, settings.seed)
            self.tables["probe_sets"] = self.plan.overview
            found = dict(zip(self.tables["saturation"].level, self.tables["saturation"].layer, strict=True))
        self.facts.faults = hierarchy_faults(found)
        if self.facts.faults and not settings.layers:
            self._stop_without_hierarchy()
        self.facts.layers = self.layers = {"lexicon": 0} | {
            level: int(layer) for level, layer in (settings.layers or found).items()
        }
        self.embedder = Embedder(study, study.source, list(self.layers.values()))
        if settings.controls.other_layers:
            self.facts.other_layers = other_layers(study, self.layers)[1:]

    def _stop_without_hierarchy(self) -> None:
        from unshallow.report.page import write_report

        # Beside the last good results, which a stopped run must leave whole.
        with publishing(_stopped_destination(self.study), {}) as folder:
            for name, table in self.tables.items():
                write_table(table, folder / "tables" / f"{name}.tsv")
            write_report(folder, self.facts, self.tables, None)
        assert self.study.shape
        count = len(self.settings.probes)
        example = "".join(
            f"\n    {level} = {max(n, n * self.study.shape.depth * 2 // (3 * count))}"
            for n, level in enumerate(self.settings.probes, 1)
        )
        raise UnshallowError(
            f"the probes found no hierarchy: {'; '.join(self.facts.faults)}. The curves are in "
            f"{self.settings.output / _STOPPED / 'report.html'}. Try a larger model, or pin layers of your choice "
            f"in the study file, as in:\n\n    [layers]{example}"
        )

    def disentangle(self) -> None:
        if not self.embedder or not self.study.source:
            return
        levels, regress_on = list(self.layers), self.settings.corpus.regress_on
        fitted, checks = self.executor.results([self.embedder.maps, self.embedder.checks])
        maps = replace(Maps.from_record(fitted), levels=levels)
        (self.folder / "maps.safetensors").write_bytes(maps.to_bytes())
        described = {
            "level": levels[1:],
            "layer": list(self.layers.values())[1:],
            "penalty": maps.penalties,
            "held_out_r2": maps.held_out_r2,
        }
        self.tables["maps"] = pd.DataFrame(described).assign(tokens=maps.tokens)
        separation = pd.DataFrame(checks["table"])
        self.tables["separation"] = separation.assign(
            **{end: np.array(levels)[separation[end].astype(int)] for end in ("source", "target")}
        )
        self.facts.corpus = {
            "tokens": maps.tokens,
            "removed": self.study.corpus_words_removed,
            "exact": self.study.exact_corpus,
            "with_stimulus": self.study.stimulus_in_corpus,
        }
        if self.plan:
            self.tables["cross_probing"] = cross_probing(
                self.executor,
                self.plan,
                self.study.source,
                self.settings.probing,
                self.layers,
                self.embedder.maps,
                regress_on,
            )

    def embed(self) -> None:
        if not self.embedder:
            return
        levels = [*self.layers, "full"]
        records = self.executor.results([self.embedder.embeddings(story) for story in self.study.stories])
        for story, record in zip(self.study.stories, records, strict=True):
            values = np.stack([record[str(place)] for place in range(len(levels))], axis=1)
            embeddings = labelled_embeddings(values, story.words, levels).assign_coords(
                onset=("word", story.table.onset.to_numpy())
            )
            write_netcdf(embeddings, self.folder / "embeddings" / f"{story.name}.nc")

    def encode(self) -> None:
        study, executor = self.study, self.executor
        if not study.runs:
            return
        people, left_out = gather(study, executor)
        families = [people]
        if self.settings.encoding.average:
            if any(person.name == MEAN for person in people) or not (mean := mean_of(study, people)):
                raise UnshallowError(
                    "encoding.average needs two usable participants or more, none named 'mean', who share channels "
                    "(voxels in MNI space) and were recorded at the same moments of the same stories."
                )
            families.append([mean])
        results = encode_study(study, executor, families, self.embedder, control_embedders(study, self.layers))
        result = results.pop("")
        if (ceilings := noise_ceilings(study, executor, people, len(families) > 1)) is not None:
            result = result.assign(ceilings.reindex(channel=result.channel, fill_value={"ceiling_from": "none"}))
        channels, self.facts.anatomy = locate_channels(
            [person for family in families for person in family], self.settings.anatomy
        )
        self.result = result = result.assign_coords(
            is_mean=("channel", (channels.participant == MEAN).to_numpy() & (len(families) > 1))
        )
        write_netcdf(result, self.folder / "encoding.nc")
        for name, control in results.items():
            write_netcdf(control, self.folder / "controls" / f"{name}.nc")
        tables = brain_tables(result, channels, results, self.settings.seed)
        tables |= {"dropped_channels": left_out, "dropped_words": self._dropped_words()}
        self.tables |= tables
        self.brain = set(tables)
        self._write_volumes(channels)
        self.facts.encoding = {
            "kind": study.runs[0].kind,
            "gap": gap_of(study),
            "runs": len(study.runs),
            "sentences": bool(study.runs[0].story.sentences),
        }

    def _dropped_words(self) -> pd.DataFrame:
        parts = [
            run.words[["word", "onset"]].assign(
                participant=run.files.participant,
                recording=run.files.data.name,
                number=run.words.index + 1,
                reason=run.faults,
            )
            for run in self.study.runs
        ]
        return pd.concat(part[part.reason != ""] for part in parts)[
            ["participant", "recording", "number", "word", "onset", "reason"]
        ]

    def _write_volumes(self, channels: pd.DataFrame) -> None:
        assert self.result is not None
        maps = {"r": self.result.r.max("lag")} | {
            name: self.result[name]
            for name in ("z_score", "p_fwer", "unique_gain", "unique_p_fwer")
            if name in self.result
        }
        grids = {run.files.participant: run.files.data for run in self.study.runs}
        for person, own in channels[channels["type"] == "voxel"].groupby("participant"):
            for name, values in maps.items():
                for level in values.level.values:
                    path = self.folder / "volumes" / file_name(str(person)) / f"{file_name(level)}_{name}.nii.gz"
                    like = grids.get(str(person), self.study.runs[0].files.data)
                    write_volume(
                        values.sel(level=level).values[own.index],
                        own[["i", "j", "k"]].to_numpy(),
                        like,
                        path,
                        self.study.simulated,
                    )

    def report(self) -> None:
        from unshallow.report.page import write_report

        console.print("Drawing the report")
        write_report(self.folder, self.facts, self.tables, self.result)
