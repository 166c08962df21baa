import json

import pandas as pd
import pytest

import unshallow as us
from unshallow.probing.folds import probe_folds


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
