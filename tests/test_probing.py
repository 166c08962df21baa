import numpy as np
import pandas as pd
import pytest
from builders import command, save_model, table
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import unshallow as us
from unshallow.analysis.family import family_tables
from unshallow.demo import material
from unshallow.engine.executor import Executor
from unshallow.engine.tasks import Machine
from unshallow.io.writing import write_table
from unshallow.probing.comps import read_level_set
from unshallow.probing.folds import probe_folds
from unshallow.probing.probes import layer_logits
from unshallow.probing.published import published_layer
from unshallow.probing.saturation import Curve, hierarchy_faults, pair_accuracy
from unshallow.settings.model import Probing
from unshallow.study.probe_stage import plan_probes


def scikit_learn(states, labels, groups, penalty=1.0):
    model = make_pipeline(StandardScaler(), LogisticRegression(C=1 / penalty, max_iter=5000, tol=1e-6))
    folds = PredefinedSplit(probe_folds(labels, groups))
    return [
        cross_val_score(model, states[:, layer].astype(float), labels, cv=folds).mean()
        for layer in range(states.shape[1])
    ]


def pairs(count, width, strengths, seed=0):
    rng = np.random.default_rng(seed)
    labels, groups = np.tile([True, False], count), np.repeat(np.arange(count), 2)
    states = rng.normal(size=(count, len(strengths), width))[groups] + 0.5 * rng.normal(
        size=(2 * count, len(strengths), width)
    )
    states += labels[:, None, None] * np.array(strengths)[:, None] * rng.normal(size=width) / width**0.5
    return (states * rng.lognormal(0, 2, width) + 10).astype(np.float32), labels, groups


@pytest.mark.parametrize(("width", "penalty"), [(20, 1.0), (600, 1.0), (60, 100.0)])
def test_accuracy_equals_scikit_learns(width, penalty, device):
    states, labels, groups = pairs(200, width, [0, 0.7, 2, 8])
    states[:, 0] = 3.0  # a sentence's last token is always a full stop
    np.testing.assert_allclose(
        us.probe(states, labels, groups, penalty=penalty, device=device),
        scikit_learn(states, labels, groups, penalty),
        atol=0.01,
    )


def test_accuracy_equals_scikit_learns_on_real_states_and_shuffled_labels_give_chance(data):
    own = us.read_probe_set(data / "blimp/data/determiner_noun_agreement_1.jsonl").sample(300).table
    states = us.LanguageModel("HuggingFaceTB/SmolLM2-135M").sentence_states(own.sentence.tolist(), [0, 2, 5])
    labels, groups = own.label.to_numpy(), own.group.to_numpy()
    found = us.probe(states, labels, groups)
    np.testing.assert_allclose(found, scikit_learn(states, labels, groups), atol=0.01)
    assert found.max() > 0.8
    swapped = labels ^ np.repeat(np.random.default_rng(0).random(300) < 0.5, 2)
    np.testing.assert_allclose(us.probe(states, swapped, groups), 0.5, atol=0.06)


@pytest.mark.parametrize("seed", range(4))
def test_a_curve_at_chance_names_no_layer(seed):
    for strengths, expected in (([0] * 12, np.nan), ([0, 0, 1, 9, 9, 9], 3)):
        states, labels, groups = pairs(150, 15, strengths, seed)
        logits = layer_logits(
            lambda layer, states=states: states[:, layer], len(strengths), labels, probe_folds(labels, groups)
        )
        curve = Curve.of([(pd.DataFrame({"label": labels, "group": groups}), logits)])
        np.testing.assert_equal(curve.saturation(0.01).layer, expected)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30), st.floats(1e-4, 0.3))
def test_saturation_is_the_papers_formula(curve, epsilon):
    expected = min(at for at, here in enumerate(curve) if all(later - here < epsilon for later in curve[at + 1 :]))
    assert us.saturation_layer(curve, epsilon) == expected


def test_faults_of_a_hierarchy():
    assert hierarchy_faults({"a": 2, "b": 5}) == []
    assert hierarchy_faults({"a": 5, "b": 5, "c": np.nan, "d": 3}) == [
        "the c probe is at chance",
        "a and b tie at layer 5",
        "d (layer 3) saturates before b (layer 5)",
    ]


def test_a_tied_pair_counts_as_half():
    logits = np.array([[2.0], [1], [0], [0], [-1], [3], [5], [4]])
    assert pair_accuracy(logits, pd.DataFrame({"item": np.repeat(range(4), 2)})) == [0.625]


def test_the_filter_keeps_the_26_paradigms(data, tmp_path):
    blimp = us.read_probe_set(data / "blimp")
    plan = plan_probes(Executor(Machine(tmp_path)), {"syntax": ("blimp", blimp)}, Probing(sample=10), seed=3)
    reference = pd.read_csv(data / "blimp_bag_of_words.tsv", sep="\t")
    assert {task.name for task in plan.tasks} == set(reference.paradigm[reference.accuracy_pairs_together <= 0.6])
    assert (len(plan.tasks), blimp.identical_pairs) == (26, 7)


def test_family_tables_leave_out_probes_at_chance_and_label_the_papers_layers():
    rows = [
        ("Qwen/Qwen2.5-14B", "r", 28, 0.7),
        ("Qwen/Qwen2.5-14B", "w", 25, 0.6),
        ("m", "r", 4, 0.8),
        ("m", "w", np.nan, 0.5),
    ]
    saturation = pd.DataFrame(rows, columns=["model", "level", "layer", "best_accuracy"])
    saturation["layer_in_paper"] = [
        published_layer(m, {"r": "comps-wugs-dist", "w": "winogrande"}[level]) for m, level, *_ in rows
    ]
    tables = family_tables(saturation, ["r", "w"])
    assert tables["reasoning_differences"].iloc[0].tolist() == ["r", "w", 1, 3]
    assert tables["table2_reasoning_layers"].iloc[0][["r (the paper's)", "w (the paper's)"]].tolist() == [30, 29]
    assert tables["table3_reasoning_accuracy"].average.tolist() == pytest.approx([0.65, 0.65])


def test_the_command_probes_a_family_on_own_levels(tiny, tmp_path):
    for level, own in material.probe_pairs(60, 0).items():
        write_table(own, tmp_path / f"{level}.tsv")
    other = save_model(tmp_path / "other", "qwen3", num_hidden_layers=2)
    done = command(
        "probe",
        tiny,
        other,
        "--set",
        "agreement=syntax.tsv",
        "--set",
        "reasoning.tsv",
        "--sample",
        "50",
        "--out",
        "out",
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert table(tmp_path / "out", "probe_curves").groupby("model", sort=False).size().tolist() == [2 * 5, 2 * 3]
    assert table(tmp_path / "out", "table1_saturation_layers").columns.tolist() == ["model", "agreement", "reasoning"]
    assert table(tmp_path / "out", "saturation").query("level == 'reasoning'").layer.isna().all()
    assert (tmp_path / "out/figures/figure1c_probes.pdf").read_bytes().startswith(b"%PDF")


def test_the_nonce_set_is_balanced_and_follows_from_its_premises(data):
    base = pd.read_json(data / "comps/comps_base.jsonl", lines=True)
    true_of = set(base.prefix_acceptable + " " + base.property_phrase)
    own = read_level_set("comps-nonce", [data / "comps/comps_base.jsonl"], keep_full_stop=True).table
    assert own["item"].nunique() == 852
    assert own.groupby("group").size().eq(4).all()
    parts = own.sentence.str.extract(r"A (\w+) is (.*)\. A (\w+) is (.*)\. Therefore, a (\w+) (.*)")
    subject_is_first = parts[4] == parts[0]
    concept = parts[1].where(subject_is_first, parts[3])
    assert ((concept + " " + parts[5]).isin(true_of) == own.label).all()
    assert own.label.groupby([parts[4], subject_is_first]).mean().tolist() == [0.5] * 4


def test_only_comps_loses_its_final_full_stop(data):
    comps, blimp = data / "comps/comps_base.jsonl", data / "blimp/data/adjunct_island.jsonl"
    assert read_level_set("my copy", [comps], keep_full_stop=False).table.sentence[0] == "a sock absorbs sweat"
    assert read_level_set("comps-base", [comps], keep_full_stop=True).table.sentence[0] == "a sock absorbs sweat."
    assert read_level_set("comps-nonce", [comps], keep_full_stop=False).table.sentence[0].endswith("absorbs sweat")
    assert read_level_set("blimp", [blimp], keep_full_stop=False).table.equals(us.read_probe_set(blimp).table)
