"""A small study of each kind of recording, on simulated data that are the same in every release."""

import mne
import numpy as np
import pandas as pd
from scipy.signal import lfilter

KINDS = ["epochs", "fmri", "per-word"]
WINDOW, RATE, OFFSET, REPETITION_TIME = (0.0, 0.5), 8, 1.5, 1.0


def story(rng, count=500):
    """Sentences of ten words. One word has no times."""
    spellings = ["".join(rng.choice(["ba", "to", "mi", "ken"], rng.integers(1, 4))) for _ in range(count)]
    onsets = 2 + np.cumsum(rng.gamma(4, 0.1, count)).round(3)
    words = pd.DataFrame({"word": spellings, "onset": onsets, "offset": onsets + rng.uniform(0.1, 0.3, count).round(3)})
    words.loc[7, ["onset", "offset"]] = np.nan
    return words.assign(sentence=np.arange(count) // 10)


def impulses(words, amplitudes, rate, samples, delay):
    timed = words.onset.notna()
    return np.bincount(((words.onset[timed] + delay) * rate).round().astype(int), amplitudes[timed], samples)[:samples]


def write_kind(kind, folder, protocol="calibrated"):
    """Two runs of one person, in which the first of three channels follows the level "a"."""
    rng = np.random.default_rng(0)
    folder.mkdir(exist_ok=True, parents=True)
    words = story(rng)
    words.to_csv(folder / "words.csv", index=False)
    features = {level: rng.normal(size=(len(words), 5)) for level in "ab"}
    for level, values in features.items():
        np.save(folder / f"{level}.npy", values)
    effect, seconds = features["a"][:, 0], int(words.onset.max())
    for run in (1, 2):
        if kind == "epochs":
            signals = rng.normal(size=(3, 32 * seconds))
            signals[0] += lfilter([1], [1, -0.6], impulses(words, effect, 32, signals.shape[1], OFFSET + 0.2))
            raw = mne.io.RawArray(1e-6 * signals, mne.create_info(list("ABC"), 32, "ecog"), verbose="error")
            raw.set_annotations(mne.Annotations([40 * run], [2], ["BAD_noise"]))
            raw.save(folder / f"sub-1_run-{run}_raw.fif", verbose="error")
        elif kind == "fmri":
            series = rng.normal(size=(seconds + 30, 3))
            series[:, 0] += lfilter([0.4], [1, -0.6], impulses(words, effect, 1, len(series), OFFSET + 4))
            np.save(folder / f"sub-1_run-{run}_bold.npy", series)
        else:
            values = rng.normal(size=(len(words), 3))
            values[:, 0] += 0.5 * effect
            values[rng.choice(len(words), 9)] = np.nan
            np.save(folder / f"sub-1_run-{run}_times.npy", values)
    recording = {
        "epochs": f'data = "sub-*_raw.fif"\noffset = {OFFSET}',
        "fmri": f'data = "sub-*_bold.npy"\noffset = {OFFSET}\nrepetition_time = {REPETITION_TIME}',
        "per-word": 'data = "sub-*_times.npy"\nkind = "per-word"',
    }[kind]
    (folder / "study.toml").write_text(
        f'protocol = "{protocol}"\n[[recordings]]\nwords = "words.csv"\n{recording}\nchannels = ["A", "B", "C"]\n'
        'features = {a = "a.npy", b = "b.npy"}\n'
        f'[encoding]\nwindow = {list(WINDOW)}\nrate = {RATE}\nsurrogates = 99\ncovariates = ["length"]\n'
    )
    return folder / "study.toml", features
