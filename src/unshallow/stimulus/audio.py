"""A story's sound: reading it, and its envelope, edges and spectrogram over time."""

from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
from scipy import fft, signal

from unshallow.errors import UnshallowError, blaming, refuse_past

AUDIO_RATE = 16_000
FRAME_RATE = 128
MAX_HOURS = 6
BANDS = 8
COLUMNS = {
    "envelope": ["envelope", "loudness"],
    "edges": ["edges"],
    "spectrogram": [f"band {number + 1}" for number in range(BANDS)],
}
COLUMNS["sound"] = [name for names in COLUMNS.values() for name in names]
_WINDOW, _FFT = 400, 512  # samples: 25 ms, padded
_COMPRESSION = 0.6  # loudness grows about as this power of amplitude


def _soundfile() -> ModuleType:
    try:
        import soundfile
    except ImportError:
        raise UnshallowError('reading audio needs soundfile. Install it with: pip install "unshallow[sound]"') from None
    return soundfile


def audio_seconds(path: str | Path) -> float:
    """The length, from the file's header alone."""
    with blaming(path):
        seconds = _soundfile().info(path).duration
    refuse_past(MAX_HOURS * 3600, seconds, f"{path}, seconds of sound")
    return seconds


def read_audio(path: str | Path) -> np.ndarray:
    """The mean of the file's channels, at `AUDIO_RATE`."""
    if audio_seconds(path) < 1:
        raise UnshallowError(f"{path} holds less than a second of sound.")
    with blaming(path), _soundfile().SoundFile(path) as file:
        samples = np.concatenate([block.mean(1) for block in file.blocks(2**20, dtype="float32", always_2d=True)])
        rate = file.samplerate
    if not np.isfinite(samples).all() or not np.ptp(samples):
        raise UnshallowError(f"{path} is silent, or holds samples that are not finite.")
    return signal.resample_poly(samples - samples.mean(), AUDIO_RATE, rate).astype(np.float32)


def acoustics(samples: np.ndarray) -> np.ndarray:
    """(frame, column) with the columns of "sound". Frame k is centred on k / `FRAME_RATE` seconds."""
    from transformers.audio_utils import mel_filter_bank

    # At unit power, so that stories whose files differ in gain can share weights.
    padded = np.pad(samples / samples.std(), _WINDOW // 2)
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[:: AUDIO_RATE // FRAME_RATE]
    taper = signal.windows.hann(_WINDOW, sym=False).astype(np.float32)
    taper /= np.linalg.norm(taper)
    filters = mel_filter_bank(_FFT // 2 + 1, BANDS, 50, AUDIO_RATE / 2, AUDIO_RATE)
    filters = np.column_stack([np.ones(len(filters)), filters])  # all frequencies, and then each band
    powers = [
        np.abs(fft.rfft(frames[start : start + 4096] * taper, _FFT)) ** 2 @ filters
        for start in range(0, len(frames), 4096)
    ]
    amplitudes = np.sqrt(np.concatenate(powers) * 2 / _FFT)
    compressed = amplitudes**_COMPRESSION
    bands = compressed[:, 1:]
    edges = np.gradient(bands, axis=0).clip(0).sum(1)
    return np.column_stack([amplitudes[:, 0], compressed[:, 0], edges, bands]).astype(np.float32)


@dataclass(frozen=True)
class Frames:
    """`values` is (frame, column), with frame k centred on k / `rate` seconds. There is silence on either side."""

    values: np.ndarray
    rate: float = FRAME_RATE

    @property
    def seconds(self) -> float:
        return len(self.values) / self.rate

    def means(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """(span, column): the mean between each start and stop, in seconds."""
        edges = (np.arange(len(self.values) + 1) - 0.5) / self.rate
        sums = np.empty((len(starts), self.values.shape[1]))
        for column, values in enumerate(self.values.T):
            integral = np.concatenate([[0], np.cumsum(values, dtype=float)]) / self.rate
            sums[:, column] = np.interp(stops, edges, integral) - np.interp(starts, edges, integral)
        return sums / (stops - starts)[:, None]

    def around(self, times: np.ndarray, width: float) -> np.ndarray:
        return self.means(times - width / 2, times + width / 2)
