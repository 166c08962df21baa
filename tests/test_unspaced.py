"""Scripts that are written without spaces."""

import numpy as np
import pytest

from unshallow.io.text import running_text
from unshallow.language.loading import load_tokenizer
from unshallow.language.source import ModelSource
from unshallow.language.tokens import Tokenizer
from unshallow.residuals.corpus import without_passages


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["猫", "在", "窗台", "上", "。"], "猫在窗台上。"),
        (["私", "は", "Python", "3", "を", "使", "う"], "私はPython 3を使う"),
        (["a", "cat", "고양이", "가"], " a cat 고양이 가"),
    ],
)
def test_the_model_reads_text_as_it_is_written_and_each_word_owns_its_tokens(words, text):
    backend = load_tokenizer(ModelSource("HuggingFaceTB/SmolLM2-135M"))
    ids, owners = Tokenizer(backend).words(words)
    assert backend.decode(ids[1:]) == text
    assert running_text(words) == text.strip()
    assert [backend.decode(np.array(ids[1:])[owners == at].tolist()).strip() for at in range(len(words))] == words


def test_a_stimulus_is_taken_out_of_an_unspaced_corpus():
    kept, removed = without_passages(
        ["下雨了。小猫在窗台上晒着太阳。天黑了。"], [["小猫", "在", "窗台", "上", "晒着", "太阳"]]
    )
    assert (kept, removed) == (["下雨了。", "。天黑了。"], 10)
