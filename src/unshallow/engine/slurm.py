"""Dask workers as SLURM jobs."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed.deploy.spec import ProcessInterface

from unshallow.errors import UnshallowError
from unshallow.settings.study import Cluster

_JOB_NAME = "unshallow"
_LONGEST_PAUSE = 60.0  # seconds between questions to SLURM's controller, which many people share


class _Job(SLURMJob):
    # Dask pauses a worker at 80% of its limit until memory is freed, which a loaded model never does.
    # SLURM enforces the job's memory itself.
    worker_process_memory = "0"

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # dask-jobqueue joins the command's words without quoting them.
        for name, path in options["security"].get_tls_config_for_role("worker").items():
            if name != "ciphers":
                self._command_template: str = self._command_template.replace(path, shlex.quote(path))

    async def close(self) -> None:
        await super().close()
        # dask-jobqueue leaves a cancelled job marked as running, and closing the cluster would then fail.
        await ProcessInterface.close(self)


@contextmanager
def slurm_cluster(settings: Cluster, logs: Path) -> Iterator[SLURMCluster]:
    logs.mkdir(parents=True, exist_ok=True)
    log = str(logs / _JOB_NAME).replace("%", "%%")
    directives = [f'--error="{log}-%j.err"', f'--output="{log}-%j.out"']
    if settings.gpus:
        directives.append(f"--gres=gpu:{settings.gpus}")
    scheduler: dict[str, object] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    if settings.host:
        scheduler["host"] = settings.host
    on_loopback = settings.host is not None and settings.host.startswith("127.")
    # A task uses all of a job's CPUs itself, so each worker takes one task at a time.
    cluster = SLURMCluster(
        job_cls=_Job,  # type: ignore[arg-type]  # annotated as an instance, but used as a class
        cores=1,
        processes=1,
        job_cpu=settings.cores,
        memory=settings.memory,
        walltime=settings.walltime,
        queue=settings.queue,
        account=settings.account,
        interface=settings.interface,
        job_name=_JOB_NAME,
        job_extra_directives=[*directives, *settings.directives],
        job_script_prologue=settings.prologue,
        worker_extra_args=["--host", settings.host] if on_loopback else [],
        python=shlex.quote(sys.executable),
        # Anyone who can reach an open scheduler can run code as its owner, so traffic needs this run's own keys.
        security=True,
        shared_temp_directory=str(logs),
        scheduler_options=scheduler,
    )
    with ExitStack() as stack:
        # dask-jobqueue would leave the workers' keys on disk for as long as this process lives.
        for name in ("key", "cert", "ca_file"):
            stack.enter_context(getattr(cluster, f"_job_{name}"))
        yield stack.enter_context(cluster)


def require_acceptable(cluster: SLURMCluster) -> None:
    """Dask only logs a job that SLURM refuses, and would wait for it for ever."""
    trial = subprocess.run(["sbatch", "--test-only"], input=cluster.job_script(), capture_output=True, text=True)
    if trial.returncode:
        raise UnshallowError(f"SLURM refused the job: {trial.stderr.strip()}")


class JobWatch:
    """Notices when every job has ended without connecting. Dask replaces only those that have connected."""

    def __init__(self, cluster: SLURMCluster, logs: Path) -> None:
        self._cluster, self._logs = cluster, logs
        self._connected: set[str] = set()
        self._pause, self._next_look = 1.0, 0.0

    def __call__(self) -> None:
        present = self._cluster.observed
        self._connected |= present
        jobs = dict(self._cluster.workers)
        if present or not jobs or self._connected & set(jobs) or time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        numbers = {job.job_id for job in jobs.values()}
        # By user, since `directives` may rename the jobs. Without --all, a hidden partition's are left out.
        question = ["squeue", "--noheader", "--all", f"--user={os.getuid()}", "--format=%i"]
        listed = subprocess.run(question, capture_output=True, text=True)
        if None in numbers or listed.returncode or numbers & set(listed.stdout.split()):
            return
        log = self._logs / f"{_JOB_NAME}-{max(numbers, key=int)}.err"
        lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
        ending = f" It ends: {lines[-1]}" if lines else ""
        raise UnshallowError(
            "every SLURM job ended before it reached the scheduler. Check `prologue`, `host` and `interface`, "
            f"and that the nodes see the store. The last job's log is {log}.{ending}"
        )
