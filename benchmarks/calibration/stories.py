"""Real words with real embeddings, and simulated continuous recordings of someone hearing them."""

from dataclasses import dataclass, replace

import mne
import numpy as np
import pandas as pd
from scipy.signal import resample_poly
from scipy.stats import zscore

import unshallow as us
from benchmarks.material import cached, corpus, data_folder, podcast_words
from unshallow.simulation import responses

LEVELS = ["lexicon", "syntax", "meaning", "reasoning"]
MODELS = {  # each one's name, layers, and tokens of context
    "SmolLM2-135M": ("HuggingFaceTB/SmolLM2-135M", [0, 4, 8, 12], 16),
    "distilgpt2": ("distilbert/distilgpt2", [0, 2, 4, 6], 16),
    "SmolLM2-1.7B": ("HuggingFaceTB/SmolLM2-1.7B", [0, 8, 14, 19], 8),
}
RATE = 64
LEAD_IN = 4.0
SLOW_SHARES = {"fast": 0.1, "mixed": 0.6, "slow": 0.95}  # of the noise's variance


@dataclass(frozen=True)
class Story:
    words: pd.DataFrame
    features: dict
    sound: np.ndarray | None = None

    def part(self, start, count):
        rows = slice(start, start + count)
        words = self.words[rows].reset_index(drop=True)
        words = words.assign(onset=words.onset - words.onset.min(), offset=words.offset - words.onset.min())
        features = {level: values[rows] for level, values in self.features.items()}
        return Story(words, features, None if self.sound is None else self.sound[rows])

    def leading(self, count):
        """With each level cut to its leading principal components."""

        def reduced(values):
            values = zscore(values)
            return values @ np.linalg.eigh(values.T @ values)[1][:, -count:]

        return replace(self, features={level: reduced(values) for level, values in self.features.items()})

    def only(self, *levels):
        return replace(self, features={level: self.features[level] for level in levels})


def corpus_states(model):
    """(token, layer, dim) for the first 800 words of each Rev16 transcript."""

    def compute():
        name, layers, context = MODELS[model]
        texts = [" ".join(text.split()[:800]) for text in corpus()]
        return np.concatenate(list(us.LanguageModel(name).corpus_states(texts, layers, context)))

    return cached(f"{model}_corpus_states", compute)


def embedded(model, name, words):
    def compute():
        source, layers, context = MODELS[model]
        states = us.LanguageModel(source).word_states(words.word, layers, context)
        return us.Disentangler().fit(corpus_states(model)).with_full(np.asarray(states))

    return dict(zip(LEVELS, cached(f"{model}_{name}", compute).swapaxes(0, 1), strict=False))


def podcast(model):
    mels = np.load(data_folder() / "podcast-word-acoustics/word_mels.npy")[:, :8]
    return Story(podcast_words(), embedded(model, "podcast", podcast_words()), mels)


def black_words():
    table = pd.read_csv(data_folder() / "narratives-black/black_gentle.csv", keep_default_na=False)
    return table[["Word", "onset", "offset"]].rename(columns={"Word": "word"})


def response_shape(kind, rng):
    times = responses.response_times(RATE)
    if kind == "one-phase":
        progress = times / rng.uniform(0.2, 0.45)
        return (progress * np.exp(1 - progress)) ** 5
    peak = rng.uniform(0.25, 0.4)
    if kind == "two-phase":
        return responses.bump(times, peak, 0.1) - 0.5 * responses.bump(times, peak + 0.3, 0.18)
    return responses.bump(times, peak, {"brief": 0.05, "very brief": 0.025}[kind])


def gains(story, driver, rng):
    """How strongly each word drives a channel."""
    if driver == "onsets":
        return np.ones(len(story.words))
    if driver == "frequency":
        return responses.frequency_gains(story.words.word)
    if driver == "identity":
        return responses.identity_gains(story.words.word, rng)
    return responses.read_out(story.sound if driver == "sound" else story.features[driver], rng)


def samples_of(story):
    return int((story.words.onset.max() + 2 * LEAD_IN) * RATE)


def noise(story, kind, rng):
    """Of unit variance: white up to 16 Hz, with slow parts of 0.5, 3 and 15 s."""
    samples, share = samples_of(story), SLOW_SHARES[kind]
    fast = resample_poly(rng.standard_normal(samples * 32 // RATE + 1), RATE // 32, 1)[:samples]
    slow = sum(responses.slow_noise(seconds, RATE, samples, rng) for seconds in (0.5, 3, 15))
    return np.sqrt(1 - share) * fast + np.sqrt(share / 3) * slow


def evoked(story, word_gains, shape):
    return responses.evoked(story.words.onset.to_numpy() + LEAD_IN, word_gains, shape, RATE, samples_of(story))


def channel(story, drivers, shape, noise_kind, rng):
    """`drivers` maps each to its response's height, in standard deviations of the noise."""
    signal = noise(story, noise_kind, rng)
    for driver, height in drivers.items():
        signal += height * evoked(story, gains(story, driver, rng), response_shape(shape, rng))
    return signal


def epochs(story, signals, window):
    raw = mne.io.RawArray(np.array(signals), mne.create_info(len(signals), RATE, "ecog"), verbose="error")
    return us.word_epochs(raw, story.words, window=window, offset=LEAD_IN)
