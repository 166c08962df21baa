"""The calls and commands around an encoding, on a small and a large simulated ECoG study with noise for its sound."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import soundfile
import xarray as xr

import unshallow as us
from benchmarks.material import podcast_words
from benchmarks.measure import command, stopwatch

WINDOW = (-0.25, 0.75)
RATE = 128  # of the recordings


@dataclass(frozen=True)
class Study:
    words: int
    people: int
    channels: int  # of each person


SMALL, LARGE = Study(600, 3, 8), Study(5000, 8, 32)


def write_study(folder, size):
    rng, words = np.random.default_rng(0), podcast_words()[["word", "onset", "offset"]][: size.words]
    words.to_csv(folder / "words.csv", index=False)
    seconds = int(words.onset.max()) + 5
    soundfile.write(folder / "story.wav", 0.1 * rng.standard_normal(16_000 * seconds, np.float32), 16_000)
    for level in "ab":
        np.save(folder / f"{level}.npy", rng.standard_normal((size.words, 32), np.float32))
    for person in range(size.people):
        signals, info = (
            rng.standard_normal((size.channels, RATE * seconds)),
            mne.create_info(size.channels, RATE, "eeg"),
        )
        mne.io.RawArray(signals, info, verbose="error").save(folder / f"sub-{person}_raw.fif", verbose="error")
    for name, covariates in {"plain": [], "baselines": ["frequency", "sound"]}.items():
        (folder / f"{name}.toml").write_text(
            f'output = "{name}"\n[[recordings]]\nwords = "words.csv"\ndata = "sub-*_raw.fif"\naudio = "story.wav"\n'
            f'features = {{a = "a.npy", b = "b.npy"}}\n[encoding]\nwindow = {list(WINDOW)}\ncovariates = {covariates}\n'
        )


def in_python(folder, size):
    """Seconds by call."""
    seconds = {}

    def timed(name, call, *arguments, **options):
        with stopwatch() as measured:
            result = call(*arguments, **options)
        seconds[name] = measured.seconds
        return result

    audio, levels = folder / "story.wav", {level: np.load(folder / f"{level}.npy") for level in "ab"}
    raws = [mne.io.read_raw(path, verbose="error") for path in sorted(folder.glob("sub-*"))]
    words = timed("`read_words`", us.read_words, folder / "words.csv")
    each = timed("`word_epochs`, everyone", lambda: [us.word_epochs(raw, words, window=WINDOW) for raw in raws])
    timed("`without_sound`, one person", us.without_sound, raws[0], words, audio)
    timed("`event_features`, frequency", us.event_features, each[0], ["frequency"])
    timed("`event_features`, Whisper's states", us.event_features, each[0], ["speech"], audio=audio)
    result = timed(
        "`encode`, everyone", us.encode, levels, xr.concat(each, "channel", coords="minimal", compat="override")
    )
    people = np.repeat(np.arange(size.people), size.channels)
    timed("`across_people`", us.across_people, result, people)
    timed("`latencies`", us.latencies, result, participants=people)
    timed("`Results.load` and `summary`", lambda: us.Results.load(folder / "plain").summary())
    timed("`compare`", us.compare, folder / "plain", folder / "baselines")
    return seconds


def by_command(folder):
    commands = {
        "`unshallow check`": ["check", folder / "plain.toml"],
        "`unshallow run`": ["run", folder / "plain.toml"],
        "`unshallow run`, holding frequency and sound constant": ["run", folder / "baselines.toml"],
        "`unshallow compare`": ["compare", folder / "plain", folder / "baselines"],
    }
    return {name: command(*arguments).seconds for name, arguments in commands.items()}


def features():
    seconds = {}
    for size in (SMALL, LARGE):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_study(folder, size)
            commands = by_command(folder)
            if size is SMALL:
                in_python(folder, size)  # pays for the imports
            seconds[size] = in_python(folder, size) | commands
    for name, (small, large) in pd.DataFrame(list(seconds.values())).T.iterrows():
        print(f"| {name} | {small:.2f} s small, {large:.2f} s large | | | |", flush=True)
