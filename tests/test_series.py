"""The formats of fMRI series, and what goes with them."""

import json

import h5py
import nibabel
import numpy as np
import pandas as pd
import pytest
from builders import write_atlas
from nibabel import cifti2, gifti

import unshallow as us
from unshallow.recordings.series import SeriesFiles, open_series
from unshallow.study.check import check

VOLUMES = 200
SERIES = (1000 + np.random.default_rng(0).normal(size=(VOLUMES, 6))).astype(np.float32)
BRAIN = cifti2.BrainModelAxis.from_surface([0, 2, 3], 5, "CortexLeft") + cifti2.BrainModelAxis.from_surface(
    [1, 2, 4], 5, "CortexRight"
)


def write_cifti(path, series=SERIES, axis=BRAIN):
    cifti2.Cifti2Image(series, (cifti2.SeriesAxis(0, 2, len(series)), axis)).to_filename(path)


def write_gifti(path, series):
    gifti.GiftiImage(darrays=[gifti.GiftiDataArray(volume) for volume in series]).to_filename(path)


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def study(folder, data, more=""):
    rng = np.random.default_rng(1)
    onsets = np.sort(rng.uniform(2, 2 * VOLUMES - 10, 600)).round(3)
    pd.DataFrame({"word": "a", "onset": onsets}).to_csv(folder / "words.csv", index=False)
    np.save(folder / "a.npy", rng.normal(size=(600, 2)))
    text = f'[[recordings]]\nwords = "words.csv"\ndata = "{data}"\nrepetition_time = 2\nfeatures = {{a = "a.npy"}}\n'
    (folder / "study.toml").write_text(f"{text}{more}\n[encoding]\nsurrogates = 19\n")
    return folder / "study.toml"


def test_every_format_gives_the_same_series(tmp_path):
    write_cifti(tmp_path / "a.dtseries.nii")
    parcels = cifti2.ParcelsAxis.from_brain_models([(f"p{at}", BRAIN[at : at + 1]) for at in range(6)])
    write_cifti(tmp_path / "a.ptseries.nii", axis=parcels)
    write_gifti(tmp_path / "a.func.gii", SERIES)
    gifti.GiftiImage(darrays=[gifti.GiftiDataArray(SERIES.T.copy())]).to_filename(tmp_path / "b.func.gii")
    write_hdf5(tmp_path / "a.hf5", data=SERIES, times=np.arange(VOLUMES))
    write_hdf5(tmp_path / "b.h5", one=SERIES[:9], two=SERIES.T)
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file.create_dataset("bold", data=SERIES.T).attrs["MATLAB_class"] = np.bytes_("single")
    files = [SeriesFiles(tmp_path / name) for name in ("a.dtseries.nii", "a.ptseries.nii", "a.func.gii", "b.func.gii")]
    files += [SeriesFiles(tmp_path / "a.hf5"), SeriesFiles(tmp_path / "a.mat")]
    for own in (*files, SeriesFiles(tmp_path / "b.h5", variable="two", transposed=True)):
        np.testing.assert_equal(open_series(own).read().T, SERIES - SERIES[0])
    with pytest.raises(us.UnshallowError, match=r"one \(9, 6\), two \(6, 200\). Set `variable`"):
        open_series(SeriesFiles(tmp_path / "b.h5"))


@pytest.mark.parametrize("kind", ["cifti", "gifti", "hdf5"])
def test_results_are_written_back_in_kind(kind, tmp_path):
    series = SERIES.copy()
    series[:, 1] = 0  # the medial wall
    write_cifti(tmp_path / "sub-1_bold.dtseries.nii", series)
    write_hdf5(tmp_path / "sub-1_bold.h5", data=series)
    for side, columns in (("L", slice(3)), ("R", slice(3, 6))):
        write_gifti(tmp_path / f"sub-1_hemi-{side}_bold.func.gii", series[:, columns])
    output = us.run(
        study(tmp_path, {"cifti": "*.dtseries.nii", "gifti": "*.gii", "hdf5": "*.h5"}[kind]), until="encode"
    )
    maps = output / "volumes/sub-1"
    if kind == "cifti":
        image = nibabel.load(maps / "a_r.dscalar.nii")
        written = image.get_fdata()[0]
        assert image.header.get_axis(1) == BRAIN
    elif kind == "gifti":
        written = np.concatenate([nibabel.load(maps / f"a_r.{side}.func.gii").agg_data() for side in "LR"])
    else:
        with h5py.File(maps / "a_r.h5") as file:
            written = file["data"][()]
    channels = pd.read_csv(output / "tables/channels.tsv", sep="\t")
    np.testing.assert_allclose(written, np.insert(channels.peak_r, 1, np.nan), atol=1e-6)
    assert kind == "hdf5" or channels.hemisphere.tolist() == ["left"] * 2 + ["right"] * 3


def test_vertices_of_fsaverage_have_their_places(tmp_path):
    write_gifti(path := tmp_path / "a_hemi-L_space-fsaverage3_bold.func.gii", np.zeros((3, 642), np.float32))
    channels = open_series(SeriesFiles(path)).channels
    assert set(channels.space) == {"MNI"}
    assert channels.x.between(-75, 5).all()


def test_channels_choose_among_an_atlass_regions(tmp_path):
    write_atlas(tmp_path)
    series = np.random.default_rng(0).normal(size=(10, 16, 10, 7))
    affine = nibabel.affines.from_matvec(8 * np.eye(3), [-40, -80, -40])
    nibabel.Nifti1Image(series, affine).to_filename(tmp_path / "bold.nii")
    files = {"data": tmp_path / "bold.nii", "atlas": tmp_path / "atlas.nii.gz"}
    every = open_series(SeriesFiles(**files))
    chosen = open_series(SeriesFiles(**files, channels=[every.channels.channel[1]]))
    np.testing.assert_equal(chosen.read(), every.read()[[1]])
    with pytest.raises(us.UnshallowError, match="no channel 'nowhere'"):
        open_series(SeriesFiles(**files, channels=["nowhere"]))


def test_an_array_saved_the_other_way_round_is_refused(tmp_path):
    np.save(tmp_path / "bold.npy", np.random.default_rng(0).normal(size=(2000, VOLUMES)))
    with pytest.raises(us.UnshallowError, match="Set `transposed`"):
        check(study(tmp_path, "bold.npy"))
    assert "× 2,000 channels" in "\n".join(check(study(tmp_path, "bold.npy", "transposed = true")))


def test_fmripreps_confounds_and_slice_times(tmp_path):
    from unshallow.engine.digests import Digests
    from unshallow.errors import Problems
    from unshallow.settings.study_file import read_settings
    from unshallow.study.discovery import discover
    from unshallow.study.study import read_study

    def timeline(more=""):
        problems = Problems()
        settings = read_settings(study(tmp_path, "sub-1_task-a_bold.dtseries.nii", more), problems)
        found = read_study(
            settings, tmp_path, discover(settings, tmp_path, problems, False), Digests(tmp_path), problems
        )
        problems.raise_any()
        return found.recordings[0].timeline

    write_cifti(tmp_path / "sub-1_task-a_bold.dtseries.nii")
    motion = pd.DataFrame({"trans_x": SERIES[:, 0]}).assign(trans_x_derivative1=lambda t: t.trans_x.diff())
    motion.assign(framewise_displacement=motion.trans_x_derivative1.abs()).to_csv(
        tmp_path / "c.tsv", sep="\t", index=False, na_rep="n/a"
    )
    plain = timeline('confounds = "c.tsv"')
    assert plain.confounds.shape == (VOLUMES, 3)
    assert "filled in: 2, missing confounds" in "\n".join(check(tmp_path / "study.toml"))
    (tmp_path / "sub-1_task-a_bold.json").write_text(json.dumps({"RepetitionTime": 2, "StartTime": 0.96}))
    np.testing.assert_allclose(timeline().onsets, plain.onsets - 0.96)
    np.testing.assert_allclose(timeline("first_volume = 0.96\nslice_time = 0").onsets, plain.onsets - 0.96)
    with pytest.raises(us.UnshallowError, match=r"Set `slice_time` to 0.96"):
        timeline("first_volume = 4")
    (tmp_path / "sub-1_task-a_bold.json").write_text(json.dumps({"RepetitionTime": 1.5}))
    with pytest.raises(us.UnshallowError, match=r"`repetition_time` is 2, but .* says 1.5"):
        timeline()


@pytest.mark.parametrize(("name", "header"), [("a.csv", True), ("a.tsv", False), ("a.xlsx", True)])
@pytest.mark.parametrize("censored", [0, 7])
def test_a_censored_volume_never_moves_the_later_ones(name, header, censored, tmp_path):
    series, path = pd.DataFrame(SERIES[:20], columns=list("abcdef")), tmp_path / name
    series.iloc[censored] = np.nan
    if name == "a.xlsx":
        series.to_excel(path, index=False)
    else:
        series.to_csv(path, sep="," if name == "a.csv" else "\t", header=header, index=False)
    with pytest.raises(us.UnshallowError, match=f"line {1 + header + censored}: every cell is empty"):
        open_series(SeriesFiles(path))


def test_blank_lines_and_empty_rows_around_a_series_are_no_volumes(tmp_path):
    (tmp_path / "a.csv").write_text("Series,\n,\na,b\n1.5,2\n\n3,4.5\n5,6\n,\n,\n")
    assert open_series(SeriesFiles(tmp_path / "a.csv")).volumes == 3


@pytest.mark.parametrize(
    ("name", "space"), [("aal_mni152.nii", "MNI"), ("aal2mni.nii", "MNI"), ("insomnia.nii", "native")]
)
def test_unnamed_parcels_are_an_atlass_regions_in_order_whatever_their_numbers(name, space, tmp_path):
    regions = np.array([2101, 2001, 2002], np.int16)[:, None, None] * np.ones((3, 2, 2), np.int16)
    nibabel.Nifti1Image(regions, np.eye(4)).to_filename(tmp_path / name)
    np.save(tmp_path / "parcels.npy", SERIES[:, :3])
    channels = open_series(SeriesFiles(tmp_path / "parcels.npy", atlas=tmp_path / name)).channels
    assert channels.x.tolist() == [1, 2, 0]
    assert set(channels.space) == {space}
