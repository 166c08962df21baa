"""How large a study is, and roughly what it will take."""

import time
from dataclasses import dataclass

import numpy as np

from unshallow.encoding import limits
from unshallow.features.space import FULL, Role
from unshallow.settings.study_file import level_names
from unshallow.study.study import Study

_TOKENS_PER_WORD = 1.25


def level_widths(study: Study) -> dict[str, int]:
    widths = dict.fromkeys([*level_names(study.settings), FULL], study.shape.width) if study.shape else {}
    for source in study.feature_sources:
        spaces = source.spaces(study.recordings[0])
        widths |= {space.name: space.width for space in spaces if space.role is not Role.COVARIATE}
    copies = len(study.recordings[0].files.settings.delays or [0])
    return {level: min(width * copies, study.settings.encoding.components or 2**62) for level, width in widths.items()}


def check_sizes(study: Study) -> None:
    people = study.by_participant().values()
    if people:
        events = max(sum(len(run.events) for run in runs) for runs in people)
        channels = sum(len(runs[0].header.used) for runs in people)
        limits.check_size(events, channels, len(study.lags), level_widths(study), study.options.surrogates)


@dataclass
class Estimate:
    seconds: dict[str, float]
    memory: float
    disk: float


def estimate(study: Study) -> Estimate:
    """From counts of operations and this machine's measured CPU speed, with nothing stored yet."""
    settings, operations, memory, disk = study.settings, {}, 0.0, 0.0
    controls = settings.controls
    models = 1 + controls.random_weights + bool(controls.other_layers)
    if study.shape and settings.model:
        depth, width, context = study.shape.depth, study.shape.width, settings.model.context
        block, levels = 22 * width**2, len(level_names(settings))
        deepest = max(settings.layers.values(), default=depth * 5 // 8)
        tables = [own.sample(settings.probing.sample_of(level)).table for level, (_, own) in study.probe_sets.items()]
        # The filter keeps 26 of BLiMP's 67 paradigms, and shared prefixes save about half the tokens.
        shares = [0.4 if own.is_blimp else 1.0 for _, own in study.probe_sets.values()]
        sentences = sum(share * len(table) for share, table in zip(shares, tables, strict=True))
        words = sum(
            share * (table.sentence.str.count(" ") + 2).sum() for share, table in zip(shares, tables, strict=True)
        )
        operations["probe"] = words * _TOKENS_PER_WORD / 2 * depth * block + sentences * depth * width * (
            4 * width + 4000
        )
        tokens = min(
            settings.corpus.tokens or np.inf,
            sum(text.count(" ") + 1 for text in study.corpus) * _TOKENS_PER_WORD or 240_000,
        )
        operations["disentangle"] = (
            models * tokens * ((context if study.exact_corpus else 1.5) * deepest * block + 8 * levels * width**2)
        )
        spoken = sum(len(story.words) for story in study.stories)
        operations["embed"] = models * spoken * _TOKENS_PER_WORD * context * deepest * block
        memory = 2 * depth * block + 64 * levels * width**2
        disk = 4 * width * (sentences * (depth + 1) + 3 * spoken * levels * models) + 64 * levels * width**2 * models
    for runs in study.by_participant().values():
        events, targets = sum(len(run.events) for run in runs), len(runs[0].header.used) * len(study.lags)
        for width in level_widths(study).values():
            if settings.protocol == "paper":
                refit = min(4 * events * width + 10 * width**2, 2 * events**2)
                each: float = (study.options.surrogates + 60) * refit
            else:
                each = (
                    12 * events * min(width, events / 5) * (1.5 if len(study.lags) > 1 else 8)
                    + 3300 * study.options.surrogates
                )
            operations["encode"] = operations.get("encode", 0) + (models + controls.shifted_text) * targets * each
            disk += 4 * (6 * targets + len(runs[0].header.used) * study.options.surrogates)
        for run in runs:  # a continuous signal is stored at four times the epochs' rate, at most
            decimated = np.nan_to_num(run.header.samples / run.header.rate * 4 * settings.encoding.rate, nan=np.inf)
            disk += 4 * len(run.header.used) * min(run.header.samples, decimated)
        memory = max(
            memory,
            min(settings.memory_gb * 2**30, 50 * events * (targets + min(events, sum(level_widths(study).values())))),
        )
    speed = _operations_per_second()
    return Estimate({stage: count / speed for stage, count in operations.items()}, memory + 2**30, disk)


def _operations_per_second() -> float:
    square, times = np.ones((1024, 1024), np.float32), []
    for _ in range(4):
        started = time.perf_counter()
        square @ square
        times.append(time.perf_counter() - started)
    return 0.75 * 2 * 1024**3 / min(times)
