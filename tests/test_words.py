import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

import unshallow as us
from unshallow.io.matrices import read_matrix
from unshallow.io.writing import write_table
from unshallow.residuals.corpus import read_corpus
from unshallow.stimulus import measures

CLEAN = pd.DataFrame({"word": ["Act", "one,", "café"], "onset": [1.5, 2.0, 2.25], "offset": [2.0, 2.25, 3.0]})


@pytest.fixture
def read(tmp_path):
    def reading(text, name="words.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return us.read_words(tmp_path / name, **options)

    return reading


def assert_clean(words):
    assert words.word.tolist() == CLEAN.word.tolist()
    np.testing.assert_allclose(words[["onset", "offset"]], CLEAN[["onset", "offset"]])


@given(
    separator=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    header=st.sampled_from(
        [("word", "start", "end"), ("Words", "Word Onset", "Word Offset"), ("TEXT ", "Onset (s)", "offset_sec")]
    ),
    before=st.sampled_from(["", "\ufeff", "\ufeffWord timings, story 1\n\n", "sep=;\n"]),
    blank=st.booleans(),
    quoting=st.integers(0, 1),
    index=st.booleans(),
)
def test_tables_as_people_save_them(read, separator, decimal, ending, header, before, blank, quoting, index):
    text = CLEAN.set_axis(header, axis=1).to_csv(
        sep=separator, decimal=decimal, quoting=quoting, index=index, lineterminator="\n"
    )
    assert_clean(read((before + text.replace("\n", f"\n{separator * 2}\n\n" if blank else "\n")).replace("\n", ending)))


@pytest.mark.parametrize("separator", ",\t;")
def test_awkward_words_are_read_as_typed(read, separator):
    words = ["null", "None", '"', "NA", "nan", "007", '"Hello', 'there"', "1e5", "TRUE", "=1+1", "word"]
    assert (
        read(
            f"word{separator}onset\n" + "".join(f"{word}{separator}{at}\n" for at, word in enumerate(words))
        ).word.tolist()
        == words
    )


def test_backward_equal_and_missing_onsets_keep_text_order(read):
    words = read("word,onset,offset\na,2,3\nb,1.5,2\nc,1.5,2\n1999,,\nd,n/a,n/a\ne,4,5\n")
    assert words.word.tolist() == ["a", "b", "c", "1999", "d", "e"]
    np.testing.assert_equal(words.onset.to_numpy(), [2, 1.5, 1.5, np.nan, np.nan, 4])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "onset\tduration\ttrial_type\tvalue\n0\t9\tsound\ta.wav\n1.5\t.5\tword\tAct\n1.5\t.1\tphoneme\tae\n"
            "2\t.25\tword\tone,\n2.25\t.75\tword\tcafé\n",
            {},
        ),
        ("onset\tduration\tword\n0\t9\tn/a\n1.5\t.5\tAct\n2\t.25\tone,\n2.25\t.75\tcafé\n", {}),
        (
            "onset\tduration\ttrial_type\n0\t0\t{'kind': 'sound'}\n"
            + "".join(
                f"{w.onset}\t{w.offset - w.onset}\t{ {'kind': 'word', 'word': w.word} }\n" for w in CLEAN.itertuples()
            ),
            {},
        ),
        (
            "Begin\tEnd\tLabel\tType\n1.5\t2\tAct\twords\n2\t2.25\tone,\twords\n2.25\t3\tcafé\twords\n"
            "1.5\t1.6\tae\tphones\n",
            {},
        ),
        ("word\tonset (ms)\tend_ms\nAct\t1500\t2000\none,\t2000\t2250\ncafé\t2250\t3000\n", {}),
        (
            "w\tt0\tt1\nAct\t1500\t2000\none,\t2000\t2250\ncafé\t2250\t3000\n",
            {"columns": {"word": "w", "onset": "t0", "offset": "t1"}, "time_unit": "ms"},
        ),
    ],
)
def test_event_tables_units_and_named_columns(read, text, options):
    assert_clean(read(text, "events.tsv", **options))


def test_whisper_and_whisperx(read):
    entries = [{"word": f" {w.word}", "start": w.onset, "end": w.offset} for w in CLEAN.itertuples()]
    assert_clean(read(json.dumps({"segments": [{"words": entries[:1]}, {"words": entries[1:]}]}), "a.json"))
    words = read(json.dumps({"word_segments": [*entries, {"word": "1999"}]}), "a.json")
    assert_clean(words[:3])
    assert np.isnan(words.onset[3])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
def test_textgrid_pauses_and_other_tiers_are_not_words(read, tmp_path, form, encoding):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("A - phones", [(1.5, 1.6, "ae")], 0, 4))
    grid.addTier(
        textgrid.IntervalTier(
            "A - words", [(0, 1, "sil"), (1, 1.5, "SP"), (1.5, 2, "Act"), (2.25, 3, "café"), (3, 4, "{LG}")], 0, 4
        )
    )
    grid.addTier(textgrid.IntervalTier("B - words", [(2, 2.25, "one,")], 0, 4))
    grid.save(str(tmp_path / "a"), form, True)
    text = (tmp_path / "a").read_text().replace("\n", "\r\n").encode(encoding)
    assert_clean(read(text, "a.TextGrid"))
    assert read(text, "a.TextGrid", tier="A - phones").word.tolist() == ["ae"]
    with pytest.raises(us.UnshallowError, match="Set `tier` to one of"):
        read(text, "a.TextGrid", tier="C")
    with pytest.raises(us.UnshallowError, match="is empty"):
        read("", "a.TextGrid")


@pytest.mark.parametrize(
    ("path", "count", "first", "onset"),
    [
        ("ds005574/stimuli/podcast_transcript.csv", 5136, "Act", 3.71),
        ("alice-fmri/DownTheRabbitHoleFinal_exp120_pad_1.TextGrid", 2127, "Alice", 20.0589),
        ("alice-fmri/annotations.tsv", 2132, "Alice", 20.1198),
        ("alignments/gentle/tests/data/expected/forced-harvard-sentences-list30.json", 86, "The", 1.03),
        ("alignments/gentle/tests/data/expected/full-harvard-sentences-list30-s01.json", 10, "the", 0.34),
        ("alignments/mfa/tests/data/textgrid/mfa_michael.TextGrid", 3, "montreal", 0.0),
        ("alignments/praatIO/examples/files/bobby_words.TextGrid", 4, "BOBBY", 0.0647),
        (
            "alignments/praatIO/examples/files/bobby_words_with_newlines_longfile_elan.TextGrid",
            4,
            '"""BOBBY""" Noun',
            0.0647,
        ),
        ("alignments/praatIO/examples/files/mary.TextGrid", 4, "mary", 0.3154),
    ],
)
def test_real_files(data, path, count, first, onset):
    words = us.read_words(data / path)
    assert (len(words), words.word[0], words.onset[0]) == (count, first, pytest.approx(onset, abs=1e-4))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("word,onset,offset\na,1000,1300\nb,1400,1800\n", "milliseconds"),
        ("word,onset\na,1\nb,soon\n", "line 3: onset 'soon' is not a number"),
        ("word;onset\na;1.5\nb;1,234\n", "line 3.*has a comma"),
        ("word,onset,offset\na,1,5,2,0\n", "line 2: 5 fields"),
        ("word,onset,offset\na,2,1\n", "line 2: 'a' ends"),
        ("word,onset\na,100\nb,100.5\nc,101\nd,1\n", "line 5: the onset steps back"),
        ("word,onset,Onset\na,1,2\n", "more than one column"),
        ("w,t0,t1\na,1,2\nb,2,3\n", "no header"),
        ("word,onset\n", "no words"),
        ("onset,duration,trial_type\n1,3,hand_cue\n", "no column 'word'"),
        ("word,onset\ncafé,1\n".encode("cp1252"), "line 2: not UTF-8"),
        ("word,onset\na,1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_mistakes_name_their_place_and_cause(read, text, message):
    with pytest.raises(us.UnshallowError, match=rf"words\.csv.*{message}"):
        read(text)


PIECES = st.lists(
    st.sampled_from(
        [
            *',;\t\n\n"{}[]: ',
            "word",
            "onset",
            "good",
            "bad",
            "text",
            "label",
            "duration",
            "trial_type",
            "1",
            "2.5",
            "-",
            "inf",
            "n/a",
            "é",
        ]
    ),
    max_size=30,
).map("".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                [
                    "words",
                    "word",
                    "segments",
                    "start",
                    "end",
                    "timestamp",
                    "good",
                    "bad",
                    "UID",
                    "sentence_good",
                    "sentence_bad",
                    "option1",
                    "answer",
                    "sentence",
                    "utterance",
                ]
            ),
            inner,
        )
    ),
).map(json.dumps)
HEADS = ["", "word,onset\n", "good;bad\n", "onset\tduration\ttrial_type\n", "1,2\n", 'File type = "ooTextFile"\n']


@pytest.mark.parametrize("reader", [us.read_words, us.read_probe_set, read_matrix, lambda path: read_corpus([path])])
@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl", ".TextGrid", ".nlp"])
@given(
    content=st.tuples(st.sampled_from(HEADS), PIECES).map("".join).map(str.encode)
    | JSON.map(str.encode)
    | st.binary(max_size=40)
)
def test_any_file_gives_a_result_or_our_error(reader, suffix, content, tmp_path):
    (path := tmp_path / f"any{suffix}").write_bytes(content)
    try:
        outcome = reader(path)
    except us.UnshallowError as error:
        assert path.name in str(error)
    else:
        assert len(getattr(outcome, "table", outcome))


def test_built_in_and_own_covariates(read):
    words = read("word;onset;offset;Surprisal\nHello;1;1,5;2\nthere.;1,5;2;\nGo;3;3,25;4\nhome.;3,5;4;6\n")
    expected = [[0.5, 0.5, 0.25, 0.5], [5 / 12, 0, 1, 0.25], [0, 1, 0, 1], [2, 4, 4, 6], [0, 1, 0, 0]]
    np.testing.assert_allclose(measures.measures(words, ["duration", "pause", "position", "surprisal"]).T, expected)
    assert measures.syllables(pd.DataFrame({"word": ["cat", "beginning,", "—"]}), "en_US").tolist() == [1, 3, 0]


def test_formulas_stay_text_in_tables(tmp_path):
    write_table(pd.DataFrame({"=name": ["=1+1", "+x", "-x", "@x", "x"], "r": [-0.5] * 5}), tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").read_text().split("\n")[:6] == [
        "'=name\tr",
        *(f"{cell}\t-0.5" for cell in ["'=1+1", "'+x", "'-x", "'@x", "x"]),
    ]


def test_a_column_called_story_excuses_a_restarting_clock_only_if_it_is_named(read):
    text = "word,onset,story\n" + "".join(f"w{n},{n / 2},{story}\n" for story in "ab" for n in range(100))
    with pytest.raises(us.UnshallowError, match=r'line 102: .* columns = {story = "story"}'):
        read(text)
    assert len(read(text, columns={"story": "story"})) == 200


@pytest.mark.parametrize("role", ["sentence", "syllables"])
def test_a_column_can_be_denied_the_role_of_its_name(read, role):
    text = f"word,{role}\nshe,1\nran,1\nhome,2\n"
    assert role in read(text, timed=False)
    assert role not in read(text, timed=False, columns={role: ""})


@pytest.mark.parametrize("missing", ["", "NA", "nan"])
def test_a_word_said_twice_without_times_is_two_words(read, missing):
    words = read(f"word,onset,pitch\nhe,0.1,1\nsaid,0.4,2\nno,{missing},3\nno,{missing},4\nagain,1.2,5\n")
    assert words.pitch.tolist() == [1, 2, 3, 4, 5]
