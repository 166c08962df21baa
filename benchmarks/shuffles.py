"""One shuffle of the `paper` protocol beside a himalaya refit."""

import numpy as np
import torch
from scipy.stats import pearsonr, zscore

from benchmarks.encoding import LAGS, design_for, first_fold, problem
from benchmarks.measure import Measured, himalaya, isolated, on_faster_backend, report, require, stopwatch
from unshallow.encoding import paper
from unshallow.encoding.design import FOLDS

CHANNELS, WIDTHS = 64, (768, 5120)
ROUNDS = 3


def shuffle_problem(width, distinct, channels=CHANNELS):
    """Targets take turns among `distinct` penalties."""
    (onsets, [features], responses), rng = problem(width, channels), np.random.default_rng(1)
    rates = zscore(rng.normal(size=(len(onsets), 2)))
    penalties = np.resize(paper.penalty_grid(width)[2:][:distinct], channels * len(LAGS)).astype(np.float32)
    order = rng.permutation(len(onsets))
    return design_for(onsets, rates, 0.0), features, rates, responses.reshape(len(onsets), -1), penalties, order


def our_shuffle(width, distinct, channels=CHANNELS):
    design, features, rates, responses, penalties, order = shuffle_problem(width, distinct, channels)
    refit = paper.refitter(
        torch.tensor(features).double(),
        torch.tensor(rates),
        torch.tensor(responses),
        design,
        torch.tensor(penalties).expand(FOLDS, -1),
    )
    refit(torch.arange(len(order)))  # as the observed order comes before the shuffles
    with stopwatch() as measured:
        for _ in range(ROUNDS):
            measured.answer = refit(torch.tensor(order))[0, ::distinct].numpy()
    measured.seconds /= ROUNDS
    return measured


def peer_shuffle(width, distinct, backend):
    """One fit for each fold and penalty: given a penalty for each target, himalaya builds an operator for each.

    The cross-validating estimators have its fastest refit, so they are used, with a search of a few rows.
    """
    ridge, kernel_ridge = himalaya(backend)
    design, features, rates, responses, penalties, order = shuffle_problem(width, distinct)
    columns, targets = np.hstack([features[order], rates], dtype=np.float32), responses[:, ::distinct]
    train, test = first_fold(design)
    estimator = kernel_ridge.KernelRidgeCV if width > len(train) else ridge.RidgeCV
    model = estimator(penalties[:1], fit_intercept=True, cv=[np.arange(20).reshape(2, 10)])
    with stopwatch() as measured:
        predicted = np.asarray(model.fit(columns[train], targets[train]).predict(columns[test]))
    return Measured(FOLDS * distinct * measured.seconds, pearsonr(predicted, targets[test]).statistic, True)


def shuffle():
    for width in WIDTHS:
        for distinct, label in {8: "8 penalties", 1: "one penalty"}.items():
            ours, peer = isolated(our_shuffle, width, distinct), on_faster_backend(peer_shuffle, width, distinct)
            apart = np.abs(ours.answer - peer.answer).max()
            agreement = require(apart < 1e-3, f"r within {apart:.0e}")
            report(f"One shuffle of {CHANNELS} channels, {width:,} dimensions, {label}", ours, peer, agreement)


def eigendecompositions(width):
    """Of the five folds' Gram matrices, which is how a refit with many penalties is usually done."""
    design, features, *_ = shuffle_problem(width, 1, 1)
    trains = [torch.tensor(features[design.order[rows]]).double() for rows in design.training]
    grams = [train.T @ train for train in trains]
    torch.linalg.eigh(grams[0])
    with stopwatch() as measured:
        for gram in grams * ROUNDS:
            torch.linalg.eigh(gram)
    measured.seconds /= ROUNDS
    return measured


def few_channels():
    for channels, distinct in [(1, 1), (1, 8), (4, 8)]:
        ours, peer = isolated(our_shuffle, WIDTHS[0], distinct, channels), isolated(eigendecompositions, WIDTHS[0])
        report(f"One shuffle of {channels} channel(s), {distinct} penalties, beside five eigh alone", ours, peer)
