"""Tests across people, latency intervals and the test against a control, each over many small simulated studies."""

from dataclasses import replace

import numpy as np
import pandas as pd

import unshallow as us
from benchmarks.calibration.stories import RATE, epochs, evoked, gains, noise, response_shape
from unshallow.analysis.controls import against_control
from unshallow.simulation import responses

WINDOW = (-0.25, 1.0)
QUICK = {"surrogates": 199, "penalty": 1e3}  # the penalty serves r alone, which these experiments do not read


def _stretch(story, words, rng):
    return story.part(rng.integers(len(story.words) - words + 1), words)


def across_people_rates(story, studies, seed, people=10, sensors=4, words=500):
    """How often a study has a corrected finding across people, and in any one person.

    Everyone shares a response to the story that no level explains. The lexicon drives two neighbouring sensors
    faintly in six of ten people, and nothing else drives any. "unrelated" is a deep level of other words.
    """
    rng, rows = np.random.default_rng(seed), []
    person, sensor = np.divmod(np.arange(people * sensors), sensors)
    for study in range(studies):
        part = _stretch(story, words, rng)
        features = part.features | {"unrelated": _stretch(story, words, rng).features["reasoning"]}
        common = [evoked(part, rng.standard_normal(words), response_shape("one-phase", rng)) for _ in range(sensors)]
        effect = evoked(part, gains(part, "lexicon", rng), response_shape("one-phase", rng))
        signals = [
            noise(part, "mixed", rng) + 0.3 * common[place] + 0.17 * effect * (who < 0.6 * people and place < 2)
            for who, place in zip(person, sensor, strict=True)
        ]
        result = us.encode(features, epochs(part, signals, WINDOW), seed=seed + study, **QUICK)
        table = us.across_people(result, person, sensor, np.column_stack([sensor, 0 * sensor, 0 * sensor]))
        for (test, level), own in table.groupby(["test", "level"]):
            rows.append((test, level, (own.p_fwer <= 0.05).any(), bool(result[test].sel(level=level).any())))
    table = pd.DataFrame(rows, columns=["test", "level", "across_people", "in_one_person"])
    return table.groupby(["test", "level"], as_index=False).mean()


def latency_rates(story, studies, seed, people=8, with_effect=5, channels=3, words=500):
    """Coverage of the intervals. Each level drives one channel in some people, whose latencies vary by 30 ms."""
    rng, rows = np.random.default_rng(seed), []
    peaks = dict(zip(story.features, (0.3, 0.45), strict=True))
    early, late = peaks
    for study in range(studies):
        part = _stretch(story, words, rng)
        signals = np.array([noise(part, "mixed", rng) for _ in range(people * channels)])
        for place, (level, peak) in enumerate(peaks.items()):
            for person in rng.choice(people, with_effect, replace=False):
                shape = responses.one_phase(responses.response_times(RATE), rng.normal(peak, 0.03))
                signals[person * channels + place] += 0.7 * evoked(part, gains(part, level, rng), shape)
        result = us.encode(part.features, epochs(part, signals, WINDOW), seed=seed + study, **QUICK)
        rows.append(us.latencies(result, np.repeat(np.arange(people), channels), seed=study))
    table = pd.concat(rows).query("measure == 'peak' or minus != ''")
    truth = np.where(table.minus == "", table.level.map(peaks), peaks[late] - peaks[early])
    table = table.assign(
        covered=(table.low <= truth) & (truth <= table.high),
        no_interval=table.low.isna(),
        bias=table.estimate - truth,
        width=table.high - table.low,
        above_zero=table.low > 0,
    )
    measured = ["covered", "no_interval", "bias", "width", "above_zero"]
    return table.groupby(["measure", "level", "minus"], as_index=False)[measured].mean()


def control_rates(story, studies, seed, channels=6, words=800):
    """How often the real features are found to beat a control that is as good, and one that is unrelated."""
    rng, rows = np.random.default_rng(seed), []
    for study in range(studies):
        part = _stretch(story.only("syntax"), words, rng)
        cause = part.features["syntax"]
        values = rng.standard_normal((words, channels))
        values += 0.5 * gains(part, "syntax", rng)[:, None]
        real, equal = (cause + cause.std(0) * rng.standard_normal(cause.shape) for _ in range(2))
        unrelated = _stretch(replace(story, sound=None), words, rng).features["syntax"]
        first, *others = (us.encode({"a": own}, values, surrogates=199, seed=study) for own in (real, equal, unrelated))
        rows.append([against_control(first, other).real_lead_p[0] <= 0.05 for other in others])
    return pd.DataFrame(rows, columns=["equal", "unrelated"]).mean().to_frame("beaten").reset_index(names="control")
