"""Encoding beside himalaya, on simulated features and responses at the Podcast's word onsets."""

import numpy as np
import torch
from scipy.stats import pearsonr, zscore

import unshallow as us
from benchmarks.material import podcast_embeddings, podcast_words
from benchmarks.measure import Measured, isolated, report, require, stopwatch
from unshallow.encoding import paper
from unshallow.encoding.calibrated import Scorer
from unshallow.encoding.covariates import onset_bins, onset_counts
from unshallow.encoding.design import make_design

CHANNELS, PLANTED, PEAK = 1268, 128, 76
LAGS = np.arange(-64, 64) / 32
WIDTHS = (768, 5120)


def problem(width, channels, seed=0):
    """Features with a falling spectrum, like embeddings; a tenth of all channels carry an effect."""
    rng, onsets = np.random.default_rng(seed), podcast_words().onset.to_numpy()
    mixed = rng.standard_normal((len(onsets), 256), np.float32) / np.arange(1, 257, dtype=np.float32) ** 0.35
    features = zscore(
        mixed @ rng.standard_normal((256, width), np.float32)
        + 3 * rng.standard_normal((len(onsets), width), np.float32)
    )
    effects = zscore(features @ rng.standard_normal((width, PLANTED), np.float32)) * np.linspace(
        0.15, 0.7, PLANTED, dtype=np.float32
    )
    responses = np.empty((len(onsets), channels, len(LAGS)), np.float32)
    for channel in range(channels):
        responses[:, channel] = np.random.default_rng([seed, channel]).standard_normal(
            responses[:, 0].shape, np.float32
        )
    planted = np.arange(PLANTED) * (CHANNELS // PLANTED)
    for channel, effect in zip(planted[planted < channels], effects.T, strict=False):
        responses[:, channel] += effect[:, None] * np.exp(-0.5 * ((np.arange(len(LAGS)) - PEAK) / 3) ** 2)
    return onsets, features, responses, planted


def design_for(onsets, covariates, gap):
    return make_design(onsets, *np.zeros((2, len(onsets)), int), covariates, gap)


def himalaya():
    from himalaya import backend, kernel_ridge, ridge

    backend.set_backend("torch")
    return ridge, kernel_ridge


def our_encoding(width, levels=1, device="cpu", **options):
    onsets, features, responses, planted = problem(width, CHANNELS)
    encode, copies = us.encode, {f"level {n}": np.roll(features, 999 * n, axis=0) for n in range(levels)}
    with stopwatch() as measured:
        result = encode(copies, responses, onsets=onsets, lags=LAGS, unique=False, device=device, **options)
    measured.answer = result.fold_r.values[0, planted, 0, PEAK].mean()
    return measured


def peer_encoding(width):
    """One outer fold at two sizes, which gives the fixed cost and the cost of a target."""
    ridge, kernel_ridge = himalaya()
    onsets, features, responses, planted = problem(width, CHANNELS)
    design, targets = design_for(onsets, np.empty((len(onsets), 0)), 10.0), responses[:, planted, PEAK]
    train, test = design.order[design.training[0]], design.order[design.testing[0]]
    wider, seconds = np.hstack([targets, responses[:, :48].reshape(len(onsets), -1)]), []
    del responses
    for values in (targets, wider):
        estimator = kernel_ridge.KernelRidgeCV if width > len(train) else ridge.RidgeCV
        model = estimator(
            alphas=width * np.logspace(-1, 3.5, 10), cv=5, solver_params={"n_targets_batch": 2048, "n_alphas_batch": 1}
        )
        with stopwatch() as measured:
            predicted = np.asarray(model.fit(features[train], values[train]).predict(features[test]))
        seconds.append(measured.seconds)
    each = (seconds[1] - seconds[0]) / (wider.shape[1] - PLANTED)
    return Measured(
        5 * (seconds[0] + each * (CHANNELS * len(LAGS) - PLANTED)),
        pearsonr(predicted[:, :PLANTED], targets[test]).statistic.mean(),
        True,
    )


def encoding(width=WIDTHS[0]):
    ours, peer = isolated(our_encoding, width), isolated(peer_encoding, width)
    agreement = require(ours.answer >= 0.97 * peer.answer, f"r {ours.answer:.4f} against {peer.answer:.4f}")
    report(f"Encoding one level, {width} dimensions", ours, peer, agreement)


def wide_encoding():
    encoding(WIDTHS[1])


def our_scores(width):
    onsets, features, responses, _ = problem(width, 32)
    design, penalties = (
        design_for(onsets, onset_counts(onsets, onsets, onset_bins(LAGS, len(onsets))), 10.0),
        np.full((32, 5), 50.0 * width),
    )
    with stopwatch() as first:
        scorer = Scorer(features, design, None, 1000, 0, torch.device("cpu"), 2**31)
        scorer.score(responses, penalties)
    with stopwatch() as later:
        for _ in range(3):
            scorer.score(responses, penalties)
    return Measured(first.seconds + later.seconds / 3 * (CHANNELS / 32 - 1), extrapolated=True)


def dense_product():
    operator, responses = torch.randn(5136, 5136), torch.randn(5136, 96 * len(LAGS))
    with stopwatch() as measured:
        operator @ responses
    return Measured(measured.seconds * CHANNELS / 96, extrapolated=True)


def scores():
    for width in WIDTHS:
        report(
            f"Scores and 1,000 surrogates, {width} dimensions",
            isolated(our_scores, width),
            isolated(dense_product),
            "tested against refits",
        )


def shuffle_problem(width):
    onsets, features, responses, _ = problem(width, 64)
    rng = np.random.default_rng(1)
    rates, penalties = (
        zscore(rng.normal(size=(len(onsets), 2))),
        rng.choice(paper.penalty_grid(width)[2:], (5, 64 * len(LAGS))),
    )
    return (
        design_for(onsets, rates, 0.0),
        features,
        rates,
        responses.reshape(len(onsets), -1),
        penalties.astype(np.float32),
        rng.permutation(len(onsets)),
    )


def our_shuffle(width):
    design, features, rates, responses, penalties, order = shuffle_problem(width)
    build = paper._kernel_refit if width > 2048 else paper._gram_refit
    refit = build(
        torch.tensor(features).double(), torch.tensor(rates), torch.tensor(responses), design, torch.tensor(penalties)
    )
    with stopwatch() as measured:
        measured.answer = refit(torch.tensor(order))[0].numpy()
    return measured


def peer_shuffle(width):
    ridge, kernel_ridge = himalaya()
    design, features, rates, responses, penalties, order = shuffle_problem(width)
    columns, train, test = (
        np.hstack([features[order], rates], dtype=np.float32),
        design.training[0],
        design.testing[0],
    )
    model = (kernel_ridge.KernelRidge if width > train.sum() else ridge.Ridge)(
        alpha=penalties[0], fit_intercept=True, solver_params={"n_targets_batch": 2048}
    )
    with stopwatch() as measured:
        predicted = np.asarray(model.fit(columns[train], responses[train]).predict(columns[test]))
    return Measured(5 * measured.seconds, pearsonr(predicted, responses[test]).statistic, True)


def shuffle():
    for width in WIDTHS:
        ours, peer = isolated(our_shuffle, width), isolated(peer_shuffle, width)
        apart = np.abs(ours.answer - peer.answer).max()
        report(
            f"One shuffle of 64 channels, {width} dimensions",
            ours,
            peer,
            require(apart < 1e-3, f"r within {apart:.0e}"),
        )


def joint_problem():
    """Real embeddings, cut to 64 dimensions; each target carries each level at a random strength, or not at all."""
    rng = np.random.default_rng(0)
    levels = {level: zscore(values[:3000, :64]) for level, values in podcast_embeddings().items() if level != "full"}
    responses = rng.standard_normal((3000, CHANNELS), np.float32)
    for values in levels.values():
        responses += (
            zscore(values @ rng.standard_normal((64, CHANNELS), np.float32))
            * rng.uniform(0.1, 0.6, CHANNELS)
            * (rng.random(CHANNELS) < 0.6)
        )
    return levels, responses


def our_joint():
    (levels, responses), encode = joint_problem(), us.encode
    with stopwatch() as measured:
        measured.answer = float(encode(levels, responses, gap=0, surrogates=1000).joint_r.mean())
    return measured


def peer_joint():
    ridge, _ = himalaya()
    levels, responses = joint_problem()
    predicted, options = (
        np.empty_like(responses),
        {"n_iter": 20, "alphas": np.logspace(1, 5.5, 10), "progress_bar": False, "n_alphas_batch": 1},
    )
    with stopwatch() as measured:
        for test in np.arange(3000) // 600 == np.arange(5)[:, None]:
            model = ridge.GroupRidgeCV("input", solver_params=options, cv=5, random_state=0).fit(
                [x[~test] for x in levels.values()], responses[~test]
            )
            predicted[test] = model.predict([x[test] for x in levels.values()])
    measured.answer = pearsonr(predicted, responses).statistic.mean()
    return measured


def joint():
    ours, peer = isolated(our_joint), isolated(peer_joint)
    report(
        "Joint model, 3,000 words, 4 levels of 64, 1,268 targets",
        ours,
        peer,
        require(ours.answer >= 0.97 * peer.answer, f"r {ours.answer:.4f} against {peer.answer:.4f}"),
    )
