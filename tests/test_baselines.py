"""Frequency and surprisal, and the sweep over layers. The responses are simulated."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
import wordfreq
from builders import computed, edit, save_model, table, write_texts
from scipy.stats import zscore

import unshallow as us
from unshallow.features.sources.frequency import word_frequencies

TEXT = "The old keeper climbed the tower, and nobody knew why. The zeppelin was still warm."
GERMAN = "Gestern trug meine Nachbarin ihren schweren Korb über die schmale Brücke"
RECORDING = '[[recordings]]\nwords = "story.tsv"\ndata = "sub-1.npy"\nkind = "per-word"\n'


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gemma2"])
def test_surprisal_equals_a_plain_pass_for_each_token(kind, tmp_path):
    folder = save_model(tmp_path, kind)
    words = TEXT.split()
    model = transformers.AutoModelForCausalLM.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def plain(text):
        ids, rows = [tokenizer.bos_token_id], []
        for word in text:
            surprisals, entropies = [], []
            for token in tokenizer.encode(" " + word, add_special_tokens=False):
                with torch.no_grad():
                    p = model(torch.tensor([ids[-6:]])).logits[0, -1].double().softmax(0)
                surprisals.append(-p[token].log2().item())
                entropies.append(-(p * p.log2()).sum().item())
                ids.append(token)
            rows.append([sum(surprisals), entropies[0]])
        return rows

    lm = us.LanguageModel(folder)
    np.testing.assert_allclose(lm.word_predictions(words, 6), plain(words), rtol=1e-4)
    np.testing.assert_allclose(lm.word_predictions(words, 6, part=slice(3, 9)), plain(words)[3:9], rtol=1e-4)
    by_sentence = lm.word_predictions(words, 6, sentences=[0] * 10 + [1] * 5)
    np.testing.assert_allclose(by_sentence, plain(words[:10]) + plain(words[10:]), rtol=1e-4)


def test_a_model_saved_without_its_head_gives_states_but_no_surprisal(tmp_path):
    folder = save_model(tmp_path, tie_word_embeddings=False)
    transformers.AutoModel.from_pretrained(folder).save_pretrained(folder)
    lm = us.LanguageModel(folder)
    assert lm.word_states(["a", "map"], [1]).shape == (2, 1, 32)
    with pytest.raises(us.UnshallowError, match="without its output layer"):
        lm.word_predictions(["a", "map"])


def test_words_of_another_language_are_refused():
    german = GERMAN.split()
    assert word_frequencies(german, "de_DE").min() > 3
    with pytest.raises(us.UnshallowError, match="rare or unknown in the language 'en'"):
        word_frequencies(german, "en_US")


def test_a_named_baseline_takes_its_channel_and_leaves_a_planted_level(tiny, tmp_path):
    words, rng, lm = write_texts(tmp_path, 900), np.random.default_rng(0), us.LanguageModel(tiny)
    frequency = zscore([wordfreq.zipf_frequency(word, "en") for word in words.word])
    surprisal = zscore(lm.word_predictions(words.word).surprisal.to_numpy())
    causes = np.column_stack([frequency, surprisal, np.roll(surprisal, 1), rng.normal(size=len(words))])
    np.save(tmp_path / "own.npy", own := causes + rng.normal(size=causes.shape))
    np.save(tmp_path / "sub-1.npy", values := causes + rng.normal(size=causes.shape))
    study = tmp_path / "study.toml"
    study.write_text(
        f'{RECORDING}channels = ["frequency", "surprisal", "surprisal-1", "planted"]\nfeatures = {{own = "own.npy"}}\n'
        f'[features]\nsurprisal_model = "{tiny}"\n[encoding]\nsurrogates = 199\ncovariates = []\n'
    )

    def found():
        channels = table(us.run(study, until="encode"), "channels")
        return channels[channels.responsive].groupby("level").channel.agg(list).to_dict()

    assert found() == {"own": ["frequency", "surprisal", "surprisal-1", "planted"]}
    edit(study, "covariates = []", 'covariates = ["frequency", "surprisal"]')
    assert found() == {"own": ["surprisal-1", "planted"]}
    edit(study, '"surprisal"]', '"surprisal", "surprisal-1", "entropy"]')
    assert found() == {"own": ["planted"]}
    assert "predict_words" not in computed(tmp_path / "results")

    responses = us.word_responses(values, us.read_words(tmp_path / "story.tsv"))
    baselines = us.event_features(responses, ["frequency", "surprisal", "surprisal-1", "entropy"], model=lm)
    in_memory = us.encode({"own": own}, responses, covariates=baselines, surrogates=0)
    np.testing.assert_allclose(in_memory.r, us.Results.load(tmp_path / "results").dataset.r, atol=1e-4)

    edit(study, "[features]\n", '[features]\nlevels = ["surprisal-1"]\n')
    with pytest.raises(us.UnshallowError, match="held constant can predict nothing"):
        us.run(study)
    edit(study, '"surprisal-1", "entropy"', '"entropy"')
    as_level = table(us.run(study, until="encode"), "channels").query("level == 'surprisal-1'")
    assert as_level.responsive.iloc[2]
    np.testing.assert_allclose(as_level.peak_r, [0, 0, np.sqrt(0.5), 0], atol=0.12)


def test_a_column_wins_over_the_computed_measure(tmp_path):
    words = write_texts(tmp_path, 100)
    words["Surprisal"] = words["frequency"] = np.arange(len(words), dtype=float)
    responses = us.word_responses(np.zeros(len(words)), words)
    values = us.event_features(responses, ["frequency", "surprisal-2"]).values
    np.testing.assert_equal(values[2:], np.column_stack([words.frequency[2:], words.frequency[:-2]]))
    with pytest.raises(us.UnshallowError, match="Did you mean 'entropy'"):
        us.event_features(responses, ["entrpy-1"])


def test_a_sweep_over_more_than_sixteen_layers_recovers_planted_ones(tiny, tmp_path):
    deep = save_model(tmp_path / "deep", num_hidden_layers=17)
    words, rng = write_texts(tmp_path, 500), np.random.default_rng(0)
    states = np.asarray(us.LanguageModel(deep).word_states(words.word, [0, 5, 17], context=6))
    planted = zscore(np.einsum("wld,ld->wl", states, rng.normal(size=(3, 32))))
    values = np.column_stack([planted, np.zeros(len(words))]) + 0.2 * rng.normal(size=(len(words), 4))
    np.save(tmp_path / "sub-1.npy", values)
    np.save(tmp_path / "own.npy", rng.normal(size=(len(words), 2)))
    study = tmp_path / "study.toml"
    study.write_text(
        f'{RECORDING}features = {{own = "own.npy"}}\n[encoding]\nsurrogates = 99\ncovariates = ["length"]\n'
        f'[sweep]\nlayers = "all"\ncontext = 6\nmodels = ["deep", "{tiny}"]\n'
    )
    output = us.run(study, until="encode")
    assert table(output, "best_layers").layer[:3].tolist() == [0, 5, 17]
    assert computed(output)["word_states"] == 2  # one pass through each model
    layers = table(output, "layers")
    assert len(layers) == (18 + 5) * 4
    scores = table(output, "layer_scores").set_index(["model", "layer"]).score
    pd.testing.assert_series_equal(
        scores, layers.groupby(["model", "layer"], sort=False).peak_r.mean(), check_names=False, atol=0.03
    )
    responses = us.word_responses(values, us.read_words(tmp_path / "story.tsv"))
    alone = us.encode({"layer": states[:, 1]}, responses, covariates=["length"], surrogates=99)
    swept = layers.query("layer == 5")
    np.testing.assert_allclose(swept.peak_r, alone.r.values.ravel(), atol=1e-4)
    np.testing.assert_allclose(swept.p, alone.p.values.ravel(), atol=0.011)

    edit(study, '"all"', "[3, 5]")
    with pytest.raises(us.UnshallowError, match="has layers 0 to 4"):
        us.run(study)
