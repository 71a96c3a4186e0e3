"""Verdicts of the formats 1 and 2. Each gets a row here, and then goes by that as a typed one does.

The file itself is not changed.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.common.errors import InputError
from sgr_cli.correction.verdicts.entries import Entry, declared_classes
from sgr_cli.correction.verdicts.matching import COPIES, GONE
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import ROW_NUMBERS, Hasher, spelt
from sgr_cli.datasets.formats import Table, key

_INDEX = re.compile(r"|unnamed: \d+|index|level_0")
_SHARED_ID = re.compile(r"row \d+|(.*) \(row \d+\)", re.S)  # the name for a blank or repeated id
_AS_REVIEWED = "Use the data as it was reviewed, before it was sorted, cut or fixed."
log = logging.getLogger(__name__)


def migrate(entries: list[Entry], dataset: Dataset, labels: list[str]) -> None:
    """The entries are those of one file, and have the rows of their names."""
    if names := declared_classes(dataset):
        _name_the_codes(entries, names)
    if unmarked := [x for x in entries if not x.fingerprint]:
        _from_format_1(unmarked, dataset, labels)
    if marked := [x for x in entries if x.fingerprint.startswith("f")]:
        _from_format_2(marked, dataset, labels)


def _name_the_codes(entries: list[Entry], names: list[str]) -> None:
    """Both formats knew a ClassLabel's classes by their numbers. A typed name stays a name."""
    codes = {"-1": "", **{str(code): name for code, name in enumerate(names)}}
    typed = {code: name for code, name in codes.items() if code not in names}
    for entry in (each for each in entries if not each.fingerprint.startswith("g")):
        named = codes if entry.fingerprint else typed
        entry.given = entry.given and named.get(entry.given, entry.given)
        entry.label = entry.label and (named.get(entry.label) or entry.label)
        if entry.identical:
            entry.identical = Counter({named.get(x, x): n for x, n in entry.identical.items()})


def _from_format_1(entries: list[Entry], dataset: Dataset, labels: list[str]) -> None:
    """Without fingerprints only the labels can show that the data has changed, so all must fit."""
    path, classes = entries[0].table.path, set(labels)

    def fits(entry: Entry, row: int) -> bool:
        """It took marks such as -1 for classes, and a fix may have written a suggestion."""
        is_mark = not labels[row] and entry.given not in classes
        return row >= 0 and (is_mark or entry.fits(labels[row]) or entry.suggested == labels[row])

    _read_names_as_positions([x for x in entries if x.given is not None], dataset, fits)
    by_id, dropped = _has_ids(dataset), set(dataset.origin.dropped.values())
    for entry in entries:
        if fits(entry, entry.row):
            if not labels[entry.row] and entry.given:
                entry.given = ""
        elif entry.row >= 0:
            raise InputError(
                f"{entry.place} was made for other data: the sample {entry.name[:80]!r} has "
                f"{labels[entry.row][:80]!r} here, and not the label under `given`. {_AS_REVIEWED}"
            )
        elif (entry.settled or entry.given) and not by_id and entry.name not in dropped:
            raise InputError(
                f"{entry.place} names the row {entry.name[:80]!r}, and the data has the rows "
                f"{dataset.names[0]} to {dataset.names[-1]}. {_AS_REVIEWED}"
            )
    settled = [entry for entry in entries if entry.settled and entry.row >= 0]
    if by_id or not settled or len({entry.row for entry in entries} - {-1}) == len(dataset):
        return
    # Corrections that seem to be made may point to other rows, unless a fix moved none.
    corrections = [x for x in settled if x.given is not None and x.label not in (None, x.given)]
    made = [labels[entry.row] == entry.label for entry in corrections]
    moves_rows = dataset.origin.holds_labels and any(entry.drop for entry in settled)
    if any(made) and (moves_rows or any(a < b for a, b in pairwise(made))):
        raise InputError(
            f"The verdicts in {path} are applied already, or the rows have moved. {_AS_REVIEWED}"
        )
    if dataset.origin.holds_labels:
        log.warning(
            "%s names samples by their row alone. It fits %s only if no row has been moved or "
            "dropped since the verdicts were given.",
            path,
            dataset.source,
        )


def _read_names_as_positions(
    entries: list[Entry], dataset: Dataset, fits: Callable[[Entry, int], bool]
) -> None:
    """Format 1 counted the rows where the ids were a Parquet file's index, or not all distinct."""
    table, column = dataset.origin.table, dataset.origin.id_column
    if not entries or table is None or column is None:
        return
    if column != table.index and not any(map(_SHARED_ID.fullmatch, dataset.names)):
        return
    positions = {str(row): row for row in range(len(dataset))}
    rows, named = [positions.get(x.name, -1) for x in entries], [x.row for x in entries]
    is_typed = not any(entry.picked or entry.suggested for entry in entries)
    names_fit = all(map(fits, entries, named))
    if rows == named or not all(map(fits, entries, rows)) or (names_fit and is_typed):
        return
    if names_fit and column != table.index:
        raise InputError(
            f"The names in {entries[0].table.path} could be ids or positions, since some ids are "
            f"blank or repeated. If they were so during the review, add --drop "
            f"{table.header[column]!r}. Otherwise give each row an id of its own."
        )
    for entry, row in zip(entries, rows, strict=True):
        entry.row = row


def _has_ids(dataset: Dataset) -> bool:
    """An index that counts the rows in order is no id, since it may have been counted anew."""
    table, column = dataset.origin.table, dataset.origin.id_column
    if table is None or column is None or not _INDEX.fullmatch(key(table.header[column])):
        return dataset.origin.is_named
    first = 1 if dataset.names[0] == "1" else 0
    return any(name != str(number) for number, name in enumerate(dataset.names, first))


def _from_format_2(entries: list[Entry], dataset: Dataset, labels: list[str]) -> None:
    """Different samples could share one of its fingerprints. A name tells those apart, but only
    while every sample that the file names is still in its place."""
    prints = spelt("f", _Format2().halves(dataset)[:1])
    sets = defaultdict(list)
    for row in np.flatnonzero(np.isin(prints, [x.fingerprint for x in entries])).tolist():
        sets[prints[row], _shared_id(dataset.names[row])].append(row)
    counts = {each: Counter(labels[row] for row in rows) for each, rows in sets.items()}
    exact = Hasher().halves(dataset)[1] if any(len(rows) > 1 for rows in sets.values()) else prints
    differ = {each for each, rows in sets.items() if len(set(exact[rows])) > 1}
    found = {entry: (entry.fingerprint, _shared_id(entry.name)) for entry in entries}
    in_place = {x for x in entries if x.row >= 0 and prints[x.row] == x.fingerprint}
    is_unmoved = all(x in in_place and x.fits(labels[x.row]) for x in entries if found[x] in sets)
    keeps_ids = bool(in_place) and dataset.origin.table is not None and _has_ids(dataset)
    for entry, own in found.items():
        entry.fingerprint = ""
        if own not in sets or (keeps_ids and entry.row < 0):
            entry.skip(GONE)
        elif len(sets[own]) == 1 and not entry.identical:
            entry.row = sets[own][0]
        elif not (
            entry in in_place
            and entry.given in (None, labels[entry.row])
            and entry.identical in (None, counts[own])
            and (is_unmoved or (own not in differ and entry.identical is not None))
        ):
            entry.skip(COPIES)


def _shared_id(name: str) -> str | None:
    """Rows whose id was blank or repeated counted as identical only to those with that id."""
    found = _SHARED_ID.fullmatch(name)
    return found and (found[1] or "")


class _Format2(Hasher):
    """Its fingerprint is a rough half with fewer digits, and without any column like `index`."""

    float_type = np.float32

    def of_rows(self, table: Table, dataset: Dataset) -> np.ndarray:
        total, table = np.zeros(len(table), np.uint64), replace(table, columns=[*table.columns])
        for position, name in enumerate(table.header):
            if names := table.class_names.get(name):
                codes = pc.index_in(table.text(position), pa.array(names)).fill_null(-1)
                table.columns[position] = pa.chunked_array([codes])
            if position != dataset.origin.label_column and not ROW_NUMBERS.fullmatch(key(name)):
                total += self.of_column(table, position)[0]
        return total[dataset.origin.rows]

    def decimals(self, sizes: np.ndarray) -> np.ndarray:
        n_digits = np.where(sizes < 1e-4, 3, 6)
        exponents = np.floor(np.log10(sizes * (1 + 0.5 / 10**n_digits))).clip(-290, 290)
        return np.clip(0, n_digits - 1 - exponents, 11 - exponents)

    def days(self, a: np.ndarray, b: np.ndarray, c: np.ndarray, dotted: np.ndarray) -> np.ndarray:
        is_day_first = dotted | (a[a <= 31] > 12).any()
        return np.where(a > 31, [a, b, c], np.where(is_day_first, [c, b, a], [c, a, b]))
