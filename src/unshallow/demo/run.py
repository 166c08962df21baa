"""Running the demo."""

from pathlib import Path

import pandas as pd

from unshallow.demo import material
from unshallow.errors import UnshallowError, naming_disk_faults
from unshallow.io.bids import PODCAST_HIGH_GAMMA
from unshallow.io.ownership import require_replaceable, write_owned
from unshallow.io.writing import table_bytes
from unshallow.simulation.study import simulate
from unshallow.study.run import run

_HEADING = "# The Unshallow demo: generated text and simulated recordings."
_STUDY = f"""{_HEADING}
output = "."
simulated = true

[model]
name = "HuggingFaceTB/SmolLM2-135M"

[probes]
syntax = "inputs/syntax.tsv"
meaning = "inputs/meaning.tsv"
reasoning = "inputs/reasoning.tsv"

# So small a model shows no hierarchy, so the layers are pinned.
[layers]
syntax = 3
meaning = 6
reasoning = 9

[corpus]
path = "inputs/corpus.txt"

[[recordings]]
words = "inputs/story.tsv"
data = "simulated/{PODCAST_HIGH_GAMMA}"

[encoding]
window = [-1.0, 1.0]

[anatomy]
column = "site"
"""


def run_demo(out: Path) -> str:
    """Write the demo's inputs, run every stage, and say how much of what was planted came back."""
    study = out / "study.toml"
    if (
        out.exists()
        and any(out.iterdir())
        and not (study.is_file() and study.read_bytes().startswith(_HEADING.encode()))
    ):
        raise UnshallowError(f"{out} is not empty, and holds no earlier demo. Choose a new folder.")
    with naming_disk_faults():
        inputs = {
            study: _STUDY.encode(),
            out / "inputs" / "story.tsv": table_bytes(material.story(1800, seed=0)),
            out / "inputs" / "corpus.txt": " ".join(material.text(12_000, seed=1)).encode(),
        }
        for level, pairs in material.probe_pairs(150, seed=2).items():
            inputs[out / "inputs" / f"{level}.tsv"] = table_bytes(pairs)
        for path in [*inputs, out / "truth.tsv"]:
            require_replaceable(path)
        for path, content in inputs.items():
            write_owned(path, content)
        simulate(study, out / "simulated", with_study=False)
        write_owned(out / "truth.tsv", (out / "simulated" / "truth.tsv").read_bytes())
    channels = pd.read_csv(run(study) / "tables" / "channels.tsv", sep="\t")
    return _score(channels, out / "simulated")


def _score(channels: pd.DataFrame, simulated: Path) -> str:
    """Compare the findings with what was planted. What follows the word alone is rightly the lexicon's."""
    truth, others = (pd.read_csv(simulated / name, sep="\t") for name in ("truth.tsv", "other_drivers.tsv"))
    present = pd.concat([truth, others.assign(level="lexicon")])
    tests = channels.dropna(subset="unique_p").merge(present, "left", ["participant", "channel", "level"])
    planted, absent = tests[tests.lag.notna()], tests[tests.lag.isna() & tests.driver.isna()]
    found = planted["unique"] & ((planted.unique_lag - planted.lag).abs() <= 0.1)
    return (
        f"Simulated recordings: {found.sum()} of {len(truth)} planted effects are found as their level's own activity, "
        f"within 100 ms of the truth. Of {len(absent)} tests of a level that is absent, {absent['unique'].sum()} "
        f"claim it. {len(others)} channels follow only word frequency, identity or sound."
    )
