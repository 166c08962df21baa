"""What can be refused before any model loads or any samples are read. `check` and a run both come through here."""

from dataclasses import replace

from unshallow.encoding.significance import ALPHA
from unshallow.errors import Problems, UnshallowError
from unshallow.probing.folds import FOLDS
from unshallow.study.designs import design_of, planned_presentations
from unshallow.study.participants import MEAN, Participant, mean_of, planned_participants
from unshallow.study.sizes import check_sizes
from unshallow.study.study import Study
from unshallow.study.sweep_stage import swept_models
from unshallow.study.variants import control_variants, real_variant


def require_feasible(study: Study, problems: Problems) -> None:
    """Refuse a size or a design before any model loads, together with the problems found so far."""
    for require in (check_sizes, _require_enough_surrogates, _require_probe_folds, swept_models):
        with problems.noting():
            require(study)
    if study.source and study.settings.layers and not problems.messages:  # otherwise the probes must run first
        layers = {"lexicon": 0} | study.settings.layers
        with problems.noting():
            control_variants(study, layers, real_variant(study, layers))
    if study.recordings and not problems.messages:
        people = planned_participants(study)
        for person in people:
            with problems.noting():
                _require_designs(study, person)
        with problems.noting():
            _require_mean(study, people)
    problems.raise_any()


def _require_enough_surrogates(study: Study) -> None:
    """The paper's test compares z-scores, and so has no smallest p."""
    surrogates = study.options.surrogates
    if study.recordings and study.settings.protocol == "calibrated" and 1 / (1 + surrogates) > ALPHA:
        raise UnshallowError(
            f"encoding.surrogates = {surrogates} can give no p below {1 / (1 + surrogates):.2g}, so nothing could be "
            f"significant at {ALPHA}. At least {round(1 / ALPHA) - 1} are needed, and 1,000 are usual."
        )


def _require_probe_folds(study: Study) -> None:
    for level, (name, probe_set) in study.probe_sets.items():
        sample = probe_set.sample(study.settings.probing.sample_of(level), study.settings.seed)
        groups = sample.table.groupby("task").group.nunique()
        if groups.min() < FOLDS:
            raise UnshallowError(
                f"{name}, task {groups.idxmin()!r}: a probe needs at least {FOLDS} pairs or groups, "
                f"and got {groups.min()}."
            )


def _require_designs(study: Study, person: Participant) -> None:
    """One person's design for each set of channels that have responses to the same events."""
    parts = person.by_events()
    for part in parts:
        recordings = [run.recording for run in part.runs]
        planned = planned_presentations(study, recordings)
        presentations = [replace(own, events=run.events) for own, run in zip(planned, part.runs, strict=True)]
        try:
            design_of(study, presentations, recordings[0])
        except UnshallowError as error:
            if len(parts) == 1:
                raise
            raise UnshallowError(
                f"{error} This is for {part.channel_names[0]!r}, which lacks some responses."
            ) from None


def _require_mean(study: Study, people: list[Participant]) -> None:
    if study.settings.encoding.average and (not mean_of(study, people) or MEAN in study.by_participant()):
        raise UnshallowError(
            "encoding.average needs two usable participants or more, none named 'mean', who share channels (voxels in "
            "MNI space, or vertices of a standard mesh) and were recorded at the same moments of the same stories."
        )
