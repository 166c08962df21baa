"""Real Dask and SLURM processes, on loopback."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest
import xarray as xr
from builders import COMMAND, command, edit
from distributed import Client
from test_faults import stored, wait_for

from unshallow.engine.cluster import slurm_cluster
from unshallow.settings.study import Cluster, Settings


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def daemon(*arguments, **options):
    with subprocess.Popen(
        list(map(str, arguments)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def assert_same_results(study, finished):
    xr.testing.assert_allclose(
        *(xr.load_dataset(path.parent / "results/encoding.nc") for path in (study, finished)), atol=1e-3
    )


def address_of(client, name):
    workers = client.scheduler_info()["workers"]
    return next((address for address, worker in workers.items() if str(worker["name"]) == name), None)


def test_two_workers_give_the_single_machines_results_though_one_is_killed_at_work(study, finished):
    shutil.rmtree(study.parent / "results")
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    with ExitStack() as stack:
        stack.enter_context(daemon(*dask, "scheduler", "--port", port, *local))
        workers = [
            stack.enter_context(daemon(*dask, "worker", address, "--nthreads", 1, "--no-nanny", "--name", name, *local))
            for name in "01"
        ]
        run = stack.enter_context(
            subprocess.Popen(
                [*COMMAND, "run", study, "--until", "encode", "--scheduler", address], stderr=subprocess.PIPE, text=True
            )
        )
        stack.callback(run.kill)
        victim = workers[0]
        with Client(address, timeout=120) as client:

            def frozen_at_work():
                """Freeze the worker, and say whether it holds a task that only another can now finish."""
                if not client.processing().get(place := address_of(client, "0")):
                    return False
                victim.send_signal(signal.SIGSTOP)
                time.sleep(0.3)  # for what it had sent to arrive
                if client.processing()[place]:
                    return True
                victim.send_signal(signal.SIGCONT)
                return False

            wait_for(frozen_at_work, lambda: run.poll() is None, 300)
        assert run.poll() is None
        assert len(stored(study)) < len(stored(finished))
        victim.kill()
        errors = run.communicate(timeout=300)[1]
    assert run.returncode == 0, errors
    assert_same_results(study, finished)


def test_each_gpu_gets_a_worker_that_sees_only_it():
    script = """
import os
from distributed import Client
from unshallow.engine.cluster import gpu_cluster
if __name__ == "__main__":
    with gpu_cluster(["3", "5"]) as cluster, Client(cluster) as client:
        client.wait_for_workers(2)
        print(sorted(client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120).strip() == "['3', '5']"


@pytest.fixture
def slurm(tmp_path):
    """A one-node SLURM of this test's own. Gives the environment that points to it."""
    if not all(map(shutil.which, ["munged", "slurmctld", "slurmd"])) or os.geteuid() != 0:
        pytest.skip("needs SLURM and MUNGE installed, and root")
    home, host = tmp_path / "slurm", socket.gethostname().partition(".")[0]
    home.mkdir()
    (home / "key").write_bytes(os.urandom(128))
    (home / "key").chmod(0o400)
    sockets = f"/tmp/unshallow-munge-{os.getpid()}"  # a socket's path must be short
    (home / "slurm.conf").write_text(
        f"ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={free_port()}\nSlurmdPort={free_port()}\n"
        f"SlurmUser={getpass.getuser()}\nAuthInfo=socket={sockets}\nStateSaveLocation={home}\nSlurmdSpoolDir={home}\n"
        f"SlurmctldPidFile={home}/a.pid\nSlurmdPidFile={home}/b.pid\nSlurmctldLogFile={home}/a.log\n"
        f"SlurmdLogFile={home}/b.log\n"
        "ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMpiDefault=none\nSelectType=select/cons_tres\n"
        "ReturnToService=2\n"
        "CommunicationParameters=NoInAddrAny,NoCtldInAddrAny\nSlurmdParameters=config_overrides\n"
        "SchedulerParameters=batch_sched_delay=0\n"
        f"NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000\nPartitionName=main Nodes=ALL Default=YES "
        "State=UP\n"
    )
    environment = os.environ | {"SLURM_CONF": str(home / "slurm.conf")}
    files = [f"--{name}-file={home / name}" for name in ("key", "pid", "seed", "log")]
    with ExitStack() as stack:
        stack.enter_context(daemon("munged", "--foreground", "--force", f"--socket={sockets}", *files))
        for name in ("slurmctld", "slurmd"):
            time.sleep(1)
            stack.enter_context(daemon(name, "-D", env=environment))
        wait_for(
            lambda: "idle" in subprocess.run(["sinfo"], env=environment, capture_output=True, text=True).stdout,
            lambda: True,
            60,
        )
        yield environment
        subprocess.run(["scancel", "--signal=KILL", "--full", "--name=unshallow"], env=environment, check=False)


def test_a_run_through_slurm(slurm, study, finished):
    shutil.rmtree(study.parent / "results")
    edit(
        study,
        "[anatomy]",
        '[cluster]\nkind = "slurm"\nqueue = "none"\ncores = 1\nmemory = "4GB"\nhost = "127.0.0.1"\n[anatomy]',
    )
    assert "SLURM refused the job" in command("run", study, env=slurm, timeout=120).stderr
    edit(study, '"none"', '"main"')
    done = command("run", study, "--until", "encode", env=slurm, timeout=400)
    assert done.returncode == 0, done.stderr
    assert_same_results(study, finished)
    assert "tls://" in next((study.parent / "results/store/logs").glob("*.err")).read_text()


@pytest.mark.filterwarnings("ignore")
def test_the_job_script_carries_the_settings(tmp_path):
    own = Cluster(
        kind="slurm",
        cores=8,
        gpus=2,
        queue="gpu",
        account="lab",
        walltime="01:00:00",
        host="127.0.0.1",
        directives=["--qos=long"],
        prologue=["module load cuda"],
    )
    with slurm_cluster(own, Settings(output=tmp_path)) as cluster:
        script = cluster.job_script()
    for expected in (
        "--cpus-per-task=8",
        "--gres=gpu:2",
        "-p gpu",
        "-A lab",
        "-t 01:00:00",
        "--qos=long",
        "module load cuda",
        "--nthreads 1",
        "--tls-key",
    ):
        assert expected in script
