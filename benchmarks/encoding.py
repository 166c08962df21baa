"""Encoding beside himalaya, on simulated features and responses at the Podcast's word onsets."""

import numpy as np
import torch
from scipy.stats import pearsonr, zscore

import unshallow as us
from benchmarks.material import podcast_words
from benchmarks.measure import Measured, himalaya, isolated, report, require_r, stopwatch
from unshallow.encoding.design import FOLDS, make_design

CHANNELS, LEVELS, PEAK = 1268, 5, 76
PLANTED = np.arange(128) * 9  # the first level's channels; each further level has the next ones
LAGS = np.arange(-64, 64) / 32
WIDTHS = (768, 5120)
CPU = torch.device("cpu")
# himalaya's backend, and its batches of targets and of penalties; the fastest first.
PEERS = [("torch", 1024, 1), ("numpy", 4096, 10), ("numpy", 1024, 1), ("numpy", 4096, 1)]


def problem(width, channels, levels=1):
    """Onsets; each level's features, with a falling spectrum like embeddings; and responses."""
    onsets, features = podcast_words().onset.to_numpy(), []
    responses = np.empty((len(onsets), channels, len(LAGS)), np.float32)
    for channel in range(channels):
        responses[:, channel] = np.random.default_rng([0, channel]).standard_normal(responses[:, 0].shape, np.float32)
    bump = np.exp(-0.5 * ((np.arange(len(LAGS)) - PEAK) / 3) ** 2)
    for level in range(levels):
        rng = np.random.default_rng([1, level])
        mixed = rng.standard_normal((len(onsets), 256), np.float32) / np.arange(1, 257, dtype=np.float32) ** 0.35
        noise = 3 * rng.standard_normal((len(onsets), width), np.float32)
        features.append(zscore(mixed @ rng.standard_normal((256, width), np.float32) + noise))
        effects = zscore(features[-1] @ rng.standard_normal((width, len(PLANTED)), np.float32))
        for channel, effect in zip(PLANTED + level, (effects * np.linspace(0.15, 0.7, len(PLANTED))).T, strict=True):
            if channel < channels:
                responses[:, channel] += effect[:, None] * bump
    return onsets, features, responses


def design_for(onsets, covariates, gap):
    return make_design(onsets, *np.zeros((2, len(onsets)), int), covariates, gap)


def first_fold(design):
    return design.order[design.training[0]], design.order[design.testing[0]]


def our_encoding(width, device="cpu", **options):
    (onsets, features, responses), encode = problem(width, CHANNELS, LEVELS), us.encode
    levels = {f"level {number}": values for number, values in enumerate(features)}
    with stopwatch() as measured:
        result = encode(levels, responses, onsets=onsets, lags=LAGS, device=device, **options)
    measured.answer = result.fold_r.values[0, PLANTED, 0, PEAK].mean()
    return measured


def peer_encoding(width, backend, targets, penalties):
    """One level and one outer fold at two sizes, which gives the fixed cost and the cost of a target."""
    ridge, kernel_ridge = himalaya(backend)
    batches, extra = {"n_targets_batch": targets, "n_alphas_batch": penalties}, 4096 - len(PLANTED)
    onsets, [features], responses = problem(width, CHANNELS)
    train, test = first_fold(design_for(onsets, np.empty((len(onsets), 0)), 10.0))
    planted, seconds = responses[:, PLANTED, PEAK], []
    wider = np.hstack([planted, responses.reshape(len(onsets), -1)[:, :extra]])
    del responses
    for values in (planted, wider):
        estimator = kernel_ridge.KernelRidgeCV if width > len(train) else ridge.RidgeCV
        model = estimator(alphas=width * np.logspace(-1, 3.5, 10), cv=5, solver_params=batches)
        with stopwatch() as measured:
            predicted = np.asarray(model.fit(features[train], values[train]).predict(features[test]))
        seconds.append(measured.seconds)
    whole = seconds[0] + (seconds[1] - seconds[0]) / extra * (CHANNELS * len(LAGS) - len(PLANTED))
    r = pearsonr(predicted[:, : len(PLANTED)], planted[test]).statistic.mean()
    return Measured(LEVELS * FOLDS * whole, r, extrapolated=True)


def peer_settings():
    for settings in PEERS:
        report(f"himalaya with {settings}", "", isolated(peer_encoding, WIDTHS[0], *settings))


def encoding(width=WIDTHS[0]):
    ours, peer = isolated(our_encoding, width), isolated(peer_encoding, width, *PEERS[0])
    report(f"Encoding five levels, {width:,} dimensions", ours, peer, require_r(ours, peer))


def wide_encoding():
    encoding(WIDTHS[1])
