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
    """Held-out accuracy (layer,) of L2 logistic probes on `states` (sentence, layer, dim).

    Sentences with the same label in `groups`, such as the two of a pair, stay in one fold.
    """
    states, labels = np.asarray(states), np.asarray(labels)
    if states.ndim != 3 or not len(states) == len(labels) == len(groups):
        raise UnshallowError(
            f"expected states (sentence, layer, dim) with a label and a group for each sentence, "
            f"and got {states.shape}, {len(labels)} labels and {len(groups)} groups."
        )
    if len(classes := np.unique(labels)) != 2 or not np.isfinite(states).all():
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
            found = held_out_logits(torch.as_tensor(batch, dtype=torch.float32, device=device), good, training, penalty)
            logits[:, start : start + together] = found.cpu().numpy()[:, folds, np.arange(len(labels))].T
            advance(len(batch))
    return logits
