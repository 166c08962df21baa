"""Sums of products of states, from which every ridge map and its held-out error follow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

Pair = tuple[int, int]


@dataclass
class Moments:
    """Float64 sums over tokens. `products[i, j]` is `H_i' H_j`, kept for `i <= j` where needed."""

    count: int
    sums: Tensor  # (level, dim)
    squares: Tensor  # (level,)
    products: dict[Pair, Tensor]

    @classmethod
    def empty(cls, levels: int, width: int, pairs: Iterable[Pair], device: torch.device) -> "Moments":
        def zeros(*shape: int) -> Tensor:
            return torch.zeros(shape, dtype=torch.float64, device=device)

        return cls(0, zeros(levels, width), zeros(levels), {pair: zeros(width, width) for pair in pairs})

    def add(self, states: np.ndarray) -> None:
        """Add states (token, level, dim)."""
        levels = torch.from_numpy(np.ascontiguousarray(states.swapaxes(0, 1), np.float64)).to(self.sums.device)
        self.count += len(states)
        self.sums += levels.sum(1)
        self.squares += torch.linalg.vector_norm(levels, dim=(1, 2)).square()
        for (i, j), product in self.products.items():
            product.addmm_(levels[i].T, levels[j])

    def product(self, rows: Sequence[int], columns: Sequence[int]) -> Tensor:
        blocks = [[self.products[i, j] if i <= j else self.products[j, i].T for j in columns] for i in rows]
        return torch.cat([torch.cat(row, dim=1) for row in blocks])

    def to_arrays(self) -> dict[str, np.ndarray]:
        named = {f"product {i} {j}": product for (i, j), product in self.products.items()}
        named |= {"count": torch.tensor([self.count]), "sums": self.sums, "squares": self.squares}
        return {name: value.cpu().numpy() for name, value in named.items()}

    @classmethod
    def from_arrays(cls, arrays: Iterable[tuple[str, np.ndarray]], device: torch.device) -> "Moments":
        named = {name: torch.as_tensor(value, device=device) for name, value in arrays}
        products = {}
        for name, value in named.items():
            if name.startswith("product "):
                _, i, j = name.split()
                products[int(i), int(j)] = value
        return cls(int(named["count"]), named["sums"], named["squares"], products)


def _mean(parts: Sequence[Moments], levels: Sequence[int]) -> Tensor:
    return torch.stack([part.sums[list(levels)].flatten() for part in parts]).sum(0) / sum(p.count for p in parts)


def _scatter(parts: Sequence[Moments], rows: Sequence[int], columns: Sequence[int], about: Sequence[Moments]) -> Tensor:
    """Products summed over `parts`, of states centred on their mean in `about`."""
    count = sum(part.count for part in parts)
    row_mean, column_mean = _mean(parts, rows), _mean(parts, columns)
    total = -count * torch.outer(row_mean, column_mean)
    for part in parts:
        total += part.product(rows, columns)
    return total.addr_(row_mean - _mean(about, rows), column_mean - _mean(about, columns), alpha=count)


def mean_scatter(folds: Sequence[Moments], sources: Sequence[int]) -> float:
    """The sources' sum of squares for an average dimension: the scale of a sensible penalty."""
    mean = _mean(folds, sources)
    total = sum(float(fold.squares[list(sources)].sum()) for fold in folds)
    about_mean = total - sum(fold.count for fold in folds) * float(mean @ mean)
    return max(about_mean, 1e-12 * total, 1e-30) / len(mean)


def held_out_r2(folds: Sequence[Moments], sources: Sequence[int], targets: Sequence[int], penalties: Tensor) -> Tensor:
    """R² (target, penalty) of ridge maps from `sources`, each fold predicted from the others."""
    explained = penalties.new_zeros(len(targets), len(penalties))
    total = penalties.new_zeros(len(targets), 1)
    for test in folds:
        train = [fold for fold in folds if fold is not test]
        values, vectors = torch.linalg.eigh(_scatter(train, sources, sources, train))
        shrink = 1 / (values.clamp_min(0) + penalties[:, None])
        test_gram = vectors.T @ _scatter([test], sources, sources, train) @ vectors
        for at, target in enumerate(targets):
            cross = vectors.T @ _scatter(train, sources, [target], train)
            test_cross = vectors.T @ _scatter([test], sources, [target], train)
            predicted = ((shrink @ (test_gram * (cross @ cross.T))) * shrink).sum(1)
            explained[at] += 2 * shrink @ (cross * test_cross).sum(1) - predicted
            mean = _mean(train, [target])
            total[at] += test.squares[target] - 2 * mean @ test.sums[target] + test.count * mean @ mean
    return explained / total.clamp_min(1e-30)


def ridge_map(folds: Sequence[Moments], sources: Sequence[int], target: int, penalty: float) -> tuple[Tensor, Tensor]:
    """The W and b that minimise `|H_target - H_sources W - b|^2 + penalty |W|^2` over all folds."""
    gram = _scatter(folds, sources, sources, folds)
    gram.diagonal().add_(penalty)
    weights = torch.linalg.solve(gram, _scatter(folds, sources, [target], folds))
    return weights, _mean(folds, [target]) - _mean(folds, sources) @ weights


def residual_covariance(folds: Sequence[Moments], sources: Sequence[int], target: int, weights: Tensor) -> Tensor:
    """The covariance (dim, dim) of `H_target - H_sources W` over all folds."""
    shared = weights.T @ _scatter(folds, sources, [target], folds)
    predicted = weights.T @ _scatter(folds, sources, sources, folds) @ weights
    scatter = _scatter(folds, [target], [target], folds) - shared - shared.T + predicted
    return scatter / sum(fold.count for fold in folds)
