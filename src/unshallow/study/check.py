"""Checking a study without running it."""

from dataclasses import replace
from pathlib import Path

from rich.filesize import decimal

from unshallow.encoding.significance import ALPHA
from unshallow.engine.digests import Digests
from unshallow.engine.space import stored_sizes
from unshallow.errors import Problems, UnshallowError
from unshallow.recordings.recording import Recording
from unshallow.settings.study_file import read_settings
from unshallow.study.designs import design_of, planned_presentations
from unshallow.study.discovery import discover
from unshallow.study.participants import groups_by_gaps
from unshallow.study.sizes import check_sizes, estimate
from unshallow.study.study import Study, read_study
from unshallow.study.sweep_stage import swept_models
from unshallow.study.understood import understood
from unshallow.study.variants import control_variants, real_variant


def check(path: Path) -> list[str]:
    """What was found, what is stored and what a run needs, as lines. Raises one error for all problems."""
    problems = Problems()
    settings, folder = read_settings(path, problems), path.absolute().parent
    files = discover(settings, folder, problems, fetching=False)
    study = read_study(settings, folder, files, Digests(settings.store_folder), problems)
    require_feasible(study, problems)
    lines = list(understood(study))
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
    for require in (check_sizes, _require_enough_surrogates, swept_models):
        with problems.noting():
            require(study)
    if study.source and study.settings.layers and not problems.messages:  # otherwise the probes must run first
        layers = {"lexicon": 0} | study.settings.layers
        with problems.noting():
            control_variants(study, layers, real_variant(study, layers))
    if not problems.messages:
        for recordings in study.by_participant().values():
            with problems.noting():
                _require_designs(study, recordings)
    problems.raise_any()


def _require_enough_surrogates(study: Study) -> None:
    """The paper's test compares z-scores, and so has no smallest p."""
    surrogates = study.options.surrogates
    if study.recordings and study.settings.protocol == "calibrated" and 1 / (1 + surrogates) > ALPHA:
        raise UnshallowError(
            f"encoding.surrogates = {surrogates} can give no p below {1 / (1 + surrogates):.2g}, so nothing could be "
            f"significant at {ALPHA}. At least {round(1 / ALPHA) - 1} are needed, and 1,000 are usual."
        )


def _require_designs(study: Study, recordings: list[Recording]) -> None:
    """One person's design for each set of channels that have responses to the same events."""
    names = sorted(set.intersection(*(set(run.header.used) for run in recordings)))
    if not names and len(study.by_participant()) == 1:
        raise UnshallowError(f"the runs of {recordings[0].participant} have no usable channel in common.")
    presentations = planned_presentations(study, recordings)
    groups = groups_by_gaps(recordings, names, [{}] * len(recordings))
    for channels, events in groups:
        try:
            own = [replace(run, events=some) for run, some in zip(presentations, events, strict=True) if len(some)]
            design_of(study, own or presentations, recordings[0])
        except UnshallowError as error:
            if len(groups) == 1:
                raise
            raise UnshallowError(f"{error} This is for {names[channels[0]]!r}, which lacks some responses.") from None


def _span(seconds: float) -> str:
    unit, name = next((u, n) for u, n in ((86400, "days"), (3600, "h"), (60, "min"), (0, "s")) if seconds >= 2 * u)
    return f"{max(1, seconds / max(unit, 1)):,.0f} {name}"
