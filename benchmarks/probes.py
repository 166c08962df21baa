"""Probing every layer beside Transformers with scikit-learn."""

import warnings

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.parallel import Parallel, delayed

import unshallow as us
from benchmarks.material import MODEL, data_folder, plain_model
from benchmarks.measure import Measured, isolated, report, require, stopwatch
from unshallow.probing.folds import probe_folds

# In the whole sets' proportion. This paradigm shares as many prefixes as the 26 kept ones together.
SETS = {
    "BLiMP": ("blimp/data/determiner_noun_agreement_with_adj_2.jsonl", 1000),
    "COMPS": ("comps/comps_base.jsonl", 1900),
}
PEER_BATCH = 50  # sentences: about 500 tokens, as for windows


def probe_table(name):
    path, pairs = SETS[name]
    return us.read_probe_set(data_folder() / path).table[: 2 * pairs]


def our_probes(name):
    model, table, probe = us.LanguageModel(MODEL, device="cpu"), probe_table(name), us.probe
    with stopwatch() as measured:
        with stopwatch() as reading:
            found = model.sentence_states(table.sentence.tolist())
        accuracy = np.mean([probe(found[own.index], own.label, own.group) for _, own in table.groupby("task")], axis=0)
    ids = model.tokenizer.ids(table.sentence.tolist())
    prefixes = {tuple(tokens[: at + 1]) for tokens in ids for at in range(len(tokens))}
    measured.answer = accuracy, reading.seconds, len(prefixes), sum(map(len, ids))
    return measured


def accuracy_of(values, own):
    folds = PredefinedSplit(probe_folds(own.label.to_numpy(), own.group.to_numpy()))
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return cross_val_score(model, values, own.label, cv=folds).mean()


@torch.inference_mode()
def peer_probes(name):
    (model, tokenizer), table = plain_model(), probe_table(name)
    model.norm, tokenizer.pad_token = torch.nn.Identity(), tokenizer.eos_token
    layers = model.config.num_hidden_layers + 1
    with stopwatch() as measured, warnings.catch_warnings(action="ignore"):
        with stopwatch() as reading:
            ids = tokenizer([tokenizer.bos_token + sentence for sentence in table.sentence]).input_ids
            found = np.empty((len(ids), layers, model.config.hidden_size), np.float32)
            for rows in np.array_split(np.argsort(list(map(len, ids))), len(ids) // PEER_BATCH):
                batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
                hidden = model(**batch, output_hidden_states=True, use_cache=False).hidden_states
                last = batch.attention_mask.sum(1) - 1
                found[rows] = torch.stack([layer[range(len(rows)), last] for layer in hidden], dim=1)
        # Layers in parallel processes: much faster for scikit-learn than threads within one fit.
        tasks = [own for _, own in table.groupby("task")]
        jobs = (delayed(accuracy_of)(found[own.index, layer], own) for own in tasks for layer in range(layers))
        measured.answer = np.reshape(Parallel(-1)(jobs), (-1, layers)).mean(0), reading.seconds
    return measured


def probes():
    timed = []
    for name, (_, pairs) in SETS.items():
        timed.append((ours := isolated(our_probes, name), peer := isolated(peer_probes, name)))
        (accuracy, reading, prefixes, tokens), (peer_accuracy, peer_reading) = ours.answer, peer.answer
        apart = np.abs(accuracy - peer_accuracy).max()
        report(f"Probing {pairs:,} {name} pairs", ours, peer, require(apart <= 0.01, f"accuracy within {apart:.3f}"))
        shared = f"{prefixes:,} distinct prefixes in {tokens:,} tokens"
        print(
            f"| Of that, reading | {reading:.1f} s | {peer_reading:.1f} s | {peer_reading / reading:.2f}× | {shared} |"
        )
    sides = zip(*timed, strict=True)
    report("Probing both", *(Measured(a.seconds + b.seconds, peak_gib=max(a.peak_gib, b.peak_gib)) for a, b in sides))
