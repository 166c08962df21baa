"""The tests behind `responsive` and `unique`: their numerics against literal twins, and what they promise."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.linalg import orth, solve_toeplitz
from scipy.signal import lfilter
from scipy.stats import false_discovery_control, zscore

import unshallow as us
from unshallow.encoding.design import draw_signs, make_design
from unshallow.encoding.flips import BlockFlips
from unshallow.encoding.matched import LagFilters, whitened_series
from unshallow.numerics.near_pairs import HeldOutRidge, NearPairs
from unshallow.numerics.pair_weights import covariate_weights, kernel_weights, ridge_scores

CPU = torch.device("cpu")


def single(values):
    return torch.tensor(values, dtype=torch.float32)


def layout(events, rng, gap=1.5):
    clock = np.cumsum(rng.gamma(2, 0.25, events))
    block = np.arange(events) * 15 // events
    near = (np.abs(clock[:, None] - clock) <= gap) | (block[:, None] == block)
    return block, near, NearPairs(block, clock, gap, CPU)


def literal_weights(features, covariates, near, kernel):
    """The matrix of `PairWeights`, with its corrections found by least squares."""
    events = len(features)
    projection = np.eye(events) - covariates @ covariates.T
    with_kernel = np.eye(events) + projection @ kernel @ projection
    maker = projection @ np.linalg.inv(with_kernel) @ projection
    gram = features.T @ maker @ features
    gram += np.linalg.norm(gram) / 4 * np.eye(len(gram))
    start = maker @ features @ np.linalg.solve(gram, features.T @ maker)
    corrections = [np.outer(maker[i], maker[j]) for i, j in np.argwhere(near)] + [maker] * bool(kernel.any())

    def conditions(matrix):
        return np.append(matrix[near], (matrix * kernel).sum())

    amounts = np.linalg.lstsq(np.array([conditions(each) for each in corrections]).T, conditions(start))[0]
    return start - np.tensordot(amounts, corrections, 1)


@pytest.mark.parametrize(("width", "with_kernel"), [(5, False), (40, False), (5, True), (120, True)])
def test_block_forms_equal_the_literal_weights(monkeypatch, width, with_kernel):
    monkeypatch.setattr("unshallow.numerics.pair_weights._TOLERANCE", 1e-5)
    rng = np.random.default_rng(0)
    block, near, pairs = layout(75, rng)
    rest, covariates = rng.normal(size=(75, 12)), orth(rng.normal(size=(75, 4)))
    features = rng.normal(size=(75, width)) + rest @ rng.normal(size=(12, width)) / 3
    kernel = rest @ rest.T / 24 * with_kernel
    responses = rng.normal(size=(75, 3))
    arguments = single(features - covariates @ covariates.T @ features), single(covariates), pairs
    weights = kernel_weights(*arguments, single(kernel)) if with_kernel else covariate_weights(*arguments)

    literal = literal_weights(features, covariates, near, kernel)
    assert np.abs(literal @ covariates).max() < 1e-9
    by_block = (block[:, None] == np.arange(15))[None] * responses.T[..., None]
    expected = np.tril(by_block.transpose(0, 2, 1) @ literal @ by_block, -1)
    np.testing.assert_allclose(weights.forms(single(responses)), expected, atol=2e-3 * np.abs(expected).max())
    kept = (np.eye(75) - covariates @ covariates.T) * (block[:, None] == block)
    share = np.trace(literal @ kept @ literal @ kept) / np.trace(literal @ literal)
    assert weights.spread_kept == pytest.approx(np.sqrt(share), abs=1e-3)


def test_held_out_predictions_equal_refits():
    rng = np.random.default_rng(0)
    block, near, pairs = layout(90, rng)
    features, responses = rng.normal(size=(90, 7)), rng.normal(size=(90, 2))
    found = HeldOutRidge(ridge_scores(single(features), penalty=9.0), pairs)(single(responses))
    for own in (block == number for number in range(15)):
        train = ~near[own].any(0)
        weights = np.linalg.solve(
            features[train].T @ features[train] + 9 * np.eye(7), features[train].T @ responses[train]
        )
        np.testing.assert_allclose(found[own], features[own] @ weights, atol=2e-3)


@pytest.mark.parametrize("memory", [0, 2**28])
def test_surrogates_equal_the_statistic_of_flipped_forms(memory):
    design = make_design(np.arange(200.0), *np.zeros((2, 200), int), np.empty((200, 0)), 0.0)
    forms = np.tril(np.random.default_rng(0).normal(size=(3, 2, 20, 20)), -1)
    flips = BlockFlips(design, LagFilters(np.arange(2), CPU), 450, 0, CPU, memory).statistic(single(forms), 1.0)
    signs = draw_signs(20, 450, 0)
    z = np.einsum("da,cfab,db->cfd", signs, forms, signs) / np.linalg.norm(forms, axis=(2, 3))[..., None]
    np.testing.assert_allclose(flips.peaks, z.max(1), atol=1e-4)
    np.testing.assert_allclose(flips.draws / 8, z[..., :200], atol=0.063)
    others = forms[..., 4:, 4:]
    without_first = others.sum((2, 3)) / np.linalg.norm(others, axis=(2, 3))
    np.testing.assert_allclose(flips.peaks_without_fold[:, 0], without_first.max(1), atol=1e-4)


def test_the_matched_filter_reaches_the_best_possible_signal_to_noise():
    rng, lags = np.random.default_rng(0), np.arange(-8, 24) / 32
    covariance = 0.3 * np.eye(32) + 0.97 ** np.abs(np.arange(32)[:, None] - np.arange(32))
    filters = LagFilters(lags, CPU)
    shape = np.exp(-0.5 * ((lags - filters.centres[3]) / 0.12) ** 2)
    gains = rng.normal(size=20_000)
    epochs = rng.multivariate_normal(np.zeros(32), covariance, len(gains)) + 0.4 * gains[:, None] * shape
    r = np.corrcoef(filters.matched(single(epochs)[None])[0, :, 3], gains)[0, 1]
    assert r**2 / (1 - r**2) == pytest.approx(0.16 * shape @ np.linalg.solve(covariance, shape), rel=0.1)


def test_whitening_is_the_autoregressive_filter_run_both_ways():
    series = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=300))
    covariances = np.array([series[step:] @ series[: 300 - step] for step in range(3)]) * [1.01, 1, 1]
    whitener = np.append(1, -solve_toeplitz(covariances[:2], covariances[1:]))
    expected = lfilter(whitener, 1, lfilter(whitener, 1, series)[::-1])[::-1]
    found = whitened_series(single(series)[None, :, None], torch.tensor([300, *range(299)]))
    np.testing.assert_allclose(found[0, :, 0], expected, atol=1e-4)


def test_many_covariates_leave_the_error_rate_alone():
    rng = np.random.default_rng(0)
    runs = np.arange(400) // 40
    confounds = np.kron(np.eye(10), np.ones((40, 12))) * rng.normal(size=(400, 120))
    features, responses = {"a": rng.normal(size=(400, 60))}, rng.normal(size=(400, 3000))
    result = us.encode(features, responses, onsets=np.arange(400), runs=runs, covariates=confounds, surrogates=199)
    assert 0.035 <= (result.p <= 0.05).mean() <= 0.065
    np.testing.assert_allclose(result.p_fdr[0], false_discovery_control(result.p[0]))


def test_a_level_that_only_echoes_another_is_responsive_but_not_unique(device):
    rng = np.random.default_rng(0)
    cause, responses = rng.normal(size=(1000, 12)), rng.normal(size=(1000, 2, 12))
    responses[:, 0, 5:8] += zscore(cause @ rng.normal(size=12))[:, None]
    features = {"cause": cause, "echo": cause + 2 * rng.normal(size=cause.shape)}
    timing = {"onsets": 0.9 * np.arange(1000), "lags": np.arange(12) / 16}
    result = us.encode(features, responses, **timing, device=device).isel(channel=0)
    assert result.responsive.values.tolist() == [True, True]
    assert result.unique.values.tolist() == [True, False]
    assert 5 / 16 <= result.unique_lag[0] <= 7 / 16
    # The cause explains half of the variance, and the echo gives away a fifth of that.
    assert float(result.unique_curve[0, 6]) == pytest.approx(0.4, abs=0.08)
    assert float(result.unique_gain[0]) == pytest.approx(0.4, abs=0.08)
    assert np.abs(result.unique_curve[1]).max() < 0.05


@pytest.mark.parametrize(("width", "mixed"), [(40, False), (40, True), (900, False)])
def test_a_level_contained_in_another_is_never_unique(width, mixed):
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(500, width))
    part = whole @ rng.normal(size=(width, 3)) if mixed else 7 * whole[:, :1] + 2
    responses = rng.normal(size=(500, 100)) + zscore(part[:, :1]) * np.linspace(0.2, 3, 100)
    result = us.encode({"whole": whole, "part": part}, responses, surrogates=199)
    assert result.responsive.sel(level="part").mean() > 0.9
    assert (result.unique_p.sel(level="part") == 1).all()
    assert (result.unique_gain.sel(level="part") == 0).all()
    assert (result.unique_p.sel(level="whole") <= 0.05).mean() <= 0.1


def test_the_gain_of_noise_is_not_inflated_by_choosing_its_lag():
    rng = np.random.default_rng(0)
    features = {level: rng.normal(size=(400, 10)) for level in "ab"}
    result = us.encode(features, rng.normal(size=(400, 300, 6)), surrogates=0)
    assert abs(result.unique_gain.mean()) < 0.1 * result.unique_curve.max("lag").mean()


@pytest.mark.parametrize("labelled", [True, False])
def test_spillover_and_word_identity_are_not_a_deeper_levels_own(labelled):
    """The deep level holds the last word, and a nonlinear function of this one. Plain arrays must do as well."""
    rng = np.random.default_rng(0)
    codes = rng.zipf(1.3, 1500) % 150
    lexicon, nonlinear = rng.normal(size=(2, 150, 12))[:, codes]
    deep = np.hstack([nonlinear, np.roll(lexicon, 1, axis=0)]) + 0.7 * rng.normal(size=(1500, 24))
    gains = np.hstack([rng.normal(size=(150, 100))[codes], zscore(lexicon @ rng.normal(size=(12, 100)))])
    values = rng.normal(size=(1500, 201))
    values[:, :200] += 0.6 * gains + 0.4 * np.roll(gains, 1, axis=0)
    values[:, 200] += 0.5 * zscore(deep[:, 12:] - np.roll(lexicon, 1, axis=0))[:, 0]
    words = pd.DataFrame({"word": [f"w{code}" for code in codes]})
    result = us.encode({"word": lexicon, "deep": deep}, us.word_responses(values, words) if labelled else values)
    deep_result = result.sel(level="deep")
    assert deep_result.responsive[:200].mean() > 0.8
    assert (deep_result.unique_p[:200] <= 0.05).mean() <= 0.1
    assert np.flatnonzero(deep_result.unique).tolist() == [200]
    assert result.unique.sel(level="word")[100:200].mean() > 0.9


def test_long_recordings_keep_their_error_rate_and_power(monkeypatch, device):
    for module in ("responsive", "unique"):
        monkeypatch.setattr(f"unshallow.encoding.{module}.MOST_PAIRED", 400)
    rng = np.random.default_rng(0)
    cause = lfilter([1], [1, -0.8], rng.normal(size=(2000, 8)), axis=0)
    features = {"cause": cause, "echo": cause + 2 * rng.normal(size=cause.shape)}
    responses = zscore(lfilter([1], [1, -0.6], rng.normal(size=(2000, 600)), axis=0))
    responses[:, :200] += 0.8 * zscore(cause @ rng.normal(size=(8, 200)))
    result = us.encode(features, responses, covariates=rng.normal(size=(2000, 20)), surrogates=199, device=device)
    assert result.responsive[0, :200].all()
    assert result.unique[0, :200].mean() > 0.9
    assert 0.02 <= (result.p[:, 200:] <= 0.05).mean() <= 0.08
    assert (result.unique_p[1] <= 0.05).mean() <= 0.08


def test_a_plain_array_with_covariates_may_lose_an_event_to_a_spike():
    rng = np.random.default_rng(0)
    features, responses = {level: rng.normal(size=(300, 4)) for level in "ab"}, rng.normal(size=(300, 2))
    responses += features["a"][:, :1]
    responses[7, 0] = 1e6
    with pytest.warns(UserWarning, match="spike"):
        result = us.encode(features, responses, covariates=rng.normal(size=300), surrogates=99)
    assert result.events.values.tolist() == [299, 300]
    assert result.unique.values.tolist() == [[True, True], [False, False]]
