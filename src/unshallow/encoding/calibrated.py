"""Held-out r at every lag, and each surrogate's peak, under the calibrated protocol."""

from functools import cache, partial

import numpy as np
import torch

from unshallow.encoding.design import FOLDS, Design, draw_signs
from unshallow.encoding.inputs import covariates_of, feature_tensors, split_of
from unshallow.encoding.scores import Scores
from unshallow.errors import UnshallowError
from unshallow.numerics.devices import precise
from unshallow.numerics.flips import Blocks, FoldOperator, SignedSums, correlation
from unshallow.numerics.ridge import without

_WELL_CONDITIONED = 100  # this far below the detection penalty, the condition number is at most 400: safe in float32


class Scorer:
    """Scores batches of channels for one level, keeping its operators between batches within `memory` bytes."""

    def __init__(
        self,
        features: np.ndarray,
        design: Design,
        components: int | None,
        surrogates: int,
        seed: int,
        device: torch.device,
        memory: int,
    ) -> None:
        self._design, self._device, self._memory = design, device, memory
        self._features = cache(partial(feature_tensors, {"level": features}, design, components))
        self._operators: dict[tuple[int, float], FoldOperator] = {}
        self._blocks = Blocks(torch.as_tensor(design.block, device=device), design.blocks)
        covariates = covariates_of(design)
        self._covariates = covariates.whole.float().to(device)
        self._tested = torch.as_tensor(design.fold_of_block == np.arange(FOLDS)[:, None], device=device)
        bases = [(rows, basis.float()) for (_, rows), (_, basis) in zip(covariates.rows, covariates.bases, strict=True)]
        rank = max(basis.shape[1] for _, basis in bases)
        self._test_covariates = self._blocks.spread(
            *(
                (rows.to(device), torch.nn.functional.pad(basis, (0, rank - basis.shape[1])).to(device))
                for rows, basis in bases
            )
        )
        signs = torch.tensor(draw_signs(design.blocks, surrogates, seed), dtype=torch.float32, device=device)
        self._same_fold = (self._tested[:, :, None] & self._tested[:, None]).any(0)
        patterns = (~self._same_fold, torch.ones_like(self._same_fold), self._same_fold)
        self._sums = [SignedSums(signs, pattern) for pattern in patterns]
        self._draws = len(signs)

    def _operator(self, fold: int, penalty: float) -> FoldOperator:
        if (operator := self._operators.pop((fold, penalty), None)) is None:
            split = split_of(self._features(self._device, torch.float32), self._design, fold)
            if penalty * _WELL_CONDITIONED < split.detection_penalty("level"):
                split = split_of(self._features(precise(self._device), torch.float64), self._design, fold)
            try:
                basis, weights = split.operator("level", penalty)
            except torch.linalg.LinAlgError:
                raise UnshallowError(f"a penalty of {penalty:g} is too small for these features.") from None
            operator = FoldOperator(
                self._blocks,
                slice(*np.searchsorted(self._design.fold_of_block, [fold, fold + 1])),
                split.train.to(self._device),
                weights.float().to(self._device),
                split.test.to(self._device),
                None if basis is None else basis.float().to(self._device),
            )
        while self._operators and (len(self._operators) + 1) * operator.nbytes > self._memory:
            del self._operators[next(iter(self._operators))]  # the one longest unused
        self._operators[fold, penalty] = operator
        return operator

    def score(self, batch: torch.Tensor, penalties: np.ndarray) -> Scores:
        """`batch` is a `response_tensor`, and `penalties` is (channel, fold)."""
        _, channels, lags = batch.shape
        responses = without(self._covariates, batch.flatten(1))
        responses *= responses.square().mean(0) > 1e-9  # what the covariates explain wholly leaves only rounding
        responses = self._blocks.spread((slice(None), responses))
        explained = (responses.mT @ self._test_covariates).transpose(0, 1)
        observed = -(explained @ explained.mT) * self._same_fold
        observed.diagonal(dim1=1, dim2=2).add_(responses.square().sum(1).T)
        product, predicted = torch.zeros_like(observed), torch.zeros_like(observed)
        fold_r = responses.new_empty(channels * lags, FOLDS)
        for fold, tested in enumerate(self._tested):
            test, train = tested.nonzero()[:, 0], (~tested).nonzero()[:, 0]
            forms = responses.new_empty(channels * lags, len(tested), len(train))
            for penalty in np.unique(penalties[:, fold]):
                operator = self._operator(fold, float(penalty))
                for targets in _groups(penalties[:, fold] == penalty, lags):
                    forms[targets] = operator.products(responses[..., targets])
            within, across = forms[:, : len(train)].flatten(1), forms[:, len(train) :].flatten(1)
            predicted.flatten(1).index_add_(1, (train[:, None] * len(tested) + train).flatten(), within)
            product.flatten(1).index_add_(1, (test[:, None] * len(tested) + train).flatten(), across)
            own = observed.flatten(1) @ (tested[:, None] & tested).flatten().float()
            fold_r[:, fold] = correlation(across.sum(1), within.sum(1), own)
        product = (product + product.mT) / 2

        r, peaks = responses.new_empty(channels, lags), responses.new_empty(channels, self._draws)
        step = max(1, (2**18 if self._device.type == "cpu" else 2**26) // (lags * self._draws))
        for start in range(0, channels, step):
            targets = slice(start * lags, (start + step) * lags)
            sums = (
                signed(forms[targets]) for signed, forms in zip(self._sums, (product, predicted, observed), strict=True)
            )
            drawn = correlation(*sums).view(-1, lags, self._draws)
            r[start : start + step], peaks[start : start + step] = drawn[..., 0], drawn.amax(1)
        fold_r = fold_r.view(channels, lags, FOLDS).mT
        return Scores(r.cpu().numpy(), fold_r.cpu().numpy(), peaks.cpu().numpy())


def _groups(chosen: np.ndarray, lags: int) -> list[slice | np.ndarray]:
    """The chosen channels' targets: slices, which need no copy, unless each would be too short to be fast."""
    if lags < 32 and not chosen.all():
        return [np.flatnonzero(np.repeat(chosen, lags))]
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2) * lags
    return [slice(start, stop) for start, stop in edges]
