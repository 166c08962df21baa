"""Sensitivity and stability, beside those of release 0.1.0."""

import numpy as np
import pandas as pd

import unshallow as us
from benchmarks.calibration.released import released_results
from benchmarks.calibration.stories import SLOW_SHARES, channel, epochs, gains

WINDOW = (-1.0, 1.5)
HEIGHTS = {"one-phase": 0.2, "two-phase": 0.2, "brief": 0.27, "very brief": 0.35}


def responsive_power(story, words, channels, seed):
    """The share of faint channels at p <= 0.05: here with `words`, and in 0.1.0 with as many and with twice as many."""
    rng, (level,) = np.random.default_rng(seed), story.features
    cases = pd.DataFrame([(shape, noise) for shape in HEIGHTS for noise in SLOW_SHARES], columns=["shape", "noise"])
    long, short = story.part(0, 2 * words), story.part(0, words)
    signals = [
        channel(long, {level: HEIGHTS[shape] * scale}, shape, noise, rng)
        for shape, noise in cases.itertuples(index=False)
        for scale in np.geomspace(0.6, 1.5, channels)
    ]
    problems = []
    for part in (short, long):
        cut = epochs(part, signals, WINDOW)
        durations = (part.words.offset - part.words.onset).to_numpy()
        arrays = {"onsets": cut.onset.values, "lags": cut.lag.values, "covariates": durations}
        problems.append((part.features, cut.values, arrays, {"seed": seed}))
    results = [us.encode(short.features, epochs(short, signals, WINDOW), seed=seed), *released_results(problems)]
    for name, result in zip(["now", "released", "released_twice_as_long"], results, strict=True):
        cases[name] = (result.p.values.reshape(-1, channels) <= 0.05).mean(1)
    return cases


def sentence_orders(story, orders, channels, seed):
    """How far a borderline channel's corrected `unique_p` moves when the same sentences come in another order."""
    rng = np.random.default_rng(seed)
    sentence = np.cumsum(rng.random(len(story.words)) < 0.1)  # the transcript has no punctuation
    values = rng.standard_normal((len(sentence), channels))
    for own, height in zip(values.T, np.linspace(0.1, 0.4, channels), strict=True):
        own += height * gains(story, "syntax", rng) + 0.3 * gains(story, "lexicon", rng)
    ours, problems = [], []
    for _ in range(orders):
        place = rng.permutation(sentence.max() + 1)[sentence]
        rows = np.argsort(place, kind="stable")
        features = {level: own[rows] for level, own in story.features.items()}
        words = pd.DataFrame({"word": story.words.word.to_numpy()[rows], "sentence": place[rows]})
        ours.append(us.encode(features, us.word_responses(values[rows], words)))
        problems.append((features, values[rows], {"onsets": place[rows]}, {"gap": 0}))
    table = []
    for name, results in {"now": ours, "released": released_results(problems)}.items():
        p = np.array([result.unique_p_fwer.sel(level="syntax") for result in results])
        borderline = p[:, (np.median(p, 0) > 0.005) & (np.median(p, 0) < 0.3)]
        ratio = np.median(borderline.max(0) / borderline.min(0))
        table.append((name, borderline.shape[1], ratio, ((p <= 0.05) != (np.median(p, 0) <= 0.05)).mean()))
    return pd.DataFrame(table, columns=["release", "borderline", "largest_over_smallest_p", "verdicts_changed"])
