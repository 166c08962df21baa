"""Matrix products against NumPy in float64, at sizes that take the fast paths; and work shared between threads."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_triangular

import unshallow as us
from unshallow.numerics.products import gram_of, product, solve_factored, solve_lower

LAYOUTS = st.sampled_from(["rows", "columns", "slice"])


def matrix(rng, shape, layout):
    values = torch.from_numpy(rng.standard_normal((shape[0], shape[1] + 3), np.float32))[:, 3:]
    return {"rows": values.contiguous(), "columns": values.T.contiguous().T, "slice": values}[layout]


@given(st.permutations([0, 1, 9, 130, 700, 2100]), LAYOUTS, LAYOUTS)
def test_a_product_keeps_float32_precision_in_any_layout(sizes, left_layout, right_layout):
    rng = np.random.default_rng(sizes)
    left, right = matrix(rng, sizes[:2], left_layout), matrix(rng, sizes[1:3], right_layout)
    np.testing.assert_allclose(product(left, right), left.double().numpy() @ right.double().numpy(), atol=5e-4)


@pytest.mark.parametrize("width", [5, 128, 300])
def test_gram_matrices_and_triangular_solutions(width):
    values = matrix(np.random.default_rng(0), (900, width), "rows")
    exact = values.double().numpy()
    np.testing.assert_allclose(gram_of(values), exact.T @ exact, atol=2e-3)
    lower = np.linalg.cholesky(exact.T @ exact)
    found = solve_lower(torch.tensor(lower, dtype=torch.float32), values.T)
    np.testing.assert_allclose(found, solve_triangular(lower, exact.T, lower=True), atol=1e-6)
    found = solve_factored(torch.tensor(lower, dtype=torch.float32), values.T)
    np.testing.assert_allclose(found, np.linalg.solve(exact.T @ exact, exact.T), atol=1e-7)


def test_pieces_on_their_own_threads_give_one_threads_result(monkeypatch):
    monkeypatch.setattr("unshallow.encoding.limits._CACHED_NUMBERS", 0)  # pieces of 256 targets
    rng = np.random.default_rng(0)
    features = {level: rng.normal(size=(400, 30)) for level in ("a", "b", "full")}
    responses = rng.normal(size=(400, 100, 16)) + features["a"][:, :1, None] * np.linspace(0, 4, 100)[:, None]
    options = {"onsets": np.arange(400) / 2, "lags": np.arange(16) / 32, "surrogates": 49}
    alone = us.encode(features, responses, **options)
    usual = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        shared = us.encode(features, responses, **options)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(usual)
    for name in ("r", "z_score", "unique_z_score", "unique_curve", "shallow_r2"):
        np.testing.assert_allclose(shared[name], alone[name], atol=2e-3)
