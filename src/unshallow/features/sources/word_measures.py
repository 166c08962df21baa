"""The covariates that `encoding.covariates` names: built-in measures, and columns of the word table."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from unshallow.errors import UnshallowError
from unshallow.features.source import FeatureSource, SourceContext
from unshallow.features.space import FeatureSpace, Role
from unshallow.recordings.recording import Recording
from unshallow.stimulus.measures import measures


@dataclass(frozen=True)
class WordMeasures(FeatureSource):
    names: Sequence[str]

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        try:
            return self.of_words(recording.words)
        except UnshallowError as error:
            raise UnshallowError(f"{recording.files.words}: {error}") from None

    def of_words(self, words: pd.DataFrame) -> list[FeatureSpace]:
        return [FeatureSpace(name, measures(words, [name]), Role.COVARIATE) for name in self.names]


def from_settings(context: SourceContext) -> WordMeasures | None:
    names = context.settings.encoding.covariates
    return WordMeasures(names) if names else None
