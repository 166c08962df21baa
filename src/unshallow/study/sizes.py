"""How large a study is, and roughly what it will take."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unshallow.encoding import limits
from unshallow.engine.tasks import Machine
from unshallow.features.space import FULL, Role
from unshallow.recordings.recording import Recording
from unshallow.settings.study_file import level_names
from unshallow.study.study import Study

_TOKENS_PER_WORD = 1.25
_LIBRARIES = 2**30  # bytes that Python and PyTorch take
_HELD_EVENTS = 6000  # the most whose kernel the tests hold at once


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
    """`seconds` is by stage, and `memory` and `disk` are bytes."""

    seconds: dict[str, float]
    memory: float
    disk: float


@dataclass
class _Cost:
    operations: dict[str, float]
    memory: float
    disk: float


def estimate(study: Study) -> Estimate:
    """From counts of operations and this machine's measured CPU speed, with nothing stored yet."""
    costs = [_encoding_cost(study, runs) for runs in study.by_participant().values()]
    if study.shape and study.settings.model:
        costs.insert(0, _model_cost(study))
    speed, seconds = _operations_per_second(), defaultdict[str, float](float)
    for cost in costs:
        for stage, operations in cost.operations.items():
            seconds[stage] += operations / speed
    memory = max((cost.memory for cost in costs), default=0)
    return Estimate(dict(seconds), memory + _LIBRARIES, sum(cost.disk for cost in costs))


def _models(study: Study) -> int:
    """How many times the maps are fitted and the stories embedded."""
    controls = study.settings.controls
    return 1 + controls.random_weights + bool(controls.other_layers)


def _model_cost(study: Study) -> _Cost:
    settings, models = study.settings, _models(study)
    assert study.shape and settings.model
    depth, width, context = study.shape.depth, study.shape.width, settings.model.context
    layer, levels = 22 * width**2, len(level_names(settings))  # operations for one token in one layer
    deepest = max(settings.layers.values(), default=depth * 5 // 8)

    sentences = probe_words = 0.0
    for level, (_, probe_set) in study.probe_sets.items():
        table = probe_set.sample(settings.probing.sample_of(level)).table
        share = 0.4 if probe_set.is_blimp else 1.0  # the filter keeps 26 of BLiMP's 67 paradigms
        sentences += share * len(table)
        probe_words += share * (table.sentence.str.count(" ") + 2).sum()
    probe_tokens = probe_words * _TOKENS_PER_WORD / 2  # shared prefixes save about half
    corpus_tokens = sum(text.count(" ") + 1 for text in study.corpus) * _TOKENS_PER_WORD or 240_000
    corpus_tokens = min(settings.corpus.tokens or np.inf, corpus_tokens)
    readings = context if study.exact_corpus else 1.5  # of each token of the corpus
    spoken = sum(len(story.words) for story in study.stories)

    operations = {
        "probe": probe_tokens * depth * layer + sentences * depth * width * (4 * width + 4000),
        "disentangle": models * corpus_tokens * (readings * deepest * layer + 8 * levels * width**2),
        "embed": models * spoken * _TOKENS_PER_WORD * context * deepest * layer,
    }
    moments = 64 * levels * width**2
    states = 4 * width * (sentences * (depth + 1) + 3 * spoken * levels * models)
    return _Cost(operations, 2 * depth * layer + moments, states + moments * models)


def _encoding_cost(study: Study, runs: Sequence[Recording]) -> _Cost:
    """One person's."""
    settings, surrogates, widths = study.settings, study.options.surrogates, level_widths(study).values()
    events, channels = sum(len(run.events) for run in runs), len(runs[0].header.used)
    targets, held = channels * len(study.lags), min(events, _HELD_EVENTS)
    designs = min(channels, 1 + len(runs[0].missing()))  # each set of events has its own
    blocks = settings.encoding.blocks or 40
    operations = memory = 0.0
    for width in widths:
        if settings.protocol == "paper":
            refit = min(4 * events * width + 10 * width**2, 2 * events**2)
            operations += targets * (surrogates + 60) * refit
        else:
            # The factors are fitted to the times in docs/performance.md.
            each_pair, weights = (1.0, 7.5) if settings.encoding.unique else (0.35, 0.3)
            curves = 10 * events * min(width, events / 2.5)
            operations += targets * (curves + each_pair * events * held + 1.4 * blocks**2 * surrogates)
            operations += designs * events * (weights * held**2 + 34 * min(width, events) ** 2)
            operations += 700 * blocks**2 * surrogates  # the products of signs, which no matrix product makes fast
            memory = 24 * held**2
    variants = _models(study) + settings.controls.shifted_text
    batches = 50 * events * (targets + min(events, sum(widths))) + 16 * (channels + 200) * surrogates
    memory += min(Machine.within(settings.memory_gb, settings.device).host_memory, batches)

    disk = len(widths) * (24 * targets + channels * (4 * surrogates + 80 * max(len(study.lags), 5)))
    for run in runs:  # a continuous signal is stored at four times the epochs' rate, at most
        decimated = np.nan_to_num(run.header.samples / run.header.rate * 4 * settings.encoding.rate, nan=np.inf)
        disk += 4 * len(run.header.used) * min(run.header.samples, decimated)
    return _Cost({"encode": variants * operations}, memory, disk)


def _operations_per_second() -> float:
    square, times = np.ones((1024, 1024), np.float32), []
    for _ in range(4):
        started = time.perf_counter()
        square @ square
        times.append(time.perf_counter() - started)
    return 0.75 * 2 * 1024**3 / min(times)
