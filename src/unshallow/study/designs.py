"""From a participant's runs to one design: events, covariates, folds and blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from unshallow.encoding.design import Design, make_design
from unshallow.errors import UnshallowError
from unshallow.recordings.fmri import carry
from unshallow.stimulus import measures
from unshallow.stimulus.timing import drift_terms, onset_bins, onset_counts, trailing_counts
from unshallow.study.clocks import stimulus_places
from unshallow.study.runs import Run
from unshallow.study.study import Study

GAPS = {"electrophysiology": 10.0, "fmri": 16.0, "per-word": 10.0}


@dataclass(frozen=True)
class Carrier:
    """How one run's word values become its events' values: by choosing words, or by carrying them onto volumes."""

    words: np.ndarray | None = None
    volumes: tuple[np.ndarray, np.ndarray, float, list[float] | None] | None = None

    @classmethod
    def of(cls, run: Run, events: np.ndarray) -> "Carrier":
        own = run.files.settings
        if run.kind == "fmri" and own.repetition_time:
            return cls(volumes=(run.times, run.volume_times[events], own.repetition_time, own.delays))
        return cls(words=events)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return carry(values, *self.volumes) if self.volumes else values[self.words]


def gap_of(study: Study) -> float:
    given, run = study.settings.encoding.gap, study.runs[0]
    if study.settings.protocol == "paper" or run.story.sentences:
        return given or 0.0
    window = study.settings.encoding.window
    return max(
        GAPS[run.kind] if given is None else given, window[1] - window[0] if run.kind == "electrophysiology" else 0
    )


def design_of(
    study: Study, name: str, runs: Sequence[Run], events: Sequence[np.ndarray], confounds: bool = True
) -> Design:
    places = stimulus_places(study, runs)
    used = [(stimulus[chosen], moments[chosen]) for (stimulus, moments), chosen in zip(places, events, strict=True)]
    stimulus, moments = map(np.concatenate, zip(*used, strict=True))
    all_stimuli, all_moments = map(np.concatenate, zip(*(used if runs[0].kind == "fmri" else places), strict=True))
    words = sum(len(story.table) for story in {run.story for run in runs})
    shared, own = zip(
        *(_covariates(study, run, chosen, words, confounds) for run, chosen in zip(runs, events, strict=True)),
        strict=True,
    )
    # Runs whose tables have gaps in other columns cannot share those covariates' weights.
    common = np.vstack(shared) if len({part.shape[1] for part in shared}) == 1 else block_diag(*shared)
    sizes = [len(chosen) for chosen in events]
    try:
        return make_design(
            moments,
            stimulus,
            np.repeat(np.arange(len(runs)), sizes),
            np.hstack([common, block_diag(*own)]),
            gap_of(study),
            study.settings.encoding.blocks,
            (all_moments, all_stimuli),
        )
    except UnshallowError as error:
        raise UnshallowError(f"{name} ({runs[0].files.data}): {error}") from None


def _covariates(
    study: Study, run: Run, events: np.ndarray, words: int, confounds: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Covariates whose weights all runs share, and those that are this run's own."""
    encoding, calibrated = study.settings.encoding, study.settings.protocol == "calibrated"
    chosen = measures.measures(run.words, encoding.covariates)
    none = np.empty((len(events), 0))
    if run.kind == "per-word":
        return chosen[events], none
    syllables = measures.syllables(run.words, encoding.syllable_language)
    chosen = np.column_stack([chosen, measures.duration(run.words)]) if calibrated else chosen
    if run.kind == "fmri":
        rates = Carrier.of(run, events)(np.column_stack([np.ones(len(chosen)), syllables, chosen]))
        nuisance = run.confounds[events] if confounds and run.confounds is not None else none
        return rates, np.hstack([drift_terms(run.volume_times[events]), nuisance])
    # On the words' own clock, so that participants who differ only in offset share a design.
    onsets = run.words.onset.to_numpy()
    timed, at = np.isfinite(onsets), onsets[events]
    columns = [chosen[events]]
    if calibrated:
        columns.append(onset_counts(at, onsets[timed], onset_bins(run.lags, words)))
    if calibrated or not encoding.trailing_counts:
        columns.append(trailing_counts(at, onsets[timed], [1.0], syllables[timed]))
    if spans := encoding.trailing_counts or ([] if calibrated else [1.0]):
        columns.append(trailing_counts(at, onsets[timed], spans))
    return np.hstack(columns), drift_terms(at) if calibrated else none
