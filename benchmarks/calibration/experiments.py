"""Error rates and power on simulated responses, all through `us.encode`."""

import numpy as np
import pandas as pd
from scipy.stats import zscore

import unshallow as us
from benchmarks.calibration.noises import Story, effect, presented, responses

LAGS = np.array([-2.0, 0.4, 2.0])  # few, but with the covariates of a whole epoch
SHORT_LAGS = np.array([0.0, 0.4, 0.8])


def channel_rates(story, noise, channels, planted, seed, **options):
    """For each level: how often null channels reach p <= 0.05, and the power on `planted` more channels.

    The oracle's threshold is the 95th percentile of the null channels' peak r.
    """
    rng, story = np.random.default_rng(seed), presented(story, noise)
    values = responses(story, noise, LAGS, channels + planted * len(story.features), rng)
    own = {level: slice(channels + i * planted, channels + (i + 1) * planted) for i, level in enumerate(story.features)}
    for level, where in own.items():
        # From barely to easily detectable, against the noise's spread from one word to the next.
        spread = np.median(np.abs(np.diff(values[:, where, 1], axis=0)), axis=0)
        values[:, where, 1] += (
            np.linspace(3, 13, planted) / len(values) ** 0.5 * spread * effect(story.features[level], planted, rng)
        )
    if options.get("protocol") == "paper":
        options["covariates"] = story.rates()
    result = us.encode(story.features, values, **story.arguments(LAGS) | options, seed=seed, unique=False)
    rows = []
    for level, where in own.items():
        found = result.sel(level=level)
        peaks = found.r.max("lag").values
        rows.append(
            {
                "noise": noise,
                "level": level,
                "false_positives": float((found.p[:channels] <= 0.05).mean()),
                "above_3.95": float((found.z_score[:channels] > 3.95).mean()),
                "power": float((found.p[where] <= 0.05).mean()),
                "oracle_power": float((peaks[where] > np.quantile(peaks[:channels], 0.95)).mean()),
            }
        )
    return pd.DataFrame(rows)


def family_rates(story, noise, families, seed, words=600, channels=4, **options):
    """How often a small null family, on a stretch of the story with fresh noise and signs, holds a finding."""
    rng, rows = np.random.default_rng(seed), []
    for family in range(families):
        start = rng.integers(len(story.onsets) - words + 1)
        part = presented(story.rows(slice(start, start + words)), noise)
        values = responses(part, noise, SHORT_LAGS, channels, rng)
        result = us.encode(
            part.features,
            values,
            **part.arguments(SHORT_LAGS),
            surrogates=199,
            seed=seed + family,
            unique=False,
            **options,
        )
        rows += zip(part.features, result.responsive.values.any(1), (result.p.values <= 0.05).mean(1), strict=True)
    table = pd.DataFrame(rows, columns=["level", "families", "channels"]).assign(noise=noise)
    return table.groupby(["noise", "level"], sort=False, as_index=False).mean()


def unique_rates(story, shallow_channels, all_channels, seed):
    """Rates of a significant unique gain with only the first two levels planted, and with all of them."""
    rng, levels = np.random.default_rng(seed), list(story.features)
    lags, total = np.array([0.1, 0.4]), shallow_channels + all_channels
    values = responses(story, "slow", lags, total, rng)
    for number, level in enumerate(levels):
        strengths = np.full(total, 0.5)
        strengths[:shallow_channels] = np.geomspace(0.1, 1.5, shallow_channels)[rng.permutation(shallow_channels)] * (
            number < 2
        )
        values[:, np.arange(total), rng.integers(2, size=total)] += strengths * effect(
            story.features[level], total, rng
        )
    result = us.encode(story.features, values, **story.arguments(lags), seed=seed)
    shallow, complete = (
        result.isel(channel=slice(shallow_channels)),
        result.isel(channel=slice(shallow_channels, None)),
    )
    return pd.DataFrame(
        {
            "level": levels,
            "shallow_planted_responsive": (shallow.p <= 0.05).mean("channel"),
            "shallow_planted_unique": (shallow.unique_p <= 0.05).mean("channel"),
            "shallow_planted_unique_fwer": shallow.unique.mean("channel"),
            "all_planted_unique": (complete.unique_p <= 0.05).mean("channel"),
            "all_planted_unique_fwer": complete.unique.mean("channel"),
        }
    )


def latency_rates(story, studies, seed, people=6, channels=10, words=500, difference=0.15):
    """Coverage and power of the interval for a latency difference. Each person's latencies vary by 30 ms."""
    rng, lags, rows = np.random.default_rng(seed), np.arange(-4, 28) / 32, []
    early, late = list(story.features)[:2]
    for study in range(studies):
        start = rng.integers(len(story.onsets) - words + 1)
        part = story.rows(slice(start, start + words))
        values = responses(part, "slow", lags, people * channels, rng)
        for place, (level, latency) in enumerate({early: 0.25, late: 0.25 + difference}.items()):
            for person, own in enumerate(rng.normal(latency, 0.03, people)):
                where = person * channels + 2 * place + np.arange(2)
                bump = np.exp(-0.5 * ((lags - own) / 0.08) ** 2)
                values[:, where] += 0.7 * effect(part.features[level], 2, rng)[..., None] * bump
        features = {level: part.features[level] for level in (early, late)}
        result = us.encode(features, values, **part.arguments(lags), surrogates=0, unique=False)
        table = us.latencies(result, participants=np.repeat(np.arange(people), channels), seed=study)
        rows.append(table[table.minus == early])
    found = pd.concat(rows)
    found = found.assign(coverage=(found.low <= difference) & (difference <= found.high), excludes_zero=found.low > 0)
    return found.groupby("measure", as_index=False)[["coverage", "excludes_zero"]].mean()


def leading(story, count):
    """The story with each level cut to its leading principal components."""

    def reduce(values):
        left, scale, _ = np.linalg.svd(zscore(values), full_matrices=False)
        return (left[:, :count] * scale[:count]).astype(np.float32)

    return Story({level: reduce(values) for level, values in story.features.items()}, story.onsets, story.durations)
