"""The real Alice fMRI series against text that is shifted along the timings."""

import numpy as np
import pandas as pd
from scipy.stats import zscore

import unshallow as us
from unshallow.recordings.haemodynamics import carry
from unshallow.stimulus import measures
from unshallow.stimulus.timing import drift_terms

REGIONS = ["LATL", "RATL", "LPTL", "LIPL", "LPreM", "LIFG"]


def shifted_rates(data, embeddings, shifts, **options):
    """The share of tests at p <= 0.05, for the listeners and their mean. `embeddings` are (word, dim) by level."""
    words = us.read_words(next((data / "alice-fmri").glob("*.TextGrid")))
    series = [np.loadtxt(path) for path in sorted((data / "alice-fmri/10mm").iterdir())]
    series = np.stack([zscore(values) for values in series if values.any()], axis=1)
    responses, times = (np.hstack([series.mean(1), series.reshape(len(series), -1)]), 20 + 2.0 * np.arange(len(series)))

    def carried(values):
        return carry(values, words.onset.to_numpy(), times, 2.0, None)

    rates = np.column_stack([np.ones(len(words)), measures.syllables(words, "en_US"), measures.duration(words)])
    covariates, passed = np.hstack([carried(rates), drift_terms(times)]), []
    for seed, shift in enumerate(np.linspace(150, len(words) - 150, shifts).astype(int)):
        features = {level: carried(np.roll(values, shift, axis=0)) for level, values in embeddings.items()}
        result = us.encode(features, responses, onsets=times, covariates=covariates, seed=seed, **options)
        row = {
            "mean": (result.p[:, :6] <= 0.05).mean("channel"),
            "listeners": (result.p[:, 6:] <= 0.05).mean("channel"),
        }
        row["families"] = result.responsive.any("channel")
        if "unique" in result:
            row |= {
                "unique": (result.unique_p <= 0.05).mean("channel"),
                "unique_families": result.unique.any("channel"),
            }
        passed.append(pd.DataFrame({"level": list(embeddings)} | {name: own.values for name, own in row.items()}))
    return pd.concat(passed).groupby("level", sort=False, as_index=False).mean()
