"""A study's maps, their cross-probing, and what the report concludes from it."""

import numpy as np
import pandas as pd
import pytest
from builders import MODEL_PART, table, write_texts
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_probing import scikit_learn

import unshallow as us
from unshallow.demo import material
from unshallow.io.writing import write_table
from unshallow.probing.folds import probe_folds
from unshallow.probing.held_out import split_tasks
from unshallow.report import model_sentences
from unshallow.report.facts import Facts
from unshallow.settings.study import Settings

LAYERS = {"lexicon": 0, "syntax": 1, "meaning": 2, "reasoning": 3}
PROBED = list(LAYERS)[1:]


@pytest.fixture(scope="module")
def run_study(tiny, tmp_path_factory):
    """Runs a study without recordings as far as its maps. All runs share one store."""
    folder = tmp_path_factory.mktemp("maps")
    write_texts(folder)
    for level, pairs in material.probe_pairs(80, 0).items():
        write_table(pairs, folder / f"{level}.tsv")

    def running(name, protocol="calibrated", probing=""):
        probes = "".join(f'{level} = "{level}.tsv"\n' for level in PROBED)
        (folder / "study.toml").write_text(
            f'output = "{name}"\nstore = "store"\nprotocol = "{protocol}"\n{MODEL_PART.format(tiny)}'
            f"tokens = 600\n[probes]\n{probes}[probing]\n{probing}"
        )
        return us.run(folder / "study.toml", until="disentangle")

    return running


def sentences_of(output, tiny):
    """Each level's table and states."""
    model = us.LanguageModel(tiny)
    tables = [us.read_probe_set(output.parent / f"{level}.tsv").table for level in PROBED]
    return tables, [np.asarray(model.sentence_states(own.sentence.tolist(), [0, 1, 2, 3])) for own in tables]


def test_the_saved_maps_erase_the_fitting_sentences_and_are_probed_on_the_others(run_study, tiny):
    output = run_study("erased")
    maps, found = us.Maps.load(output / "maps.safetensors"), table(output, "cross_probing")
    assert table(output, "maps").erased_directions.tolist() == [0, 1, 2]
    tables, all_states = sentences_of(output, tiny)
    splits = split_tasks(tables, [True, True, False], seed=0)
    for level, (own, states, split) in enumerate(zip(tables, all_states, splits, strict=True), 1):
        embeddings, good, rows = maps.transform(states), own.label.to_numpy(), split.checking
        if level < 3:
            gap = embeddings[split.fitting & good].mean(0) - embeddings[split.fitting & ~good].mean(0)
            assert np.linalg.norm(gap[level + 1 :]) < 1e-3 * np.linalg.norm(gap[level])
        for kind, values in {"states": states, "embeddings": embeddings}.items():
            reported = found[(found.probe == PROBED[level - 1]) & (found.of == kind)]
            expected = scikit_learn(values[rows], good[rows], own.group[rows].to_numpy())
            np.testing.assert_allclose(reported.accuracy, expected, atol=1.01 / rows.sum())
            assert (reported.sentences == rows.sum()).all()
    kept = table(output, "retention")
    assert (kept.level.str[0] + kept.probe.str[0]).tolist() == ["ss", "ms", "mm", "rs", "rm", "rr"]


@pytest.mark.parametrize(("protocol", "probing"), [("paper", ""), ("calibrated", "erase = false")])
def test_without_erasure_every_sentence_is_cross_probed(protocol, probing, run_study):
    output = run_study(protocol, protocol, probing)
    assert not us.Maps.load(output / "maps.safetensors").erasers
    assert table(output, "cross_probing").sentences[0] == table(output, "saturation").sentences[0]


def test_refitted_maps_equal_a_disentangler_inside_each_fold(run_study, tiny):
    output = run_study("refitted", probing="refit_maps = true")
    (own, *_), (states, *_) = sentences_of(output, tiny)
    good = own.label.to_numpy()
    folds, right = probe_folds(good, own.group.to_numpy()), 0
    for train in folds != np.arange(5)[:, None]:
        deepest = us.Disentangler().fit(states[train]).transform(states)[:, 3]
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=5000)).fit(deepest[train], good[train])
        right += (model.predict(deepest[~train]) == good[~train]).sum()
    found = table(output, "cross_probing").set_index(["probe", "of", "level"]).accuracy
    assert found["syntax", "embeddings", "reasoning"] == pytest.approx(right / len(good), abs=0.013)


def report_on(verdicts, **probing):
    """The notices and findings, where the reasoning level has these verdicts and the meaning level is in order."""
    rows = [("syntax", "syntax", "kept"), ("meaning", "syntax", "separated"), ("meaning", "meaning", "kept")]
    rows += [("reasoning", probe, verdict) for probe, verdict in zip(PROBED, verdicts, strict=True) if verdict]
    retention = pd.DataFrame(rows, columns=["level", "probe", "verdict"])
    retention = retention.assign(state_accuracy=0.8, embedding_accuracy=0.56, share_left=0.2, low=0.1, high=0.3)
    facts, tables = Facts(Settings(probing=probing), False, layers=LAYERS), {"maps": None, "retention": retention}
    return " ".join([*model_sentences.notices(facts, tables), *model_sentences.findings(facts, tables)])


def test_a_separated_level_is_called_disentangled_with_its_figures():
    text = report_on(["separated", "separated", "kept"])
    assert "Reasoning is disentangled" in text
    assert "On the meaning task, its embedding keeps 20% (10% to 30%)" in text
    assert "ot shown" not in text
    assert "Syntax is disentangled" not in text


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        (["not separated", "separated", "kept"], "Reasoning is not separated from syntax."),
        (["separated", "uncertain", "kept"], "Reasoning is not shown to be disentangled."),
        (["separated", "unreadable", "kept"], "The meaning probe cannot be told from chance"),
        (["separated", None, "kept"], "It was never probed for meaning."),
        (["separated", "separated", None], "It has no probe of its own."),
        (["separated", "separated", "lost"], "and cannot be told from chance."),
    ],
)
def test_any_other_level_is_not(verdicts, expected):
    text = report_on(verdicts)
    assert expected in text
    assert text.startswith("Not shown to be disentangled: reasoning.")
    assert "Reasoning is disentangled" not in text


def test_neither_refitted_nor_unprobed_maps_are_called_disentangled():
    assert " is disentangled" not in report_on(["separated", "separated", "kept"], refit_maps=True)
    (finding,) = model_sentences.findings(Facts(Settings(), False, layers=LAYERS), {"maps": None})
    assert "no level is shown to be disentangled" in finding


def test_overlapping_intervals_are_named():
    saturation = pd.DataFrame({"level": PROBED, "layer": [8, 14, 19], "low": [8, 12, 15], "high": [9, 18, 19]})
    tables = {"saturation": saturation.assign(model="m", above_chance=True)}
    (finding,) = model_sentences.findings(Facts(Settings(), False), tables)
    assert finding.count("overlap") == 1
    assert "The intervals of meaning and reasoning overlap" in finding
