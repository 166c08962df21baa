"""A small seeded version of `benchmarks/calibration`, on simulated embeddings and responses."""

import numpy as np
import pytest
from scipy.signal import lfilter

import unshallow as us
from benchmarks.calibration.alice import shifted_rates
from benchmarks.calibration.experiments import channel_rates, family_rates, latency_rates, unique_rates
from benchmarks.calibration.noises import NOISES, Story
from unshallow.demo import material


@pytest.fixture(scope="module")
def story():
    """Deeper levels vary more slowly, and all depend on the word, and through it on its timing."""
    words, rng = material.story(1500, 0), np.random.default_rng(0)
    codes, durations = words.word.factorize()[0], (words.offset - words.onset).to_numpy()

    def level(memory):
        own = rng.normal(size=(codes.max() + 1, 16))[codes] + 4 * durations[:, None] * rng.normal(size=16)
        return own + lfilter([1], [1, -memory], rng.normal(size=own.shape), axis=0) * (memory > 0)

    return Story(
        {"lexicon": level(0), "syntax": level(0.3), "reasoning": level(0.9)}, words.onset.to_numpy(), durations
    )


@pytest.mark.parametrize("noise", NOISES)
def test_false_positives_stay_near_nominal_and_power_near_the_oracles(story, noise):
    rates = channel_rates(story, noise, 1000, 100, seed=0, surrogates=499)
    assert rates.false_positives.max() <= 0.08  # 7% at the benchmark's size, with room for this sample's error
    assert rates.false_positives.mean() >= 0.02
    assert rates.power.mean() >= 0.9 * rates.oracle_power.mean()


def test_row_shuffles_fail_on_slow_features_so_the_check_has_teeth(story):
    rates = channel_rates(story, "slow", 300, 10, seed=0, protocol="paper", surrogates=39).set_index("level")
    assert rates.false_positives["reasoning"] > 0.2


def test_families(story):
    assert family_rates(story, "shared", 60, seed=0).families.mean() <= 0.1


def test_unique_gain(story):
    rates = unique_rates(story, 400, 40, seed=0).set_index("level")
    assert rates.shallow_planted_unique["reasoning"] <= 0.07 < rates.shallow_planted_responsive["reasoning"]
    assert rates.all_planted_unique.min() >= 0.8


def test_latency_intervals(story):
    rates = latency_rates(story, 20, seed=0)
    assert rates.coverage.min() >= 0.8
    assert rates.excludes_zero.min() >= 0.8


def test_real_fmri_is_predicted_by_its_text_and_not_by_shifted_text(data, tmp_path):
    from builders import table

    words = next((data / "alice-fmri").glob("*.TextGrid"))
    lexicon = us.LanguageModel("HuggingFaceTB/SmolLM2-135M").word_states(us.read_words(words).word, [0])[:, 0]
    np.save(tmp_path / "lexicon.npy", lexicon)
    (tmp_path / "study.toml").write_text(
        f'[[recordings]]\nwords = "{words}"\ndata = "{data}/alice-fmri/10mm/s*-timecourses.txt"\nrepetition_time = 2\n'
        'first_volume = 20\nfeatures = {lexicon = "lexicon.npy"}\n[encoding]\naverage = true\n'
    )
    output = us.run(tmp_path / "study.toml", until="encode")
    assert table(output, "channels").query("participant == 'mean'").responsive.sum() >= 4
    assert set(table(output, "dropped_channels").participant) == {"s33"}
    assert shifted_rates(data, {"lexicon": lexicon}, 50, gap=16)[["mean", "listeners"]].max(axis=None) <= 0.1
