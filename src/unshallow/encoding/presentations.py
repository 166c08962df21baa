"""From one person's runs to one design. A study and `encode` both come through `build_design`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from unshallow.encoding.design import Design, make_design
from unshallow.encoding.heard_words import word_context
from unshallow.encoding.options import Options
from unshallow.encoding.protocols import Protocol
from unshallow.features.space import Clock, FeatureSpace, Role
from unshallow.recordings.timeline import RunCovariates, Timeline, TimingOptions
from unshallow.stimulus.clocks import Places, StimulusClock
from unshallow.stimulus.story import Story


@dataclass(frozen=True, eq=False)
class Presentation:
    """One run of one story: its timeline, the numbers of the events in use, and its feature spaces."""

    timeline: Timeline
    events: np.ndarray
    spaces: Sequence[FeatureSpace] = ()


def build_design(
    presentations: Sequence[Presentation],
    lags: np.ndarray,
    protocol: Protocol,
    options: Options,
    all_stories: Sequence[Story] = (),
) -> Design:
    """The folds, blocks and covariates of one person. The rows are the presentations' events, in turn.

    `all_stories` are those of everyone in the study, so that people who heard the same share blocks.
    """
    heard = [story for run in presentations for story in run.timeline.stories()]
    clock = StimulusClock(heard, all_stories)
    places = Places.joined([run.timeline.places(clock)[run.events] for run in presentations])
    extent = Places.joined([run.timeline.extent(clock, run.events) for run in presentations])

    words_heard = sum({story.text_key: len(story.words) for story in heard}.values())
    timing = TimingOptions(
        protocol.detailed_timing, lags, words_heard, options.trailing_counts, options.syllable_language
    )
    covariates = [_covariates(run, timing) for run in presentations]
    context = word_context(presentations, lags, options.syllable_language) if protocol.detailed_timing else None
    design = make_design(
        places.moments,
        places.stimulus,
        _run_numbers(presentations),
        _joined(covariates),
        protocol.gap(presentations[0].timeline, options.gap),
        options.blocks,
        extent,
        context,
    )
    return replace(design, own_covariates=sum(run.own.shape[1] for run in covariates))


def _covariates(run: Presentation, timing: TimingOptions) -> RunCovariates:
    """The feature spaces that are held constant, with those that the kind of recording always has."""
    columns = []
    for space in run.spaces:
        if space.role is Role.COVARIATE:
            assert isinstance(space.values, np.ndarray), "a covariate is loaded before a design is built"
            by_word = space.clock is Clock.WORDS
            columns.append(run.timeline.to_events(run.events)(space.values) if by_word else space.values)
    usual = run.timeline.covariates(run.events, timing)
    return RunCovariates(np.hstack([*columns, usual.shared]), usual.own)


def _joined(runs: Sequence[RunCovariates]) -> np.ndarray:
    shared = [run.shared for run in runs]
    # Runs whose tables have gaps in different columns cannot share those covariates' weights.
    alike = len({part.shape[1] for part in shared}) == 1
    common = np.vstack(shared) if alike else block_diag(*shared)
    return np.hstack([common, block_diag(*[run.own for run in runs])], dtype=float)


def _run_numbers(presentations: Sequence[Presentation]) -> np.ndarray:
    numbers, first = [], 0
    for run in presentations:
        segments = run.timeline.segments(run.events)
        numbers.append(first + segments)
        first += segments.max(initial=0) + 1
    return np.concatenate(numbers)
