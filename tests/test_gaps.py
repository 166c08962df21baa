"""Responses that are masked, missing or wild, and arrays in other forms."""

import mne
import numpy as np
import pandas as pd
import pytest
import torch
from builders import table
from test_joins import FEATURES, TEXT, TIMES, write

import unshallow as us
from unshallow.recordings.gaps import event_groups, find_spikes

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
Y = X[:, :2] + 0.5 * RNG.normal(size=(400, 2))


def r_of(features, responses, **options):
    return us.encode({"a": features}, responses, surrogates=0, **options).r.values[0, :, 0]


def test_a_mask_is_honoured_and_costs_no_other_channel_anything():
    hidden = np.arange(400) % 5 == 0
    masked = np.ma.array(np.where(hidden[:, None] & [True, False], 1e9, Y), mask=hidden[:, None] & [True, False])
    result = us.encode({"a": X}, masked, surrogates=19)
    assert result.events.values.tolist() == [320, 400]
    assert result.r[0, 1, 0] == pytest.approx(r_of(X, Y)[1], abs=1e-5)
    assert result.r[0, 0, 0] == pytest.approx(r_of(X, Y)[0], abs=0.02)
    features = np.ma.array(X, mask=np.repeat(hidden, 3))
    assert r_of(features, np.ma.array(Y, mask=np.repeat(hidden, 2))).min() > 0.85
    with pytest.raises(us.UnshallowError, match="masked or not finite at event 0"):
        r_of(features, Y)


def test_a_spike_is_left_out_and_reported():
    spiked = Y.copy()
    spiked[77, 0] = 1000
    with pytest.warns(UserWarning, match="1 response.* spike"):
        result = us.encode({"a": X}, spiked, surrogates=0)
    assert (result.spikes.values.tolist(), result.events.values.tolist()) == ([1, 0], [399, 400])
    np.testing.assert_allclose(result.r[0, :, 0], r_of(X, Y), atol=0.005)


def test_heavy_tails_and_rare_counts_are_no_spikes():
    signal = np.stack([RNG.standard_t(4, 5000), RNG.lognormal(0, 0.7, 5000), RNG.poisson(0.004, 5000), np.ones(5000)])
    assert find_spikes(signal) == {}
    signal[0, [5, 900]], signal[1, :50] = -300, np.nan
    assert {row: at.tolist() for row, at in find_spikes(signal).items()} == {0: [5, 900]}


def test_many_small_gaps_are_shared_within_a_bound():
    gaps = {channel: np.sort(RNG.choice(1000, RNG.integers(1, 9), replace=False)) for channel in range(100)}
    groups = event_groups(gaps, 120, 1000)
    assert len(groups) < 16
    assert sorted(np.concatenate([group.channels for group in groups])) == list(range(120))
    for group in groups:
        for own in (gaps.get(channel, []) for channel in group.channels):
            assert set(own) <= set(group.lacking)
            assert len(group.lacking) - len(own) <= 50


def test_each_measure_of_a_study_keeps_its_own_words(tmp_path):
    times = TIMES.assign(total=TIMES.total + 150 * FEATURES.time)
    gappy = times.assign(gaze=times.gaze.where(TEXT.index % 3 > 0))
    gappy.loc[10, "gaze"] = 1e6
    output = us.run(write(tmp_path, encoding="surrogates = 19", data=gappy), until="encode")
    words = us.read_words(tmp_path / "words.csv", timed=False)
    alone = [us.word_responses(gappy.gaze.mask(TEXT.index == 10), words), us.word_responses(times.total, words)]
    expected = [r_of(FEATURES.to_numpy(float), responses)[0] for responses in alone]
    np.testing.assert_allclose(table(output, "channels").peak_r, expected, atol=1e-4)
    together = us.word_responses(gappy.mask(gappy > 1e5), words)
    np.testing.assert_allclose(r_of(FEATURES.to_numpy(float), together), expected, atol=1e-4)
    inputs = table(output, "inputs")
    assert inputs[inputs.reason.str.contains("spike")][["file", "number", "where"]].values.tolist() == [
        ["data.csv", 1, "gaze"]
    ]


def test_tensors_and_floats_for_whole_numbers_work():
    features = torch.tensor(X, requires_grad=True).to(torch.bfloat16)
    result = us.encode({"a": features}, torch.tensor(Y, requires_grad=True), surrogates=1e2, blocks=20.0)
    np.testing.assert_allclose(result.r[0, :, 0], r_of(X, Y, blocks=20), atol=0.002)
    with pytest.raises(us.UnshallowError, match="whole number"):
        us.encode({"a": X}, Y, surrogates=99.5)


@pytest.mark.parametrize("rivals", [{}, {"b": X}])
def test_one_hot_features_with_a_tiny_penalty_work_or_are_refused(rivals):
    kinds = RNG.integers(30, size=400)
    try:
        result = us.encode(
            {"a": np.eye(30)[kinds]} | rivals, (kinds % 2)[:, None] + Y[:, :1] / 5, penalty=1e-3, surrogates=19
        )
    except us.UnshallowError as error:
        assert "penalty" in str(error)
    else:
        assert result.r.sel(level="a") > 0.8


def test_a_recording_with_nothing_usable_is_refused():
    raw = mne.io.RawArray(np.zeros((2, 640)), mne.create_info(2, 64, "ecog"), verbose="error")
    with pytest.raises(us.UnshallowError, match="every channel is flat"):
        us.word_epochs(raw, pd.DataFrame({"word": ["a"], "onset": [1.0]}), window=(0, 0.5))
