"""What workers do for an encoding: each task is one level and one batch of channels.

Consecutive tasks mostly share a level, so the machine keeps what was last derived from the features.
PyTorch is imported only when a task really runs.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from unshallow.encoding import limits
from unshallow.encoding.design import Design
from unshallow.encoding.groups import LevelFeatures
from unshallow.encoding.responses import Responses
from unshallow.encoding.scores import Curves, Flips, PaperScores, ShallowFit, UniqueScores
from unshallow.engine.tasks import Machine, Shared

if TYPE_CHECKING:
    import torch

    from unshallow.encoding.curves import LevelModels


def score_channels(
    machine: Machine,
    design: Shared[Design],
    batch: Responses,
    lags: np.ndarray,
    features: LevelFeatures,
    components: int | None,
    competitors: int,
    penalty: float | None,
) -> Curves:
    """Scoring channels."""
    from unshallow.encoding.curves import score_curves

    models = machine.keeper.get(
        ["curves", features, design, components, competitors, machine.device],
        lambda: _models(machine, design.value, [features], components, competitors),
    )
    return Curves.joined([score_curves(models, piece, penalty) for piece in _pieces(machine, design, batch, lags)])


def fit_shallow_levels(
    machine: Machine,
    design: Shared[Design],
    batch: Responses,
    lags: np.ndarray,
    full: LevelFeatures,
    shallow: Sequence[LevelFeatures],
    components: int | None,
    competitors: int,
    penalty: float | None,
) -> ShallowFit:
    """Comparing the shallow levels with the full embedding."""
    from unshallow.encoding.curves import fit_shallow

    full_models, shallow_models = machine.keeper.get(
        ["shallow", full, shallow, design, components, competitors, machine.device],
        lambda: [_models(machine, design.value, levels, components, competitors) for levels in ([full], shallow)],
    )
    pieces = _pieces(machine, design, batch, lags)
    return ShallowFit.joined([fit_shallow(full_models, shallow_models, piece, penalty) for piece in pieces])


def flip_responsive(
    machine: Machine,
    design: Shared[Design],
    batch: Responses,
    lags: np.ndarray,
    features: LevelFeatures,
    components: int | None,
    surrogates: int,
    seed: int,
) -> Flips:
    """Testing channels."""
    from unshallow.encoding.flips import BlockFlips
    from unshallow.encoding.matched import LagFilters
    from unshallow.encoding.responsive import ResponsiveTest

    filters = LagFilters(lags, _device(machine))
    test = machine.keeper.get(
        ["responsive", features, design, lags, components, machine.device],
        lambda: ResponsiveTest(_tensor(machine, design.value, features, components), design.value, filters),
    )
    flips = BlockFlips(design.value, filters, surrogates, seed, _device(machine), machine.memory // 8)
    pieces = _pieces(machine, design, batch, lags)
    return Flips.joined([flips.statistic(test.forms(piece), test.spread_kept) for piece in pieces])


def flip_unique(
    machine: Machine,
    design: Shared[Design],
    batch: Responses,
    lags: np.ndarray,
    features: LevelFeatures,
    others: Sequence[LevelFeatures],
    components: int | None,
    surrogates: int,
    seed: int,
) -> UniqueScores:
    """Testing each level's own activity."""
    from unshallow.encoding.flips import BlockFlips
    from unshallow.encoding.matched import LagFilters
    from unshallow.encoding.unique import UniqueTest

    filters = LagFilters(lags, _device(machine))

    def prepared() -> UniqueTest:
        own = _tensor(machine, design.value, features, components)
        # Whole, since a level's effect may lie outside its leading components.
        rest = [_tensor(machine, design.value, other, None) for other in others]
        return UniqueTest(own, rest, features.is_lexical(), design.value, filters)

    test = machine.keeper.get(["unique", features, others, design, lags, components, machine.device], prepared)
    flips = BlockFlips(design.value, filters, surrogates, seed, _device(machine), machine.memory // 8)
    pieces = _pieces(machine, design, batch, lags)
    return UniqueScores.joined(
        [flips.unique_scores(test.forms(piece), test.expected, test.spread_kept) for piece in pieces]
    )


def shuffle_channels(
    machine: Machine,
    design: Shared[Design],
    batch: Responses,
    lags: np.ndarray,
    features: LevelFeatures,
    components: int | None,
    penalty: float | None,
    surrogates: int,
    seed: int,
) -> PaperScores:
    """Scoring channels and shuffles."""
    from unshallow.encoding.paper import score_paper

    values = features.load()
    size = limits.channels_in_memory(len(design.value.order), len(lags), machine.memory)
    pieces = batch.tensors(design.value, _device(machine), size)
    return PaperScores.joined(
        [score_paper(values, design.value, piece, components, penalty, surrogates, seed) for piece in pieces]
    )


def _device(machine: Machine) -> "torch.device":
    from unshallow.numerics.devices import choose_device

    return choose_device(machine.device)


def _tensor(machine: Machine, design: Design, features: LevelFeatures, components: int | None) -> "torch.Tensor":
    import torch

    from unshallow.encoding.inputs import feature_tensor

    return feature_tensor(features.load(), design, components, _device(machine), torch.float32)


def _models(
    machine: Machine, design: Design, levels: Sequence[LevelFeatures], components: int | None, competitors: int
) -> "LevelModels":
    from unshallow.encoding.curves import LevelModels

    values = [features.load() for features in levels]
    return LevelModels(values, design, components, competitors, _device(machine), machine.memory // 4)


def _pieces(machine: Machine, design: Shared[Design], batch: Responses, lags: np.ndarray) -> Iterator["torch.Tensor"]:
    """The batch's responses, as many channels at a time as fit."""
    device, value = _device(machine), design.value
    size = limits.channels_at_speed(len(value.order), len(lags), machine.memory, device.type, value.blocks)
    return batch.tensors(value, device, size)
