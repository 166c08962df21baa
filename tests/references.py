"""Slow, literal float64 twins of the fast paths, written from the formulas."""

import numpy as np
from scipy.stats import pearsonr, zscore
from sklearn.linear_model import Ridge


def residual(values, covariates):
    return values - covariates @ np.linalg.lstsq(covariates, values, rcond=1e-9)[0]


def refit_r(features, responses, design, penalties):
    """Held-out r of (event, target) by one explicit refit for each fold. Rows are in the design's order."""
    features, nuisance = zscore(features), design.nuisance
    predicted, observed = np.zeros_like(responses), np.zeros_like(responses)
    for train, test, penalty in zip(design.training, design.testing, penalties, strict=True):
        model = Ridge(penalty, fit_intercept=False, solver="svd")
        model.fit(residual(features[train], nuisance[train]), residual(responses[train], nuisance[train]))
        predicted[test] = model.predict(residual(features[test], nuisance[test])).reshape(test.sum(), -1)
        observed[test] = residual(responses[test], nuisance[test])
    return (predicted * observed).sum(0) / np.linalg.norm(predicted, axis=0) / np.linalg.norm(observed, axis=0)


def paper_protocol(features, rates, responses, design, orders, resamples, grid_for):
    """Section 2.5 on (event, target): R_embed for each order of the feature rows."""

    def fit_score(columns, train, test, penalty):
        return pearsonr(
            Ridge(penalty).fit(columns[train], responses[train]).predict(columns[test]), responses[test]
        ).statistic

    def choose(columns):
        grid, chosen = grid_for(columns.shape[1]), []
        for fold, training in enumerate(design.training):
            splits = list(resamples(np.flatnonzero(training), fold))
            scores = [np.mean([fit_score(columns, *split, penalty) for split in splits], axis=0) for penalty in grid]
            chosen.append(grid[np.argmax(scores, axis=0)])
        return chosen

    def cross_validate(columns, chosen):
        folds = zip(design.training, design.testing, chosen, strict=True)
        return np.mean([fit_score(columns, *fold) for fold in folds], axis=0)

    features, rates = zscore(features), zscore(rates)
    word_rate = cross_validate(rates, choose(rates))
    chosen = choose(np.hstack([features, rates]))
    full = np.array([cross_validate(np.hstack([features[order], rates]), chosen) for order in orders])
    return np.sign(full) * np.sqrt(np.maximum(0, full**2 - word_rate**2))
