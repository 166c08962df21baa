import os

# Before NumPy loads. Test problems are small, and the tests themselves run in parallel.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import shutil
from functools import cache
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


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """An empty download cache, and a mirror on loopback where nothing listens."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNSHALLOW_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("UNSHALLOW_MIRROR", "http://127.0.0.1:9")
        yield


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a small Llama with random weights."""
    from builders import save_model

    return save_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def finished(tiny, tmp_path_factory):
    """A study on simulated ECoG that has run to its report. Tests must not change it."""
    from builders import simulated_study

    import unshallow as us

    study = simulated_study(tmp_path_factory.mktemp("finished"), tiny)
    us.run(study)
    return study


@pytest.fixture
def study(finished, tmp_path):
    """A copy of that study, results and store included."""
    return shutil.copytree(finished.parent, tmp_path / "copy") / finished.name


@pytest.fixture(scope="session")
def kind_study(tmp_path_factory):
    """For a kind and a protocol: the folder of that study in `kinds.py`, its features, and its results."""
    import kinds

    import unshallow as us

    @cache
    def running(kind, protocol):
        study, features = kinds.write_kind(kind, tmp_path_factory.mktemp(kind), protocol)
        return study.parent, features, us.Results.load(us.run(study, until="encode"))

    return running
