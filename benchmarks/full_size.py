"""`python -m benchmarks.full_size [ATLAS]`: the Podcast study at full size, on simulated recordings.

The words and electrode positions are real. ATLAS is a Destrieux volume with a TSV of labels beside it.
"""

import json
import sys
from pathlib import Path

import pandas as pd

from benchmarks.material import MODEL, WORK, data_folder
from benchmarks.measure import command


def main():
    home = WORK / "full_size"
    home.mkdir(parents=True, exist_ok=True)
    anatomy = f'[anatomy]\natlas = "{Path(sys.argv[1]).absolute()}"\n' if sys.argv[1:] else ""
    (home / "study.toml").write_text(
        f'data_folder = "{data_folder()}"\n[model]\nname = "{MODEL}"\n'
        "[layers]\nsyntax = 3\nmeaning = 6\nreasoning = 9\n"
        f'[corpus]\ntokens = 32000\n[[recordings]]\ndataset = "podcast"\n{anatomy}'
    )
    simulated = home / "simulated"
    if not (simulated / "study.toml").exists():
        print("States, maps and simulation:", command("simulate", home / "study.toml", "--out", simulated), flush=True)
    print("Run:", command("run", simulated / "study.toml"))
    provenance = json.loads((simulated / "results/provenance.json").read_text())
    print(provenance["seconds"], provenance["computed"], sep="\n")

    channels, latencies = (
        pd.read_csv(simulated / f"results/tables/{name}.tsv", sep="\t") for name in ("channels", "latencies")
    )
    truth = pd.read_csv(simulated / "truth.tsv", sep="\t").rename(columns={"level": "planted"})
    others = pd.read_csv(simulated / "other_drivers.tsv", sep="\t").rename(columns={"driver": "planted"})
    truth = pd.concat([truth, others])
    both = channels.merge(truth, how="left", on=["participant", "channel"]).fillna({"planted": "nothing"})
    both["on_time"] = (both.peak_lag - both.lag).abs() <= 2 / 32
    print(
        both.groupby(["planted", "level"]).agg(
            channels=("p", "size"),
            responsive=("responsive", "sum"),
            unique=("unique", "sum"),
            on_time=("on_time", "sum"),
        )
    )
    print(latencies[latencies.minus.isna()].round(3))
    print(both[both.unique].groupby(["group", "level"], dropna=False).size().unstack(fill_value=0))


if __name__ == "__main__":
    main()
