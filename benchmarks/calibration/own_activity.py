"""False and true findings of a level's own activity."""

import numpy as np
import pandas as pd

import unshallow as us
from benchmarks.calibration.stories import SLOW_SHARES, channel, epochs

FAMILY = 10
FAINT = 0.16
BESIDE = {"alone": {}, "beside a lexical r of 0.3": {"lexicon": 0.4}, "beside a lexical r of 0.5": {"lexicon": 0.7}}


def own_activity(story, shape, window, channels, faint_channels, seed):
    """Two tables: rates for the levels that each driver leaves absent, and how often faint reasoning is found.

    Each driver has `channels` of every strength and kind of noise. One call to `encode` serves them all, so a
    family here is `FAMILY` independent channels with Šidák's correction.
    """
    rng, noises = np.random.default_rng(seed), list(SLOW_SHARES)
    drivers = ["lexicon", "identity", "frequency", "meaning", *(["sound"] if story.sound is not None else [])]
    drivers = [driver for driver in drivers if driver != "meaning" or driver in story.features]
    signals = [
        channel(story, {driver: height}, shape, noises[number % 3], rng)
        for driver in drivers
        for number, height in enumerate(rng.permutation(np.geomspace(0.15, 1.2, channels)))
    ]
    for lexical in BESIDE.values():
        signals += [channel(story, {"reasoning": FAINT} | lexical, shape, "mixed", rng) for _ in range(faint_channels)]
    result = us.encode(story.features, epochs(story, signals, window), seed=seed)
    peak_r = result.r.max("lag")

    absent = []
    for number, driver in enumerate(drivers):
        own = slice(number * channels, (number + 1) * channels)
        # Whatever follows the word alone is rightly the lexicon's.
        present = "meaning" if driver == "meaning" else "lexicon"
        found = result.isel(channel=own).drop_sel(level=present)
        p = found.unique_p.values
        smallest = p[:, : channels // FAMILY * FAMILY].reshape(-1, FAMILY).min(1)
        strongest = peak_r[:, own].max("level")
        absent.append(
            {
                "driver": driver,
                "lowest_r": float(strongest.min()),
                "highest_r": float(strongest.max()),
                "responsive": float((found.p <= 0.05).mean()),
                "tests": p.size,
                "passed": (p <= 0.05).sum(),
                "families": len(smallest),
                "false_families": (smallest <= 1 - 0.95 ** (1 / FAMILY)).sum(),
                "called_unique": int(found.unique.sum()),
            }
        )
    faint = []
    for number, case in enumerate(BESIDE if faint_channels else ()):
        start = len(drivers) * channels + number * faint_channels
        found = result.isel(channel=slice(start, start + faint_channels))
        lexical_r = float(found.r.sel(level="lexicon").max("lag").mean())
        faint.append((case, lexical_r, faint_channels, float(found.unique.sel(level="reasoning").mean())))
    return pd.DataFrame(absent), pd.DataFrame(faint, columns=["case", "lexical_r", "channels", "found"])
