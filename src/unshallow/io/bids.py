"""Finding recordings, their participants, and the files of a pattern that go with them.

A run with nothing to do passes through here, so MNE is not imported. Names are read as the BIDS specification reads
them, and a name that is not BIDS (`P1_run2_raw.fif`) by the same rules.
"""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from unshallow.errors import UnshallowError, listing
from unshallow.io.text import suffix_of

PODCAST_WORDS = "stimuli/podcast_transcript.csv"
PODCAST_HIGH_GAMMA = "derivatives/ecogprep/sub-*/ieeg/sub-*_task-podcast_desc-highgamma_ieeg.fif"
PODCAST_RAW = "sub-*/ieeg/sub-*_task-podcast_ieeg.edf"
SIGNAL_SUFFIXES = (".edf", ".bdf", ".vhdr", ".set", ".fif", ".ds", ".con", ".sqd", ".mefd", ".nwb")
_NOT_RECORDINGS = re.compile(r"sub-emptyroom_|_acq-(crosstalk|calibration)_")
_ENTITY = re.compile(r"([a-z]+)-([A-Za-z0-9+]+)|(?i:(run|ses|session|block|part))(\d+)")
_HEMISPHERE = re.compile(r"(?<=hemi-)[LR]|(?<=\.)[LR](?=\.)|(?<![A-Za-z0-9])[lr]h(?=[._])")


def is_nifti(path: Path) -> bool:
    return suffix_of(path) == ".nii"


def is_gifti(path: Path) -> bool:
    return suffix_of(path) == ".gii"


def is_hdf5(path: Path) -> bool:
    return path.suffix.lower() in (".h5", ".hf5", ".hdf", ".hdf5", ".mat")


def hemisphere_of(path: Path) -> str:
    """The side, "left" or "right", if the name gives it as BIDS, FreeSurfer or the HCP do."""
    found = _HEMISPHERE.search(path.name)
    return {"l": "left", "r": "right"}[found[0][0].lower()] if found else ""


def pair_hemispheres(paths: Sequence[Path]) -> dict[Path, Path | None]:
    """Each run's file, with that of its right hemisphere if it is a left one and there are two."""
    rights = {
        (path.parent, _HEMISPHERE.sub("", path.name)): path
        for path in paths
        if is_gifti(path) and hemisphere_of(path) == "right"
    }
    pairs = {
        path: rights.get((path.parent, _HEMISPHERE.sub("", path.name))) if hemisphere_of(path) == "left" else None
        for path in paths
    }
    return {path: right for path, right in pairs.items() if path not in pairs.values()}


def is_epochs(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(("-epo.fif", "_epo.fif"))


def is_table(path: Path) -> bool:
    return suffix_of(path) in (".csv", ".tsv", ".txt", ".1d", ".xlsx", ".npy")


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
    found = sorted(
        path
        for kind in ("ieeg", "eeg", "meg")
        for folder in (f"sub-*/{kind}", f"sub-*/ses-*/{kind}")
        for path in root.glob(f"{folder}/sub-*_{kind}.*")
        if path.suffix in SIGNAL_SUFFIXES and not _NOT_RECORDINGS.search(path.name)
    )
    found = [path for path in found if task in (None, entities(path).get("task"))]
    if not found:
        raise UnshallowError(f"{root} holds no iEEG, EEG or MEG recording" + (f" of task {task!r}." if task else "."))
    if len(tasks := {entities(path).get("task") for path in found}) > 1:
        raise UnshallowError(f"{root} holds several tasks ({listing(sorted(map(str, tasks)))}). Set `task`.")
    return found


def _parts(name: str) -> list[str]:
    """A file's name without its extensions, cut at the underscores."""
    return re.sub(r"(\.[A-Za-z][\w]*|\.1[dD])+$", "", name).split("_")


def entities(path: Path) -> dict[str, str]:
    """The key-value pairs of a BIDS name. `run2` counts as `run-2`."""
    pairs = filter(None, map(_ENTITY.fullmatch, _parts(path.name)))
    return {(pair[1] or pair[3]).lower(): pair[2] or pair[4] for pair in pairs}


def compared_entities(path: Path) -> dict[str, str]:
    """Entities as they are compared, so that `run-1` is `run-01`."""
    return {key: bare(value) for key, value in entities(path).items() if key != "split"}


def other_parts(path: Path) -> list[str]:
    """The parts of a name that are no entities, such as `P1` and `raw`."""
    return [part for part in _parts(path.name) if not _ENTITY.fullmatch(part)]


def bare(participant: object) -> str:
    """A name to match by, in which "sub-01", "01" and "1" are the same. It is the one notion of who is who."""
    name = re.sub(r"^sub[-_]", "", str(participant).strip().casefold())
    return re.sub(r"^0+(?=\d+$)", "", name)


def participant_of(path: Path, pattern: Path) -> str:
    """The BIDS subject; or the word of the path in which the pattern's first wildcard stands; or the file's name."""
    wild = _first_wildcard(path, pattern)
    if subject := entities(path).get("sub"):
        # In `sub-NY_1`, which is not BIDS, the label goes on past the underscore.
        longer = re.search(rf"sub-{re.escape(subject)}_([A-Za-z0-9]+)[_.]", path.name + ".")
        goes_on = longer and subject.isalpha() and not _ENTITY.fullmatch(longer[1])
        if longer and goes_on and (re.search(r"\d", longer[1]) or len(longer[1]) == 1):
            return f"sub-{subject}_{longer[1]}"
        return f"sub-{subject}"
    folders = [folder for folder in path.parents if re.fullmatch(r"sub-\w+", folder.name)]
    if folders and (_is_a_persons(folders[0]) or (is_pattern(pattern) and bare(wild) in ("", bare(folders[0].name)))):
        return folders[0].name
    return wild or _before_entities("_".join(_parts(path.name))) or path.name.partition(".")[0]


def _is_a_persons(folder: Path) -> bool:
    """A folder `sub-07` is, and so is one of several; a lone `sub-study` is not."""
    numbered = re.fullmatch(r"sub-[A-Za-z]{0,4}_?\d\w*", folder.name)
    return bool(numbered) or any(other != folder and other.is_dir() for other in folder.parent.glob("sub-*"))


def _first_wildcard(path: Path, pattern: Path) -> str:
    """What the first wildcard stands for, with the letters before it, but without any run or task."""
    if not is_pattern(pattern):
        return ""
    parts = re.split(r"((?:[A-Za-z0-9]*(?:\*|\?|\[.*?\]))+)", str(pattern))
    found = re.fullmatch("".join("(.*?)" if at % 2 else re.escape(part) for at, part in enumerate(parts)), str(path))
    if not found or re.search(r"(^|[_/\\])(run|ses|task|part|block)-$", parts[0]):
        return ""
    return _before_entities(re.split(r"[/\\]", found[1])[0].removesuffix(path.suffix))


def _before_entities(name: str) -> str:
    return re.split(r"(?i)(?:^|_)(?:(?:task|ses|run|acq)-|(?:run|ses|session|block|part)\d+(?:_|$))", name)[0]


def unclear_labels(paths: Sequence[Path]) -> list[Path]:
    """Files such as `sub-01_a` and `sub-01_b`, which may be one person's or two people's."""
    seen: dict[tuple[Path, str], dict[str, Path]] = {}
    for path in paths:
        person, parts = participant_of(path, path), _parts(path.name)
        if parts[0] == person and len(parts) > 1 and not _ENTITY.fullmatch(parts[1]):
            seen.setdefault((path.parent, person), {})[parts[1]] = path
    return next((list(files.values()) for files in seen.values() if len(files) > 1), [])


def partner(pattern: Path, data: Path, *people: str) -> Path:
    """The file of `pattern` that goes with a recording, whose participant has the names `people`."""
    found = matches(pattern)
    if not is_pattern(pattern):
        return found[0]
    fits = {path: _fit(path, pattern, data, set(map(bare, people))) for path in found}
    best = [path for path in found if fits[path] == max(fits.values()) > 0]
    if len(best) != 1:
        raise UnshallowError(f"{len(best)} files of {pattern} go with {data}, and exactly one must. {listing(best)}")
    return best[0]


def _fit(path: Path, pattern: Path, data: Path, people: set[str]) -> int:
    """How much of its name a file shares with a recording, or 0 if it is another run's or person's."""
    ours, theirs = compared_entities(data), compared_entities(path)
    shared = (ours.keys() & theirs.keys()) - {"desc", "res", "den"}
    if any(ours[key] != theirs[key] for key in shared):
        return 0
    owner = participant_of(path, pattern)
    same_person = bare(owner) in people
    wild = _first_wildcard(path, pattern)
    has_owner = owner.startswith("sub-") or (wild and any(part.startswith(wild) for part in path.parts))
    if has_owner and not same_person and owner not in _parts(data.name):
        return 0
    varying = set(other_parts(path)) - set(other_parts(pattern))
    return len(shared) + same_person + len(varying & set(other_parts(data)))
