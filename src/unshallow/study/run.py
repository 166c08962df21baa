"""Running a study file. A run with nothing to do ends here, before any heavy import."""

from pathlib import Path

from unshallow.engine.digests import Digests
from unshallow.engine.provenance import Provenance, read_provenance
from unshallow.engine.publish import Destination, locked, withdraw
from unshallow.errors import Problems, UnshallowError, naming_disk_faults, suggest
from unshallow.progress import console
from unshallow.settings.study import Settings
from unshallow.settings.study_file import read_settings
from unshallow.study.discovery import discover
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

    destination = _destination(settings, until)
    for candidate in dict.fromkeys([settings.output, destination]):
        last = read_provenance(candidate)
        if problems.messages or last.get("identity") != identity() or not _reaches(last, until):
            continue
        with naming_disk_faults(), locked(settings.output):
            if read_provenance(candidate) == last and _is_intact(candidate, last, digests):
                console.print("Nothing has changed.")
                digests.save()
                return candidate

    from unshallow.study.outputs import output_patterns
    from unshallow.study.pipeline import run_stages
    from unshallow.study.study import Study, read_study

    def read() -> Study:
        digests.watch(files.paths())
        found = read_study(settings, folder, files, digests, problems)
        problems.raise_any()
        return found

    def destination_of(study: Study) -> Destination:
        return Destination(_destination(settings, until), output_patterns(study, stages), files.paths())

    stages = STAGES[: STAGES.index(until) + 1]
    checked = read()  # before any download, so that a mistake costs no waiting
    with naming_disk_faults(), locked(settings.output):
        _require_as_complete(settings)
        destination_of(checked).require_free()
        if files.unfetched:
            files = discover(settings, folder, problems, fetching=True)
            checked = read()
        digests.seen.clear()
        for file in files.paths():
            digests.of(file)
        digests.save()
        target = destination_of(checked)
        run_stages(checked, stages, target, scheduler, identity())
        if target.folder == settings.output:
            for name in ["stopped", *(f"until-{stage}" for stage in stages)]:
                withdraw(settings.output / name, target.inputs)
    return target.folder


def _reaches(provenance: Provenance, stage: str) -> bool:
    return "until" in provenance and STAGES.index(provenance["until"]) >= STAGES.index(stage)


def _destination(settings: Settings, until: str) -> Path:
    """The output folder, unless that holds results of a later stage, which a shorter run must leave whole."""
    last = read_provenance(settings.output)
    if _reaches(last, until) and last["until"] != until:
        return settings.output / f"until-{until}"
    return settings.output


def _require_as_complete(settings: Settings) -> None:
    """Refuse to replace results with those of a study that lacks their model or their recordings."""
    last, advice = read_provenance(settings.output), "Choose another output, or move those results."
    if last and "until" not in last:
        raise UnshallowError(f"{settings.output} holds the results of another command. {advice}")
    kept = [name for name in last.get("outputs", []) if (settings.output / name).exists()]
    if "encoding.nc" in kept and not settings.recordings:
        raise UnshallowError(f"{settings.output} holds results on recordings, and this study has none. {advice}")
    if "maps.safetensors" in kept and not settings.model:
        raise UnshallowError(f"{settings.output} holds a model's maps, and this study has no model. {advice}")


def _is_intact(folder: Path, provenance: Provenance, digests: Digests) -> bool:
    """Whether the recorded inputs and outputs are all as they were."""
    recorded = {Path(name): digest for name, digest in provenance["inputs"].items()}
    recorded |= {folder / name: digest for name, digest in provenance["outputs"].items()}
    return all(path.is_file() and digests.of(path) == digest for path, digest in recorded.items())
