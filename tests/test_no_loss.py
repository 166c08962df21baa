"""No command replaces or removes a file that Unshallow did not write, or that has changed since."""

import hashlib
import json
import shutil

import pytest
from builders import computed, edit, evoked_raw, feature_study, invoke

import unshallow as us
from unshallow.demo import run as demo
from unshallow.engine import publish
from unshallow.engine.executor import Executor

MINE = b"the only copy\n"


def snapshot(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".unshallow.lock"]
    return {path: path.read_bytes() for path in files if "store" not in path.parts}


@pytest.fixture
def small(tmp_path):
    """A study that needs no model, and has not run."""
    study, story, values = feature_study(tmp_path)
    evoked_raw(story.onset, values[:, 0], ["A", "B"]).save(tmp_path / "sub-1_raw.fif", verbose="error")
    return study


@pytest.fixture
def refused(monkeypatch):
    """Checks that a command names the file, does no work, and changes nothing in the folder."""

    def refusing(arguments, path, folder):
        before = snapshot(folder)
        with monkeypatch.context() as patch, pytest.raises(us.UnshallowError) as error:
            patch.setattr(Executor, "results", lambda *_: pytest.fail("work began"))
            patch.setattr(us.Maps, "embed", lambda *_: pytest.fail("work began"))
            invoke(*arguments)
        assert str(path) in str(error.value)
        assert snapshot(folder) == before

    return refusing


def writer(name, study, tiny, out):
    """A command that writes in the folder `out`, and one of the files that it writes."""
    folder = study.parent
    if name == "run":
        edit(study, "[model]", f'output = "{out}"\nstore = "results/store"\n[model]')
    return {
        "run": (["run", study, "--until", "probe"], "tables/saturation.tsv"),
        "probe": (["probe", tiny, "--set", folder / "syntax.tsv", "--out", out], "report.html"),
        "embed": (["embed", folder / "results/maps.safetensors", folder / "a.txt", "--out", out / "a.nc"], "a.nc"),
        "compare": (["compare", folder / "results", folder / "results", "--out", out / "a.tsv"], "a.tsv"),
        "simulate": (["simulate", study, "--out", out, "--participants", 1, "--channels", 8], "study.toml"),
    }[name]


@pytest.mark.parametrize("name", ["run", "probe", "embed", "compare", "simulate"])
def test_a_command_replaces_its_own_files_but_no_one_elses_and_no_edited_one(name, study, tiny, refused):
    out = study.parent / "out"
    (study.parent / "a.txt").write_text("Mara found it.")
    arguments, file = writer(name, study, tiny, out)
    (out / file).parent.mkdir(parents=True)
    (out / file).write_bytes(MINE)
    refused(arguments, out, out)

    (out / file).unlink()
    invoke(*arguments)
    (study.parent / "a.txt").write_text("Kofi lost it.")
    invoke(*arguments)
    (out / file).write_bytes((out / file).read_bytes() + MINE)
    refused(arguments, out / file, out)


@pytest.mark.parametrize("name", ["run", "probe", "simulate"])
def test_another_tools_provenance_deletes_nothing(name, study, tiny, refused):
    out = study.parent / "out"
    out.mkdir()
    (out / "raw.edf").write_bytes(MINE)
    (out / "provenance.json").write_text(json.dumps({"outputs": {"raw.edf": hashlib.sha256(MINE).hexdigest()}}))
    refused(writer(name, study, tiny, out)[0], out, out)


def test_a_finished_run_leaves_other_tools_folders_alone(small):
    for name in ("stopped", "until-probe", ".pending", ".staging-mine"):
        (folder := small.parent / "results" / name).mkdir(parents=True)
        (folder / "raw.edf").write_bytes(MINE)
        (folder / "provenance.json").write_text(json.dumps({"outputs": ["raw.edf"]}))
    for name in ("tables/mine.tsv", ".lock"):
        (small.parent / "results" / name).parent.mkdir(exist_ok=True)
        (small.parent / "results" / name).write_bytes(MINE)
    before = snapshot(small.parent)
    assert before.items() < snapshot(us.run(small, until="encode").parent).items()


@pytest.mark.parametrize("name", ["report.html", "tables/channels.tsv", "tables", "figures/unique_gain.pdf"])
def test_a_study_that_writes_beside_its_inputs_keeps_the_users_files(name, small, refused):
    edit(small, "[[recordings]]", 'output = "."\n[[recordings]]')
    (small.parent / name).parent.mkdir(exist_ok=True)
    (small.parent / name).write_bytes(MINE)
    refused(["run", small], small.parent / name, small.parent)


def test_a_result_that_has_become_an_input_is_kept(study, refused):
    edit(study, '"corpus.txt"', '"results/figures/figure7_overlap.svg"')
    refused(["run", study], study.parent / "results/figures/figure7_overlap.svg", study.parent)
    maps = study.parent / "own.safetensors"
    us.Maps.load(study.parent / "results/maps.safetensors").save(maps)
    refused(["embed", maps, study.parent / "story.tsv", "--out", maps], maps, study.parent)


def test_edited_provenance_is_kept(study, refused):
    path = study.parent / "results/provenance.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"note": "for the paper"}))
    refused(["run", study], path, study.parent)


def test_a_file_that_appears_during_the_run_is_kept(small, monkeypatch):
    output, results = small.parent / "results", Executor.results
    monkeypatch.setattr(Executor, "results", lambda *a: (output / "encoding.nc").write_bytes(MINE) and results(*a))
    with pytest.raises(us.UnshallowError, match="was not written by Unshallow"):
        us.run(small, until="encode")
    assert snapshot(output) == {output / "encoding.nc": MINE}


def test_an_old_result_is_checked_once_before_the_work_and_once_after(small, monkeypatch):
    output, checked, has_digest = us.run(small, until="encode"), [], publish.has_digest
    edit(small, "199", "99")
    monkeypatch.setattr(publish, "has_digest", lambda path, known: checked.append(path) or has_digest(path, known))
    us.run(small, until="encode")
    assert checked.count(output / "encoding.nc") == 2


def test_an_outdated_result_is_removed_only_if_unchanged(small):
    edit(small, "[encoding]", "[controls]\nshifted_text = true\n[encoding]")
    output = us.run(small, until="encode")
    (output / "controls/shifted_text.nc").write_bytes(MINE)
    edit(small, "shifted_text = true", "")
    us.run(small, until="encode")
    assert (output / "controls/shifted_text.nc").read_bytes() == MINE
    assert not (output / "tables/controls.tsv").exists()


def test_a_shorter_run_leaves_finished_results_whole(study):
    before = snapshot(study.parent / "results")
    edit(study, "[anatomy]", "[probing]\nepsilon = 0.05\n[anatomy]")
    output = us.run(study, until="probe")
    assert output == study.parent / "results/until-probe" == us.run(study, until="probe")
    assert (output / "tables/saturation.tsv").exists()
    assert before.items() < snapshot(study.parent / "results").items()


def test_a_longer_run_takes_the_place_of_shorter_ones(small):
    us.run(small, until="encode")
    edit(small, "199", "99")
    short = us.run(small, until="embed")
    assert short.exists()
    assert us.run(small, until="encode") == short.parent
    assert not short.exists()


def test_a_study_without_recordings_does_not_replace_one_with(study, refused):
    study.write_text(study.read_text().partition("[[recordings]]")[0])
    refused(["run", study], study.parent / "results", study.parent)


def test_publishing_cut_short_is_completed_by_the_next_run(tmp_path, monkeypatch):
    destination = publish.Destination(tmp_path, ["old", "new"])
    with publish.publishing(destination, {}) as staging:
        (staging / "old").write_text("1")
    with monkeypatch.context() as patch:
        patch.setattr(publish, "_move_into_place", lambda *_: None)
        with publish.publishing(destination, {}) as staging:
            (staging / "new").write_text("2")
    (tmp_path / "new").write_bytes(MINE)
    with pytest.raises(us.UnshallowError, match="not written by Unshallow"), publish.locked(tmp_path):
        pass
    (tmp_path / "new").unlink()
    with publish.locked(tmp_path):
        assert [path.name for path in sorted(tmp_path.glob("[a-z]*"))] == ["new", "provenance.json"]


def test_saved_maps_init_and_the_demo_keep_what_is_there(finished, tmp_path, refused, monkeypatch):
    (tmp_path / "mine").write_bytes(MINE)
    with pytest.raises(us.UnshallowError, match="did not write it"):
        us.Maps.load(finished.parent / "results/maps.safetensors").save(tmp_path / "mine")
    refused(["init", tmp_path / "mine"], tmp_path / "mine", tmp_path)
    refused(["demo", "--out", tmp_path], tmp_path, tmp_path)

    monkeypatch.setattr(demo, "simulate", lambda *_, **__: 1 / 0)  # its inputs are written by then
    with pytest.raises(ZeroDivisionError):
        invoke("demo", "--out", tmp_path / "demo")
    edit(tmp_path / "demo/study.toml", "[anatomy]", "[controls]\nshifted_text = true\n[anatomy]")
    refused(["demo", "--out", tmp_path / "demo"], tmp_path / "demo/study.toml", tmp_path)


def stored(study):
    return {path.name for path in (study.parent / "results/store").glob("*.safetensors")}


def test_pruning_frees_only_superseded_work(small):
    us.run(small, until="encode")
    first = stored(small)
    edit(small, "199", "99")
    us.run(small, until="encode")
    both = stored(small)
    invoke("cache", small, "--prune")
    assert both - first <= stored(small) < both
    (small.parent / "results/encoding.nc").unlink()
    assert computed(us.run(small, until="encode")) == {}
    invoke("cache", small, "--clear")
    assert not stored(small)
    assert (small.parent / "results/encoding.nc").exists()


@pytest.mark.parametrize("finished_before", [False, True])
def test_pruning_keeps_the_work_of_a_failed_run(finished_before, small, monkeypatch):
    if finished_before:
        us.run(small, until="encode")
        edit(small, "199", "99")
    monkeypatch.setattr(publish, "write_provenance", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        us.run(small, until="encode")
    monkeypatch.undo()
    us.run(small, until="embed")
    before = stored(small)
    invoke("cache", small, "--prune")
    assert stored(small) == before != set()


def test_pruning_keeps_the_work_of_a_run_that_found_no_hierarchy(study):
    edit(study, "[layers]\nsyntax = 1\nmeaning = 2\nreasoning = 3\n", "[probing]\npenalty = 3\n")
    with pytest.raises(us.UnshallowError, match="no hierarchy"):
        us.run(study)
    before = stored(study)
    invoke("cache", study, "--prune")
    assert stored(study) == before


@pytest.mark.parametrize("option", ["--prune", "--clear"])
def test_freeing_a_shared_store_keeps_other_studies_work(option, small):
    other = shutil.copy(small, small.with_name("other.toml"))
    edit(other, "[[recordings]]", 'output = "other"\nstore = "results/store"\n[[recordings]]')
    us.run(small, until="encode")
    us.run(other, until="encode")
    edit(small, "199", "99")
    us.run(small, until="encode")
    invoke("cache", small, option)
    (small.parent / "other/encoding.nc").unlink()
    assert computed(us.run(other, until="encode")) == {}


def test_removing_a_download_keeps_a_file_that_was_put_there(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSHALLOW_CACHE", str(tmp_path))
    (path := tmp_path / "comps/comps_base.jsonl").parent.mkdir()
    path.write_bytes(MINE)
    assert f"Kept {path}" in invoke("cache", "--remove", "comps-base")
    assert path.read_bytes() == MINE
