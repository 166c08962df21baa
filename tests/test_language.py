import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from builders import save_model
from hypothesis import given
from hypothesis import strategies as st

import unshallow as us
from unshallow.io.text import with_spaces
from unshallow.language import prefixes
from unshallow.language.loading import load_tokenizer
from unshallow.language.source import ModelSource
from unshallow.language.tokens import Tokenizer

TEXT = "The old keeper climbed the tower, and nobody knew why the lantern was still warm after seven days of rain."
SENTENCES = [
    "The cats annoy Tim.",
    "The cats annoys Tim.",
    "The cats",
    "A",
    "The cats annoy Tim.",
    TEXT,
    "The old map was wet.",
]
TINY = {
    "qwen2": {"kind": "qwen2"},
    "qwen3": {"kind": "qwen3"},
    "sliding": {"kind": "mistral", "sliding_window": 4},
    "partly sliding": {"kind": "qwen2", "use_sliding_window": True, "sliding_window": 4, "max_window_layers": 2},
    "alibi": {"kind": "bloom"},
    "recurrent": {"kind": "mamba"},
    "parallel blocks": {"kind": "gpt_neox"},
    "no mlp module": {"kind": "opt", "word_embed_proj_dim": 32, "ffn_dim": 64},
}


class Plain:
    """Transformers' own hidden states, one sequence at a time, with the final norm taken out."""

    def __init__(self, name):
        # Through the class that saved it: in Transformers 5.0, AutoModel finds none of a saved Gemma 3n's weights.
        self.body = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).base_model.eval()
        inner = getattr(self.body, "decoder", self.body)
        for norm in ("norm", "ln_f", "norm_f", "final_layer_norm"):
            if hasattr(inner, norm):
                setattr(inner, norm, torch.nn.Identity())
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def ids(self, text):
        return [self.tokenizer.bos_token_id, *self.tokenizer(text, add_special_tokens=False).input_ids]

    @torch.no_grad()
    def last(self, ids):
        hidden = self.body(torch.tensor([ids]), output_hidden_states=True).hidden_states
        # Mamba lists its blocks' outputs from the first place on.
        blocks = hidden[:-1] if self.body.config.model_type == "mamba" else hidden[1:]
        return np.stack([self.body.get_input_embeddings().weight[ids[-1]], *(state[0, -1] for state in blocks)])


def assert_same(found, expected):
    assert found.shape == np.shape(expected)
    assert (np.linalg.norm(found - expected, axis=-1) <= 1e-4 * np.linalg.norm(expected, axis=-1)).all()


def assert_equals_plain(model, plain, context):
    ids, layers = plain.ids(TEXT), [0, 1, model.depth - 1]
    expected = np.array([plain.last(ids[max(0, at + 1 - context) : at + 1]) for at in range(1, len(ids))])
    assert_same(model.token_states(TEXT, layers, context), expected[:, layers])
    assert_same(model.sentence_states(SENTENCES), [plain.last(plain.ids(sentence)) for sentence in SENTENCES])


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M", "openai-community/gpt2"])
def test_real_models_equal_a_plain_pass_and_take_the_shortcut(name, monkeypatch):
    monkeypatch.setattr(prefixes, "read_windows", lambda *_: pytest.fail("fell back to plain batches"))
    assert_equals_plain(us.LanguageModel(name, device="cpu"), Plain(name), context=12)


@pytest.mark.parametrize("attention", ["eager", None])
@pytest.mark.parametrize("name", TINY)
def test_other_architectures_equal_a_plain_pass(name, attention, tmp_path):
    save_model(tmp_path, **TINY[name])
    assert_equals_plain(us.LanguageModel(tmp_path, device="cpu", attention=attention), Plain(tmp_path), context=9)


def test_gemma_3n_gives_the_stream_that_attention_reads(tmp_path):
    sizes = {"vocab_size_per_layer_input": 720, "hidden_size_per_layer_input": 4, "laurel_rank": 4}
    save_model(tmp_path, "gemma3n_text", num_kv_shared_layers=0, activation_sparsity_pattern=[0.0] * 4, **sizes)
    plain = Plain(tmp_path)
    hidden = plain.body(torch.tensor([plain.ids(TEXT)]), output_hidden_states=True).hidden_states
    model = us.LanguageModel(tmp_path, device="cpu")
    expected = torch.stack([hidden[layer][0, 0, 1:] for layer in (1, 3)], dim=1).detach().numpy()
    assert_same(model.token_states(TEXT, [1, 3], 200), expected)
    assert_same(model.sentence_states([TEXT, TEXT[:20], "A"], [1, 3])[0], expected[-1])


def test_mistral_3_is_read_without_an_image(tmp_path):
    text = transformers.AutoConfig.from_pretrained(save_model(tmp_path, "mistral", sliding_window=4))
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.Mistral3Config(text_config=text.to_dict(), vision_config=vision | {"model_type": "pixtral"})
    whole = transformers.Mistral3ForConditionalGeneration(config).eval()
    whole.save_pretrained(tmp_path)
    model = us.LanguageModel(tmp_path, device="cpu")
    hidden = whole(torch.tensor(model.tokenizer.ids([TEXT])), output_hidden_states=True).hidden_states
    assert_same(model.token_states(TEXT, [2], 200)[:, 0], hidden[2][0, 1:].detach().numpy())
    model.network.agrees = lambda *_: True  # as in bfloat16, where ignoring the sliding window would go unnoticed
    assert_same(model.sentence_states([TEXT, "A"], [2])[0], hidden[2][:, -1].detach().numpy())


def test_a_body_that_loads_in_float16_as_quantised_ones_do(tiny, model, monkeypatch):
    load = transformers.AutoModelForCausalLM.from_pretrained
    monkeypatch.setattr(
        transformers.AutoModelForCausalLM, "from_pretrained", lambda *a, **k: load(*a, **k | {"dtype": torch.float16})
    )
    found, expected = us.LanguageModel(tiny, device="cpu").sentence_states(SENTENCES), model.sentence_states(SENTENCES)
    assert (np.linalg.norm(found - expected, axis=-1) <= 2e-2 * np.linalg.norm(expected, axis=-1)).all()


def test_each_device_equals_a_plain_pass(tiny, device):
    assert_equals_plain(us.LanguageModel(tiny, device=device, dtype="float32"), Plain(tiny), context=9)


@pytest.fixture(scope="module")
def model(tiny):
    return us.LanguageModel(tiny, device="cpu")


def test_strided_states_have_the_stated_context(model, tiny):
    plain = Plain(tiny)
    ids = plain.ids(TEXT)
    expected = [plain.last(ids[max(0, (at - 1) // 8 * 8 + 1 - 4) : at + 1])[[0, 2]] for at in range(1, len(ids))]
    assert_same(np.concatenate(list(model.corpus_states(pd.Series([TEXT]), [0, 2], context=8))), expected)


def test_a_later_token_never_changes_an_earlier_state(model):
    short = model.token_states("The old keeper climbed", [3], context=4)
    assert_same(model.token_states(TEXT, [3], context=4)[: len(short)], short)


@pytest.mark.parametrize(
    ("special", "adds_start", "separator"),
    [(None, True, 0), (None, False, 0), ({"eos_token": "</s>", "pad_token": "<pad>"}, False, 1), ({}, False, None)],
)
def test_there_is_always_exactly_one_separator(special, adds_start, separator, tmp_path):
    model = us.LanguageModel(save_model(tmp_path, special=special, adds_start=adds_start))
    for ids in (model.tokenizer.ids(["The map <s>"])[0], model.tokenizer.words(["The", "map", "</s>"])[0]):
        assert ids.count(ids[0]) == 1
        assert separator in (None, ids[0])
    assert_same(model.sentence_states(SENTENCES), np.concatenate([model.sentence_states([one]) for one in SENTENCES]))


@given(
    st.lists(
        st.sampled_from(["the", "cat", "saw", "he", "café", "don't", "—", "🙂", "你好", "007", "New York"])
        | st.text(st.characters(categories="LNPS"), min_size=1, max_size=5),
        min_size=1,
        max_size=12,
    )
)
def test_every_word_owns_exactly_its_own_characters(model, words):
    ids, owners = model.tokenizer.words(words)
    decode = model.tokenizer._backend.decode
    assert [decode(np.array(ids[1:])[owners == at].tolist()) for at in range(len(words))] == with_spaces(words)


def test_gpt2_tokens_go_to_the_podcast_words_as_the_publisher_has_them(data):
    published = pd.read_csv(
        data / "ds005574/stimuli/gpt2-xl/transcript.tsv", sep="\t", usecols=["word_idx", "token_id"]
    )
    words = us.read_words(data / "ds005574/stimuli/podcast_transcript.csv").word.tolist()
    ids, owners = Tokenizer(load_tokenizer(ModelSource("openai-community/gpt2"))).words(words)
    assert ids[1:] == published.token_id.tolist()
    assert owners.tolist() == published.word_idx.tolist()


def test_word_states_are_token_means_in_any_part_and_restart_with_sentences(model):
    words = TEXT.split()
    tokens, owners = model.token_states(" " + TEXT, [0, 2], 6), model.tokenizer.words(words)[1]
    whole = model.word_states(words, [0, 2], 6)
    assert_same(whole, [tokens[owners == at].mean(0) for at in range(len(words))])
    assert_same(model.word_states(words, [0, 2], 6, part=slice(3, 11)), whole[3:11])
    restarted = model.word_states(words, [0, 2], 6, sentences=[at >= 7 for at in range(len(words))])
    assert_same(restarted, np.concatenate([whole[:7], model.word_states(words[7:], [0, 2], 6)]))


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=20), st.integers(6, 200))
def test_packed_trees_spell_every_sentence_and_hold_each_prefix_once(sentences, capacity):
    trees = prefixes.pack(sentences, capacity)
    assert {index: [tree.tokens[at] for at in path] for tree in trees for index, path in tree.paths.items()} == dict(
        enumerate(sentences)
    )
    for tree in trees:
        assert (
            capacity
            >= len(tree.tokens)
            == len({tuple(sentences[i][:n]) for i in tree.paths for n in range(1, len(sentences[i]) + 1)})
        )


def test_batches_shrink_when_memory_runs_out(tiny):
    model = us.LanguageModel(tiny)
    expected, room = model.token_states(TEXT, [2], 8), [20]

    def scarce(_, inputs):
        if inputs[0].shape[:2].numel() > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.network.blocks[0].register_forward_pre_hook(scarce)
    assert_same(model.token_states(TEXT, [2], 8), expected)
    room[0] = 3
    with pytest.raises(us.UnshallowError, match="out of memory on a single"):
        model.token_states(TEXT, [2], 8)


def test_a_model_offloaded_by_accelerate_gives_the_same_states(tiny, model, tmp_path, monkeypatch):
    load = transformers.AutoModelForCausalLM.from_pretrained
    places = {
        "model.embed_tokens": "cpu",
        "model.layers.0": "cpu",
        "model.norm": "disk",
        "model.rotary_emb": "cpu",
        "lm_head": "disk",
    }
    places |= {f"model.layers.{n}": "disk" for n in (1, 2, 3)}
    monkeypatch.setattr(
        transformers.AutoModelForCausalLM,
        "from_pretrained",
        lambda *a, **k: load(*a, **k | {"device_map": places, "offload_folder": tmp_path}),
    )
    offloaded = us.LanguageModel(tiny, device="cpu")
    assert next(offloaded.network.blocks[2].parameters()).is_meta
    assert_same(offloaded.sentence_states(SENTENCES), model.sentence_states(SENTENCES))
    assert_same(offloaded.token_states(TEXT, [0, 3], 6), model.token_states(TEXT, [0, 3], 6))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"is_encoder_decoder": True}, "encoder-decoder"),
        ({"architectures": ["BertForMaskedLM"]}, "masked language model"),
        (
            {"model_type": "homemade", "auto_map": {"AutoConfig": "code.Config", "AutoModelForCausalLM": "code.Model"}},
            "needs remote code",
        ),
        ({"num_hidden_layers": 6}, "lacks weights"),
    ],
)
def test_unsuitable_models_are_refused(config, message, tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "model")
    (folder / "config.json").write_text(json.dumps(json.loads((tiny / "config.json").read_text()) | config))
    (folder / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(us.UnshallowError, match=message):
        us.LanguageModel(folder)
    assert not (tmp_path / "ran").exists()


def test_a_bidirectional_model_is_caught_by_its_behaviour(tmp_path):
    with pytest.raises(us.UnshallowError, match="not causal"):
        us.LanguageModel(save_model(tmp_path, "bert"))


def test_impossible_requests_are_refused(model):
    for call, message in [
        (lambda: model.token_states(TEXT, [9]), "has layers 0 to 4"),
        (lambda: model.token_states(TEXT, [1], context=300), "limit of 256"),
        (lambda: model.token_states(TEXT, [1], context=1), "at least 2"),
        (lambda: model.word_states(TEXT.split(), [1], part=slice(0, 9, 2)), "part must be a stretch"),
        (lambda: model.word_states(TEXT.split(), [1], part=slice(90, 99)), "part must be a stretch"),
        (lambda: model.sentence_states(["a", ""]), "sentence 2 is empty"),
        (lambda: model.sentence_states([TEXT * 20]), "limit of 256"),
    ]:
        with pytest.raises(us.UnshallowError, match=message):
            call()


def test_non_finite_states_are_never_returned(tiny):
    model = us.LanguageModel(tiny)
    model.network.blocks[0].mlp.down_proj.weight.data.fill_(float("inf"))
    with pytest.raises(us.UnshallowError, match="non-finite"):
        model.token_states(TEXT, [2])
