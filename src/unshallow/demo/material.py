"""Text generated from templates and a seed. It exercises the chain; it is not natural language."""

import random
import re
from collections.abc import Iterator

import pandas as pd

_PARTS = {
    "name": "Mara Tobias Ines Kofi Lena Ravi Odile Sam Yuki Bruno Nadia Emil",
    "person": "baker sailor teacher farmer doctor painter miller tailor keeper driver neighbour stranger child pilot",
    "thing": (
        "lantern basket letter ladder kettle blanket compass bottle violin map coat key rope clock loaf hammer "
        "candle mirror"
    ),
    "place": "harbour kitchen orchard bridge market cellar station garden library forest valley tower mill attic",
    "quality": "old heavy narrow bright quiet broken warm green tiny wet strange empty golden dusty careful tired",
    "did": "carried found dropped mended borrowed hid painted opened sold lifted watched forgot cleaned wanted",
    "went": "walked hurried returned climbed wandered ran drove crept",
    "felt": "afraid glad hungry curious sorry proud certain lost calm angry",
    "when": "Later Yesterday Soon Meanwhile Finally Sometimes Afterwards Suddenly",
    "weather": "rain wind snow fog storm frost heat thunder",
    "near": "near behind under beside inside beyond above",
    "number": "two three four seven nine twelve twenty",
}
_FRAMES = [
    "{when}, {name} {did} the {quality} {thing} {near} the {place}.",
    "The {person} who {did} the {thing} {went} to the {place}.",
    "Because the {weather} would not stop, {name} felt {felt} and {went} home.",
    "Nobody knew why a {quality} {person} had left {number} {thing}s in the {place}.",
    "If the {thing} was {quality}, then the {person} must have been {felt}.",
    "Where is my {thing}? asked {name}, but the {person} only smiled.",
    "After {number} days of {weather}, the {place} looked {quality} again.",
    "{name} told {name} that someone {did} their {thing}, so they {went} toward the {place} together.",
    "It was not the {thing} that made her {felt}; it was the {quality} {place}.",
    "Every {person} {near} the {place} {did} something before the {weather} came.",
]
_KINDS = {
    "can fly": "sparrow eagle crow bee moth pigeon",
    "lives in water": "salmon trout shark whale crab dolphin",
    "has wheels": "truck bus wagon tractor bicycle taxi",
    "grows on trees": "pear lemon cherry plum peach mango",
    "makes music": "flute piano drum guitar trumpet harp",
    "keeps you warm": "scarf sweater blanket glove jacket stove",
}
_MADE_UP = ["zorp", "glim", "trab", "vusk", "plon", "dremp"]


def _fill(frame: str, rng: random.Random) -> str:
    return re.sub(r"\{(\w+)\}", lambda slot: rng.choice(_PARTS[slot[1]].split()), frame)


def text(words: int, seed: int) -> list[str]:
    rng = random.Random(seed)
    written: list[str] = []
    while len(written) < words:
        written += _fill(rng.choice(_FRAMES), rng).split()
    return written


def story(words: int, seed: int) -> pd.DataFrame:
    """A text with the timing of speech: long words take longer, and punctuation brings a pause."""
    rng, clock, rows = random.Random(seed), 4.0, []
    for word in text(words, seed):
        duration = (0.1 + 0.04 * len(word)) * rng.uniform(0.7, 1.4)
        rows.append((word, round(clock, 3), round(clock + duration, 3)))
        clock += duration + rng.expovariate(25) + (rng.uniform(0.2, 0.7) if not word[-1].isalpha() else 0)
    return pd.DataFrame(rows, columns=["word", "onset", "offset"])


def probe_pairs(count: int, seed: int) -> dict[str, pd.DataFrame]:
    rng = random.Random(seed)

    def pairs() -> Iterator[tuple[str, str, str]]:
        one, other = rng.sample(sorted(_KINDS), 2)
        right, wrong = (rng.choice(_KINDS[kind].split()) for kind in (one, other))
        plural = rng.random() < 0.5
        subject, state = (_fill("The {person}" + "s" * plural + " {near} the {place}", rng), _fill("{felt}.", rng))
        yield (
            "syntax",
            f"{subject} {'were' if plural else 'was'} {state}",
            f"{subject} {'was' if plural else 'were'} {state}",
        )
        yield "meaning", f"The {right} {one}.", f"The {wrong} {one}."
        this, that = rng.sample(_MADE_UP, 2)
        premises = " ".join(rng.sample([f"A {this} is a kind of {right}.", f"A {that} is a kind of {wrong}."], 2))
        yield "reasoning", f"{premises} So a {this} {one}.", f"{premises} So a {that} {one}."

    table = pd.DataFrame([pair for _ in range(count) for pair in pairs()], columns=["level", "good", "bad"])
    return {
        str(level): own[["good", "bad"]].drop_duplicates("good") for level, own in table.groupby("level", sort=False)
    }
