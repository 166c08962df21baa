"""The baseline's r, the total r and the gain in R², against a slow twin. All responses are simulated."""

import numpy as np
import pytest
from scipy.stats import zscore

import unshallow as us


@pytest.mark.parametrize("width", [6, 300])
def test_the_totals_equal_one_ridge_fit_with_unpenalised_covariates(width, device):
    rng = np.random.default_rng(0)
    covariates = rng.normal(size=(300, 3))
    features = zscore(rng.normal(size=(300, width)) + covariates[:, :1])
    responses = rng.normal(size=(300, 3, 2))
    responses[:, 0, 1] += covariates.sum(1) + features[:, :6].sum(1)
    responses[:, 1] += covariates[:, :1]
    result = us.encode({"a": features}, responses, covariates=covariates, gap=0, surrogates=0, device=device).sel(
        level="a"
    )

    def held_out(y, penalties, with_level):
        predicted, observed = [], []
        for test, penalty in zip(np.arange(300) // 60 == np.arange(5)[:, None], penalties, strict=True):
            design = np.column_stack([np.ones(300), covariates, features * with_level])
            ridge = np.diag([0] * 4 + [penalty] * width)
            weights = np.linalg.solve(design[~test].T @ design[~test] + ridge, design[~test].T @ y[~test])
            predicted.append(design[test] @ weights - (design[test] @ weights).mean())
            observed.append(y[test] - y[test].mean())
        predicted, observed = np.concatenate(predicted), np.concatenate(observed)
        return np.corrcoef(predicted, observed)[0, 1], 1 - np.var(observed - predicted) / np.var(observed)

    for channel, lag in enumerate(result.r.argmax("lag").values):
        own = result.isel(channel=channel)
        (baseline_r, baseline_r2), (total_r, total_r2) = (
            held_out(responses[:, channel, lag], own.penalty.values, with_level) for with_level in (0, 1)
        )
        expected = [baseline_r, total_r, total_r2 - baseline_r2]
        np.testing.assert_allclose([own.baseline_r, own.total_r, own.r2_gain], expected, atol=1e-4)


def test_without_covariates_the_total_is_the_partial_r():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 4))
    result = us.encode({"a": features}, features[:, :2] + rng.normal(size=(300, 2)), surrogates=0)
    np.testing.assert_allclose(result.total_r, result.r.max("lag"), atol=1e-5)
    assert (result.baseline_r == 0).all()
