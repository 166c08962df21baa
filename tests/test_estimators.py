"""The estimators, against scikit-learn's checks, himalaya, MNE and the formulas. All data are simulated."""

import mne
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from himalaya.kernel_ridge import WeightedKernelRidge
from himalaya.ridge import Ridge
from hypothesis import given
from hypothesis import strategies as st
from kinds import story
from mne.decoding import ReceptiveField
from scipy.signal import lfilter
from sklearn.utils.estimator_checks import check_estimator

import unshallow as us
from unshallow.recordings.haemodynamics import carry


@pytest.mark.parametrize(
    "model",
    [us.EncodingModel(), us.EncodingModel(1.0), us.ResponseFunction(0, 0, 1), us.ResponseFunction(-1, 2, 1)],
    ids=repr,
)
def test_scikit_learns_checks(model):
    ordered = {}
    if getattr(model, "tmax", 0):
        ordered = dict.fromkeys(["check_methods_sample_order_invariance", "check_methods_subset_invariance"], "lags")
    check_estimator(model, expected_failed_checks=ordered, on_skip=None)


@pytest.mark.parametrize("events", [200, 25])
def test_fixed_penalties_equal_himalaya(events):
    rng = np.random.default_rng(0)
    a, b, y = 3 + rng.normal(size=(events, 30)), rng.normal(size=(events, 7)), 5 + rng.normal(size=(events, 4))
    ours = us.EncodingModel(12.0, standardise=False).fit(a, y)
    theirs = Ridge(alpha=12.0, fit_intercept=True).fit(a, y) if events > 30 else None
    if theirs:
        np.testing.assert_allclose(ours.coef_, theirs.coef_.T, atol=1e-9)
        np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9)

    a, b, y = a - a.mean(0), b - b.mean(0), y - y.mean(0)
    other = {"a": rng.normal(size=(9, 30)), "b": rng.normal(size=(9, 7))}
    banded = WeightedKernelRidge(
        deltas=-np.log([50.0, 2.0]), kernels="precomputed", solver_params={"tol": 1e-12, "max_iter": 500}
    ).fit(np.stack([a @ a.T, b @ b.T]), y)
    expected = banded.predict(np.stack([other["a"] @ a.T, other["b"] @ b.T]))
    ours = us.EncodingModel({"b": 2.0, "a": 50.0}, standardise=False).fit({"a": a, "b": b}, y)
    np.testing.assert_allclose(ours.predict(other), expected, atol=1e-6)


@pytest.mark.parametrize("width", [20, 150])
def test_each_target_penalises_the_space_that_it_ignores(width, device):
    rng = np.random.default_rng(0)
    spaces = {"a": rng.normal(size=(400, 5)), "b": 1e4 * rng.normal(size=(400, width))}
    y = rng.normal(size=(400, 2)) + np.column_stack([spaces["a"].sum(1), spaces["b"].sum(1) / 1e4])
    train, test = ({name: values[rows] for name, values in spaces.items()} for rows in (slice(150), slice(150, None)))
    model = us.EncodingModel(device=device).fit(train, y[:150])
    assert model.penalty_[0, 1] > 100 * model.penalty_[0, 0]
    assert model.penalty_[1, 1] < model.penalty_[0, 1] / 100
    assert (model.correlation(test, y[150:]) > 0.75).all()
    finite = dict(zip(spaces, model.penalty_[1].clip(max=1e15), strict=True))
    np.testing.assert_allclose(us.EncodingModel(finite).fit(train, y[:150]).coef_[1], model.coef_[1], atol=1e-7)


def test_training_on_two_stories_predicts_a_third_and_names_its_words():
    rng, stories = np.random.default_rng(0), []
    for _ in range(3):
        words, values = story(rng, 300), rng.normal(size=(300, 4))
        bold = carry(values[:, :1], words.onset.to_numpy(), np.arange(150.0), 1.0, None)
        series = np.column_stack([rng.normal(size=150), bold[:, 0]]) + 0.3 * rng.normal(size=(150, 2))
        stories.append((words, values, us.story_volumes(series, words, repetition_time=1.0, channels=["A", "B"])))
    _, values, volumes = zip(*stories[:2], strict=True)
    model = us.EncodingModel().fit({"own": list(values)}, xr.concat(volumes, "event"))
    words, values, volumes = stories[2]
    assert model.correlation({"own": values}, volumes)[1, 0] > 0.95
    top = model.top_words({"own": values}, words.word, "B", count=1)
    assert top.row.tolist() == [values[:, 0].argmax(), values[:, 0].argmin()]
    assert top.word.tolist() == words.word[top.row].tolist()
    with pytest.raises(us.UnshallowError, match="channels are not those"):
        model.score({"own": values}, volumes.sel(channel=["B", "A"]))
    with pytest.raises(us.UnshallowError, match="got the spaces other"):
        model.predict({"other": values})


@pytest.mark.parametrize(("tmin", "tmax"), [(-0.1, 0.6), (0.1, 0.3), (-0.3, -0.1)])
def test_a_fixed_penalty_equals_mnes_receptive_field(tmin, tmax):
    rng = np.random.default_rng(0)
    stimulus, signal = 2 + lfilter([1], [1, -0.8], rng.normal(size=(900, 3)), 0), 7 + rng.normal(size=(900, 2))
    with mne.use_log_level("error"):
        theirs = ReceptiveField(tmin, tmax, 32, estimator=25.0).fit(stimulus, signal)
    ours = us.ResponseFunction(tmin, tmax, 32, penalty=25.0, standardise=False).fit(stimulus, signal)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    np.testing.assert_allclose(ours.lags_ * 32, theirs.delays_)
    np.testing.assert_allclose(ours.predict(stimulus)[30:-30], theirs.predict(stimulus)[30:-30], atol=1e-8)


def lagged(stimulus, lags):
    """(sample, feature × lag), with zeros outside the run."""
    shifted = [pd.DataFrame(stimulus).shift(lag, fill_value=0.0) for lag in lags]
    return np.stack(shifted, axis=2).reshape(len(stimulus), -1)


@given(st.integers(-9, 9), st.integers(0, 12), st.lists(st.integers(5, 300), min_size=1, max_size=3))
def test_cross_validation_over_runs_equals_the_lagged_matrix(first, more, lengths):
    rng, lags = np.random.default_rng(0), range(first, first + more + 1)
    stimuli = [rng.normal(size=(length, 2)) for length in [60, *lengths]]
    signals = [np.roll(x, first, 0) * [0.3, 2] + rng.normal(size=x.shape) for x in stimuli]
    model = us.ResponseFunction(lags[0], lags[-1], 1, standardise=False).fit(stimuli, signals)
    matrix = np.concatenate([lagged(x - np.concatenate(stimuli).mean(0), lags) for x in stimuli])
    y = np.concatenate(signals) - np.concatenate(signals).mean(0)

    def weights(rows, penalty):
        return np.linalg.solve(
            matrix[rows].T @ matrix[rows] + penalty * np.eye(matrix.shape[1]), matrix[rows].T @ y[rows]
        )

    folds = np.searchsorted(np.arange(1, 5) * len(y) // 5, np.arange(len(y)), side="right") == np.arange(5)[:, None]
    candidates = np.square(matrix).sum(0).mean() * np.logspace(-6, 3, 19)
    errors = [sum(np.square(y[t] - matrix[t] @ weights(~t, penalty)).sum(0) for t in folds) for penalty in candidates]
    np.testing.assert_allclose(model.penalty_, candidates[np.argmin(errors, axis=0)])
    for channel, penalty in enumerate(model.penalty_):
        np.testing.assert_allclose(model.coef_[channel].ravel(), weights(slice(None), penalty)[:, channel], atol=1e-8)


def test_a_long_signal_gives_its_planted_response_as_evoked(device):
    rng = np.random.default_rng(0)
    stimulus = pd.DataFrame(rng.normal(size=(20_000, 2)) * [1e-3, 1e3], columns=["envelope", "edges"])
    signal = rng.normal(size=(20_000, 64)).astype(np.float32)
    signal[8:, 1] += 1e3 * stimulus.envelope.to_numpy()[:-8]
    model = us.ResponseFunction(-0.1, 0.6, 32, device=device).fit(stimulus, signal)
    envelope, _ = model.to_evoked(mne.create_info(64, 32, "eeg"))
    assert (envelope.comment, *envelope.get_peak()) == ("envelope", "1", 0.25)
    assert envelope.data.max() == pytest.approx(1e3, rel=0.03)
    with pytest.raises(us.UnshallowError, match="64 channels at 500 Hz"):
        model.to_evoked(mne.create_info(64, 500, "eeg"))
    with pytest.raises(us.UnshallowError, match="past the limit"):
        us.ResponseFunction(-100, 600, 32).fit(stimulus, signal)
