"""How a Dask worker uses its CPUs."""

import os
import threading

# A task uses all of a worker's threads, and its one loaded model.
ONE_AT_A_TIME = threading.Lock()


def allowed_cpus() -> int:
    from dask.system import CPU_COUNT  # honours affinity and control groups

    return min(CPU_COUNT, int(os.environ.get("SLURM_CPUS_PER_TASK", CPU_COUNT)))


def respect_allocation() -> None:
    """On a worker: use the CPUs that it was given. Dask would otherwise hold every library to one thread."""
    import torch
    from distributed import get_worker
    from threadpoolctl import threadpool_limits

    given = allowed_cpus() if "SLURM_CPUS_PER_TASK" in os.environ else min(get_worker().state.nthreads, allowed_cpus())
    threads = int(os.environ.get("UNSHALLOW_THREADS", given))
    torch.set_num_threads(threads)
    threadpool_limits(threads)
