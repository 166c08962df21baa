"""`python -m benchmarks.estimators [small] [hour] [banded]`: the estimators beside their peers, on simulated data.

Times are processor seconds, so set OMP_NUM_THREADS=1. Every side chooses its penalty by five-fold cross-validation.
"""

import sys
import time
import warnings

import fftrf
import mne
import mtrf
import numpy as np
from himalaya.kernel_ridge import MultipleKernelRidgeCV
from himalaya.ridge import GroupRidgeCV
from mne.decoding import ReceptiveField
from scipy.signal import fftconvolve, lfilter
from scipy.stats import zscore

from unshallow.estimators.arrays import correlations
from unshallow.estimators.encoding_model import EncodingModel
from unshallow.estimators.response_function import ResponseFunction

RATE, LAGS, FOLDS = 64, (-0.1, 0.6), 5
PEER_PENALTIES = 7  # ours tries 19


def timed(work):
    started = time.process_time()
    answer = work()
    return time.process_time() - started, answer


def recording(minutes, features, channels):
    """Training data, and five more minutes to test on. The features are slow and correlated, as a spectrogram's are."""
    rng, samples = np.random.default_rng(0), (minutes + 5) * 60 * RATE
    sources = rng.normal(size=(samples, features)) + rng.normal(size=(samples, 1))
    stimulus = zscore(lfilter([1], [1, -0.8], sources, axis=0))
    kernels = lfilter([1], [1, -1.4, 0.6], rng.normal(size=(32, features, 3)), axis=0) * np.hanning(32)[:, None, None]
    evoked = fftconvolve(stimulus[..., None], kernels, axes=0)[:samples].sum(1) @ rng.normal(size=(3, channels))
    noise = lfilter([1], [1, -0.8], rng.normal(size=(samples, channels)), axis=0)
    signal, cut = zscore(0.15 * zscore(evoked) + zscore(noise)), minutes * 60 * RATE
    return stimulus[:cut], signal[:cut], stimulus[cut:], signal[cut:]


def response_functions(minutes, features, channels, sliced):
    """With `sliced`, MNE's time is extrapolated from one fit, and mTRFpy's from two penalties."""
    x, y, other_x, other_y = recording(minutes, features, channels)
    trials = np.array_split(x, FOLDS), np.array_split(y, FOLDS)
    ResponseFunction(*LAGS, RATE).fit(x[:500], y[:500])  # so that no import is timed

    def report(name, seconds, predicted, note=""):
        r = correlations(np.reshape(predicted, other_y.shape), other_y).mean()
        case = f"{minutes} min, {features} × {channels}"
        print(f"| {case} | {name} | {seconds:.3f} s{note} | {seconds / ours:.1f} | {r:.4f} |", flush=True)

    ours, model = timed(lambda: ResponseFunction(*LAGS, RATE).fit(x, y))
    report("Unshallow", ours, model.predict(other_x))
    # Each peer's grid is centred on the penalty that suits these data, in its own units.
    penalties = np.median(model.penalty_) * np.logspace(-3, 3, PEER_PENALTIES)

    def with_mne(penalty, rows):
        return ReceptiveField(*LAGS, RATE, estimator=float(penalty)).fit(x[rows], y[rows])

    def validated_mne():
        tests = np.arange(len(x)) * FOLDS // len(x) == np.arange(FOLDS)[:, None]
        scores = [sum(with_mne(one, ~test).score(x[test], y[test]).mean() for test in tests) for one in penalties]
        return with_mne(penalties[np.argmax(scores)], slice(None))

    if sliced:
        seconds, peer = timed(lambda: with_mne(np.median(penalties), slice(None)))
        report("MNE", seconds * (1 + (FOLDS - 1) * PEER_PENALTIES), peer.predict(other_x), "*")
    else:
        seconds, peer = timed(validated_mne)
        report("MNE", seconds, peer.predict(other_x))

    peer, grid = mtrf.TRF(), penalties[3:5] if sliced else penalties
    seconds, _ = timed(lambda: peer.train(*trials, RATE, *LAGS, list(grid / RATE / FOLDS), k=FOLDS, verbose=False))
    report("mTRFpy", seconds, peer.predict(other_x)[0], ", 2 penalties" * sliced)

    peer, segment = fftrf.TRF(), 4.0
    grid = list(penalties / len(x) * segment * RATE)
    seconds, _ = timed(lambda: peer.train(*trials, RATE, *LAGS, grid, segment_duration=segment, k=FOLDS))
    report(f"ffTRF, segments of {segment:g} s", seconds, peer.predict(other_x))


def small():
    response_functions(5, 1, 32, sliced=False)


def hour():
    response_functions(60, 16, 128, sliced=True)


def banded():
    """Three spaces. Both sides try 16 sets of shares and 15 strengths, where himalaya's default is 100 sets."""
    from himalaya.backend import set_backend

    rng = np.random.default_rng(0)
    for events, width, targets in ((1500, 60, 300), (400, 500, 300)):
        spaces = [(rng.normal(size=(2 * events, width)) / np.arange(1, width + 1) ** 0.7) for _ in range(3)]
        spaces = [space.astype(np.float32) for space in spaces]
        evoked = sum(zscore(x @ rng.normal(size=(width, targets))) * rng.uniform(size=targets) ** 3 for x in spaces)
        y = (0.6 * evoked + rng.normal(size=evoked.shape)).astype(np.float32)
        train, test = [x[:events] for x in spaces], [x[events:] for x in spaces]
        ours, model = timed(lambda: EncodingModel(standardise=False).fit(dict(enumerate(train)), y[:events]))  # noqa: B023
        r = model.correlation(dict(enumerate(test)), y[events:]).mean()
        print(f"| {events} events, 3 × {width} | Unshallow | {ours:.2f} s | 1 | {r:.4f} |")
        search = {"n_iter": 16, "alphas": np.logspace(-2, 5, 15), "progress_bar": False}
        for backend in ("numpy", "torch"):
            set_backend(backend)
            peer = GroupRidgeCV("input", solver_params=search, cv=FOLDS, random_state=0)
            fitting, testing = train, test
            if 3 * width > events:
                peer = MultipleKernelRidgeCV("precomputed", solver_params=search, cv=FOLDS, random_state=0)
                fitting = np.stack([x @ x.T for x in train])
                testing = np.stack([other @ x.T for other, x in zip(test, train, strict=True)])
            seconds, _ = timed(lambda: peer.fit(fitting, y[:events]))  # noqa: B023
            r = correlations(np.asarray(peer.predict(testing)), y[events:]).mean()
            print(f"| | himalaya, {backend} | {seconds:.2f} s | {seconds / ours:.1f} | {r:.4f} |")


if __name__ == "__main__":
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    print("| Case | Library | Time | Over ours | Held-out r |\n| --- | --- | --- | --- | --- |")
    for part in sys.argv[1:] or ["small", "hour", "banded"]:
        {"small": small, "hour": hour, "banded": banded}[part]()
