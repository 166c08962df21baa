"""Kills, full disks, damage and rival runs."""

import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest
import xarray as xr
from builders import COMMAND, command, computed, evoked_raw, feature_study, save_model

import unshallow as us
from unshallow.engine.publish import locked

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals and resource limits")


def stored(study):
    """Each finished task's file, with what would change if it were written again."""
    return {
        path.name: (path.stat().st_ino, path.stat().st_mtime_ns)
        for path in (study.parent / "results/store").glob("[a-z]*.safetensors")
    }


def assert_uninterrupted(output, finished):
    xr.testing.assert_identical(
        *(xr.load_dataset(path / "encoding.nc") for path in (output, finished.parent / "results"))
    )


def wait_for(condition, running, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition() and running():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_twenty_kills_at_random_moments(study, finished):
    shutil.rmtree(study.parent / "results")
    context, rng = multiprocessing.get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(
        [
            "unshallow.study.pipeline",
            "unshallow.language.model",
            "unshallow.encoding.api",
            "unshallow.encoding.unique",
            "transformers.models.llama.modeling_llama",
            "mne.io",
            "sklearn.linear_model",
        ]
    )
    done = {}
    for target in sorted(rng.sample(range(len(stored(finished)) - 2), 20)):
        process = context.Process(target=us.run, args=[study])
        process.start()
        wait_for(lambda target=target: len(stored(study)) >= target, process.is_alive)
        time.sleep(rng.uniform(0, 0.05))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        assert done.items() <= stored(study).items()
        done = stored(study)
    output = us.run(study, until="encode")
    assert sum(computed(output).values()) == len(stored(finished)) - len(done)
    assert_uninterrupted(output, finished)
    assert not list((study.parent / "results").glob(".unshallow-*"))


def test_ctrl_c_leaves_no_traceback_and_resumes(study, finished):
    shutil.rmtree(study.parent / "results")
    with subprocess.Popen(
        [*COMMAND, "run", study],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(lambda: any(name.startswith("score") for name in stored(study)), lambda: process.poll() is None)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    done = stored(study)
    output = us.run(study, until="encode")
    assert done.items() <= stored(study).items()
    assert_uninterrupted(output, finished)


@pytest.mark.parametrize("lost", ["prepare_signals*", "nothing"])
def test_a_full_disk_leaves_the_last_results_whole(lost, study, finished, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    for path in (study.parent / "results/store").glob(lost):
        path.unlink()
    for path in (study.parent / "results/store").glob("score_channels*") if lost != "nothing" else ():
        path.unlink()
    size = sum(path.stat().st_size + 4096 for path in (study.parent / "results").rglob("*")) + 200_000
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("cannot mount a small file system")
    try:
        shutil.copytree(study.parent / "results", disk / "results")
        shutil.rmtree(study.parent / "results")
        (study.parent / "results").symlink_to(disk / "results")
        with pytest.raises(us.UnshallowError, match="No space left"):
            us.run(study)
        assert (disk / "results/report.html").read_bytes() == (finished.parent / "results/report.html").read_bytes()
        assert not [*disk.rglob(".partial*"), *disk.rglob(".unshallow-*")]
        subprocess.run(["mount", "-o", "remount,size=200m", disk], check=True)
        assert_uninterrupted(us.run(study, until="encode"), finished)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], lambda data: b""]
)
def test_a_damaged_stored_file_is_recomputed(damage, study, finished):
    victim = min((study.parent / "results/store").glob("score_channels*"))
    victim.write_bytes(damage(victim.read_bytes()))
    output = us.run(study, until="encode")
    assert computed(output) == {"score_channels": 1}
    assert_uninterrupted(output, finished)


def test_an_edit_that_keeps_size_and_date_is_still_noticed(study):
    us.run(study, until="disentangle")
    corpus = study.parent / "corpus.txt"
    before = corpus.stat()
    corpus.write_text(corpus.read_text().replace("Mara", "Lena"))
    os.utime(corpus, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "fit_maps" in computed(us.run(study, until="disentangle"))


def test_a_second_run_on_the_same_folder_is_refused(study):
    with locked(study.parent / "results"):
        done = command("run", study)
    assert done.returncode == 1
    assert "another run is using" in done.stderr


def test_after_fetch_a_run_opens_no_connection(tmp_path):
    from builders import MODEL_PART, write_texts

    write_texts(tmp_path)
    (tmp_path / "study.toml").write_text(MODEL_PART.format("HuggingFaceTB/SmolLM2-135M") + "tokens = 200")
    assert command("fetch", tmp_path / "study.toml").returncode == 0
    script = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(99))
import unshallow
unshallow.run(sys.argv[1], until="disentangle")
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "study.toml"]).returncode == 0
    assert (tmp_path / "results/maps.safetensors").exists()


def test_a_changed_folder_of_the_surprisal_model_is_noticed(tmp_path):
    features = '[features]\nsurprisal_model = "model"'
    study, story, values = feature_study(tmp_path, encoding=f'covariates = ["surprisal"]\n{features}')
    evoked_raw(story.onset, values[:, 0], ["A", "B"]).save(tmp_path / "sub-1_raw.fif", verbose="error")
    save_model(tmp_path / "model")
    before = us.Results.load(us.run(study, until="encode")).dataset.r
    save_model(tmp_path / "model", seed=1)
    assert not us.Results.load(us.run(study, until="encode")).dataset.r.equals(before)
