"""The stages in order. Each is a function from values to values, and `outputs` writes their files."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from unshallow.engine.executor import Executor
from unshallow.engine.provenance import Provenance
from unshallow.engine.publish import Destination, publishing
from unshallow.errors import Problems, UnshallowError
from unshallow.progress import console
from unshallow.report.facts import CorpusFacts, EncodingFacts, Facts
from unshallow.report.page import write_report
from unshallow.results import Results
from unshallow.study import outputs
from unshallow.study.embed_stage import embed_stories
from unshallow.study.encode_stage import Encoded, encode_study
from unshallow.study.executing import executing
from unshallow.study.feasibility import require_feasible
from unshallow.study.layers_stage import Hierarchy, locate_levels
from unshallow.study.maps_stage import disentangle
from unshallow.study.study import Study
from unshallow.study.sweep_stage import sweep_study
from unshallow.study.variants import Variant, control_variants, real_variant

STOPPED = "stopped"  # the folder for the curves of a run that found no hierarchy


def run_stages(
    study: Study, stages: Sequence[str], destination: Destination, scheduler: str | None, identity: list
) -> None:
    """Run the stages, and publish their files together. The caller holds the output folder's lock."""
    settings = study.settings
    require_feasible(study, Problems())
    provenance: Provenance = {"until": stages[-1], "settings": settings.model_dump(mode="json"), "seed": settings.seed}
    with executing(settings, scheduler) as executor, publishing(destination, provenance) as folder:
        study.digests.record(destination.inputs)
        seconds: dict[str, float] = {}
        layers = _write_stages(study, executor, stages, folder, seconds)
        study.digests.confirm()
        provenance |= {
            "model": vars(study.source) if study.source else None,
            "layers": layers,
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
        executor.claims.finish(executor.used, every_stage="report" in stages)


def _write_stages(
    study: Study, executor: Executor, stages: Sequence[str], folder: Path, seconds: dict[str, float]
) -> dict[str, int]:
    """Returns each level's layer, and fills in each stage's `seconds`."""
    with _timing("probe", seconds):
        hierarchy = required_hierarchy(study, executor)
    facts, model_tables, results = _facts(study, hierarchy), dict(hierarchy.tables), Results(None)
    real = real_variant(study, hierarchy.layers, hierarchy.contrasts)
    controls = control_variants(study, hierarchy.layers, real)

    if "disentangle" in stages and study.source:
        with _timing("disentangle", seconds):
            disentangled = disentangle(study, executor, hierarchy)
            (folder / "maps.safetensors").write_bytes(disentangled.maps.to_bytes())
        model_tables |= disentangled.tables
        corpus = CorpusFacts(
            disentangled.maps.tokens, study.corpus_words_removed, study.exact_corpus, study.stimulus_in_corpus
        )
        facts = replace(facts, corpus=corpus)
    outputs.write_tables(folder, model_tables)

    if "embed" in stages and study.source:
        with _timing("embed", seconds):
            outputs.write_embeddings(folder, embed_stories(study, executor, hierarchy.layers, hierarchy.contrasts))

    if "encode" in stages and study.recordings:
        with _timing("encode", seconds):
            encoded = encode_study(study, executor, real, controls)
            outputs.write_encoding(folder, encoded, study.simulated)
        results = encoded.results
        facts = replace(facts, encoding=_encoding_facts(study, encoded, controls))
        if study.settings.sweep:
            with _timing("sweep", seconds):
                sweep_tables = sweep_study(study, executor, encoded.participants, hierarchy.plan)
                outputs.write_tables(folder, sweep_tables, study.simulated)
            results = results.with_tables(sweep_tables)

    if "report" in stages:
        with _timing("report", seconds):
            console.print("Drawing the report")
            write_report(folder, facts, results.with_tables(model_tables))
    return hierarchy.layers


@contextmanager
def _timing(stage: str, seconds: dict[str, float]) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[stage] = round(time.perf_counter() - started, 2)


def required_hierarchy(study: Study, executor: Executor) -> Hierarchy:
    """The levels' layers. If there are none to be had, the curves are published and the run stops."""
    settings = study.settings
    # Beside the last good results, which a stopped run must leave whole.
    stopped = Destination(settings.output / STOPPED, outputs.output_patterns(study, ["probe", "report"]))
    if study.source and not settings.layers:
        stopped.require_free()
    hierarchy = locate_levels(study, executor)
    if hierarchy.layers or not study.shape:
        return hierarchy
    with publishing(stopped, {}) as folder:
        outputs.write_tables(folder, hierarchy.tables)
        write_report(folder, _facts(study, hierarchy), Results(None, tables=hierarchy.tables))
    example = ""
    for number, level in enumerate(settings.probes, 1):  # spread over two thirds of the model's depth
        layer = number * study.shape.depth * 2 // (3 * len(settings.probes))
        example += f"\n    {level} = {max(number, layer)}"
    raise UnshallowError(
        f"the probes found no hierarchy: {'; '.join(hierarchy.faults)}. The curves are in "
        f"{stopped.folder / 'report.html'}. Try a larger model, or pin layers of your choice "
        f"in the study file, as in:\n\n    [layers]{example}"
    )


def _facts(study: Study, hierarchy: Hierarchy) -> Facts:
    revision = study.source.revision if study.source else None
    return Facts(study.settings, study.simulated, revision, hierarchy.layers, hierarchy.faults)


def _encoding_facts(study: Study, encoded: Encoded, controls: Sequence[Variant]) -> EncodingFacts:
    first, protocol = study.recordings[0], study.protocol
    return EncodingFacts(
        description=first.describe(study.settings.encoding, protocol.detailed_timing),
        runs=len(study.recordings),
        gap=protocol.gap(first.timeline, study.settings.encoding.gap),
        gap_unit=first.timeline.clock_unit,
        by_sentence=bool(first.story.sentences),
        anatomy=encoded.anatomy_note,
        control_notes=[control.note for control in controls if control.note],
    )
