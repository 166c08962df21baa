import numpy as np
import pandas as pd
import pytest
import xarray as xr
from builders import table
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from unshallow.analysis.bootstrap import resampled_sums
from unshallow.analysis.channels import dominant_levels
from unshallow.analysis.latency import half_area_latency, held_out_curves, peak_latency

LAGS = np.arange(-64, 64) / 32


@given(st.floats(-1.5, 1.5), st.floats(0.06, 0.2))
def test_latencies_find_a_bump_between_lags(centre, width):
    curve = np.exp(-0.5 * ((LAGS - centre) / width) ** 2)
    assert peak_latency(curve, LAGS) == pytest.approx(centre, abs=0.004)
    assert half_area_latency(curve, LAGS) == pytest.approx(centre, abs=0.004)


def test_the_bootstrap_has_the_variance_of_people_plus_channels():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(8, 1)) + 30 * rng.normal(size=(8, 5000))
    sums = resampled_sums(values.ravel(), np.repeat(range(8), 5000), 0) / values.size
    assert sums[0] == pytest.approx(values.mean())
    assert sums[1:].var() == pytest.approx(values.mean(1).var() / 8 + values.var(1).mean() / values.size, rel=0.12)


def test_held_out_curves_are_not_inflated_by_selection():
    import unshallow as us

    rng = np.random.default_rng(0)
    result = us.encode({"a": rng.normal(size=(300, 10))}, rng.normal(size=(300, 2000)), surrogates=0)
    assert result.r[0, :, 0].quantile(0.9) > 0.05
    assert abs(held_out_curves(result, np.zeros(2000), 0).draws[0, 0, 0]) < 0.02


def test_a_dominant_level_is_a_tie_unless_the_folds_agree():
    steady = np.array([0.30, 0.31, 0.29, 0.32, 0.28])
    fold_r = np.array(
        [[steady, steady, steady], [steady - [0.1, 0.12, 0.09, 0.1, 0.11], steady - [-0.1, 0.1, -0.05, 0.1, 0], steady]]
    )[..., None]
    result = xr.Dataset(
        {
            "fold_r": (("level", "channel", "fold", "lag"), fold_r),
            "r": (("level", "channel", "lag"), fold_r.mean(2)),
            "z_score": (("level", "channel"), [[6, 6, 1], [5, 5, 1]]),
            "responsive": (("level", "channel"), [[True, True, False]] * 2),
        },
        {"level": ["a", "b"], "participant": ("channel", ["p"] * 3), "name": ("channel", list("xyz"))},
    )
    assert dominant_levels(result).dominant.tolist() == ["a", "tie"]


def test_the_papers_tables_follow_from_the_channel_table(finished):
    output = finished.parent / "results"
    channels = table(output, "channels")
    responsive = {level: own[own.responsive] for level, own in channels.groupby("level")}
    for row in table(output, "adjacent_levels").itertuples():
        expected = stats.ttest_ind(responsive[row.level].peak_r, responsive[row.versus].peak_r, equal_var=False)
        assert row.p == pytest.approx(expected.pvalue, rel=1e-3)
    for row in table(output, "overlap").itertuples():
        assert row.channels == len(
            pd.merge(responsive[row.level], responsive[row.other], on=["participant", "channel"])
        )
    for row in table(output, "lateralisation").itertuples():
        assert row.left_share == pytest.approx((responsive[row.level].x < 0).sum() / (channels.x < 0).sum() * 5)
    courses, result = (
        table(output, "time_courses").query("level == 'syntax'"),
        xr.load_dataset(output / "encoding.nc").sel(level="syntax"),
    )
    top = result.r.values[np.argsort(-result.z_score.values)[:2]]
    np.testing.assert_allclose(
        courses.q, stats.false_discovery_control(stats.ttest_1samp(top, 0, alternative="greater").pvalue), rtol=1e-3
    )


def test_a_control_counts_the_same_people_as_the_real_result_and_not_their_mean():
    import unshallow as us

    rng = np.random.default_rng(0)
    control = us.encode({"a": rng.normal(size=(300, 3))}, rng.normal(size=(300, 3)), surrogates=19)
    control = control.assign_coords(participant=("channel", ["1", "2", "mean"]))
    real = control.assign_coords(is_mean=("channel", [False, False, True]))
    counts = us.Results(real, controls={"shifted_text": control}).tables["controls"]
    assert counts[["channels", "people"]].values.tolist() == [[2, 2], [2, 2]]
