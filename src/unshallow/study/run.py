"""Running a study file. A run with nothing to do ends here, before any heavy import."""

from pathlib import Path

from unshallow.engine.digests import Digests
from unshallow.engine.provenance import Provenance, read_provenance
from unshallow.engine.publish import Destination, locked, withdraw
from unshallow.errors import Problems, UnshallowError, naming_disk_faults, suggest
from unshallow.progress import console
from unshallow.settings.study import Settings
from unshallow.settings.study_file import read_settings
from unshallow.study.discovery import Files, discover
from unshallow.version import __version__

STAGES = ("probe", "disentangle", "embed", "encode", "report")
_NO_EFFECT_ON_RESULTS = {"device", "memory_gb", "cluster", "store"}


def run(study: str | Path, *, until: str = "report", scheduler: str | None = None) -> Path:
    """Run what is not yet done of a study, as `unshallow run` does.

    Parameters
    ----------
    study : str or pathlib.Path
        The study file.
    until : {"probe", "disentangle", "embed", "encode", "report"}
        The last stage to run.
    scheduler : str, optional
        The address of a running Dask cluster whose workers see the same files.

    Returns
    -------
    pathlib.Path
        The folder that holds the results. That is the study's output folder, unless it has the results of a later
        stage. Those are kept, and the new ones go in its subfolder `until-STAGE`.

    Examples
    --------
    >>> results = us.Results.load(us.run("study.toml", until="encode"))
    """
    if until not in STAGES:
        raise UnshallowError(f"stage {until!r} is unknown. {suggest(until, STAGES)}")
    path, problems = Path(study), Problems()
    settings, folder = read_settings(path, problems), path.absolute().parent
    files = discover(settings, folder, problems, fetching=False)
    digests = Digests(settings.store_folder)
    with naming_disk_faults():
        if not problems.messages and (done := _up_to_date(settings, files, until, digests)):
            console.print("Nothing has changed.")
            return done
        return _run_anew(settings, folder, files, digests, problems, until, scheduler)


def _up_to_date(settings: Settings, files: Files, until: str, digests: Digests) -> Path | None:
    """The folder that has these very results already, if one does."""
    for folder in dict.fromkeys([settings.output, _folder_for(settings, until)]):
        last = read_provenance(folder)
        if last.get("identity") != _identity(settings, files) or not _reaches(last, until):
            continue
        with locked(settings.output):
            if read_provenance(folder) == last and _is_intact(folder, last, digests):
                digests.save()
                return folder
    return None


def _run_anew(
    settings: Settings,
    folder: Path,
    files: Files,
    digests: Digests,
    problems: Problems,
    until: str,
    scheduler: str | None,
) -> Path:
    from unshallow.study.study import Study, read_study

    def read(files: Files) -> Study:
        digests.watch(files.paths())
        study = read_study(settings, folder, files, digests, problems)
        problems.raise_any()
        return study

    study = read(files)  # before any download or heavy import, so that a mistake costs no waiting

    from unshallow.study.outputs import output_patterns
    from unshallow.study.pipeline import STOPPED, run_stages

    stages = STAGES[: STAGES.index(until) + 1]
    with locked(settings.output):
        require_as_complete(settings)
        target = _folder_for(settings, until)
        if files.unfetched:  # publishing checks this too, but only after the downloads
            Destination(target, output_patterns(study, stages), files.paths()).require_free()
            files = discover(settings, folder, problems, fetching=True)
            study = read(files)
        destination = Destination(target, output_patterns(study, stages), files.paths())
        run_stages(study, stages, destination, scheduler, _identity(settings, files))
        if target == settings.output:
            for name in [STOPPED, *(f"until-{stage}" for stage in stages)]:
                withdraw(settings.output / name, destination.inputs)
    return target


def _identity(settings: Settings, files: Files) -> list:
    """All that decides the results, but for the files' contents."""
    chosen = settings.model_dump_json(exclude=_NO_EFFECT_ON_RESULTS)
    return [__version__, chosen, [str(path) for path in files.paths()], files.unfetched]


def _reaches(provenance: Provenance, stage: str) -> bool:
    return "until" in provenance and STAGES.index(provenance["until"]) >= STAGES.index(stage)


def _folder_for(settings: Settings, until: str) -> Path:
    """The output folder, unless that holds results of a later stage, which a shorter run must leave whole."""
    last = read_provenance(settings.output)
    if _reaches(last, until) and last["until"] != until:
        return settings.output / f"until-{until}"
    return settings.output


def require_as_complete(settings: Settings) -> None:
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
