"""The manual's examples run, and its references are complete. Recordings here are simulated."""

import dataclasses
import inspect
import json
import re
import shlex
import typing
from pathlib import Path

import mne
import nibabel
import numpy as np
import pandas as pd
import pytest
import typer
from builders import evoked_raw, table, write_texts
from praatio import textgrid
from scipy.stats import zscore

import unshallow as us
from unshallow.cli import app
from unshallow.demo import material
from unshallow.errors import Problems
from unshallow.io.writing import write_table
from unshallow.recordings.haemodynamics import carry
from unshallow.settings.study_file import read_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def story(tiny, tmp_path):
    """The words, with a read-out of the tiny model's layer 0 to plant."""
    words = write_texts(tmp_path, 900)
    lexicon = us.LanguageModel(tiny).word_states(words.word, [0])[:, 0]
    return words.assign(effect=zscore(lexicon @ np.random.default_rng(0).normal(size=32)))


@pytest.fixture
def run_guide(tiny, tmp_path):
    """Runs a guide's study file, with a tiny model and a local corpus in place of the downloads."""

    def running(name):
        text = blocks(f"guides/{name}.md", "toml")[0].replace("Qwen/Qwen2.5-1.5B", str(tiny))
        text = text.replace("syntax = 7\nmeaning = 14\nreasoning = 18", "syntax = 1\nmeaning = 2\nreasoning = 3")
        (tmp_path / "study.toml").write_text(text + '\n[corpus]\npath = "corpus.txt"\n')
        return table(us.run(tmp_path / "study.toml"), "channels").query("level == 'lexicon'")

    return running


def test_the_ieeg_guide(story, run_guide, tmp_path):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("words", list(zip(story.onset, story.offset, story.word, strict=True))))
    grid.save(str(tmp_path / "story.TextGrid"), "long_textgrid", True)
    home = tmp_path / "bids/sub-01/ieeg"
    home.mkdir(parents=True)
    (tmp_path / "bids/dataset_description.json").write_text("{}")
    raw = evoked_raw(story.onset + 1.5, np.zeros(len(story)), ["G1", "G2", "G3", "G4", "G5", "EKG"], "eeg", 512)
    impulses = np.bincount(np.rint((story.onset + 1.75) * 512).astype(int), story.effect, raw.n_times)
    raw._data[0] *= np.exp(0.3 * np.convolve(impulses, np.hanning(101), "same"))
    raw.export(home / "sub-01_task-story_ieeg.edf", verbose="error")
    (home / "sub-01_task-story_channels.tsv").write_text(
        "name\ttype\n" + "".join(f"G{n}\tECOG\n" for n in range(1, 6)) + "EKG\tECG\n"
    )
    found = run_guide("ieeg")
    assert len(found) == 5
    assert found.loc[found.peak_r.idxmax(), ["channel", "peak_lag", "unique"]].tolist() == ["G1", 0.25, True]


def test_the_eeg_guide(story, run_guide, tmp_path):
    (tmp_path / "story.json").write_text(
        json.dumps(
            {"segments": [{"words": story.rename(columns={"onset": "start", "offset": "end"}).to_dict("records")}]}
        )
    )
    for person in range(3):
        raw = evoked_raw(story.onset, 0.5 * story.effect, ["Cz", "Fp1", "Fp2", "T7", "T8", "Oz"], "eeg", seed=person)
        raw.export(tmp_path / f"sub-{person}_eeg.vhdr", verbose="error")
    found = run_guide("eeg-meg")
    assert found[found.responsive].channel.tolist() == ["Cz"] * 4
    central = found[found.channel == "Cz"]
    assert central.participant[central.peak_r.idxmax()] == "mean"
    np.testing.assert_allclose(central.ceiling, central.peak_r, atol=0.08)
    assert (tmp_path / "results/figures/topography.pdf").exists()


def test_the_fmri_guide(story, run_guide, tmp_path):
    write_table(
        story.assign(duration=story.offset - story.onset)[["onset", "duration", "word"]], tmp_path / "events.tsv"
    )
    rng, times = np.random.default_rng(0), np.arange(int(story.onset.max()) + 10.0)
    affine, mask = nibabel.affines.from_matvec(3 * np.eye(3), [-60, -20, 0]), np.ones((4, 3, 3), np.uint8)
    mask[3] = 0
    nibabel.Nifti1Image(mask, affine).to_filename(tmp_path / "mask.nii.gz")
    signal = zscore(carry(story[["effect"]].to_numpy(), story.onset.to_numpy(), times, 1.0, None)[:, 0])
    for person in (1, 2):
        motion = rng.normal(size=len(times))
        series = 1000 + rng.normal(size=(4, 3, 3, len(times))) + 10 * motion
        series[person, 2, 0] += 2 * signal
        nibabel.Nifti1Image(series, affine).to_filename(
            tmp_path / f"sub-{person}_space-MNI152NLin2009cAsym_bold.nii.gz"
        )
        write_table(pd.DataFrame({"motion": motion}), tmp_path / f"sub-{person}_desc-confounds_timeseries.tsv")
    found = run_guide("fmri")
    assert found[found.responsive].channel.tolist() == ["1_2_0", "2_2_0"]
    volume = nibabel.load(tmp_path / "results/volumes/sub-2/lexicon_r.nii.gz")
    assert np.unravel_index(np.nanargmax(volume.get_fdata()), mask.shape) == (2, 2, 0)
    assert np.isnan(volume.get_fdata()[3]).all()
    np.testing.assert_equal(volume.affine, affine)
    assert (tmp_path / "results/figures/figure5a_responsive_channels.svg").exists()


def test_the_per_word_guide(story, run_guide, tmp_path):
    story["sentence"] = story.word.str.endswith(".").shift(fill_value=False).cumsum()
    story[["word", "sentence"]].to_csv(tmp_path / "sentences.csv", index=False)
    rng = np.random.default_rng(0)
    for reader in ("anna", "ben"):
        measures = story[["word"]].assign(
            gaze=200 + 30 * story.word.str.len() + 40 * rng.normal(size=len(story)),
            n400=story.effect + rng.normal(size=len(story)),
        )
        measures.loc[rng.choice(len(story), 30, replace=False), "gaze"] = np.nan
        measures.to_csv(tmp_path / f"reader_{reader}.csv", sep=";", decimal=",", index=False)
    found = run_guide("per-word")
    assert found[found.responsive][["participant", "channel"]].values.tolist() == [["anna", "n400"], ["ben", "n400"]]
    assert len(table(tmp_path / "results", "dropped_words")) == 0  # a gap in one measure takes no word from the other


def test_the_python_page(story, tiny, tmp_path, monkeypatch):
    write_table(material.probe_pairs(30, 0)["syntax"], tmp_path / "syntax.tsv")
    with mne.use_log_level("error"):
        evoked_raw(story.onset, story.effect, ["A", "B"]).save(tmp_path / "sub-01_raw.fif")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("python.md", "python")).replace("HuggingFaceTB/SmolLM2-135M", str(tiny)), names := {})
    assert names["channels"].query("unique")[["channel", "level", "peak_lag"]].values.tolist() == [
        ["A", "lexicon", 0.25]
    ]
    assert all(
        re.search(rf"us\.{name}\b", (ROOT / "docs/python.md").read_text())
        for name in us.__all__
        if name != "__version__"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_study_files_load_and_links_resolve(page, tmp_path):
    text, commands = page.read_text(), typer.main.get_command(app).commands
    for line in re.findall(r"^\$ (?:\S+=\S+ )?unshallow (.*)", text.replace("\\\n", ""), re.MULTILINE):
        name, *arguments = shlex.split(line, comments=True)
        assert commands[name].make_context(name, arguments).params
    for block in blocks(page, "toml"):
        (tmp_path / "study.toml").write_text(
            block if "[model]" in block else f'[model]\nname = "m"\n[layers]\na = 1\n{block}'
        )
        read_settings(tmp_path / "study.toml", problems := Problems())
        assert not problems.messages
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not anchor or re.search(
            rf"^#+ {anchor.replace('-', '[^a-z0-9]+')}[?]?$", linked.read_text(), re.MULTILINE | re.IGNORECASE
        )


def test_every_table_is_documented(finished):
    text = (ROOT / "docs/outputs.md").read_text()
    names = [path.stem for path in (finished.parent / "results/tables").iterdir() if path.stem != "channels"]
    assert [
        name
        for name in [*names, *table(finished.parent / "results", "channels").columns[3:-1]]
        if f"`{name}`" not in text
    ] == []


def public_calls():
    for name in us.__all__:
        public = getattr(us, name)
        if inspect.isfunction(public):
            yield name, public, public.__doc__
        elif inspect.isclass(public) and public is not us.UnshallowError:
            if not dataclasses.is_dataclass(public):  # fitted records, which users do not build
                yield name, public.__init__, public.__doc__
            for method, function in inspect.getmembers(public, inspect.isroutine):
                if not method.startswith("_") and getattr(function, "__module__", "").startswith("unshallow"):
                    yield f"{name}.{method}", function, function.__doc__


def test_every_public_call_documents_each_parameter_and_has_types():
    lacking = []
    for name, function, docstring in public_calls():
        entries = re.findall(
            r"^(\w+(?:, \w+)*)(?: : .*|(?=\n    \S))$", inspect.cleandoc(docstring or ""), re.MULTILINE
        )
        documented = ", ".join(entries).split(", ")
        for parameter in inspect.signature(function).parameters.values():
            is_typed = parameter.annotation not in (parameter.empty, typing.Any)
            if parameter.name != "self" and not (is_typed and parameter.name in documented):
                lacking.append(f"{name}({parameter.name})")
        if not docstring:
            lacking.append(name)
    assert lacking == []


def test_the_architecture_page_quotes_a_real_file():
    (quoted,) = blocks("architecture.md", "python")
    assert quoted in (ROOT / "src/unshallow/study/controls/random_weights.py").read_text()
