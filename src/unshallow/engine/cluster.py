"""Where tasks run: this process, a running Dask cluster, or one that the study file describes."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from typing import Any

from unshallow.engine.worker import allowed_cpus
from unshallow.errors import UnshallowError
from unshallow.progress import console
from unshallow.settings.study import Cluster, Settings


def connect(stack: ExitStack, settings: Settings, scheduler: str | None) -> Any:
    try:
        import dask_jobqueue  # noqa: F401
        from distributed import Client
    except ImportError:
        raise UnshallowError('a cluster needs Dask. Install the "cluster" extra: pip install ".[cluster]"') from None
    if scheduler:
        try:
            return stack.enter_context(Client(scheduler, timeout=20, set_as_default=False))
        except (OSError, ValueError) as error:
            raise UnshallowError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    assert settings.cluster
    if settings.cluster.kind == "gpus":
        cluster = stack.enter_context(gpu_cluster(_visible_gpus()))
        return stack.enter_context(Client(cluster, set_as_default=False))
    if not shutil.which("sbatch"):
        raise UnshallowError('cluster.kind is "slurm", but there is no sbatch on this machine.')
    cluster = stack.enter_context(slurm_cluster(settings.cluster, settings))
    # Dask only logs a refused job, and would wait for it for ever.
    trial = subprocess.run(["sbatch", "--test-only"], input=cluster.job_script(), capture_output=True, text=True)
    if trial.returncode:
        raise UnshallowError(f"SLURM refused the job: {trial.stderr.strip()}")
    client = stack.enter_context(Client(cluster, security=cluster.security, set_as_default=False))
    console.print(f"Waiting for SLURM to start workers. Their logs are in {settings.store_folder / 'logs'}")
    # Replaces workers that reach their time limit.
    cluster.adapt(minimum_jobs=settings.cluster.workers, maximum_jobs=settings.cluster.workers)
    return client


def slurm_cluster(own: Cluster, settings: Settings) -> Any:
    from dask_jobqueue import SLURMCluster

    logs = settings.store_folder / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    # A task uses all of a job's CPUs itself, so each worker takes one task at a time.
    return SLURMCluster(
        cores=1,
        processes=1,
        job_cpu=own.cores,
        memory=own.memory,
        walltime=own.walltime,
        queue=own.queue,
        account=own.account,
        interface=own.interface,
        job_name="unshallow",
        job_extra_directives=[*([f"--gres=gpu:{own.gpus}"] if own.gpus else []), *own.directives],
        job_script_prologue=own.prologue,
        worker_extra_args=["--host", own.host] if own.host and own.host.startswith("127.") else [],
        python=sys.executable,
        log_directory=str(logs),
        # Anyone who can reach an open scheduler can run code as its owner, so traffic needs this run's own keys.
        security=True,
        shared_temp_directory=str(logs),
        scheduler_options={"dashboard_address": "127.0.0.1:0", "dashboard": False}
        | ({"host": own.host} if own.host else {}),
    )


def _visible_gpus() -> list[str]:
    import torch

    if not (count := torch.cuda.device_count()):
        raise UnshallowError('cluster.kind is "gpus", but PyTorch sees no GPU on this machine.')
    return (os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))).split(",")[:count]


def gpu_cluster(gpus: list[str]) -> Any:
    """One local worker for each GPU, sharing this process's CPUs."""
    from distributed import Nanny, Scheduler, Security, SpecCluster

    local = {"host": "127.0.0.1", "protocol": "tls", "security": (security := Security.temporary())}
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
