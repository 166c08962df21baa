"""The story's acoustics: its envelope, its edges and its spectrogram.

How they reach the events depends on the recording.

- In a continuous signal, a covariate's response function is fitted and taken out before epochs are cut.
- In fMRI, the sound is carried onto volumes by the same haemodynamic response as the words.
- As a level of a continuous signal, each word has the sound in some spans around its onset.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import resample_poly

from unshallow.engine.digests import Digests
from unshallow.engine.store import Record
from unshallow.engine.tasks import Input, Machine, StoredArray, Task
from unshallow.errors import UnshallowError
from unshallow.features.audio_files import audio_of, filled_onsets
from unshallow.features.source import FeatureSource, SourceContext
from unshallow.features.space import Clock, FeatureSpace, Role
from unshallow.features.wanted import Wanted, wanted_features
from unshallow.recordings.haemodynamics import carry
from unshallow.recordings.kinds.electrophysiology import Electrophysiology
from unshallow.recordings.kinds.fmri import VolumeTimeline
from unshallow.recordings.recording import Recording
from unshallow.stimulus import measures
from unshallow.stimulus.audio import COLUMNS, Frames, acoustics, read_audio

MEASURES = tuple(COLUMNS)
RESPONSE_LAGS = (-0.1, 0.8)  # seconds
WORD_SPANS = np.array([-0.2, 0.0, 0.1, 0.2, 0.4])  # their edges, in seconds from a word's onset
_FITTING_RATE = 64
# For each sample. The penalty that predicts best is far larger, and leaves enough of the response to be found.
_PENALTY = 1e-3
_MEASURE_WIDTH = 2  # a word's measure, and where it is missing; a model's states are too many to fit at every lag
_VOLUME_STEP = 0.1  # seconds
_SHORTEST_STRETCH = 2.0  # seconds between spans marked bad


def columns_of(names: Sequence[str]) -> list[int]:
    """The places among the acoustics of these measures' columns, each once."""
    return sorted({COLUMNS["sound"].index(column) for name in names for column in COLUMNS[name]})


def require_own_word(feature: Wanted) -> None:
    if feature.words_back:
        raise UnshallowError(f"{feature.name!r}: sound is not taken word by word. Name {feature.measure!r} alone.")


def at_words(sound: Frames, onsets: np.ndarray) -> np.ndarray:
    """(word, span × column)."""
    return np.hstack([sound.means(onsets + start, onsets + stop) for start, stop in pairwise(WORD_SPANS)])


@dataclass(frozen=True)
class AtVolumes:
    """`times` are the volumes' on the sound's clock."""

    times: np.ndarray
    repetition_time: float
    delays: Sequence[float] | None

    @classmethod
    def of(cls, timeline: VolumeTimeline, events: np.ndarray) -> "AtVolumes":
        first_volume = np.nanmedian(timeline.words.onset.to_numpy() - timeline.onsets)
        return cls(timeline.volume_times[events] + first_volume, timeline.repetition_time, timeline.delays)

    def __call__(self, sound: Frames) -> np.ndarray:
        moments = np.arange(0, sound.seconds + _VOLUME_STEP, _VOLUME_STEP)
        return carry(sound.around(moments, _VOLUME_STEP), moments, self.times, self.repetition_time, self.delays)


def response_to_sound(
    signal: np.ndarray,
    rate: float,
    start: float,
    bad_spans: np.ndarray,
    sound: Frames,
    onsets: np.ndarray,
    word_values: np.ndarray,
    device: str = "auto",
) -> np.ndarray:
    """The part of `signal` (channel, sample) that follows the sound.

    `start` is the first sample's time on the sound's clock, and `bad_spans` are seconds from that sample.
    The response to `word_values` (word, covariate) is fitted alongside, and left in the signal. Otherwise the
    sound would stand in for the words, and taking it out would put an inverted copy of the sound into the signal.
    """
    from unshallow.estimators.response_function import ResponseFunction

    step = max(1, int(rate // _FITTING_RATE))
    slow = resample_poly(signal - signal.mean(1, keepdims=True), 1, step, axis=1).T
    times = start + np.arange(len(slow)) * step / rate
    heard = sound.around(times, step / rate)
    stimulus = np.hstack([heard, _impulses(onsets, word_values, times)])

    usable = (times >= 0) & (times <= sound.seconds)
    for first, last in np.searchsorted(times, start + bad_spans):
        usable[first:last] = False
    stretches = list(_stretches(usable, round(_SHORTEST_STRETCH * rate / step)))
    if not stretches:
        raise UnshallowError("no stretch of the recording overlaps the sound, outside the spans that are marked bad.")
    model = ResponseFunction(*RESPONSE_LAGS, rate / step, penalty=_PENALTY * usable.sum(), device=device)
    model.fit([stimulus[part] for part in stretches], [slow[part] for part in stretches])

    model.coef_[:, heard.shape[1] :] = 0
    response = model.predict(stimulus).T
    response = (response - response.mean(1, keepdims=True)).astype(signal.dtype)
    return resample_poly(response, step, 1, axis=1)[:, : signal.shape[1]]


def _impulses(onsets: np.ndarray, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(sample, covariate). Each word's values are shared between the two samples nearest its onset."""
    return carry(values, onsets, times, times[1] - times[0], delays=[0.0])


def _stretches(usable: np.ndarray, shortest: int) -> Iterator[slice]:
    for start, stop in np.flatnonzero(np.diff(usable, prepend=False, append=False)).reshape(-1, 2):
        if stop - start >= shortest:
            yield slice(start, stop)


def timing_values(words: pd.DataFrame) -> np.ndarray:
    """(word, 2): that there is a word, and its duration."""
    return np.column_stack([np.ones(len(words)), measures.duration(words)])


@dataclass(frozen=True)
class Sound(FeatureSource):
    wanted: Sequence[Wanted]
    digests: Digests

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        spaces = []
        for feature in self._computed(recording):
            sound, timeline = self._acoustics(recording, [feature]), recording.timeline
            if isinstance(timeline, VolumeTimeline):
                task = Task(sound_at_volumes, sound=sound, volumes=AtVolumes.of(timeline, recording.events))
                values = StoredArray(task, "values", sound.width * len(timeline.delays or [0]))
                spaces.append(FeatureSpace(feature.name, values, feature.role, Clock.EVENTS))
            elif not self._is_taken_out(feature, recording):
                task = Task(sound_at_words, sound=sound, onsets=filled_onsets(recording.words))
                spaces.append(feature.space(StoredArray(task, "values", sound.width * (len(WORD_SPANS) - 1))))
        return spaces

    def cleaned(self, recording: Recording, signal: Task, covariates: Sequence[FeatureSpace]) -> Task:
        taken_out = [feature for feature in self._computed(recording) if self._is_taken_out(feature, recording)]
        if not taken_out:
            return signal
        by_word = [space.values for space in covariates if space.clock is Clock.WORDS and space.width <= _MEASURE_WIDTH]
        return Task(
            remove_sound,
            prepared=signal,
            sound=self._acoustics(recording, taken_out),
            start=-recording.files.offset,
            bad_spans=recording.header.bad_spans,
            onsets=recording.words.onset.to_numpy(float),
            word_values=[timing_values(recording.words), *by_word],
        )

    def _computed(self, recording: Recording) -> list[Wanted]:
        computed = [feature for feature in self.wanted if not feature.in_table(recording.words)]
        for feature in computed:
            require_own_word(feature)
        return computed

    @staticmethod
    def _is_taken_out(feature: Wanted, recording: Recording) -> bool:
        return feature.role is Role.COVARIATE and isinstance(recording, Electrophysiology)

    def _acoustics(self, recording: Recording, features: Sequence[Wanted]) -> StoredArray:
        file = Input.of(audio_of(recording, features[0].name), self.digests)
        columns = columns_of([feature.measure for feature in features])
        return StoredArray(Task(measure_sound, file=file, columns=columns), "values", len(columns))


def measure_sound(machine: Machine, file: Input, columns: list[int]) -> dict[str, np.ndarray]:
    """Measuring the sound."""
    return {"values": acoustics(read_audio(file.path))[:, columns]}


def sound_at_words(machine: Machine, sound: StoredArray, onsets: np.ndarray) -> dict[str, np.ndarray]:
    """Matching the sound to words."""
    return {"values": at_words(Frames(sound.load()), onsets)}


def sound_at_volumes(machine: Machine, sound: StoredArray, volumes: AtVolumes) -> dict[str, np.ndarray]:
    """Carrying the sound onto volumes."""
    return {"values": volumes(Frames(sound.load()))}


def remove_sound(
    machine: Machine,
    prepared: Record,
    sound: StoredArray,
    start: float,
    bad_spans: np.ndarray,
    onsets: np.ndarray,
    word_values: Sequence[np.ndarray | StoredArray],
) -> dict[str, Any]:
    """Taking out the response to sound."""
    values = np.hstack([part.load() if isinstance(part, StoredArray) else part for part in word_values])
    record, frames = dict(prepared), Frames(sound.load())
    signal = record["signal"]
    record["signal"] = signal - response_to_sound(
        signal, record["rate"], start, bad_spans, frames, onsets, values, machine.device
    )
    return record


def from_settings(context: SourceContext) -> Sound | None:
    wanted = wanted_features(context.settings, MEASURES)
    return Sound(wanted, context.digests) if wanted else None
