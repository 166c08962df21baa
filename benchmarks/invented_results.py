"""Simulated results of any size, made without encoding anything, for testing and timing the report."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from unshallow.analysis.anatomy import with_anatomy
from unshallow.analysis.summary import brain_tables
from unshallow.plotting.cortex import hemispheres
from unshallow.recordings.recording import Description
from unshallow.report.facts import EncodingFacts, Facts
from unshallow.results import Results
from unshallow.settings.study import Settings

LAYERS = {"lexicon": 0, "syntax": 3, "meaning": 6, "reasoning": 9}
LEVELS = [*LAYERS, "full"]
NOISE = 0.02


def channels_of(people, names, kind, places=np.nan, space="", regions=""):
    """The same names for each person. `places` and `regions` cover one person or everyone."""
    index = pd.MultiIndex.from_product([[f"sub-{n + 1:02}" for n in range(people)], names])
    channels = index.to_frame(index=False, name=["participant", "channel"]).assign(type=kind, space=space)
    channels[["x", "y", "z"]] = np.resize(places, (len(channels), 3))
    return with_anatomy(channels, pd.Series(np.resize(regions, len(channels)), dtype=object))


def electrodes(people, each):
    """At random on the outside of the template cortex, with a region by their place from back to front."""
    points = np.vstack([half.points for half in hemispheres().values()]).astype(float)
    outer = points[np.linalg.norm((points - [0, -18, 12]) / [68, 88, 62], axis=1) > 0.92]
    places = np.random.default_rng(0).choice(outer, people * each, replace=False).round(1)
    names = np.array(["Pole_occipital", "G_temporal_middle", "G_temp_sup-Lateral", "G_front_inf-Triangul"])
    regions = names[np.digitize(places[:, 1], [-70, -35, 5])]
    return channels_of(people, [f"E{n + 1}" for n in range(each)], "ecog", places, "MNI", regions)


def dataset_of(channels, lags, strength=0.45, seed=0):
    """Lexicon, syntax and meaning each drive a tenth of the channels, at their own lags. Reasoning drives none."""
    generator, count = np.random.default_rng(seed), len(channels)
    rank = channels.y.fillna(pd.Series(pd.factorize(channels.channel)[0])).rank(method="first").to_numpy() - 1
    driver = pd.Series(rank * 10 // count).map({4: 0, 8: 1, 1: 2}).to_numpy()
    own = driver == np.arange(len(LEVELS))[:, None]
    amplitude = np.isfinite(driver) * strength * np.random.default_rng(0).uniform(0.5, 1, count)
    bump = np.exp(-0.5 * ((lags - 0.1 - 0.125 * np.nan_to_num(driver)[:, None]) / 0.08) ** 2) if len(lags) > 1 else 1
    shares = np.where(own, 1, np.array([0.05, 0.1, 0.1, 0.45, 0.8])[:, None])
    signal = (shares * amplitude)[..., None] * bump
    fold_r = signal[:, :, None] + generator.normal(0, NOISE * 5**0.5, (len(LEVELS), count, 5, len(lags)))
    r = fold_r.mean(2)
    z = signal.max(-1) / NOISE + generator.normal(size=own.shape)
    unique_z = own * amplitude / NOISE + generator.normal(size=own.shape)
    unique_z[-1] = np.nan
    gain = (own * amplitude) ** 2 + 0.001 * unique_z
    by_channel = {"z_score": z, "unique_gain": gain, "unique_lag": lags[r.argmax(-1)] + 0 * gain}
    for prefix, flag, values in (("", "responsive", z), ("unique_", "unique", unique_z)):
        p = stats.norm.sf(values).clip(1e-9)
        by_channel |= {f"{prefix}p": p, f"{prefix}p_fwer": (p * count).clip(0, 1), flag: p * count <= 0.05}
    variables = {name: (("level", "channel"), values) for name, values in by_channel.items()}
    variables["r"] = ("level", "channel", "lag"), r
    variables["fold_r"] = ("level", "channel", "fold", "lag"), fold_r
    gains = (own * amplitude)[..., None] ** 2 * bump + generator.normal(0, 0.001, r.shape) + 0 * gain[..., None]
    variables["unique_curve"] = ("level", "channel", "lag"), gains
    variables["unique_fold_curve"] = ("level", "channel", "fold", "lag"), gains[:, :, None].repeat(5, 2)
    decisive_z = np.where(np.isnan(unique_z), z, unique_z)[..., None]
    variables["chosen"] = ("level", "channel", "fold"), decisive_z + np.zeros(5) > 4
    variables["part_z"] = ("level", "channel", "part"), decisive_z + generator.normal(0, 3, (*own.shape, 10))
    labels = {"participant": channels.participant, "name": channels.channel, "is_mean": channels.participant == "mean"}
    coordinates = {name: ("channel", values.to_numpy()) for name, values in labels.items()}
    coordinates |= {"level": LEVELS, "lag": lags, "channel": (channels.participant + "/" + channels.channel).tolist()}
    return xr.Dataset(variables, coordinates, {"simulated": 1, "surrogates": 999, "blocks": 20, "seed": 0})


def results_of(channels, lags, strength=0.45, controls=None):
    """`controls` gives each control's strength."""
    lags = np.asarray(lags, float)
    dataset = dataset_of(channels, lags, strength)
    others = {name: dataset_of(channels, lags, own, seed=1) for name, own in (controls or {}).items()}
    return Results(dataset, tables=brain_tables(dataset, channels, others, 0), controls=others)


def facts_of():
    settings = Settings(layers={level: layer for level, layer in LAYERS.items() if layer})
    encoding = EncodingFacts(Description("The results are invented.", ["word rate"]), 1, 2.0, "s", False, "", [])
    return Facts(settings, simulated=True, layers=LAYERS, encoding=encoding)
