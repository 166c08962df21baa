"""Ways to take the lower levels out of the deepest embedding, and how far the chosen one carries.

    python -m benchmarks.erasure examples/hierarchy.toml
    python -m benchmarks.erasure benchmarks/studies/erasure-small.toml [--tokens 10000]

States come from the study's store, and are computed only if it lacks them.
"""

import argparse
import json
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from unshallow.engine.digests import Digests
from unshallow.errors import Problems
from unshallow.probing.folds import probe_folds
from unshallow.probing.held_out import split_tasks
from unshallow.probing.probes import layer_logits
from unshallow.probing.retention import CrossProbed, Retention
from unshallow.residuals.erasure import Contrast, fit_eraser, with_erasers
from unshallow.residuals.fit import Disentangler
from unshallow.residuals.maps import Maps
from unshallow.residuals.moments import residual_covariance, ridge_map
from unshallow.settings.study_file import read_settings
from unshallow.study import model_tasks, probe_tasks
from unshallow.study.discovery import discover
from unshallow.study.embed_stage import Embedder
from unshallow.study.executing import executing
from unshallow.study.layers_stage import locate_levels
from unshallow.study.probe_stage import ProbeTask, StoredStates
from unshallow.study.study import read_study


@dataclass(frozen=True)
class Task:
    """A probe task with its states (sentence, level, dim), and the rows that fit the maps or check them."""

    probe: ProbeTask
    level: int
    shards: list
    states: np.ndarray
    fitting: np.ndarray
    checking: np.ndarray

    @property
    def contrast(self):
        return Contrast.of(self.level, self.states[self.fitting], self.probe.labels[self.fitting])


def load_study(path, tokens):
    problems = Problems()
    settings = read_settings(path, problems)
    problems.raise_any()
    if tokens:
        settings = settings.model_copy(update={"corpus": settings.corpus.model_copy(update={"tokens": tokens})})
    files = discover(settings, path.parent, problems, fetching=True)
    study = read_study(settings, path.parent, files, Digests(settings.store_folder), problems)
    problems.raise_any()
    return study, files


def load_tasks(study, executor, hierarchy):
    levels, layers = list(hierarchy.layers), list(hierarchy.layers.values())
    probes = hierarchy.plan.tasks
    stored = StoredStates(hierarchy.plan, study.source)
    erased = [probe.level != levels[-1] for probe in probes]
    splits = split_tasks([probe.table for probe in probes], erased, study.settings.seed)
    tasks = []
    for probe, split in zip(probes, splits, strict=True):
        shards = [replace(part, shard=executor.result(part.shard)) for part in stored.rows(probe.level, probe.table)]
        states = probe_tasks.level_states(shards, layers)
        tasks.append(Task(probe, levels.index(probe.level), shards, states, split.fitting, split.checking))
    return tasks


def probed(task, maps):
    """The task's checking sentences, probed on the deepest level's state and embedding."""
    table, states = task.probe.table[task.checking], task.states[task.checking]
    labels = table.label.to_numpy()
    pair = [states[:, -1], maps.transform(states)[:, -1]]
    logits = layer_logits(pair.__getitem__, 2, labels, probe_folds(labels, table.group.to_numpy()))
    return CrossProbed(table, logits[:, :1], logits[:, 1:])


def summary(results):
    retention = Retention.of(results)
    share = retention.share_left(0)
    accuracies = f"{retention.states[0, 0]:.3f} to {retention.embeddings[0, 0]:.3f}"
    return f"{accuracies}: {share.value:.0%} ({share.low:.0%} to {share.high:.0%})"


def report(name, tasks, maps, change=""):
    levels = sorted({task.level for task in tasks})
    cells = [summary([probed(task, maps) for task in tasks if task.level == level]) for level in levels]
    print("|", " | ".join([name, *cells, change]), "|", flush=True)


def change_in_corpus(maps, plain, folds):
    """The squared change to the corpus's deepest embedding, over its variance."""
    deepest = len(maps.levels) - 1
    both = [deepest - 1, deepest]
    count = sum(fold.count for fold in folds)
    mean = sum(fold.sums[both].flatten() for fold in folds) / count
    covariance = sum(fold.product(both, both) for fold in folds) / count - torch.outer(mean, mean)

    def matrix(own):
        linear = np.vstack([-own.weights[-1], np.eye(own.width)])
        return torch.tensor(own.erasers[deepest].apply(linear) if own.erasers else linear)

    before = matrix(plain)
    change = matrix(maps) - before
    return f"{(change * (covariance @ change)).sum() / (before * (covariance @ before)).sum():.1%}"


def with_probe_states(plain, folds, lower):
    """The deepest ridge map, fitted on the corpus and the probe sentences together at the same penalty."""
    deepest = len(plain.levels) - 1
    extra = Disentangler(device="cpu").empty_moments(len(plain.levels), plain.width)
    extra.add(np.concatenate([task.states[task.fitting] for task in lower]))
    weights, intercept = ridge_map([*folds, extra], [deepest - 1], deepest, plain.penalties[-1])
    return replace(
        plain,
        weights=[*plain.weights[:-1], weights.float().numpy()],
        intercepts=[*plain.intercepts[:-1], intercept.float().numpy()],
    )


def differences_of(tasks, plain):
    """Each task's mean good less mean bad sentence, in the deepest embedding."""
    of_states = np.stack([task.contrast.difference for task in tasks])
    return torch.tensor(of_states[:, -1] - of_states[:, -2] @ plain.weights[-1])


def routes(tasks, plain, folds):
    deepest = len(plain.levels) - 1
    lower = [task for task in tasks if task.level < deepest]
    differences = differences_of(lower, plain)
    sentences = [plain.transform(task.states[task.fitting])[:, -1] for task in lower]
    centred = torch.tensor(np.concatenate([values - values.mean(0) for values in sentences])).double()
    orthogonal = fit_eraser(differences, torch.eye(plain.width).double(), np.inf)
    on_probes = fit_eraser(differences, centred.T.cov(), len(centred))
    for name, maps in {
        f"Ridge alone, on {plain.tokens:,} tokens": plain,
        "Ridge on probe states too": with_probe_states(plain, folds, lower),
        "Orthogonal projection": replace(plain, erasers={deepest: orthogonal}),
        "LEACE, the probes' covariance": replace(plain, erasers={deepest: on_probes}),
        "LEACE, the corpus's covariance": with_erasers(plain, folds, [task.contrast for task in lower]),
    }.items():
        report(name, tasks, maps, change_in_corpus(maps, plain, folds))


def other_splits(tasks, plain, folds):
    """The first level's tasks with fewer sentences to erase with, or more to probe with."""
    first = [task for task in tasks if task.level == 1]
    for name, moved_to_check in (("A third of the fitting pairs", False), ("Half fit and half check", True)):
        changed = []
        for task in first:
            items = task.probe.table["item"]
            third = items.isin(items[task.fitting].unique()[::3]).to_numpy()
            if moved_to_check:
                changed.append(replace(task, fitting=task.fitting & ~third, checking=task.checking | third))
            else:
                changed.append(replace(task, fitting=third))
        report(name, changed, with_erasers(plain, folds, [task.contrast for task in changed]))


def left_out(tasks, plain, folds, blimp_files):
    """Each BLiMP paradigm, under maps that saw none of it, or none of its phenomenon."""
    deepest = len(plain.levels) - 1
    lower = [task for task in tasks if task.level < deepest]
    differences = differences_of(lower, plain)
    weights = torch.tensor(plain.weights[-1]).double()
    covariance = residual_covariance(folds, [deepest - 1], deepest, weights)
    headers = [json.loads(path.read_text().partition("\n")[0]) for path in blimp_files]
    for name, field in (("Paradigm left out", "UID"), ("Phenomenon left out", "linguistics_term")):
        kind_of = {header["UID"]: header[field] for header in headers}
        kinds = np.array([kind_of.get(task.probe.name, "") for task in lower])
        results = []
        for kind in sorted(set(kinds) - {""}):
            maps = replace(plain, erasers={deepest: fit_eraser(differences[kinds != kind], covariance, plain.tokens)})
            results += [probed(lower[place], maps) for place in np.flatnonzero(kinds == kind)]
        print(f"| {name} ({len(set(kinds) - {''})} kinds) | {summary(results)} |", flush=True)


def change_in_words(states, plain, erased):
    before, after = plain.transform(states), erased.transform(states)
    for level in erased.erasers:
        old, new = (values[:, level] - values[:, level].mean(0) for values in (before, after))
        pairs = np.triu_indices(len(old), 1)
        likeness = np.corrcoef(np.corrcoef(old)[pairs], np.corrcoef(new)[pairs])[0, 1]
        change = np.square(new - old).sum() / np.square(old).sum()
        print(f"Words, {plain.levels[level]}: {change:.1%} changed; word-by-word similarities correlate {likeness:.3f}")


def refit_times(tasks, machine, layers):
    for task in {task.level: task for task in tasks}.values():
        started = time.process_time()
        probe_tasks.cross_probe(
            machine, task.shards, task.probe.labels, task.probe.folds, 1.0, layers, None, "previous"
        )
        print(f"refit_maps on {len(task.states):,} sentences: {time.process_time() - started:.1f} s of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--tokens", type=int, help="use this much of the corpus, in place of the study's own")
    arguments = parser.parse_args()
    study, files = load_study(arguments.study.absolute(), arguments.tokens)
    with executing(study.settings) as executor:
        hierarchy = locate_levels(study, executor)
        layers = list(hierarchy.layers.values())
        tasks = load_tasks(study, executor, hierarchy)
        embedder = Embedder(study, study.source, layers, hierarchy.contrasts)
        erased = replace(Maps.from_record(executor.result(embedder.maps)), levels=list(hierarchy.layers))
        plain = replace(erased, erasers={})
        folds = model_tasks.stored_moments(replace(executor.machine, device="cpu"), executor.results(embedder.moments))

        print("Accuracy of each level's tasks on the deepest state and embedding, the share left, and the change")
        routes(tasks, plain, folds)
        other_splits(tasks, plain, folds)
        left_out(tasks, plain, folds, files.probes[plain.levels[1]])
        for story in study.stories:
            parts = executor.results(embedder.states(story))
            change_in_words(np.concatenate([part["states"] for part in parts]), plain, erased)
        refit_times(tasks, executor.machine, layers)


if __name__ == "__main__":
    main()
