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


def chosen_lag(features, responses, covariates):
    """The column of (event, lag) that least squares on the features explains best, beyond the covariates."""
    before = residual(responses, covariates)
    after = residual(responses, np.hstack([covariates, features]))
    return np.argmin(np.square(after).sum(0) / np.square(before).sum(0))


def chosen_penalty(features, response, covariates):
    """The penalty for one training part and its inner R², by a refit for each penalty and each chunk left out."""
    events = len(response)
    chunks = np.split(np.arange(events), range(0, events, min(64, events // 16)))[1:]

    def error(penalty):
        total = 0
        for chunk in chunks:
            rest = np.setdiff1d(range(events), chunk)
            clean = residual(features[rest], covariates[rest])
            weights = clean.T @ np.linalg.solve(clean @ clean.T + penalty * np.eye(len(rest)), response[rest])
            unexplained = response - features @ weights
            fitted = covariates[chunk] @ np.linalg.lstsq(covariates[rest], unexplained[rest])[0]
            total += np.square(unexplained[chunk] - fitted).sum()
        return total

    clean = residual(features, covariates)
    penalty = np.linalg.norm(clean @ clean.T) / 4
    best = error(penalty)
    for _ in range(5):
        lower = error(penalty / 4)
        if lower >= best * (1 - 12 / events):
            break
        penalty, best = penalty / 4, lower
    return penalty, 1 - best / error(1e15)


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
