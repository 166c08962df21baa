"""Running a study file. A run with nothing to do ends here, before any heavy import."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from unshallow.errors import Problems, UnshallowError, suggest
from unshallow.progress import console
from unshallow.study.discovery import discover
from unshallow.study.inputs import Digests
from unshallow.study.publish import is_intact, locked, read_provenance
from unshallow.study.study_file import read_settings
from unshallow.version import __version__

STAGES = ("probe", "disentangle", "embed", "encode", "report")
_NO_EFFECT_ON_RESULTS = {"device", "memory_gb", "cluster", "store"}


def run(study: str | Path, *, until: str = "report", scheduler: str | None = None) -> Path:
    """Run what is not yet done of a study file, up to the stage `until`. Returns the output folder.

    `scheduler` is the address of a running Dask cluster whose workers see the same files.
    """
    if until not in STAGES:
        raise UnshallowError(f"stage {until!r} is unknown. {suggest(until, STAGES)}")
    path, problems = Path(study), Problems()
    settings, folder = read_settings(path, problems), path.absolute().parent
    files = discover(settings, folder, problems, fetching=False)
    digests = Digests(settings.store_folder)

    def identity() -> list:
        chosen = settings.model_dump_json(exclude=_NO_EFFECT_ON_RESULTS)
        return [__version__, chosen, [str(path) for path in files.paths()], files.unfetched]

    last = read_provenance(settings.output)
    if (
        not problems.messages
        and last.get("identity") == identity()
        and until in STAGES[: STAGES.index(last["until"]) + 1]
    ):
        with naming_disk_faults(), locked(settings.output):
            if read_provenance(settings.output) == last and is_intact(settings.output, last, digests):
                console.print("Nothing has changed.")
                digests.save()
                return settings.output

    from unshallow.study.pipeline import run_stages
    from unshallow.study.study import Study, read_study

    def read() -> Study:
        digests.watch(files.paths())
        found = read_study(settings, folder, files, digests, problems)
        problems.raise_any()
        return found

    checked = read()  # before any download, so that a mistake costs no waiting
    with naming_disk_faults():
        if files.unfetched:
            files = discover(settings, folder, problems, fetching=True)
            checked = read()
        with locked(settings.output):
            digests.seen.clear()
            for file in files.paths():
                digests.of(file)
            digests.save()
            run_stages(checked, STAGES[: STAGES.index(until) + 1], scheduler, identity())
    return settings.output


@contextmanager
def naming_disk_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnshallowError(
            f"{error.filename or 'writing'}: {error.strerror or error}. Finished tasks and the last results are kept; "
            "put this right and run again. `unshallow cache` shows what takes space."
        ) from error
