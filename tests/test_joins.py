"""Features, responses and covariates, joined to the words of a study."""

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unshallow as us
from unshallow.engine.digests import Digests
from unshallow.engine.tasks import Machine
from unshallow.errors import Problems
from unshallow.settings.study_file import read_settings
from unshallow.study.check import check
from unshallow.study.discovery import discover
from unshallow.study.study import read_study

RNG = np.random.default_rng(0)
TEXT = pd.DataFrame(
    {
        "item": np.arange(240) // 120 + 1,
        "sent_id": np.arange(240) // 6,
        "zone": np.arange(240) % 120 + 1,
        "word": ["".join(RNG.choice(list("abdeko"), 4)) for _ in range(240)],
    }
)
FEATURES = pd.DataFrame({"time": RNG.normal(size=240), "is_noun": RNG.random(240) < 0.4, "volume": RNG.random(240)})
TIMES = pd.DataFrame({"gaze": RNG.gamma(9, 30, 240).round(2), "total": RNG.gamma(9, 40, 240).round(2)})
few = settings(max_examples=6)


def write(folder, more="", encoding="", **tables):
    """A per-word study of `words`, `data` and the features `own`, each TEXT's unless it is given."""
    for name, table in ({"words": TEXT, "data": TIMES, "own": FEATURES} | tables).items():
        table.to_csv(folder / f"{name}.csv", index=False)
    text = '[[recordings]]\nkind = "per-word"\nwords = "words.csv"\ndata = "data.csv"\nfeatures = {own = "own.csv"}\n'
    (folder / "study.toml").write_text(f'{text}channels = ["gaze", "total"]\n{more}\n[encoding]\n{encoding}\n')
    return folder / "study.toml"


def read(path):
    problems = Problems()
    chosen = read_settings(path, problems)
    found = read_study(
        chosen, path.parent, discover(chosen, path.parent, problems, False), Digests(path.parent), problems
    )
    problems.raise_any()
    return found


def own_values(study, run=0):
    (space,) = [
        space
        for source in study.feature_sources
        for space in source.spaces(study.recordings[run])
        if space.name == "own"
    ]
    task = space.values.source
    return task.function(Machine(), **task.arguments)["values"]


def responses(study, run=0):
    return study.recordings[run].header.values[..., 0]


def shuffled(table, seed):
    return table.sample(frac=1, random_state=seed).sample(frac=1, random_state=seed, axis=1)


EXPECTED = FEATURES[["is_noun", "time", "volume"]].to_numpy(float)


@few
@given(st.integers(0, 1000), st.sampled_from(["", 'keys = ["item", "zone"]', 'order = ["item", "zone"]']))
def test_tables_with_keys_may_be_in_any_order_and_every_row_is_counted(tmp_path, seed, setting):
    stray = pd.DataFrame({"item": [9], "sent_id": 99, "zone": 1, "word": "stray", "gaze": 1.5, "total": 2.5})
    tables = {
        "own": shuffled(TEXT.join(FEATURES), seed),
        "data": shuffled(pd.concat([TEXT.join(TIMES), stray]), seed + 1),
    }
    if "order" in setting:
        tables["words"] = shuffled(TEXT, seed + 2)
    study = read(write(tmp_path, setting, **tables))
    np.testing.assert_allclose(own_values(study)[:, [0, -2, -1]], EXPECTED)
    np.testing.assert_allclose(responses(study), TIMES)
    assert sorted((account.rows, account.rows_used) for account in study.accounts()) == [
        (240, 240),
        (240, 240),
        (241, 240),
    ]


@pytest.mark.parametrize("name", ["word", "Wort"])
@pytest.mark.parametrize("table", ["own", "data"])
def test_without_keys_the_words_are_checked(tmp_path, table, name):
    values = {"own": FEATURES, "data": TIMES}[table].assign(**{name: TEXT.word.str.upper() + "\u0301."})
    np.testing.assert_allclose(own_values(read(write(tmp_path, **{table: values}))), EXPECTED)
    with pytest.raises(us.UnshallowError, match=rf"{table}\.csv, line 2: the word is .* keys = "):
        read(write(tmp_path, **{table: values[::-1]}))


def test_without_keys_or_words_shared_labels_are_checked(tmp_path):
    data = TIMES.assign(sent_id=TEXT.sent_id + 1)
    np.testing.assert_allclose(responses(read(write(tmp_path, data=data))), TIMES)
    with pytest.raises(us.UnshallowError, match="sent_id is not that of the word"):
        read(write(tmp_path, data=data.sample(frac=1, random_state=0)))


def test_bare_rows_beside_sorted_words_have_two_readings(tmp_path):
    tables = {"words": TEXT[::-1], "data": TEXT.join(TIMES)}
    with pytest.raises(us.UnshallowError, match=r"own\.csv names no words.*keys = \[\]"):
        read(write(tmp_path, 'order = ["item", "zone"]', **tables))
    np.testing.assert_allclose(
        own_values(read(write(tmp_path, 'order = ["item", "zone"]\nkeys = []', **tables))), EXPECTED
    )


def test_features_may_have_a_row_for_each_row_of_the_words_file(tmp_path):
    study = read(write(tmp_path, "rows = {item = 2}"))
    np.testing.assert_allclose(own_values(study), EXPECTED[120:])
    np.testing.assert_allclose(responses(study), TIMES[120:])


def test_two_stories_columns_are_matched_by_name(tmp_path):
    def two(columns, first=FEATURES):
        path = write(tmp_path, 'participant = "a"', own=first)
        text = path.read_text().partition("[encoding]")[0]
        columns.to_csv(tmp_path / "own2.csv", index=False)
        TIMES.to_csv(tmp_path / "data2.csv", index=False)
        path.write_text(text + text.replace("own.csv", "own2.csv").replace("data.csv", "data2.csv"))
        return read(path)

    np.testing.assert_allclose(own_values(two(FEATURES.iloc[:, ::-1]), 1), EXPECTED)
    respelt = two(*(FEATURES.set_axis(["log_count", name, "volume"], axis=1) for name in ("log.freq", "log_freq")))
    np.testing.assert_allclose(own_values(respelt, 1), own_values(respelt, 0))
    with pytest.raises(us.UnshallowError, match="only one has the column pitch, volume"):
        two(FEATURES.rename(columns={"volume": "pitch"}))


@few
@given(st.integers(0, 1000))
def test_a_long_table_is_read_by_keys_as_words_and_as_responses(tmp_path, seed):
    people = {"r1": TEXT.join(TIMES), "r2": TEXT.join(TIMES + 1)[120:].drop(130)}
    long = shuffled(pd.concat(people, names=["reader"]).reset_index(0), seed)
    setting = 'order = ["zone"]\ncolumns = {participant = "reader", story = "item"}'
    study = read(write(tmp_path, setting, words=long, data=long, own=TEXT.join(FEATURES).drop(columns="sent_id")))
    assert [(run.participant, run.story.name) for run in study.recordings] == [
        ("r1", "words-1"),
        ("r1", "words-2"),
        ("r2", "words-2"),
    ]
    assert study.stories[0].words + study.stories[1].words == TEXT.word.tolist()
    np.testing.assert_allclose(
        responses(study, 2), (TIMES + 1)[120:].where(TIMES[120:].index.to_series() != 130, axis=0)
    )
    np.testing.assert_allclose(own_values(study, 2), EXPECTED[120:])
    assert [(account.rows, account.rows_used) for account in study.accounts()[:2]] == [(359, 240), (359, 359)]


def test_a_long_table_needs_its_column_of_people_and_can_be_cut_to_some(tmp_path):
    long = pd.concat({n: TEXT.join(TIMES + n) for n in (1, 2, 3)}, names=["worker"]).reset_index(0)
    with pytest.raises(us.UnshallowError, match=r"columns = {participant"):
        read(write(tmp_path, 'keys = ["item", "zone"]', data=long))
    study = read(write(tmp_path, 'participants = ["sub-02"]', data=long.rename(columns={"worker": "subject"})))
    assert [run.participant for run in study.recordings] == ["2"]
    np.testing.assert_allclose(responses(study), TIMES + 2)


def test_a_reading_time_with_a_thousands_separator_is_refused(tmp_path):
    times = TIMES.round().astype(int).astype(str)
    times.loc[5, "gaze"] = "1,234"
    with pytest.raises(us.UnshallowError, match="line 7: gaze '1,234' may hold thousands"):
        read(write(tmp_path, data=times))


def test_a_feature_may_be_missing_only_where_there_is_no_response(tmp_path):
    own, data = FEATURES.astype(float), TEXT.join(TIMES)
    own.loc[4, "time"] = np.nan
    with pytest.raises(us.UnshallowError, match=r"own\.csv: word 5 .* has a response"):
        read(write(tmp_path, own=own))
    assert np.isfinite(own_values(read(write(tmp_path, own=own, data=data.drop(4))))).all()


def test_a_tables_own_duration_is_the_covariate_and_none_is_refused(tmp_path):
    durations = RNG.uniform(0.1, 0.5, 240).round(3)
    study = read(write(tmp_path, encoding='covariates = ["duration"]', words=TEXT.assign(duration=durations)))
    spaces = {space.name: space for source in study.feature_sources for space in source.spaces(study.recordings[0])}
    np.testing.assert_allclose(spaces["duration"].values[:, 0], durations)
    with pytest.raises(us.UnshallowError, match="'duration' needs a column"):
        read(write(tmp_path, encoding='covariates = ["duration"]'))


def test_check_shows_what_it_understood(tmp_path):
    words = TEXT.assign(frequency=np.where(TEXT.index % 80 == 3, np.nan, RNG.random(240)))
    words = pd.concat([words, pd.DataFrame({"word": ["</s>"]})])
    data = TIMES.assign(gaze=TIMES.gaze.where(TIMES.index % 8 > 0))
    shown = "\n".join(check(write(tmp_path, encoding='covariates = ["frequency"]', words=words, data=data)))
    for line in (
        f"240 words in 40 sentences\n  begins: {' '.join(TEXT.word[:4])}\n  ends: {' '.join(TEXT.word[-4:])}",
        "with words.csv, own.csv",
        "without a response: 30 words of gaze",
        "words.csv: 240 of 241 rows used\n    rows left out: 1, a mark such as </s> (line 242)",
        "filled in: 3, missing values of frequency",
        "features: is_noun, time, volume",
    ):
        assert line in shown


def test_too_few_surrogates_are_refused(tmp_path):
    with pytest.raises(us.UnshallowError, match=r"nothing could be significant.*At least 19"):
        check(write(tmp_path, encoding="surrogates = 18"))


def test_each_timed_run_takes_its_story_from_a_column(tmp_path):
    words = TEXT.assign(onset=TEXT.zone * 2.0)
    words.to_csv(tmp_path / "words.csv", index=False)
    np.save(tmp_path / "own.npy", EXPECTED)
    for run in ("01", "02"):
        np.save(tmp_path / f"sub-1_run-{run}_bold.npy", RNG.normal(size=(130, 2)))
    text = (
        '[[recordings]]\nwords = "words.csv"\ndata = "sub-*.npy"\nrepetition_time = 2\nfeatures = {own = "own.npy"}\n'
    )
    (tmp_path / "study.toml").write_text(text + 'columns = {story = "item"}')
    study = read(tmp_path / "study.toml")
    assert study.recordings[1].story.words == TEXT.word[120:].tolist()
    np.testing.assert_allclose(own_values(study, 1), EXPECTED[120:])
    (tmp_path / "sub-1_run-02_bold.npy").rename(tmp_path / "sub-1_run-03_bold.npy")
    with pytest.raises(us.UnshallowError, match="neither the task nor the run"):
        read(tmp_path / "study.toml")


def test_check_refuses_what_a_run_would(tmp_path):
    with pytest.raises(us.UnshallowError, match="every one is flat"):
        check(write(tmp_path, data=TIMES * 0 + 1.5))
    with pytest.raises(us.UnshallowError, match="the same for every word"):
        check(write(tmp_path, own=FEATURES.assign(time=1.5)[["time"]]))
    apart = pd.concat({1: TEXT.join(TIMES)[:120], 2: TEXT.join(TIMES)[120:]}, names=["subject"]).reset_index(0)
    with pytest.raises(us.UnshallowError, match="average needs two usable"):
        check(write(tmp_path, 'columns = {story = "item"}', "average = true", data=apart))
    (tmp_path / "results").mkdir()
    (tmp_path / "results/report.html").write_text("mine")
    with pytest.raises(us.UnshallowError, match=r"report\.html"):
        check(write(tmp_path))


def test_epochs_are_checked_against_the_words_in_their_metadata(tmp_path):
    def study_of(words):
        info = mne.create_info(["gaze", "total"], 10, "eeg")
        values = TIMES.to_numpy()[..., None] * [1, 2]
        epochs = mne.EpochsArray(values, info, metadata=pd.DataFrame({"word": words}), verbose="error")
        epochs.drop([3], verbose="error").save(tmp_path / "a-epo.fif", overwrite=True, verbose="error")
        path = write(tmp_path)
        path.write_text(path.read_text().replace("data.csv", "a-epo.fif"))
        return read(path)

    (run,) = study_of(TEXT.word).recordings
    task = run.signal_task(Digests(tmp_path))
    signal = task.function(Machine(), **task.arguments)["signal"]
    np.testing.assert_allclose(signal[:, run.events, 0].T, TIMES.drop(3), rtol=1e-6)
    with pytest.raises(us.UnshallowError, match="epoch 1: the word is"):
        study_of(TEXT.word.to_numpy()[::-1])


def test_a_study_names_a_probe_sets_columns(tiny, tmp_path):
    def study_of(count):
        pd.DataFrame({"a": TEXT.word[:count] + " is.", "b": TEXT.word[:count] + " are."}).to_csv(tmp_path / "p.csv")
        (tmp_path / "c.txt").write_text(" ".join(TEXT.word))
        text = f'[model]\nname = "{tiny}"\n[corpus]\npath = "c.txt"\n[probes]\nsyntax = "p.csv"\n'
        (tmp_path / "study.toml").write_text(text + '[probing]\ncolumns.syntax = {good = "a", bad = "b"}')
        return tmp_path / "study.toml"

    assert "Probe set for syntax: p.csv, 20 sentences in 1 task(s)" in check(study_of(10))
    with pytest.raises(us.UnshallowError, match="at least 5 pairs"):
        check(study_of(4))


def test_epochs_in_memory_are_checked_against_their_metadata_too():
    def epochs_of(words):
        info, values = mne.create_info(["gaze", "total"], 10, "eeg"), TIMES.to_numpy()[..., None] * [1, 2]
        epochs = mne.EpochsArray(values, info, metadata=pd.DataFrame({"Word": words}), verbose="error")
        return epochs.drop([3], verbose="error")

    assert 3 not in us.word_epochs(epochs_of(TEXT.word.str.upper()), TEXT).event
    with pytest.raises(us.UnshallowError, match="where row 0 of the words has"):
        us.word_epochs(epochs_of(TEXT.word.to_numpy()[::-1]), TEXT)
