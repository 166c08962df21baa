"""Finding recordings, their participants and the files that belong beside them. Nothing here is opened."""

import glob
import re
from pathlib import Path

from unshallow.errors import UnshallowError, listing

PODCAST_WORDS = "stimuli/podcast_transcript.csv"
PODCAST_HIGH_GAMMA = "derivatives/ecogprep/sub-*/ieeg/sub-*_task-podcast_desc-highgamma_ieeg.fif"
PODCAST_RAW = "sub-*/ieeg/sub-*_task-podcast_ieeg.edf"
_BIDS_SIGNALS = [".edf", ".bdf", ".vhdr", ".set", ".fif", ".ds", ".con", ".sqd", ".mefd", ".nwb"]


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


def is_epochs(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(("-epo.fif", "_epo.fif"))


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt", ".1d", ".npy")


def labels_file(atlas: Path) -> Path:
    return atlas.with_name(re.sub(r"\.nii(\.gz)?$", "", atlas.name, flags=re.IGNORECASE) + ".tsv")


def coordinate_file(electrodes: Path) -> Path:
    return electrodes.with_name(electrodes.name.removesuffix("electrodes.tsv") + "coordsystem.json")


def is_pattern(path: Path) -> bool:
    return not path.exists() and bool(re.search(r"[*?\[]", str(path)))


def matches(pattern: Path) -> list[Path]:
    if not is_pattern(pattern):
        if not pattern.exists():
            raise UnshallowError(f"{pattern} does not exist.")
        return [pattern]
    root = next(parent for parent in pattern.parents if parent.is_dir())  # whose own name may hold a bracket
    # Unlike pathlib's, this glob skips hidden files, such as the ones that macOS leaves on shared disks.
    names = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    found = sorted(root / name for name in names)
    if not found:
        raise UnshallowError(f"no file matches {pattern}.")
    return found


def data_files(pattern: Path, task: str | None) -> list[Path]:
    """The files of a pattern or a BIDS root. A FIF file's later parts are read through its first."""
    found = _bids_files(pattern, task) if (pattern / "dataset_description.json").is_file() else matches(pattern)
    return [
        path for path in found if entities(path).get("split", "1").lstrip("0") == "1" and not _continues(path, found)
    ]


def _continues(path: Path, others: list[Path]) -> bool:
    first = re.sub(r"-\d+\.fif$", ".fif", path.name)
    return first != path.name and path.with_name(first) in others


def _bids_files(root: Path, task: str | None) -> list[Path]:
    from mne_bids import find_matching_paths

    kinds = ["ieeg", "eeg", "meg"]
    paths = find_matching_paths(root, tasks=task, suffixes=kinds, extensions=_BIDS_SIGNALS, ignore_nosub=True)
    found = sorted(Path(path.fpath) for path in paths if path.subject != "emptyroom")
    if not found:
        raise UnshallowError(f"{root} holds no iEEG, EEG or MEG recording" + (f" of task {task!r}." if task else "."))
    if len(tasks := {entities(path).get("task") for path in found}) > 1:
        raise UnshallowError(f"{root} holds several tasks ({listing(sorted(map(str, tasks)))}). Set `task`.")
    return found


def entities(path: Path) -> dict[str, str]:
    """The key-value pairs of a BIDS name."""
    return dict(re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9]+)(?=[_.]|$)", path.name))


def participant_of(path: Path, pattern: Path) -> str:
    """The BIDS subject; or the word of the path in which the pattern's first wildcard stands; or the file's name."""
    if "sub" in entities(path):
        return f"sub-{entities(path)['sub']}"
    if folders := [part for part in path.parts if re.fullmatch(r"sub-[A-Za-z0-9]+", part)]:
        return folders[-1]
    if is_pattern(pattern):
        parts = re.split(r"((?:[A-Za-z0-9]*(?:\*|\?|\[.*?\]))+)", str(pattern))
        expression = "".join("(.*?)" if at % 2 else re.escape(part) for at, part in enumerate(parts))
        if (found := re.fullmatch(expression, str(path))) and (name := re.split(r"[/\\]", found[1])[0]):
            return name.removesuffix(path.suffix)
    return path.name.partition(".")[0]


def bare(participant: str) -> str:
    """A name to match by, in which "sub-01", "01" and "1" are the same."""
    return participant.removeprefix("sub-").lstrip("0")


def _fits(candidate: Path, data: Path) -> int:
    """How many BIDS entities the two names share, or -1 if they differ in one that identifies a run."""
    ours, theirs = entities(data), entities(candidate)
    shared = [key for key in ("sub", "ses", "task", "acq", "run") if key in ours and key in theirs]
    return len(shared) if all(ours[key] == theirs[key] for key in shared) else -1


def partner(pattern: Path, data: Path, participant: str) -> Path:
    """The file of `pattern` that goes with a recording: by BIDS entities, or else by participant."""
    found = matches(pattern)
    if not is_pattern(pattern):
        return found[0]
    best = max(_fits(path, data) for path in found)
    fitting = [
        p
        for p in found
        if (_fits(p, data) == best if best > 0 else _fits(p, data) == 0 and participant_of(p, pattern) == participant)
    ]
    if len(fitting) != 1:
        raise UnshallowError(
            f"{len(fitting)} files of {pattern} go with {data}, and exactly one must. {listing(fitting)}"
        )
    return fitting[0]


def sidecars(data: Path, suffix: str) -> list[Path]:
    """BIDS files such as `channels.tsv` for a recording: beside it, or in the raw set that it derives from."""
    own = entities(data)
    folders = [data.parent]
    if "sub" in own and "derivatives" in data.parts:
        root = Path(*data.parts[: len(data.parts) - 1 - data.parts[::-1].index("derivatives")])
        folders.append(root / f"sub-{own['sub']}" / (f"ses-{own['ses']}" if "ses" in own else "") / data.parent.name)
    stem = re.sub(r"(_(ieeg|eeg|meg|raw))?\..*", "", data.name)
    for folder in folders:
        candidates = sorted(folder.glob(f"*{suffix}"))
        found = [path for path in candidates if _fits(path, data) > 0 or path.name in (suffix, f"{stem}_{suffix}")]
        if found:
            return [path for path in found if _fits(path, data) == max(_fits(other, data) for other in found)]
    return []


def companions(data: Path) -> list[Path]:
    """Every file that may decide how a recording is read."""
    own = sorted(p for p in data.rglob("*") if p.is_file()) if data.is_dir() else [data]
    own += [path for suffix in (".eeg", ".vmrk", ".fdt") if (path := data.with_suffix(suffix)).is_file()]
    suffixes = ("channels.tsv", "electrodes.tsv", "coordsystem.json", "events.tsv", "eeg.json", "meg.json")
    return own + [path for suffix in suffixes for path in sidecars(data, suffix)]
