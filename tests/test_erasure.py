"""Erasing the lower levels' probe directions, and measuring what is left. The states here are simulated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from scipy.linalg import sqrtm

import unshallow as us
from unshallow.probing.folds import FOLDS
from unshallow.probing.held_out import split_tasks
from unshallow.probing.retention import CrossProbed, Retention, Verdict
from unshallow.residuals.erasure import fit_eraser
from unshallow.residuals.refit import refitted_embeddings

FORMAT_1 = Path(__file__).parent / "fixtures/format1"
WIDTH = 24


def text_states(rows, rng):
    """Each level holds the one below, and something of its own."""
    return (rng.normal(size=(rows, 4, WIDTH)) * np.linspace(0.5, 2, WIDTH)).cumsum(1).astype(np.float32)


def task_states(level, pairs, rng):
    """Bad sentences are moved at `level` and above, in directions that running text gives no reason to cancel."""
    labels = np.tile([True, False], pairs)
    states = text_states(2 * pairs, rng)
    states[~labels, level:] += 1.5 * np.random.default_rng(level).normal(size=(4 - level, WIDTH))
    return states, labels


@pytest.mark.parametrize("regress_on", ["previous", "all"])
def test_erasure_removes_lower_tasks_from_unseen_sentences_and_keeps_a_levels_own(regress_on, device):
    rng = np.random.default_rng(0)
    corpus = text_states(3000, rng)
    fitter = us.Disentangler(regress_on=regress_on, device=device)
    plain = fitter.fit(corpus)
    erased = fitter.fit(corpus, erase={plain.levels[level]: [task_states(level, 2000, rng)] for level in (1, 2, 3)})
    for level in (1, 2, 3):
        states, labels = task_states(level, 200, rng)
        before, after = (us.probe(maps.transform(states), labels, np.arange(400) // 2) for maps in (plain, erased))
        assert before[level:].min() > 0.9
        assert after[level] > 0.9
        assert (after[level + 1 :] < 0.58).all()
    assert {level: len(eraser.directions) for level, eraser in erased.erasers.items()} == {2: 1, 3: 2}
    for level, eraser in erased.erasers.items():
        old, new = plain.transform(corpus)[:, level], erased.transform(corpus)[:, level]
        assert eraser.variance_share == pytest.approx(np.square(new - old).sum() / np.square(old).sum(), rel=1e-3)


@given(st.integers(0, 1000), st.integers(1, 5))
def test_the_eraser_is_leace_as_belrose_and_others_write_it(seed, tasks):
    rng = np.random.default_rng(seed)
    covariance = np.cov(rng.normal(size=(8, 8)) @ rng.normal(size=(8, 50))) + 0.1 * np.eye(8)
    differences = rng.normal(size=(tasks, 8))
    differences = np.vstack([differences, 2 * differences[0], np.zeros(8)])  # a repeated task, and an empty one
    whiten = np.linalg.inv(sqrtm(covariance))
    whitened = whiten @ differences.T
    expected = np.eye(8) - np.linalg.inv(whiten) @ whitened @ np.linalg.pinv(whitened, 1e-9) @ whiten
    eraser = fit_eraser(torch.tensor(differences), torch.tensor(covariance), tokens=np.inf)
    assert len(eraser.directions) == tasks
    np.testing.assert_allclose(eraser.apply(np.eye(8)), expected.T, atol=1e-4)


def test_a_task_with_no_direction_erases_nothing():
    corpus = text_states(200, np.random.default_rng(0))
    maps = us.Disentangler().fit(corpus, erase={"syntax": [(corpus[[0, 0]], [1, 0])]})
    np.testing.assert_array_equal(maps.transform(corpus), us.Disentangler().fit(corpus).transform(corpus))


@pytest.mark.parametrize(
    ("erase", "message"),
    [
        (lambda task: {"sintax": [task]}, "Did you mean 'syntax'"),
        (lambda task: {"syntax": task}, "a list of .states, labels."),
        (lambda task: {"syntax": [(task[0], task[1][:-1])]}, "20 sentences, and got 19 labels"),
        (lambda task: {"syntax": [(task[0], np.ones(20))]}, "of 1 kinds"),
        (lambda task: {"syntax": [(task[0][:, :3], task[1])]}, "expected states of shape"),
        (lambda task: {"syntax": [task] * WIDTH}, "would leave nothing"),
    ],
)
def test_mistakes_in_what_to_erase_are_named(erase, message):
    rng = np.random.default_rng(0)
    with pytest.raises(us.UnshallowError, match=message):
        us.Disentangler().fit(text_states(100, rng), erase=erase(task_states(1, 10, rng)))


def test_only_maps_with_erasers_are_saved_in_a_format_that_release_0_1_refuses(tmp_path):
    rng = np.random.default_rng(0)
    corpus = text_states(200, rng)
    for expected, erase in ((1, None), (2, {"syntax": [task_states(1, 20, rng)]})):
        maps, path = us.Disentangler().fit(corpus, erase=erase), tmp_path / f"{expected}.safetensors"
        maps.save(path)
        with safe_open(path, "np") as file:
            assert json.loads(file.metadata()["unshallow"])["format"] == expected
        np.testing.assert_array_equal(us.Maps.load(path).transform(corpus), maps.transform(corpus))


def test_maps_of_format_1_give_what_they_gave():
    path = FORMAT_1 / "output/maps.safetensors"
    maps = us.Maps.load(path)
    states = (np.arange(96, dtype=np.float32) / 50).reshape(3, 4, 8)
    np.testing.assert_allclose(maps.transform(states), np.load(FORMAT_1 / "transformed.npy"), atol=1e-5)
    assert maps.to_bytes() == path.read_bytes()


@pytest.mark.parametrize("regress_on", ["previous", "all"])
@pytest.mark.parametrize("sentences", [17, 35, 60])
def test_refitting_by_kernels_equals_the_disentangler(sentences, regress_on, device):
    states = 30 + text_states(sentences, np.random.default_rng(sentences))
    training = np.arange(sentences) % FOLDS != np.arange(FOLDS)[:, None]
    for rows, found in zip(training, refitted_embeddings(states, training, regress_on, device), strict=True):
        expected = us.Disentangler(regress_on=regress_on).fit(states[rows]).transform(states)
        np.testing.assert_allclose(found, expected, atol=1e-3)


def pairs_table(groups, bad=None):
    bad = groups if bad is None else bad
    sentences = [text for group, other in zip(groups, bad, strict=True) for text in (f"good {group}", f"bad {other}")]
    labels = np.tile([True, False], len(groups))
    return pd.DataFrame({"group": np.repeat([f"g{g}" for g in groups], 2), "sentence": sentences, "label": labels})


@given(st.lists(st.tuples(st.integers(5, 60), st.booleans()), min_size=1, max_size=4), st.integers(0, 100))
def test_no_sentence_that_checks_the_maps_has_fitted_them(tasks, seed):
    rng = np.random.default_rng(seed)
    tables = [pairs_table(rng.choice(80, size, False), rng.choice(200, size, False)) for size, _ in tasks]
    splits = split_tasks(tables, [erased for _, erased in tasks], seed)
    fitted = {text for table, split in zip(tables, splits, strict=True) for text in table.sentence[split.fitting]}
    for table, split, (size, erased) in zip(tables, splits, tasks, strict=True):
        assert not fitted & set(table.sentence[split.checking])
        assert table.group[split.checking].nunique() >= max(FOLDS, size / 4)
        assert not set(table.group[split.checking]) & set(table.group[~split.checking])
        assert erased or not split.fitting.any()


def test_a_quarter_is_kept_back_from_both_classes_and_a_task_that_is_not_erased_is_checked_whole():
    singles = pd.DataFrame({"group": range(40), "sentence": map(str, range(40)), "label": np.arange(40) < 8})
    first, second = split_tasks([singles, pairs_table(range(30))], [True, False], seed=0)
    assert singles.label[first.checking].value_counts().to_dict() == {False: 8, True: 2}
    assert (first.fitting == ~first.checking).all()
    assert second.checking.all()


def probed(pairs, state_accuracy, embedding_accuracy):
    """Logits of one level that are right for just these shares of the pairs."""
    table = pairs_table(range(pairs))
    sign = np.where(table.label, 1.0, -1.0)[:, None]
    place = np.repeat(np.arange(pairs), 2)[:, None] / pairs
    return CrossProbed(table, *(np.where(place < share, sign, -sign) for share in (state_accuracy, embedding_accuracy)))


@pytest.mark.parametrize(
    ("task", "share", "lower", "own"),
    [
        ((2000, 0.9, 0.52), 0.05, Verdict.SEPARATED, Verdict.LOST),
        ((2000, 0.9, 0.8), 0.75, Verdict.NOT_SEPARATED, Verdict.KEPT),
        ((50, 0.9, 0.52), 0.05, Verdict.UNCERTAIN, Verdict.LOST),
        ((2000, 0.51, 0.5), np.nan, Verdict.UNREADABLE, Verdict.UNREADABLE),
    ],
)
def test_verdicts(task, share, lower, own):
    retention = Retention.of([probed(*task)])
    np.testing.assert_allclose(retention.share_left(0).value, share)
    assert (retention.verdict(0, own_task=False), retention.verdict(0, own_task=True)) == (lower, own)


def test_tasks_with_the_same_groups_are_not_counted_as_independent():
    task = probed(200, 0.9, 0.7)
    once, repeated = (Retention.of([task] * copies).share_left(0) for copies in (1, 4))
    assert repeated.high - repeated.low == pytest.approx(once.high - once.low)
