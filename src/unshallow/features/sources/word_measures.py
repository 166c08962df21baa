"""Built-in measures of a word, and columns of the word table. A column wins over anything computed."""

from collections.abc import Sequence

import pandas as pd

from unshallow.errors import UnshallowError, suggest
from unshallow.features.source import FeatureSource, SourceContext, computed_measures
from unshallow.features.sources.frequency import MEASURES as FREQUENCY
from unshallow.features.sources.frequency import word_frequencies
from unshallow.features.space import FeatureSpace, Role
from unshallow.features.wanted import Wanted, require_distinct_names, wanted_features
from unshallow.io.tables import first_of
from unshallow.recordings.recording import Recording
from unshallow.stimulus.measures import BUILT_IN, measures


class WordMeasures(FeatureSource):
    """A bare name is that of a covariate."""

    def __init__(self, wanted: Sequence[str | Wanted], language: str = "en") -> None:
        self._wanted = [Wanted.named(one, Role.COVARIATE) if isinstance(one, str) else one for one in wanted]
        self._language = language
        self._computed = computed_measures()
        self._in_first_table: dict[str, bool] = {}

    def spaces(self, recording: Recording) -> list[FeatureSpace]:
        words, spaces = recording.words, []
        try:
            for feature in self._wanted:
                if feature.measure in self._computed:
                    self._require_one_origin(feature, words)
                if feature.measure not in self._computed or feature.in_table(words):
                    spaces.append(self._space(feature, words))
        except UnshallowError as error:
            raise UnshallowError(f"{recording.files.words}: {error}") from None
        return spaces

    def of_words(self, words: pd.DataFrame) -> list[FeatureSpace]:
        """For `encode`, which has the words but neither a model nor the sound."""
        spaces = []
        for feature in self._wanted:
            if feature.measure not in self._computed or feature.in_table(words):
                spaces.append(self._space(feature, words))
            elif feature.measure in FREQUENCY:
                spaces.append(feature.space(word_frequencies(words.word, self._language)))
            else:
                raise UnshallowError(
                    f"the covariate {feature.name!r} needs a model or the sound. Compute it with us.event_features, "
                    "or give the words a column of that name."
                )
        return spaces

    def _space(self, feature: Wanted, words: pd.DataFrame) -> FeatureSpace:
        if first_of([feature.name], words.columns):
            return FeatureSpace(feature.name, measures(words, [feature.name]), feature.role)
        if feature.measure not in BUILT_IN and not feature.in_table(words):
            choices = [*BUILT_IN, *self._computed, *words.columns]
            kind = "covariate" if feature.role is Role.COVARIATE else "feature"
            raise UnshallowError(f"there is no {kind} {feature.measure!r}. {suggest(feature.measure, choices)}")
        return feature.space(measures(words, [feature.measure]))

    def _require_one_origin(self, feature: Wanted, words: pd.DataFrame) -> None:
        """A column and a computed measure may differ in unit, and so cannot share a weight."""
        in_table = feature.in_table(words)
        if self._in_first_table.setdefault(feature.name, in_table) != in_table:
            raise UnshallowError(
                f"only some of the word tables have a column {feature.measure!r}. Give it to all, or to none."
            )


def from_settings(context: SourceContext) -> WordMeasures | None:
    require_distinct_names(context.settings)
    wanted = wanted_features(context.settings)
    return WordMeasures(wanted) if wanted else None
