"""Layer-wise probes."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from unshallow.errors import UnshallowError
from unshallow.numerics.devices import Device, choose_device
from unshallow.numerics.logistic import held_out_logits
from unshallow.probing.folds import FOLDS, probe_folds
from unshallow.probing.saturation import correctness
from unshallow.progress import tracking


def probe(
    states: np.ndarray,
    labels: Sequence[bool] | np.ndarray,
    groups: Sequence[object] | np.ndarray,
    *,
    penalty: float = 1.0,
    seed: int = 0,
    device: Device = "auto",
) -> np.ndarray:
    """Measure how well a linear classifier reads a label from each layer.

    The classifier is L2 logistic regression on standardised states, tested in 5 folds.

    Parameters
    ----------
    states : ndarray, shape (sentence, layer, dim)
        The sentences' states, as `LanguageModel.sentence_states` gives them, or their embeddings.
    labels : array-like, shape (sentence,)
        One of two values for each sentence, such as True for a good one.
    groups : array-like, shape (sentence,)
        Sentences with the same value stay in one fold. Give the two of a minimal pair the same value: splitting
        them drives accuracy below chance. There must be at least 5 groups.
    penalty : float
        The weight of the L2 penalty, which is 1 / C in scikit-learn.
    seed : int
        Decides how groups are dealt to folds.
    device : str or torch.device
        Where to compute: "auto", "cpu", "cuda" or "mps".

    Returns
    -------
    ndarray, shape (layer,)
        The share of held-out sentences that are classified correctly.

    Examples
    --------
    >>> import numpy as np
    >>> import unshallow as us
    >>> labels = np.tile([True, False], 50)
    >>> states = np.random.default_rng(0).normal(size=(100, 2, 8))
    >>> states[labels, 1] += 5  # only the second layer knows the label
    >>> float(us.probe(states, labels, groups=np.arange(100) // 2)[1])
    1.0
    """
    states = np.asarray(states)
    labels = np.asarray(labels)
    if states.ndim != 3 or not len(states) == len(labels) == len(groups):
        raise UnshallowError(
            f"expected states (sentence, layer, dim) with a label and a group for each sentence, "
            f"and got {states.shape}, {len(labels)} labels and {len(groups)} groups."
        )
    classes = np.unique(labels)
    if len(classes) != 2 or not np.isfinite(states).all():
        raise UnshallowError(f"a probe needs finite states and two labels, and got {len(classes)} labels.")
    good = labels == classes[1]
    folds = probe_folds(good, np.asarray(groups), seed)
    logits = layer_logits(lambda layer: states[:, layer], states.shape[1], good, folds, penalty, device)
    return correctness(logits, good).mean(0)


def layer_logits(
    read_layer: Callable[[int], np.ndarray],
    layers: int,
    labels: np.ndarray,
    folds: np.ndarray,
    penalty: float = 1.0,
    device: Device = "auto",
) -> np.ndarray:
    """Each sentence's held-out logit (sentence, layer), holding only a few layers at a time."""
    device = choose_device(device)
    training = torch.tensor(folds != np.arange(FOLDS)[:, None], device=device)
    good = torch.tensor(labels, device=device)
    width = read_layer(0).shape[1]
    room = 2**22 if device.type == "cpu" else 2**28  # in numbers: a CPU is fastest near its cache's size
    together = max(1, room // ((len(labels) + width) * width))
    logits = np.empty((len(labels), layers), np.float32)
    with tracking("Probing", layers) as advance:
        for start in range(0, layers, together):
            batch = np.stack([read_layer(layer) for layer in range(start, min(start + together, layers))])
            values = torch.as_tensor(batch, dtype=torch.float32, device=device)
            by_fold = held_out_logits(values, good, training, penalty).cpu().numpy()
            logits[:, start : start + together] = by_fold[:, folds, np.arange(len(labels))].T
            advance(len(batch))
    return logits


def one_fold_logits(
    states: np.ndarray, labels: np.ndarray, training: np.ndarray, penalty: float, device: Device = "auto"
) -> np.ndarray:
    """Every sentence's logit (sentence, layer) from probes that are trained on the rows where `training` holds."""
    device = choose_device(device)
    values = torch.as_tensor(states, dtype=torch.float32, device=device).transpose(0, 1)
    good = torch.tensor(labels, device=device)
    logits = held_out_logits(values, good, torch.tensor(training[None], device=device), penalty)
    return logits[:, 0].T.cpu().numpy()
