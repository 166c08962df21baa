"""Which files a study means. Light, so that a run with nothing to do ends quickly."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from unshallow.datasets.catalogue import PROBE_SETS, cache_folder
from unshallow.datasets.fetch import PODCAST_AUDIO, dataset_files, fetch, local_files, podcast_files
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

_FROM_SOUND = {"sound", "envelope", "edges", "spectrogram", "speech"}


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
            if settings.corpus.path:
                files.corpus = [file for match in bids.matches(settings.corpus.path) for file in corpus_files(match)]
            else:
                files.corpus = public("rev16")
    for recording in settings.recordings if recordings else []:
        with problems.noting():
            root = podcast_root(settings, recording, fetching) if recording.dataset else None
            if recording.dataset and not root:
                files.unfetched.append("podcast")
            elif root:
                data = root / (bids.PODCAST_RAW if recording.band else bids.PODCAST_HIGH_GAMMA)
                if _needs_podcast_audio(settings, recording):
                    recording = recording.model_copy(update={"audio": root / PODCAST_AUDIO})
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
    audio = _needs_podcast_audio(settings, recording)
    wanted = podcast_files(recording.participants, recordings, audio)
    for root in filter(None, [settings.data_folder, cache_folder()]):
        if all((root / "ds005574" / file).is_file() for file in wanted):
            return root / "ds005574"
    if not fetching:
        return None
    return fetch("podcast", participants=recording.participants, recordings=recordings, audio=audio)


def named_measures(settings: Settings) -> set[str]:
    """The measures among the covariates and levels. "speech-1", that of the word before, counts as "speech"."""
    return {name.partition("-")[0] for name in (*settings.encoding.covariates, *settings.features.levels)}


def _needs_podcast_audio(settings: Settings, recording: RecordingSettings) -> bool:
    return not recording.audio and bool(named_measures(settings) & _FROM_SOUND)


def _runs(recording: RecordingSettings, words: Path, data: Path, problems: Problems) -> list[RunFiles]:
    beside = {name: path for name, path in recording if isinstance(path, Path) and name not in ("words", "data")}
    known = len(problems.messages)
    for pattern in (words, data, *beside.values(), *recording.features.values()):
        with problems.noting():
            bids.matches(pattern)
    if len(problems.messages) > known:
        return []
    pairs = bids.pair_hemispheres(bids.data_files(data, recording.task))
    if not recording.participant and (unclear := bids.unclear_labels(list(pairs))):
        raise UnshallowError(
            f"{listing(unclear)} may be one person's runs, or several people's. Give each person a [[recordings]] "
            "with `participant`, or name the runs as BIDS does, with `run-1` and `run-2`."
        )
    runs = []
    for path, right in pairs.items():
        names = [*filter(None, [recording.participant]), bids.participant_of(path, data)]
        run = RunFiles(recording, _kind(recording, path), names[0], path, words, {}, {})
        # Who is in such a table is known only once it is read.
        may_hold_everyone = KINDS[run.kind].table_may_hold_everyone and bids.is_table(path) and len(pairs) == 1
        if run.is_chosen() or may_hold_everyone:
            features = {name: bids.partner(pattern, path, *names) for name, pattern in recording.features.items()}
            extras = {name: bids.partner(pattern, path, *names) for name, pattern in beside.items()}
            extras |= {"right": right} if right else {}
            runs.append(replace(run, words=bids.partner(words, path, *names), features=features, extras=extras))
    found = {bids.bare(run.participant) for run in runs}
    absent = [name for name in recording.participants or [] if bids.bare(name) not in found]
    if absent and all(run.is_chosen() for run in runs):
        everyone = sorted({recording.participant or bids.participant_of(path, data) for path in pairs})
        raise UnshallowError(f"{data} has no participant {listing(absent)}; it has {listing(everyone, 12)}.")
    return runs


def _kind(recording: RecordingSettings, path: Path) -> str:
    if recording.kind:
        kind = recording.kind
    elif bids.is_nifti(path) or bids.is_gifti(path) or recording.repetition_time:
        kind = "fmri"
    elif bids.is_hdf5(path) and path.suffix.lower() != ".mat":
        raise UnshallowError(f"{path}: HDF5 is read as an fMRI series, which needs `repetition_time`, in seconds.")
    elif bids.is_table(path):
        raise UnshallowError(
            f'{path}: set `repetition_time` if its rows are fMRI volumes, or kind = "per-word" if they are words.'
        )
    else:
        kind = "per-word" if bids.is_epochs(path) else "electrophysiology"
    foreign = {name for traits in KINDS.values() for name in traits.settings} - set(KINDS[kind].settings)
    if misplaced := sorted(foreign & recording.model_fields_set):
        raise UnshallowError(f"{path} is read as {kind}, to which the setting {listing(misplaced)} does not apply.")
    return kind
