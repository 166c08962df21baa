"""The probe stage: from probe sets and a model to curves and saturation layers."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from unshallow.engine.executor import Executor
from unshallow.engine.tasks import Task
from unshallow.errors import UnshallowError
from unshallow.language.source import ModelSource, inspect
from unshallow.probing.folds import BAG_OF_WORDS_LIMIT, probe_folds
from unshallow.probing.published import published_layer
from unshallow.probing.saturation import EPSILONS, Curve, correctness, pair_accuracy
from unshallow.probing.sets import ProbeSet
from unshallow.settings.model import Probing
from unshallow.study import probe_tasks

_SHARD_NUMBERS = 2**27  # half a gigabyte of states at a time
_SHARD_SENTENCES = 2048


@dataclass(frozen=True)
class ProbeTask:
    """One task of one set, such as a BLiMP paradigm, ready for any model."""

    level: str
    name: str
    table: pd.DataFrame  # a row for each sentence, as in `ProbeSet`
    folds: np.ndarray  # (sentence,)

    @classmethod
    def of(cls, level: str, name: str, table: pd.DataFrame, seed: int) -> "ProbeTask":
        return cls(level, name, table, probe_folds(table.label.to_numpy(), table.group.to_numpy(), seed))

    @property
    def labels(self) -> np.ndarray:
        return self.table.label.to_numpy()


@dataclass(frozen=True)
class ProbePlan:
    """What a study probes."""

    sets: dict[str, str]  # level -> the set's name
    tasks: list[ProbeTask]
    overview: pd.DataFrame  # a row for each task, the dropped ones too


@dataclass(frozen=True)
class _TaskOverview:
    """A row of the table `probe_sets`."""

    level: str
    set: str
    task: str
    kept: bool
    sentences: int
    available: int
    bag_of_words: float
    identical_pairs_in_set: int


def bag_of_words(executor: Executor, tasks: Sequence[ProbeTask]) -> list[float]:
    """Each task's held-out accuracy from word counts alone."""
    baselines = [
        Task(probe_tasks.baseline, sentences=task.table.sentence.tolist(), labels=task.labels, folds=task.folds)
        for task in tasks
    ]
    return [record["accuracy"] for record in executor.results(baselines)]


def plan_probes(
    executor: Executor, sets: Mapping[str, tuple[str, ProbeSet]], settings: Probing, seed: int
) -> ProbePlan:
    """Take every task's bag-of-words baseline, filter BLiMP by it, and draw the sample."""
    tasks, rows = [], []
    for level, (name, probe_set) in sets.items():
        dropped = _solved_by_words(executor, level, name, probe_set)
        sample = probe_set.sample(settings.sample_of(level), seed).table
        kept = _tasks_of(level, name, sample[~sample.task.isin(dropped)], seed)
        if not kept:
            raise UnshallowError(f"{name}: word counts alone solve every paradigm, so the filter keeps none.")
        tasks += kept

        available = probe_set.table.task.value_counts()
        used = {task.name: len(task.table) for task in kept}
        baselines = dict(zip(used, bag_of_words(executor, kept), strict=True)) | dropped
        for task, baseline in baselines.items():
            counts = (used.get(task, 0), available[task])
            rows.append(_TaskOverview(level, name, task, task in used, *counts, baseline, probe_set.identical_pairs))
    return ProbePlan({level: name for level, (name, _) in sets.items()}, tasks, pd.DataFrame(rows))


def _tasks_of(level: str, set_name: str, table: pd.DataFrame, seed: int) -> list[ProbeTask]:
    tasks = []
    for name, own in table.groupby("task"):
        try:
            tasks.append(ProbeTask.of(level, str(name), own, seed))
        except UnshallowError as error:
            raise UnshallowError(f"{set_name}, task {name!r}: {error}") from None
    return tasks


def _solved_by_words(executor: Executor, level: str, set_name: str, probe_set: ProbeSet) -> dict[str, float]:
    """The BLiMP paradigms to drop, with their baselines. Neither the sample nor the seed changes which they are."""
    if not probe_set.is_blimp:
        return {}
    paradigms = _tasks_of(level, set_name, probe_set.table, seed=0)
    baselines = zip(paradigms, bag_of_words(executor, paradigms), strict=True)
    return {task.name: accuracy for task, accuracy in baselines if accuracy > BAG_OF_WORDS_LIMIT}


class StoredStates:
    """The tasks that read a plan's sentences with one model, and where in their results each sentence lies."""

    def __init__(self, plan: ProbePlan, source: ModelSource) -> None:
        shape = inspect(source.name, source.revision)
        self._size = min(_SHARD_SENTENCES, max(1, _SHARD_NUMBERS // ((shape.depth + 1) * shape.width)))
        self._sentences: dict[str, pd.Index] = {}
        self._shards: dict[str, list[Task]] = {}
        for level in plan.sets:
            # Sorted across the whole set, so that sentences with a common start share a shard.
            sentences = sorted({text for task in plan.tasks if task.level == level for text in task.table.sentence})
            self._sentences[level] = pd.Index(sentences)
            self._shards[level] = [
                Task(probe_tasks.sentence_states, source=source, sentences=sentences[start : start + self._size])
                for start in range(0, len(sentences), self._size)
            ]

    def rows(self, level: str, table: pd.DataFrame) -> list[probe_tasks.ShardRows]:
        """The `shards` argument of a task that needs the states of these sentences."""
        shards, rows = np.divmod(self._sentences[level].get_indexer(table.sentence), self._size)
        found = []
        for shard in np.unique(shards):
            places = np.flatnonzero(shards == shard)
            found.append(probe_tasks.ShardRows(self._shards[level][shard], rows[places], places))
        return found


def run_probes(
    executor: Executor, plan: ProbePlan, source: ModelSource, settings: Probing, seed: int
) -> dict[str, pd.DataFrame]:
    """The probe tables of one model, by name."""
    stored = StoredStates(plan, source)
    probes = [
        Task(
            probe_tasks.probe_logits,
            shards=stored.rows(task.level, task.table),
            labels=task.labels,
            folds=task.folds,
            penalty=settings.penalty,
        )
        for task in plan.tasks
    ]
    probed = [(task, record["logits"]) for task, record in zip(plan.tasks, executor.results(probes), strict=True)]
    by_task = pd.concat([_task_curve(task, logits) for task, logits in probed], ignore_index=True)

    curves, layers, by_epsilon = [], [], []
    for level, name in plan.sets.items():
        curve = Curve.of([(task.table, logits) for task, logits in probed if task.level == level], seed)
        curves.append(_level_curve(level, curve, by_task))
        for epsilon in sorted({*EPSILONS, settings.epsilon}):
            by_epsilon.append({"level": level, "epsilon": epsilon, **asdict(curve.saturation(epsilon))})
        kept = plan.overview[(plan.overview.level == level) & plan.overview.kept]
        layers.append(
            {
                "level": level,
                "set": name,
                **asdict(curve.saturation(settings.epsilon)),
                "above_chance": curve.above_chance,
                "best_accuracy": curve.accuracy.max(),
                "chance": curve.chance,
                "bag_of_words": kept.bag_of_words.mean(),
                "sentences": kept.sentences.sum(),
                "layer_in_paper": published_layer(source.name, name),
            }
        )
    tables = {
        "saturation": pd.DataFrame(layers),
        "saturation_by_epsilon": pd.DataFrame(by_epsilon),
        "probe_curves": pd.concat(curves, ignore_index=True),
        "probe_tasks": by_task,
    }
    for table in tables.values():
        table.insert(0, "model", source.name)
    return tables


def _task_curve(task: ProbeTask, logits: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "level": task.level,
            "task": task.name,
            "layer": range(logits.shape[1]),
            "accuracy": correctness(logits, task.labels).mean(0),
            "pair_accuracy": pair_accuracy(logits, task.table),
        }
    )


def _level_curve(level: str, curve: Curve, by_task: pd.DataFrame) -> pd.DataFrame:
    low, high = np.quantile(curve.resampled, [0.025, 0.975], axis=0)
    return pd.DataFrame(
        {
            "level": level,
            "layer": range(len(curve.accuracy)),
            "accuracy": curve.accuracy,
            "low": low,
            "high": high,
            "normalised": curve.normalised,
            "pair_accuracy": by_task[by_task.level == level].groupby("layer").pair_accuracy.mean().to_numpy(),
        }
    )
