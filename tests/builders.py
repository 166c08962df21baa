"""Tiny models, simulated recordings and study files for the tests."""

import json
import subprocess
import sys

import mne
import nibabel
import numpy as np
import pandas as pd
import tokenizers
import torch
import transformers
from typer.testing import CliRunner

from unshallow.cli import app
from unshallow.demo import material
from unshallow.io.bids import PODCAST_HIGH_GAMMA
from unshallow.io.writing import write_table
from unshallow.simulation.study import simulate

COMMAND = [sys.executable, "-m", "unshallow"]
MODEL_PART = (
    '[model]\nname = "{}"\ncontext = 12\n\n[layers]\nsyntax = 1\nmeaning = 2\nreasoning = 3\n\n[corpus]\npath = '
    '"corpus.txt"\n'
)


def command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def invoke(*arguments):
    """Run a command in this process, which spares its imports. Returns what it printed; errors are raised."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def save_model(folder, kind="llama", adds_start=False, special=None, seed=0, **options):
    backend = tokenizers.ByteLevelBPETokenizer(trim_offsets=True)
    backend.train_from_iterator(
        [" ".join(material.text(3000, 0))], 700, special_tokens=["<s>", "</s>", "<pad>"], show_progress=False
    )
    if adds_start:
        backend.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    special = {"bos_token": "<s>", "eos_token": "</s>"} if special is None else special
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend._tokenizer, **special).save_pretrained(folder)
    sizes = {
        "vocab_size": 720,
        "hidden_size": 32,
        "num_hidden_layers": 4,
        "num_attention_heads": 4,
        "initializer_range": 0.2,
    }
    sizes |= {"intermediate_size": 64, "num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 256}
    config = transformers.AutoConfig.for_model(
        kind, **sizes | {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None} | options
    )
    torch.manual_seed(seed)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


def write_texts(folder, words=600):
    folder.mkdir(exist_ok=True)
    story = material.story(words, 0)
    write_table(story, folder / "story.tsv")
    (folder / "corpus.txt").write_text(" ".join(material.text(2500, 1)))
    return story


def write_atlas(folder):
    """Three slabs, from back to front, with Destrieux's names."""
    volume = np.ones((40, 48, 40), np.int16)
    volume[:, 14:32], volume[:, 32:] = 2, 3
    nibabel.Nifti1Image(volume, nibabel.affines.from_matvec(4 * np.eye(3), [-80, -112, -72])).to_filename(
        folder / "atlas.nii.gz"
    )
    (folder / "atlas.tsv").write_text("index\tname\n1\tL Pole_occipital\n2\tL G_temp_sup-Lateral\n3\tL G_front_sup\n")


def simulated_study(folder, model):
    write_texts(folder)
    write_atlas(folder)
    for level, pairs in material.probe_pairs(40, 0).items():
        write_table(pairs, folder / f"{level}.tsv")
    study = folder / "study.toml"
    study.write_text(
        MODEL_PART.format(model)
        + '\n[probes]\nsyntax = "syntax.tsv"\nmeaning = "meaning.tsv"\nreasoning = "reasoning.tsv"\n'
        + '\n[anatomy]\natlas = "atlas.nii.gz"\n'
        + f'\n[[recordings]]\nwords = "story.tsv"\ndata = "simulated/{PODCAST_HIGH_GAMMA}"\n'
        + "\n[encoding]\nwindow = [-0.25, 0.75]\nsurrogates = 199\n"
    )
    simulate(study, folder / "simulated", participants=2, channels=8, strength=1.2, with_study=False)
    return study


def edit(study, old, new):
    text = study.read_text()
    assert old in text
    study.write_text(text.replace(old, new, 1))


def table(output, name):
    return pd.read_csv(output / "tables" / f"{name}.tsv", sep="\t", dtype={"channel": str})


def computed(output):
    """How many tasks of each kind the last run computed."""
    return {
        kind: own["tasks"] for kind, own in json.loads((output / "provenance.json").read_text())["computed"].items()
    }


def word_values(words, seed=0, width=4):
    """Features that depend only on each word's spelling, so that a model's lexicon can learn them."""
    codes, spellings = pd.factorize(words)
    return np.random.default_rng(seed).normal(size=(len(spellings), width))[codes]


def evoked_raw(onsets, amplitudes, names, kind="ecog", rate=128, lag=0.25, seed=0, seconds=None):
    """Noise in every channel, and in the first a bump `lag` after each onset."""
    times = np.arange(int((seconds or max(onsets) + 4) * rate)) / rate
    signals = np.random.default_rng(seed).normal(size=(len(names), len(times)))
    for onset, amplitude in zip(onsets, amplitudes, strict=True):
        near = slice(*np.searchsorted(times, [onset + lag - 0.3, onset + lag + 0.3]))
        signals[0, near] += amplitude * np.exp(-0.5 * ((times[near] - onset - lag) / 0.04) ** 2)
    return mne.io.RawArray(1e-6 * signals, mne.create_info(list(names), rate, kind), verbose="error")


def feature_study(folder, recordings="", encoding=""):
    """A study without a model: the story, features of its own, and whichever `*_raw.fif` files the test saves."""
    story = write_texts(folder)
    np.save(folder / "own.npy", values := word_values(story.word))
    (folder / "study.toml").write_text(
        f'[[recordings]]\nwords = "story.tsv"\ndata = "sub-*_raw.fif"\nfeatures = {{own = "own.npy"}}\n{recordings}\n'
        f"[encoding]\nwindow = [0, 0.5]\nrate = 16\nsurrogates = 199\n{encoding}\n"
    )
    return folder / "study.toml", story, values
