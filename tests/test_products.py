"""The fast matrix products against NumPy in float64, at sizes that take the fast paths."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_triangular

from unshallow.numerics.products import gram_of, product, solve_lower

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
