"""Connecting to a running Dask cluster, or to one that the study file describes."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from unshallow.engine.executor import Connection
from unshallow.engine.worker import allowed_cpus
from unshallow.errors import UnshallowError
from unshallow.progress import console
from unshallow.settings.study import Cluster, Settings

if TYPE_CHECKING:
    from distributed import SpecCluster


def connect(stack: ExitStack, settings: Settings, scheduler: str | None) -> Connection:
    """Whatever is started here is stopped when `stack` closes."""
    try:
        import dask_jobqueue  # noqa: F401
        from distributed import Client
    except ImportError:
        raise UnshallowError('a cluster needs Dask. Install the "cluster" extra: pip install ".[cluster]"') from None
    if scheduler:
        try:
            return Connection(stack.enter_context(Client(scheduler, timeout=20, set_as_default=False)))
        except (OSError, ValueError) as error:
            raise UnshallowError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    assert settings.cluster
    if settings.cluster.kind == "slurm":
        return _start_jobs(stack, settings.cluster, settings.store_folder / "logs")
    cluster = stack.enter_context(gpu_cluster(_visible_gpus()))
    return Connection(stack.enter_context(Client(cluster, set_as_default=False)))


def _start_jobs(stack: ExitStack, settings: Cluster, logs: Path) -> Connection:
    from distributed import Client

    from unshallow.engine.slurm import JobWatch, require_acceptable, slurm_cluster

    if not shutil.which("sbatch"):
        raise UnshallowError('cluster.kind is "slurm", but there is no sbatch on this machine.')
    cluster = stack.enter_context(slurm_cluster(settings, logs))
    require_acceptable(cluster)
    client = stack.enter_context(Client(cluster, security=cluster.security, set_as_default=False))
    console.print(f"Waiting for SLURM to start workers. Their logs are in {logs}")
    # Replaces workers that reach their time limit.
    cluster.adapt(minimum_jobs=settings.workers, maximum_jobs=settings.workers)
    return Connection(client, JobWatch(cluster, logs))


def _visible_gpus() -> list[str]:
    import torch

    if not (count := torch.cuda.device_count()):
        raise UnshallowError('cluster.kind is "gpus", but PyTorch sees no GPU on this machine.')
    return (os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))).split(",")[:count]


def gpu_cluster(gpus: list[str]) -> "SpecCluster":
    """One local worker for each GPU, sharing this process's CPUs."""
    from distributed import Nanny, Scheduler, Security, SpecCluster

    security = Security.temporary()
    local = {"host": "127.0.0.1", "protocol": "tls", "security": security}
    threads = str(max(1, allowed_cpus() // len(gpus)))
    workers = {
        gpu: {
            "cls": Nanny,
            "options": local
            | {"nthreads": 1, "memory_limit": 0, "env": {"CUDA_VISIBLE_DEVICES": gpu, "UNSHALLOW_THREADS": threads}},
        }
        for gpu in gpus
    }
    scheduler = {
        "cls": Scheduler,
        "options": local | {"port": 0, "dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    return SpecCluster(workers, scheduler, security=security)
