"""A participant's presentations and design, for one variant of a study."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unshallow.encoding.design import Design
from unshallow.encoding.presentations import Presentation, build_design
from unshallow.engine.executor import Executor
from unshallow.engine.tasks import StoredArray, Task
from unshallow.errors import UnshallowError
from unshallow.features.source import FeatureSource
from unshallow.features.space import FeatureSpace, Role
from unshallow.recordings.recording import Recording
from unshallow.study.participants import Participant
from unshallow.study.study import Study


def presentations_of(person: Participant, sources: Sequence[FeatureSource], executor: Executor) -> list[Presentation]:
    """Covariates that tasks compute are loaded here, since the design holds them."""
    presentations = []
    for run in person.runs:
        timeline = run.recording.timeline
        if len(person.members) > 1:
            timeline = timeline.without_confounds()
        recording = replace(run.recording, events=run.events)  # the participants' mean may have fewer
        spaces = [_loaded(space, executor) for source in sources for space in source.spaces(recording)]
        presentations.append(Presentation(timeline, run.events, spaces))
    return presentations


def _loaded(space: FeatureSpace, executor: Executor) -> FeatureSpace:
    stored = space.values
    if space.role is Role.COVARIATE and isinstance(stored, StoredArray) and isinstance(stored.source, Task):
        return replace(space, values=executor.result(stored.source)[stored.name])
    return space


def planned_presentations(study: Study, recordings: Sequence[Recording]) -> list[Presentation]:
    """For checks before any task runs: with only those feature spaces that need none."""
    presentations = []
    for run in recordings:
        spaces = [space for source in study.feature_sources for space in source.spaces(run)]
        at_hand = [space for space in spaces if isinstance(space.values, np.ndarray)]
        presentations.append(Presentation(run.timeline, run.events, at_hand))
    return presentations


def design_of(study: Study, presentations: Sequence[Presentation], recording: Recording) -> Design:
    """`recording` is the first of the person's runs, which an error names."""
    try:
        return build_design(presentations, study.lags, study.protocol, study.options, study.stories)
    except UnshallowError as error:
        raise UnshallowError(f"{recording.participant} ({recording.files.data}): {error}") from None
