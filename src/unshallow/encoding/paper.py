"""The paper's protocol (its section 2.5): word-rate columns inside the ridge, and row shuffles with refits."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import FOLDS, Design
from unshallow.encoding.inputs import feature_tensor
from unshallow.encoding.refits import pearson, refitter, unit_columns
from unshallow.encoding.scores import PaperScores
from unshallow.numerics.devices import precise
from unshallow.numerics.products import gram_of, kernel_of, product
from unshallow.numerics.ridge import standardised
from unshallow.progress import tracking

CHUNK = 32
RESAMPLES = 5
_RELATIVE_PENALTIES = np.logspace(-1.5, 3, 10)  # times the number of columns


def r_embed(full: Tensor, word_rate: Tensor) -> Tensor:
    """What the embedding adds to the word-rate model, if the two are orthogonal."""
    return full.sign() * (full.square() - word_rate.square()).clamp_min(0).sqrt()


def penalty_grid(columns: int) -> np.ndarray:
    return columns * _RELATIVE_PENALTIES


def resamples(train: np.ndarray, fold: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Inner splits, each leaving out a random fifth of the training part's chunks."""
    length = min(CHUNK, max(2, len(train) // 5))
    chunk = np.minimum(np.arange(len(train)) // length, len(train) // length - 1)  # the last takes the remainder
    generator = np.random.default_rng([seed, fold])
    for _ in range(RESAMPLES):
        left_out = np.isin(chunk, generator.permutation(chunk[-1] + 1)[: max(1, (chunk[-1] + 1) // 5)])
        yield train[~left_out], train[left_out]


def shuffles(events: int, count: int, seed: int) -> Iterator[np.ndarray]:
    """The rows as observed, then `count` shuffles."""
    generator = np.random.default_rng([seed, FOLDS])
    yield np.arange(events)
    yield from (generator.permutation(events) for _ in range(count))


def score_paper(
    features: np.ndarray,
    design: Design,
    batch: Tensor,
    components: int | None,
    penalty: float | None,
    surrogates: int,
    seed: int,
) -> PaperScores:
    """R_embed of a `response_tensor`, and its peak under each shuffle, at the penalties chosen for the real order."""
    events, channels, lags = batch.shape
    responses = batch.flatten(1)
    embedding = feature_tensor(features, design, components, precise(batch.device), torch.float64)
    rates = standardised(torch.from_numpy(design.covariates)).to(embedding)

    def choose(columns: Tensor) -> tuple[Tensor, Tensor]:
        grid = np.array([penalty]) if penalty else penalty_grid(columns.shape[1])
        return _choose(columns, responses, design, torch.tensor(grid).to(responses), seed)

    unshuffled = torch.arange(events, device=embedding.device)
    word_rate = responses.new_zeros(FOLDS, 1)
    if rates.shape[1]:
        word_rate = refitter(embedding[:, :0], rates, responses, design, choose(rates)[0])(unshuffled)
    penalties, inner_scores = choose(torch.cat([embedding, rates], dim=1))
    refit = refitter(embedding, rates, responses, design, penalties)

    def pooled(by_fold: Tensor) -> Tensor:
        return r_embed(by_fold.mean(0), word_rate.mean(0)).view(channels, lags)

    def by_channel(values: Tensor) -> np.ndarray:
        """(channel, fold, lag) from (fold, target)."""
        return values.view(FOLDS, channels, lags).transpose(0, 1).cpu().numpy()

    observed = refit(unshuffled)
    peaks = [pooled(observed).amax(1)]
    with tracking("Shuffling", surrogates) as advance:
        for order in islice(shuffles(events, surrogates, seed), 1, None):
            peaks.append(pooled(refit(torch.as_tensor(order, device=embedding.device))).amax(1))
            advance(1)
    return PaperScores(
        r=pooled(observed).cpu().numpy(),
        fold_r=by_channel(r_embed(observed, word_rate)),
        penalty=by_channel(penalties),
        inner_score=by_channel(inner_scores).max(-1),
        peaks=torch.stack(peaks, dim=1).cpu().numpy(),
    )


def _choose(columns: Tensor, responses: Tensor, design: Design, grid: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """The penalty (fold, target) with the best mean r over the resamples, and that r."""
    scores = responses.new_zeros(FOLDS, len(grid), responses.shape[1])
    for fold, training in enumerate(design.training):
        for fit, held in resamples(np.flatnonzero(training), fold, seed):
            train, test = (columns[rows] - columns[rows].mean(0) for rows in (fit, held))
            if train.shape[1] > len(train):
                values, vectors = torch.linalg.eigh(kernel_of(train))
                into, out_of = vectors, test @ train.T @ vectors
            else:
                values, vectors = torch.linalg.eigh(gram_of(train))
                into, out_of = train @ vectors, test @ vectors
            values, into, out_of = (part.float().to(responses.device) for part in (values.clamp_min(0), into, out_of))
            projected, observed = product(into.T, responses[fit]), unit_columns(responses[held])
            for at, penalty in enumerate(grid):
                predicted = product(out_of / (values + penalty), projected)
                scores[fold, at] += pearson(predicted, observed) / RESAMPLES
    inner_scores, best = scores.max(1)
    return grid[best], inner_scores
