"""Tests across people, for effects too weak to show in any one of them.

People who hear one story share its accidents: if its features happen to resemble their common response, they do so
for everyone. Flipping the sign of whole people would count that as evidence. So the null here is that of the single
channels: the same blocks of the story are flipped for everyone at once.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, spatial, stats
from scipy.sparse.csgraph import connected_components

from unshallow.analysis.channels import is_mean
from unshallow.errors import UnshallowError

FEWEST_PEOPLE = 3
COLUMNS = ["test", "level", "place", "people", "z", "lag", "p", "p_fdr", "cluster", "start", "stop", "p_fwer"]
_DRAWS = {"responsive": "z_draws", "unique": "unique_z_draws"}
_LARGEST_Z = 2.5  # no person counts for more, so that one alone cannot carry a finding
_CLUSTER_Z = 2.0
_HELD_NUMBERS = 2_000_000
_NEIGHBOURING = 1.5  # times the usual distance to the nearest place

Labels = Sequence[object] | np.ndarray


def across_people(
    result: xr.Dataset,
    participants: Labels | None = None,
    places: Labels | None = None,
    positions: np.ndarray | None = None,
) -> pd.DataFrame:
    """Test each place that three people or more share, with clusters over lags and neighbouring places.

    Parameters
    ----------
    result : xarray.Dataset
        What `encode` returned under the calibrated protocol, with everyone's channels, or a study's `encoding.nc`.
    participants : array of shape (channel,), optional
        Whose each channel is. A study's result has these already, and its participants' mean is left out.
    places : array of shape (channel,), optional
        What people share: a sensor, parcel or voxel, or for electrodes a region. An empty label leaves the channel
        out. One person's channels at one place are averaged. By default, the channels' names.
    positions : array of shape (channel, 3), optional
        Where each channel is, in any unit. With them, clusters reach across neighbouring places.

    Returns
    -------
    pandas.DataFrame
        A row for each `test` (responsive or unique), `level` and `place`. `z` is the people's combined z at the
        best `lag`, in seconds, with its uncorrected `p` and `p_fdr`. `p_fwer` is that of the strongest `cluster` that
        reaches the place, where it lasts from `start` to `stop`. It is corrected over places and lags, and says that
        the cluster holds an effect, not that each of its places does.

    Examples
    --------
    >>> table = us.across_people(result, participants=people, places=sensors)
    >>> table.query("test == 'unique' and p_fwer <= 0.05")
    """
    if "z_draws" not in result:
        raise UnshallowError("tests across people need the calibrated protocol, surrogates, and a result of format 2.")
    if participants is None and "participant" not in result.coords:
        raise UnshallowError("tests across people need `participants`: a label for each channel.")
    participants = result.participant.values if participants is None else participants
    places = result["name" if "name" in result.coords else "channel"].values if places is None else places
    count = result.sizes["channel"]
    if not len(participants) == len(places) == count or (positions is not None and len(positions) != count):
        raise UnshallowError(f"participants, places and positions need a row for each of the {count:,} channels.")

    channels = pd.DataFrame({"person": np.asarray(participants), "place": np.asarray(places)})
    channels = channels[(channels.place != "") & result.p.notnull().any("level").values & ~is_mean(result)]
    channels = channels[channels.groupby("place").person.transform("nunique") >= FEWEST_PEOPLE]
    if channels.empty:
        return pd.DataFrame(columns=COLUMNS)
    channels["code"], names = pd.factorize(channels.place)
    neighbours = sparse.csr_array((len(names), len(names)))
    if positions is not None:
        located = pd.DataFrame(np.asarray(positions, float)[channels.index])
        neighbours = _neighbours(located.groupby(channels.code.to_numpy()).mean().to_numpy())
    lags = result.filter_lag.values
    successive = sparse.diags_array(np.ones(len(lags) - 1), offsets=1, shape=(len(lags), len(lags)))
    adjacency = sparse.coo_array(sparse.kronsum(successive, neighbours, format="csr"))
    adjacency.eliminate_zeros()
    people = channels.groupby("code").person.nunique().to_numpy()

    tables = []
    for test, variable in _DRAWS.items():
        for level in result.level.values if variable in result else ():
            if test == "unique" and result.unique_p.sel(level=level).isnull().all():
                continue
            draws = result[variable].sel(level=level).transpose("channel", "filter_lag", "draw").values
            table = _tested(_combined(draws, channels, len(names)), adjacency, lags)
            tables.append(table.assign(test=test, level=level, place=names, people=people))
    return pd.concat(tables, ignore_index=True)[COLUMNS]


def _standardised(draws: np.ndarray) -> np.ndarray:
    """The observed value counts in the mean and spread, which keeps all draws exchangeable."""
    return (draws - draws.mean(-1, keepdims=True)) / draws.std(-1, keepdims=True).clip(1e-6)


def _combined(draws: np.ndarray, channels: pd.DataFrame, places: int) -> np.ndarray:
    """The people's summed z (place, lag, draw), from each channel's (channel, lag, draw)."""
    total = np.zeros((places, *draws.shape[1:]), np.float32)
    for _, own in channels.groupby("person"):
        summing = sparse.csr_array((np.ones(len(own), np.float32), (own.code, range(len(own)))), (places, len(own)))
        person = (summing @ draws[own.index].reshape(len(own), -1)).reshape(total.shape)
        total += _standardised(person).clip(-_LARGEST_Z, _LARGEST_Z)
    null = total[..., 1:]
    return (total - null.mean(-1, keepdims=True)) / null.std(-1, keepdims=True).clip(1e-6)


def _neighbours(positions: np.ndarray) -> sparse.csr_array:
    """Which places (place, 3) are next to each other. A place without a position has no neighbour."""
    known = np.flatnonzero(np.isfinite(positions).all(1))
    distinct = np.unique(positions[known], axis=0)  # MEG has several sensors at one position
    pairs = np.empty((0, 2), int)
    if len(distinct) > 1:
        usual = np.median(spatial.KDTree(distinct).query(distinct, 2)[0][:, 1])
        pairs = known[spatial.KDTree(positions[known]).query_pairs(_NEIGHBOURING * usual, output_type="ndarray")]
    return sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(positions), len(positions)))


def _clusters(z: np.ndarray, adjacency: sparse.coo_array) -> tuple[np.ndarray, np.ndarray]:
    """For each of z (place * lag, draw): its cluster's number (-1 for none), and that cluster's sum of squared z."""
    above = z > _CLUSTER_Z
    labels, masses = np.full(z.shape, -1), np.zeros(z.shape)
    count = int(above.sum())
    if count:
        labels[above] = np.arange(count)
        edge, draw = np.nonzero(above[adjacency.row] & above[adjacency.col])
        ends = labels[adjacency.row[edge], draw], labels[adjacency.col[edge], draw]
        graph = sparse.coo_array((np.ones(len(edge)), ends), shape=(count, count))
        labels[above] = connected_components(graph, directed=False)[1]
        masses[above] = np.bincount(labels[above], z[above] ** 2)[labels[above]]
    return labels, masses


def _tested(z: np.ndarray, adjacency: sparse.coo_array, lags: np.ndarray) -> pd.DataFrame:
    """A row for each place, from z (place, lag, draw), of which the first draw is the observed one."""
    exchangeable = _standardised(z)
    peaks = exchangeable.max(1)
    p = (peaks >= peaks[:, :1]).mean(1)
    flat = exchangeable.reshape(-1, z.shape[2])
    pieces = np.array_split(flat, min(z.shape[2], 1 + flat.size // _HELD_NUMBERS), axis=1)
    largest = np.concatenate([_clusters(piece, adjacency)[1].max(0) for piece in pieces])
    labels, masses = (values.reshape(z.shape[:2]) for values in _clusters(flat[:, :1], adjacency))
    cluster = np.take_along_axis(labels, masses.argmax(1)[:, None], 1)
    during = pd.DataFrame(np.where((labels == cluster) & (cluster >= 0), lags, np.nan))
    return pd.DataFrame(
        {
            "z": z[..., 0].max(1),
            "lag": lags[z[..., 0].argmax(1)],
            "p": p,
            "p_fdr": stats.false_discovery_control(p),
            "cluster": pd.Series(cluster[:, 0] + 1, dtype="Int64").where(cluster[:, 0] >= 0),
            "start": during.min(axis=1),
            "stop": during.max(axis=1),
            "p_fwer": (largest >= masses.max(1)[:, None] - 1e-6).mean(1),
        }
    )
