"""A study with all its inputs read and checked, before any model loads."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.encoding.design import surrogate_count
from unshallow.engine.digests import Digests
from unshallow.engine.tasks import digest
from unshallow.errors import Problems, UnshallowError, listing
from unshallow.language.source import ModelShape, ModelSource, check_request, inspect
from unshallow.probing.sets import ProbeSet, read_probe_set
from unshallow.recordings.anatomy import read_labels
from unshallow.residuals.corpus import read_corpus, without_passages
from unshallow.settings.study import Settings
from unshallow.study.discovery import Files, model_name
from unshallow.study.runs import Run, Story, check_clocks, read_run


@dataclass
class Study:
    settings: Settings
    digests: Digests
    source: ModelSource | None = None
    shape: ModelShape | None = None
    probe_sets: dict[str, tuple[str, ProbeSet]] = field(default_factory=dict)
    corpus: list[str] = field(default_factory=list)
    corpus_words_removed: int = 0
    stories: list[Story] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)

    @property
    def surrogates(self) -> int:
        return surrogate_count(self.settings.protocol, self.settings.encoding.surrogates)

    @property
    def exact_corpus(self) -> bool:
        chosen = self.settings.corpus.exact_windows
        return self.settings.protocol == "paper" if chosen is None else chosen

    @property
    def stimulus_in_corpus(self) -> bool:
        chosen = self.settings.corpus.include_stimulus
        return self.settings.protocol == "paper" if chosen is None else chosen

    @property
    def simulated(self) -> bool:
        return self.settings.simulated or any(run.header.simulated for run in self.runs)

    @property
    def lags(self) -> np.ndarray:
        return self.runs[0].lags


def read_study(
    settings: Settings,
    folder: Path,
    files: Files,
    digests: Digests,
    problems: Problems,
    stories: tuple[Story, ...] = (),
) -> Study:
    """Read everything but the recordings' samples. What is wrong goes to `problems`."""
    study = Study(settings, digests, stories=list(stories))
    if settings.model and files.model:
        with problems.noting():
            _find_model(study, folder, files)
    for level, paths in files.probes.items():
        with problems.noting():
            if paths:
                study.probe_sets[level] = Path(settings.probes[level]).name.lower(), read_probe_set(paths)
    with problems.noting():
        study.corpus = read_corpus(files.corpus, settings.corpus.episodes) if files.corpus else []
    tables: dict[str, pd.DataFrame] = {}
    for run_files in files.runs:
        with problems.noting():
            study.runs.append(read_run(run_files, settings, study.stories, tables))
    for check in (_check_runs, _check_anatomy, lambda study: study.surrogates):
        with problems.noting():
            check(study)
    check_clocks(study.runs, problems)
    if study.corpus:
        spoken = [story.words for story in study.stories]
        study.corpus, study.corpus_words_removed = without_passages(study.corpus, spoken)
        if study.stimulus_in_corpus:  # once, whether or not the corpus held it
            study.corpus += [" ".join(words) for words in spoken]
        if not study.corpus:
            problems.messages.append(
                f"{listing(files.corpus)}: nothing of the corpus is left once the stimulus is taken out."
            )
    return study


def _find_model(study: Study, folder: Path, files: Files) -> None:
    model = study.settings.model
    assert model
    name = model_name(study.settings, folder)
    revision = (
        digest([study.digests.of(path) for path in files.model]) if Path(name).is_dir() else files.model[0].parent.name
    )
    shape = inspect(name, model.revision)
    other = study.settings.controls.other_layers
    layers = [0, *study.settings.layers.values(), *(other if isinstance(other, list) else [])]
    check_request(name, shape, layers, model.context if study.exact_corpus else model.context + model.context // 2)
    study.source, study.shape = ModelSource(name, revision, model.dtype, model.trust_remote_code), shape


def _check_runs(study: Study) -> None:
    paths = pd.Series([(run.files.data, tuple(run.header.used)) for run in study.runs])
    if paths.duplicated().any():
        raise UnshallowError(
            f"{paths[paths.duplicated()].iloc[0][0]} is listed twice. Each file is one run of one story."
        )
    for run in study.runs:
        if run.kind != study.runs[0].kind or not np.array_equal(run.lags, study.lags):
            raise UnshallowError(
                f"{run.files.data} and {study.runs[0].files.data} differ in kind or lags. Give each kind its own study."
            )
        if bool(run.story.sentences) != bool(study.runs[0].story.sentences):
            raise UnshallowError(
                f"of {run.files.words} and {study.runs[0].files.words}, only one has a column 'sentence'."
            )
        if run.files.settings.delays != study.runs[0].files.settings.delays:
            raise UnshallowError("every recording must have the same `delays`.")
        for name, width in run.feature_widths.items():
            if width != (expected := study.runs[0].feature_widths.get(name, width)):
                raise UnshallowError(
                    f"{run.files.features[name]} has {width} columns, where other stories' have {expected}."
                )
    if study.settings.encoding.average and study.runs:
        if any(run.intracranial for run in study.runs):
            raise UnshallowError("encoding.average needs channels that people share, and implanted electrodes are not.")
        if len({run.files.participant for run in study.runs}) < 2:
            raise UnshallowError("encoding.average needs two participants or more.")


def _check_anatomy(study: Study) -> None:
    anatomy = study.settings.anatomy
    if anatomy.atlas and anatomy.atlas.exists():
        read_labels(anatomy.labels, anatomy.atlas)
    if anatomy.column and study.runs and all(run.region_column(anatomy.column) is None for run in study.runs):
        raise UnshallowError(f"anatomy.column: no electrode table has a column {anatomy.column!r}.")
