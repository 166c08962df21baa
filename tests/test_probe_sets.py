import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unshallow as us
from unshallow.probing.folds import bag_of_words_accuracy, probe_folds


def test_publishers_formats(data):
    comps, pronto, wino = (
        us.read_probe_set(data / name).table for name in ("comps", "prontoqa", "winogrande/dev.jsonl")
    )
    assert (len(comps), len(pronto), len(wino)) == (2 * 2699, 2 * 3200, 2 * 1267)
    assert set(comps.task) == {"taxonomic", "overlap", "co-occurrence", "random"}
    assert comps.sentence[0].endswith("sock absorbs sweat.")
    assert pronto.label[:2].tolist() == [True, False]
    assert pronto.sentence.str.contains("Therefore, ").all()
    assert "so Maria always" in wino.sentence[0]
    assert wino.group[:4].nunique() == 1  # twins


def test_items_of_the_wugs_shape_keep_both_orders_together(tmp_path):
    rows = [
        {
            "acceptable_concept": f"c{n}",
            "property": "hums",
            "property_phrase": "hums.",
            "negative_sample_type": "random",
            "distraction_type": order,
        }
        | {
            "prefix_acceptable": f"{order} {n}. Therefore, a wug",
            "prefix_unacceptable": f"{order} {n}. Therefore, a dax",
        }
        for order in ("before", "in-between")
        for n in range(6)
    ]
    (tmp_path / "shaped.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = us.read_probe_set(tmp_path / "shaped.jsonl").table
    assert found.groupby("group").size().tolist() == [4] * 6


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'good,bad\n"Yes, he is.",He are.\nI am.,I is.\n'),
        ("a.csv", "\ufeffMy pairs;\r\n\r\nGood; BAD \r\nYes, he is.;He are.\r\n;\r\nI am.;I is.\r\n"),
        ("a.tsv", "sentence\tlabel\nYes, he is.\tTRUE\nHe are.\t0\nI am.\tgood\nI is.\tno\n"),
        (
            "a.jsonl",
            '{"sentence_good": "Yes, he is.", "sentence_bad": "He are."}\r\n\r\n{"Good": "I am.", "Bad": "I is."}',
        ),
    ],
)
def test_own_sets_as_people_save_them(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    found = us.read_probe_set(tmp_path / name).table
    assert list(zip(found.sentence, found.label, strict=True)) == [
        ("Yes, he is.", True),
        ("He are.", False),
        ("I am.", True),
        ("I is.", False),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "x,y\n1,2\n", "no header"),
        ("a.csv", "good,bad\nYes, he is.,He are.\n", "line 2: 3 fields"),
        ("a.csv", "good,bad\nI am.,\n", "line 2: 'bad' is empty"),
        ("a.csv", "sentence,label\nI am.,maybe\n", "line 2: label 'maybe'"),
        ("a.csv", "sentence,label\nI am.,1\n", "both good and bad"),
        ("a.jsonl", '{"good": "a", "bad": "b"}\n{"good": ', "line 2: not valid JSON"),
    ],
)
def test_bad_sets_are_named(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(us.UnshallowError, match=message):
        us.read_probe_set(tmp_path / name)


def test_named_groups_and_shared_sentences_stay_in_one_fold(tmp_path):
    rows = [f"good {n},bad {n // 2},g{(n + 1) // 2 if n % 4 in (1, 2) else n + 100}" for n in range(40)]
    (tmp_path / "a.csv").write_text("\n".join(["good,bad,group", *rows]))
    found = us.read_probe_set(tmp_path / "a.csv").table
    folds = pd.Series(probe_folds(found.label.to_numpy(), found.group.to_numpy()))
    assert (folds.groupby(found["item"] // 4).nunique() == 1).all()
    assert folds.value_counts().tolist() == [16] * 5


def sentences(path, content, **options):
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    found = us.read_probe_set(path, **options).table
    return list(zip(found.sentence, found.label, strict=True))


def test_prontoqa_as_json(tmp_path):
    facts, claims = "Each zib is red. Al is a zib.", {"Al is red.": "True", "Al is not red.": "False"}
    expected = [(f"{facts} Therefore, {claim}", answer == "True") for claim, answer in claims.items()]
    listed = [
        {"context": facts, "question": f"{ask} {claim}", "options": ["A) True", "B) False"], "answer": letter}
        for claim, letter, ask in zip(
            claims, "AB", ["True or false?", "Is the following statement true or false?"], strict=False
        )
    ]
    generated = {
        claim: {
            "test_example": {
                "question": facts,
                "query": f"True or false: {claim}",
                "chain_of_thought": [],
                "answer": answer,
            }
        }
        for claim, answer in claims.items()
    }
    assert sentences(tmp_path / "a.json", listed) == sentences(tmp_path / "a.json", generated) == expected


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("source_sentence,target_sentence,PID\nI am.,I is.,agreement\n", None),
        ("before,after\nI am.,I is.\n", {"good": "before", "bad": "after"}),
        (",0,1\n0,I am.,1\n1,I is.,0\n", {"sentence": "0", "label": "1"}),
        ("x04\t1\t\tI am.\nx04\t0\t*\tI is.\n", {"sentence": 4, "label": 2}),
        ("sentence,acceptable\nI am.,1\nI is.,0\n", None),
    ],
)
def test_columns_of_other_names(content, columns, tmp_path):
    assert sentences(tmp_path / "a.csv", content, columns=columns) == [("I am.", True), ("I is.", False)]


def test_valid_json_of_another_shape_is_not_called_invalid(tmp_path):
    with pytest.raises(us.UnshallowError, match="holds one object, with meta, items, and not a list of items"):
        sentences(tmp_path / "a.json", {"meta": {}, "items": []})


@given(st.permutations(["good", "bad", "task", "group", "text"]), st.permutations(range(4)))
def test_a_set_is_the_same_in_any_order_and_every_row_is_counted(tmp_path, columns, rows):
    table = pd.DataFrame({"good": list("abcd"), "bad": list("wxcz"), "task": "t", "group": list("gghh"), "text": "q"})
    table.iloc[list(rows)][list(columns)].to_csv(tmp_path / "a.csv", index=False)
    found = us.read_probe_set(tmp_path / "a.csv")
    assert sorted(found.table.groupby("item").sentence.sum() + found.table.groupby("item").group.first()) == [
        "awg",
        "bxg",
        "dzh",
    ]
    assert (found.accounts[0].rows, found.accounts[0].rows_used, found.identical_pairs) == (4, 3, 1)


def test_the_bag_of_words_sees_the_characters_of_unspaced_text():
    people = ("他", "你", "老师", "医生")
    good = [f"{who}想{what}" for who in people for what in ("吃饭", "喝茶", "看书", "睡觉", "回家")]
    labels, folds = np.repeat([True, False], 20), np.arange(40) % 5
    assert bag_of_words_accuracy(good + [sentence + "了吗" for sentence in good], labels, folds) == 1
