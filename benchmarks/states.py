"""Hidden states beside batched Transformers."""

import numpy as np
import torch

import unshallow as us
from benchmarks.material import LAYERS, MODEL, corpus, plain_model, podcast_states, podcast_words
from benchmarks.measure import Measured, isolated, report, require, stopwatch

DEEP = [0, 4, 12, 19]  # 19 of 30 layers is 5/8 of the depth
CORPUS_TOKENS, STORY_TOKENS = 160_000, 5491
WINDOWS, TURNS = 20, 12
PEER_BATCH = 10  # the fastest of 10, 20 and 40 windows


def our_reader(count=WINDOWS, exact=True):
    model = us.LanguageModel(MODEL, device="cpu")
    ids = model.tokenizer.ids(corpus()[:1])[0]
    return lambda start: np.asarray(model.span_states(ids, 50 + start, 50 + start + count, DEEP, 50, exact))


def peer_reader():
    model, tokenizer = plain_model()
    windows = torch.tensor(tokenizer(corpus()[0], verbose=False).input_ids).unfold(0, 50, 1)

    @torch.inference_mode()
    def read(batch):
        hidden = model(batch, output_hidden_states=True, use_cache=False).hidden_states
        return torch.stack([hidden[layer][:, -1] for layer in DEEP], dim=1).numpy()

    return lambda start: np.concatenate([read(batch) for batch in windows[start : start + WINDOWS].split(PEER_BATCH)])


def alone(reader, *arguments):
    """Seconds for each token, the states, and through `isolated` one side's own memory."""
    read = reader(*arguments)
    with stopwatch() as measured:
        measured.answer = read(0)
    measured.seconds /= len(measured.answer)
    return measured


def in_turns():
    """Each side's seconds for a window. Short turns, since the machine's speed drifts by more than the margin."""
    readers, seconds = (our_reader(), peer_reader()), np.zeros((1 + TURNS, 2))
    for turn, side in np.ndindex(seconds.shape):
        with stopwatch() as measured:
            readers[side](turn * WINDOWS)
        seconds[turn, side] = measured.seconds
    return Measured(0, seconds[1:].mean(0) / WINDOWS)  # the first turn warms up


def strided_loss():
    """Held-out R² on exact-window states of the Podcast words, of maps trained on exact and on strided states."""
    model, exact = us.LanguageModel(MODEL, device="cpu"), podcast_states()
    ids, owners = model.tokenizer.words(podcast_words().word.tolist()[:4100])
    tokens = np.asarray(model.span_states(ids, 1, len(ids), LAYERS, 50, exact=False))
    strided, test = np.stack([tokens[owners == word].mean(0) for word in range(4100)]), exact[4100:]
    errors = [np.square(us.Disentangler().fit(train).transform(test)).sum((0, 2)) for train in (exact[:4100], strided)]
    return Measured(0, np.abs((errors[0] - errors[1]) / test.var(0).sum(1) / len(test)).max())


def states():
    exact, peer = isolated(alone, our_reader), isolated(alone, peer_reader)
    exact.seconds, peer.seconds = isolated(in_turns).answer
    strided, loss = isolated(alone, our_reader, 4000, False), isolated(strided_loss).answer
    apart = (np.linalg.norm(exact.answer - peer.answer, axis=-1) / np.linalg.norm(peer.answer, axis=-1)).max()

    def scaled(seconds, like):
        return Measured(seconds, extrapolated=True, peak_gib=like.peak_gib)

    report(
        "States for a study",
        scaled(strided.seconds * CORPUS_TOKENS + exact.seconds * STORY_TOKENS, strided),
        scaled(peer.seconds * (CORPUS_TOKENS + STORY_TOKENS), peer),
        require(loss <= 0.005, f"maps' R² within {loss:.4f}"),
    )
    report(
        "Exact windows of the Podcast words",
        scaled(exact.seconds * STORY_TOKENS, exact),
        scaled(peer.seconds * STORY_TOKENS, peer),
        require(apart < 1e-4, f"within {apart:.0e}"),
    )
