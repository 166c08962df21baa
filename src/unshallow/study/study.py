"""A study with all its inputs read and checked, before any model loads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from unshallow.encoding.options import Options
from unshallow.encoding.protocols import Protocol, protocol_named
from unshallow.engine.digests import Digests
from unshallow.engine.tasks import digest
from unshallow.errors import Problems, UnshallowError, listing
from unshallow.features.source import FeatureSource, SourceContext, all_sources
from unshallow.features.sources.user_files import UserFiles
from unshallow.io.accounts import Account
from unshallow.io.atlas import read_labels
from unshallow.io.tables import plain
from unshallow.io.text import running_text
from unshallow.language.source import ModelShape, ModelSource, check_request, inspect
from unshallow.probing.comps import read_level_set
from unshallow.probing.sets import ProbeSet
from unshallow.recordings.recording import Recording
from unshallow.residuals.corpus import read_corpus, without_passages
from unshallow.settings.study import Settings
from unshallow.stimulus.story import Story
from unshallow.study.discovery import Files, model_name
from unshallow.study.reading import RunReader, check_clocks, check_people_apart, check_runs_agree


@dataclass
class Study:
    settings: Settings
    digests: Digests
    source: ModelSource | None = None  # the language model
    shape: ModelShape | None = None
    probe_sets: dict[str, tuple[str, ProbeSet]] = field(default_factory=dict)  # by level, with each set's name
    corpus: list[str] = field(default_factory=list)
    corpus_words_removed: int = 0
    stories: list[Story] = field(default_factory=list)
    recordings: list[Recording] = field(default_factory=list)
    feature_sources: list[FeatureSource] = field(default_factory=list)  # all but the model's levels

    @property
    def protocol(self) -> Protocol:
        return protocol_named(self.settings.protocol)

    @property
    def options(self) -> Options:
        encoding = self.settings.encoding
        return Options(
            surrogates=encoding.surrogates or self.protocol.default_surrogates,
            seed=self.settings.seed,
            gap=encoding.gap,
            blocks=encoding.blocks,
            penalty=encoding.penalty,
            components=encoding.components,
            unique=encoding.unique,
            trailing_counts=encoding.trailing_counts,
            syllable_language=encoding.syllable_language,
        )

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
        return self.settings.simulated or any(run.header.simulated for run in self.recordings)

    @property
    def lags(self) -> np.ndarray:
        return self.recordings[0].lags

    def accounts(self) -> list[Account]:
        """The record of each file that was read, once."""
        found = [account for _, own in self.probe_sets.values() for account in own.accounts]
        for run in self.recordings:
            found += [run.source.account] if run.source else []
            found += run.header.accounts
        found += [
            account for source in self.feature_sources if isinstance(source, UserFiles) for account in source.accounts()
        ]
        return list({(account.file, *account.entries): account for account in found}.values())

    def by_participant(self) -> dict[str, list[Recording]]:
        people = defaultdict(list)
        for run in self.recordings:
            people[run.participant].append(run)
        return people


def read_study(
    settings: Settings,
    folder: Path,
    files: Files,
    digests: Digests,
    problems: Problems,
    stories: Sequence[Story] = (),
) -> Study:
    """Read everything but the recordings' samples. What is wrong goes to `problems`."""
    study = Study(settings, digests)
    if settings.model and files.model:
        with problems.noting():
            _find_model(study, folder, files)
    for level, paths in files.probes.items():
        with problems.noting():
            if paths:
                name = settings.probes[level]
                probe_set = read_level_set(
                    name, paths, settings.protocol != "paper", settings.probing.columns.get(level)
                )
                study.probe_sets[level] = Path(name).name.lower(), probe_set
    if files.corpus:
        with problems.noting():
            study.corpus = read_corpus(files.corpus, settings.corpus.episodes)
    _read_recordings(study, files, stories, problems)
    for check in (_check_average, _check_anatomy, lambda study: study.options):
        with problems.noting():
            check(study)
    if study.corpus:
        _separate_corpus_and_stimulus(study, files, problems)
    return study


def _find_model(study: Study, folder: Path, files: Files) -> None:
    model = study.settings.model
    assert model
    name = model_name(study.settings, folder)
    is_folder = Path(name).is_dir()
    revision = digest([study.digests.of(path) for path in files.model]) if is_folder else files.model[0].parent.name
    shape = inspect(name, model.revision)
    layers = [0, *study.settings.layers.values()]
    if isinstance(study.settings.controls.other_layers, list):
        layers += study.settings.controls.other_layers
    longest_window = model.context if study.exact_corpus else model.context + model.context // 2
    check_request(name, shape, layers, longest_window)
    study.source, study.shape = ModelSource(name, revision, model.dtype, model.trust_remote_code), shape


def _read_recordings(study: Study, files: Files, stories: Sequence[Story], problems: Problems) -> None:
    reader = RunReader(study.settings.encoding, stories)
    for run_files in files.runs:
        with problems.noting():
            study.recordings += reader.read(run_files)
    study.stories = reader.stories
    for check in (check_runs_agree, check_people_apart):
        with problems.noting():
            check(study.recordings)
    check_clocks(study.recordings, problems)
    with problems.noting():
        study.feature_sources = all_sources(SourceContext(study.settings, study.digests, study.source))
    for source in study.feature_sources:
        for run in study.recordings:
            with problems.noting():
                source.spaces(run)


def _separate_corpus_and_stimulus(study: Study, files: Files, problems: Problems) -> None:
    spoken = [story.words for story in study.stories]
    study.corpus, study.corpus_words_removed = without_passages(study.corpus, spoken)
    if study.stimulus_in_corpus:  # once, whether or not the corpus held it
        study.corpus += [running_text(words) for words in spoken]
    if not study.corpus:
        cause = "nothing of the corpus is left once the stimulus is taken out."
        problems.messages.append(f"{listing(files.corpus)}: {cause}")


def _check_average(study: Study) -> None:
    if not study.settings.encoding.average or not study.recordings:
        return
    if any(run.intracranial for run in study.recordings):
        raise UnshallowError("encoding.average needs channels that people share, and implanted electrodes are not.")
    if len(study.by_participant()) < 2:
        raise UnshallowError("encoding.average needs two participants or more.")


def _check_anatomy(study: Study) -> None:
    anatomy = study.settings.anatomy
    if anatomy.atlas and anatomy.atlas.exists():
        read_labels(anatomy.labels, anatomy.atlas)
    if anatomy.column and study.recordings:
        column = f"electrode {plain(anatomy.column)}"
        if all(column not in run.header.channels for run in study.recordings):
            raise UnshallowError(f"anatomy.column: no electrode table has a column {anatomy.column!r}.")
