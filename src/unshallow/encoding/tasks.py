"""What workers do for an encoding. PyTorch is imported only when a task really runs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from unshallow.encoding import limits
from unshallow.encoding.design import Design
from unshallow.encoding.groups import LevelFeatures
from unshallow.encoding.responses import Responses
from unshallow.encoding.scores import PaperScores, Scores
from unshallow.engine.tasks import Machine, Shared

if TYPE_CHECKING:
    import torch

    from unshallow.numerics.ridge import Features


def choose_penalties(
    machine: Machine,
    design: Shared[Design],
    levels: Mapping[str, LevelFeatures],
    competitors: Sequence[str],
    batches: Sequence[Responses],
    lags: int,
    fold: int,
    penalty: float | None,
    components: int | None,
) -> dict[str, np.ndarray]:
    """Choosing penalties."""
    import torch

    from unshallow.encoding.inputs import feature_tensors
    from unshallow.encoding.tuning import tune_fold
    from unshallow.numerics.devices import choose_device

    device = choose_device(machine.device)

    def tensors() -> "Features":
        arrays = {level: features.load() for level, features in levels.items()}
        return feature_tensors(arrays, design.value, components, device, torch.float32)

    features = machine.keeper.get([levels, design, components, machine.device], tensors)
    responses = _cached_pieces(batches, design.value, lags, device, machine.memory)
    return tune_fold(features, design.value, responses, fold, competitors, penalty, machine.memory)


def score_channels(
    machine: Machine,
    design: Shared[Design],
    features: LevelFeatures,
    batch: Responses,
    lags: int,
    penalties: np.ndarray,
    components: int | None,
    surrogates: int,
    seed: int,
) -> Scores:
    """Scoring channels and surrogates."""
    from unshallow.encoding.calibrated import Scorer
    from unshallow.numerics.devices import choose_device

    device = choose_device(machine.device)
    scorer = machine.keeper.get(
        [features, design, components, surrogates, seed, machine.device],
        lambda: Scorer(features.load(), design.value, components, surrogates, seed, device, machine.memory // 4),
    )
    parts, start = [], 0
    for responses in _cached_pieces([batch], design.value, lags, device, machine.memory):
        stop = start + responses.shape[1]
        parts.append(scorer.score(responses, penalties[start:stop]))
        start = stop
    return Scores.joined(parts)


def shuffle_channels(
    machine: Machine,
    design: Shared[Design],
    features: LevelFeatures,
    batch: Responses,
    lags: int,
    penalty: float | None,
    components: int | None,
    surrogates: int,
    seed: int,
) -> PaperScores:
    """Scoring channels and shuffles."""
    from unshallow.encoding.paper import score_paper
    from unshallow.numerics.devices import choose_device

    values = features.load()
    size = limits.channels_in_memory(len(design.value.order), lags, machine.memory)
    pieces = batch.tensors(design.value, choose_device(machine.device), size)
    return PaperScores.joined(
        [score_paper(values, design.value, piece, components, penalty, surrogates, seed) for piece in pieces]
    )


def _cached_pieces(
    batches: Sequence[Responses], design: Design, lags: int, device: "torch.device", memory: int
) -> Iterator["torch.Tensor"]:
    size = limits.channels_at_speed(len(design.order), lags, memory, device.type)
    for batch in batches:
        yield from batch.tensors(design, device, size)
