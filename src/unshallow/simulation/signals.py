"""Simulated high-gamma recordings with known effects, in the Podcast set's layout."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.io.bids import PODCAST_HIGH_GAMMA
from unshallow.io.writing import replacing, write_table
from unshallow.recordings.signals import SIMULATED
from unshallow.simulation import responses

RATE = 512
DRIVERS = ("onsets", "frequency", "identity", "sound")
# Near these MNI places, in either hemisphere, for the levels from shallow to deep.
_SITES = [
    {"STG": (64, -18, 4)},
    {"IFG": (54, 22, 12)},
    {"middle temporal": (64, -48, -8)},
    {"SFG": (14, 36, 52), "visual": (30, -94, 4)},
]


def invented_electrodes(participants: int, channels: int, seed: int) -> pd.DataFrame:
    """Random places on the lateral surface of a template brain, with enough of them at each level's sites."""
    from nilearn.datasets import load_fsaverage

    surface = np.vstack([part.coordinates for part in load_fsaverage()["pial"].parts.values()])
    outer = surface[np.linalg.norm((surface - [0, -18, 12]) / [68, 88, 62], axis=1) > 0.92]
    rng, total = np.random.default_rng(seed), participants * channels
    chosen: list[int] = []
    for centre in (centre for sites in _SITES for centre in sites.values()):
        count = min(_per_level(total, len(_SITES)), total // 5)
        chosen.extend(rng.choice(_distances(outer, centre).argsort()[: 10 * count], count, replace=False))
    chosen.extend(rng.choice(np.setdiff1d(range(len(outer)), chosen), total - len(chosen), replace=False))
    places = outer[rng.permutation(chosen)].round(1)
    names = [
        (f"sub-{person + 1:02}", f"E{channel + 1}") for person in range(participants) for channel in range(channels)
    ]
    return pd.DataFrame(names, columns=["participant", "channel"]).assign(**dict(zip("xyz", places.T, strict=True)))


def _per_level(electrodes: int, levels: int) -> int:
    return min(max(6, electrodes // 20), max(1, electrodes // (2 * levels)))


def _distances(places: np.ndarray, site: tuple[int, int, int]) -> np.ndarray:
    """From the site in the same hemisphere."""
    return np.linalg.norm(np.column_stack([np.abs(places[:, 0]), places[:, 1:]]) - site, axis=1)


def plant(electrodes: pd.DataFrame, levels: Sequence[str], seed: int) -> pd.DataFrame:
    """Give each level the electrodes nearest its sites, and a later peak than the level below.

    A quarter of the others each get one `driver` that is no level: word onsets, frequency, identity or sound.
    """
    plan = electrodes.assign(level="", lag=np.nan, site="", driver="")
    places, count = plan[["x", "y", "z"]].to_numpy(float), _per_level(len(plan), len(levels))
    for number, level in enumerate(levels):
        sites = _SITES[number % len(_SITES)]
        for site, centre in sites.items():
            distance = pd.Series(_distances(places, centre), plan.index)[plan.level == ""]
            chosen = distance.nsmallest(max(1, count // len(sites))).index
            plan.loc[chosen, ["level", "lag", "site"]] = level, (6 + 4 * number) / 32, site
    driven = plan[plan.level == ""].sample(frac=0.25, random_state=seed).index
    plan.loc[driven, "driver"] = np.resize(DRIVERS, len(driven))
    return plan


def simulate_signals(
    plan: pd.DataFrame,
    embeddings: Mapping[str, np.ndarray],
    words: pd.DataFrame,
    samples: int,
    strength: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """(channel, sample) for one participant: fast, slow and shared noise, with the plan's responses on top.

    Each word's response lasts several hundred milliseconds, and so overlaps the next words'.
    """
    onsets, times = words.onset.to_numpy(), responses.response_times(RATE)
    gains_of = {
        "frequency": lambda: responses.frequency_gains(words.word),
        "identity": lambda: responses.identity_gains(words.word, rng),
        "sound": lambda: responses.read_out(responses.invented_sound(words.word, rng), rng),
    }

    def evoked(gains: np.ndarray, peak: float) -> np.ndarray:
        return responses.evoked(onsets, gains, responses.one_phase(times, peak), RATE, samples)

    shared = responses.slow_noise(1.0, RATE, samples, rng)
    signals = np.empty((len(plan), samples), np.float32)
    for row, channel in zip(signals, plan.itertuples(), strict=True):
        row[:] = 3 * rng.standard_normal(samples, np.float32)
        row += 0.5 * responses.slow_noise(3.0, RATE, samples, rng) + rng.uniform(0.2, 0.6) * shared
        if channel.level or channel.driver:
            row += evoked(np.ones(len(onsets)), rng.uniform(0.1, 0.3))
        if channel.level:
            row += strength * evoked(responses.read_out(embeddings[channel.level], rng), channel.lag)
        elif channel.driver in gains_of:
            row += strength * evoked(gains_of[channel.driver](), rng.uniform(0.2, 0.45))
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
