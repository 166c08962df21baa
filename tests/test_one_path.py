"""`encode` and a study are one computation, and `encode` reads an array's labels. All data are simulated."""

import kinds
import mne
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from builders import evoked_raw

import unshallow as us
from unshallow.demo import material


def labelled_runs(kind, folder):
    words, runs = us.read_words(folder / "words.csv", timed=kind != "per-word"), []
    for path in sorted(folder.glob("sub-1_*")):
        if kind == "epochs":
            raw = mne.io.read_raw(path, verbose="error")
            runs.append(us.word_epochs(raw, words, window=kinds.WINDOW, rate=kinds.RATE, offset=kinds.OFFSET))
        elif kind == "fmri":
            timing = {"repetition_time": kinds.REPETITION_TIME, "first_volume": -kinds.OFFSET}
            runs.append(us.story_volumes(np.load(path), words, channels=list("ABC"), **timing))
        else:
            runs.append(us.word_responses(pd.DataFrame(np.load(path), columns=list("ABC")), words))
    return runs


@pytest.mark.parametrize("protocol", ["calibrated", "paper"])
@pytest.mark.parametrize("kind", kinds.KINDS)
def test_python_and_a_study_give_the_same_numbers(kind, protocol, kind_study):
    folder, features, results = kind_study(kind, protocol)
    responses = xr.concat(labelled_runs(kind, folder), "event")
    ours = us.encode(features, responses, covariates=["length"], surrogates=99, protocol=protocol)
    assert ours.responsive.sel(level="a", channel="A")
    for name, values in ours.items():
        exact = name.split("_")[-1] in ("p", "fwer", "fdr") or values.dtype == bool
        rounding = 1 if name.endswith("draws") else 1e-4  # the draws are whole numbers
        np.testing.assert_allclose(
            values, results.dataset[name], *((0, 0) if exact else (1e-3, rounding)), err_msg=name
        )
    table = us.Results(ours).tables["channels"]
    np.testing.assert_allclose(table.peak_lag, results.tables["channels"].peak_lag)


@pytest.fixture(scope="module")
def onsets_only():
    """Twenty channels that answer every word alike, and features that know when the neighbours come."""
    words, rng = material.story(900, 0), np.random.default_rng(0)
    raw = evoked_raw(words.onset, np.full(len(words), 8.0), ["bump"], rate=32, lag=0.2)
    signals = raw.get_data() + 2e-6 * rng.normal(size=(20, raw.n_times))
    raw = mne.io.RawArray(signals, mne.create_info(20, 32, "ecog"), verbose="error")
    intervals = np.diff(words.onset, append=words.onset.max()).clip(max=0.8)
    features = {"a": np.column_stack([intervals, intervals**2, np.roll(intervals, 1)])}
    return words, features, us.word_epochs(raw, words, window=(0.25, 0.75), rate=8)


def test_an_arrays_own_onsets_and_lags_are_used(onsets_only):
    _, features, epochs = onsets_only
    unlabelled = us.encode({"a": features["a"][epochs.event]}, epochs.values, surrogates=199)
    result = us.encode(features, epochs, surrogates=199)
    assert unlabelled.responsive.all()
    assert result.responsive.sum() <= 1
    assert set(us.channel_table(result).peak_lag) <= set(epochs.lag.values)
    without_words = us.encode({"a": features["a"][epochs.event]}, epochs.drop_vars("timeline"), surrogates=199)
    assert without_words.responsive.sum() < 10


def test_the_order_of_dimensions_and_the_form_of_features_change_nothing(onsets_only):
    words, features, epochs = onsets_only
    epochs = epochs.isel(channel=[0, 1], event=slice(3, None))
    expected = us.encode(features, epochs, surrogates=19)
    as_embeddings = xr.DataArray(
        features["a"][:, None], {"word": words.word.values, "level": ["a"]}, ["word", "level", "dim"]
    )
    for found in (
        us.encode(features, epochs.transpose("lag", "event", "channel"), surrogates=19),
        us.encode(as_embeddings.transpose("dim", ...), epochs, surrogates=19),
        us.encode({"a": features["a"][epochs.event]}, epochs, onsets=epochs.onset, lags=epochs.lag, surrogates=19),
    ):
        xr.testing.assert_allclose(found, expected, atol=1e-5)
    assert us.encode(features, epochs.isel(lag=1), surrogates=0).lag.values.tolist() == [0.375]


def test_what_cannot_be_matched_is_refused(onsets_only):
    words, features, epochs = onsets_only
    other_text = xr.DataArray(features["a"], {"word": words.word.values[::-1]}, ["word", "dim"])
    for arguments, options, message in [
        ([{"a": features["a"][5:]}, epochs], {}, "a row for each event .* or for each of the"),
        ([{"a": other_text}, epochs], {}, "word 1 is"),
        ([features, epochs.isel(event=slice(None, None, -1))], {}, "not in the words' order"),
        ([features, epochs.rename(event="trial").transpose("lag", ...)], {}, "Name them event, channel, lag"),
        ([features, epochs.values], {"covariates": ["length"]}, "know their words"),
    ]:
        with pytest.raises(us.UnshallowError, match=message):
            us.encode(*arguments, **options)


def test_results_of_encode_have_a_studys_tables(onsets_only):
    _, features, epochs = onsets_only
    flat = epochs.where(epochs.channel != "3", 0)
    results = us.Results(us.encode(features, flat, surrogates=19))
    assert results.tables["dropped_channels"][["channel", "reason"]].values.tolist() == [["3", "flat"]]
    assert results.tables["levels"].channels.tolist() == [19]
    np.testing.assert_allclose(results.tables["channels"].peak_r, results.dataset.r.max("lag")[0].dropna("channel"))
