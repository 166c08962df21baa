import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import chosen_lag, chosen_penalty, paper_protocol, refit_r
from scipy.stats import zscore
from sklearn.linear_model import Ridge

import unshallow as us
from unshallow.encoding import paper
from unshallow.encoding.curves import LevelModels, score_curves
from unshallow.encoding.design import make_design
from unshallow.encoding.inputs import response_tensor
from unshallow.encoding.significance import bonferroni_z, step_down
from unshallow.numerics.folds import Fold
from unshallow.numerics.ridge import Features, Split, orthonormal
from unshallow.numerics.validation import InnerError
from unshallow.stimulus.clocks import Places


def problem(events=400, width=12, channels=4, lags=3, seed=0, strength=0.6):
    rng = np.random.default_rng(seed)
    onsets = np.cumsum(rng.gamma(2, 0.25, events))
    features = rng.normal(size=(events, width)) * rng.uniform(0.5, 3, width)
    responses = rng.normal(size=(events, channels, lags))
    responses[:, 0, -1] += strength * zscore(features @ rng.normal(size=width))
    return onsets, features, responses, rng.normal(size=(events, 2))


@pytest.mark.parametrize(("width", "repeated"), [(12, False), (150, True), (500, False), (500, True)])
def test_scores_equal_explicit_refits(width, repeated, device):
    onsets, features, responses, covariates = problem(403, width, strength=4)
    if repeated:
        features = features[np.random.default_rng(1).integers(0, 60, len(features))]
    kept = np.random.default_rng(2).random(len(onsets)) < np.linspace(0.5, 1, len(onsets))  # uneven blocks
    zeros = np.zeros(len(onsets), int)
    runs = (onsets > 90).astype(int)[kept]
    design = make_design(onsets[kept], zeros[kept], runs, covariates[kept], 7.0, 23, Places(zeros, onsets))
    features, responses = features[kept], responses[kept] + 5 * covariates[kept, :1, None]
    batch = response_tensor(responses, design, torch.device(device))
    models = LevelModels([features], design, None, 4, torch.device(device), 2**20)

    for run in (0, 1):
        responses[runs == run] = zscore(responses[runs == run])
    for penalty in (None, 0.5, 9000.0):
        found = score_curves(models, batch, penalty)
        for channel in (0, 3):
            expected = refit_r(features, responses[:, channel], design, found.penalty[channel])
            np.testing.assert_allclose(found.r[channel], expected, atol=1e-4)


def test_the_public_call_equals_a_refit_at_the_penalties_it_reports():
    onsets, features, responses, covariates = problem()
    result = us.encode({"a": features}, responses, onsets=onsets, covariates=covariates, surrogates=99)
    design = make_design(onsets, *np.zeros((2, 400), int), covariates, 10.0)
    for channel in range(4):
        expected = refit_r(features, responses[:, channel], design, result.penalty[0, channel].values)
        np.testing.assert_allclose(result.r[0, channel], expected, atol=1e-4)
    assert result.responsive.values.tolist() == [[True, False, False, False]]


@pytest.mark.parametrize("width", [7, 160])
@pytest.mark.parametrize("penalty", [None, 3.0, 50.0])
def test_inner_error_equals_leaving_each_chunk_out(width, penalty):
    rng = np.random.default_rng(0)
    features, responses = rng.normal(size=(150, width)), rng.normal(size=(150, 3))
    covariates = np.column_stack([np.ones(150), rng.normal(size=150)])
    bases = [orthonormal(torch.tensor(part)) for part in np.split(covariates, [125])]
    split = Split(Features(torch.tensor(features)), Fold(slice(125, 150), slice(125, 150)), *bases)
    found = InnerError(split, penalty)(split.train_part(torch.tensor(responses)))

    columns, ridge = np.hstack([covariates, features]), np.diag([0, 0, *[penalty or 1e15] * width])
    expected = 0
    for chunk in np.split(np.arange(125), range(7, 125, 7)):
        rest = np.setdiff1d(range(125), chunk)
        weights = np.linalg.solve(columns[rest].T @ columns[rest] + ridge, columns[rest].T @ responses[rest])
        expected += np.square(responses[chunk] - columns[chunk] @ weights).sum(0)
    np.testing.assert_allclose(found, expected, rtol=4e-3)


@pytest.mark.parametrize(("width", "lags"), [(12, 1), (12, 4), (400, 1)])
def test_the_lag_screening_and_the_penalty_search_equal_their_literal_versions(width, lags):
    onsets, features, responses, covariates = problem(width=width, channels=5, lags=lags, strength=0)
    rng = np.random.default_rng(1)
    features = features[:, :12] @ rng.normal(size=(12, width)) + features
    for channel, strength in enumerate([0, 0.3, 1, 3, 10]):
        responses[:, channel, channel % lags] += strength * zscore(features @ rng.normal(size=width))
    result = us.encode({"a": features}, responses, onsets=onsets, covariates=covariates, surrogates=0).sel(level="a")
    design = make_design(onsets, *np.zeros((2, 400), int), covariates, 10.0)
    for fold in (0, 2):
        train = design.training[fold]
        own, nuisance = zscore(features)[train], design.nuisance[train]
        for channel in range(5):
            curves = zscore(responses[:, channel])[train]
            penalty, inner_r2 = chosen_penalty(own, curves[:, chosen_lag(own, curves, nuisance)], nuisance)
            assert result.penalty[channel, fold] == pytest.approx(penalty, rel=1e-3)
            assert result.evidence[channel, fold] == pytest.approx(inner_r2, abs=2e-3)
    assert len(np.unique(result.penalty[:, 0].round())) > 1


def test_a_folds_choices_do_not_depend_on_its_test_part():
    onsets, features, responses, _ = problem()
    changed = responses.copy()
    changed[:80] = changed[:80][::-1]  # the first fold's rows, keeping each target's scale
    first, second = (us.encode({"a": features}, y, onsets=onsets, surrogates=0) for y in (responses, changed))
    np.testing.assert_allclose(first.evidence[..., 0], second.evidence[..., 0], atol=1e-5)
    assert not np.allclose(first.evidence[..., 1], second.evidence[..., 1], atol=1e-3)


@pytest.mark.parametrize(("width", "gap"), [(6, None), (6, 5.0), (260, None), (260, 5.0)])
def test_paper_protocol_equals_the_literal_version(width, gap, device):
    onsets, features, responses, rates = problem(230, width, channels=2, lags=2, strength=1.5)
    responses += 0.3 * rates[:, :1, None]
    result = us.encode(
        {"a": features},
        responses,
        onsets=onsets,
        covariates=rates,
        protocol="paper",
        surrogates=6,
        gap=gap,
        device=device,
    )
    design = make_design(onsets, *np.zeros((2, 230), int), rates, gap or 0.0)
    expected = paper_protocol(
        features,
        rates,
        responses.reshape(230, -1),
        design,
        paper.shuffles(230, 6, 0),
        lambda train, fold: paper.resamples(train, fold, 0),
        paper.penalty_grid,
    ).reshape(7, 2, 2)
    np.testing.assert_allclose(result.r[0], expected[0], atol=1e-4)
    fisher = np.arctanh(expected.max(-1))
    z = (fisher[0] - fisher[1:].mean(0)) / fisher[1:].std(0, ddof=1).clip(1e-9)
    np.testing.assert_allclose(result.z_score[0], z, rtol=1e-2, atol=1e-2)
    assert result.responsive[0].values.tolist() == (z > bonferroni_z(2)).tolist()


def test_the_papers_bound():
    assert bonferroni_z(1268) == pytest.approx(3.95, abs=0.005)


@given(st.integers(0, 2**32 - 1), st.integers(1, 8))
def test_step_down_equals_its_definition(monkeypatch, seed, channels):
    monkeypatch.setattr("unshallow.encoding.significance._HELD_NUMBERS", 60)
    statistics = np.random.default_rng(seed).normal(size=(channels, 40))
    statistics[:, 0] += np.arange(channels) / 2
    z, expected, floor = zscore(statistics, axis=1), np.empty(channels), 0
    remaining = list(np.argsort(-z[:, 0]))
    while remaining:
        floor = expected[remaining[0]] = max(floor, np.mean(z[remaining].max(0) >= z[remaining[0], 0]))
        remaining.pop(0)
    np.testing.assert_allclose(step_down(lambda: np.array_split(statistics, min(channels, 3)), channels, 40), expected)


@given(st.integers(0, 2**32 - 1), st.floats(0, 12), st.integers(15, 40))
def test_folds_keep_their_gap_and_repeats_stay_together(seed, gap, blocks):
    once = np.random.default_rng(seed).uniform(0, 300, 200).round(1)
    onsets, runs = np.tile(once, 3), np.repeat([0, 1, 2], 200)
    stimulus = runs // 2
    design = make_design(onsets, stimulus, runs, np.empty((600, 0)), gap, blocks)
    block = design.block[np.argsort(design.order)]
    assert (block[:200] == block[200:400]).all()
    assert (design.testing.sum(0) == 1).all()
    times, stories = onsets[design.order], stimulus[design.order]
    for train, test in zip(design.training, design.testing, strict=True):
        apart = np.abs(times[train, None] - times[test])[stories[train, None] == stories[test]]
        assert (apart > gap - 1e-9).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e-13, 0), (1, 1e8), (1e-13, 1e-7)])
def test_units_and_offsets_leave_r_alone(scale, offset):
    onsets, features, responses, _ = problem()
    plain, scaled = (
        us.encode({"a": features}, y, onsets=onsets, surrogates=0).r for y in (responses, responses * scale + offset)
    )
    np.testing.assert_allclose(scaled, plain, atol=1e-5)


def test_row_order_batching_and_unusable_channels_change_nothing_else():
    onsets, features, responses, _ = problem(channels=6)
    levels = {"a": features[:, :6], "b": features[:, 6:]}
    clean = us.encode(levels, responses, onsets=onsets, surrogates=50)
    responses[:, 1], responses[40:50, 4] = 7.0, np.nan
    order = np.random.default_rng(0).permutation(400)
    before = responses[order]
    found = us.encode(
        {k: v[order] for k, v in levels.items()},
        given := before.copy(),
        onsets=onsets[order],
        surrogates=50,
        memory_gb=1e-4,
    )
    np.testing.assert_array_equal(given, before)
    assert found.left_out.values.tolist() == ["", "flat", "", "", "not finite", ""]
    assert found.r[:, [1, 4]].isnull().all()
    assert not found.responsive[:, [1, 4]].any()
    for name in ("r", "p", "unique_gain"):
        np.testing.assert_allclose(found[name][:, [0, 2, 3, 5]], clean[name][:, [0, 2, 3, 5]], atol=1e-5)


def test_the_shallow_levels_and_the_full_embedding_are_fitted_as_any_level_is():
    onsets, features, responses, _ = problem(lags=1, strength=1.5)
    levels = {"a": features[:, :3], "b": features[:, 3:6], "c": features[:, 6:], "full": features}
    result = us.encode(levels, responses, onsets=onsets, surrogates=0)
    alone = us.encode({"shallow": features[:, :6], "all": features}, responses, onsets=onsets, surrogates=0)
    design = make_design(onsets, *np.zeros((2, 400), int), np.empty((400, 0)), 10.0)
    for name, columns, penalties in zip(["shallow_r2", "full_r2"], (6, 12), alone.penalty[:, 0].values, strict=True):
        own, response, errors, total = zscore(features[:, :columns]), responses[:, 0, 0], 0, 0
        for train, test, penalty in zip(design.training, design.testing, penalties, strict=True):
            predicted = Ridge(penalty).fit(own[train], response[train]).predict(own[test])
            errors += test.sum() * np.var(response[test] - predicted)
            total += test.sum() * np.var(response[test])
        assert float(result[name][0]) == pytest.approx(1 - errors / total, abs=1e-4)


def test_principal_components_equal_scikit_learns():
    from sklearn.decomposition import PCA

    onsets, features, responses, _ = problem(width=30)
    ours = us.encode({"a": features}, responses, onsets=onsets, components=5, penalty=1e-3, surrogates=0)
    theirs = us.encode(
        {"a": PCA(5).fit_transform(zscore(features))}, responses, onsets=onsets, penalty=1e-3, surrogates=0
    )
    np.testing.assert_allclose(ours.r, theirs.r, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "papre"}, "Did you mean 'paper'"),
        ({"blocks": 6}, "Too few blocks"),
        ({"onsets": np.arange(5)}, "a row for each event"),
        ({"onsets": np.arange(400) / 1000}, "are the onsets in seconds"),
        ({"onsets": np.arange(400) // 40}, "too few blocks"),
        ({"covariates": np.full(400, np.nan)}, "not finite at event 0"),
        ({"covariates": np.random.default_rng(0).normal(size=(400, 90))}, "too few beside"),
        ({"lags": [0, 1, 2]}, "need onsets"),
        ({"surrogates": 10**9}, "past the limit"),
        ({"penalty": -1}, "above 0"),
        ({"device": "tpu"}, "not available"),
    ],
)
def test_mistakes_are_named(options, message):
    _, features, responses, _ = problem()
    with pytest.raises(us.UnshallowError, match=message):
        us.encode({"a": features}, responses, **options)
