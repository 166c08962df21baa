"""A text's first token must not carry the huge activation of a sequence's start."""

import pytest
import torch

import unshallow as us
from unshallow.language.opening import opened_with, opening_token
from unshallow.language.windows import Window


@pytest.mark.parametrize(
    ("spikes_after", "expected"), [("", "separator"), ("separator", "newline"), ("both", "separator")]
)
def test_a_newline_opens_the_text_only_where_that_helps(spikes_after, expected, tiny):
    model = us.LanguageModel(tiny)
    tokens = {"separator": model.tokenizer.separator, "newline": model.tokenizer.ids(["\n"])[0][-1]}
    spiking = [token for name, token in tokens.items() if spikes_after in (name, "both")]

    def spike(_embedding, inputs, output):
        output[torch.isin(inputs[0][:, 0], torch.tensor(spiking, dtype=int)), 1] += 1e4

    model.network.embedding.register_forward_hook(spike)
    assert opening_token(model.network, model.tokenizer, model.depth) == tokens[expected]


def test_only_windows_that_begin_a_text_change():
    assert opened_with(9, 0, [Window([0, 1, 2], 2), Window([1, 2, 3], 1)]) == [([9, 1, 2], 2), ([1, 2, 3], 1)]
