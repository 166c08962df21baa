import json
import shutil

import mne
import nibabel
import numpy as np
import pandas as pd
import pytest
from builders import evoked_raw, write_atlas
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr

import unshallow as us
from unshallow.analysis import anatomy
from unshallow.io import bids
from unshallow.io.atlas import read_labels
from unshallow.recordings.electrodes import read_electrodes
from unshallow.recordings.epochs import epoch_faults
from unshallow.recordings.haemodynamics import carry
from unshallow.recordings.series import SeriesFiles, open_series
from unshallow.recordings.signals import describe, open_raw, read_signals
from unshallow.stimulus.timing import onset_bins, onset_counts, trailing_counts


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


def raw_of(signals, rate, kind="ecog", names=None):
    return mne.io.RawArray(signals, mne.create_info(names or len(signals), rate, kind))


def at(onsets):
    return pd.DataFrame({"word": "a", "onset": np.asarray(onsets, float), "offset": np.nan})


@pytest.mark.parametrize("rate", [512, 1000, 2048, 600.615])
def test_an_impulse_lands_at_lag_zero_in_a_cropped_file_without_aliasing(rate, tmp_path):
    times = np.arange(int(60 * rate)) / rate
    signals = np.stack([np.zeros_like(times), np.sin(2 * np.pi * 30 * times), np.sin(2 * np.pi * 5 * times)])
    onsets = np.array([5.0, 17.3, 41.77])
    raw = raw_of(signals, rate).crop(7.0)
    raw._data[0, np.rint(onsets * rate).astype(int)] = 1
    raw.save(tmp_path / "a_raw.fif")
    reread = open_raw(tmp_path / "a_raw.fif")
    assert reread.first_samp > 0
    epochs = us.word_epochs(reread, at(onsets))
    assert (epochs[:, 0].idxmax("lag") == 0).all()
    assert np.abs(epochs[:, 1]).max() < 2e-3  # 30 Hz would fold to 2 Hz
    expected = np.sin(2 * np.pi * 5 * (onsets[:, None] + epochs.lag.values + reread.first_time))
    np.testing.assert_allclose(epochs[:, 2], expected, atol=0.01)


def test_epochs_match_mnes_epoch_then_resample():
    rng = np.random.default_rng(0)
    raw, onsets = raw_of(rng.normal(size=(3, 512 * 90)), 512).filter(0.5, 10), np.sort(rng.uniform(3, 86, 60))
    events = np.column_stack([np.rint(onsets * 512), np.zeros(60), np.ones(60)]).astype(int)
    theirs = mne.Epochs(raw, events, tmin=-2, tmax=2, baseline=None, preload=True, event_repeated="drop").resample(32)
    ours = us.word_epochs(raw, at(onsets[theirs.selection]))
    np.testing.assert_allclose(ours.lag, theirs.times)
    assert pearsonr(ours.values, theirs.get_data(), axis=-1).statistic.min() > 0.99


def test_high_gamma_follows_the_publishers_recipe_whatever_the_batching():
    rng, times = np.random.default_rng(0), np.arange(512 * 40) / 512
    signals = rng.normal(size=(5, len(times))) * (1.5 + np.sin(2 * np.pi * rng.uniform(1, 3, (5, 1)) * times))
    signals += 4 * rng.normal(size=len(times)) + rng.uniform(2, 6, (5, 1)) * np.sin(2 * np.pi * 120 * times)
    theirs = (
        raw_of(signals.copy(), 512)
        .set_eeg_reference("average", ch_type="ecog")
        .notch_filter([60, 120, 180], notch_widths=2)
    )
    theirs.filter(70, 200, method="iir", iir_params={"order": 4, "ftype": "butter"}).apply_hilbert(envelope=True)
    raw, words = raw_of(np.vstack([signals, np.full_like(times, np.nan)]), 512), at(np.arange(6, 34, 4))
    raw.info["line_freq"] = 60
    ours = us.word_epochs(raw, words, band="high-gamma")
    assert ours.dropped_channels == {"5": "not finite"}
    assert pearsonr(ours.values, us.word_epochs(theirs, words).values, axis=(-1)).statistic.min() > 0.98
    whole, pieces = (
        read_signals(raw, raw.ch_names, np.empty((0, 2)), 32, (70, 200), 60, True, memory) for memory in (2**30, 1)
    )
    np.testing.assert_allclose(pieces["signal"][:5], whole["signal"][:5], atol=1e-5)
    with pytest.raises(us.UnshallowError, match="cannot hold a band"):
        us.word_epochs(raw_of(signals, 256), words, band="high-gamma")


def test_edges_and_bad_spans_drop_words_and_leave_the_others_untouched():
    clean = raw_of(np.random.default_rng(0).normal(size=(2, 6000)), 100).crop(5)
    spoilt = clean.copy().set_annotations(mne.Annotations([20, 40], [2, 1], ["BAD_jump", "cue"]))
    spoilt._data[0, 2010:2150], spoilt._data[1, 2010:2150] = 1e6, np.nan
    words = at([1, 10, 19, 23.5, np.nan, 40, 54])
    found = us.word_epochs(spoilt, words)
    assert found.event.values.tolist() == [1, 5]
    assert [why.split()[-1] for why in found.dropped_words.values()] == ["edge", "bad", "bad", "onset", "edge"]
    np.testing.assert_allclose(found.diff("lag"), us.word_epochs(clean, words.loc[[1, 5]]).diff("lag"), atol=1e-3)
    with pytest.raises(us.UnshallowError, match=r"clocks do not fit.*milliseconds"):
        us.word_epochs(clean, at([10_000, 19_000]))


@given(st.integers(0, 2**32 - 1))
def test_epoch_faults_equal_a_direct_search(seed):
    rng = np.random.default_rng(seed)
    times, starts = rng.uniform(-5, 105, 50), rng.uniform(0, 100, rng.integers(5))
    spans = np.column_stack([starts, starts + rng.choice([0, 1, 20], len(starts))])
    expected = [1 <= time <= 98 and not any(a < time + 2 and b > time - 1 for a, b in spans) for time in times]
    assert (epoch_faults(times, (-1, 2), 100, spans) == "").tolist() == expected


@given(st.integers(0, 2**32 - 1))
def test_onset_covariates_equal_direct_counts(seed):
    onsets = np.random.default_rng(seed).uniform(500, 530, 80)
    centres, since = onset_bins(np.array([-0.5, 1.0]), 5000), onsets - onsets[:, None]
    expected = (1 - np.abs(since[..., None] - centres) / 0.125).clip(0).sum(1)
    np.testing.assert_allclose(onset_counts(onsets, onsets, centres), expected, atol=1e-4)
    np.testing.assert_equal(trailing_counts(onsets, onsets, [1.5])[:, 0], ((since <= 0) & (since > -1.5)).sum(1))


def test_mne_epochs_keep_their_words_when_some_are_rejected():
    raw = raw_of(np.random.default_rng(0).normal(size=(2, 3000)), 100, "eeg")
    events = np.array([[100 * n, 0, 1 + n % 2] for n in range(2, 22)])
    epochs = mne.Epochs(raw, events, {"word": 1}, -0.1, 0.5, baseline=None, preload=True).drop([3])
    found = us.word_epochs(epochs, at(range(2, 22, 2)))
    assert found.event.values.tolist() == [0, 1, 2, 4, 5, 6, 7, 8, 9]
    np.testing.assert_equal(found.values, epochs.get_data())
    with pytest.raises(us.UnshallowError, match="10 epochs for 12 words"):
        us.word_epochs(epochs, at(range(12)))


def test_types_and_status_of_an_edf_come_from_its_channel_table(tmp_path):
    path = tmp_path / "sub-1_task-a_ieeg.edf"
    evoked_raw([1], [1], ["1", "02", "G3", "EKG", "DC1"], "eeg").export(path)
    (tmp_path / "sub-1_task-a_channels.tsv").write_text(
        "name\ttype\tstatus\nDC1\tMISC\tgood\n02\tECOG\tgood\n1\tECOG\tgood\nG3\tECOG\tbad\nEKG\tECG\tgood\n"
        "G9\tECOG\tgood\n"
    )
    (tmp_path / "sub-1_task-b_channels.tsv").write_text("name\ttype\tstatus\n1\tECOG\tbad\n")
    (tmp_path / "sub-1_space-MNI305_electrodes.tsv").write_text(
        "name\tx\ty\tz\n2\t9\t9\t9\n02\t-0.05\t0.01\t0\n1\tn/a\tn/a\tn/a\n"
    )
    (tmp_path / "sub-1_space-MNI305_coordsystem.json").write_text(json.dumps({"iEEGCoordinateUnits": "m"}))
    (tmp_path / "sub-2_space-MNI305_electrodes.tsv").write_text("name\tx\ty\tz\n1\t5\t5\t5\n")
    channels = describe(open_raw(path), path, 32).channels
    assert channels.left_out.tolist() == ["", "", "marked bad", "of type ecg", "of type misc", "not in the recording"]
    np.testing.assert_equal(channels.x[:2].to_numpy(), [np.nan, -50])


def test_the_podcast_tables_give_1268_channels_and_participant_03_its_shape(data, tmp_path):
    root, counts = shutil.copytree(data / "ds005574", tmp_path / "ds", copy_function=shutil.copyfile), []
    for person in sorted(root.glob("sub-*")):
        names = pd.read_csv(next(person.rglob("*channels.tsv")), sep="\t").name.tolist()
        raw = raw_of(np.zeros((len(names), 1)), 512, "eeg", names)
        channels = describe(raw, root / bids.PODCAST_HIGH_GAMMA.replace("sub-*", person.name), 32).channels.query(
            "left_out == ''"
        )
        assert anatomy.in_mni(channels).all()
        counts.append(len(channels))
    assert counts == [99, 90, 235, 143, 159, 166, 116, 72, 188]
    words = us.read_words(root / bids.PODCAST_WORDS)
    assert (words.onset.diff() < 0).sum() == 18
    assert us.word_epochs(raw_of(np.random.default_rng(0).normal(size=(1, 921_600)), 512), words).shape == (
        5130,
        1,
        128,
    )


def test_real_recordings_and_tables(data):
    (path,) = bids.data_files(data / "recordings/py-neuromodulation/data", None)
    raw = open_raw(path)
    channels = describe(raw, path, 32).channels.set_index("channel")
    assert channels["type"].value_counts().to_dict() == {"ecog": 6, "dbs": 3, "misc": 1}
    assert channels.loc["ECOG_RIGHT_0", ["x", "space"]].tolist() == [pytest.approx(37.318, abs=1e-3), "MNI"]
    assert us.word_epochs(raw, at([5, 9]), band="high-gamma").shape == (2, 9, 128)
    edf = open_raw(data / "recordings/naplib/tiny_test.edf")
    assert describe(edf, edf.filenames[0], 32).used
    for table in (data / "recordings/bids-examples").rglob("*electrodes.tsv"):
        located = read_electrodes(table, "", "unknown")
        assert located.index[0] == "1"
        assert set(located.space) <= {"ACPC", "Talairach"}
    assert open_series(SeriesFiles(data / "alice-fmri/10mm/s18-timecourses.txt")).read().shape == (6, 362)


def test_regions_are_never_invented(tmp_path):
    write_atlas(tmp_path)
    atlas, places = (
        tmp_path / "atlas.nii.gz",
        np.array([[-30, -90, 0], [60, -20, 0], [10, 85, 0], [10, 190, 0], [-30, -90, 0]]),
    )
    regions = anatomy.nearest_regions(places, atlas, read_labels(None, atlas), 10)
    channels = pd.DataFrame(places, columns=list("xyz")).assign(space=["MNI"] * 4 + ["ACPC"])
    found = anatomy.with_anatomy(channels, pd.Series([*regions[:4], ""]))
    assert found.group.tolist() == ["visual", "STG", "SFG", "", ""]
    assert found.hemisphere.tolist() == ["left", "right", "right", "right", ""]


def test_carrying_words_onto_volumes_matches_nilearn():
    from nilearn.glm.first_level import compute_regressor

    rng, times = np.random.default_rng(0), np.arange(100) * 2.0
    onsets, values = rng.uniform(0, 180, 300), rng.normal(size=(300, 1))
    theirs = compute_regressor(np.array([onsets, np.zeros(300), values[:, 0]]), "glover", times, oversampling=400)[0]
    assert pearsonr(carry(values, onsets, times, 2.0, None), theirs).statistic > 0.99
    delayed = carry(np.array([[1.0], [9.0]]), np.array([10.5, np.nan]), times, 2.0, [2, 6])
    assert {index: value for index, value in np.ndenumerate(delayed) if value} == {
        (6, 0): 0.75,
        (7, 0): 0.25,
        (8, 1): 0.75,
        (9, 1): 0.25,
    }


def test_atlas_regions_equal_nilearns(tmp_path):
    from nilearn.maskers import NiftiLabelsMasker

    write_atlas(tmp_path)
    series = np.random.default_rng(0).normal(size=(10, 16, 10, 7))
    nibabel.Nifti1Image(series, nibabel.affines.from_matvec(8 * np.eye(3), [-40, -80, -40])).to_filename(
        tmp_path / "bold.nii"
    )
    theirs = NiftiLabelsMasker(tmp_path / "atlas.nii.gz", standardize=None).fit_transform(tmp_path / "bold.nii")
    np.testing.assert_allclose(
        open_series(SeriesFiles(tmp_path / "bold.nii", atlas=tmp_path / "atlas.nii.gz")).read().T,
        theirs - theirs[0],
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("a/s*-timecourses.txt", "a/s18-timecourses.txt", "s18"),
        ("a/*/story.edf", "a/p_01/story.edf", "p_01"),
        ("a/story_*.csv", "a/story_anna.csv", "anna"),
        ("a/*.fif", "a/sub-03_task-x_ieeg.fif", "sub-03"),
        ("a/*_raw.fif", "a/NY_1_raw.fif", "NY_1"),
        ("a/*_run*.fif", "a/p1_run2.fif", "p1"),
        ("a/only.edf", "a/only.edf", "only"),
    ],
)
def test_participants_are_named_from_paths(pattern, path, expected, tmp_path):
    assert bids.participant_of(tmp_path / path, tmp_path / pattern) == expected


def test_a_table_of_parcels_is_placed_by_its_atlas(tmp_path):
    write_atlas(tmp_path)
    atlas, rng = tmp_path / "atlas.nii.gz", np.random.default_rng(0)
    np.save(tmp_path / "three.npy", rng.normal(size=(9, 3)))
    np.save(tmp_path / "two.npy", rng.normal(size=(9, 2)))
    channels = open_series(SeriesFiles(tmp_path / "three.npy", atlas=atlas, space="MNI")).channels
    assert channels.y.tolist() == [-86, -22, 46]
    assert anatomy.in_mni(channels).all()
    named = open_series(SeriesFiles(tmp_path / "two.npy", atlas=atlas, channels=["L G_front_sup", "1"])).channels
    assert named.y.tolist() == [46, -86]
    with pytest.raises(us.UnshallowError, match=r"2 columns, but .* 3 regions"):
        open_series(SeriesFiles(tmp_path / "two.npy", atlas=atlas))
