"""The probes' part in disentangling: most of their sentences give directions to erase, and the rest check the maps."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unshallow.engine.executor import Executor
from unshallow.engine.tasks import Task
from unshallow.language.source import ModelSource
from unshallow.probing.held_out import split_tasks
from unshallow.probing.retention import CrossProbed, Estimate, Retention
from unshallow.settings.study import Settings
from unshallow.study import probe_tasks
from unshallow.study.probe_stage import ProbePlan, ProbeTask, StoredStates, bag_of_words


@dataclass(frozen=True)
class _AccuracyRow:
    """A row of the table `cross_probing`."""

    probe: str
    of: str
    level: str
    accuracy: float
    bag_of_words: float
    low: float
    high: float
    chance: float
    sentences: int


@dataclass(frozen=True)
class _RetentionRow:
    """A row of the table `retention`."""

    level: str
    probe: str
    state_accuracy: float
    embedding_accuracy: float
    share_left: float
    low: float
    high: float
    verdict: str


class CrossProbing:
    """A plan's sentences at one model's chosen `layers` (level -> layer, the lexicon first).

    If the study erases, the sentences are divided between fitting the maps and checking them. If not, all check.
    """

    def __init__(self, settings: Settings, plan: ProbePlan, source: ModelSource, layers: Mapping[str, int]) -> None:
        self._plan = plan
        self._stored = StoredStates(plan, source)
        self._levels = list(layers)
        self._layers = list(layers.values())
        self._settings = settings
        erase = settings.probing.erases_under(settings.protocol)
        erased = [erase and task.level != self._levels[-1] for task in plan.tasks]
        self._splits = split_tasks([task.table for task in plan.tasks], erased, settings.seed)

    def contrasts(self) -> list[Task]:
        """For each task to erase, its good-minus-bad direction at every level."""
        contrasts = []
        for task, split in zip(self._plan.tasks, self._splits, strict=True):
            table = task.table[split.fitting]
            if table.label.nunique() == 2:  # the check may need all of a very small task
                contrast = Task(
                    probe_tasks.probe_contrast,
                    shards=self._stored.rows(task.level, table),
                    labels=table.label.to_numpy(),
                    layers=self._layers,
                    level=self._levels.index(task.level),
                )
                contrasts.append(contrast)
        return contrasts

    def tables(self, executor: Executor, maps: Task) -> dict[str, pd.DataFrame]:
        """Probe every level's state and embedding on every level's tasks, and say what is left of each."""
        settings = self._settings.probing
        tasks = self._plan.tasks if settings.refit_maps else self._checking_tasks()
        probes = [
            Task(
                probe_tasks.cross_probe,
                shards=self._stored.rows(task.level, task.table),
                labels=task.labels,
                folds=task.folds,
                penalty=settings.penalty,
                layers=self._layers,
                maps=None if settings.refit_maps else maps,
                regress_on=self._settings.corpus.regress_on,
            )
            for task in tasks
        ]
        records = executor.results(probes)
        baselines = np.array(bag_of_words(executor, tasks))

        accuracy_rows, retention_rows = [], []
        for probe in self._plan.sets:
            own = [place for place, task in enumerate(tasks) if task.level == probe]
            probed = [CrossProbed(tasks[i].table, records[i]["states"], records[i]["embeddings"]) for i in own]
            retention = Retention.of(probed, self._settings.seed)
            sentences = sum(len(task.table) for task in probed)
            accuracy_rows += self._accuracy_rows(probe, retention, baselines[own].mean(), sentences)
            retention_rows += self._retention_rows(probe, retention)
        retention_rows.sort(key=lambda row: (self._levels.index(row.level), self._levels.index(row.probe)))
        return {"cross_probing": pd.DataFrame(accuracy_rows), "retention": pd.DataFrame(retention_rows)}

    def _checking_tasks(self) -> list[ProbeTask]:
        return [
            ProbeTask.of(task.level, task.name, task.table[split.checking], self._settings.seed)
            for task, split in zip(self._plan.tasks, self._splits, strict=True)
        ]

    def _accuracy_rows(self, probe: str, retention: Retention, baseline: float, sentences: int) -> list[_AccuracyRow]:
        rows = []
        for kind, draws in (("states", retention.states), ("embeddings", retention.embeddings)):
            for place, level in enumerate(self._levels):
                found = Estimate.of(draws[:, place])
                rows.append(
                    _AccuracyRow(
                        probe, kind, level, found.value, baseline, found.low, found.high, retention.chance, sentences
                    )
                )
        return rows

    def _retention_rows(self, probe: str, retention: Retention) -> list[_RetentionRow]:
        """For the probe's own level, and for each deeper one."""
        rows = []
        for place in range(self._levels.index(probe), len(self._levels)):
            level = self._levels[place]
            share = retention.share_left(place)
            row = _RetentionRow(
                level=level,
                probe=probe,
                state_accuracy=retention.states[0, place],
                embedding_accuracy=retention.embeddings[0, place],
                share_left=share.value,
                low=share.low,
                high=share.high,
                verdict=retention.verdict(place, own_task=level == probe).value,
            )
            rows.append(row)
        return rows
