"""Where tensors live, on a mock device. This says nothing of a real GPU's rounding or speed."""

import numpy as np
import pytest
import torch
import xarray as xr
from mock_gpu import MockGpu, pretend_cuda

import unshallow as us
from unshallow.language.forward import Network
from unshallow.residuals.checks import separation


@pytest.fixture
def gpu(monkeypatch):
    pretend_cuda(monkeypatch.setattr, free_gib=20)
    return MockGpu()


def test_the_mock_refuses_what_cuda_refuses(gpu):
    with gpu:
        host, device = torch.ones(3), torch.ones(3, device="cuda")
        assert (device[host > 0] * host.sum()).cpu().numpy().tolist() == [3, 3, 3]
        for fault in (lambda: host + device.exp(), lambda: host[device > 0], lambda: device[1:].numpy()):
            with pytest.raises((RuntimeError, TypeError)):
                fault()


@pytest.mark.parametrize("width", [6, 300])
@pytest.mark.parametrize("options", [{}, {"penalty": 0.5, "components": 5}, {"protocol": "paper"}])
def test_encoding_gives_the_cpus_result(gpu, width, options):
    rng = np.random.default_rng(0)
    features = {level: rng.normal(size=(300, width)) for level in ("a", "b", "full")}
    responses = rng.normal(size=(300, 3, 2)) + features["a"][:, :3, None]
    options = options | {"onsets": np.arange(300) / 2, "lags": [0, 0.1], "runs": np.arange(300) // 200, "surrogates": 4}
    expected = us.encode(features, responses, device="cpu", **options)
    with gpu:
        found = us.encode(features, responses, device="cuda", **options)
    xr.testing.assert_allclose(found, expected, atol=1e-4)


def test_responses_go_to_the_device_once_and_only_results_come_back(gpu):
    rng = np.random.default_rng(0)
    responses = rng.standard_normal((1000, 32, 64), np.float32)
    features = {level: rng.normal(size=(1000, 4)) for level in "ab"}
    with MockGpu() as one_channel:  # what the design and the features cost, however many channels there are
        us.encode(features, responses[:, :1], surrogates=20, device="cuda")
    with gpu:
        us.encode(features, responses, surrogates=20, device="cuda")
    assert one_channel.sent < responses.nbytes
    assert gpu.sent - one_channel.sent == pytest.approx(responses[:, 1:].nbytes, rel=0.05)
    assert 0 < gpu.fetched < 0.1 * responses.nbytes


def test_more_channels_add_no_copies_or_waits_while_they_fit_in_the_cards_memory(monkeypatch):
    rng = np.random.default_rng(0)
    responses = rng.standard_normal((400, 600, 8), np.float32)
    features = {level: rng.normal(size=(400, 4)) for level in "ab"}

    def encoded(channels, free_gib):
        pretend_cuda(monkeypatch.setattr, free_gib)
        with MockGpu() as gpu:
            result = us.encode(features, responses[:, :channels], surrogates=20, penalty=9.0, device="cuda")
        return result, gpu.copies + gpu.waits

    _, few = encoded(6, free_gib=20)
    roomy, many = encoded(600, free_gib=20)
    cramped, in_batches = encoded(600, free_gib=0.04)
    assert many <= 1.05 * few
    assert in_batches > 2 * many
    for name in ("r", "total_r", "z_score", "unique_z_score"):
        np.testing.assert_allclose(cramped[name], roomy[name], atol=1e-4)


def test_probes_maps_and_their_checks_give_the_cpus_result(gpu):
    states = np.random.default_rng(0).standard_normal((200, 3, 8), np.float32).cumsum(1)

    def results(device):
        embeddings = us.Disentangler(device=device).fit(states).transform(states)
        checks = separation(states, embeddings, list("abc"), torch.device(device))
        return embeddings, checks.value, us.probe(states, states[:, 1, 0] > 0, range(200), device=device)

    expected = results("cpu")
    with gpu:
        for found, wanted in zip(results("cuda"), expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-5)
    assert gpu.sent


def test_states_take_every_shortcut_on_a_device(tiny, monkeypatch):
    model, text = us.LanguageModel(tiny, device="cpu"), "The old keeper climbed the tower, and nobody knew why."

    def results():
        words = model.word_states(text.split(), [0, 3], 4, part=slice(4, None))
        return words, model.sentence_states([text, text[:20], text[:20] + " it."])

    expected, verdicts, agrees = results(), [], Network.agrees
    monkeypatch.setattr(Network, "agrees", lambda *arguments: verdicts.append(agrees(*arguments)) or verdicts[-1])
    body = model.network.body
    for tensor in (*body.parameters(), *body.buffers()):
        tensor.on_gpu = True
    with MockGpu() as gpu:
        model.network = Network(body, model.depth, model.name)
        for found, wanted in zip(results(), expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-4)
    assert verdicts == [True, True]
    assert gpu.sent
