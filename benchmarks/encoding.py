"""Encoding at the defaults beside himalaya, on simulated features and responses at the Podcast's word onsets."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import pearsonr, zscore
from threadpoolctl import threadpool_limits

import unshallow as us
from benchmarks.material import LEVELS, podcast_words
from benchmarks.measure import Measured, himalaya, isolated, report, require_r, stopwatch
from unshallow.encoding.design import FOLDS, make_design

LAGS = np.arange(-64, 64) / 32
PEAK = 76  # the place among the lags of each planted effect
EVERY = 9  # each level is planted in every ninth channel
SLICE = 4096  # targets on which himalaya is timed on a CPU


@dataclass(frozen=True)
class Size:
    words: int
    width: int
    channels: int

    def __str__(self):
        return f"{self.words:,} words, {self.width:,} dimensions, {self.channels * len(LAGS):,} targets"


@dataclass(frozen=True)
class Peer:
    """himalaya's backend, and the sizes of its batches."""

    backend: str
    targets: int
    penalties: int


MIDDLING, PODCAST, WIDE_PODCAST = Size(3000, 896, 500), Size(5136, 768, 1268), Size(5136, 5120, 1268)
PEERS = [Peer("torch", 1024, 1), Peer("torch", 4096, 1), Peer("numpy", 1024, 1), Peer("numpy", 4096, 10)]


def planted(channels):
    """The first level's channels. Each further level has the next ones."""
    return np.arange(0, channels, EVERY)[:128]


def problem(width, channels, levels=1, words=None):
    """Onsets; each level's features, with a falling spectrum like embeddings; and responses."""
    onsets, features = podcast_words().onset.to_numpy()[:words], []
    responses = np.empty((len(onsets), channels, len(LAGS)), np.float32)
    for channel in range(channels):
        responses[:, channel] = np.random.default_rng([0, channel]).standard_normal(responses[:, 0].shape, np.float32)
    bump = np.exp(-0.5 * ((np.arange(len(LAGS)) - PEAK) / 3) ** 2)
    first = planted(channels)
    for level in range(levels):
        rng = np.random.default_rng([1, level])
        mixed = rng.standard_normal((len(onsets), 256), np.float32) / np.arange(1, 257, dtype=np.float32) ** 0.35
        noise = 3 * rng.standard_normal((len(onsets), width), np.float32)
        features.append(zscore(mixed @ rng.standard_normal((256, width), np.float32) + noise))
        effects = zscore(features[-1] @ rng.standard_normal((width, len(first)), np.float32))
        for channel, effect in zip(first + level, (effects * np.linspace(0.15, 0.7, len(first))).T, strict=True):
            if channel < channels:
                responses[:, channel] += effect[:, None] * bump
    return onsets, features, responses


def design_for(onsets, covariates, gap):
    return make_design(onsets, *np.zeros((2, len(onsets)), int), covariates, gap)


def first_fold(design):
    return design.order[design.training[0]], design.order[design.testing[0]]


def our_encoding(size, device="cpu", **options):
    onsets, features, responses = problem(size.width, size.channels, len(LEVELS), size.words)
    levels, encode = dict(zip(LEVELS, features, strict=True)), us.encode
    with stopwatch() as measured:
        result = encode(levels, responses, onsets=onsets, lags=LAGS, device=device, **options)
    measured.answer = result.fold_r.values[0, planted(size.channels), 0, PEAK].mean()
    return measured


def peer_encoding(size, peer, most_targets=SLICE):
    """One level and one outer fold at two sizes, which gives the fixed cost and the cost of a target."""
    ridge, kernel_ridge = himalaya(peer.backend)
    batches = {"n_targets_batch": peer.targets, "n_alphas_batch": peer.penalties}
    onsets, [features], responses = problem(size.width, size.channels, words=size.words)
    train, test = first_fold(design_for(onsets, np.empty((len(onsets), 0)), 10.0))
    few = responses[:, planted(size.channels), PEAK]
    many = np.hstack([few, responses.reshape(len(onsets), -1)[:, : most_targets - few.shape[1]]])
    del responses
    estimator = kernel_ridge.KernelRidgeCV if size.width > len(train) else ridge.RidgeCV
    seconds = []
    for values in (few, few, many):  # the first warms the libraries up
        model = estimator(alphas=size.width * np.logspace(-1, 3.5, 10), cv=5, solver_params=batches)
        trained_on = values[train]
        with stopwatch() as measured:
            predicted = torch.as_tensor(model.fit(features[train], trained_on).predict(features[test])).cpu().numpy()
        seconds.append(measured.seconds)
    each = (seconds[2] - seconds[1]) / (many.shape[1] - few.shape[1])
    whole = seconds[1] + each * (size.channels * len(LAGS) - few.shape[1])
    r = pearsonr(predicted[:, : few.shape[1]], few[test]).statistic.mean()
    return Measured(len(LEVELS) * FOLDS * whole, r, extrapolated=True)


def _beside_himalaya(size, peers):
    ours = isolated(our_encoding, size)
    timed = {peer: isolated(peer_encoding, size, peer) for peer in peers}
    fastest = min(timed, key=lambda peer: timed[peer].seconds)
    report(f"Encoding, {size}", ours, timed[fastest], f"{require_r(ours, timed[fastest])}; {fastest}")


def middling_encoding():
    _beside_himalaya(MIDDLING, PEERS)


def encoding():
    _beside_himalaya(PODCAST, PEERS)


def wide_encoding():
    _beside_himalaya(WIDE_PODCAST, PEERS[::2])


def _small_study():
    torch.set_num_threads(1)
    onsets, features, responses = problem(768, 144, len(LEVELS))
    kept = slice(PEAK - 20, PEAK + 20, 2)
    levels, responses, encode = dict(zip(LEVELS, features, strict=True)), responses[..., kept].copy(), us.encode
    with threadpool_limits(1), stopwatch() as measured:
        encode(levels, responses, onsets=onsets, lags=LAGS[kept])
    return measured


def small_study():
    report("Encoding, 5,136 words, 768 dimensions, 144 channels, 20 lags, one thread", isolated(_small_study))
