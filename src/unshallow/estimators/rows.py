"""Lining up an encoding model's features with its responses."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils.validation import check_array

from unshallow.estimators.arrays import FLOATS, EstimatorError, checking
from unshallow.recordings.timeline import Timeline

Features = Mapping[str, Any] | xr.DataArray | ArrayLike
ONLY_SPACE = "features"  # the name of a plain array


def named_spaces(features: Features) -> dict[str, Any] | None:
    """The spaces by name, or None for a plain array. An array of levels loses "full", which holds the others."""
    if isinstance(features, xr.DataArray) and "level" in features.dims:
        return {str(level): features.sel(level=level) for level in features.level.values if level != "full"}
    if isinstance(features, Mapping) and not issparse(features):
        if not features:
            raise EstimatorError("features must hold at least one space, as in {'syntax': X}.")
        return dict(features)
    return None


def response_array(responses: ArrayLike) -> np.ndarray:
    """(event,), (event, channel) or (event, channel, lag)."""
    if responses is None:
        raise EstimatorError("the model requires y to be passed, but the target y is None.")
    if isinstance(responses, xr.DataArray):
        responses = responses.transpose("event", "channel", ..., missing_dims="ignore")
    with checking("the responses"):
        return check_array(responses, dtype=FLOATS, ensure_2d=False, allow_nd=True, input_name="y")


def runs_of(responses: object) -> list[tuple[Timeline, np.ndarray]]:
    """Each run's timeline and events, if the responses know their words."""
    if not isinstance(responses, xr.DataArray) or not {"timeline", "event"} <= set(responses.coords):
        return []
    codes, timelines = pd.factorize(responses["timeline"].values)
    if (np.diff(codes) < 0).any():
        raise EstimatorError("the responses must have each run's events together, as `xarray.concat` leaves them.")
    return [(timeline, responses["event"].values[codes == code]) for code, timeline in enumerate(timelines)]


def on_events(name: str, values: Any, runs: list[tuple[Timeline, np.ndarray]]) -> np.ndarray:
    """One space as (event, dim). With `runs`, it may have a row for each word, or be a list with an array for each."""
    if runs and isinstance(values, list) and len(values) == len(runs):
        return np.concatenate([on_events(name, own, [run]) for own, run in zip(values, runs, strict=True)])
    by_event = isinstance(values, xr.DataArray) and "event" in values.dims
    if isinstance(values, xr.DataArray):
        values = values.transpose("word", "event", ..., missing_dims="ignore")
    with checking(f"features[{name!r}]"):
        matrix = check_array(values, dtype=FLOATS, ensure_2d=False)
    matrix = matrix.reshape(len(matrix), -1)
    stories = [story for timeline, _ in runs for story in timeline.stories()]
    one_story = len({story.identity for story in stories}) == 1
    if one_story and not by_event and len(matrix) == len(stories[0].words):
        return np.concatenate([timeline.to_events(events)(matrix) for timeline, events in runs])
    return matrix


def story_labels(runs: list[tuple[Timeline, np.ndarray]]) -> Iterator[str]:
    """For each event, a label that is the same for every run of its story."""
    for timeline, events in runs:
        yield from [timeline.stories()[0].identity] * len(events)


def fold_numbers(
    events: int, folds: int, groups: ArrayLike | None, runs: list[tuple[Timeline, np.ndarray]]
) -> np.ndarray:
    """Whole groups or stories where there are several; otherwise stretches, the same in every run of one story."""
    if groups is not None and np.shape(groups) != (events,):
        raise EstimatorError(f"groups must have a label for each event ({events}); got shape {np.shape(groups)}.")
    labels = np.array(list(story_labels(runs))) if groups is None else np.asarray(groups)
    codes, distinct = pd.factorize(labels, use_na_sentinel=False)
    if len(distinct) > 1:
        return codes % folds
    places = np.concatenate([own for _, own in runs]) if runs else np.arange(events)
    moments, ranks = np.unique(places, return_inverse=True)
    return ranks * folds // len(moments)
