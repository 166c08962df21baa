"""Which rows of a file are words, in which order, and in which formats."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unshallow as us

TIMED = [("Bees", 0.5, 0.9), ("hum", 1.0, 1.5)]
SENTENCES = ["The cat saw the dog.", "Well, it ran off!", "Nobody knew why the gate was open."]


@pytest.fixture
def read(tmp_path):
    def reading(content, name="words.csv", **options):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        words = us.read_words(tmp_path / name, **options)
        filled = sum(note.startswith("filled in") for note in words.attrs["notes"])
        assert filled or len(words) + sum(words.attrs["left_out"].values()) == words.attrs["rows"]
        return words

    return reading


def triples(words):
    return [
        (word, round(onset, 6), round(offset, 6)) for word, onset, offset in words[["word", "onset", "offset"]].values
    ]


def entries(word="word", start="start", end="end", time=float):
    return [{word: text, start: time(onset), end: time(offset)} for text, onset, offset in TIMED]


def grid(intervals, end=2):
    rows = "".join(f'{start}\n{stop}\n"{text}"\n' for start, stop, text in intervals)
    head = f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n{end}\n<exists>\n1\n'
    return f'{head}"IntervalTier"\n"words"\n0\n{end}\n{len(intervals)}\n{rows}'


def sentence_table():
    rows = [(n, text, at, word) for n, text in enumerate(SENTENCES, 1) for at, word in enumerate(text.split(), 1)]
    return pd.DataFrame(rows, columns=["sent_id", "sentence", "position", "word"]).assign(rt=lambda t: 300.5 + t.index)


@pytest.mark.parametrize("column", ["type", "trial_type"])
@pytest.mark.parametrize(
    "kinds", [("stop word", "content"), ("word", "target_word"), ("sentence", "jabberwocky"), ("question", "response")]
)
@pytest.mark.parametrize("word", ["word", "value"])
def test_a_kind_of_word_is_still_a_word(read, column, kinds, word):
    table = pd.DataFrame(TIMED, columns=[word, "onset", "offset"]).assign(**{column: kinds})
    assert triples(read(table)) == TIMED


def test_an_unknown_event_beside_words_is_asked_about(read):
    table = "onset,offset,trial_type,value\n0.5,0.9,word,Bees\n0.9,1,beep,high\n1,1.5,word,hum\n0,2,sentence,Bees hum\n"
    with pytest.raises(us.UnshallowError, match=r"line 3: .*'beep'.*rows = \{trial_type = \['word'\]\}"):
        read(table)
    assert triples(read(table, rows={"trial_type": ["word"]})) == TIMED


def test_event_codes_are_never_words(read):
    packed = [{"kind": "phoneme", "phoneme": "b"}, *({"kind": "word", "word": w, "x": np.nan} for w, _, _ in TIMED)]
    table = pd.DataFrame(
        {"onset": [0.5, 0.5, 1], "duration": [0.1, 0.4, 0.5], "trial_type": packed, "value": [1, 8, 9]}
    )
    assert triples(read(table)) == TIMED
    named = table[1:].assign(trial_type=["Bees", "hum"])
    with pytest.raises(us.UnshallowError, match="'value' holds numbers"):
        read(named)
    assert triples(read(named, columns={"word": "trial_type"})) == TIMED


@pytest.mark.parametrize("numbered", [True, False])
def test_a_row_for_each_token_gives_a_row_for_each_word(read, numbered):
    table = pd.DataFrame([TIMED[0], *TIMED], columns=["word", "start", "end"])
    table = table.assign(piece=["ĠBe", "es", "Ġhum"], entropy=[1, 2, 3], **{"word_idx": [0, 0, 1]} if numbered else {})
    words = read(table)
    assert triples(words) == TIMED
    assert "entropy" not in words
    with pytest.raises(us.UnshallowError, match="tokens, not words"):
        read(table.drop(columns="word").rename(columns={"piece": "token"}))
    assert read("word,onset\nhad,1\nhad,1.2\nno,\nno,\n").word.tolist() == ["had", "had", "no", "no"]


def test_the_podcasts_token_tables_give_its_words(data):
    words = us.read_words(data / "ds005574/stimuli/podcast_transcript.csv")
    for model in ("gpt2-xl", "syntactic"):
        assert us.read_words(data / f"ds005574/stimuli/{model}/transcript.tsv").word.tolist() == words.word.tolist()


@pytest.mark.parametrize("texts", [SENTENCES, ["小狗在门口睡觉了一整天。", "它的主人还没有从城里回来。"]])
def test_sentences_are_not_words(read, texts):
    rows = [{"start": 3000 * at, "end": 3000 * at + 2500, "text": text} for at, text in enumerate(texts)]
    chunks = {"chunks": [{"text": row["text"], "timestamp": [row["start"], row["end"]]} for row in rows]}
    for content, name in ((pd.DataFrame(rows), "a.csv"), ({"segments": rows}, "a.json"), (chunks, "a.json")):
        with pytest.raises(us.UnshallowError, match="sentences or phrases"):
            read(content, name)


@pytest.mark.parametrize("mark", ["sentence_start", "</s>", "sp", "{BR}", "#", "[noise]", "lg"])
def test_marks_are_words_in_no_format(read, mark):
    rows = [TIMED[0], (mark, 0.9, 1.0), TIMED[1]]
    table = pd.DataFrame(rows, columns=["word", "start", "end"])
    forms = {"a.csv": table, "a.json": table.to_dict("records"), "a.TextGrid": grid([(a, b, w) for w, a, b in rows])}
    for name, content in forms.items():
        assert triples(read(content, name)) == TIMED


def test_a_textgrids_slips_are_read_and_counted(read):
    words = read(grid([(-0.5, 0.900004, "Bees"), (0.9, 0.85, "sp"), ("1e0", 1.5, 'a ""hum""')]), "a.TextGrid")
    assert triples(words) == [("Bees", -0.5, 0.900004), ('a "hum"', 1, 1.5)]
    assert "intervals that overlap the next: 1" in words.attrs["notes"]
    whole = grid([(n, n + 1, "word") for n in range(9)], end=9)
    with pytest.raises(us.UnshallowError, match="cut off"):
        read(whole[: whole.index("4\n5")], "a.TextGrid")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.TextGrid",
            '"Praat chronological TextGrid text file"\n0 2 ! Time domain.\n2 ! Tiers.\n"TextTier" "tone" 0 2\n'
            '"IntervalTier" "word" 0 2\n! word:\n2 0.5 0.9\n"Bees"\n1 0.6\n"H*"\n2 1 1.5\n"hum"\n',
        ),
        ("a.ctm", ";; by an aligner\nstory A 0.50 0.40 Bees 0.9\nstory A 1.00 0.50 hum 0.8\n"),
        ("a.csv", "Bees,0.5,0.9\nhum,1,1.5\n"),
        ("a.csv", "Bees,bees,0.5,0.9\nhum,<unk>,1,1.5\n"),
        ("a.txt", "@ @ @\nBees 0.500 0.900 \n@ @ @\nhum 1 1.500\n"),
        ("a.TextGrid", grid([(0.5, 0.9, " Bees / 1.1"), (0.9, 1, ""), (1, 1.5, "hum / 1.2.word")])),
        (
            "a.tsv",
            'onset\tduration\ttype\tvalue\n0\tn/a\twav_onset\t10\n0.5\t0.4\tword_onset_01\t"Bees"\n'
            '0.5\t0.1\tphoneme_onset_01\t"B"\n1\t0.5\tword_onset_02\t"hum"\n',
        ),
        ("a.txt", "0.5\t0.9\tBees\n1\t1.5\thum\n"),
        ("a.txt", '"word" "onset" "offset"\n"Bees" 0.5 0.9\n"hum" 1 1.5\n'),
        ("a.csv", "word,onset,offset\nBees,00:00:00.500,00:00:00.900\nhum,00:00:01.000,00:00:01.500\n"),
        ("a.tsv", "words_per_tr\tonsets_per_tr\tdurations_per_tr\n[]\t[]\t[]\n['Bees', 'hum']\t[0.5, 1]\t[0.4, 0.5]\n"),
        ("a.json", {"tiers": {"words": {"entries": [[a, b, w] for w, a, b in TIMED]}, "phones": {"entries": []}}}),
        ("a.json", {"results": {"channels": [{"alternatives": [{"words": entries()}, {"words": entries()[:1]}]}]}}),
        ("a.json", {"results": {"channels": [{"alternatives": [{"words": [entry]}]} for entry in entries()[::-1]]}}),
        ("a.json", {"results": [{"alternatives": [{"words": entries("word", "startTime", "endTime", "{}s".format)}]}]}),
        ("a.json", [{"result": [entry], "text": entry["word"]} for entry in entries()]),
        ("a.json", {"chunks": [{"text": f" {word}", "timestamp": times} for word, *times in TIMED]}),
        ("a.jsonl", "\n".join(map(json.dumps, entries()))),
        (
            "a.json",
            {
                "transcription": [
                    {"text": text, "offsets": {"from": start, "to": end}}
                    for text, start, end in [("", 0, 500), (" Be", 500, 700), ("es", 700, 900), (" hum", 1000, 1500)]
                ]
            },
        ),
    ],
)
def test_ordinary_formats(read, name, content):
    assert triples(read(content, name)) == TIMED


def test_two_versions_of_a_tier_are_not_two_speakers(read):
    tiers = {
        name: {"entries": [[a + shift, b, w] for w, a, b in TIMED]}
        for name, shift in (("words", 0), ("fixed words", 0.02))
    }
    with pytest.raises(us.UnshallowError, match="hold the same words"):
        read({"tiers": tiers}, "a.json")
    assert triples(read({"tiers": tiers}, "a.json", tier="words")) == TIMED


def test_a_file_without_a_header_can_be_given_its_columns(read):
    words = read("Zorb,,,\nBees,bees,0.5,0.9\nhum,hum,1,1.5\n")
    assert (words.word.tolist(), words.onset.isna().tolist()) == (["Zorb", "Bees", "hum"], [True, False, False])
    assert triples(read("7 0.5 x Bees 0.4\n7 1 y hum 0.5\n", columns={"word": 4, "onset": 2, "duration": 5})) == TIMED


@pytest.mark.parametrize("key", ["transcript", "text"])
def test_punctuation_is_taken_from_the_running_text(read, key):
    listed = ["wait", "well", "known", "bees", "don't", "hum"]
    words = [{"word": word, "start": at, "end": at + 0.5} for at, word in enumerate(listed)]
    found = read({key: 'Wait, "well-known" bees\ndon\'t hum ?', "words": words}, "a.json")
    assert found.word.tolist() == ["Wait,", '"well-', 'known"', "bees", "don't", "hum ?"]
    assert read({key: "Something else.", "words": words}, "a.json").word.tolist() == listed


def test_punctuation_is_taken_from_wherever_else_the_file_holds_it(read):
    items = [
        {"type": "pronunciation", "alternatives": [{"content": w}], "start_time": a, "end_time": b} for w, a, b in TIMED
    ]
    items.append({"type": "punctuation", "alternatives": [{"content": "!"}]})
    segments = [{"text": text, "words": [entry]} for text, entry in zip(["Bees", "hum!"], entries(), strict=True)]
    table = pd.DataFrame(entries()).assign(punctuation=["", "!"])
    for content, name in (
        ({"results": {"items": items}}, "a.json"),
        ({"segments": segments}, "a.json"),
        (table, "a.csv"),
    ):
        assert triples(read(content, name)) == [TIMED[0], ("hum!", 1, 1.5)]


def test_an_exact_name_settles_two_columns_that_are_alike(read):
    table = "Word,word,onset\nBees,bees,0.5\nHum,hum,1\n"
    with pytest.raises(us.UnshallowError, match=r"'Word' or 'word'.*columns"):
        read(table)
    assert [read(table, columns={"word": name}).word[0] for name in ("Word", "word")] == ["Bees", "bees"]


@pytest.mark.parametrize("length", [3, 100])
def test_a_clock_that_restarts_names_its_column_and_a_row_filter_settles_it(read, length):
    rows = [(f"w{part}", 0.5 + at * length / 3, part) for part in (1, 2, 3) for at in range(4)]
    table = pd.DataFrame(rows, columns=["word", "onset", "part"]).assign(offset=lambda t: t.onset + 0.3)
    with pytest.raises(us.UnshallowError, match=r"line 6: the onset steps back.*rows = \{part = "):
        read(table)
    assert read(table, rows={"Part": 2}).word.tolist() == ["w2"] * 4
    assert len(read(table, columns={"story": "part"})) == 12
    with pytest.raises(us.UnshallowError, match="no row has part = '4'"):
        read(table, rows={"part": 4})


@pytest.mark.parametrize(("per_second", "unit"), [(100, "cs"), (1000, "ms"), (16000, 1 / 16000)])
def test_advice_on_units_leads_to_the_right_times(read, per_second, unit):
    table = pd.DataFrame([(w, a * per_second, b * per_second) for w, a, b in TIMED], columns=["word", "start", "end"])
    with pytest.raises(us.UnshallowError, match=f'is "{unit}"' if isinstance(unit, str) else "length of one unit"):
        read(table)
    assert triples(read(table, time_unit=unit)) == TIMED
    if unit == "cs":
        with pytest.raises(us.UnshallowError, match="centiseconds"):
            read(table, time_unit="ms")


@settings(max_examples=20)
@given(
    st.randoms(), st.sampled_from([(), ("sentence",), ("position",), ("sent_id", "position"), ("sentence", "sent_id")])
)
def test_shuffled_rows_are_put_in_order_or_refused(read, random, without):
    table = sentence_table().drop(columns=list(without))
    rows, columns = random.sample(range(len(table)), len(table)), random.sample(list(table), table.shape[1])
    try:
        words = read(table.iloc[rows][columns], timed=False)
    except us.UnshallowError as error:
        assert "`order`" in str(error)
    else:  # whole sentences may change places
        assert all(sentence in " ".join(words.word) for sentence in SENTENCES)
    if {"sent_id", "position"} <= set(table):
        words = read(table.iloc[rows][columns], timed=False, order=["sent_id", "position"])
        assert (" ".join(words.word), words.rt.tolist()) == (" ".join(SENTENCES), table.rt.tolist())


@settings(max_examples=10)
@given(st.randoms())
def test_timed_rows_in_any_order_give_one_result_or_are_refused(read, random):
    table = sentence_table()[["word"]].assign(start=lambda t: t.index * 0.4, end=lambda t: t.start + 0.3, value=7)
    table.loc[[3, 9], "word"] = "sp", ""
    rows, columns = random.sample(range(len(table)), len(table)), random.sample(list(table), 4)
    assert triples(read(table[columns])) == triples(read(table.iloc[rows], order="start")) == triples(read(table))
    shuffled = table.sample(frac=1, random_state=random.randrange(100))
    with pytest.raises(us.UnshallowError, match="steps back"):
        read(shuffled)


def test_other_signs_that_rows_are_out_of_order(read):
    table = sentence_table()
    with pytest.raises(us.UnshallowError, match="alphabetical"):
        read(table[["word", "rt"]].sort_values("word", key=lambda words: words.str.lower()), timed=False)
    with pytest.raises(us.UnshallowError, match="by 'column 1'"):
        read(table[["word", "rt"]].sample(frac=1, random_state=0).to_csv(), timed=False)
    german = table[["sent_id", "position", "word"]].set_axis(["Satz", "Stelle", "word"], axis=1)
    assert len(read(german.assign(time=table.rt[::-1].to_numpy()), timed=False).time) == len(table)
    with pytest.raises(us.UnshallowError, match="by 'Stelle'"):
        read(german.sample(frac=1, random_state=0), timed=False)
    with pytest.raises(us.UnshallowError, match="does not give each word a place"):
        read(table, timed=False, order=["sent_id"])
    twice = pd.concat([table, table[:5]]).drop(columns="sent_id")
    assert len(read(twice, timed=False)) == len(twice)
    assert len(read(table[["word", "position"]][::-1], timed=False, order=[])) == len(table)


def test_words_without_a_row_are_filled_in_from_their_sentence(read):
    table = sentence_table()
    published = table[(table.position > 1) & ~table.word.isin(["cat", "saw"])].sample(frac=1, random_state=0)
    published = published.assign(word=published.word.str.strip(".!"), rank=published.position - 1)
    words = read(published.drop(columns="position"), timed=False, order=["sent_id", "rank"])
    assert " ".join(words.word) == " ".join(SENTENCES)
    np.testing.assert_equal(words.rt.to_numpy(), table.rt.where(table.index.isin(published.index)).to_numpy())
    assert words.sentence.tolist() == table.sent_id.astype(str).tolist()
    assert any(note.startswith("filled in: 5,") for note in words.attrs["notes"])
