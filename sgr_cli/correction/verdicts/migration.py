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
from sgr_cli.correction.verdicts.matching import COPIES, GONE, OTHER_DATA
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import ROW_NUMBERS, Hasher, spelt
from sgr_cli.datasets.formats import Table

_INDEX = re.compile(r"|unnamed: \d+|index|level_0")
_SHARED_ID = re.compile(r"row \d+|(.*) \(row \d+\)", re.S)  # the name for a blank or repeated id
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
    """Check names by the labels under `given`. If any shows a change, all verdicts are skipped."""
    classes = set(labels)

    def fits(entry: Entry, row: int) -> bool:
        """It took marks such as -1 for classes, and a fix may have written a suggestion."""
        is_mark = not labels[row] and entry.given not in classes
        return row >= 0 and (is_mark or entry.fits(labels[row]) or entry.suggested == labels[row])

    checked = [entry for entry in entries if entry.given is not None]
    _read_names_as_positions(checked, dataset, fits)
    by_id, dropped = _has_ids(dataset), set(dataset.origin.dropped.values())
    # Only a row number is missed, since the rows after it would have moved up.
    needed = [x for x in checked if x.row >= 0 or not (by_id or x.name in dropped)]
    is_checked = by_id or len({entry.row for entry in checked} - {-1}) == len(dataset)
    if not all(fits(x, x.row) for x in needed) or (
        not is_checked and _may_have_moved(entries, labels, dataset)
    ):
        for entry in entries:
            entry.skip(OTHER_DATA)
        return
    for entry in needed:
        entry.given = entry.given if labels[entry.row] else ""
    if not is_checked and dataset.origin.holds_labels and any(x.is_decided for x in entries):
        log.warning(
            "%s names samples by their row alone. It fits %s only if no row has been moved or "
            "dropped since the verdicts were given.",
            entries[0].table.path,
            dataset.source,
        )


def _may_have_moved(entries: list[Entry], labels: list[str], dataset: Dataset) -> bool:
    """Whether corrections find their label in place, unless a fix that moved no row made them."""
    corrections = [x for x in entries if x.given is not None and x.label not in (None, x.given)]
    made = [labels[entry.row] == entry.label for entry in corrections if entry.row >= 0]
    moves_rows = dataset.origin.holds_labels and any(entry.drop for entry in entries)
    return any(made) and (moves_rows or any(a < b for a, b in pairwise(made)))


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
    if table is None or column is None or not _INDEX.fullmatch(column_key(table.header[column])):
        return dataset.origin.is_named
    first = 1 if dataset.names[0] == "1" else 0
    return any(name != str(number) for number, name in enumerate(dataset.names, first))


def _from_format_2(entries: list[Entry], dataset: Dataset, labels: list[str]) -> None:
    """Find samples by the old fingerprints, which different samples could share.

    A name tells such samples apart only while all that the file names are still in their places.
    """
    prints, sets = spelt("f", _Format2().halves(dataset)[:1]), defaultdict(list)
    for row in np.flatnonzero(np.isin(prints, [x.fingerprint for x in entries])).tolist():
        sets[prints[row], _shared_id(dataset.names[row])].append(row)
    counts = {name: Counter(labels[row] for row in rows) for name, rows in sets.items()}
    exact = Hasher().halves(dataset)[1] if any(len(rows) > 1 for rows in sets.values()) else prints
    are_copies = {name: len(set(exact[rows])) == 1 for name, rows in sets.items()}

    set_of = {entry: (entry.fingerprint, _shared_id(entry.name)) for entry in entries}
    in_place = {x for x in entries if x.row >= 0 and prints[x.row] == x.fingerprint}
    is_unmoved = all(x in in_place and x.fits(labels[x.row]) for x in entries if set_of[x] in sets)
    keeps_ids = bool(in_place) and dataset.origin.table is not None and _has_ids(dataset)
    for entry, own in set_of.items():
        entry.fingerprint = ""
        if own not in sets or (keeps_ids and entry.row < 0):
            entry.skip(GONE)
        elif len(sets[own]) == 1 and not entry.identical:
            entry.row = sets[own][0]
        elif entry not in in_place or entry.given not in (None, labels[entry.row]):
            entry.skip(COPIES)
        elif entry.identical is None:  # The column was removed.
            if not is_unmoved:
                entry.skip(COPIES)
        elif entry.identical != counts[own] or not (is_unmoved or are_copies[own]):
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
            if position != dataset.origin.label_column and not ROW_NUMBERS.fullmatch(
                column_key(name)
            ):
                total += self.of_column(table, position)[0]
        return total[dataset.origin.rows]

    def decimals(self, sizes: np.ndarray) -> np.ndarray:
        n_digits = np.where(sizes < 1e-4, 3, 6)
        exponents = np.floor(np.log10(sizes * (1 + 0.5 / 10**n_digits))).clip(-290, 290)
        return np.clip(0, n_digits - 1 - exponents, 11 - exponents)

    def days(self, a: np.ndarray, b: np.ndarray, c: np.ndarray, dotted: np.ndarray) -> np.ndarray:
        is_day_first = dotted | (a[a <= 31] > 12).any()
        return np.where(a > 31, [a, b, c], np.where(is_day_first, [c, b, a], [c, a, b]))
