"""What both estimators do with arrays."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from unshallow.errors import UnshallowError

FLOATS = (np.float64, np.float32)


class EstimatorError(UnshallowError, ValueError):
    """Also a `ValueError`, which is what scikit-learn's tools expect of bad input."""


@contextmanager
def checking(what: str) -> Iterator[None]:
    """Report a complaint of scikit-learn's checks as a problem with `what`."""
    try:
        yield
    except ValueError as error:
        raise EstimatorError(f"{what}: {error}") from None


def require_penalty(penalty: object) -> float:
    if not isinstance(penalty, int | float | np.integer | np.floating) or not 0 < penalty < np.inf:
        raise EstimatorError(f"a penalty must be a number above 0; got {penalty!r}.")
    return float(penalty)


def require_folds(folds: int) -> None:
    if not isinstance(folds, int | np.integer) or folds < 2:
        raise EstimatorError(f"folds must be a whole number, 2 or more; got {folds!r}.")


def as_tensor(values: np.ndarray) -> torch.Tensor:
    """Without a copy, unless PyTorch needs one."""
    return torch.from_numpy(np.require(values, requirements=["C", "W"]))


def spread_of(columns: np.ndarray, standardise: bool) -> np.ndarray:
    """What each column is divided by before it is penalised."""
    if not standardise:
        return np.ones(columns.shape[1])
    return np.where(np.ptp(columns, axis=0) > 0, columns.std(0, dtype=float), 1.0)


def correlations(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Pearson's r along the first axis; NaN where either does not vary."""
    predicted = predicted - predicted.mean(0)
    observed = observed - observed.mean(0, dtype=float)
    norms = np.linalg.norm(predicted, axis=0) * np.linalg.norm(observed, axis=0)
    return (predicted * observed).sum(0) / np.where(norms > 0, norms, np.nan)


def require_shape(predicted: np.ndarray, observed: np.ndarray) -> None:
    if predicted.shape != observed.shape:
        raise EstimatorError(f"the responses have shape {observed.shape}, and the predictions {predicted.shape}.")
