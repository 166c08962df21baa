"""Band envelopes and anti-alias filtering, in the frequency domain and without phase shift."""

import numpy as np
from scipy import fft, signal

HIGH_GAMMA = (70.0, 200.0)
_OVERSAMPLING = 4  # at this many times the epochs' rate, linear interpolation is accurate
_PADDING = 3.0  # seconds
_NOTCH_WIDTH = 2.0


def decimation(rate: float, epoch_rate: float) -> int:
    return max(1, int(rate / (_OVERSAMPLING * epoch_rate)))


def prepare(
    samples: np.ndarray, rate: float, epoch_rate: float, band: tuple[float, float] | None, notches: list[float]
) -> np.ndarray:
    """(channel, sample) to float32 at `rate / decimation`, with nothing above half the epochs' rate.

    With a `band`, that is the Hilbert envelope after notches and a fourth-order Butterworth run both ways.
    """
    step, count = decimation(rate, epoch_rate), samples.shape[1]
    lead = step * int(np.ceil(_PADDING * rate / step))
    length = step * fft.next_fast_len(-(-(count + 2 * lead) // step), real=True)
    frequencies = fft.rfftfreq(length, 1 / rate)
    kept = frequencies[: length // step // 2 + 1]
    low_pass = _low_pass_gain(kept, epoch_rate / 2) if epoch_rate < rate else 1.0
    gain = _band_gain(frequencies, rate, band, notches) if band else None
    prepared = np.empty((len(samples), -(-count // step)), np.float32)
    for row, values in zip(prepared, samples, strict=True):
        level = values.mean()
        padded = np.pad((values - level).astype(np.float32), (lead, length - count - lead), "reflect")
        if gain is not None:
            padded = np.abs(fft.ifft(fft.rfft(padded) * gain, length))
        smooth = fft.irfft(fft.rfft(padded)[: len(kept)] * np.float32(low_pass / step), length // step)
        row[:] = smooth[lead // step :][: len(row)]
    return prepared


def _low_pass_gain(frequencies: np.ndarray, cutoff: float) -> np.ndarray:
    """A raised cosine that falls from 1 to 0 over the last 15% below `cutoff`."""
    return np.sin(np.pi / 2 * np.clip((1 - frequencies / cutoff) / 0.15, 0, 1)) ** 2


def _band_gain(frequencies: np.ndarray, rate: float, band: tuple[float, float], notches: list[float]) -> np.ndarray:
    sections = [signal.butter(4, band, "bandpass", fs=rate, output="sos")]
    sections += [signal.tf2sos(*signal.iirnotch(notch, notch / _NOTCH_WIDTH, rate)) for notch in notches]
    response = signal.sosfreqz(np.vstack(sections), frequencies, fs=rate)[1]
    return (2 * np.abs(response) ** 2).astype(np.float32)  # doubled, as the analytic signal's positive half


def line_harmonics(line_frequency: float | None, band: tuple[float, float]) -> list[float]:
    """Where the mains frequency is unknown, both of the world's are removed."""
    bases = [line_frequency] if line_frequency else [50.0, 60.0]
    return [float(notch) for base in bases for notch in np.arange(base, band[1], base)]
