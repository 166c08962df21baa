"""What the model predicts: each token's surprisal, and the entropy before it."""

import inspect
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch

from unshallow.errors import UnshallowError
from unshallow.language.forward import Network
from unshallow.language.windows import Window


@torch.inference_mode()
def read_predictions(
    model: Any, network: Network, windows: Sequence[Window], tokens: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Surprisal and entropy in bits at the windows' kept positions, after which `tokens` come.

    `model` is the whole causal model, and `network` its body.
    """
    ends = np.cumsum([window.kept for window in windows])
    surprisal, entropy = np.empty((2, len(tokens)))
    # The head is a large share of a small model's work, so it runs only where it is wanted.
    can_skip = "logits_to_keep" in inspect.signature(model.forward).parameters

    def shape(number: int) -> tuple[int, int]:
        return len(windows[number].tokens), windows[number].kept

    order = sorted(range(len(windows)), key=shape, reverse=True)

    def work(batch: slice) -> None:
        for (_, kept), alike in groupby(order[batch], key=shape):
            numbers = list(alike)
            ids = torch.tensor([windows[number].tokens for number in numbers], device=network.device)
            options = {"logits_to_keep": kept} if can_skip else {}
            logits = model(input_ids=ids, use_cache=False, **options).logits[:, -kept:]
            log_p = logits.flatten(0, 1).float().log_softmax(-1)
            places = (ends[numbers, None] + np.arange(-kept, 0)).ravel()
            following = torch.as_tensor(tokens[places], device=log_p.device)
            surprisal[places] = -log_p.gather(1, following[:, None])[:, 0].cpu().numpy()
            entropy[places] = torch.special.entr(log_p.exp()).sum(1).cpu().numpy()

    network.in_batches([len(windows[number].tokens) for number in order], work)
    if not np.isfinite(surprisal).all():
        raise UnshallowError(f"{network.name} gave non-finite probabilities in {model.dtype}. Try dtype float32.")
    return surprisal / np.log(2), entropy / np.log(2)
