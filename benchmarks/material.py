"""Real words and their embeddings, shared by the benchmarks and computed once."""

import os
from pathlib import Path

import numpy as np

import unshallow as us
from unshallow.datasets.fetch import dataset_files
from unshallow.residuals.corpus import read_corpus

MODEL = "HuggingFaceTB/SmolLM2-135M"
LAYERS = [0, 4, 8, 12]
LEVELS = ["lexicon", "syntax", "meaning", "reasoning", "full"]
WORK = Path(__file__).parent / "work"


def data_folder():
    if not os.environ.get("UNSHALLOW_TEST_DATA"):
        raise SystemExit("Set UNSHALLOW_TEST_DATA to the public data; see docs/architecture.md.")
    return Path(os.environ["UNSHALLOW_TEST_DATA"]).absolute()


def podcast_words():
    return us.read_words(data_folder() / "ds005574/stimuli/podcast_transcript.csv")


def corpus():
    return read_corpus(dataset_files("rev16", data_folder()))


def cached(name, compute):
    path = WORK / f"{name}.npy"
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        np.save(path, np.asarray(compute()))
    return np.load(path)


def corpus_states():
    """The first 1,299 words of each Rev16 transcript."""
    texts = [" ".join(text.split()[:1299]) for text in corpus()]
    return cached("corpus_states", lambda: np.concatenate(list(us.LanguageModel(MODEL).corpus_states(texts, LAYERS))))


def podcast_states():
    return cached("podcast_states", lambda: us.LanguageModel(MODEL).word_states(podcast_words().word, LAYERS))


def podcast_embeddings():
    embeddings = cached(
        "podcast_embeddings", lambda: us.Disentangler().fit(corpus_states()).with_full(podcast_states())
    )
    return dict(zip(LEVELS, embeddings.swapaxes(0, 1), strict=True))


def plain_model():
    """The model and its tokeniser as a user of Transformers would load them."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(MODEL, dtype=torch.float32)
    return model.eval(), transformers.AutoTokenizer.from_pretrained(MODEL)
