"""What a user can say about a file of words, and the usual names of its columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from unshallow.errors import UnshallowError, suggest
from unshallow.io.tables import RowFilter, first_of, named_column, usual_column

if TYPE_CHECKING:
    from unshallow.settings.recordings import RecordingSettings

SECONDS = {"s": 1.0, "cs": 1e-2, "ms": 1e-3, "us": 1e-6}
_UNITS = ("", "_s", "_sec", "_secs", "_seconds", "_ms", "_msec", "_milliseconds")
_ONSETS = "onset word_onset start word_start start_time starttime onset_time onsets begin begin_time tmin xmin time"
_OFFSETS = "offset word_offset end word_end end_time endtime offset_time offsets stop tmax xmax"
_DURATIONS = "duration word_duration dur"

WORD_NAMES = ("word", "words", "token")  # these hold words and nothing else
USUAL_NAMES = {
    "word": (*WORD_NAMES, "text", "transcript", "label", "value", "stimulus"),
    "onset": tuple(name + unit for name in _ONSETS.split() for unit in _UNITS),
    "offset": tuple(name + unit for name in _OFFSETS.split() for unit in _UNITS),
    "duration": tuple(name + unit for name in _DURATIONS.split() for unit in _UNITS),
    "sentence": (
        *("sentence_id", "sent_id", "sentid", "sentence_number", "sentence_nr", "sent_nr"),
        *("sentence_idx", "sentence_index", "sentence"),
    ),
    "sentence_text": ("sentence_text", "full_sentence", "sentence"),
    "syllables": ("syllables", "n_syllables", "syllable_count", "nsyl"),
    "participant": ("participant", "participant_id", "subject", "subject_id", "subj", "subj_id", "subj_nr"),
    "story": (),
}


@dataclass(frozen=True)
class WordOptions:
    """The arguments of `read_words`, which explains them. `keys` names the columns that identify a word."""

    columns: Mapping[Any, str | int] = field(default_factory=dict)
    tier: str | None = None
    time_unit: str | float | None = None
    timed: bool = True
    rows: RowFilter = field(default_factory=dict)
    order: Sequence[str] | None = None
    keys: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if unknown := sorted(set(self.columns) - set(USUAL_NAMES)):
            raise UnshallowError(f"columns: {unknown[0]!r} is unknown. {suggest(unknown[0], USUAL_NAMES)}")
        unit = self.time_unit
        if not (unit is None or unit in SECONDS or (isinstance(unit, int | float) and unit > 0)):
            raise UnshallowError(
                f"time_unit {unit!r} is unknown. The choices are {', '.join(SECONDS)}, or one unit's length in seconds."
            )

    @classmethod
    def of(cls, settings: "RecordingSettings", timed: bool = True) -> "WordOptions":
        """The options that a study's `[[recordings]]` table gives."""
        chosen = settings.columns, settings.tier, settings.time_unit
        return cls(*chosen, timed, settings.rows, settings.order, settings.keys)

    def might_have(self, role: str, names: Iterable[str]) -> bool:
        """Whether a header has a column for this role, or even two."""
        return first_of([str(self.columns[role])] if role in self.columns else USUAL_NAMES[role], names) is not None

    def column(self, role: str, names: Iterable[str], path: object) -> str | None:
        """The column of a role: the one named in `columns`, where "" means none, or else that of a usual name."""
        if role not in self.columns:
            advice = f'Give the exact name of one, as in columns = {{{role} = "…"}}.'
            return usual_column(USUAL_NAMES[role], names, path, advice)
        return named_column(str(self.columns[role]), names, path) if self.columns[role] != "" else None
