"""A small seeded version of `benchmarks/calibration`, on simulated embeddings and responses."""

import numpy as np
import pytest
from scipy.signal import lfilter

import unshallow as us
from benchmarks.calibration import groups, nulls, real_fmri
from benchmarks.calibration.noises import NOISES, PlainStory
from benchmarks.calibration.own_activity import own_activity
from benchmarks.calibration.stories import Story, channel, epochs
from unshallow.demo import material


@pytest.fixture(scope="module")
def story():
    """Deeper levels vary more slowly. All depend on the word, and through it on its timing, and on the last word."""
    words, rng = material.story(1200, 0), np.random.default_rng(0)
    codes, durations = words.word.factorize()[0], (words.offset - words.onset).to_numpy()

    def level(memory):
        own = rng.normal(size=(codes.max() + 1, 16))[codes]
        if not memory:
            return own
        own += 4 * durations[:, None] * rng.normal(size=16) + rng.normal(size=own.shape)
        return lfilter([1], [1, -memory], own, axis=0)

    return Story(words, {"lexicon": level(0), "syntax": level(0.3), "reasoning": level(0.9)})


@pytest.fixture(scope="module")
def plain(story):
    words = story.words
    features = story.only("lexicon", "reasoning").features
    return PlainStory(features, words.onset.to_numpy(), (words.offset - words.onset).to_numpy())


@pytest.mark.filterwarnings("ignore:.*with a spike")  # heavy-tailed noise has some
@pytest.mark.parametrize("noise", NOISES)
def test_false_positives_stay_near_nominal(plain, noise):
    rates = nulls.channel_rates(plain, noise, 400, seed=0, lags=np.arange(8) / 8, surrogates=199)
    assert 0.02 <= rates.channels.mean() <= 0.08


def test_row_shuffles_fail_on_slow_features_so_the_check_has_teeth(plain):
    rates = nulls.channel_rates(plain, "slow", 300, seed=0, lags=nulls.FEW_LAGS, protocol="paper", surrogates=39)
    assert rates.set_index("level").channels["reasoning"] > 0.2


def test_families(plain):
    assert nulls.family_rates(plain, "shared", 20, seed=0).families.mean() <= 0.15


def test_lasting_responses_to_the_word_give_no_deeper_level_activity_of_its_own(story):
    absent, _ = own_activity(story, "one-phase", (-0.25, 0.75), 40, 0, seed=0)
    assert absent.responsive.min() > 0.4
    assert absent.passed.sum() <= 0.1 * absent.tests.sum()
    assert absent.called_unique.sum() <= 1


def test_the_matched_filter_finds_more_and_leaves_r_plain(story):
    rng = np.random.default_rng(0)
    cut = epochs(story, [channel(story, {"syntax": 0.1}, "one-phase", "fast", rng) for _ in range(20)], (-0.25, 0.75))
    matched, one_lag = (us.encode(story.only("syntax").features, own, penalty=1e3) for own in (cut, cut[..., [18]]))
    assert matched.z_score.mean() > 1.5 * one_lag.z_score.mean() > 0
    np.testing.assert_allclose(matched.r[..., 18], one_lag.r[..., 0], atol=0.02)


def test_latency_intervals(story):
    rates = groups.latency_rates(story.only("syntax", "reasoning"), 6, seed=0, people=6, with_effect=4, channels=2)
    assert rates.covered.mean() >= 0.8
    assert rates.bias.abs().max() < 0.04


def test_real_fmri_is_predicted_by_its_text_and_not_by_other_text(data):
    volumes, words, labels = real_fmri.alice(data)
    text = us.read_words(next((data / "alice-fmri").glob("*.TextGrid"))).word
    lexicon = np.asarray(us.LanguageModel("HuggingFaceTB/SmolLM2-135M").word_states(text, [0]))[:, 0]
    shared = us.across_people(us.encode({"lexicon": lexicon}, volumes), *labels)
    assert (shared.p_fwer <= 0.05).sum() >= 3

    pool = {"lexicon": lexicon[::-1, :64], "slow": lfilter([1], [1, -0.9], lexicon[::-1, 64:128], axis=0)}
    rates = real_fmri.unrelated_rates(volumes, words, labels, pool, 12, seed=0)
    assert rates.channels.mean() <= 0.08
    assert rates.across_people.mean() <= 0.15
