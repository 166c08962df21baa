"""`python -m benchmarks.calibration [PART ...]`: false positives and power of both protocols."""

import sys
from pathlib import Path

import pandas as pd
import xarray as xr

import unshallow as us
from benchmarks.calibration.alice import shifted_rates
from benchmarks.calibration.experiments import channel_rates, family_rates, latency_rates, leading, unique_rates
from benchmarks.calibration.noises import NOISES, Story
from benchmarks.material import data_folder, podcast_embeddings, podcast_words


def story():
    words, levels = (
        podcast_words(),
        {level: values for level, values in podcast_embeddings().items() if level != "full"},
    )
    return Story(levels, words.onset.to_numpy(), (words.offset - words.onset).to_numpy())


def channels():
    whole = leading(story(), 128)
    for seed, noise in enumerate(NOISES):
        yield channel_rates(whole, noise, 2000, 200, seed)


def families():
    small = leading(story(), 32)
    for seed, noise in enumerate(NOISES):
        yield family_rates(small, noise, 1000, 10_000 * seed)


def paper():
    small = leading(story(), 64)
    for seed, noise in enumerate(NOISES):
        yield channel_rates(small, noise, 400, 50, seed, protocol="paper", surrogates=59)


def unique():
    yield unique_rates(leading(story(), 128), 2000, 200, 0)


def latency():
    yield latency_rates(leading(story(), 16), 500, 0)


def alice():
    (path,) = (us.run(Path(__file__).parents[2] / "examples/alice.toml") / "embeddings").iterdir()
    embeddings = xr.load_dataarray(path)
    levels = {level: embeddings.sel(level=level).values for level in embeddings.level.values}
    yield shifted_rates(data_folder(), levels, 50, gap=16).assign(protocol="calibrated")
    yield shifted_rates(data_folder(), levels, 10, protocol="paper", surrogates=59, components=64).assign(
        protocol="paper"
    )


PARTS = {part.__name__: part for part in (channels, families, paper, unique, latency, alice)}

if __name__ == "__main__":
    pd.set_option("display.width", 200, "display.max_columns", 20)
    for name in sys.argv[1:] or PARTS:
        for table in PARTS[name]():
            print(f"{name}\n{table.round(4).to_string(index=False)}", flush=True)
