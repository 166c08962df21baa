"""Small and very large studies on simulated data, through Python and through the command."""

import tempfile
from pathlib import Path

import mne
import nibabel
import numpy as np
import pandas as pd

import unshallow as us
from benchmarks.measure import Measured, command, isolated, report, stopwatch

SIZES = {  # events, channels, lags
    "500 words, 64 channels": (500, 64, 32),
    "5,000 words, 64 channels": (5000, 64, 32),
    "50,000 words, 64 channels": (50_000, 64, 32),
    "1,000 words, 1,300 channels": (1000, 1300, 16),
    "1,000 words, 13,000 channels": (1000, 13_000, 16),
    "360 volumes, 8,000 voxels": (360, 8000, 1),
    "360 volumes, 80,000 voxels": (360, 80_000, 1),
}
WIDTH, BUDGET_GB = 32, 4


def in_python(events, channels, lags):
    rng, encode = np.random.default_rng(0), us.encode
    features = {level: rng.standard_normal((events, WIDTH), np.float32) for level in "ab"}
    responses = rng.standard_normal((events, channels, lags), np.float32)
    timing = (
        {"onsets": np.cumsum(rng.gamma(2, 0.175, events)), "lags": np.arange(lags) / 32}
        if lags > 1
        else {"onsets": 2.0 * np.arange(events)}
    )
    with stopwatch() as measured:
        encode(features, responses, **timing, memory_gb=BUDGET_GB)
    return measured


def write_study(folder, events, channels, lags):
    rng, words = np.random.default_rng(0), events if lags > 1 else 2000
    onsets = 2 + np.cumsum(rng.gamma(2, 0.175, words))
    pd.DataFrame({"word": [f"w{n}" for n in range(words)], "onset": onsets, "offset": onsets + 0.1}).to_csv(
        folder / "words.csv", index=False
    )
    for level in "ab":
        np.save(folder / f"{level}.npy", rng.standard_normal((words, WIDTH), np.float32))
    if lags > 1:
        each, data = min(channels, 260), 'data = "sub-*_raw.fif"'
        for person in range(channels // each):
            signals = rng.standard_normal((each, int(onsets[-1] + 3) * 64))
            mne.io.RawArray(signals, mne.create_info(each, 64, "ecog"), verbose="error").save(
                folder / f"sub-{person}_raw.fif", verbose="error"
            )
    else:
        grid, data = ((40, 50, channels // 2000), 'data = "sub-1_bold.nii"\nmask = "mask.nii"\nrepetition_time = 2')
        nibabel.Nifti1Image(rng.standard_normal((*grid, events), np.float32), np.eye(4)).to_filename(
            folder / "sub-1_bold.nii"
        )
        nibabel.Nifti1Image(np.ones(grid, np.uint8), np.eye(4)).to_filename(folder / "mask.nii")
    (folder / "study.toml").write_text(
        f'memory_gb = {BUDGET_GB}\n[[recordings]]\nwords = "words.csv"\n{data}\nfeatures = '
        f'{{a = "a.npy", b = "b.npy"}}\n[encoding]\nwindow = [0, {lags / 32}]\n'
    )
    return Measured(0)  # written in a process of its own, to keep this one small


def scaling():
    for name, size in SIZES.items():
        report(f"{name}: `encode`", isolated(in_python, *size))
        with tempfile.TemporaryDirectory() as folder:
            isolated(write_study, Path(folder), *size)
            report(f"{name}: `run`", command("run", Path(folder) / "study.toml"))


def startup():
    with tempfile.TemporaryDirectory() as folder:
        isolated(write_study, Path(folder), 500, 64, 32)
        command("run", study := Path(folder) / "study.toml")
        for name, arguments in {"`--help`": ["--help"], "A rerun with nothing changed": ["run", study]}.items():
            print(f"| {name} | {min(command(*arguments).seconds for _ in range(5)):.2f} s | | | |", flush=True)
