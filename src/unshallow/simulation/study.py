"""Writing simulated recordings for a study's words, with a study file that analyses them."""

from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from unshallow.engine.digests import Digests
from unshallow.engine.provenance import read_provenance
from unshallow.engine.publish import Destination, locked, publishing
from unshallow.errors import Problems, UnshallowError, naming_disk_faults
from unshallow.io import bids
from unshallow.io.writing import write_table
from unshallow.progress import tracking
from unshallow.recordings.electrodes import read_channel_table, read_electrodes
from unshallow.settings.base import locate
from unshallow.settings.study import Settings
from unshallow.settings.study_file import read_settings
from unshallow.simulation import signals as simulation
from unshallow.stimulus.reading.options import WordOptions
from unshallow.stimulus.story import Story
from unshallow.stimulus.words import load_words
from unshallow.study.discovery import discover, model_name, podcast_root
from unshallow.study.embed_stage import embed_stories
from unshallow.study.executing import executing
from unshallow.study.pipeline import required_hierarchy
from unshallow.study.study import read_study

_MARK = "SIMULATED"
_OUTPUTS = (
    _MARK,
    "truth.tsv",
    "onsets_only.tsv",
    "other_drivers.tsv",
    "study.toml",
    bids.PODCAST_HIGH_GAMMA,
    "sub-*/ieeg/sub-*",
)


def simulate(
    path: Path, out: Path, participants: int = 3, channels: int = 24, strength: float = 0.6, with_study: bool = True
) -> Path:
    """Plant each level's effects for the study's first story, and return the folder.

    The Podcast set lends its real electrodes; any other study gets `participants` × `channels` invented ones.
    """
    problems, out = Problems(), out.absolute()
    settings, folder = read_settings(path, problems), path.absolute().parent
    problems.raise_any()
    if not settings.model or not settings.recordings:
        raise UnshallowError(f"{path} needs a [model], and [[recordings]] that name the words.")
    if any(out.glob("[!.]*")) and "simulation" not in read_provenance(out):
        raise UnshallowError(f"{out} is not empty, and was not written by `simulate`. Choose a new folder.")
    recording = settings.recordings[0]
    root = podcast_root(settings, recording, True, "none") if recording.dataset else None
    source = root / bids.PODCAST_WORDS if root else bids.matches(recording.words or Path())[0]
    words = load_words(source, WordOptions.of(recording)).table
    electrodes = _real_electrodes(source.parent.parent, recording.participants)
    if electrodes is None:
        electrodes = simulation.invented_electrodes(participants, channels, settings.seed)
    story = Story(source.stem, words)
    files = discover(settings, folder, problems, fetching=True, recordings=False)
    study = read_study(settings, folder, files, Digests(settings.store_folder), problems, (story,))
    problems.raise_any()
    destination = Destination(out, _OUTPUTS, [path, source, *files.paths()])
    provenance = {"simulation": {"study": str(path.absolute()), "seed": settings.seed, "strength": strength}}
    with naming_disk_faults(), locked(out), publishing(destination, provenance) as staging:
        with locked(settings.output), executing(settings) as executor:
            hierarchy = required_hierarchy(study, executor)
            (labelled,) = embed_stories(study, executor, hierarchy.layers, hierarchy.contrasts).values()
        embeddings = {level: labelled.sel(level=level).values for level in hierarchy.layers}
        plan = simulation.plant(electrodes, list(embeddings), settings.seed)
        # The Podcast recordings last exactly half an hour, which cuts off the last words' epochs.
        seconds = 1800 if source.name == Path(bids.PODCAST_WORDS).name else words.onset.max() + 5
        generator = np.random.default_rng(settings.seed)
        with tracking("Simulating recordings", len(plan)) as advance:
            for _, own in plan.groupby("participant"):
                signals = simulation.simulate_signals(
                    own, embeddings, words, int(seconds * simulation.RATE), strength, generator
                )
                simulation.write_participant(staging, own, signals)
                advance(len(own))
        _write_truth(plan, staging)
        if with_study:
            (staging / "study.toml").write_text(_study_text(settings, folder, source), encoding="utf-8")
    return out


def _write_truth(plan: pd.DataFrame, folder: Path) -> None:
    (folder / _MARK).write_text("Every recording in this folder is simulated. truth.tsv lists what was planted.\n")
    write_table(plan[plan.level != ""][["participant", "channel", "level", "lag", "site"]], folder / "truth.tsv")
    write_table(plan[plan.driver == "onsets"][["participant", "channel"]], folder / "onsets_only.tsv")
    others = plan[~plan.driver.isin(["", "onsets"])]
    write_table(others[["participant", "channel", "driver"]], folder / "other_drivers.tsv")


def _real_electrodes(root: Path, participants: list[str] | None) -> pd.DataFrame | None:
    people = []
    for path in sorted(root.glob("sub-*/ieeg/*MNI*_electrodes.tsv")):
        person, tables = path.parent.parent.name, sorted(path.parent.glob("*_channels.tsv"))
        if tables and (not participants or bids.bare(person) in map(bids.bare, participants)):
            stated, located = read_channel_table(tables[0]), read_electrodes(path, person, "MNI")
            good = stated[(stated.left_out == "") & (stated["type"] == "ecog")].join(
                located[["x", "y", "z"]], how="inner"
            )
            people.append(good[["x", "y", "z"]].rename_axis("channel").reset_index().assign(participant=person))
    return pd.concat(people, ignore_index=True) if people else None


def _study_text(settings: Settings, folder: Path, words: Path) -> str:
    """The same study on the simulated recordings. It shares the store, so the model need not run again."""
    content = settings.model_dump(mode="json", exclude_unset=True, exclude={"output", "recordings"})
    content |= {"simulated": True, "store": str(settings.store_folder)}
    content["model"]["name"] = model_name(settings, folder)
    for level, name in settings.probes.items():
        if (place := locate(name, folder)).exists():
            content["probes"][level] = str(place)
    content.get("encoding", {}).pop("average", None)  # people do not share implanted electrodes
    of_stimulus = {"columns", "tier", "time_unit", "rows", "order", "audio"}
    recording = settings.recordings[0].model_dump(mode="json", exclude_unset=True, include=of_stimulus)
    content["recordings"] = [{"words": str(words), "data": bids.PODCAST_HIGH_GAMMA, **recording}]
    return f"# Simulated recordings.\n{tomli_w.dumps(content)}"
