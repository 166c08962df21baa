"""The tables of a sweep over one model's layers."""

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.analysis.paired import at_best_of_other_folds, over_people_and_folds


def sweep_tables(scores: xr.Dataset, model: str, last_layer: int, family: str) -> dict[str, pd.DataFrame]:
    """`scores` is an encoding's result with `layer` for `level`, for the `family` "people" or "mean"."""
    scores = scores.transpose("layer", "channel", ...)
    tables = {
        "layers": _by_layer_and_channel(scores),
        "layer_scores": _brain_scores(scores, family),
        "best_layers": _best_layers(scores),
    }
    for table in tables.values():
        table.insert(0, "model", model)
        table.insert(table.columns.get_loc("layer") + 1, "depth", table.layer / last_layer)
    return tables


def _by_layer_and_channel(scores: xr.Dataset) -> pd.DataFrame:
    layers, r = scores.sizes["layer"], scores.r.values
    columns = {
        "layer": np.repeat(scores.layer.values, scores.sizes["channel"]),
        "participant": np.tile(scores.participant.values, layers),
        "channel": np.tile(scores["name"].values, layers),
        "peak_r": r.max(-1).ravel(),
        "peak_lag": scores.lag.values[r.argmax(-1)].ravel(),
    }
    return pd.DataFrame(columns | {name: scores[name].values.ravel() for name in ("p", "p_fwer", "responsive")})


def _brain_scores(scores: xr.Dataset, family: str) -> pd.DataFrame:
    """Over all channels, since choosing channels by one layer's result would favour that layer."""
    people, rows = scores.participant.values, []
    for layer in scores.layer.values:
        own = scores.sel(layer=layer)
        held_out = at_best_of_other_folds(own.fold_r.transpose("channel", "fold", "lag").values.astype(float))
        by_person = pd.DataFrame(held_out).groupby(people).mean().to_numpy()
        mean = over_people_and_folds(by_person)
        counts = {"channels": len(people), "people": len(by_person), "responsive": int(own.responsive.sum())}
        rows.append(
            {"layer": layer, "of": family, **counts, "score": mean.estimate, "low": mean.low, "high": mean.high}
        )
    return pd.DataFrame(rows)


def _best_layers(scores: xr.Dataset) -> pd.DataFrame:
    r, channels = scores.r.values, np.arange(scores.sizes["channel"])
    best = r.max(-1).argmax(0)
    curves = r[best, channels]
    fold_r = scores.fold_r.transpose("channel", "fold", "layer", "lag").values
    return pd.DataFrame(
        {
            "participant": scores.participant.values,
            "channel": scores["name"].values,
            "layer": scores.layer.values[best],
            "peak_r": curves.max(-1),
            "peak_lag": scores.lag.values[curves.argmax(-1)],
            "held_out_r": at_best_of_other_folds(fold_r.reshape(*fold_r.shape[:2], -1)).mean(1),
            "responsive_layers": scores.responsive.values.sum(0),
        }
    )
