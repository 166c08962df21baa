"""Comparing two runs. All responses are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import unshallow as us
from unshallow.analysis.paired import over_folds, over_people_and_folds


def test_a_channels_test_is_the_corrected_paired_t():
    differences = np.random.default_rng(0).normal(0.5, 1, size=(20, 5))
    t = stats.ttest_1samp(differences, 0, axis=1).statistic / 1.5
    found = over_folds(differences)
    np.testing.assert_allclose(found.p, 2 * stats.t.sf(np.abs(t), 4))
    np.testing.assert_equal((found.low > 0) | (found.high < 0), found.p < 0.05)


@pytest.mark.parametrize(("of_story", "of_people"), [(0, 0), (1, 0), (0, 1)])
def test_neither_the_storys_luck_nor_a_persons_is_a_difference(of_story, of_people):
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(300, 12, 5))
    draws += of_story * rng.normal(size=(300, 1, 5)) + of_people * rng.normal(size=(300, 12, 1))
    assert np.mean([over_people_and_folds(draw).p < 0.05 for draw in draws]) < 0.08
    assert np.mean([over_people_and_folds(draw + 3).p < 0.05 for draw in draws[:50]]) > 0.8


def test_two_models_that_find_different_channels_differ():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(1000, 4))
    responses = np.column_stack([causes + rng.normal(size=causes.shape), np.ones(1000)])
    first = us.encode({"level": causes[:, :2]}, responses, surrogates=199)
    second = us.encode({"level": causes[:, 1:]}, responses, surrogates=199)
    found = us.compare(first, second.isel(channel=[4, 3, 2, 1, 0]))
    channels = found.channels.set_index("channel")
    assert np.sign(channels.difference[channels.p_fdr < 0.05]).to_dict() == {"0": -1, "2": 1, "3": 1}
    assert found.levels.difference.item() == pytest.approx(0.707 / 4, abs=0.04)
    assert found.levels.low.item() > 0
    assert found.claims[["first", "second", "overlap", "holds_in_both"]].values.tolist() == [
        ["yes", "yes", 0.25, False]
    ]

    same = us.compare(first, first)
    assert same.claims.holds_in_both.all()
    assert (pd.concat([same.levels.p, same.channels.p]) == 1).all()
    assert "define r differently" in us.compare(first, first.assign_attrs(protocol="paper")).not_paired
