"""Where each event lies on the stimulus, so that all hearings of a passage share folds, blocks and signs."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from unshallow.study.runs import Run, Story
from unshallow.study.study import Study

_PASSAGE = 20  # this many words in a row, heard again, are a repeat
_REFRAIN = 60.0  # seconds; what comes back sooner is part of the passage itself
_HAEMODYNAMIC_DELAY = 5.0


def first_telling(study: Study, run: Run) -> Story:
    """The first of the study's stories with this run's words. Its clock serves for all of them."""
    return next(story for story in study.stories if story.identity == run.story.identity)


def volume_moments(study: Study, run: Run) -> np.ndarray:
    return run.volume_times - np.nanmedian(run.times - first_telling(study, run).clock)


def stimulus_places(study: Study, runs: Sequence[Run]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each of one person's runs: a stimulus number and a moment on it, for every word or volume.

    Only this person's stories count, so that someone else's cannot move these blocks.
    """
    if runs[0].story.sentences:
        numbers: dict[str, int] = {}
        own = {
            story: [numbers.setdefault(text, len(numbers)) for text in story.sentence_texts]
            for story in study.stories
            if any(run.story is story for run in runs)
        }
        return [(np.zeros(len(run.words), int), np.array(own[run.story], float)) for run in runs]
    tellings = [first_telling(study, run) for run in runs]
    first_heard = _first_hearings(tuple(story for story in study.stories if story in tellings))
    places = []
    for run, story in zip(runs, tellings, strict=True):
        stimulus, moments = first_heard[story]
        if run.kind == "fmri":  # a volume goes with the words that it answers
            volumes, clock = volume_moments(study, run), _filled(story.clock)
            word = np.searchsorted(np.maximum.accumulate(clock), volumes - _HAEMODYNAMIC_DELAY).clip(max=len(clock) - 1)
            stimulus, moments = stimulus[word], volumes + (moments - clock)[word]
        places.append((stimulus, moments))
    return places


def _filled(clock: np.ndarray) -> np.ndarray:
    timed = np.flatnonzero(np.isfinite(clock))
    return np.interp(np.arange(len(clock)), timed, clock[timed])


@lru_cache(maxsize=1)
def _first_hearings(stories: tuple[Story, ...]) -> dict[Story, tuple[np.ndarray, np.ndarray]]:
    """Each word's story number and moment; for a word in a repeated passage, those of its first hearing."""
    places = [(np.full(len(story.words), number), _filled(story.clock)) for number, story in enumerate(stories)]
    latest: dict[int, tuple[int, int]] = {}
    for number, story in enumerate(stories):
        clock = _filled(story.clock)
        for start in range(len(story.words) - _PASSAGE + 1):
            passage = hash(tuple(story.spellings[start : start + _PASSAGE]))
            other, earlier = latest.get(passage, (number, start))
            if other != number or clock[start] - clock[earlier] > _REFRAIN:
                for ours, theirs in zip(places[number], places[other], strict=True):
                    ours[start : start + _PASSAGE] = theirs[earlier : earlier + _PASSAGE]
            latest[passage] = number, start
    return dict(zip(stories, places, strict=True))
