"""States, probes and maps beside Transformers, scikit-learn and himalaya."""

import warnings

import numpy as np
import torch
import transformers
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

import unshallow as us
from benchmarks.encoding import himalaya
from benchmarks.material import LAYERS, MODEL, corpus, corpus_states, data_folder, podcast_states, podcast_words
from benchmarks.measure import Measured, isolated, report, require, stopwatch
from unshallow.probing.folds import probe_folds

DEEP = [0, 4, 12, 19]  # 19 of 30 layers is 5/8 of the depth
CORPUS_TOKENS, STORY_TOKENS, WINDOWS = 160_000, 5491, 128
PENALTIES = np.logspace(0, 6, 7)


def peer_model():
    transformers.logging.set_verbosity_error()
    return transformers.AutoModel.from_pretrained(
        MODEL, dtype=torch.float32
    ).eval(), transformers.AutoTokenizer.from_pretrained(MODEL)


def our_states(exact):
    model, count = us.LanguageModel(MODEL, device="cpu"), WINDOWS if exact else 3000
    ids = model.tokenizer.ids(corpus()[:1])[0]
    with stopwatch() as measured:
        measured.answer = np.asarray(model.span_states(ids, 50, 50 + count, DEEP, 50, exact))
    measured.seconds /= count
    return measured


@torch.inference_mode()
def peer_states():
    model, tokenizer = peer_model()
    windows = torch.tensor(tokenizer(corpus()[0], verbose=False).input_ids).unfold(0, 50, 1)[:WINDOWS]
    with stopwatch() as measured:
        outputs = (
            model(batch, output_hidden_states=True, use_cache=False).hidden_states for batch in windows.split(32)
        )
        measured.answer = torch.cat(
            [torch.stack([hidden[layer][:, -1] for layer in DEEP], dim=1) for hidden in outputs]
        ).numpy()
    measured.seconds /= WINDOWS
    return measured


def strided_loss():
    """Held-out R² on exact-window states of the Podcast words, of maps trained on exact and on strided states."""
    model, exact = us.LanguageModel(MODEL, device="cpu"), podcast_states()
    ids, owners = model.tokenizer.words(podcast_words().word.tolist()[:4100])
    tokens = np.asarray(model.span_states(ids, 1, len(ids), LAYERS, 50, exact=False))
    strided, test = np.stack([tokens[owners == word].mean(0) for word in range(4100)]), exact[4100:]
    errors = [np.square(us.Disentangler().fit(train).transform(test)).sum((0, 2)) for train in (exact[:4100], strided)]
    return Measured(0, np.abs((errors[0] - errors[1]) / test.var(0).sum(1) / len(test)).max())


def states():
    exact, strided, peer, loss = (
        isolated(our_states, True),
        isolated(our_states, False),
        isolated(peer_states),
        isolated(strided_loss).answer,
    )
    apart = (np.linalg.norm(exact.answer - peer.answer, axis=-1) / np.linalg.norm(peer.answer, axis=-1)).max()

    def scaled(seconds, like):
        return Measured(seconds, extrapolated=True, peak_gib=like.peak_gib)

    study = scaled(strided.seconds * CORPUS_TOKENS + exact.seconds * STORY_TOKENS, strided)
    report(
        "States for a study",
        study,
        scaled(peer.seconds * (CORPUS_TOKENS + STORY_TOKENS), peer),
        require(loss <= 0.005, f"maps' R² within {loss:.4f}"),
    )
    report(
        "Exact windows of the Podcast words",
        scaled(exact.seconds * STORY_TOKENS, exact),
        scaled(peer.seconds * STORY_TOKENS, peer),
        require(apart < 1e-4, f"within {apart:.0e}"),
    )


def probe_table(name):
    path = {"BLiMP": "blimp/data/determiner_noun_agreement_1.jsonl", "COMPS": "comps/comps_base.jsonl"}[name]
    return us.read_probe_set(data_folder() / path).table[:1200]


def our_probes(name):
    model, table, probe = us.LanguageModel(MODEL, device="cpu"), probe_table(name), us.probe
    with stopwatch() as measured:
        found = model.sentence_states(table.sentence.tolist())
        measured.answer = np.mean(
            [probe(found[own.index], own.label, own.group) for _, own in table.groupby("task")], axis=0
        )
    return measured


@torch.inference_mode()
def peer_probes(name):
    (model, tokenizer), table = peer_model(), probe_table(name)
    model.norm, tokenizer.pad_token = torch.nn.Identity(), tokenizer.eos_token

    def accuracy(values, own):
        folds = PredefinedSplit(probe_folds(own.label.to_numpy(), own.group.to_numpy()))
        return cross_val_score(
            make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)), values, own.label, cv=folds
        ).mean()

    with stopwatch() as measured, warnings.catch_warnings(action="ignore"):
        ids = tokenizer([tokenizer.bos_token + sentence for sentence in table.sentence]).input_ids
        found = np.empty((len(ids), 31, 576), np.float32)
        for rows in np.array_split(np.argsort(list(map(len, ids))), len(ids) // 100):
            batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
            hidden = model(**batch, output_hidden_states=True, use_cache=False).hidden_states
            found[rows] = torch.stack(
                [layer[range(len(rows)), batch.attention_mask.sum(1) - 1] for layer in hidden], dim=1
            )
        # Layers in parallel processes: much faster for scikit-learn than threads within one fit.
        jobs = (
            delayed(accuracy)(found[own.index, layer], own) for _, own in table.groupby("task") for layer in range(31)
        )
        measured.answer = np.reshape(Parallel(-1)(jobs), (-1, 31)).mean(0)
    return measured


def probes():
    for name in ("BLiMP", "COMPS"):
        ours, peer = isolated(our_probes, name), isolated(peer_probes, name)
        apart = np.abs(ours.answer - peer.answer).max()
        report(
            f"Probing 31 layers, 600 {name} pairs", ours, peer, require(apart <= 0.01, f"accuracy within {apart:.3f}")
        )


def map_batches(tokens=CORPUS_TOKENS):
    """Real states, repeated with a little noise to reach a corpus's size."""
    real, rng = corpus_states(), np.random.default_rng(0)
    for start in range(0, tokens, 1000):
        batch = real.take(range(start, start + 1000), axis=0, mode="wrap")
        yield batch + 0.05 * batch.std((0, 2), keepdims=True) * rng.standard_normal(batch.shape, np.float32)


def our_maps():
    values, fitter = np.concatenate(list(map_batches())), us.Disentangler(penalties=PENALTIES, device="cpu")
    with stopwatch() as measured:
        maps = fitter.fit(values)
    measured.answer = maps.transform(values[:1000])[:, 2]
    return measured


def peer_maps(library):
    """One of the three maps, which cost the same."""
    below, above = np.concatenate([batch[:, 1:3] for batch in map_batches()]).swapaxes(0, 1).copy()
    folds = PredefinedSplit(np.arange(CORPUS_TOKENS) // 1024 % 4)
    if library == "himalaya":
        model = himalaya()[0].RidgeCV(
            PENALTIES, fit_intercept=True, cv=folds, solver_params={"local_alpha": False, "n_alphas_batch": 1}
        )
    else:
        model = GridSearchCV(Ridge(), {"alpha": PENALTIES}, cv=folds, scoring="neg_mean_squared_error", n_jobs=2)
    with stopwatch() as measured, threadpool_limits(torch.get_num_threads()), warnings.catch_warnings(action="ignore"):
        model.fit(below, above)
    return Measured(3 * measured.seconds, above[:1000] - np.asarray(model.predict(below[:1000])), True)


def maps():
    ours, peers = (
        isolated(our_maps),
        {library: isolated(peer_maps, library) for library in ("scikit-learn", "himalaya")},
    )
    for library, peer in peers.items():
        apart = np.linalg.norm(ours.answer - peer.answer) / np.linalg.norm(peer.answer)
        report(
            f"Three maps on 160,000 tokens, beside {library}",
            ours,
            peer,
            require(apart < 0.02, f"residuals within {apart:.0e}"),
        )
