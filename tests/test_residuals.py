import json
import subprocess
import sys

import numpy as np
import pytest
import torch
import xarray as xr
from builders import command, save_model
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from sklearn.linear_model import Ridge

import unshallow as us
from unshallow.demo import material
from unshallow.residuals.checks import predictability, separation
from unshallow.residuals.corpus import read_corpus, without_passages

PENALTIES = [0.1, 10, 300, 1e4, 1e6]


def layered(tokens, width=12, seed=0):
    rng = np.random.default_rng(seed)
    states = [rng.normal(size=(tokens, width)) + 50]
    for noise in (0.5, 20, 2000):
        states.append(states[-1] @ rng.normal(size=(width, width)) / 3 + noise * rng.normal(size=(tokens, width)))
    return np.stack(states, axis=1).astype(np.float32)


@pytest.mark.parametrize("regress_on", ["previous", "all"])
@pytest.mark.parametrize("tokens", [203, 9001])
def test_maps_and_their_penalties_equal_scikit_learns(tokens, regress_on, device):
    states = layered(tokens)
    maps = us.Disentangler(regress_on=regress_on, penalties=PENALTIES, device=device).fit(states)
    folds, exact = np.arange(tokens) // min(1024, tokens // 4) % 4, states.astype(float)
    for level in (1, 2, 3):
        below = exact[:, 0 if regress_on == "all" else level - 1 : level].reshape(tokens, -1)
        target = exact[:, level]
        errors = [
            sum(
                (
                    (
                        Ridge(penalty).fit(below[folds != k], target[folds != k]).predict(below[folds == k])
                        - target[folds == k]
                    )
                    ** 2
                ).sum()
                for k in range(4)
            )
            for penalty in PENALTIES
        ]
        assert maps.penalties[level - 1] == PENALTIES[np.argmin(errors)]
        expected = target - Ridge(maps.penalties[level - 1]).fit(below, target).predict(below)
        assert np.linalg.norm(maps.transform(states)[:, level] - expected) <= 1e-4 * np.linalg.norm(expected)
    np.testing.assert_array_equal(maps.transform(states)[:, 0], states[:, 0])


@given(st.sampled_from([40, 4095, 4096, 7000]), st.lists(st.integers(0, 7000), max_size=8))
def test_batching_changes_nothing(tokens, cuts):
    states = layered(tokens, 4)
    whole, streamed = (us.Disentangler().fit(states), us.Disentangler().fit(iter(np.split(states, sorted(cuts)))))
    np.testing.assert_allclose(streamed.held_out_r2, whole.held_out_r2, rtol=1e-9)
    np.testing.assert_array_equal(streamed.transform(states), whole.transform(states))


def test_memory_does_not_grow_with_the_corpus():
    script = """
import sys, numpy as np, unshallow as us
rng = np.random.default_rng(0)
us.Disentangler().fit(rng.standard_normal((1000, 4, 192), np.float32) for _ in range(int(sys.argv[1])))
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    if sys.platform != "linux":
        pytest.skip("reads peak memory from /proc")
    small, large = (int(subprocess.check_output([sys.executable, "-c", script, batches])) for batches in ("16", "160"))
    assert large <= 1.2 * small


def test_checks_equal_their_formulas_and_expose_a_rotated_copy():
    rng = np.random.default_rng(0)
    first, other = rng.normal(size=(2, 800, 40))
    states = np.stack([first, first @ np.linalg.qr(rng.normal(size=(40, 40)))[0], other], axis=1).astype(np.float32)
    found = separation(states, us.Disentangler().fit(states).transform(states), "abc", torch.device("cpu"))
    value = found.set_index(["measure", "of", "source", "target"]).value
    unit = states / np.linalg.norm(states, axis=-1, keepdims=True)
    assert value["cosine", "states", "a", "b"] == pytest.approx(
        np.abs((unit[:, 0] * unit[:, 1]).sum(1)).mean(), abs=1e-5
    )
    assert value["correlation", "states", "a", "c"] == pytest.approx(
        np.abs(np.corrcoef(first.T, other.T)[:40, 40:]).mean(), abs=1e-5
    )
    assert value["cosine", "states", "a", "b"] == pytest.approx(found.chance[0], abs=0.02)
    assert value["r2", "states", "a", "b"] > 0.999
    assert abs(value["r2", "states", "a", "c"]) < 0.01


def test_r2_between_levels_with_fewer_tokens_than_dimensions_equals_scikit_learns():
    values = layered(24, 40)[:, :2].astype(float)
    source, target = values.swapaxes(0, 1)
    errors, total = np.zeros(8), 0.0
    for test in np.arange(24) // 6 == np.arange(4)[:, None]:
        total += np.square(target[test] - target[~test].mean(0)).sum()
        for place, penalty in enumerate(np.logspace(-4, 3, 8) * 24 * source.var(0).mean()):
            predicted = Ridge(penalty).fit(source[~test], target[~test]).predict(source[test])
            errors[place] += np.square(predicted - target[test]).sum()
    assert predictability(values, torch.device("cpu"))[0, 1] == pytest.approx(1 - errors.min() / total, abs=1e-6)


def test_saved_maps_embed_any_text_and_refuse_other_states(tiny, tmp_path):
    model, text = us.LanguageModel(tiny), " ".join(material.text(400, 0))
    fitted = us.Disentangler().fit(model.corpus_states([text], [0, 1, 2, 3], 10))
    fitted.save(tmp_path / "maps.safetensors")
    maps, words = us.Maps.load(tmp_path / "maps.safetensors"), ["Mara", "found", "=1+1"]
    states = model.word_states(words, [0, 1, 2, 3], 10)
    embedded = maps.embed("Mara found =1+1")
    np.testing.assert_allclose(embedded[:, :4], fitted.transform(states), atol=1e-5)
    np.testing.assert_allclose(embedded.sel(level="full"), states[:, 3], atol=1e-5)

    stranger = us.LanguageModel(save_model(tmp_path / "other", seed=1))
    for wrong, message in [
        (stranger.token_states(text, [0, 1, 2, 3], 10)[:5], "another model"),
        (model.token_states(text, [0, 1, 2, 4], 10), "layers"),
        (model.sentence_states(words)[:, [0, 2, 3, 4]], "layers"),
        (model.token_states(text, [0, 1, 2, 3], 20), "context"),
        (np.zeros((3, 4, 5)), "expected states of shape"),
    ]:
        with pytest.raises(us.UnshallowError, match=message):
            maps.transform(wrong)

    (tmp_path / "text.txt").write_text("Mara found\n=1+1")
    for out in ("out.nc", "out.safetensors"):
        done = command("embed", "maps.safetensors", "text.txt", "--out", out, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    xr.testing.assert_allclose(xr.load_dataarray(tmp_path / "out.nc"), embedded, atol=1e-5)
    np.testing.assert_allclose(
        load_file(tmp_path / "out.safetensors")["meaning"], embedded.sel(level="meaning"), atol=1e-5
    )
    with pytest.raises(us.UnshallowError, match="holds no Unshallow maps"):
        us.Maps.load(tiny / "model.safetensors")


def test_corpus_formats(tmp_path):
    episodes = {
        "ep-616": [{"utterance": "One,\ntwo.", "act": "1"}, {"utterance": "Three."}],
        "ep-1": [{"utterance": "No."}],
    }
    (tmp_path / "a.json").write_text(json.dumps(episodes))
    (tmp_path / "a.csv").write_text('episode_id,act_name,line_text\n616,x,"One,\ntwo."\n1,x,No.\n616,y,Three.\n')
    (tmp_path / "a.txt").write_bytes("\ufeffOne, two.\r\n\r\nThree.".encode())
    for name in ("a.json", "a.csv", "a.txt"):
        assert read_corpus([tmp_path / name], [616]) == ["One, two. Three."]
    (tmp_path / "b.txt").write_bytes("fine\ncafé".encode("cp1252"))
    with pytest.raises(us.UnshallowError, match="line 2: not UTF-8"):
        read_corpus([tmp_path / "b.txt"])


def test_rev16(data):
    texts = read_corpus(sorted((data / "rev16").rglob("*.nlp")))
    assert (len(texts), sum(len(text.split()) for text in texts)) == (16, 189_660)


def test_passages_of_the_stimulus_are_cut_from_the_corpus():
    heard = "so she did n't know what to do with the little golden key".split()  # noqa: SIM905
    kept, removed = without_passages(
        ["Before it. She didn't know what to do with the little, golden key! After it.", "what to do"], [heard]
    )
    assert (kept, removed) == (["Before it. She", "After it.", "what to do"], 10)
