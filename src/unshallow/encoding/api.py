"""Encoding on arrays."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from unshallow.encoding import arguments, limits
from unshallow.encoding.groups import ChannelGroup
from unshallow.encoding.options import Options, require_positive
from unshallow.encoding.presentations import build_design
from unshallow.encoding.protocols import protocol_named
from unshallow.encoding.responses import HeldResponses, Responses
from unshallow.encoding.rounds import run_rounds
from unshallow.encoding.tasks import memory_of
from unshallow.encoding.usable_channels import usable_channels, without_events
from unshallow.encoding.variables import no_value
from unshallow.engine.runners import InMemory
from unshallow.engine.tasks import Machine
from unshallow.features.space import Role
from unshallow.numerics.devices import Device, choose_device


def encode(
    features: arguments.Features,
    responses: ArrayLike,
    *,
    onsets: ArrayLike | None = None,
    covariates: ArrayLike | Sequence[str] | None = None,
    runs: ArrayLike | None = None,
    stimulus: ArrayLike | None = None,
    lags: ArrayLike | None = None,
    protocol: Literal["calibrated", "paper"] = "calibrated",
    surrogates: int | None = None,
    seed: int = 0,
    gap: float | None = None,
    blocks: int | None = None,
    penalty: float | None = None,
    components: int | None = None,
    trailing_counts: Sequence[float] | None = None,
    syllable_language: str = "en_US",
    unique: bool = True,
    device: Device = "auto",
    memory_gb: float | None = None,
) -> xr.Dataset:
    """Predict one person's responses from each level's features, on held-out folds, and test the predictions.

    Responses from `word_epochs`, `story_volumes` or `word_responses` know their words, times and lags. They need
    none of `onsets`, `runs`, `stimulus` and `lags`, and give the same numbers as a study on the same data.

    Parameters
    ----------
    features : mapping of str to array, or xarray.DataArray
        Each level's name with its values (word, dim) or (event, dim), or the array (word, level, dim) that
        `Maps.embed` gives. A level named "full" is encoded, but is not tested against the others. Where runs have
        different stories, a level's values may be a list with an array for each run.
    responses : array or xarray.DataArray, (event, channel) or (event, channel, lag)
        Dimensions with these names may be in any order. Join several runs with ``xarray.concat(runs, "event")``.
    onsets : array, (event,), optional
        Seconds on the stimulus's clock. Events with the same onset share a fold and a block. Without any, events
        are taken to be a second apart.
    covariates : array or list of str, optional
        What is held constant: values (word, covariate) or (event, covariate), or names as a study's `covariates`.
    runs, stimulus : array, (event,), optional
        A label for each event. Each run has its own intercept and scale, and the runs of one stimulus share
        folds, blocks and signs. These, or onsets that are not the array's own, set its words aside.
    lags : array, (lag,), optional
        Seconds from an onset. They mark a plain array's events as words, which adds onset counts and drift to the
        covariates. Under "paper" they add the word rate, unless `covariates` are given.
    protocol : {"calibrated", "paper"}
        Block sign flips, or the row shuffles of the paper's section 2.5.
    surrogates : int, optional
        Draws from the null: by default 1,000, or 500 under "paper". With 0 there is no test.
    seed : int
        For the signs and shuffles.
    gap : float, optional
        Training events this near to a test fold are dropped: by default 10 s, or 16 s for `story_volumes`.
    blocks : int, optional
        Blocks for the sign flips, from 15 to 200. By default 20 to 40, by the story's length.
    penalty : float, optional
        A fixed ridge penalty on standardised features. By default each training part chooses.
    components : int, optional
        Principal components to keep of each level.
    trailing_counts : list of float, optional
        Spans in seconds over which words are counted, as further covariates.
    syllable_language : str
        The hyphenation that counts syllables, where the words have no column `syllables`. Its language also gives
        the word frequencies that `unique` is tested against.
    unique : bool
        Whether to test what each level adds to the others.
    device : str or torch.device
        "auto", "cpu", "cuda", "cuda:1" or "mps".
    memory_gb : float, optional
        The budget for batches: by default 8 on a CPU, and 60% of a GPU's free memory. A GPU keeps the responses
        between passes if they fit in half of it.

    Returns
    -------
    xarray.Dataset
        `r` (level, channel, lag) is the held-out correlation, beyond the covariates. `responsive` (level, channel),
        with `z_score`, `p`, `p_fdr` and `p_fwer`, says whether the level predicts the channel at any lag. With two
        levels or more, `unique` and the variables named after it say what each explains beyond the others, the word
        and its neighbours; `unique_curve` (level, channel, lag) is that share of the variance. A channel that is flat
        or not finite has NaN, and `left_out` says why.
        A masked response or a spike costs only its own channel that event: `events` and `spikes` (channel) count them.

    Examples
    --------
    >>> epochs = us.word_epochs(raw, words, window=(-0.25, 0.75))
    >>> result = us.encode({"syntax": syntax, "meaning": meaning}, epochs, covariates=["length"])
    >>> us.Results(result).tables["channels"]
    """
    method = protocol_named(protocol)
    if surrogates is None:
        surrogates = method.default_surrogates
    options = Options(surrogates, seed, gap, blocks, penalty, components, unique, trailing_counts, syllable_language)
    require_positive("memory_gb", memory_gb)

    given = arguments.read_responses(responses)
    events, channels, lag_count = given.values.shape
    lag_times = arguments.read_lags(given, lags)
    timing = arguments.GivenTiming(onsets, runs, stimulus)
    presentations = arguments.own_runs(given, timing)
    if presentations is None:
        epoch_lags = arguments.epoch_lags(given, timing, lags)
        word_timing = epoch_lags is not None and (method.detailed_timing or covariates is None)
        presentations = [arguments.plain_run(given, timing, epoch_lags, word_timing)]
    presentations = arguments.with_spaces(
        presentations, features, covariates, given.unanswered(), language=syllable_language
    )
    widths = {space.name: space.width for space in presentations[0].spaces if space.role is not Role.COVARIATE}
    limits.check_size(events, channels, lag_count, widths, options.surrogates)
    if lag_times is None:
        lag_times = np.arange(lag_count)
    screened = usable_channels(given)
    device = choose_device(device)
    memory = memory_of(Machine.within(memory_gb, device=str(device)))
    # For a CPU, a second copy of the responses would save little.
    response_bytes = 4 * given.values.size
    stay_on_device = device.type != "cpu" and response_bytes <= memory // 2
    if stay_on_device:
        memory -= response_bytes
    groups = []
    for part in screened.groups:
        own, values, columns = presentations, given.values, part.channels
        if len(part.lacking):
            own = without_events(presentations, part.lacking)
            values, columns = np.delete(values[:, columns], part.lacking, axis=0), np.arange(len(columns))
        batch_count = -(-len(columns) // method.batch_channels(events, lag_count, memory, device.type))
        batches: list[Responses] = [
            HeldResponses(values, some, stay_on_device) for some in np.array_split(columns, batch_count)
        ]
        groups.append(ChannelGroup.of(own, build_design(own, lag_times, method, options), lag_times, batches))

    runner = InMemory(Machine(device=str(device), memory=memory))
    result = run_rounds(groups, method, options, runner)
    no_finding = {name: no_value(variable) for name, variable in result.items()}
    usable = np.concatenate([part.channels for part in screened.groups])
    result = result.assign_coords(channel=usable).reindex(channel=range(channels), fill_value=no_finding)
    counts = {name: ("channel", getattr(screened, name)) for name in ("left_out", "events", "spikes")}
    return result.assign_coords({"channel": given.channels, **counts})
