"""Real fMRI series against texts that the listeners did not hear, laid on the real words' timings."""

import numpy as np
import pandas as pd
from scipy.stats import zscore

import unshallow as us
from benchmarks.calibration.stories import black_words

_PASSAGE = 400  # tokens


def alice(data):
    """The volumes of 27 listeners' six regions, and each channel's listener and region."""
    words = us.read_words(next((data / "alice-fmri").glob("*.TextGrid")))
    series = [np.loadtxt(path) for path in sorted((data / "alice-fmri/10mm").iterdir())]
    series = np.hstack([zscore(values) for values in series if values.any()])
    volumes = us.story_volumes(series, words, repetition_time=2.0, first_volume=20.0)
    return volumes, len(words), np.divmod(np.arange(series.shape[1]), 6)


def black(data):
    """One listener's 400 parcels."""
    series, words = np.load(data / "narratives-black/story_parcels.npy"), black_words()
    return us.story_volumes(series, words, repetition_time=1.5), len(words), None


def unrelated_rates(volumes, words, labels, pool, texts, seed):
    """The share of channels at p <= 0.05, and of families with a finding, by level and test.

    Each text strings together random passages of the `pool`, which maps levels to embeddings (token, dim).
    The penalty is fixed to save time, since no test depends on it.
    """
    rng, rows = np.random.default_rng(seed), []
    tokens = len(next(iter(pool.values())))
    for text in range(texts):
        starts = rng.integers(tokens - _PASSAGE, size=-(-words // _PASSAGE))
        chosen = (starts[:, None] + np.arange(_PASSAGE)).ravel()[:words]
        features = {level: values[chosen] for level, values in pool.items()}
        result = us.encode(features, volumes, surrogates=199, penalty=1e4, seed=seed + text)
        shared = us.across_people(result, *labels).groupby(["test", "level"]).p_fwer.min() if labels else None
        for test, p in {"responsive": "p", "unique": "unique_p"}.items():
            for level in pool:
                own = result.sel(level=level)
                across = np.nan if shared is None else float(shared[test, level] <= 0.05)
                rows.append((test, level, float((own[p] <= 0.05).mean()), float(own[test].any()), across))
    table = pd.DataFrame(rows, columns=["test", "level", "channels", "families", "across_people"])
    return table.groupby(["test", "level"], sort=False, as_index=False).mean()
