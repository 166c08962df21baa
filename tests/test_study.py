"""Studies from file to results. Every recording here is simulated."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from builders import (
    MODEL_PART,
    command,
    computed,
    edit,
    evoked_raw,
    feature_study,
    table,
    word_values,
    write_atlas,
    write_texts,
)

import unshallow as us
from unshallow.demo import material
from unshallow.io.bids import PODCAST_HIGH_GAMMA
from unshallow.io.writing import write_table
from unshallow.study.check import check

TESTS = {"flip_responsive", "flip_unique"}
ENCODING = TESTS | {"score_channels", "fit_shallow_levels", "score_totals"}
MAPS = {"corpus_moments", "fit_maps", "check_maps", "erase_maps", "cross_probe", "word_embeddings"} | ENCODING


def test_planted_effects_come_back_and_nothing_else(finished):
    output = finished.parent / "results"
    channels, truth = (table(output, "channels"), pd.read_csv(finished.parent / "simulated/truth.tsv", sep="\t"))
    assert len(channels) == 2 * 8 * 5
    planted = truth.merge(channels, on=["participant", "channel", "level"])
    assert planted.responsive.all()
    assert planted.unique.mean() >= 0.75
    assert (planted.peak_lag - planted.lag).abs().max() <= 2 / 32
    driven = pd.concat([truth, pd.read_csv(finished.parent / "simulated/other_drivers.tsv", sep="\t")])
    others = channels[~(channels.participant + channels.channel).isin(driven.participant + driven.channel)]
    assert others.groupby("level").responsive.sum().max() <= 1
    assert channels.simulated.all()
    assert (
        table(output, "latencies")
        .query("measure == 'peak' and minus.isna() and level != 'full'")
        .estimate.is_monotonic_increasing
    )


def test_outputs_and_provenance(finished):
    output = finished.parent / "results"
    provenance = json.loads((output / "provenance.json").read_text())
    assert provenance["layers"] == {"lexicon": 0, "syntax": 1, "meaning": 2, "reasoning": 3}
    assert str(finished.parent / "story.tsv") in provenance["inputs"]
    assert provenance["model"]["revision"]
    stored = xr.load_dataarray(output / "embeddings/story.nc")
    again = us.Maps.load(output / "maps.safetensors").embed(us.read_words(finished.parent / "story.tsv").word)
    np.testing.assert_allclose(stored, again, atol=1e-3)
    result = xr.load_dataset(output / "encoding.nc")
    np.testing.assert_allclose(us.channel_table(result).peak_r, table(output, "channels").peak_r, atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        ("surrogates = 199", "surrogates = 99", TESTS),
        ("surrogates = 199", "surrogates = 199\nunique = false", set()),
        ("surrogates = 199", 'surrogates = 199\ncovariates = ["pause"]', ENCODING),
        ("surrogates = 199", "surrogates = 199\nrate = 16", ENCODING | {"prepare_signals", "screen_signal"}),
        ("0.75]", "0.5]", ENCODING),
        ('words = "story.tsv"', 'words = "story.tsv"\noffset = 0.1', ENCODING),
        ("reasoning = 3", "reasoning = 4", MAPS | {"word_states", "probe_contrast"}),
        ("context = 12", "context = 10", MAPS | {"word_states"}),
        ('"corpus.txt"', '"corpus.txt"\ntokens = 1500', MAPS),
        ('"corpus.txt"', '"corpus.txt"\nregress_on = "all"', MAPS),
        ("[anatomy]", "[probing]\npenalty = 2\n[anatomy]", {"probe_logits", "cross_probe"}),
        ("[anatomy]", "[probing]\nrefit_maps = true\n[anatomy]", {"cross_probe"}),
        ("[anatomy]", "[probing]\nepsilon = 0.05\n[anatomy]", set()),
        ("[anatomy]", "[anatomy]\nmax_distance = 1", set()),
        ("[model]", "memory_gb = 1\n[model]", set()),
    ],
)
def test_a_changed_setting_recomputes_only_what_depends_on_it(study, old, new, kinds):
    edit(study, old, new)
    assert set(computed(us.run(study, until="encode"))) == kinds


def test_a_changed_input_recomputes_only_what_depends_on_it_and_equals_a_fresh_run(study):
    folder = study.parent
    edit(study, "[model]", 'output = "other"\nstore = "results/store"\n[model]')
    assert computed(us.run(study, until="encode")) == {}
    write_table(material.probe_pairs(40, 1)["meaning"], folder / "meaning.tsv")
    probing = {"baseline", "sentence_states", "probe_logits", "probe_contrast"}
    assert set(computed(us.run(study, until="encode"))) == probing | MAPS - {"corpus_moments", "fit_maps"}
    first, second = sorted((folder / "simulated").rglob("*.fif"))
    second.write_bytes(first.read_bytes())
    assert computed(us.run(study, until="encode")) == {}  # its signals are the first's
    (folder / "simulated/sub-02/ieeg/sub-02_task-podcast_channels.tsv").write_text(
        "name\ttype\tstatus\nE1\tECOG\tbad\n"
    )
    tasks = {
        "screen_signal": 1,
        "prepare_signals": 1,
        "score_channels": 5,
        "flip_responsive": 1,
        "flip_unique": 1,
        "fit_shallow_levels": 1,
        "score_totals": 5,
    }
    assert computed(us.run(study, until="encode")) == tasks
    (folder / "corpus.txt").write_text(" ".join(material.text(2000, 5)))
    assert set(computed(us.run(study, until="encode"))) == MAPS
    edit(study, 'output = "other"\nstore = "results/store"', 'output = "fresh"')
    xr.testing.assert_allclose(
        xr.load_dataset(us.run(study, until="encode") / "encoding.nc"), xr.load_dataset(folder / "other/encoding.nc")
    )


def test_help_and_a_rerun_with_nothing_changed_import_nothing_heavy(finished):
    for arguments in (["--help"], ["run", str(finished)]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "unshallow", *arguments],
            capture_output=True,
            text=True,
            check=True,
        )
        assert not {"torch", "mne", "pandas", "matplotlib"} & {
            line.rpartition("|")[2].strip() for line in done.stderr.splitlines()
        }
    assert "Nothing has changed" in done.stderr


def test_without_a_hierarchy_the_run_stops_early_and_keeps_the_last_results(study):
    before = (study.parent / "results/encoding.nc").read_bytes()
    edit(study, "[layers]\nsyntax = 1\nmeaning = 2\nreasoning = 3\n", "")
    done = command("run", study)
    assert done.returncode == 1
    assert "no hierarchy" in done.stderr
    assert "[layers]" in done.stderr
    assert "Traceback" not in done.stderr
    assert "The run stopped here" in (study.parent / "results/stopped/report.html").read_text()
    assert (study.parent / "results/encoding.nc").read_bytes() == before


def test_a_hierarchy_of_ones_own_is_found_and_used(tiny, tmp_path):
    write_texts(tmp_path)
    rows = [
        (f"{a} {b} found it.", f"{b} lost {a} it.")
        for a in ("Mara", "Kofi", "Sam", "Lena", "Ravi", "Emil", "Ines")
        for b in material.text(40, 0)[:12]
    ]
    write_table(pd.DataFrame(rows, columns=["good", "bad"]), tmp_path / "order.tsv")
    (tmp_path / "study.toml").write_text(
        f'[model]\nname = "{tiny}"\n[probes]\n"word order" = "order.tsv"\n[corpus]\npath = "corpus.txt"'
    )
    output = us.run(tmp_path / "study.toml")
    maps = us.Maps.load(output / "maps.safetensors")
    assert maps.levels == ["lexicon", "word order"]
    assert maps.origin["layers"] == [0, table(output, "saturation").layer[0]]
    assert "word order saturates at layer" in (output / "report.html").read_text()


def test_controls_stand_beside_the_real_result(study):
    edit(study, "[anatomy]", "[controls]\nrandom_weights = true\nshifted_text = true\nother_layers = true\n[anatomy]")
    output = us.run(study)
    counts = table(output, "controls").groupby("control").responsive.sum()
    assert set(counts.index) == {"real", "random_weights", "shifted_text", "other_layers"}
    assert counts["shifted_text"] <= 2 < counts["other_layers"]
    assert "Under the control “shifted text”" in (output / "report.html").read_text()


def test_the_paper_protocol_is_one_setting_away_and_compares(study, finished):
    edit(study, "[model]", 'protocol = "paper"\n[model]')
    edit(study, "surrogates = 199", "surrogates = 30\ntrailing_counts = [1.5, 3]\ncomponents = 20")
    output = us.run(study)
    assert "30 row shuffles" in (output / "report.html").read_text()
    done = command("compare", finished.parent / "results", output, "--out", study.parent / "both.tsv")
    claims = pd.read_csv(study.parent / "both.tsv", sep="\t", index_col="claim")
    assert "paper protocol, simulated recordings" in done.stdout
    assert claims.holds_in_both["syntax predicts some channels"]
    assert claims.second["lexicon explains activity of its own"] == "not tested"


def test_simulate_writes_a_study_that_reuses_the_store(study, tmp_path):
    done = command("simulate", study, "--out", tmp_path / "new", "--participants", 1, "--channels", 8)
    assert done.returncode == 0, done.stderr
    assert set(computed(us.run(tmp_path / "new/study.toml", until="encode"))) == ENCODING | {
        "prepare_signals",
        "screen_signal",
    }
    assert "is not empty" in command("simulate", study, "--out", study.parent).stderr


def test_bad_channels_and_words_are_accounted_for_and_change_no_other_r(tmp_path):
    study, story, values = feature_study(tmp_path)
    story.loc[5, ["onset", "offset"]] = np.nan
    write_table(story, tmp_path / "story.tsv")
    raw = evoked_raw(story.onset.fillna(0), values[:, 0], ["A", "B", "C", "D"], seconds=story.onset.iloc[-3] + 0.2)
    raw.copy().pick(["A", "D"]).save(tmp_path / "sub-1_raw.fif", verbose="error")
    clean = table(us.run(study, until="encode"), "channels")
    raw._data[1], raw._data[2, 500:600] = 3e-6, np.nan
    raw.save(tmp_path / "sub-1_raw.fif", overwrite=True, verbose="error")
    raw._data[:] = 0
    raw.save(tmp_path / "sub-2_raw.fif", verbose="error")
    output = us.run(study, until="encode")
    pd.testing.assert_frame_equal(table(output, "channels"), clean, atol=1e-5)
    assert clean.responsive[0]
    assert clean.z_score[1] < 3.5 < clean.z_score[0]  # noise is responsive one time in twenty, but never by much
    assert table(output, "dropped_channels").reason.tolist() == ["flat", "not finite"] + ["flat"] * 4
    assert table(output, "dropped_words").query("participant == 'sub-1'").number.tolist()[:2] == [6, len(story) - 2]


def test_runs_offsets_repeats_and_different_stories(tmp_path):
    study, story, values = feature_study(tmp_path, 'offset = {"sub-1_run-2_raw.fif" = 7.5, "1" = 0}')
    other = material.story(500, 9)
    write_table(other, tmp_path / "other.tsv")
    np.save(tmp_path / "other.npy", other_values := word_values(other.word, 1))
    for seed, (name, onsets, planted) in enumerate(
        [
            ("sub-1_run-1_raw", story.onset, values),
            ("sub-1_run-2_raw", story.onset + 7.5, values),
            ("sub-2_eeg", other.onset, other_values),
        ]
    ):
        raw = evoked_raw(onsets, planted[:, 0], ["A", "B"], seed=seed)
        raw._data[:] = raw._data * 10**seed + 1e-4 * seed
        raw.save(tmp_path / f"{name}.fif", verbose="error")
    edit(
        study,
        "[encoding]",
        '[[recordings]]\nwords = "other.tsv"\ndata = "sub-2_eeg.fif"\nfeatures = {own = "other.npy"}\n[encoding]',
    )
    channels = table(us.run(study, until="encode"), "channels")
    assert channels.responsive[[0, 2]].all()
    assert (channels.z_score > 3.5).tolist() == [True, False] * 2
    assert channels.peak_lag[[0, 2]].tolist() == [0.25, 0.25]
    assert channels.ceiling_from.tolist() == ["repeats", "repeats", "none", "none"]
    assert channels.ceiling[0] == pytest.approx(channels.peak_r[0], abs=0.05)  # the features are the whole truth
    assert channels.ceiling[1] < 0.35


def test_a_column_of_the_word_table_as_covariate_removes_its_effect(tmp_path):
    study, story, values = feature_study(tmp_path, encoding='covariates = ["Loudness", "position"]')
    write_table(story.assign(loudness=values[:, 0]), tmp_path / "story.tsv")
    evoked_raw(story.onset, values[:, 0], ["A"]).save(tmp_path / "sub-1_raw.fif", verbose="error")
    assert table(us.run(study, until="encode"), "channels").peak_r[0] < 0.2


def test_check_lists_every_problem_at_once_without_loading_a_model(tiny, tmp_path):
    story = write_texts(tmp_path)
    evoked_raw(story.onset[:50], np.ones(50), ["A"]).save(tmp_path / "short_raw.fif", verbose="error")
    text = (
        MODEL_PART.format(tiny).replace("reasoning = 3", "reasoning = 30")
        + '[probes]\nsyntax = "blim"\n[encoding]\nsurogates = 10\nrate = -1\n'
    )
    text += (
        '[[recordings]]\nwords = "story.tsv"\ndata = "short_raw.fif"\n[[recordings]]\nwords = "none.csv"\ndata = '
        '"*.edf"\n'
    )
    (tmp_path / "study.toml").write_text(text)
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "unshallow", "check", tmp_path / "study.toml"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    for expected in (
        "7 problems",
        "Did you mean 'surrogates'",
        "encoding.rate = -1",
        "Did you mean 'blimp'",
        "has layers 0 to 4",
        "none.csv does not exist",
        "no file matches",
        "clocks do not fit",
    ):
        assert expected in done.stderr
    assert " torch\n" not in done.stderr
    assert not (tmp_path / "results").exists()


def test_check_says_what_was_found_and_what_it_will_take(finished):
    text = "\n".join(check(finished))
    for expected in ("4 layers of 32", "8 channels × 32 lags", "score_channels (10,", "Time, roughly", "Disk:"):
        assert expected in text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"story.tsv"', '"data\\story.tsv"', "instead of a backslash"),
        ('"story.tsv"', '"data\\table.tsv"', "backslash in double quotes"),
        ('"story.tsv"', "“story.tsv”", "straight quotes"),
        ("rate = 16", "rate = 16,5", "decimal point"),
        ("rate = 16", "seed = 1", "belongs at the top"),
        ("rate = 16", "epsilon = 1", r"belongs under \[probing\]"),
        ("[[recordings]]", "[recordings]", "double brackets"),
        ('words = "story.tsv"', "", "needs `words` and `data`"),
        ('"story.tsv"', '"$NOT_SET/story.tsv"', "is not set"),
        ('"story.tsv"', '"story.tsv"\nmask = "own.npy"', "mask does not apply"),
        ('"story.tsv"', '"story.tsv"\nparticipants = [7]', "no participant 7"),
        ('"story.tsv"', '"story.tsv"\nchannels = ["a1"]', "no channel 'a1'"),
        ('"sub-*_raw.fif"', '"own.npy"', "set `repetition_time`"),
        ('"sub-*_raw.fif"', '"study.toml"', "cannot be read"),
        ("rate = 16", 'covariates = ["pauses"]', "Did you mean 'pause'"),
        ("rate = 16", "blocks = 5", "Too few blocks"),
        ("rate = 16", "average = true", "implanted electrodes"),
        ("[0, 0.5]", "[0.5, 0]", "holds no lag"),
    ],
)
def test_mistakes_in_a_study_file_are_named(old, new, message, tmp_path):
    study, story, values = feature_study(tmp_path)
    evoked_raw(story.onset, values[:, 0], ["A"]).save(tmp_path / "sub-1_raw.fif", verbose="error")
    edit(study, old, new)
    with pytest.raises(us.UnshallowError, match=message):
        check(study)


def test_a_study_file_saved_on_windows_means_the_same(study):
    expected = check(study)
    text = 'protocol = "Calibrated"\n' + study.read_text().replace('"corpus.txt"', "'.\\corpus.txt'")
    study.write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    assert check(study)[:-3] == expected[:-3]


def test_input_past_a_limit_is_refused_under_a_cap_on_memory(tmp_path):
    import nibabel

    resource = pytest.importorskip("resource")
    study, _, _ = feature_study(tmp_path, 'repetition_time = 2\nmask = "huge.nii"')
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000, 500))
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    edit(study, '"sub-*_raw.fif"', '"huge.nii"')
    edit(study, "surrogates = 199", "surrogates = 2_000_000_000")
    with (tmp_path / "story.tsv").open("ab") as file:
        file.truncate(10**10)
    done = command("run", study, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)))
    assert done.stderr.count("past the limit") == 3, done.stderr
    with pytest.raises(us.UnshallowError, match="channels: 4,000,000 is past the limit"):
        us.encode({"a": np.ones((100, 2))}, np.broadcast_to(1.0, (100, 4_000_000, 128)))


def test_init_writes_the_preset_and_overwrites_nothing(tmp_path):
    from unshallow.errors import Problems
    from unshallow.settings.study_file import read_settings

    for preset in ("default", "podcast"):
        assert command("init", tmp_path / f"{preset}.toml", "--preset", preset).returncode == 0
        settings = read_settings(tmp_path / f"{preset}.toml", problems := Problems())
        assert not problems.messages
    assert (settings.model.name, list(settings.layers.values()), settings.protocol) == (
        "Qwen/Qwen2.5-14B",
        [6, 20, 30],
        "calibrated",
    )
    assert "exists already" in command("init", tmp_path / "podcast.toml").stderr


@pytest.mark.parametrize("kind", ["electrophysiology", "fmri"])
def test_a_passage_repeated_inside_one_story_does_not_vouch_for_itself(kind, tmp_path):
    """Unrelated features and a response that are both the same on each hearing."""
    study, once, _ = feature_study(tmp_path, "repetition_time = 1" * (kind == "fmri"))
    seconds, rng = int(once.offset.max()) + 6, np.random.default_rng(0)
    write_table(
        pd.concat([once, once.assign(onset=once.onset + seconds, offset=once.offset + seconds)]), tmp_path / "story.tsv"
    )
    np.save(tmp_path / "own.npy", np.tile(rng.normal(size=(len(once), 200)), (2, 1)))
    if kind == "fmri":
        np.save(
            tmp_path / "bold.npy",
            np.tile(rng.normal(size=(seconds, 200)), (2, 1)) + rng.normal(size=(2 * seconds, 200)),
        )
        edit(study, "sub-*_raw.fif", "bold.npy")
    else:
        raw = evoked_raw([], [], [str(n) for n in range(200)], rate=64, seconds=2 * seconds)
        raw._data[:, seconds * 64 :] += raw._data[:, : seconds * 64]
        raw.save(tmp_path / "sub-1_raw.fif", verbose="error")
    assert (table(us.run(study, until="encode"), "channels").p <= 0.05).mean() <= 0.1


def test_the_podcast_set_is_read_by_name_as_shipped(data, tiny, tmp_path):
    """The real transcript and tables, with a simulated recording in place of participant 08's."""
    root = shutil.copytree(data / "ds005574", tmp_path / "ds005574", copy_function=shutil.copyfile)
    root.chmod(0o755)
    listed = pd.read_csv(root / "sub-08/ieeg/sub-08_task-podcast_channels.tsv", sep="\t").query(
        "type == 'ECOG' and status == 'good'"
    )
    (path := root / PODCAST_HIGH_GAMMA.replace("sub-*", "sub-08")).parent.mkdir(parents=True)
    evoked_raw([], [], listed.name, rate=32, seconds=1800).save(path, verbose="error")
    write_texts(tmp_path)
    write_atlas(tmp_path)
    recording = '[[recordings]]\ndataset = "podcast"\nparticipants = [8]\n[anatomy]\natlas = "atlas.nii.gz"\n'
    (study := tmp_path / "study.toml").write_text('data_folder = "."\n' + MODEL_PART.format(tiny) + recording)
    assert "5,130 events × 72 channels × 128 lags" in "\n".join(check(study))
    edit(study, "[anatomy]", "[encoding]\nwindow = [0, 0.03]\nunique = false\nsurrogates = 19\n[anatomy]")
    channels = table(us.run(study, until="encode"), "channels").query("level == 'full'").set_index("channel")
    assert channels.region.isna()["DAMT4"]  # listed far outside the head
    assert channels.region.notna().sum() > 60
