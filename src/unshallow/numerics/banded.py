"""Ridge regression with a penalty for each feature space and each target.

A fit minimises `|y - b - sum_s X_s w_s|^2 + sum_s penalty_s |w_s|^2`, where `penalty_s = strength / share_s`.
One eigendecomposition serves a set of shares, with every strength and every target.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

_TARGETS_AT_A_TIME = 4096


@dataclass(frozen=True)
class Penalties:
    shares: Tensor  # (candidate, space); 0 leaves a space out
    candidate: Tensor  # (target,): each target's row of `shares`
    strength: Tensor  # (target,)

    def by_space(self) -> Tensor:
        """(target, space)."""
        return self.strength[:, None] / self.shares[self.candidate]


class _Training:
    """Centred training rows, held as a Gram matrix or as each space's kernel, whichever is smaller."""

    def __init__(self, spaces: Sequence[Tensor], responses: Tensor) -> None:
        self.spaces = [space - space.mean(0) for space in spaces]
        self.widths = torch.tensor([space.shape[1] for space in spaces], device=responses.device)
        self.is_wide = int(self.widths.sum()) > len(responses)
        self.products = responses - responses.mean(0)
        if self.is_wide:
            self._kernels = [space @ space.T for space in self.spaces]
        else:
            joined = torch.cat(self.spaces, dim=1)
            self._gram = joined.T @ joined
            self.products = joined.T @ self.products

    def decomposed(self, shares: Tensor) -> tuple[Tensor, Tensor]:
        """Eigenvalues and a basis B, such that the solution is `B diag(1 / (values + strength)) B' products`.

        The solution is the weights, or where the features are wide, a coefficient for each row.
        """
        if self.is_wide:
            values, vectors = torch.linalg.eigh(_mixed(self._kernels, shares))
            return values.clamp_min(0), vectors
        scales = shares.sqrt().repeat_interleave(self.widths)
        present = scales > 0
        values, vectors = torch.linalg.eigh((scales[:, None] * self._gram * scales)[present][:, present])
        basis = vectors.new_zeros(len(scales), len(values))
        basis[present] = scales[present, None] * vectors
        return values.clamp_min(0), basis


def _mixed(kernels: Sequence[Tensor], shares: Tensor) -> Tensor:
    total = torch.zeros_like(kernels[0])
    for kernel, share in zip(kernels, shares.tolist(), strict=True):
        total.add_(kernel, alpha=share)
    return total


def candidate_shares(spaces: int) -> Tensor:
    """(candidate, space): all alike, and each space far above the others, far below them, alone, and left out."""
    own = torch.eye(spaces, dtype=torch.float64)
    others = 1 - own
    raised = [own + weight * others for weight in (1, 0.1, 0.01, 0)]
    lowered = [others + weight * own for weight in (0.1, 0)] if spaces > 2 else []
    shares = torch.cat([*raised, *lowered])
    return (shares / shares.sum(1, keepdim=True)).unique(dim=0)


def choose_penalties(spaces: Sequence[Tensor], responses: Tensor, folds: Tensor) -> Penalties:
    """Each target's candidate with the least squared error on held-out rows. `folds` has a number for each row."""
    # Shares are of each space's total variance, so that the candidates suit any width and any unit.
    totals = torch.stack([(space - space.mean(0)).square().sum() for space in spaces])
    totals = torch.where(totals > 0, totals, 1)
    shares = candidate_shares(len(spaces)).to(totals)
    strengths = torch.logspace(-6, 1, 15).to(totals)
    # Single precision is ample to rank the candidates.
    scaled = [((space - space.mean(0)) / total.sqrt()).float() for space, total in zip(spaces, totals, strict=True)]
    standard = torch.nn.functional.normalize(responses - responses.mean(0), dim=0, eps=1e-30).float()
    errors = standard.new_zeros(len(shares), len(strengths), responses.shape[1])
    for fold in folds.unique():
        _add_errors(errors, scaled, standard, folds == fold, shares.float(), strengths.tolist())
    best = errors.flatten(0, 1).argmin(0)
    return Penalties(shares / totals, best // len(strengths), strengths[best % len(strengths)])


def _add_errors(
    errors: Tensor, spaces: Sequence[Tensor], responses: Tensor, test: Tensor, shares: Tensor, strengths: list[float]
) -> None:
    """Add one fold's squared errors (candidate, strength, target), less a constant for each target."""
    training = _Training([space[~test] for space in spaces], responses[~test])
    tested = [space[test] - space[~test].mean(0) for space in spaces]
    observed = responses[test] - responses[~test].mean(0)
    if training.is_wide:
        kernels = [rows @ space.T for rows, space in zip(tested, training.spaces, strict=True)]
    else:  # predictions lie in the span of the test rows, which may have far fewer dimensions than there are rows
        span, features = torch.linalg.qr(torch.cat(tested, dim=1))
        observed = span.T @ observed
    for by_strength, candidate in zip(errors, shares, strict=True):
        values, basis = training.decomposed(candidate)
        readout = (_mixed(kernels, candidate) if training.is_wide else features) @ basis
        for start in range(0, responses.shape[1], _TARGETS_AT_A_TIME):
            some = slice(start, start + _TARGETS_AT_A_TIME)
            projected = basis.T @ training.products[:, some]
            for error, strength in zip(by_strength, strengths, strict=True):
                residuals = torch.addmm(observed[:, some], readout / (values + strength), projected, alpha=-1)
                error[some] += residuals.square_().sum(0)


def banded_weights(spaces: Sequence[Tensor], responses: Tensor, penalties: Penalties) -> Tensor:
    """(feature, target), with the spaces' features in turn."""
    training = _Training(spaces, responses)
    weights = responses.new_empty(int(training.widths.sum()), responses.shape[1])
    for candidate in penalties.candidate.unique():
        shares = penalties.shares[candidate]
        values, basis = training.decomposed(shares)
        for targets in (penalties.candidate == candidate).nonzero()[:, 0].split(_TARGETS_AT_A_TIME):
            projected = basis.T @ training.products[:, targets]
            solution = basis @ (projected / (values[:, None] + penalties.strength[targets]))
            if training.is_wide:
                by_space = zip(shares, training.spaces, strict=True)
                solution = torch.cat([share * (space.T @ solution) for share, space in by_space])
            weights[:, targets] = solution
    return weights
