"""Which files a study means. Light, so that a run with nothing to do ends quickly."""

from dataclasses import dataclass, field
from pathlib import Path

from unshallow.datasets.catalogue import PROBE_SETS, cache_folder
from unshallow.datasets.fetch import dataset_files, fetch, local_files, podcast_files
from unshallow.errors import Problems, UnshallowError, listing, suggest
from unshallow.io import bids
from unshallow.io.text import PROBE_SUFFIXES, files_under
from unshallow.language.source import config_file, weight_files
from unshallow.recordings.run_files import RunFiles
from unshallow.residuals.corpus_files import corpus_files
from unshallow.settings.base import locate
from unshallow.settings.kinds import KINDS
from unshallow.settings.recordings import RecordingSettings
from unshallow.settings.study import Settings


@dataclass
class Files:
    probes: dict[str, list[Path]] = field(default_factory=dict)
    corpus: list[Path] = field(default_factory=list)
    runs: list[RunFiles] = field(default_factory=list)
    model: list[Path] = field(default_factory=list)
    anatomy: list[Path] = field(default_factory=list)
    unfetched: list[str] = field(default_factory=list)

    def paths(self) -> list[Path]:
        groups = [*self.probes.values(), self.corpus, self.model, self.anatomy, *(run.paths() for run in self.runs)]
        return list(dict.fromkeys(path for group in groups for path in group))


def model_name(settings: Settings, folder: Path) -> str:
    """A folder beside the study file, or else a name on the hub."""
    assert settings.model
    name = settings.model.name
    try:
        return str(place) if (place := locate(name, folder)).is_dir() else name
    except ValueError as error:
        raise UnshallowError(f"model.name: {error}.") from None


def discover(settings: Settings, folder: Path, problems: Problems, fetching: bool, recordings: bool = True) -> Files:
    """Find the study's files. Public sets that are missing are downloaded if `fetching`, and listed if not."""
    files = Files()

    def public(name: str) -> list[Path]:
        found = dataset_files(name, settings.data_folder) if fetching else local_files(name, settings.data_folder)
        files.unfetched += [] if found else [name]
        return found or []

    for level, name in settings.probes.items():
        with problems.noting():
            files.probes[level] = public(name.lower()) if name.lower() in PROBE_SETS else own_probe_files(name, folder)
    if settings.model:
        with problems.noting():
            name = model_name(settings, folder)
            files.model = weight_files(name) if Path(name).is_dir() else [config_file(name, settings.model.revision)]
        with problems.noting():
            path = settings.corpus.path
            files.corpus = (
                [file for match in bids.matches(path) for file in corpus_files(match)] if path else public("rev16")
            )
    for recording in settings.recordings if recordings else []:
        with problems.noting():
            if recording.dataset and not (root := podcast_root(settings, recording, fetching)):
                files.unfetched.append("podcast")
            elif recording.dataset and root:
                data = root / (bids.PODCAST_RAW if recording.band else bids.PODCAST_HIGH_GAMMA)
                files.runs += _runs(recording, root / bids.PODCAST_WORDS, data, problems)
            elif recording.words and recording.data:
                files.runs += _runs(recording, recording.words, recording.data, problems)
    with problems.noting():
        atlas, labels = settings.anatomy.atlas, settings.anatomy.labels
        files.anatomy = [match for path in (atlas, labels) if path for match in bids.matches(path)]
        others = [bids.labels_file(atlas)] if atlas else sorted(cache_folder().glob("destrieux_2009/*lateralized*"))
        files.anatomy += filter(Path.is_file, others)
    return files


def own_probe_files(name: str, folder: Path) -> list[Path]:
    try:
        path = locate(name, folder)
    except ValueError as error:
        raise UnshallowError(f"probe set: {error}.") from None
    if not path.exists():
        raise UnshallowError(
            f"the probe set {name!r} is neither a known set nor a path ({path}). {suggest(name, PROBE_SETS)}"
        )
    return files_under(path, PROBE_SUFFIXES)


def podcast_root(
    settings: Settings, recording: RecordingSettings, fetching: bool, recordings: str | None = None
) -> Path | None:
    recordings = recordings or ("raw" if recording.band else "high-gamma")
    wanted = podcast_files(recording.participants, recordings)
    for root in filter(None, [settings.data_folder, cache_folder()]):
        if all((root / "ds005574" / file).is_file() for file in wanted):
            return root / "ds005574"
    return fetch("podcast", participants=recording.participants, recordings=recordings) if fetching else None


def _runs(recording: RecordingSettings, words: Path, data: Path, problems: Problems) -> list[RunFiles]:
    beside = {name: path for name, path in recording if isinstance(path, Path) and name not in ("words", "data")}
    known = len(problems.messages)
    for pattern in (words, data, *beside.values(), *recording.features.values()):
        with problems.noting():
            bids.matches(pattern)
    if len(problems.messages) > known:
        return []
    people = {
        path: recording.participant or bids.participant_of(path, data) for path in bids.data_files(data, recording.task)
    }
    if recording.participants:
        wanted, found = set(map(bids.bare, recording.participants)), set(map(bids.bare, people.values()))
        if wanted - found:
            raise UnshallowError(
                f"{data} has no participant {listing(sorted(wanted - found))}; it has "
                f"{listing(sorted(set(people.values())), 12)}."
            )
        people = {path: person for path, person in people.items() if bids.bare(person) in wanted}
    return [
        RunFiles(
            recording,
            _kind(recording, path),
            person,
            path,
            bids.partner(words, path, person),
            {name: bids.partner(pattern, path, person) for name, pattern in recording.features.items()},
            {name: bids.partner(pattern, path, person) for name, pattern in beside.items()},
        )
        for path, person in people.items()
    ]


def _kind(recording: RecordingSettings, path: Path) -> str:
    if recording.kind:
        kind = recording.kind
    elif bids.is_nifti(path) or recording.repetition_time:
        kind = "fmri"
    elif bids.is_table(path):
        raise UnshallowError(
            f'{path}: set `repetition_time` if its rows are fMRI volumes, or kind = "per-word" if they are words.'
        )
    else:
        kind = "per-word" if bids.is_epochs(path) else "electrophysiology"
    foreign = {name for other, names in KINDS.items() if other != kind for name in names} - set(KINDS[kind])
    if misplaced := sorted(foreign & recording.model_fields_set):
        raise UnshallowError(f"{path} is read as {kind}, to which the setting {listing(misplaced)} does not apply.")
    return kind
