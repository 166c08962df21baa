"""One fold's choices for the calibrated protocol, all made inside its training part."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch

from unshallow.encoding.design import Design
from unshallow.encoding.inputs import split_of
from unshallow.encoding.screening import Screen
from unshallow.encoding.search import Lattice, Walk
from unshallow.features.space import FULL
from unshallow.numerics.ridge import Features, Split, without


def tune_fold(
    features: Features,
    design: Design,
    batches: Iterable[torch.Tensor],
    fold: int,
    rivals: Sequence[str],
    penalty: float | None,
    memory: int,
) -> dict[str, np.ndarray]:
    """Choose penalties for the channels in `batches`, each a `response_tensor`. Channels come first in results.

    Gives each level's `penalty` and inner R² (`evidence`). With `rivals`, also the joint model's
    held-out sums, and each level's `gain` by block, over the model without it and over no model.
    """
    levels = list(features.levels)
    split = split_of(features, design, fold)
    train, test, columns, lags = _screened(split, batches, rivals)
    blocks = design.block[design.testing[fold], None] == np.arange(design.blocks)
    lattice = Lattice(split, train, test, torch.from_numpy(blocks).to(test), penalty, memory // 8)

    alone = {level: Walk([level], own, must_step=True) for level, own in zip(levels, columns, strict=False)}
    candidates = columns[len(levels) :]
    distinct, place = np.unique(candidates, return_inverse=True)
    joint = Walk(rivals, distinct)
    reduced = [Walk([other for other in rivals if other != level], distinct) for level in rivals]
    shallow = [Walk(rivals[:2], alone[FULL].targets, must_step=True)] if rivals and FULL in alone else []
    lattice.descend([*alone.values(), joint, *reduced, *shallow])

    empty = lattice.empty
    result = {
        "penalty": np.stack([lattice.penalty(walk.point, level) for level, walk in alone.items()], axis=1),
        "evidence": np.stack([1 - w.outcome[:, 0] / empty[w.targets, 0].clip(1e-12) for w in alone.values()], axis=1),
    }
    if rivals:
        result |= _joint_results(lattice, joint, dict(zip(rivals, reduced, strict=True)), place, lags[len(levels) :])
    if shallow:
        errors = [empty[alone[FULL].targets], alone[FULL].outcome, shallow[0].outcome]
        result["shallow_errors"] = np.stack([outcome[:, 3:].sum(1) for outcome in errors], axis=1)
    return result


def _screened(
    split: Split, batches: Iterable[torch.Tensor], rivals: Sequence[str]
) -> tuple[torch.Tensor, torch.Tensor, np.ndarray, np.ndarray]:
    """Training and test responses (target, event) at the screened lags; and (screen, channel) targets and lags."""
    screen, screens = None, len(split.features.levels) + len(rivals)
    trains, tests, columns, lags, offset = [], [], [], [], 0
    for batch in batches:
        _, channels, count = batch.shape
        responses = batch.flatten(1)
        train = without(split.train_basis, responses[split.train])
        if count > 1:
            screen = screen or Screen(split, rivals)
        best = screen.lags(train, count).cpu().numpy() if screen else np.zeros((screens, channels), int)
        wanted, place = np.unique(best + count * np.arange(channels), return_inverse=True)
        trains.append(train[:, wanted].T)
        tests.append(without(split.test_basis, responses[:, wanted][split.test]).T)
        columns.append(place + offset)
        lags.append(best)
        offset += len(wanted)
    return torch.cat(trains), torch.cat(tests), np.hstack(columns), np.hstack(lags)


def _joint_results(
    lattice: Lattice, joint: Walk, reduced: Mapping[str, Walk], place: np.ndarray, lags: np.ndarray
) -> dict[str, np.ndarray]:
    """Of a channel's candidate lags (`place` is candidate by channel), take the best by inner error."""
    empty = lattice.empty[joint.targets]
    channels = np.arange(place.shape[1])

    def best(baseline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        candidate = ((baseline[:, 0] - joint.outcome[:, 0]) / empty[:, 0].clip(1e-12))[place].argmax(0)
        return place[candidate, channels], lags[candidate, channels]

    gains, totals, gain_lags = [], [], []
    for level, walk in reduced.items():
        at, lag = best(walk.outcome)
        present = np.isfinite(lattice.penalty(joint.point[at], level))
        baselines = np.stack([walk.outcome[at, 3:], empty[at, 3:]], axis=1)
        gains.append((baselines - joint.outcome[at, None, 3:]) * present[:, None, None])
        totals.append(empty[at, 3:].sum(1))
        gain_lags.append(np.where(present, lag, np.nan))
    at, _ = best(empty)
    return {
        "gain": np.stack(gains, axis=1),
        "gain_total": np.stack(totals, axis=1),
        "gain_lag": np.stack(gain_lags, axis=1),
        "joint_sums": np.column_stack([joint.outcome[at, 1:3], empty[at, 3:].sum(1)]),
    }
