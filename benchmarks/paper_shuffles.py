"""`python -m benchmarks.paper_shuffles [COMPONENTS]`: the paper's 500 shuffles for one level on 64 channels.

Real reasoning embeddings of the Podcast words; simulated slow noise, with an effect planted in 8 channels.
"""

import sys

import numpy as np

import unshallow as us
from benchmarks.calibration.__main__ import story
from benchmarks.calibration.noises import effect, responses
from benchmarks.measure import stopwatch

if __name__ == "__main__":
    whole, lags, rng, encode = story(), np.arange(-64, 64) / 32, np.random.default_rng(0), us.encode
    features, values = whole.features["reasoning"], responses(whole, "slow", lags, 64, rng)
    values[:, :8] += 0.5 * effect(features, 8, rng)[..., None] * np.exp(-0.5 * ((lags - 0.375) / 0.08) ** 2)
    options = {"protocol": "paper", "components": int(sys.argv[1]) if sys.argv[1:] else None}
    with stopwatch() as measured:
        result = encode({"reasoning": features}, values, onsets=whole.onsets, covariates=whole.rates(), **options)
    found = result.responsive.values[0]
    print(f"{result.surrogates} shuffles in {measured.seconds:.0f} s.")
    print(f"Responsive: {found[:8].sum()} of 8 planted channels, and {found[8:].sum()} of 56 others.")
