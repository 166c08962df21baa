"""Probe folds, and the bag-of-words baseline on them."""

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError
from unshallow.io.text import UNSPACED

FOLDS = 5
BAG_OF_WORDS_LIMIT = 0.6  # a BLiMP paradigm that words alone solve better than this is dropped
# scikit-learn's default, two letters or more; but in a script without spaces, each character.
_WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]{{2,}}"


def probe_folds(labels: np.ndarray, groups: np.ndarray, seed: int = 0) -> np.ndarray:
    """A fold for each sentence. Groups stay whole, and are dealt so that labels stay balanced."""
    codes, names = pd.factorize(np.asarray(groups))
    if len(names) < FOLDS:
        raise UnshallowError(f"a probe needs at least {FOLDS} pairs or groups, and got {len(names)}.")
    share_good = np.bincount(codes, labels) / np.bincount(codes)
    order = np.lexsort((np.random.default_rng(seed).random(len(names)), share_good))
    return np.argsort(order)[codes] % FOLDS


def bag_of_words_accuracy(sentences: list[str], labels: np.ndarray, folds: np.ndarray) -> float:
    """Held-out accuracy of logistic regression on word counts."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    try:
        counts = CountVectorizer(token_pattern=_WORD).fit_transform(sentences)
    except ValueError:  # no word of two letters or more
        return float(max(labels.mean(), 1 - labels.mean()))
    right = 0
    with threadpool_limits(1):  # NumPy's and SciPy's pools only fight over so small a problem
        for test in folds == np.arange(FOLDS)[:, None]:
            if len(set(labels[~test])) == 2:
                model = LogisticRegression(max_iter=1000).fit(counts[~test], labels[~test])
                right += (model.predict(counts[test]) == labels[test]).sum()
    return float(right / len(labels))
