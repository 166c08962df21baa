"""The one table reader, and tables of numbers."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unshallow as us
from unshallow.io import cells, text
from unshallow.io.accounts import Account
from unshallow.io.matrices import read_matrix
from unshallow.io.tables import numbers, read_table
from unshallow.recordings.electrodes import read_channel_table
from unshallow.residuals.corpus import read_corpus

SERIES = [[1.5, 2], [-3, 4], [5, 6.25]]


@pytest.fixture
def matrix(tmp_path):
    def reading(content, **options):
        (tmp_path / "a.txt").write_bytes(content.encode())
        return read_matrix(tmp_path / "a.txt", **options)

    return reading


@pytest.mark.parametrize(
    "content",
    [
        "  1.5  2e0\n -3  4\n5 6.25\n",
        "a,b\n1.5,2\n-3,4\n5,6.25\n",
        "\ufeffSeries;\r\n\r\na;b\r\n1,5;2\r\n;\r\n-3;4\r\n5;6,25\r\n",
        ",a,b\n0,1.5,2\n1,-3,4\n2,5,6.25\n",
        ",0,1\n0,1.5,2\n1,-3,4\n2,5,6.25\n",
        '"a" "b"\n"1" 1.5 2\n"2" -3 4\n"3" 5 6.25\n',
        "1,5\t2\n-3\t4\n5\t6,25\n",
        "1,5 2\n-3 4,0\n5 6,25\n",
        "a,b,note\n1.5,2,x\n-3,4,y\n5,6.25,z\n",
        "time,17,4\n0,1.5,2\n2,-3,4\n4,5,6.25\n",
        "1.5, 2\n-3, 4\n5, 6.25\n",
        "Run 1 of the story\n1.5 2\n-3 4\n5 6.25\n",
        "# a b\n1.5 2\n-3 4\n5 6.25\n# end\n",
    ],
)
def test_tables_of_numbers(matrix, content):
    np.testing.assert_equal(matrix(content).to_numpy(), SERIES)


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n#DIV/0!,2\n3,4.5\n5,6\n",
        "x 2\n3 4.5\n5 6\n",
        "a,b\nmm,mm\n1.5,2\n3,4\n5,6\n",
        "1.5 2\n3\n5 6\n",
        "a;b\n1,002.5;2\n1,010.25;3\n",
    ],
)
def test_a_spoilt_row_is_refused_and_not_skipped(matrix, content):
    with pytest.raises(us.UnshallowError, match=r"line [12]:"):
        matrix(content)


@pytest.mark.parametrize("names", ["17,4", "1.0,2.0", "0,1", "1001,2035"])
def test_a_header_of_numbers_never_becomes_a_volume(matrix, names):
    fractions = np.random.default_rng(0).normal(size=(20, 2))
    found = matrix(names + "\n" + "".join(f"{a},{b}\n" for a, b in fractions))
    np.testing.assert_allclose(found, fractions)
    assert list(found) == names.split(",")
    whole = names.replace(",", "\t") + "\n" + "".join(f"{1000 + n}\t{990 - n}\n" for n in range(20))
    with pytest.raises(us.UnshallowError, match=r"line 1: .* Set `header`"):
        matrix(whole)
    assert [len(matrix(whole, header=header)) for header in (True, False)] == [20, 21]
    assert [len(matrix(whole, rows=rows)) for rows in (20, 21)] == [20, 21]


def test_the_count_of_rows_tells_a_header_of_text_and_a_number_from_a_spoilt_row(matrix):
    content = "pitch,0\n1.5,2\n-3,4\n5,6.25\n"
    np.testing.assert_equal(matrix(content, rows=3).to_numpy(), SERIES)
    with pytest.raises(us.UnshallowError, match="line 1: text beside numbers"):
        matrix(content, rows=4)


def test_a_first_row_of_missing_values_is_a_row(matrix):
    found = matrix("trans_x\ttrans_x_derivative1\tfd\n0.1\tn/a\tn/a\n0.2\t0.1\t0.3\n0.4\t0.2\t0.1\n")
    assert found.isna().sum().tolist() == [0, 1, 1]
    assert len(matrix("a\tb\nn/a\tn/a\n0.2\t0.1\n0.4\t0.2\n")) == 3
    np.testing.assert_equal(matrix("a,b\n1.5,2\n,\n5,6\n", rows=3).a.to_numpy(), [1.5, np.nan, 5])


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["1,5", "2", "0,125"], [1.5, 2, 0.125]),
        (["1,125", "2,250"], [1.125, 2.25]),
        (["2", "2.125", "3"], [2, 2.125, 3]),
        (["True", "FALSE", "."], [1, 0, np.nan]),
        (["−1e-2", "n/a"], [-0.01, np.nan]),
        (["987", "1,234"], "thousands"),
        (["987", "1.234", "850"], "thousands"),
        (["1,234,567", "5"], "not a number"),
        (["987.5", "1,234.5"], "not a number"),
        (["1", "inf"], "not a number"),
    ],
)
def test_a_number_has_one_reading_or_is_refused(typed, expected):
    column = pd.Series(typed, name="rt", dtype=object)
    if isinstance(expected, str):
        with pytest.raises(us.UnshallowError, match=expected):
            numbers(column, "a.csv")
    else:
        np.testing.assert_equal(numbers(column, "a.csv"), expected)


@given(st.permutations(range(4)), st.sampled_from(",;\t|"))
def test_a_series_is_the_same_in_any_order_of_columns(matrix, order, separator):
    table = pd.DataFrame({"a": [1.5, 2, 7], "b": [0, 1, 0], "volume": [1, 2, 3], "note": list("xyz")})
    account = Account()
    found = matrix(table.iloc[:, list(order)].to_csv(sep=separator, index=False), account=account)
    pd.testing.assert_frame_equal(found[sorted(found)], table[["a", "b"]].astype(float), check_column_type=False)
    assert sorted(entry.where for entry in account.entries) == ["note", "volume"]
    assert account.rows == account.rows_used == 3


def test_workbooks_and_gzipped_tables_are_tables(tmp_path):
    table = pd.DataFrame({"word": ["null", "True", "007"], "onset": [1.5, 2, 2.25]})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"about": ["Timings"]}).to_excel(book, sheet_name="Notes", index=False)
        table.to_excel(book, sheet_name="Words", index=False, startrow=2)
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(table.to_csv(sep="\t", index=False).encode()))
    for name in ("a.xlsx", "a.tsv.gz"):
        words = us.read_words(tmp_path / name)
        assert (words.word.tolist(), words.onset.tolist()) == (table.word.tolist(), table.onset.tolist())
    np.testing.assert_equal(read_matrix(tmp_path / "a.xlsx", ["onset"]).onset.to_numpy(), table.onset.to_numpy())
    with pd.ExcelWriter(tmp_path / "b.xlsx") as book:
        for sheet in ("One", "Two"):
            table.to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(us.UnshallowError, match="sheets One, Two"):
        us.read_words(tmp_path / "b.xlsx")


def test_a_quoted_cell_spans_lines_but_a_lone_quotation_mark_does_not(tmp_path):
    (tmp_path / "a.csv").write_text('text,n\n"One,\n\ntwo ""2""",1\n"Three,2\nfour",3\n')
    table = read_table(tmp_path / "a.csv", lambda names: "text" in names, "")
    assert table.text.to_dict() == {2: 'One,\n\ntwo "2"', 5: '"Three', 6: 'four"'}


def test_limits_hold_before_a_table_is_cut_into_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_grid", None)
    (tmp_path / "long.csv").write_text("word,onset\n" + "a,1\n" * cells.MAX_LINES)
    (tmp_path / "wide.csv").write_text("word,onset" + "," * 10_000 + "\n" + "a,1\n" * 10_000)
    for name, what in (("long.csv", "lines"), ("wide.csv", "cells")):
        with pytest.raises(us.UnshallowError, match=f"{what}: .* past the limit"):
            us.read_words(tmp_path / name)
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 1000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"a,1\n" * 1000))
    with pytest.raises(us.UnshallowError, match="unpacked size"):
        us.read_words(tmp_path / "a.csv.gz")


@settings(max_examples=10)
@given(
    st.permutations(["episode", "text", "speaker"]),
    st.permutations(["name", "type", "status"]),
    st.permutations(range(3)),
)
def test_corpora_and_channel_tables_are_the_same_in_any_order(tmp_path, corpus_columns, channel_columns, rows):
    corpus = pd.DataFrame({"episode": [1, 1, 2], "text": ["One, two.", "Three.", "Four."], "speaker": "x"})
    corpus[list(corpus_columns)].to_csv(tmp_path / "corpus.csv", index=False)
    assert read_corpus([tmp_path / "corpus.csv"]) == ["One, two. Three.", "Four."]
    channels = pd.DataFrame({"name": list("ABC"), "type": ["ECOG", "n/a", "ECG"], "status": ["good", "bad", "n/a"]})
    channels.iloc[list(rows)][list(channel_columns)].to_csv(tmp_path / "channels.tsv", sep="\t", index=False)
    found = read_channel_table(tmp_path / "channels.tsv", account := Account()).sort_index()
    assert found.values.tolist() == [["ecog", ""], ["", "marked bad"], ["ecg", ""]]
    assert account.rows == account.rows_used == 3
