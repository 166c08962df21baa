"""Residual maps beside scikit-learn and himalaya."""

import warnings

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit

import unshallow as us
from benchmarks.material import corpus_states
from benchmarks.measure import Measured, himalaya, isolated, report, require, stopwatch
from unshallow.residuals.folds import FOLDS, RUN

# himalaya builds a matrix of test by training tokens, 19 GB at full size. Scaling a slice linearly flatters it.
TOKENS = {"scikit-learn": 160_000, "himalaya": 8000}
PENALTIES = np.logspace(0, 6, 7)


def batches(tokens):
    """Real states, repeated with a little noise to reach a corpus's size."""
    real, rng = corpus_states(), np.random.default_rng(0)
    for start in range(0, tokens, 1000):
        batch = real.take(range(start, start + 1000), axis=0, mode="wrap")
        yield batch + 0.05 * batch.std((0, 2), keepdims=True) * rng.standard_normal(batch.shape, np.float32)


def our_maps(tokens):
    values, fitter = np.concatenate(list(batches(tokens))), us.Disentangler(penalties=PENALTIES, device="cpu")
    with stopwatch() as measured:
        fitted = fitter.fit(values)
    measured.answer = fitted.transform(values[:1000])[:, 2]
    return measured


def peer_maps(library):
    """One of the three maps, which cost the same."""
    tokens = TOKENS[library]
    below, above = np.concatenate([batch[:, 1:3] for batch in batches(tokens)]).swapaxes(0, 1).copy()
    folds = PredefinedSplit(np.arange(tokens) // RUN % FOLDS)
    if library == "himalaya":
        options = {"local_alpha": False, "n_alphas_batch": 1}
        model = himalaya("torch")[0].RidgeCV(PENALTIES, fit_intercept=True, cv=folds, solver_params=options)
    else:
        model = GridSearchCV(Ridge(), {"alpha": PENALTIES}, cv=folds, scoring="neg_mean_squared_error", n_jobs=-1)
    with stopwatch() as measured, warnings.catch_warnings(action="ignore"):
        model.fit(below, above)
    residuals = above[:1000] - np.asarray(model.predict(below[:1000]))
    return Measured(3 * measured.seconds * TOKENS["scikit-learn"] / tokens, residuals, extrapolated=True)


def maps():
    ours = {library: isolated(our_maps, tokens) for library, tokens in TOKENS.items()}
    for library, alike in ours.items():
        peer = isolated(peer_maps, library)
        apart = np.linalg.norm(alike.answer - peer.answer) / np.linalg.norm(peer.answer)
        agreement = require(apart < 1e-3, f"residuals within {apart:.0e}")
        report(f"Three maps on 160,000 tokens, beside {library}", ours["scikit-learn"], peer, agreement)
