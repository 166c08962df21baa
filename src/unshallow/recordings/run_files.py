"""The files of one run. Light, so that a study with nothing to do ends quickly."""

from dataclasses import dataclass
from pathlib import Path

from unshallow.errors import UnshallowError
from unshallow.io import bids
from unshallow.io.sidecars import companions
from unshallow.settings.recordings import RecordingSettings


@dataclass(frozen=True)
class RunFiles:
    """One recording, and the files that go with it."""

    settings: RecordingSettings
    kind: str
    participant: str
    data: Path
    words: Path
    features: dict[str, Path]
    extras: dict[str, Path]  # every other setting that names a file, such as `mask`, where given
    story: str = ""  # its label in the word table's `story` column, if there is one
    cropped: float = 0.0  # seconds cut from the recording's start since the words were timed

    @property
    def offset(self) -> float:
        offsets = self.settings.offset
        if not isinstance(offsets, dict):
            return offsets - self.cropped
        by_person = {bids.bare(name): offset for name, offset in offsets.items()}
        offset = offsets.get(self.data.name, by_person.get(bids.bare(self.participant)))
        if offset is None:
            raise UnshallowError(f"`offset` has no entry for {self.participant!r} or {self.data.name!r}.")
        return offset

    def is_chosen(self) -> bool:
        """Whether the setting `participants`, if it is given, names this one."""
        chosen = self.settings.participants
        return not chosen or bids.bare(self.participant) in map(bids.bare, chosen)

    def paths(self) -> list[Path]:
        """Every file whose change could change the run's results."""
        beside = []
        if "atlas" in self.extras:
            beside.append(bids.labels_file(self.extras["atlas"]))
        if "electrodes" in self.extras:
            beside.append(bids.coordinate_file(self.extras["electrodes"]))
        named = [self.words, *self.features.values(), *self.extras.values()]
        return [*companions(self.data), *named, *filter(Path.is_file, beside)]
