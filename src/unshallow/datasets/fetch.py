"""Downloading a public set into the cache. A file takes its name only once it is verified."""

import os
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

from unshallow.datasets.catalogue import DATASETS, Dataset, cache_folder
from unshallow.errors import UnshallowError, blaming, listing, suggest
from unshallow.io.bids import bare
from unshallow.io.ownership import require_replaceable, sha256_of, write_receipt
from unshallow.progress import console, tracking

PODCAST_AUDIO = "stimuli/podcast.wav"


def fetch(
    name: str,
    folder: str | Path | None = None,
    *,
    participants: Sequence[str] | None = None,
    recordings: str = "high-gamma",
    audio: bool = False,
) -> Path:
    """Download a public set, verified. Files that are there already are left as they are.

    Parameters
    ----------
    name : str
        A probe set such as "blimp", the corpus "rev16", the recordings "podcast", or the atlas "destrieux".
    folder : str or pathlib.Path, optional
        A data folder to download into. By default the cache, which `UNSHALLOW_CACHE` can move.
    participants : list of str, optional
        For "podcast": some of "01" to "09". By default all.
    recordings : {"high-gamma", "raw", "none"}
        For "podcast": which recordings to take beside the transcript and the electrode tables.
    audio : bool
        For "podcast": also take `stimuli/podcast.wav`, which is 318 MB.

    Returns
    -------
    pathlib.Path
        The set's folder.

    Examples
    --------
    >>> us.fetch("podcast", participants=["03"])
    """
    if name == "destrieux":
        return destrieux_atlas()[0].parent
    if name not in DATASETS:
        raise UnshallowError(f"{name!r} is not a known set. {suggest(name, [*DATASETS, 'destrieux'])}")
    dataset = DATASETS[name]
    home = Path(folder or cache_folder()) / dataset.folder
    wanted = podcast_files(participants, recordings, audio) if name == "podcast" else dataset.checksums()
    missing = {file: digest for file, digest in wanted.items() if not (home / file).is_file()}
    for file in missing:
        require_replaceable(home / file)  # a link to a file that is not there yet, as in a DataLad clone
    if not missing:
        return home
    if os.environ.get("UNSHALLOW_OFFLINE"):
        raise UnshallowError(
            f"{name} is not in {home}, and UNSHALLOW_OFFLINE is set. Run `unshallow fetch {name}` where there is a "
            "network."
        )
    console.print(f"Fetching {name}: {len(missing)} file{'s' * (len(missing) > 1)} into {home}")
    home.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".partial-", dir=home) as scratch,
        tracking(f"Fetching {name}", len(missing)),
    ):
        if dataset.archive:
            _unpack(_download(dataset, dataset.archive, None, Path(scratch)), list(missing), Path(scratch))
        for file, digest in missing.items():
            arrived = Path(scratch) / file if dataset.archive else _download(dataset, file, digest, Path(scratch))
            if digest is None:
                _check_shape(dataset, arrived)
                write_receipt(home / file, [sha256_of(arrived)])
            (home / file).parent.mkdir(parents=True, exist_ok=True)
            arrived.replace(home / file)
    return home


def podcast_files(participants: Sequence[str] | None, recordings: str, audio: bool = False) -> dict[str, str | None]:
    unwanted = {"high-gamma": (".edf",), "raw": (".fif",), "none": (".edf", ".fif")}
    if recordings not in unwanted:
        raise UnshallowError(f"recordings {recordings!r} is unknown. {suggest(recordings, unwanted)}")
    known = [f"{number:02}" for number in range(1, 10)]
    chosen = [bare(str(person)).zfill(2) for person in participants or known]
    if unknown := set(chosen) - set(known):
        raise UnshallowError(f"the Podcast set has participants 01 to 09, not {listing(sorted(unknown))}.")
    return {
        file: digest
        for file, digest in DATASETS["podcast"].checksums().items()
        if ("sub-" not in file or any(f"sub-{person}" in file for person in chosen))
        and not file.endswith(unwanted[recordings])
        and (audio or file != PODCAST_AUDIO)
    }


def local_files(name: str, data_folder: Path | None) -> list[Path] | None:
    """A set's files in the user's own folder, or else in the cache. None if they must be fetched."""
    dataset = DATASETS[name]
    for root in filter(None, [data_folder, cache_folder()]):
        paths = [root / dataset.folder / file for file in dataset.checksums()]
        if all(path.is_file() for path in paths):
            return paths
        patterns = dataset.stand_ins if root == data_folder else ()
        if found := sorted(path for pattern in patterns for path in (root / dataset.folder).rglob(pattern)):
            return found
    return None


def dataset_files(name: str, data_folder: Path | None) -> list[Path]:
    return local_files(name, data_folder) or [fetch(name) / file for file in DATASETS[name].checksums()]


class _Bar:
    """The progress bar that pooch expects."""

    def __init__(self, advance: Callable[[float], None]) -> None:
        self.total, self._advance, self._done = 0, advance, False

    def update(self, size: int) -> None:
        if self.total and not self._done:
            self._advance(size / self.total)

    def reset(self) -> None:
        self._done = True

    close = reset


def _download(dataset: Dataset, file: str, digest: str | None, scratch: Path) -> Path:
    import pooch
    import requests

    mirror = os.environ.get("UNSHALLOW_MIRROR")
    address = dataset.address + file.replace("/", dataset.separator)
    if mirror:
        address = f"{mirror.rstrip('/')}/{dataset.folder}/{file}"
    pooch.get_logger().setLevel("WARNING")
    try:
        with tracking(file, 1) as advance:
            downloader = pooch.HTTPDownloader(progressbar=_Bar(advance), chunk_size=2**20, timeout=60)
            return Path(pooch.retrieve(address, digest, Path(file).name, scratch, downloader=downloader))
    except requests.RequestException as error:
        raise UnshallowError(f"{address} could not be downloaded ({error}). Finished files are kept.") from error
    except ValueError as error:
        raise UnshallowError(f"{address} did not match its checksum, and was discarded.") from error


def _unpack(archive: Path, names: list[str], scratch: Path) -> None:
    with blaming(f"the download {archive.name}"), zipfile.ZipFile(archive) as packed:
        members = {Path(member).name: member for member in packed.namelist()}
        for name in names:
            (scratch / name).write_bytes(packed.read(members[name]))


def _check_shape(dataset: Dataset, path: Path) -> None:
    from unshallow.probing.sets import read_probe_set

    try:
        found = read_probe_set(path)
    except UnshallowError as error:
        raise UnshallowError(f"the download {path.name} is not the expected set, and was discarded: {error}") from None
    items = found.table["item"].nunique() + found.identical_pairs
    if dataset.items and items != (expected := dataset.items // len(dataset.names)):
        raise UnshallowError(f"the download {path.name} has {items:,} items, not {expected:,}, and was discarded.")


def destrieux_atlas() -> tuple[Path, dict[int, str]]:
    """Nilearn's Destrieux volume and its labels, from the cache or else downloaded."""
    import warnings

    from nilearn.datasets import fetch_atlas_destrieux_2009

    # Nilearn fetches from its own host, which a mirror does not stand in for.
    stays_local = os.environ.get("UNSHALLOW_OFFLINE") or os.environ.get("UNSHALLOW_MIRROR")
    if stays_local and not any((cache_folder() / "destrieux_2009").glob("*.nii.gz")):
        raise UnshallowError(
            "the Destrieux atlas is not cached. Run `unshallow fetch destrieux` where there is a network."
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # about labels that no voxel has
            atlas = fetch_atlas_destrieux_2009(data_dir=cache_folder(), verbose=0)
    except OSError as error:
        raise UnshallowError(f"the Destrieux atlas could not be downloaded ({type(error).__name__}).") from error
    return Path(atlas.maps), dict(zip(atlas.lut["index"], atlas.lut["name"], strict=True))
