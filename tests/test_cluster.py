"""Real Dask and SLURM processes, on loopback."""

import getpass
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import xarray as xr
from builders import COMMAND, edit
from distributed import Client
from test_faults import stored, wait_for

import unshallow as us
from unshallow.engine import store
from unshallow.engine.executor import Connection, Executor
from unshallow.engine.slurm import JobWatch, slurm_cluster
from unshallow.engine.tasks import Machine, Task
from unshallow.settings.study import Cluster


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


def assert_same_results(output, finished):
    expected = us.Results.load(finished.parent / "results").dataset
    xr.testing.assert_allclose(us.Results.load(output).dataset, expected, atol=1e-3)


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
    assert_same_results(study.parent / "results", finished)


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
def slurm(tmp_path, monkeypatch):
    """A one-node SLURM of this test's own."""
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
    monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))
    files = [f"--{name}-file={home / name}" for name in ("key", "pid", "seed", "log")]
    with ExitStack() as stack:
        stack.enter_context(daemon("munged", "--foreground", "--force", f"--socket={sockets}", *files))
        for name in ("slurmctld", "slurmd"):
            time.sleep(1)
            stack.enter_context(daemon(name, "-D"))
        wait_for(
            lambda: "idle" in subprocess.run(["sinfo"], capture_output=True, text=True).stdout,
            lambda: True,
            60,
        )
        yield
        subprocess.run(["scancel", "--signal=KILL", "--full", f"--user={os.getuid()}"], check=False)


def test_a_run_through_slurm_with_a_space_in_its_path_and_little_memory(slurm, study, finished):
    """Once PyTorch is imported, a worker is past the share of 200 MB at which Dask would pause it for ever."""
    study = study.parent.rename(study.parent.with_name("my study 100%")) / study.name
    for path in (study.parent / "results/store").glob("[csw]*.safetensors"):
        path.unlink()
    cluster = 'kind = "slurm"\nqueue = "none"\ncores = 1\nmemory = "200MB"\nhost = "127.0.0.1"\nprologue = []'
    edit(study, "[anatomy]", f"[cluster]\n{cluster}\n[anatomy]")
    with pytest.raises(us.UnshallowError, match="SLURM refused the job"):
        us.run(study, until="encode")
    edit(study, '"none"', '"main"')
    edit(study, "prologue = []", 'prologue = ["echo no such module >&2", "exit 1"]')
    with pytest.raises(us.UnshallowError, match=r"ended before it reached the scheduler.*no such module"):
        us.run(study, until="encode")
    edit(study, ', "exit 1"]', ']\ndirectives = ["--job-name=mine"]')
    assert_same_results(us.run(study, until="encode"), finished)
    assert any("tls://" in log.read_text() for log in (study.parent / "results/store/logs").glob("*.err"))
    assert not list((study.parent / "results/store/logs").glob(".dask*"))


@pytest.mark.parametrize("queued", [True, False])
def test_jobs_that_end_before_connecting_are_told_from_jobs_that_wait(queued, tmp_path, monkeypatch):
    squeue = subprocess.CompletedProcess([], 0, "5\n12\n" if queued else "5\n")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: squeue)
    (tmp_path / "unshallow-12.err").write_text("no such module\n")
    watch = JobWatch(SimpleNamespace(observed=set(), workers={"job": SimpleNamespace(job_id="12")}), tmp_path)
    if queued:
        watch()
    else:
        with pytest.raises(us.UnshallowError, match=r"ended before it reached the scheduler.*no such module"):
            watch()


@pytest.mark.filterwarnings("ignore")
def test_the_job_script_quotes_paths_with_a_space(tmp_path):
    logs = tmp_path / "my study"
    with slurm_cluster(Cluster(kind="slurm", host="127.0.0.1"), logs) as cluster:
        words = shlex.split(cluster.job_script())
        for option in ("--tls-key", "--tls-cert", "--tls-ca-file"):
            assert Path(words[words.index(option) + 1]).is_file()
    assert f"--error={logs}/unshallow-%j.err" in words


def double(machine, value):
    return {"value": 2 * (value if isinstance(value, int) else value["value"])}


@pytest.mark.parametrize("forgets", ["when the folder is opened", "after a while"])
def test_a_file_system_that_remembers_missing_files(forgets, tmp_path, monkeypatch):
    """As on NFS, a node that has looked for a file in vain goes on missing it once another has written it."""
    missed, safe_open, scandir = {}, store.safe_open, os.scandir

    def remembering(path, *arguments):
        if time.monotonic() < missed.get(place := (threading.get_ident(), path), 0):
            raise FileNotFoundError(path)
        if not path.exists():
            missed[place] = time.monotonic() + (1.5 if forgets == "after a while" else 1000)
        return safe_open(path, *arguments)

    def opening(folder):
        if folder == tmp_path and forgets != "after a while":
            missed.clear()
        return scandir(folder)

    monkeypatch.setattr(store, "safe_open", remembering)
    monkeypatch.setattr(os, "scandir", opening)
    with Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        executor = Executor(Machine(tmp_path), lambda: Connection(client))
        assert executor.result(Task(double, value=Task(double, value=3)))["value"] == 12
    assert executor.computed == {"double": 2}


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
    with slurm_cluster(own, tmp_path) as cluster:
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
        "--memory-limit 0",
    ):
        assert expected in script
