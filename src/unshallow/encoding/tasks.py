"""What workers do for an encoding: each task is one batch of channels, for one level or for all.

Consecutive tasks mostly share their levels, so the machine keeps what was last derived from the features.
PyTorch is imported only when a task really runs.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from unshallow.encoding import limits
from unshallow.encoding.design import FOLDS, Design
from unshallow.encoding.groups import LevelFeatures
from unshallow.encoding.responses import Responses
from unshallow.encoding.scores import CalibratedCurves, Flips, PaperScores, ShallowFit, UniqueScores
from unshallow.engine.tasks import Machine, Shared

if TYPE_CHECKING:
    import torch

    from unshallow.encoding.curves import LevelModels

Result = TypeVar("Result")


def score_channels(
    machine: Machine,
    design: Shared[Design],
    batch: Responses,
    lags: np.ndarray,
    features: LevelFeatures,
    components: int | None,
    competitors: int,
    penalty: float | None,
) -> CalibratedCurves:
    """Scoring channels."""
    from unshallow.encoding.curves import score_curves

    models = machine.keeper.get(
        ["curves", features, design, components, competitors, machine.device],
        lambda: _models(machine, design.value, [features], components, competitors),
    )
    pieces = _in_pieces(lambda responses: score_curves(models, responses, penalty), machine, design, batch, lags)
    return CalibratedCurves.joined(pieces)


def fit_shallow_levels(
    machine: Machine,
    design: Shared[Design],
    batch: Responses,
    lags: np.ndarray,
    tuned_lags: np.ndarray,
    shallow: Sequence[LevelFeatures],
    components: int | None,
    competitors: int,
    penalty: float | None,
) -> ShallowFit:
    """Comparing the shallow levels with the full embedding."""
    from unshallow.encoding.curves import fit_shallow

    models = machine.keeper.get(
        ["shallow", shallow, design, components, competitors, machine.device],
        lambda: _models(machine, design.value, shallow, components, competitors),
    )
    device = _device(machine)
    size = limits.channels_at_speed(len(design.value.order), len(lags), memory_of(machine), device.type)
    responses = batch.tensor_at(tuned_lags, design.value, device, size)
    size = limits.channels_at_speed(len(design.value.order), FOLDS, memory_of(machine), device.type)
    return ShallowFit.joined([fit_shallow(models, piece, penalty) for piece in responses.split(size, dim=1)])


def flip_responsive(
    machine: Machine,
    design: Shared[Design],
    batch: Responses,
    lags: np.ndarray,
    levels: Sequence[LevelFeatures],
    components: int | None,
    surrogates: int,
    seed: int,
) -> list[Flips]:
    """Testing channels."""
    from unshallow.encoding.flips import BlockFlips
    from unshallow.encoding.matched import LagFilters
    from unshallow.encoding.responsive import ResponsiveTests

    device = _device(machine)
    filters = LagFilters(lags, device)
    features = (_tensor(machine, design.value, level, components) for level in levels)
    tests = machine.keeper.get(
        ["responsive", levels, design, lags, components, machine.device],
        lambda: ResponsiveTests(features, design.value, filters, device),
    )
    flips = BlockFlips(design.value, filters, surrogates, seed, device, memory_of(machine) // 8)

    def test(responses: "torch.Tensor") -> list[Flips]:
        by_level = zip(tests.forms(responses), tests.weights, strict=True)
        return [flips.statistic(forms, weights.spread_kept) for forms, weights in by_level]

    pieces = _in_pieces(test, machine, design, batch, lags)
    return [Flips.joined(level) for level in zip(*pieces, strict=True)]


def flip_unique(
    machine: Machine,
    design: Shared[Design],
    batch: Responses,
    lags: np.ndarray,
    levels: Sequence[LevelFeatures],
    components: int | None,
    surrogates: int,
    seed: int,
) -> list[UniqueScores]:
    """Testing each level's own activity."""
    from unshallow.encoding.flips import BlockFlips
    from unshallow.encoding.matched import LagFilters
    from unshallow.encoding.unique import Competitor, UniqueTests

    device = _device(machine)
    filters = LagFilters(lags, device)

    def competitor(level: LevelFeatures) -> Competitor:
        whole = _tensor(machine, design.value, level, None)
        tested = _tensor(machine, design.value, level, components) if components else whole
        return Competitor(tested, whole, level.is_lexical())

    tests = machine.keeper.get(
        ["unique", levels, design, lags, components, machine.device],
        lambda: UniqueTests([competitor(level) for level in levels], design.value, filters),
    )
    flips = BlockFlips(design.value, filters, surrogates, seed, device, memory_of(machine) // 8)

    def test(responses: "torch.Tensor") -> list[UniqueScores]:
        return [flips.unique_scores(forms) for forms in tests.forms(responses)]

    pieces = _in_pieces(test, machine, design, batch, lags, len(levels))
    return [UniqueScores.joined(level) for level in zip(*pieces, strict=True)]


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
    size = limits.channels_in_memory(len(design.value.order), len(lags), memory_of(machine))
    pieces = (batch.tensor(channels, design.value, _device(machine)) for channels in batch.slices(size))
    return PaperScores.joined(
        [score_paper(values, design.value, piece, components, penalty, surrogates, seed) for piece in pieces]
    )


def memory_of(machine: Machine) -> int:
    """The budget in bytes. Only the worker knows what its GPU has."""
    from unshallow.numerics.devices import gpu_memory

    return machine.memory or gpu_memory(_device(machine)) or machine.host_memory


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
    return LevelModels(values, design, components, competitors, _device(machine), memory_of(machine) // 4)


def _in_pieces(
    work: Callable[["torch.Tensor"], Result],
    machine: Machine,
    design: Shared[Design],
    batch: Responses,
    lags: np.ndarray,
    levels: int = 1,
) -> list[Result]:
    """`work` on the batch's responses, as many channels at a time as fit beside the block forms of so many `levels`."""
    from unshallow.numerics.threads import side_by_side

    device, memory = _device(machine), memory_of(machine)
    events, blocks = len(design.value.order), design.value.blocks
    fitting = limits.channels_in_memory(events, len(lags), memory, blocks, levels)
    size = limits.channels_at_speed(events, len(lags), memory, device.type, blocks, levels)
    return side_by_side(
        lambda channels: work(batch.tensor(channels, design.value, device)), batch.slices(size), fitting // size
    )
