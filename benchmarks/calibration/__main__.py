"""`python -m benchmarks.calibration [PART ...]`: every figure of docs/calibration.md."""

import os
import sys

import pandas as pd

import unshallow as us
from benchmarks.calibration import groups, nulls, power, real_fmri
from benchmarks.calibration.noises import NOISES, PlainStory
from benchmarks.calibration.own_activity import own_activity
from benchmarks.calibration.stories import LEVELS, Story, black_words, corpus_states, embedded, podcast
from benchmarks.material import data_folder

SHORT_WINDOW = (-0.5, 1.25)


def own_long():
    yield from own_activity(podcast("distilgpt2"), "two-phase", (-2.0, 2.0), 60, 20, seed=101)


def own_faint():
    yield from own_activity(podcast("SmolLM2-135M"), "one-phase", SHORT_WINDOW, 60, 50, seed=102)


def own_short():
    yield own_activity(podcast("distilgpt2").part(2000, 1500), "one-phase", SHORT_WINDOW, 100, 0, seed=103)[0]
    yield own_activity(podcast("distilgpt2").part(4000, 600), "two-phase", SHORT_WINDOW, 200, 0, seed=104)[0]


def own_wide():
    story = Story(black_words(), embedded("SmolLM2-1.7B", "black", black_words()))
    yield own_activity(story, "two-phase", SHORT_WINDOW, 100, 0, seed=105)[0]


def plain(components, words=5136):
    story = podcast("distilgpt2").leading(components).only("lexicon", "reasoning").part(0, words)
    return PlainStory(story.features, story.words.onset.to_numpy(), (story.words.offset - story.words.onset).to_numpy())


def channels():
    story = plain(128, words=2000)
    yield pd.concat(nulls.channel_rates(story, noise, 600, seed) for seed, noise in enumerate(NOISES))


def families():
    story = plain(32)
    yield pd.concat(nulls.family_rates(story, noise, 60, 1000 * seed) for seed, noise in enumerate(NOISES))


def paper():
    story, options = plain(64, words=2000), {"lags": nulls.FEW_LAGS, "protocol": "paper", "surrogates": 59}
    yield pd.concat(nulls.channel_rates(story, noise, 400, seed, **options) for seed, noise in enumerate(NOISES))


def has_release():
    if not os.environ.get("UNSHALLOW_RELEASED"):
        print("Set UNSHALLOW_RELEASED to the src folder of release 0.1.0, to compare with it.")
    return bool(os.environ.get("UNSHALLOW_RELEASED"))


def sensitivity():
    if has_release():
        yield power.responsive_power(podcast("distilgpt2").only("meaning"), 1500, 40, seed=106)


def orders():
    if has_release():
        story = podcast("distilgpt2").leading(128).only("lexicon", "syntax")
        yield power.sentence_orders(story.part(0, 1700), 10, 60, seed=107)


def people():
    story = podcast("distilgpt2").leading(32)
    yield groups.across_people_rates(story.only("lexicon", "reasoning"), 100, seed=108)


def latency():
    story = podcast("distilgpt2").leading(32).only("syntax", "reasoning")
    yield groups.latency_rates(story, 100, seed=109)
    yield groups.latency_rates(story, 60, seed=309, with_effect=3)


def controls():
    yield groups.control_rates(podcast("distilgpt2").leading(32), 100, seed=110)


def fmri():
    states = corpus_states("distilgpt2")
    pool = dict(zip(LEVELS, us.Disentangler().fit(states).with_full(states).swapaxes(0, 1), strict=False))
    del pool["syntax"], pool["meaning"]
    for dataset in (real_fmri.alice, real_fmri.black):
        yield real_fmri.unrelated_rates(*dataset(data_folder()), pool, 200, seed=111).assign(set=dataset.__name__)


OWN = [own_long, own_faint, own_short, own_wide]
PARTS = {
    part.__name__: part
    for part in (*OWN, channels, families, paper, sensitivity, orders, people, latency, controls, fmri)
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        for table in PARTS[name]():
            print(f"{name}\n{table.round(3).to_string(index=False)}", flush=True)
