"""A speech model's states: those of Whisper's encoder, averaged over each word."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unshallow.engine.digests import Digests
from unshallow.engine.tasks import Input, Machine, StoredArray, Task
from unshallow.errors import UnshallowError
from unshallow.features.audio_files import audio_of, filled_onsets
from unshallow.features.models import model_source
from unshallow.features.source import FeatureSource, SourceContext
from unshallow.features.space import FeatureSpace
from unshallow.features.wanted import Wanted, wanted_features
from unshallow.io.text import parse_json, read_text
from unshallow.language.source import ModelSource, config_file
from unshallow.progress import stepping
from unshallow.recordings.recording import Recording
from unshallow.stimulus.audio import AUDIO_RATE, Frames, read_audio

MEASURES = ("speech",)
_STATE_RATE = 50  # Whisper's states a second
_WINDOW, _MARGIN = 30, 5  # seconds: all that Whisper hears at once, and how much of either end is only context
_USUAL_WORD = 0.3  # seconds, for a word without an offset


@dataclass(frozen=True)
class Encoder:
    """Layer 0 is the input to the first block, and the last layer is the encoder's output, after its final norm."""

    source: ModelSource
    layer: int
    width: int

    @classmethod
    def checked(cls, source: ModelSource, layer: int | None) -> "Encoder":
        path = config_file(source.name)
        config = parse_json(read_text(path), path)
        if config.get("model_type") != "whisper":
            raise UnshallowError(f"the speech model {source.name} is not a Whisper model.")
        depth = config["encoder_layers"]
        if layer is not None and not 0 <= layer <= depth:
            raise UnshallowError(f"speech_layer {layer}: the encoder of {source.name} has layers 0 to {depth}.")
        return cls(source, depth if layer is None else layer, config["d_model"])

    def states(self, samples: np.ndarray, device: str) -> Frames:
        """The states of the whole sound, each from the window in whose middle it lies."""
        import torch
        from transformers import WhisperFeatureExtractor, WhisperModel

        from unshallow.language.loading import pretrained
        from unshallow.numerics.devices import choose_device

        extractor = pretrained(WhisperFeatureExtractor, self.source, kind="a speech model")
        whisper = pretrained(WhisperModel, self.source, kind="a speech model", dtype=torch.float32)
        encoder = whisper.encoder.to(choose_device(device)).eval()
        stride, parts = _WINDOW - 2 * _MARGIN, []
        for second in stepping("Listening", range(0, -(-len(samples) // AUDIO_RATE), stride)):
            start = max(second - _MARGIN, 0)
            heard = samples[start * AUDIO_RATE : (start + _WINDOW) * AUDIO_RATE]
            spectrogram = extractor(heard, sampling_rate=AUDIO_RATE, return_tensors="pt").input_features
            with torch.inference_mode():
                states = encoder(spectrogram.to(encoder.device), output_hidden_states=True).hidden_states[self.layer]
            first = (second - start) * _STATE_RATE
            parts.append(states[0, first : first + stride * _STATE_RATE].cpu().numpy())
        return Frames(np.concatenate(parts), _STATE_RATE)


def word_spans(words: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each word's start and end in seconds, at least one state apart."""
    starts = filled_onsets(words)
    durations = (words.offset.astype(float) - starts).fillna(_USUAL_WORD).to_numpy()
    return starts, starts + durations.clip(1 / _STATE_RATE)


@dataclass(frozen=True)
class Speech(FeatureSource):
    wanted: Sequence[Wanted]
    model: str
    layer: int | None
    digests: Digests

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        computed = [feature for feature in self.wanted if not feature.in_table(recording.words)]
        if not computed:
            return []
        file = Input.of(audio_of(recording, computed[0].name), self.digests)
        encoder = Encoder.checked(model_source(self.model, self.digests), self.layer)
        starts, stops = word_spans(recording.words)
        task = Task(speech_states, encoder=encoder, file=file, starts=starts, stops=stops)
        return [feature.space(StoredArray(task, "values", encoder.width)) for feature in computed]


def speech_states(
    machine: Machine, encoder: Encoder, file: Input, starts: np.ndarray, stops: np.ndarray
) -> dict[str, np.ndarray]:
    """Reading the speech model's states."""
    states = encoder.states(read_audio(file.path), machine.device)
    return {"values": states.means(starts, stops).astype(np.float32)}


def from_settings(context: SourceContext) -> Speech | None:
    wanted, settings = wanted_features(context.settings, MEASURES), context.settings.features
    return Speech(wanted, settings.speech_model, settings.speech_layer, context.digests) if wanted else None
