"""The computed features, for arrays in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.errors import UnshallowError
from unshallow.estimators.rows import runs_of
from unshallow.features.audio_files import filled_onsets, require_words_within
from unshallow.features.sources import sound, speech, surprisal
from unshallow.features.sources.word_measures import WordMeasures
from unshallow.features.space import Role
from unshallow.features.wanted import Wanted
from unshallow.language.source import ModelSource
from unshallow.recordings.kinds.fmri import VolumeTimeline
from unshallow.recordings.signals import describe
from unshallow.recordings.timeline import StoryTimeline
from unshallow.stimulus.audio import COLUMNS, Frames, acoustics, read_audio

if TYPE_CHECKING:
    import mne

    from unshallow.language.model import LanguageModel


def event_features(
    responses: xr.DataArray,
    names: Sequence[str],
    *,
    model: "LanguageModel | None" = None,
    context: int = 50,
    syllable_language: str = "en_US",
    audio: str | Path | None = None,
    speech_model: str | Path = "openai/whisper-tiny",
    speech_layer: int | None = None,
    device: str = "auto",
) -> xr.DataArray:
    """Compute features by name, as a study does, with a row for each event of the responses.

    The result serves as the `covariates` of `encode`, or as one of its levels.

    Parameters
    ----------
    responses : xarray.DataArray
        From `word_epochs`, `story_volumes` or `word_responses`; one run, or several runs of one story.
    names : list of str
        Any of a study's `covariates`, such as "frequency", "surprisal", "entropy", "sound" and "speech".
        "surprisal-1" is that of the word before. A column of the words with the same name wins.
        For epochs, "sound" is the sound around each onset. To hold it constant at every lag, use `without_sound`.
    model : LanguageModel, optional
        For "surprisal" and "entropy".
    context : int
        How many tokens the model predicts from.
    syllable_language : str
        The words' language, which chooses the list of frequencies.
    audio : str or pathlib.Path, optional
        The story's sound, which starts at 0 on the words' clock.
    speech_model : str or pathlib.Path
        A Whisper model, for "speech".
    speech_layer : int, optional
        The layer of its encoder; by default the last.
    device : str
        Where the speech model runs.

    Returns
    -------
    xarray.DataArray, (event, feature)
        `feature` gives the name that each column came from.

    Examples
    --------
    >>> baselines = us.event_features(epochs, ["frequency", "surprisal", "surprisal-1"], model=lm)
    >>> result = us.encode(features, epochs, covariates=baselines)
    """
    runs = runs_of(responses)
    if not runs:
        raise UnshallowError("responses must know their words: use word_epochs, story_volumes or word_responses.")
    if len({story.identity for timeline, _ in runs for story in timeline.stories()}) > 1:
        raise UnshallowError("the responses hold several stories. Call event_features for each, and join the results.")
    if isinstance(names, str) or not len(names):
        raise UnshallowError("names must be a list of one or more, as in ['frequency'].")
    wanted = [Wanted.named(name, Role.COVARIATE) for name in names]
    blocks = []
    for timeline, events in runs:
        assert isinstance(timeline, StoryTimeline)
        run = _Run(timeline, events, model, context, syllable_language, audio, str(speech_model), speech_layer, device)
        blocks.append([run.values(feature) for feature in wanted])
    labels = np.repeat(names, [block.shape[1] for block in blocks[0]])
    return xr.DataArray(np.block(blocks), {"event": responses["event"].values, "feature": labels}, ("event", "feature"))


@dataclass(frozen=True)
class _Run:
    timeline: StoryTimeline
    events: np.ndarray
    model: "LanguageModel | None"
    context: int
    language: str
    audio: str | Path | None
    speech_model: str
    speech_layer: int | None
    device: str

    def values(self, feature: Wanted) -> np.ndarray:
        """(event, dim)."""
        words = self.timeline.words
        if feature.in_table(words) or feature.measure not in (*surprisal.MEASURES, *speech.MEASURES, *sound.MEASURES):
            space = WordMeasures([feature], self.language).of_words(words)[0]
        elif feature.measure in surprisal.MEASURES:
            space = feature.space(self._predictions[[feature.measure]].to_numpy())
        elif feature.measure in speech.MEASURES:
            space = feature.space(self._speech_states)
        else:
            sound.require_own_word(feature)
            frames = Frames(acoustics(self._samples)[:, sound.columns_of([feature.measure])])
            if isinstance(self.timeline, VolumeTimeline):
                return sound.AtVolumes.of(self.timeline, self.events)(frames)
            space = feature.space(sound.at_words(frames, filled_onsets(words)))
        return self.timeline.to_events(self.events)(np.asarray(space.values))

    @cached_property
    def _predictions(self) -> pd.DataFrame:
        if self.model is None:
            raise UnshallowError("surprisal and entropy need `model`, a LanguageModel.")
        return self.model.word_predictions(self.timeline.story.words, self.context, self.timeline.story.sentences)

    @cached_property
    def _samples(self) -> np.ndarray:
        if self.audio is None:
            raise UnshallowError("sound and speech need `audio`, the path of the story's sound.")
        require_words_within(self.audio, self.timeline.words)
        return read_audio(self.audio)

    @cached_property
    def _speech_states(self) -> np.ndarray:
        encoder = speech.Encoder.checked(ModelSource(self.speech_model), self.speech_layer)
        states = encoder.states(self._samples, self.device)
        return states.means(*speech.word_spans(self.timeline.words)).astype(np.float32)


def sound_features(audio: str | Path, sfreq: float) -> pd.DataFrame:
    """A sound's envelope, edges and spectrogram over time, as the stimulus of a `ResponseFunction`.

    Parameters
    ----------
    audio : str or pathlib.Path
        A WAV, FLAC, MP3 or Ogg file. Its channels are averaged, and its level is scaled to unit power.
    sfreq : float
        Rows a second. The sound is measured 128 times a second, in windows of 25 ms.

    Returns
    -------
    pandas.DataFrame
        Indexed by `time` in seconds. `envelope` is the root mean square amplitude, and `loudness` is that to the
        power 0.6. `band 1` to `band 8` are the loudness in mel bands up to 8 kHz, and `edges` is their summed rise.

    Examples
    --------
    >>> stimulus = us.sound_features("story.wav", sfreq=64)[["envelope", "edges"]]
    """
    if not 0 < sfreq < np.inf:
        raise UnshallowError(f"sfreq must be above 0; got {sfreq}.")
    frames = Frames(acoustics(read_audio(audio)))
    times = np.arange(0, frames.seconds, 1 / sfreq)
    return pd.DataFrame(frames.around(times, 1 / sfreq), pd.Index(times, name="time"), COLUMNS["sound"])


def without_sound(
    raw: "mne.io.BaseRaw",
    words: pd.DataFrame,
    audio: str | Path,
    *,
    offset: float = 0.0,
    covariates: Sequence[str] = (),
    device: str = "auto",
) -> "mne.io.BaseRaw":
    """Take each channel's response to the story's sound out of a continuous recording, as a study's "sound" does.

    Parameters
    ----------
    raw : mne.io.Raw
        The signal that will be encoded. For a band's envelope, compute that first.
    words : pandas.DataFrame
        The words with their `onset` and `offset` in seconds, as `read_words` gives them.
    audio : str or pathlib.Path
        The story's sound, which starts at 0 on the words' clock.
    offset : float
        The time in the recording, in seconds from its first stored sample, at which the words' clock reads zero.
    covariates : list of str
        The names that `encode` will hold constant. Their responses are fitted beside the sound's, and left in.
    device : str
        "auto", "cpu" or "cuda".

    Returns
    -------
    mne.io.Raw
        A copy. Channels that `word_epochs` would leave out are unchanged.

    Examples
    --------
    >>> epochs = us.word_epochs(us.without_sound(raw, words, "story.wav"), words)
    """
    if not isinstance(words, pd.DataFrame) or not {"word", "onset", "offset"} <= set(words.columns):
        raise UnshallowError("words must be a table with the columns word, onset and offset, as read_words gives.")
    require_words_within(audio, words)
    header = describe(raw, Path(next(iter(raw.filenames), None) or "/the Raw"), 1.0)
    by_word = [np.asarray(space.values) for space in WordMeasures(covariates).of_words(words)]
    values = np.hstack([sound.timing_values(words), *by_word])
    frames, onsets = Frames(acoustics(read_audio(audio))), words.onset.to_numpy(float)

    def cleaned(signal: np.ndarray) -> np.ndarray:
        finite = np.isfinite(signal).all(1)
        signal[finite] -= sound.response_to_sound(
            signal[finite], header.rate, -offset, header.bad_spans, frames, onsets, values, device
        )
        return signal

    copy = raw.copy().load_data(verbose="error")
    return copy.apply_function(cleaned, picks=list(header.used), channel_wise=False, verbose="error")
