"""`python -m benchmarks.paired [REPEATS]`: how often `compare` tells two equally good models apart.

The noise is real: 27 listeners' fMRI during Alice. Each model is one random description of the words, with its own
random errors. The response to that description is simulated.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import unshallow as us
from benchmarks.material import data_folder
from unshallow.analysis.paired import paired_tables
from unshallow.recordings.haemodynamics import carry

WIDTH = 24
CASES = {  # the response's size beside the noise, and the second model's errors beside the first's
    "Neither predicts anything": (0.0, 1.0),
    "Both predict faintly": (0.4, 1.0),
    "Both predict well": (1.0, 1.0),
    "The second has half the errors": (1.0, 0.5),
}


def main(repeats):
    folder, rng = data_folder() / "alice-fmri", np.random.default_rng(0)
    words = us.read_words(folder / "DownTheRabbitHoleFinal_exp120_pad_1.TextGrid")
    series = [values for path in sorted(folder.glob("10mm/s*.txt")) if (values := np.loadtxt(path)).any()]
    noise, people = stats.zscore(np.hstack(series)), np.repeat(np.arange(len(series)), 6).astype(str)
    times = 20.0 + 2 * np.arange(len(noise))
    print("| Case | Mean r | Channels | Any channel, by FDR | Across people | A t test over people alone |")
    for case, (strength, errors) in CASES.items():
        found = []
        for _ in range(repeats):
            truth, first, second = rng.normal(size=(3, len(words), WIDTH))
            weights = np.tile(rng.normal(size=(WIDTH, 6)), len(series)) + rng.normal(size=(WIDTH, len(people)))
            evoked = stats.zscore(carry(truth, words.onset.to_numpy(), times, 2.0, None) @ weights)
            volumes = us.story_volumes(noise + strength * evoked, words, repetition_time=2.0, first_volume=20.0)
            models = {"first": truth + first, "second": truth + errors * second}
            result = us.encode(models, volumes, surrogates=0, unique=False)
            result = result.assign_coords(participant=("channel", people), name=result.channel)
            levels, channels = paired_tables(*(result.sel(level=[name]).assign_coords(level=["a"]) for name in models))
            plain = stats.ttest_1samp(channels.groupby("participant").difference.mean(), 0).pvalue
            rejected = [(channels.p < 0.05).mean(), (channels.p_fdr < 0.05).any(), levels.p.item() < 0.05, plain < 0.05]
            found.append([levels.second_r.item(), *rejected])
        r, *rates = pd.DataFrame(found).mean()
        print(f"| {case} | {r:.2f} | " + " | ".join(f"{rate:.1%}" for rate in rates) + " |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 60)
