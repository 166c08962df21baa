"""Where each word lies on the stimulus, so that all presentations of a passage share folds, blocks and signs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from unshallow.stimulus.story import Story

_PASSAGE = 20  # this many words in a row, heard again, are a repeat
_REFRAIN = 60.0  # seconds; what comes back sooner is part of the passage itself


@dataclass(frozen=True)
class Places:
    """For each of some words or events: the number of a stimulus, and a moment on that stimulus's clock."""

    stimulus: np.ndarray
    moments: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Places":
        return Places(self.stimulus[rows], self.moments[rows])

    @classmethod
    def joined(cls, parts: Sequence["Places"]) -> "Places":
        stimulus = np.concatenate([part.stimulus for part in parts])
        return cls(stimulus, np.concatenate([part.moments for part in parts]))


class StimulusClock:
    """The clock of the stories that one person `heard`, among `all_stories` of the study.

    Only this person's stories are laid on it, so that someone else's cannot move these blocks.
    """

    def __init__(self, heard: Sequence[Story], all_stories: Sequence[Story] = ()) -> None:
        self._heard = heard
        self._stories = all_stories or heard

    def first_telling(self, story: Story) -> Story:
        """The first of the study's stories with these words. Its times serve for all of them."""
        return next(other for other in self._stories if other.identity == story.identity)

    def places(self, story: Story) -> Places:
        """The place of each word. That of a repeated passage or sentence is where it first occurred."""
        if story.sentences:
            moments = [self._sentence_numbers[text] for text in story.sentence_texts]
            return Places(np.zeros(len(moments), int), np.array(moments, float))
        tellings = {self.first_telling(heard) for heard in self._heard}
        in_order = tuple(dict.fromkeys(story for story in self._stories if story in tellings))
        return _first_occurrences(in_order)[self.first_telling(story)]

    @cached_property
    def _sentence_numbers(self) -> dict[str, int]:
        texts = [text for story in self._stories if story in self._heard for text in story.sentence_texts]
        return {text: number for number, text in enumerate(dict.fromkeys(texts))}


@lru_cache(maxsize=1)
def _first_occurrences(stories: tuple[Story, ...]) -> dict[Story, Places]:
    places = [
        Places(np.full(len(story.words), number), story.filled_clock.copy()) for number, story in enumerate(stories)
    ]
    last_seen: dict[int, tuple[int, int]] = {}  # for a passage: its story, and its first word there
    for number, story in enumerate(stories):
        for start in range(len(story.words) - _PASSAGE + 1):
            passage = hash(tuple(story.spellings[start : start + _PASSAGE]))
            other, earlier = last_seen.get(passage, (number, start))
            if other != number or story.filled_clock[start] - story.filled_clock[earlier] > _REFRAIN:
                here, there = slice(start, start + _PASSAGE), slice(earlier, earlier + _PASSAGE)
                places[number].stimulus[here] = places[other].stimulus[there]
                places[number].moments[here] = places[other].moments[there]
            last_seen[passage] = number, start
    return dict(zip(stories, places, strict=True))
