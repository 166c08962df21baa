"""Rows that are not words of the text: other events, marks for pauses, and repeats of one word."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, listing, refuse_past
from unshallow.io.accounts import Account
from unshallow.io.tables import MISSING, first_of, labels, plain
from unshallow.io.text import UNSPACED, spelling
from unshallow.stimulus.reading.options import USUAL_NAMES, WORD_NAMES, WordOptions

MAX_WORD_LENGTH = 200
_KIND_COLUMNS = ("trial_type", "kind", "type", "event_type", "tier")
_EVENT = r"(?:{})s?(_(onset|offset|start|end|press|cross))?(_?\d+)?"
_NEVER_WORDS = re.compile(_EVENT.format("phoneme|syllable|fixation|spacing|audio_event") + "|bad_.*")
# These may also be kinds of words, as a question's `response` is.
_MOSTLY_NOT_WORDS = re.compile(_EVENT.format("sound|wav|phone|trigger|response|button|silence|pause"))
_WORDS = re.compile(_EVENT.format("word"))
_SEVERAL_WORDS = r"\w\W* \W*\w"
_SPANS = re.compile(r"(sentence|utterance|phrase|segment|chunk|question)s?")
_MARK = re.compile(
    r"sp|sil|spn|br|lg|ls|ns|@|silence_|sentence_(start|end)|!?sent[_-](start|end)|!sil|#( .*)?"
    r"|<(?!unk>).*>|\[(?!unk\]).*\]|\{.*\}",
    re.IGNORECASE,
)
_PIECE = re.compile(rf"[{UNSPACED}]{{1,3}}|\S*\w\S*")  # roughly a word


def is_mark(words: pd.Series) -> pd.Series:
    """Whether each cell marks a pause, a noise or a sentence's edge."""
    return words.isin([word for word in words.unique() if _MARK.fullmatch(word)])


def is_empty(words: pd.Series) -> pd.Series:
    return words.isin(["", "n/a"])  # the second is how BIDS leaves a cell empty


def word_rows(table: pd.DataFrame, word: str, options: WordOptions, account: Account) -> pd.DataFrame:
    """The rows whose cell in the column `word` is a word. Only what is known to be something else goes."""
    table = account.leave_out(table, is_empty(table[word]), "no word")
    chosen = [plain(name) for name in (word, *options.rows)]
    kinds = [name for name in table if plain(name) in _KIND_COLUMNS and plain(name) not in chosen]
    for name in kinds:
        table = _without_other_events(table, name, word, account)
    marks = is_mark(table[word])
    table = account.leave_out(table, marks, f"a mark such as {listing(table[word][marks].unique()[:3])}")
    if table.empty:
        raise UnshallowError(f"{account.file} holds no words.")
    if plain(word) not in WORD_NAMES:
        for name in kinds:
            _refuse_unknown_events(table, name, account)
    table = table.assign(**{word: _without_codes(table[word], account)})
    _require_single_words(table[word], "word" in options.columns, account)
    return table


def _without_other_events(table: pd.DataFrame, name: str, word: str, account: Account) -> pd.DataFrame:
    """`name` is a column that says what kind of event each row is."""
    kinds = table[name].unique()
    marks_words = any(_WORDS.fullmatch(plain(kind)) for kind in kinds)
    for kind in kinds:
        own = table[name] == kind
        if _MOSTLY_NOT_WORDS.fullmatch(plain(kind)):
            unwanted = own & (marks_words or not table[word][own].str.isalpha().any())
        elif _SPANS.fullmatch(plain(kind)):  # which may instead be the condition of single words
            unwanted = own & table[word].str.contains(_SEVERAL_WORDS)
        else:
            unwanted = own & bool(_NEVER_WORDS.fullmatch(plain(kind)))
        table = account.leave_out(table, unwanted, f"{name} is {kind}")
    return table


def _refuse_unknown_events(table: pd.DataFrame, name: str, account: Account) -> None:
    """A column such as `value` holds something for every event, be it a word or not."""
    kinds = table[name].unique()
    words = [kind for kind in kinds if "word" in kind.lower()]
    others = [kind for kind in kinds if kind not in words]
    if others and any(_WORDS.fullmatch(plain(kind)) for kind in words):
        raise UnshallowError(
            f"{account.at(table[name].isin(others).idxmax())}: beside {listing(words)}, {name} has "
            f"{listing(map(repr, others))}, which may or may not be words. Set `rows` to the kinds that are, as in "
            f"rows = {{{name} = {list(words)}}}."
        )


def _without_codes(words: pd.Series, account: Account) -> pd.Series:
    """Some corpora put a number or a part of speech after every word: `YOU / 1.2`, `dog/NN`."""
    shortened = words.map({word: re.sub(r"(?<=\S)\s*/\s*[^/\s]+$", "", word) for word in words.unique()})
    if (shortened != words).mean() < 0.9:
        return words
    account.count((shortened != words).sum(), f"words read without the code after them, as in {words.iloc[0]!r}")
    return shortened


def _require_single_words(words: pd.Series, named: bool, account: Account) -> None:
    counts = words.value_counts(sort=False)
    pieces = np.array([len(_PIECE.findall(word)) for word in counts.index])
    spaced = counts[counts.index.str.contains(_SEVERAL_WORDS)]
    if np.average(pieces, weights=counts) > 2 or spaced.sum() > max(10, 0.75 * len(words)):
        raise UnshallowError(
            f"{account.at(words.index[0])} onwards: the {len(words):,} rows are sentences or phrases, not words "
            f"({words.iloc[0][:60]!r}). Each word needs a row; a speech recogniser must be asked for word timestamps."
        )
    lengths = words.str.len()
    refuse_past(MAX_WORD_LENGTH, lengths.max(), f"{account.at(lengths.idxmax())}: characters in one word")
    account.count(spaced.sum(), "rows of several words, each read as one", spaced.index[:1])
    if counts[counts.index.str.match(r"[Ġ▁]|##\w")].sum() > len(words) / 50:
        raise UnshallowError(
            f"{account.file}: the column {words.name!r} holds a model's tokens, not words. Each word needs a row."
        )
    codes = counts[counts.index.str.fullmatch(r"[-+\d.,]+")].sum()
    if not named and codes > max(1, len(words) / 2):
        raise UnshallowError(
            f"{account.file}: the column {words.name!r} holds numbers ({listing(counts.index)}), not words. "
            'Name the column of words, as in columns = {word = "trial_type"}.'
        )


def one_row_for_each_token(table: pd.DataFrame, word: str, times: Sequence[str], account: Account) -> pd.DataFrame:
    """Join rows that follow each other with the same word and the same number, or else the same times."""
    number = first_of(["word_idx", "word_index", "word_number"], table.columns)
    if not number and not times:
        return table
    sentence = first_of(USUAL_NAMES["sentence"], table.columns)
    same = [word, *filter(None, [number, sentence]), *times]
    repeats = (table[same] == table[same].shift()).all(axis=1)
    if number and plain(word) == "token" and (table[number] == table[number].shift())[~repeats].any():
        raise UnshallowError(
            f"{account.file}: rows share a {number!r}, so {word!r} holds parts of words. A column of words is needed."
        )
    if not number:
        repeats &= ~table[times[0]].map(str).str.lower().isin(MISSING)
    return _merged(table, (~repeats).cumsum(), "the same word again, as in a table of tokens", account)


def one_row_for_each_key(table: pd.DataFrame, word: str, keys: pd.MultiIndex, account: Account) -> pd.DataFrame:
    """Join the rows of a long table, which has each word once for each person."""
    groups = pd.Series(keys.factorize()[0], table.index)
    spellings = table[word].map({text: spelling(text) for text in table[word].unique()})
    first = spellings.groupby(groups).transform("first")
    if (differs := spellings != first).any():
        line = differs.idxmax()
        raise UnshallowError(
            f"{account.at(line)}: {table[word][line]!r} has the same {listing(keys.names)} as {first[line]!r}. "
            "The columns in `order` (or `keys`) must together identify one word of the text."
        )
    table = table.assign(**{word: table[word].groupby(groups).transform("first")})
    return _merged(table, groups, "the same word for another participant", account)


def _merged(table: pd.DataFrame, groups: pd.Series, reason: str, account: Account) -> pd.DataFrame:
    """The first row of each group, in the columns on which its rows agree."""
    later = groups.duplicated()
    if not later.any():
        return table
    firsts = np.flatnonzero(~later)[pd.factorize(groups)[0]]
    cells = {name: labels(table[name]).to_numpy() for name in table}
    varying = [name for name in table if (cells[name] != cells[name][firsts]).any()]
    account.leave_out_columns(varying, "no one value for each word")
    return account.leave_out(table.drop(columns=varying), later, reason)
