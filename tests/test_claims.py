"""What may be said of a result: latencies, shares, controls, and findings across people."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import zscore

import unshallow as us
from unshallow.analysis.bootstrap import interval, resampled_sums
from unshallow.analysis.channels import ANATOMY
from unshallow.analysis.summary import brain_tables, shallow_share
from unshallow.report.brain_sentences import findings

LAGS = np.arange(16) / 16
TIMING = {"onsets": 1.1 * np.arange(400), "lags": LAGS, "surrogates": 199}


def effect(features, rng, peak=None):
    gains = zscore(features @ rng.normal(size=features.shape[1]))
    return gains if peak is None else gains[:, None] * np.exp(-0.5 * ((LAGS - peak) / 0.08) ** 2)


def said(tables):
    return " ".join(findings(SimpleNamespace(), tables))


def anatomy_of(result, **columns):
    count = result.sizes["channel"]
    return pd.DataFrame(dict.fromkeys(ANATOMY, "") | dict.fromkeys("xyz", np.nan) | columns, range(count))


def test_a_rare_level_is_timed_by_its_own_channels():
    rng = np.random.default_rng(0)
    early = rng.normal(size=(400, 6))
    features = {"early": early, "late": early + rng.normal(size=(400, 6)), "absent": rng.normal(size=(400, 6))}
    responses = rng.normal(size=(400, 100, 16))
    for channel in range(30):
        responses[:, channel] += 1.5 * effect(early, rng, 0.125)
    for channel in range(30, 33):
        responses[:, channel] += effect(features["late"], rng, 0.625)
    peaks = us.latencies(us.encode(features, responses, **TIMING)).query("measure == 'peak' and minus == ''")
    np.testing.assert_allclose(peaks.estimate, [0.125, 0.625, np.nan], atol=0.02)
    assert peaks.channels.tolist() == [30, 3, 0]

    # The first person has three channels of the late level, and the second has none.
    two = us.encode(features, responses[:, 30:36], **TIMING).assign_coords(participant=("channel", list("111222")))
    tables = us.Results(two).tables
    assert tables["latencies"].low.isna().all()
    assert "too little data for an interval" in said(tables)


def test_one_persons_intervals_cover_the_truth_however_correlated_the_channels():
    rng = np.random.default_rng(0)
    curve, covered = 0.3 * np.exp(-0.5 * ((LAGS - 0.4) / 0.1) ** 2), []
    for seed in range(60):
        fold_r = curve + rng.normal(0, 0.05, (1, 1, 5, 16)) + rng.normal(0, 0.01, (1, 20, 5, 16))
        axes = ("level", "channel", "fold")
        variables = {"fold_r": ((*axes, "lag"), fold_r), "chosen": (axes, np.ones((1, 20, 5), bool))}
        result = xr.Dataset(variables, {"level": ["a"], "lag": LAGS})
        times = us.latencies(result, seed=seed)
        covered.append((times.low <= 0.4) & (times.high >= 0.4) & (times.high - times.low < 0.3))
    assert np.mean(covered) >= 0.9

    result["chosen"][..., 0] = False
    times = us.latencies(result)
    assert times.estimate.notna().all()
    assert times.low.isna().all()


def test_copies_of_one_persons_channel_are_no_evidence_of_a_mean_gain():
    rng = np.random.default_rng(0)
    features = {level: rng.normal(size=(300, 4)) for level in "ab"}
    responses = rng.normal(size=(300, 1)) + 0.1 * rng.normal(size=(300, 30))
    levels = us.Results(us.encode(features, responses, surrogates=19)).tables["levels"]
    assert levels.gain.notna().all()
    assert levels.filter(regex="_low|_high").isna().all(axis=None)


def test_intervals_from_three_people_cover_the_mean():
    rng = np.random.default_rng(0)
    found = [interval(resampled_sums(rng.normal(size=3), np.arange(3), seed) / 3, 3) for seed in range(300)]
    assert np.mean([each.low <= 0 <= each.high for each in found]) >= 0.92


@pytest.mark.parametrize(
    ("people", "shallow", "full", "share", "has_interval"),
    [
        ("pqr", [0.04, 0.06, 0.05], [0.1, 0.1, 0.1], 0.5, True),
        ("ppp", [0.04, 0.06, 0.05], [0.1, 0.1, 0.1], 0.5, False),
        ("p", [0.05], [0.1], 0.5, False),
        ("pq", [0.1, 0.12], [0.06, 0.07], np.nan, False),
        ("pq", [-0.02, -0.01], [0.0001, 0.0002], np.nan, False),
        ("", [], [], np.nan, False),
    ],
)
def test_a_share_is_given_only_where_it_means_something(people, shallow, full, share, has_interval):
    count = len(full) + 1
    result = xr.Dataset(
        {
            "shallow_r2": ("channel", [*shallow, 9.0]),
            "full_r2": ("channel", [*full, 9.0]),
            "responsive": (("level", "channel"), [np.arange(count) < len(full)] * 3),
        },
        {"level": ["a", "b", "full"], "participant": ("channel", [*people, "p"])},
    )
    row = shallow_share(result, 0).iloc[0]
    assert row.estimate == pytest.approx(share, nan_ok=True)
    assert pd.notna(row.low) == has_interval


def test_the_full_embedding_may_come_first_or_alone():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 300, 3))
    full, responses = {"full": np.hstack([a, b])}, rng.normal(size=(300, 2)) + a[:, :1]
    first = us.Results(us.encode(full | {"a": a, "b": b}, responses, surrogates=39))
    assert first.tables["shallow_share"].levels.item() == "a and b"
    assert us.Results(us.encode(full, responses, surrogates=39)).summary().Verdict.item() == "Predicts"


def test_different_measures_are_counted_but_never_averaged():
    rng = np.random.default_rng(0)
    features = {level: rng.normal(size=(400, 4)) for level in "ab"}
    features["full"] = np.hstack([*features.values(), rng.normal(size=(400, 4))])
    values = rng.normal(size=(400, 2)) + np.outer(effect(features["a"], rng), [1, 0])
    responses = xr.DataArray(values, {"channel": ["N400", "gaze"]}, ("event", "channel"))
    result = us.Results(us.encode(features, responses, surrogates=199)).dataset
    tables = brain_tables(result, anatomy_of(result, type="measure"), {}, 0)
    assert tables["levels"][["mean_peak_r", "gain", "gain_low", "responsive_share"]].isna().all(axis=None)
    assert tables["measures"].query("unique > 0")[["measure", "level"]].values.tolist() == [["N400", "a"]]
    assert tables["shallow_share"].measure.tolist() == ["N400", "gaze"]
    assert "A explains variance of its own, beyond the other levels, in 1 of 2 channels" in said(tables)
    assert "(N400)" in said(tables)


def test_a_finding_answers_to_its_controls():
    rng = np.random.default_rng(0)
    features = {level: rng.normal(size=(600, 6)) for level in "abc"}
    responses = rng.normal(size=(600, 12))
    for channel in range(12):
        responses[:, channel] += 0.7 * effect(features["abc"[channel % 3]], rng)
    # The control knows all that "a" does, and nothing of "b". It leaves "c" alone.
    control = features | {"a": features["a"] + 0.05 * rng.normal(size=(600, 6)), "b": rng.normal(size=(600, 6))}
    real, other = (us.encode(own, responses, surrogates=199) for own in (features, control))
    tables = us.Results(real, controls={"random_weights": other}).tables
    p = tables["controls"].query("control != 'real'").real_lead_p.to_numpy()
    assert p[0] > 0.05 > p[1]
    assert np.isnan(p[2])
    text = said(tables)
    assert "A adds to the other levels in 4 of 12 channels, but is not shown to do better" in text
    assert "A explains activity" not in text
    assert "It does better than the control “random weights”" in text


@pytest.fixture(scope="module")
def group():
    """Twelve people with six sensors in a row. Eight have a faint effect on two, and one a strong one on the last."""
    rng = np.random.default_rng(0)
    features = {level: rng.normal(size=(400, 6)) for level in "ab"}
    person, sensor = np.divmod(np.arange(72), 6)
    responses = rng.normal(size=(400, 72, 16))
    for channel in np.flatnonzero((person < 8) & (sensor < 2)):
        responses[:, channel] += 0.11 * effect(features["a"], rng, 0.5)
    responses[:, 5] += 2 * effect(features["b"], rng, 0.5)
    return us.encode(features, responses, **TIMING), person, sensor


def test_people_together_show_what_few_show_alone(group):
    result, person, sensor = group
    table = us.across_people(result, person, sensor, np.column_stack([sensor, 0 * sensor, 0 * sensor]))
    found = table.query("test == 'unique' and p_fwer <= 0.05")
    assert found[["level", "place"]].values.tolist() == [["a", 0], ["a", 1]]
    assert found.cluster.nunique() == 1
    assert ((found.start <= 0.5) & (found.stop >= 0.5)).all()
    assert result.unique.sel(level="a").sum() <= 3
    assert result.unique.sel(level="b")[5]


def test_the_participants_mean_is_no_further_person(group):
    result, person, sensor = group
    result = result.assign_coords(participant=("channel", person), name=("channel", sensor))
    with_mean, without = result.assign_coords(is_mean=("channel", person == 0)), result.isel(channel=person > 0)
    pd.testing.assert_frame_equal(us.across_people(with_mean), us.across_people(without))
    pd.testing.assert_frame_equal(us.latencies(with_mean), us.latencies(without))


def test_electrodes_are_tested_by_region(group):
    result, person, sensor = group
    result = result.assign_coords(participant=("channel", person.astype(str)), name=("channel", sensor.astype(str)))
    anatomy = anatomy_of(result, type="ecog", region=np.select([sensor < 2, sensor < 5], ["front", "back"], ""))
    tables = brain_tables(result, anatomy, {}, 0)
    assert set(tables["across_people"].place) == {"front", "back"}
    assert "Across people: A adds to the other levels in clusters that reach 1 of 2" in said(tables)


def test_a_response_that_everyone_shares_is_no_evidence_for_unrelated_features():
    rng = np.random.default_rng(0)
    common = rng.normal(size=(300, 1, 200))
    responses = (common + 0.5 * rng.normal(size=(300, 8, 200))).reshape(300, -1)
    result = us.encode({"a": rng.normal(size=(300, 10))}, responses, surrogates=199)
    table = us.across_people(result, *np.divmod(np.arange(1600), 200))
    assert 0.01 <= (table.p <= 0.05).mean() <= 0.09
