"""Tables of responses for each word: one person's, or a long one with a row for each person and word."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from unshallow.errors import UnshallowError, listing
from unshallow.io.accounts import Account
from unshallow.io.bids import bare
from unshallow.io.matrices import Matrix, chosen_columns, read_array, read_rows
from unshallow.io.tables import first_of, label, labels, natural_order, select_rows
from unshallow.settings.recordings import RecordingSettings
from unshallow.stimulus.joins import ABSENT, join_to_words
from unshallow.stimulus.words import Words


@dataclass(frozen=True)
class ResponseTable:
    """`by_person` holds each one's values (word, channel), NaN where missing. A table of one person has it under ""."""

    by_person: dict[str, np.ndarray]
    channels: list[str]
    account: Account


def read_response_table(path: Path, words: Words, settings: RecordingSettings) -> ResponseTable:
    if path.suffix.lower() == ".npy" and read_array(path).ndim == 3:
        raise UnshallowError(
            f"{path} has lags but does not say their times. Save it as MNE epochs, or pass it to `encode`."
        )
    account = Account()
    matrix = read_rows(path, settings.header, len(words.table), account)
    row_filter = {name: values for name, values in settings.rows.items() if first_of([name], matrix.table.columns)}
    table = select_rows(matrix.table, row_filter, account)
    person = _person_column(table, words, account)
    parts = _rows_of_people(table, person, settings, account)
    values_named = [*filter(None, [person, *(first_of([name], table.columns) for name in settings.channels or [])])]
    joins = {}
    for name, part in parts.items():
        try:
            joins[name] = join_to_words(part, words, account, values_named)
        except UnshallowError as error:
            raise UnshallowError(f"{error} These are the rows of {person} {name!r}." if name else str(error)) from None
    labelling = {*filter(None, [person]), *(name for join in joins.values() for name in join.columns)}
    rest = Matrix(table.drop(columns=list(labelling)), matrix.named)
    responses = chosen_columns(rest, settings.channels, account)
    if matrix.named and labelling and not settings.channels and responses.shape[1] > 1:
        raise UnshallowError(
            f"{path}: set `channels` to the columns that hold responses, from: {listing(responses.columns, 20)}."
        )
    by_person = {}
    for name, part in parts.items():
        rows = joins[name].rows
        by_person[name] = np.where((rows == ABSENT)[:, None], np.nan, responses.loc[part.index].to_numpy(float)[rows])
    return ResponseTable(by_person, responses.columns.tolist(), account)


def _person_column(table: pd.DataFrame, words: Words, account: Account) -> str | None:
    """A column of a usual name counts only if it holds several people."""
    person = words.options.column("participant", table.columns, account.file)
    named = "participant" in words.options.columns
    return person if person and (named or table[person].nunique() > 1) else None


def _rows_of_people(
    table: pd.DataFrame, person: str | None, settings: RecordingSettings, account: Account
) -> dict[str, pd.DataFrame]:
    if person is None:
        return {"": table}
    if (nameless := table[person] == "").any():
        raise UnshallowError(f"{account.at(nameless.idxmax())}: {person} is empty.")
    people = labels(table[person])
    if settings.participants:
        wanted = {bare(label(name)) for name in settings.participants}
        identities = people.map({name: bare(name) for name in people.unique()})
        if absent := sorted(wanted - set(identities)):
            raise UnshallowError(
                f"{account.file} has no participant {listing(absent)}; it has {listing(people.unique())}."
            )
        table = account.leave_out(table, ~identities.isin(wanted), "of someone not in `participants`")
    parts = {part[person].iloc[0]: part for _, part in table.groupby(people)}
    return {name: parts[name] for name in sorted(parts, key=natural_order)}
