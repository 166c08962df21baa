"""Checking a study without running it."""

from pathlib import Path

from rich.filesize import decimal

from unshallow.engine.digests import Digests
from unshallow.engine.publish import Destination
from unshallow.engine.space import stored_sizes
from unshallow.errors import Problems
from unshallow.settings.study_file import read_settings
from unshallow.study.discovery import discover
from unshallow.study.feasibility import require_feasible
from unshallow.study.outputs import output_patterns
from unshallow.study.run import STAGES, require_as_complete
from unshallow.study.sizes import estimate
from unshallow.study.study import read_study
from unshallow.study.understood import understood


def check(path: Path) -> list[str]:
    """What was found, what is stored and what a run needs, as lines. Raises one error for all problems."""
    problems = Problems()
    settings, folder = read_settings(path, problems), path.absolute().parent
    files = discover(settings, folder, problems, fetching=False)
    study = read_study(settings, folder, files, Digests(settings.store_folder), problems)
    with problems.noting():
        require_as_complete(settings)
        Destination(settings.output, output_patterns(study, STAGES), files.paths()).require_free()
    require_feasible(study, problems)
    lines = list(understood(study))
    lines += [f"To fetch: {name} (the run does this; its cost is not counted below)" for name in files.unfetched]
    sizes = stored_sizes(settings.store_folder)
    stored = ", ".join(f"{kind} ({count}, {decimal(size)})" for kind, (count, size) in sizes.items())
    lines.append(f"Stored: {stored or 'nothing yet'}")
    needs = estimate(study)
    times = ", ".join(f"{stage} {_span(seconds)}" for stage, seconds in needs.seconds.items())
    lines.append(f"Time, roughly, from nothing on this machine's CPU ({settings.protocol} protocol): {times}")
    return [
        *lines,
        f"Memory, roughly: {decimal(int(needs.memory))}. Disk: {decimal(int(needs.disk))}.",
        "No problem found.",
    ]


def _span(seconds: float) -> str:
    """In the largest unit of which there are at least two."""
    for length, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(1, seconds):,.0f} s"
