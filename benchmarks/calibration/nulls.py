"""How often channels that owe nothing to the words' content are called responsive."""

import numpy as np
import pandas as pd

import unshallow as us
from benchmarks.calibration.noises import presented, responses

LAGS = np.arange(-8, 16) / 16
FEW_LAGS = np.array([-2.0, 0.4, 2.0])  # for the paper's protocol, whose refits are slow


def channel_rates(story, noise, channels, seed, lags=LAGS, **options):
    """For each level, the share of null channels at p <= 0.05."""
    rng, story = np.random.default_rng(seed), presented(story, noise)
    values = responses(story, noise, lags, channels, rng)
    if options.get("protocol") == "paper":
        options["covariates"] = story.rates()
    result = us.encode(story.features, values, **story.arguments(lags) | options, seed=seed, unique=False)
    passed = (result.p <= 0.05).mean("channel").values
    return pd.DataFrame({"noise": noise, "level": list(story.features), "channels": passed})


def family_rates(story, noise, families, seed, words=600, channels=4):
    """How often a small null family, on a stretch of the story with fresh noise and signs, holds a finding."""
    rng, found = np.random.default_rng(seed), []
    for family in range(families):
        start = rng.integers(len(story.onsets) - words + 1)
        part = presented(story.rows(slice(start, start + words)), noise)
        values = responses(part, noise, LAGS, channels, rng)
        options = {"surrogates": 199, "seed": seed + family, "unique": False, "penalty": 1e3}
        found.append(us.encode(part.features, values, **part.arguments(LAGS), **options).responsive.values.any(1))
    return pd.DataFrame({"noise": noise, "level": list(story.features), "families": np.mean(found, axis=0)})
