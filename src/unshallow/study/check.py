"""Checking a study without running it."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rich.filesize import decimal

from unshallow.engine.digests import Digests
from unshallow.engine.space import stored_sizes
from unshallow.errors import Problems
from unshallow.settings.study_file import read_settings
from unshallow.study.designs import design_of, planned_presentations
from unshallow.study.discovery import discover
from unshallow.study.sizes import check_sizes, estimate
from unshallow.study.study import Study, read_study
from unshallow.study.variants import control_variants, real_variant


def check(path: Path) -> list[str]:
    """What was found, what is stored and what a run needs, as lines. Raises one error for all problems."""
    problems = Problems()
    settings, folder = read_settings(path, problems), path.absolute().parent
    files = discover(settings, folder, problems, fetching=False)
    study = read_study(settings, folder, files, Digests(settings.store_folder), problems)
    require_feasible(study, problems)
    lines = list(_found(study))
    lines += [f"To fetch: {name} (the run does this; its cost is not counted below)" for name in files.unfetched]
    stored = stored_sizes(settings.store_folder)
    lines.append(
        "Stored: "
        + (", ".join(f"{kind} ({count}, {decimal(size)})" for kind, (count, size) in stored.items()) or "nothing yet")
    )
    needs = estimate(study)
    times = ", ".join(f"{stage} {_span(seconds)}" for stage, seconds in needs.seconds.items())
    lines.append(f"Time, roughly, from nothing on this machine's CPU ({settings.protocol} protocol): {times}")
    return [
        *lines,
        f"Memory, roughly: {decimal(int(needs.memory))}. Disk: {decimal(int(needs.disk))}.",
        "No problem found.",
    ]


def require_feasible(study: Study, problems: Problems) -> None:
    """Refuse a size or a design before any model loads, together with the problems found so far."""
    with problems.noting():
        check_sizes(study)
    if study.source and study.settings.layers and not problems.messages:  # otherwise the probes must run first
        layers = {"lexicon": 0} | study.settings.layers
        with problems.noting():
            control_variants(study, layers, real_variant(study, layers))
    if not problems.messages:
        for recordings in study.by_participant().values():
            with problems.noting():
                design_of(study, planned_presentations(study, recordings), recordings[0])
    problems.raise_any()


def _found(study: Study) -> Iterator[str]:
    if study.source and study.shape:
        yield f"Model: {study.source.name}, {study.shape.depth} layers of {study.shape.width}"
    for level, (name, own) in study.probe_sets.items():
        yield f"Probe set for {level}: {name}, {len(own.table):,} sentences in {own.table.task.nunique()} task(s)"
    if study.corpus:
        words = sum(text.count(" ") + 1 for text in study.corpus)
        yield f"Corpus: {words:,} words; {study.corpus_words_removed:,} more matched the stimulus"
    for story in study.stories:
        last = f", the last at {story.table.onset.max():,.3f} s" if story.table.onset.notna().any() else ""
        yield f"Story {story.name}: {len(story.words):,} words{last}"
    for run in study.recordings:
        dropped = "".join(
            f"; {count} words dropped ({why})" for why, count in Counter(run.word_faults[run.word_faults != ""]).items()
        )
        shape = f"{len(run.events):,} events × {len(run.header.used):,} channels × {len(run.lags)} lags"
        yield f"{run.files.participant}, {run.files.data.name}{' (simulated)' * study.simulated}: {shape}{dropped}"


def _span(seconds: float) -> str:
    unit, name = next((u, n) for u, n in ((86400, "days"), (3600, "h"), (60, "min"), (0, "s")) if seconds >= 2 * u)
    return f"{max(1, seconds / max(unit, 1)):,.0f} {name}"
