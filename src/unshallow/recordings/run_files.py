"""The files of one run. Light, so that a study with nothing to do ends quickly."""

from dataclasses import dataclass
from pathlib import Path

from unshallow.errors import UnshallowError
from unshallow.io import bids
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

    @property
    def offset(self) -> float:
        offsets = self.settings.offset
        if not isinstance(offsets, dict):
            return offsets
        for name in (self.data.name, self.participant, self.participant.removeprefix("sub-")):
            if name in offsets:
                return offsets[name]
        raise UnshallowError(f"`offset` has no entry for {self.participant!r} or {self.data.name!r}.")

    def paths(self) -> list[Path]:
        """Every file whose change could change the run's results."""
        beside = []
        if "atlas" in self.extras:
            beside.append(bids.labels_file(self.extras["atlas"]))
        if "electrodes" in self.extras:
            beside.append(bids.coordinate_file(self.extras["electrodes"]))
        named = [self.words, *self.features.values(), *self.extras.values()]
        return [*bids.companions(self.data), *named, *filter(Path.is_file, beside)]
