import io
import json
import os
import subprocess
import sys
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pandas as pd
import pytest
from builders import MODEL_PART, command, table, write_texts

import unshallow as us
from unshallow.datasets.catalogue import DATASETS
from unshallow.datasets.fetch import podcast_files
from unshallow.study import prefetch


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server on loopback. `bodies` maps a path to its bytes; a path in `cut` stops half way."""
    state = SimpleNamespace(bodies={}, cut=set(), asked=[], cache=tmp_path / "cache")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(path := self.path[1:])
            body = state.bodies.get(path, b"missing")
            self.send_response(200 if path in state.bodies else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if path in state.cut else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("UNSHALLOW_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("UNSHALLOW_CACHE", str(state.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        server.shutdown()


def serve(mirror, data, name, files=None):
    folder = DATASETS[name].folder
    mirror.bodies |= {
        f"{folder}/{file}": (data / folder / file).read_bytes() for file in files or DATASETS[name].checksums()
    }


def cached(mirror):
    return {
        path.relative_to(mirror.cache).as_posix(): path.read_bytes()
        for path in mirror.cache.rglob("*")
        if path.is_file()
    }


def winogrande_zip():
    lines = [
        {"qID": f"Q{n}-1", "sentence": f"Of {n}, _ won.", "option1": "Mara", "option2": "Kofi", "answer": "1"}
        for n in range(20)
    ]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, part in (("train_debiased", lines[:10]), ("dev", lines[10:]), ("test", lines)):
            archive.writestr(f"winogrande_1.1/{name}.jsonl", "\n".join(map(json.dumps, part)))
    return buffer.getvalue()


@pytest.mark.parametrize("fault", ["error page", "cut off", "missing"])
def test_a_bad_download_is_never_kept_and_a_second_try_takes_only_the_rest(fault, mirror, data):
    serve(mirror, data, "rev16")
    good, victim = dict(mirror.bodies), list(mirror.bodies)[5]
    if fault == "error page":
        mirror.bodies[victim] = b"<html>Sign in</html>"
    elif fault == "cut off":
        mirror.cut.add(victim)
    else:
        del mirror.bodies[victim]
    with pytest.raises(us.UnshallowError, match=victim):
        us.fetch("rev16")
    assert cached(mirror) == dict(list(good.items())[:5])
    mirror.bodies, mirror.cut, mirror.asked = good, set(), []
    us.fetch("rev16")
    assert cached(mirror) == good
    assert mirror.asked == list(good)[5:]


@pytest.mark.parametrize(
    ("name", "path", "body", "message"),
    [
        ("comps-base", "comps/comps_base.jsonl", b"<html>Sign in</html>", "not the expected set"),
        (
            "comps-base",
            "comps/comps_base.jsonl",
            b'{"prefix_acceptable": "a", "prefix_unacceptable": "b", "property_phrase": "c"}',
            "1 items, not 49,340",
        ),
        ("winogrande", "winogrande/winogrande_1.1.zip", winogrande_zip()[:900], "cannot be read"),
    ],
    ids=["page", "short", "zip"],
)
def test_files_without_a_checksum_are_checked_by_shape(name, path, body, message, mirror):
    mirror.bodies[path] = body
    with pytest.raises(us.UnshallowError, match=message):
        us.fetch(name)
    assert not cached(mirror)


def test_a_run_fetches_what_it_lacks_and_then_works_offline(mirror, tiny, tmp_path, monkeypatch):
    mirror.bodies["winogrande/winogrande_1.1.zip"] = winogrande_zip()
    write_texts(tmp_path)
    (tmp_path / "study.toml").write_text(MODEL_PART.format(tiny) + '[probes]\nreasoning = "winogrande"')
    monkeypatch.setenv("UNSHALLOW_OFFLINE", "1")
    with pytest.raises(us.UnshallowError, match="unshallow fetch winogrande"):
        us.run(tmp_path / "study.toml", until="probe")
    monkeypatch.delenv("UNSHALLOW_OFFLINE")
    assert table(us.run(tmp_path / "study.toml", until="probe"), "saturation").sentences[0] == 40
    monkeypatch.setenv("UNSHALLOW_OFFLINE", "1")
    assert len(table(us.run(tmp_path / "study.toml", until="disentangle"), "cross_probing")) == 8
    assert len(mirror.asked) == 1
    assert "Freed" in command("cache", "--remove", "winogrande").stdout
    assert not cached(mirror)


@pytest.mark.parametrize(
    ("code", "message"), [("GatedRepo", "is gated. Accept its terms"), ("RepoNotFound", "private")]
)
def test_a_model_that_needs_signing_in_says_so(code, message, tmp_path):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(401)
            self.send_header("X-Error-Code", code)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": tmp_path,
            "no_proxy": "127.0.0.1",
        }
        script = "from unshallow.language.source import config_file; config_file('lab/model')"
        done = subprocess.run([sys.executable, "-c", script], env=os.environ | hub, capture_output=True, text=True)
        server.shutdown()
    assert message in done.stderr.splitlines()[-1]


def test_checksums_are_the_publishers(mirror, data):
    serve(mirror, data, "blimp")
    assert len(list((us.fetch("blimp") / "data").iterdir())) == 67
    listing = pd.read_csv(data / "ds005574/listing.tsv", sep="\t", index_col="path")
    wanted = podcast_files(None, "high-gamma")
    assert wanted == listing.sha256[list(wanted)].to_dict()
    assert podcast_files(None, "none", audio=True)["stimuli/podcast.wav"] == listing.sha256["stimuli/podcast.wav"]
    assert listing["bytes"][list(wanted)].sum() == pytest.approx(4.67e9, rel=0.002)


def test_the_podcast_set_is_asked_for_by_the_release_whose_checksums_are_kept(mirror, data, monkeypatch):
    release = json.loads((data / "ds005574/dataset_description.json").read_text())["DatasetDOI"].rpartition(".v")[2]
    for file in podcast_files(["01"], "none"):
        route = f"crn/datasets/ds005574/snapshots/{release}/files/{file.replace('/', ':')}"
        mirror.bodies[route] = (data / "ds005574" / file).read_bytes()
    address = DATASETS["podcast"].address.replace("https://openneuro.org", os.environ["UNSHALLOW_MIRROR"])
    assert address.startswith("http://127.0.0.1")
    monkeypatch.setitem(DATASETS, "podcast", replace(DATASETS["podcast"], address=address))
    monkeypatch.delenv("UNSHALLOW_MIRROR")
    us.fetch("podcast", participants=["01"], recordings="none")
    assert sorted(mirror.asked) == sorted(mirror.bodies)


def test_fetching_the_podcast_takes_only_the_chosen_participants(mirror, data):
    serve(mirror, data, "podcast", podcast_files(None, "none"))
    done = command("fetch", "podcast", "--participant", "3", "--recordings", "none")
    assert done.returncode == 0, done.stderr
    assert {path.split("/")[1] for path in mirror.asked if "sub-" in path} == {"sub-03"}
    mirror.bodies["ds005574/derivatives/ecogprep/sub-03/ieeg/sub-03_task-podcast_desc-highgamma_ieeg.fif"] = (
        b"not the recording"
    )
    with pytest.raises(us.UnshallowError, match="did not match its checksum"):
        us.fetch("podcast", participants=["03"])


@pytest.mark.parametrize(("name", "models"), [("length", []), ("speech", ["lab/ears"]), ("speech-1", ["lab/ears"])])
def test_fetching_a_study_takes_the_speech_model_if_it_is_used(name, models, tmp_path, monkeypatch):
    (tmp_path / "study.toml").write_text(f'[features]\nlevels = ["{name}"]\nspeech_model = "lab/ears"')
    fetched = []
    monkeypatch.setattr(prefetch, "_fetch_model", fetched.append)
    prefetch.fetch_study(tmp_path / "study.toml")
    assert fetched == models
