"""The joint banded model beside himalaya's random search, on real embeddings and simulated responses."""

import numpy as np
import torch
from scipy.stats import pearsonr, zscore

import unshallow as us
from benchmarks.encoding import CHANNELS, CPU, design_for, first_fold
from benchmarks.material import podcast_embeddings
from benchmarks.measure import Measured, himalaya, isolated, report, require_r, stopwatch
from unshallow.encoding.design import FOLDS
from unshallow.encoding.inputs import feature_tensors, response_tensor
from unshallow.encoding.limits import NOMINAL_MEMORY
from unshallow.encoding.tuning import tune_fold

DRAWS = 20  # a fifth of himalaya's default
SMALL, LARGE = (3000, 64), (5136, 576)  # words, and each level's dimensions


def joint_problem(words, width, strongest):
    """Each target carries each level at a random strength, or not at all."""
    rng = np.random.default_rng(0)
    levels = {level: zscore(x[:words, :width]) for level, x in podcast_embeddings().items() if level != "full"}
    responses = rng.standard_normal((words, CHANNELS), np.float32)
    for values in levels.values():
        strengths = rng.uniform(0.1, strongest, CHANNELS) * (rng.random(CHANNELS) < 0.6)
        responses += zscore(values @ rng.standard_normal((width, CHANNELS), np.float32)) * strengths
    return levels, responses, design_for(np.arange(float(words)), np.empty((words, 0)), 0.0)


def search(levels, responses, train, test, draws):
    options = {"n_iter": draws, "alphas": np.logspace(1, 5.5, 10), "progress_bar": False, "n_alphas_batch": 1}
    model = himalaya("torch")[0].GroupRidgeCV("input", solver_params=options, cv=5, random_state=0)
    model.fit([x[train] for x in levels.values()], responses[train])
    return np.asarray(model.predict([x[test] for x in levels.values()]))


def our_joint():
    (levels, responses, _), encode = joint_problem(*SMALL, 0.6), us.encode
    with stopwatch() as measured:
        measured.answer = float(encode(levels, responses, gap=0, surrogates=1000).joint_r.mean())
    return measured


def peer_joint():
    levels, responses, design = joint_problem(*SMALL, 0.6)
    with stopwatch() as measured:
        predicted = np.vstack([search(levels, responses, ~test, test, DRAWS) for test in design.testing])
    measured.answer = pearsonr(predicted, responses).statistic.mean()
    return measured


def our_fold():
    levels, responses, design = joint_problem(*LARGE, 0.4)
    with stopwatch() as measured:
        features = feature_tensors(levels, design, None, CPU, torch.float32)
        batch = response_tensor(responses[..., None], design, CPU)
        sums = tune_fold(features, design, [batch], 0, list(levels), None, NOMINAL_MEMORY)["joint_sums"]
    r = sums[:, 0] / np.sqrt(sums[:, 1] * sums[:, 2]).clip(1e-12)
    return Measured(FOLDS * measured.seconds, r.mean(), extrapolated=True)


def peer_fold(draws=2):
    levels, responses, design = joint_problem(*LARGE, 0.4)
    train, test = first_fold(design)
    with stopwatch() as measured:
        predicted = search(levels, responses, train, test, draws)
    r = pearsonr(predicted, responses[test]).statistic.mean()
    return Measured(FOLDS * measured.seconds * DRAWS / draws, r, extrapolated=True)


def compare(size, ours, peer):
    ours, peer = isolated(ours), isolated(peer)
    report(f"Joint model, {size[0]:,} words, 4 levels of {size[1]}", ours, peer, require_r(ours, peer))


def joint():
    compare(SMALL, our_joint, peer_joint)


def large_joint():
    compare(LARGE, our_fold, peer_fold)
