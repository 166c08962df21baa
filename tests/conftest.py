import os

# Before NumPy loads. Test problems are small, and the tests themselves run in parallel.
os.environ.setdefault("OMP_NUM_THREADS", "1")

from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=["cpu", "cuda", "mps"])
def device(request):
    if not {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}[request.param]:
        pytest.skip(f"no {request.param} device")
    return request.param


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("UNSHALLOW_TEST_DATA"):
        pytest.skip("UNSHALLOW_TEST_DATA does not name the public test data")
    return Path(os.environ["UNSHALLOW_TEST_DATA"]).absolute()
