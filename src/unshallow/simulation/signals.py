"""Simulated high-gamma recordings with known effects, in the Podcast set's layout."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter, oaconvolve
from scipy.stats import zscore

from unshallow.io.bids import PODCAST_HIGH_GAMMA
from unshallow.io.writing import replacing, write_table
from unshallow.recordings.signals import SIMULATED

RATE = 512
_BUMP_SECONDS = 0.05
# Near these MNI places, in either hemisphere, for the levels from shallow to deep.
_SITES = [
    {"STG": (64, -18, 4)},
    {"IFG": (54, 22, 12)},
    {"middle temporal": (64, -48, -8)},
    {"SFG": (14, 36, 52), "visual": (30, -94, 4)},
]


def invented_electrodes(participants: int, channels: int, seed: int) -> pd.DataFrame:
    """Random places on the lateral surface of a template brain."""
    from nilearn.datasets import load_fsaverage

    surface = np.vstack([part.coordinates for part in load_fsaverage()["pial"].parts.values()])
    outer = surface[np.linalg.norm((surface - [0, -18, 12]) / [68, 88, 62], axis=1) > 0.92]
    places = np.random.default_rng(seed).choice(outer, participants * channels, replace=False).round(1)
    names = [
        (f"sub-{person + 1:02}", f"E{channel + 1}") for person in range(participants) for channel in range(channels)
    ]
    return pd.DataFrame(names, columns=["participant", "channel"]).assign(**dict(zip("xyz", places.T, strict=True)))


def plant(electrodes: pd.DataFrame, levels: Sequence[str], seed: int) -> pd.DataFrame:
    """Give each level the electrodes nearest its sites and a later lag than the level below.

    A tenth of the others answer word onsets alone.
    """
    plan = electrodes.assign(level="", lag=np.nan, site="")
    places = np.column_stack([plan.x.abs(), plan.y, plan.z])
    count = min(max(6, len(plan) // 20), max(1, len(plan) // (2 * len(levels))))
    for number, level in enumerate(levels):
        sites = _SITES[number % len(_SITES)]
        for site, centre in sites.items():
            distance = pd.Series(np.linalg.norm(places - centre, axis=1), plan.index)[plan.level == ""]
            chosen = distance.nsmallest(max(1, count // len(sites))).index
            plan.loc[chosen, ["level", "lag", "site"]] = level, (2 + 4 * number) / 32, site
    others = plan[plan.level == ""]
    return plan.assign(onsets=plan.index.isin(others.sample(frac=0.1, random_state=seed).index) | (plan.level != ""))


def simulate_signals(
    plan: pd.DataFrame,
    embeddings: Mapping[str, np.ndarray],
    onsets: np.ndarray,
    samples: int,
    strength: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """(channel, sample) for one participant: fast, slow and shared noise, with the plan's responses on top."""
    inside = np.isfinite(onsets) & (onsets >= 0) & (onsets < samples / RATE - 1)

    def evoked(amplitudes: np.ndarray, lag: float, width: float) -> np.ndarray:
        impulses = np.bincount(np.rint((onsets[inside] + lag) * RATE).astype(int), amplitudes[inside], samples)[
            :samples
        ]
        return oaconvolve(impulses, np.exp(-0.5 * (np.arange(-RATE // 2, RATE // 2 + 1) / RATE / width) ** 2), "same")

    def slow(seconds: float) -> np.ndarray:
        knots = lfilter([1], [1, -np.exp(-1 / 16 / seconds)], rng.standard_normal(samples * 16 // RATE + 2))
        return np.interp(np.arange(samples), np.arange(len(knots)) * RATE / 16, zscore(knots))

    shared = slow(1.0)
    signals = np.empty((len(plan), samples), np.float32)
    for row, channel in zip(signals, plan.itertuples(), strict=True):
        row[:] = 3 * rng.standard_normal(samples, np.float32) + 0.5 * slow(3.0) + rng.uniform(0.2, 0.6) * shared
        if channel.onsets:
            row += evoked(np.ones(len(onsets)), rng.uniform(0.1, 0.3), 0.12)
        if channel.level:
            values = embeddings[channel.level]
            row += strength * evoked(
                zscore(values @ (rng.standard_normal(values.shape[1]) / values.std(0).clip(1e-9))),
                channel.lag,
                _BUMP_SECONDS,
            )
    signals += 20
    return np.multiply(signals, 1e-6, out=signals)  # volts, as an envelope


def write_participant(root: Path, plan: pd.DataFrame, signals: np.ndarray) -> None:
    import mne

    person = plan.participant.iloc[0]
    info = mne.create_info(plan.channel.tolist(), RATE, "ecog")
    info["description"] = SIMULATED
    with replacing(root / PODCAST_HIGH_GAMMA.replace("sub-*", person)) as temporary:
        mne.io.RawArray(signals, info, verbose="error").save(temporary, verbose="error")
    tables, space = root / person / "ieeg", f"{person}_space-MNI152NLin2009aSym"
    write_table(
        plan[["channel", "x", "y", "z", "site"]].rename(columns={"channel": "name"}), tables / f"{space}_electrodes.tsv"
    )
    write_table(
        pd.DataFrame({"name": plan.channel, "type": "ECOG", "status": "good"}),
        tables / f"{person}_task-podcast_channels.tsv",
    )
    system = {"iEEGCoordinateSystem": "MNI152NLin2009aSym", "iEEGCoordinateUnits": "mm"}
    (tables / f"{space}_coordsystem.json").write_text(json.dumps(system))
