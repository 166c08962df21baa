"""`python -m benchmarks.sweep [figures] [cost]`: a sweep over layers on two real fMRI sets, and what it saves."""

import resource
import shutil
import sys
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

import unshallow as us
from benchmarks.material import WORK, data_folder
from benchmarks.measure import command

MODELS = ["HuggingFaceTB/SmolLM2-135M", "distilbert/distilgpt2"]
TITLES = {"alice": "Alice: 27 listeners, 6 regions", "black": "Narratives: 1 listener, 400 parcels"}
RECORDINGS = {
    "alice": """
        words = "{data}/alice-fmri/DownTheRabbitHoleFinal_exp120_pad_1.TextGrid"
        data = "{data}/alice-fmri/10mm/s*-timecourses.txt"
        channels = ["LATL", "RATL", "LPTL", "LIPL", "LPreM", "LIFG"]
        repetition_time = 2.0
        first_volume = 20.0
        [encoding]
        average = true
    """,
    "black": """
        words = "{data}/narratives-black/black_gentle.csv"
        columns = {{ word = "Word" }}
        data = "{data}/narratives-black/story_parcels.npy"
        repetition_time = 1.5
    """,
}


def write_study(folder, name, models, layers, store=None):
    """Word frequency is the study's one level, so that no maps are fitted."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.toml").write_text(
        f'store = "{store or folder / "store"}"\n[features]\nlevels = ["frequency"]\n'
        f"[sweep]\nmodels = {models}\nlayers = {layers!r}\ncontext = 12\n"
        f"[[recordings]]{RECORDINGS[name].format(data=data_folder())}"
    )
    return folder / "study.toml"


def figures():
    figure = Figure((10, 3.8), layout="constrained")
    for name, axes in zip(RECORDINGS, figure.subplots(1, 2), strict=True):
        study = write_study(WORK / "sweep" / name, name, MODELS, "all", WORK / "sweep/store")
        results = us.Results.load(us.run(study, until="encode"))
        print(name, results.tables["layer_scores"].round(4).to_string(index=False), sep="\n")
        best = results.tables["best_layers"].query("responsive_layers > 0")
        print(best.groupby("model")[["layer", "peak_r", "held_out_r"]].agg(["median", "count"]).to_string())
        results.plot_layers(ax=axes).set_title(TITLES[name])
    figure.savefig(WORK / "sweep/sweep.png", dpi=150)


def processor_seconds(study):
    """Of a whole run, from an empty store."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command("run", study, "--until", "encode")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    shutil.rmtree(study.with_name("store"))
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cost():
    """The shallowest model is the hardest case. A run's cost rises evenly with its layer, so the middle is the mean."""
    with tempfile.TemporaryDirectory() as folder:
        swept = processor_seconds(write_study(Path(folder, "all"), "black", MODELS[1:], "all"))
        alone = processor_seconds(write_study(Path(folder, "one"), "black", MODELS[1:], [3]))
    print(
        f"All 7 layers: {swept:.1f} s. Layer 3 alone: {alone:.1f} s. Share of 7 such runs: {swept / (7 * alone):.2f}."
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["figures", "cost"]:
        {"figures": figures, "cost": cost}[part]()
