"""Reading what `encode` is given: responses with or without labels, features, and covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from numpy.typing import ArrayLike
from scipy import sparse

from unshallow.encoding.presentations import Presentation
from unshallow.errors import UnshallowError, listing
from unshallow.features.sources.word_measures import WordMeasures
from unshallow.features.space import Clock, FeatureSpace, Role, role_of_level
from unshallow.recordings.gaps import first_needed
from unshallow.recordings.kinds.electrophysiology import EpochTimeline
from unshallow.recordings.kinds.per_word import WordTimeline
from unshallow.recordings.plain import PlainTimeline
from unshallow.recordings.timeline import StoryTimeline, Timeline

_AXES = ("event", "channel", "lag")

Features = Mapping[str, ArrayLike] | xr.DataArray


@dataclass(frozen=True)
class GivenResponses:
    """`values` is (event, channel, lag). The rest are the array's own labels, where it has them."""

    values: np.ndarray
    channels: np.ndarray
    lags: np.ndarray | None = None
    onsets: np.ndarray | None = None
    events: np.ndarray | None = None
    timelines: np.ndarray | None = None  # each event's
    has_gaps: bool = False  # whether NaN is a missing response, and not a fault of its channel

    def unanswered(self) -> np.ndarray:
        """The events at which no channel has a response."""
        return np.flatnonzero(np.isnan(self.values).all(axis=(1, 2))) if self.has_gaps else np.empty(0, int)


@dataclass(frozen=True)
class GivenTiming:
    """The arguments of `encode` that stand in for a labelled array's timeline."""

    onsets: ArrayLike | None
    runs: ArrayLike | None
    stimulus: ArrayLike | None


def read_responses(responses: ArrayLike) -> GivenResponses:
    labels: dict[str, np.ndarray] = {}
    if isinstance(responses, xr.DataArray):
        responses = _in_order(responses)
        for name in _AXES:
            if name in responses.coords:
                labels[name] = np.atleast_1d(responses[name].values)
        for name in ("onset", "timeline"):
            if name in responses.coords and responses[name].dims == responses.dims[:1]:
                labels[name] = responses[name].values
    values = as_array("responses", responses)
    has_gaps = np.ma.is_masked(responses) or isinstance(next(iter(labels.get("timeline", [])), None), WordTimeline)
    if values.ndim == 2:
        values = values[:, :, None]
    if values.ndim != 3 or not values.size or values.dtype.kind not in "fiu":
        raise UnshallowError(f"responses must be numbers (event, channel, lag); got {values.dtype} {values.shape}.")
    channels = labels.get("channel", np.arange(values.shape[1]))
    return GivenResponses(
        values, channels, labels.get("lag"), labels.get("onset"), labels.get("event"), labels.get("timeline"), has_gaps
    )


def _in_order(responses: xr.DataArray) -> xr.DataArray:
    """By the dimensions' names. Other names are taken by position, unless that would misplace a known one."""
    if "event" in responses.dims and set(responses.dims) <= set(_AXES):
        missing = [axis for axis in _AXES if axis not in responses.dims]
        return responses.expand_dims(missing).transpose(*_AXES)
    if any(name in _AXES and name != axis for name, axis in zip(responses.dims, _AXES, strict=False)):
        raise UnshallowError(f"responses have the dimensions {listing(responses.dims)}. Name them {listing(_AXES)}.")
    return responses


def read_lags(given: GivenResponses, lags: ArrayLike | None) -> np.ndarray | None:
    """The lags in seconds, if the argument or the array gives them."""
    if lags is None:
        lags = given.lags
    if lags is None:
        return None
    return numbers("lags", lags, given.values.shape[2], "lag")[:, 0].astype(float)


def epoch_lags(given: GivenResponses, timing: GivenTiming, lags: ArrayLike | None) -> np.ndarray | None:
    """The lags, if they mark the events as timed words. The one lag of volumes and per-word responses does not."""
    if lags is None and given.timelines is not None:
        return read_lags(given, lags) if isinstance(given.timelines[0], EpochTimeline) else None
    if lags is None and timing.onsets is None and given.onsets is None:
        return None
    return read_lags(given, lags)


def own_runs(given: GivenResponses, timing: GivenTiming) -> list[Presentation] | None:
    """The runs of a labelled array, unless it has none or the arguments say otherwise."""
    if given.timelines is None or given.events is None or timing.runs is not None or timing.stimulus is not None:
        return None
    if timing.onsets is not None and not np.array_equal(as_array("onsets", timing.onsets), np.asarray(given.onsets)):
        return None
    codes, timelines = pd.factorize(given.timelines)
    if (np.diff(codes) < 0).any():
        raise UnshallowError("responses must have each run's events together, as `xarray.concat` leaves them.")
    return [Presentation(timeline, given.events[codes == code]) for code, timeline in enumerate(timelines)]


def plain_run(given: GivenResponses, timing: GivenTiming, lags: np.ndarray | None, word_timing: bool) -> Presentation:
    """All events as one presentation, timed by the arguments or else by the array's onsets."""
    events = len(given.values)
    onsets = timing.onsets if timing.onsets is not None else given.onsets
    if onsets is None and not (lags is None and timing.runs is None and timing.stimulus is None):
        raise UnshallowError("lags, runs and stimulus need onsets: each event's time on the stimulus's clock.")
    if onsets is None:
        onsets = np.arange(events)
    stimulus = _codes("stimulus", timing.stimulus, events)
    # Without runs, each stimulus is taken to be a run of its own.
    runs = stimulus if timing.runs is None else _codes("runs", timing.runs, events)
    span = 0.0 if lags is None else float(np.ptp(lags))
    times = numbers("onsets", onsets, events)[:, 0].astype(float)
    return Presentation(PlainTimeline(times, stimulus, runs, word_timing, span), np.arange(events))


def with_spaces(
    runs: Sequence[Presentation],
    features: Features,
    covariates: ArrayLike | Sequence[str] | None,
    unanswered: np.ndarray | None = None,
    language: str = "en",
) -> list[Presentation]:
    """The runs, each with its part of the features and covariates. The events `unanswered` need no values."""
    if isinstance(features, xr.DataArray) and "level" in features.dims:
        features = {str(level): features.sel(level=level) for level in features.level.values}
    if not isinstance(features, Mapping) or not features:
        raise UnshallowError("features must map each level's name to an array (event, dim), as in {'syntax': X}.")
    by_space = [
        _divided(str(level), f"features[{level!r}]", values, role_of_level(str(level)), runs, unanswered)
        for level, values in features.items()
    ]
    names = _covariate_names(covariates)
    if covariates is not None and names is None:
        by_space.append(_divided("covariates", "covariates", covariates, Role.COVARIATE, runs, unanswered))
    completed = []
    for number, run in enumerate(runs):
        spaces = [parts[number] for parts in by_space]
        if names:
            spaces += WordMeasures(names, language).of_words(_words_for_covariates(run.timeline))
        completed.append(Presentation(run.timeline, run.events, spaces))
    return completed


def _covariate_names(covariates: object) -> list[str] | None:
    if isinstance(covariates, str):
        return [covariates]
    if isinstance(covariates, list | tuple) and all(isinstance(name, str) for name in covariates):
        return list(covariates)
    return None


def _words_for_covariates(timeline: Timeline) -> pd.DataFrame:
    if not isinstance(timeline, StoryTimeline):
        raise UnshallowError(
            "covariates can be named only for responses that know their words: those of word_epochs, "
            "story_volumes and word_responses, without other onsets, runs or stimulus."
        )
    return timeline.words


def _divided(
    name: str,
    argument: str,
    values: ArrayLike,
    role: Role,
    runs: Sequence[Presentation],
    unanswered: np.ndarray | None = None,
) -> list[FeatureSpace]:
    """A space for each run, from one array for all runs or from a list with an array for each."""
    if isinstance(values, list) and len(values) == len(runs) > 1:
        return [_divided(name, argument, own, role, [run])[0] for own, run in zip(values, runs, strict=True)]
    if isinstance(values, xr.DataArray):
        values = values.transpose("word", "event", ..., missing_dims="ignore")
    else:
        values = as_array(argument, values)
    events = np.concatenate([run.events for run in runs])
    if _has_word_rows(argument, values, runs, events):
        array = _filled_where_unused(argument, numbers(argument, values, np.shape(values)[0], "word", gaps=True), runs)
        return [FeatureSpace(name, array, role, Clock.WORDS)] * len(runs)
    if unanswered is not None and len(unanswered) and np.shape(values)[:1] == events.shape:
        values = np.array(values)
        values[unanswered] = 0
    array = numbers(argument, values, len(events))
    ends = np.cumsum([len(run.events) for run in runs])
    return [FeatureSpace(name, part, role, Clock.EVENTS) for part in np.split(array, ends[:-1])]


def _filled_where_unused(argument: str, values: np.ndarray, runs: Sequence[Presentation]) -> np.ndarray:
    """A word that has no response needs no value."""
    known = np.isfinite(values)
    if known.all():
        return values
    for run in runs:
        if (word := first_needed(~known.all(axis=1), run.timeline, run.events)) is not None:
            raise UnshallowError(f"{argument} is not finite at word {word}, which has a response.")
    return np.where(known, values, 0)


def _has_word_rows(argument: str, values: ArrayLike, runs: Sequence[Presentation], events: np.ndarray) -> bool:
    """Whether there is a row for each word of the story, and not for each event."""
    stories = [story for run in runs for story in run.timeline.stories()]
    if not stories or not np.ndim(values) or "event" in getattr(values, "dims", ()):
        return False
    rows, words = np.shape(values)[0], len(stories[0].words)
    one_story = len({story.identity for story in stories}) == 1
    if not one_story or rows != words:
        if rows != len(events):
            by_word = f"for each of the {words:,} words" if one_story else "be a list with an array for each run"
            raise UnshallowError(
                f"{argument} must have a row for each event ({len(events):,}), or {by_word}; got {rows:,} rows."
            )
        return False
    if isinstance(values, xr.DataArray) and "word" in values.coords:
        _require_same_words(argument, values["word"].values, stories[0].words)
        return True
    reordered = rows == len(events) and not np.array_equal(events, np.arange(rows))
    if reordered and runs[0].timeline.events_are_words:
        raise UnshallowError(
            f"{argument} has as many rows as there are words and events, but the events are not in the words' order. "
            "Sort the responses by `event`."
        )
    return True


def _require_same_words(argument: str, theirs: np.ndarray, words: Sequence[str]) -> None:
    for number, (found, expected) in enumerate(zip(theirs, words, strict=True), 1):
        if isinstance(found, str) and found != expected:
            raise UnshallowError(f"{argument}: word {number} is {found!r}, where the responses have {expected!r}.")


def as_array(name: str, values: Any) -> np.ndarray:
    """An array from a tensor on any device, or from anything that NumPy takes. What is masked becomes NaN."""
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    if np.ma.is_masked(values):
        return values.astype(np.result_type(values.dtype, np.float32)).filled(np.nan)
    try:
        return np.asarray(values.toarray() if sparse.issparse(values) else values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UnshallowError(f"{name} must be one array of numbers ({error}).") from None


def numbers(name: str, values: ArrayLike, length: int, unit: str = "event", gaps: bool = False) -> np.ndarray:
    """Numbers (row, column), which must be finite unless `gaps` are allowed. Float32 matrices are not copied."""
    array = as_array(name, values)
    if array.dtype != np.float32 or array.ndim != 2:
        try:
            array = array.astype(float, copy=False)
        except (TypeError, ValueError):
            raise UnshallowError(f"{name} must hold numbers.") from None
    if array.ndim not in (1, 2) or len(array) != length:
        raise UnshallowError(f"{name} must have a row for each {unit} ({length}); got shape {array.shape}.")
    array = array.reshape(length, -1)
    finite = np.isfinite(array).all(1)
    if not (gaps or finite.all()):
        raise UnshallowError(f"{name} is masked or not finite at {unit} {finite.argmin()}.")
    return array


def _codes(name: str, labels: ArrayLike | None, events: int) -> np.ndarray:
    if labels is None:
        return np.zeros(events, int)
    if np.shape(labels) != (events,):
        raise UnshallowError(f"{name} must have a label for each event ({events}); got shape {np.shape(labels)}.")
    return pd.factorize(np.asarray(labels), sort=True, use_na_sentinel=False)[0]
