"""`python -m benchmarks.beside_release`: `encode` at its defaults on simulated noise, beside release 0.1.0.

Set UNSHALLOW_RELEASED to that release's `src` folder. Times are CPU seconds on one thread.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np

import unshallow as us

CASES = {  # events, channels, lags, dimensions, levels
    "500 words, 64 channels, 32 lags, 2 levels of 32": (500, 64, 32, 32, 2),
    "5,000 words, 64 channels, 32 lags, 2 levels of 32": (5000, 64, 32, 32, 2),
    "5,136 words, 16 channels, 128 lags, 1 level of 768": (5136, 16, 128, 768, 1),
    "360 volumes, 4,000 voxels, 2 levels of 32": (360, 4000, 1, 32, 2),
}


def seconds(events, channels, lags, width, levels):
    rng, encode = np.random.default_rng(0), us.encode
    features = {str(level): rng.standard_normal((events, width), np.float32) for level in range(levels)}
    responses = rng.standard_normal((events, channels, lags), np.float32)
    timing = {"onsets": 2.0 * np.arange(events)}
    if lags > 1:
        timing = {"onsets": np.cumsum(rng.gamma(2, 0.175, events)), "lags": np.arange(lags) / 32}
    started = time.process_time()
    encode(features, responses, **timing)
    return time.process_time() - started


def times_of(source):
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | ({"PYTHONPATH": source} if source else {})
    return json.loads(subprocess.check_output([sys.executable, __file__, "--here"], env=environment))


if __name__ == "__main__":
    if "--here" in sys.argv:
        seconds(500, 4, 4, 8, 2)  # pays for the imports
        print(json.dumps([seconds(*case) for case in CASES.values()]))
    else:
        for name, now, before in zip(CASES, times_of(None), times_of(os.environ["UNSHALLOW_RELEASED"]), strict=True):
            print(f"| {name} | {now:.1f} s | {before:.1f} s |")
