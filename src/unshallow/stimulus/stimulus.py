"""A file of words as a study uses it: one story, or one for each label in its `story` column."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from unshallow.errors import UnshallowError, listing
from unshallow.io.bids import bare, entities
from unshallow.stimulus.story import Story
from unshallow.stimulus.words import Words


@dataclass(frozen=True, eq=False)
class Stimulus:
    """`known` gives the study's own story with the same text as a new one, which it adds if there is none."""

    words: Words
    known: Callable[[Story], Story]
    _stories: dict[str, Story] = field(default_factory=dict)

    @cached_property
    def parts(self) -> dict[str, Words]:
        return self.words.stories()

    def story(self, label: str) -> Story:
        """Only the stories that are asked for become part of the study."""
        if label not in self._stories:
            name = Path(self.words.account.file).stem + f"-{label}" * bool(label)
            self._stories[label] = self.known(Story(name, self.parts[label].table, self.words.options.timed))
        return self._stories[label]

    def label_for(self, data: Path) -> str:
        """The story that a recording is of: the only one, or that of its BIDS `task`, or else of its `run`."""
        if len(self.parts) == 1:
            return next(iter(self.parts))
        by_name, own = {bare(label): label for label in self.parts}, entities(data)
        for entity in ("task", "run"):
            if entity in own and bare(own[entity]) in by_name:
                return by_name[bare(own[entity])]
        column = self.words.options.columns["story"]
        raise UnshallowError(
            f"{self.words.account.file} holds the stories {listing(self.parts)}, and neither the task nor the run of "
            f"{data.name} is one of them. Give each story its own [[recordings]], with rows = {{{column} = …}}."
        )
