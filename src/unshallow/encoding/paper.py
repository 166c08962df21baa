"""The paper's protocol (its section 2.5): word-rate columns inside the ridge, and row shuffles with refits."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from unshallow.encoding.design import FOLDS, Design
from unshallow.encoding.inputs import feature_tensor
from unshallow.encoding.scores import PaperScores
from unshallow.numerics.devices import precise
from unshallow.numerics.ridge import standardised
from unshallow.progress import tracking

CHUNK = 32
RESAMPLES = 5
_RELATIVE_PENALTIES = np.logspace(-1.5, 3, 10)  # times the number of columns

Refit = Callable[[Tensor], Tensor]  # an order of the feature rows -> r (fold, target)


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


def _unit(columns: Tensor) -> Tensor:
    centred = columns - columns.mean(0)
    return centred / centred.square().sum(0).sqrt().clamp_min(1e-30)


def _pearson(predicted: Tensor, unit_observed: Tensor) -> Tensor:
    """For predictions that are already centred."""
    return (predicted * unit_observed).sum(0) / predicted.square().sum(0).sqrt().clamp_min(1e-30)


def _choose(columns: Tensor, responses: Tensor, design: Design, grid: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """The penalty (fold, target) with the best mean r over the resamples, and that r."""
    scores = responses.new_zeros(FOLDS, len(grid), responses.shape[1])
    for fold, training in enumerate(design.training):
        for fit, held in resamples(np.flatnonzero(training), fold, seed):
            train, test = (columns[rows] - columns[rows].mean(0) for rows in (fit, held))
            if train.shape[1] > len(train):
                values, vectors = torch.linalg.eigh(train @ train.T)
                into, out_of = vectors, test @ train.T @ vectors
            else:
                values, vectors = torch.linalg.eigh(train.T @ train)
                into, out_of = train @ vectors, test @ vectors
            values, into, out_of = (part.float().to(responses.device) for part in (values.clamp_min(0), into, out_of))
            projected, observed = into.T @ responses[fit], _unit(responses[held])
            for at, penalty in enumerate(grid):
                scores[fold, at] += _pearson(out_of / (values + penalty) @ projected, observed) / RESAMPLES
    inner_scores, best = scores.max(1)
    return grid[best], inner_scores


def refitter(embedding: Tensor, rates: Tensor, responses: Tensor, design: Design, penalties: Tensor) -> Refit:
    wide = embedding.shape[1] + rates.shape[1] > design.training.sum(1).min() / 2
    return (_kernel_refit if wide else _gram_refit)(embedding, rates, responses, design, penalties)


def _gram_refit(embedding: Tensor, rates: Tensor, responses: Tensor, design: Design, penalties: Tensor) -> Refit:
    """For few columns. A fold's training sums are the whole's, less the rows that it leaves out."""
    tests = [slice(rows.argmax(), rows.argmax() + rows.sum()) for rows in design.testing]
    gaps = [np.flatnonzero(rows) for rows in ~design.training & ~design.testing]
    observed = [_unit(responses[rows]) for rows in tests]
    means = [responses[rows].mean(0) for rows in design.training]

    def refit(order: Tensor) -> Tensor:
        columns = torch.cat([embedding[order], rates], dim=1)
        single = columns.float().to(responses.device)
        grams = [columns[rows].T @ columns[rows] for rows in tests]
        crosses = [single[rows].T @ responses[rows] for rows in tests]
        all_gram, all_cross = sum(grams[1:], grams[0]), sum(crosses[1:], crosses[0])
        scores = []
        for fold, (test, gap) in enumerate(zip(tests, gaps, strict=True)):
            total = columns[design.training[fold]].sum(0)
            gram = (
                all_gram
                - grams[fold]
                - columns[gap].T @ columns[gap]
                - torch.outer(total, total) / design.training[fold].sum()
            )
            cross = torch.sub(all_cross, crosses[fold], out=crosses[fold])
            cross.addr_(total.float().to(cross), means[fold], alpha=-1)
            if len(gap):
                cross.addmm_(single[gap].T, responses[gap], alpha=-1)
            values, vectors = (part.float().to(cross) for part in torch.linalg.eigh(gram))
            weights = (vectors.T @ cross).div_(values.clamp_min(0)[:, None] + penalties[fold])
            scores.append(_pearson((single[test] - single[test].mean(0)) @ vectors @ weights, observed[fold]))
        return torch.stack(scores)

    return refit


def _kernel_refit(embedding: Tensor, rates: Tensor, responses: Tensor, design: Design, penalties: Tensor) -> Refit:
    """For many columns. Shuffling rows only permutes `inv(X X' + penalty)`, so that is inverted once.

    The unshuffled columns join it by Woodbury's identity, giving M. The rows O left out are then
    predicted by `-inv(M_OO) M_OT y_T`.
    """
    kernel = embedding @ embedding.T
    unshuffled = torch.cat([rates, torch.ones_like(kernel[:, :1])], dim=1)
    identity = torch.eye(len(kernel)).to(kernel)
    inverses = {}
    for penalty in penalties.unique().tolist():
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel / penalty + identity)).contiguous()
        inverses[penalty] = inverse.float() if penalty >= 0.1 * embedding.shape[1] else inverse
    observed = [_unit(responses[rows]) for rows in design.testing]

    def refit(order: Tensor) -> Tensor:
        scores = torch.empty_like(penalties)
        for penalty, inverse in inverses.items():
            # In the unshuffled features' order, so that the inverse itself need not be permuted.
            moved = torch.empty_like(unshuffled).index_copy_(0, order, unshuffled).to(inverse)
            reach = inverse @ moved
            prior = torch.diag(moved.new_tensor([penalty] * rates.shape[1] + [0.0]))
            update = torch.linalg.solve(moved.T @ reach + prior, reach.T)
            for fold, training in enumerate(design.training):
                if not len(targets := (penalties[fold] == penalty).nonzero()[:, 0]):
                    continue
                out, train = np.flatnonzero(~training), np.flatnonzero(training)
                rows = torch.addmm(inverse[order[out]], reach[order[out]], update, alpha=-1)
                left = -torch.linalg.inv(rows[:, order[out]])[design.testing[fold][out]]
                left, right = left - left.mean(0), rows[:, order[train]]
                chosen = responses[:, targets][train]
                if len(targets) > len(train) or inverse.dtype == torch.float64:
                    predicted = (left @ right).float().to(chosen) @ chosen
                else:
                    predicted = left.to(chosen) @ (right.to(chosen) @ chosen)
                scores[fold, targets] = _pearson(predicted, observed[fold][:, targets])
        return scores

    return refit
