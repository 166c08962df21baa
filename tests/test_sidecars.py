"""Whose a recording is, which files belong to it, and what they say of its channels."""

import json

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unshallow as us
from unshallow.datasets.fetch import podcast_files
from unshallow.errors import Problems
from unshallow.io import bids
from unshallow.io.accounts import Account
from unshallow.io.sidecars import companions, sidecar_fields, sidecars
from unshallow.recordings.electrodes import read_electrodes
from unshallow.recordings.signals import describe, open_raw
from unshallow.settings.study_file import read_settings
from unshallow.study.check import check
from unshallow.study.discovery import discover


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


def noise(names, kind="eeg", seconds=20):
    signals = 1e-5 * np.random.default_rng(0).normal(size=(len(names), 64 * seconds))
    return mne.io.RawArray(signals, mne.create_info(list(names), 64, kind))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def channels_of(path, **options):
    return describe(open_raw(path), path, 32, **options).channels.set_index("channel")


def words_at(*onsets):
    return pd.DataFrame({"word": "a", "onset": np.array(onsets, float)})


def test_each_file_has_its_own_sidecars_and_a_tie_is_refused(tmp_path):
    for person, bad, x in (("P1", "A", 30), ("P2", "B", -40)):
        noise("AB", "ecog").save(tmp_path / f"{person}_task-story_raw.fif")
        write(
            tmp_path,
            {
                f"{person}_task-story_channels.tsv": f"name\ttype\tstatus\n{bad}\tECOG\tbad\n",
                f"{person}_electrodes.tsv": f"name\tx\ty\tz\nA\t{x}\t1\t2\nB\t{x}\t3\t4\n",
            },
        )
    found = channels_of(tmp_path / "P2_task-story_raw.fif")
    assert (found.left_out.tolist(), found.x.tolist()) == (["", "marked bad"], [-40, -40])
    noise("AB", "ecog").save(tmp_path / "P3_task-story_raw.fif")
    assert channels_of(tmp_path / "P3_task-story_raw.fif").x.isna().all()
    write(tmp_path, dict.fromkeys(["sub-1_task-a_channels.tsv", "sub-1_run-1_channels.tsv"], ""))
    with pytest.raises(us.UnshallowError, match="equal standing"):
        sidecars(tmp_path / "sub-1_task-a_run-1_eeg.edf", "channels.tsv")


def test_sidecars_are_inherited_as_mne_bids_finds_them(tmp_path):
    mne_bids = pytest.importorskip("mne_bids")
    places = ["task-a_channels.tsv", "sub-01/sub-01_task-a_channels.tsv", "sub-01/ses-1/sub-01_ses-1_channels.tsv"]
    places.append("sub-01/ses-1/eeg/sub-01_ses-1_task-a_run-1_channels.tsv")
    data = tmp_path / "sub-01/ses-1/eeg/sub-01_ses-1_task-a_run-1_eeg.edf"
    write(tmp_path, {data: "", "task-b_channels.tsv": "", "sub-02/sub-02_task-a_channels.tsv": ""})
    for place in places:
        write(tmp_path, {place: ""})
        theirs = mne_bids.get_bids_path_from_fname(data).find_matching_sidecar("channels", ".tsv")
        assert sidecars(data, "channels.tsv") == [theirs]
        (tmp_path / place).unlink()
    write(tmp_path, {"task-a_eeg.json": {"PowerLineFrequency": 50, "a": 1}, data.with_suffix(".json"): {"a": 2}})
    assert sidecar_fields(data, "eeg.json") == {"PowerLineFrequency": 50, "a": 2}


@pytest.mark.parametrize("entity", ["dir-{}", "rec-{}", "echo-{}", "run-0{}"])
def test_every_entity_tells_two_runs_apart(entity, tmp_path):
    write(tmp_path, {f"sub-01_task-a_{entity.format(n)}_desc-confounds_timeseries.tsv": "" for n in (1, 2)})
    data = tmp_path / f"sub-01_task-a_{entity.replace('-0', '-').format(2)}_space-T1w_desc-preproc_bold.nii.gz"
    assert entity.format(2) in bids.partner(tmp_path / "sub-*_timeseries.tsv", data, "sub-01").name


def test_a_partner_is_never_another_persons(tmp_path):
    write(tmp_path, {"P1_task-a_words.csv": "", "story_run-2.csv": "", "sub-01/task-a_words.csv": ""})
    assert bids.partner(tmp_path / "story_run-*.csv", tmp_path / "sub-7_run-02_eeg.edf", "sub-7")
    assert bids.partner(tmp_path / "*_words.csv", tmp_path / "P1_task-a_raw.fif", "P1")
    for pattern, data, person in (("*_words.csv", "P2", "P2"), ("sub-*/task-a_words.csv", "sub-02", "sub-02")):
        with pytest.raises(us.UnshallowError, match="0 files"):
            bids.partner(tmp_path / pattern, tmp_path / f"{data}_task-a_raw.fif", person)


def test_a_bids_root_gives_its_recordings_and_nothing_else(tmp_path):
    wanted = ["sub-1/ieeg/sub-1_task-a_ieeg.mefd", "sub-2/ses-1/meg/sub-2_ses-1_task-a_rec-x_meg.fif"]
    others = ["sub-2/ses-1/meg/sub-2_ses-1_acq-crosstalk_meg.fif", "sub-emptyroom/meg/sub-emptyroom_task-n_meg.fif"]
    write(tmp_path, dict.fromkeys(["dataset_description.json", f"{wanted[0]}/part", wanted[1], *others], ""))
    assert bids.data_files(tmp_path, None) == [tmp_path / name for name in wanted]


@pytest.mark.parametrize(
    ("pattern", "files", "people"),
    [
        ("sub-study/*_raw.fif", ["sub-study/P1_raw.fif", "sub-study/P2_raw.fif"], ["P1", "P2"]),
        ("sub-study/*/a.edf", ["sub-study/ann/a.edf", "sub-study/bo/a.edf"], ["ann", "bo"]),
        ("sub-*_raw.fif", ["sub-NY_1_raw.fif", "sub-NY_2_raw.fif"], ["sub-NY_1", "sub-NY_2"]),
        ("sub-*.edf", ["sub-pat_A_task-x.edf", "sub-pat_B_task-x.edf"], ["sub-pat_A", "sub-pat_B"]),
        ("sub-*/*.edf", ["sub-ann/run1.edf", "sub-ann/run2.edf"], ["sub-ann", "sub-ann"]),
        ("sub-07/*.edf", ["sub-07/a.edf", "sub-07/b.edf"], ["sub-07", "sub-07"]),
        ("*.edf", ["P1_run1.edf", "P1_run2.edf", "P2_task-a.edf"], ["P1", "P1", "P2"]),
        ("sub-*.edf", ["sub-01_a.edf", "sub-01_b.edf"], "one person's runs, or several people's"),
    ],
)
def test_who_is_who(pattern, files, people, tmp_path):
    study = f'[[recordings]]\nwords = "w.csv"\ndata = "{pattern}"\nfeatures = {{a = "w.csv"}}\n'
    write(tmp_path, dict.fromkeys([*files, "w.csv"], "") | {"study.toml": study})
    problems = Problems()
    found = discover(read_settings(tmp_path / "study.toml", problems), tmp_path, problems, fetching=False)
    if isinstance(people, str):
        assert people in problems.messages[0]
    else:
        assert ([run.participant for run in found.runs], problems.messages) == (people, [])


@pytest.mark.parametrize("names", [("ann/story.npy", "bo/story.npy"), ("sub-ab_cd_x.npy", "sub-ab_ef_x.npy")])
def test_files_listed_apart_are_not_merged_into_one_person(names, tmp_path):
    entry = '[[recordings]]\nkind = "per-word"\nwords = "w.csv"\ndata = "{}"\nfeatures = {{a = "a.npy"}}\n'
    write(
        tmp_path,
        dict.fromkeys(names, "") | {"w.csv": "word\n" + "a\n" * 300, "study.toml": "".join(map(entry.format, names))},
    )
    for name in (*names, "a.npy"):
        np.save(tmp_path / name, np.random.default_rng(0).normal(size=300))
    with pytest.raises(us.UnshallowError, match="Set `participant` for each"):
        check(tmp_path / "study.toml")


@settings(max_examples=10)
@given(st.permutations(range(4)), st.permutations(range(5)))
def test_electrodes_are_joined_by_name_in_any_order_case_and_unit(tmp_path, rows, columns):
    table = pd.DataFrame({"Subject": [1, 1, 1, 2], "Name": ["g1", "G 2", "G9", "g1"], "x (cm)": [1.5, -2, 3, 9]})
    table.assign(**{"y (cm)": 0, "z (cm)": 4}).iloc[list(rows), list(columns)].to_csv(tmp_path / "e.csv", index=False)
    header = describe(
        noise(["G1", "G2", "G3"], "ecog"), tmp_path / "a.fif", 32, "sub-01", electrodes=tmp_path / "e.csv"
    )
    np.testing.assert_equal(header.channels.x.to_numpy(), [15, -20, np.nan])
    account = header.accounts[1]
    assert (account.rows, account.rows_used) == (4, 3)
    assert [entry.where for entry in account.entries if entry.action == "counted"] == ["G9", "G3"]


def test_electrodes_of_nobody_or_in_an_unclear_unit_are_refused(tmp_path):
    write(tmp_path, {"a.csv": "participant,name,x,y,z\n2,A,40,1,1\n", "b.csv": "name,x,y,z\nA,4.5,-6,2\n"})
    with pytest.raises(us.UnshallowError, match="no row for the participant 'sub-01'; it has 2"):
        read_electrodes(tmp_path / "a.csv", "sub-01", "MNI", Account())
    with pytest.raises(us.UnshallowError, match="centimetres or millimetres"):
        read_electrodes(tmp_path / "b.csv", "sub-01", "MNI", Account())


def test_pending_projectors_are_applied_as_mne_epochs_applies_them(tmp_path):
    raw = noise(["Fz", "Cz", "Pz", "Oz", "T7"]).set_eeg_reference(projection=True)
    raw.save(path := tmp_path / "sub-1_task-a_eeg.fif")
    write(tmp_path, {"sub-1_task-a_channels.tsv": "name\tstatus\nT7\tbad\n"})
    ours = us.word_epochs(open_raw(path), words_at(5, 11), window=(0, 1), rate=64)
    raw.info["bads"] = ["T7"]
    theirs = mne.Epochs(raw, np.array([[320, 0, 1], [704, 0, 1]]), tmin=0, tmax=63 / 64, baseline=None).get_data("eeg")
    np.testing.assert_allclose(ours.diff("lag"), np.diff(theirs[:, :4]), atol=1e-10)


def test_brainvision_marks_bad_spans_and_its_own_marker_file_is_watched(tmp_path):
    noise("AB").set_annotations(mne.Annotations([9, 15], [2, 0], ["BAD_move", "badge"])).export(tmp_path / "old.vhdr")
    path = (tmp_path / "old.vhdr").rename(tmp_path / "new.vhdr")
    assert open_raw(path).annotations.description.tolist() == ["Comment/BAD_move", "Comment/badge"]
    assert us.word_epochs(open_raw(path), words_at(5, 10, 15), window=(0, 1)).event.values.tolist() == [0, 2]
    assert {tmp_path / "old.vmrk", tmp_path / "old.eeg"} <= set(companions(path))


def test_a_cropped_derivative_reads_the_raw_sets_events_on_the_right_clock(tmp_path):
    onsets = 12 + 0.5 * np.arange(400)
    events = pd.DataFrame({"onset": [*onsets, 100], "duration": 0.3, "trial_type": ["word"] * 400 + ["BAD_x"]})
    events = events.assign(word=["a", "the"] * 200 + ["n/a"]).sort_values("onset")
    study = '[[recordings]]\nwords = "sub-1/eeg/sub-1_task-a_events.tsv"\ndata = "derivatives/*/sub-*/eeg/*.fif"\n'
    study += 'features = {a = "a.npy"}\n[encoding]\nwindow = [0, 0.25]\n'
    write(tmp_path, {"sub-1/eeg/sub-1_task-a_events.tsv": events.to_csv(sep="\t", index=False), "study.toml": study})
    np.save(tmp_path / "a.npy", np.random.default_rng(0).normal(size=400))
    raw = noise("AB", seconds=215)
    raw.save(tmp_path / "sub-1/eeg/sub-1_task-a_eeg.fif")
    (folder := tmp_path / "derivatives/clean/sub-1/eeg").mkdir(parents=True)
    raw.crop(10).save(path := folder / "sub-1_task-a_desc-clean_eeg.fif")
    np.testing.assert_allclose(describe(open_raw(path), path, 32).bad_spans, [[90, 90.3]])
    lines = "\n".join(check(tmp_path / "study.toml"))
    assert "399 events × 2 channels × 8 lags; 1 words dropped (epoch in a span marked bad)" in lines
    assert "moved by 10 s" in lines
    source = tmp_path / "sub-1/eeg/sub-1_task-a_eeg.fif"
    np.testing.assert_allclose(describe(open_raw(source).crop(4), source, 32).bad_spans, [[96, 96.3]])
    raw.export(path.with_suffix(".edf"))
    with pytest.raises(us.UnshallowError, match="does not say what was cut"):
        channels_of(path.with_suffix(".edf"))


def test_one_montage_fits_all_names_or_none_is_used(tmp_path):
    cap = [f"{letter}{number}" for letter in "ABCD" for number in range(1, 33)]
    found = describe(noise(cap), tmp_path / "a.edf", 32).channels
    assert found.x.notna().all()
    np.testing.assert_allclose(found.loc[0, ["x", "y", "z"]].astype(float), [0, 0, 95], atol=1e-6)
    for names in (cap[:64], ["C1", "C2", "C3", "D1", "D2", "D3"]):
        assert describe(noise(names), tmp_path / "a.edf", 32).channels.x.isna().all()


def test_no_montage_is_asked_for_by_a_name_that_mne_is_removing(tmp_path, monkeypatch):
    make, asked = mne.channels.make_standard_montage, []
    monkeypatch.setattr(mne.channels, "make_standard_montage", lambda name: asked.append(name) or make(name))
    assert describe(noise(["Fz", "Cz", "AFF1h"]), tmp_path / "a.edf", 32).channels.x.notna().all()
    describe(noise(["X1", "X2"]), tmp_path / "a.edf", 32)  # which tries every montage
    assert len(set(asked)) == 4
    with mne.use_log_level("warning"):  # at any quieter level MNE does not warn, and a warning fails the test
        for name in set(asked):
            make(name)


def test_a_channel_has_the_best_known_type(tmp_path):
    noise(["EEG Fz", "EEG Cz-REF", "EOG left", "ECG chest", "VEOG"]).export(tmp_path / "a.edf")
    found = channels_of(tmp_path / "a.edf")
    assert found.left_out.tolist() == ["", "", "of type eog", "of type ecg", "of type eog"]
    assert found.x.notna().tolist() == [True, True, False, False, False]
    noise("ABCD", ["ecog", "ecog", "ecg", "misc"]).save(tmp_path / "b_raw.fif")
    write(tmp_path, {"b_channels.tsv": "name\ttype\tstatus\nA\tn/a\tn/a\nB\tEEG\tgood\nC\tEEG\tgood\nD\tSEEG\tgood\n"})
    assert channels_of(tmp_path / "b_raw.fif")["type"].tolist() == ["ecog", "ecog", "ecg", "seeg"]


def test_eeglab_in_matlabs_hdf5_format(tmp_path):
    export_set = pytest.importorskip("eeglabio.raw").export_set
    raw = noise(["Fz", "Cz"])
    export_set(str(tmp_path / "a.set"), raw.get_data(), 64, raw.ch_names, fmt="v7.3")
    assert b"MATLAB 7.3" in (tmp_path / "a.set").read_bytes()[:20]
    np.testing.assert_allclose(open_raw(tmp_path / "a.set").get_data(), raw.get_data(), atol=1e-10)


@pytest.mark.parametrize(("covariate", "wanted"), [("length", False), ("spectrogram-8", True)])
def test_the_podcasts_sound_is_looked_for_only_when_it_is_needed(covariate, wanted, tmp_path):
    names = podcast_files(["01"], "high-gamma", audio=wanted)
    study = 'data_folder = "."\n[[recordings]]\ndataset = "podcast"\nparticipants = [1]\nfeatures = {a = "a.npy"}\n'
    study += f'[encoding]\ncovariates = ["{covariate}"]'
    write(tmp_path, {f"ds005574/{name}": "" for name in names} | {"a.npy": "", "study.toml": study})
    problems = Problems()
    (run,) = discover(read_settings(tmp_path / "study.toml", problems), tmp_path, problems, fetching=False).runs
    assert ("audio" in run.extras) == wanted
