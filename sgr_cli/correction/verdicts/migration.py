"""Find the samples of verdicts that earlier releases stored. The file itself is not changed.

Format 1 has no fingerprints: only each sample's name and, under `given`, its label.
Format 2 has short fingerprints, which different samples can share.

Each such entry is either skipped here or left with a `row` and no fingerprint, so that matching
then treats it as a typed verdict. Typed verdicts pass through here too, as format 1.
"""

import logging
import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.common.errors import InputError
from sgr_cli.correction.verdicts.entries import Entry, SkipReason, declared_classes
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import ROW_NUMBER_HEADER, SampleHasher, format_hashes
from sgr_cli.datasets.formats import Table

_INDEX_HEADER = re.compile(r"|unnamed: \d+|index|level_0")  # as pandas writes its index
# The name of a sample whose id is blank, "row 7", or repeated, "a12 (row 7)".
_NON_UNIQUE_ID = re.compile(r"row \d+|(.*) \(row \d+\)", re.S)
log = logging.getLogger(__name__)


def migrate_entries(entries: list[Entry], dataset: Dataset, labels: list[str]) -> None:
    """Migrate the entries of one file in place. Each must already have the row of its name."""
    format_1 = [entry for entry in entries if entry.format_version == 1]
    format_2 = [entry for entry in entries if entry.format_version == 2]
    if class_names := declared_classes(dataset):
        names_by_code = {"-1": ""} | {str(code): name for code, name in enumerate(class_names)}
        _rename_classes(format_2, names_by_code)
        # These may have been typed, so a number that is also a class's name stays that name.
        unambiguous = {
            code: name for code, name in names_by_code.items() if code not in class_names
        }
        _rename_classes(format_1, unambiguous)
    if format_1:
        _migrate_format_1(format_1, dataset, labels)
    if format_2:
        _migrate_format_2(format_2, dataset, labels)


def _rename_classes(entries: list[Entry], names: dict[str, str]) -> None:
    """Replace the integer codes, which both formats stored for a ClassLabel, by class names."""
    for entry in entries:
        if entry.given:
            entry.given = names.get(entry.given, entry.given)
        if entry.label:
            entry.label = names.get(entry.label) or entry.label
        if entry.duplicate_labels:
            counts = entry.duplicate_labels.items()
            entry.duplicate_labels = Counter({names.get(code, code): n for code, n in counts})


def _has_stable_ids(dataset: Dataset) -> bool:
    """Return whether a sample keeps its name when rows move.

    An index column that counts the rows in order does not qualify: it may have been renumbered.
    """
    table, column = dataset.origin.table, dataset.origin.id_column
    if table is None or column is None:
        return dataset.origin.is_named
    if not _INDEX_HEADER.fullmatch(column_key(table.header[column])):
        return dataset.origin.is_named
    start = 1 if dataset.names[0] == "1" else 0
    return any(name != str(number) for number, name in enumerate(dataset.names, start))


# Format 1


def _migrate_format_1(entries: list[Entry], dataset: Dataset, labels: list[str]) -> None:
    """Compare `given` with the current labels, and skip every entry if the data has changed."""
    checkable = [entry for entry in entries if entry.given is not None]
    _switch_to_row_numbers(checkable, dataset, labels)

    # A sample may be missing if it had an id, or if a file of labels dropped it. A missing row
    # number shows a change, since the rows after it would have moved up.
    has_ids, dropped = _has_stable_ids(dataset), set(dataset.origin.dropped.values())
    required = [
        entry for entry in checkable if entry.row >= 0 or not (has_ids or entry.name in dropped)
    ]
    covers_every_row = len({entry.row for entry in checkable} - {-1}) == len(dataset)
    can_miss_moves = not has_ids and not covers_every_row

    labels_agree = _labels_agree(required, [entry.row for entry in required], labels)
    if not labels_agree or (can_miss_moves and _rows_may_have_moved(entries, dataset, labels)):
        for entry in entries:
            entry.skip(SkipReason.DATA_CHANGED)
        return
    for entry in required:
        if not labels[entry.row]:  # `given` may hold a marker such as -1.
            entry.given = ""
    has_decisions = any(entry.is_decided for entry in entries)
    if can_miss_moves and dataset.origin.holds_labels and has_decisions:
        log.warning(
            "%s names samples by their row alone. It fits %s only if no row has been moved or "
            "dropped since the verdicts were given.",
            entries[0].table.path,
            dataset.source,
        )


def _labels_agree(entries: list[Entry], rows: list[int], labels: list[str]) -> bool:
    """Return whether each of these rows exists, and has a label that its entry can explain."""
    classes = set(labels)
    for entry, row in zip(entries, rows, strict=True):
        if row < 0:
            return False
        # Format 1 took markers such as -1 for classes, and a fix may have written the suggestion.
        was_marker = not labels[row] and entry.given not in classes
        if not (was_marker or entry.expects_label(labels[row]) or entry.suggested == labels[row]):
            return False
    return True


def _rows_may_have_moved(entries: list[Entry], dataset: Dataset, labels: list[str]) -> bool:
    """Return whether a corrected label that is already in place may be a shifted row's.

    An earlier fix explains such labels only if it dropped no row, and if they all come before the
    corrections that are still to be made.
    """
    is_applied = [
        labels[entry.row] == entry.label
        for entry in entries
        if entry.row >= 0 and entry.given is not None and entry.label not in (None, entry.given)
    ]
    drops_rows = dataset.origin.holds_labels and any(entry.drop for entry in entries)
    is_out_of_order = any(later and not earlier for earlier, later in pairwise(is_applied))
    return any(is_applied) and (drops_rows or is_out_of_order)


def _switch_to_row_numbers(entries: list[Entry], dataset: Dataset, labels: list[str]) -> None:
    """Read the entries' names as row numbers in place of ids, if the labels show that they are.

    Format 1 numbered the rows where the ids were a Parquet file's index, or were not all distinct.
    """
    table, column = dataset.origin.table, dataset.origin.id_column
    if not entries or table is None or column is None:
        return
    ids_are_index = column == table.index
    if not ids_are_index and not any(map(_NON_UNIQUE_ID.fullmatch, dataset.names)):
        return

    row_numbers = {str(row): row for row in range(len(dataset))}
    rows_by_number = [row_numbers.get(entry.name, -1) for entry in entries]
    rows_by_id = [entry.row for entry in entries]
    if rows_by_number == rows_by_id or not _labels_agree(entries, rows_by_number, labels):
        return
    if _labels_agree(entries, rows_by_id, labels):  # Both readings fit.
        if not any(entry.picked or entry.suggested for entry in entries):
            return  # A person who typed the file meant the ids.
        if not ids_are_index:
            raise InputError(
                f"The names in {entries[0].table.path} could be ids or positions, since some ids "
                "are blank or repeated. If they were so during the review, add --drop "
                f"{table.header[column]!r}. Otherwise give each row an id of its own."
            )
    for entry, row in zip(entries, rows_by_number, strict=True):
        entry.row = row


# Format 2


def _migrate_format_2(entries: list[Entry], dataset: Dataset, labels: list[str]) -> None:
    """Find each entry's sample in the group of samples that have its short fingerprint.

    A group may hold different samples, since the fingerprint is coarse. A name picks one of those
    only if no sample that the file names has moved.
    """
    fingerprints = format_2_fingerprints(dataset)
    is_wanted = np.isin(fingerprints, [entry.fingerprint for entry in entries])
    groups = defaultdict(list)
    for row in np.flatnonzero(is_wanted).tolist():
        groups[_group_key(fingerprints[row], dataset.names[row])].append(row)
    label_counts = {key: Counter(labels[row] for row in rows) for key, rows in groups.items()}
    mixed_groups = set()  # whose samples are not exact duplicates
    if any(len(rows) > 1 for rows in groups.values()):
        _, exact_hashes = SampleHasher().hash_samples(dataset)
        mixed_groups = {key for key, rows in groups.items() if len(set(exact_hashes[rows])) > 1}

    keys = {entry: _group_key(entry.fingerprint, entry.name) for entry in entries}
    in_place = {
        entry
        for entry in entries
        if entry.row >= 0 and fingerprints[entry.row] == entry.fingerprint
    }
    nothing_moved = all(
        entry in in_place and entry.expects_label(labels[entry.row])
        for entry in entries
        if keys[entry] in groups
    )
    ids_are_intact = (
        bool(in_place) and dataset.origin.table is not None and _has_stable_ids(dataset)
    )

    for entry, key in keys.items():
        entry.fingerprint = ""
        if key not in groups or (ids_are_intact and entry.row < 0):
            entry.skip(SkipReason.SAMPLE_GONE)
        elif len(groups[key]) == 1 and not entry.duplicate_labels:
            entry.row = groups[key][0]
        else:
            if entry.duplicate_labels is None:  # The user has removed the column `identical`.
                can_trust_name = nothing_moved
            else:
                is_same_group = entry.duplicate_labels == label_counts[key]
                can_trust_name = is_same_group and (nothing_moved or key not in mixed_groups)
            is_unchanged = entry in in_place and entry.given in (None, labels[entry.row])
            if not (can_trust_name and is_unchanged):
                entry.skip(SkipReason.DUPLICATES_CHANGED)


def _group_key(fingerprint: str, name: str) -> tuple[str, str | None]:
    """Return what made samples duplicates in format 2: the fingerprint and any non-unique id."""
    match = _NON_UNIQUE_ID.fullmatch(name)
    return fingerprint, (match[1] or "") if match else None


def format_2_fingerprints(dataset: Dataset) -> np.ndarray:
    """Return each sample's fingerprint as format 2 computed it: one coarse tolerant hash."""
    return format_hashes("f", _Format2Hasher().hash_samples(dataset)[:1])


class _Format2Hasher(SampleHasher):
    """The hasher of format 2, whose values must never change."""

    array_dtype = np.float32

    def hash_rows(self, table: Table, dataset: Dataset) -> np.ndarray:
        """Hash a ClassLabel by its codes, and omit any column named like `index`."""
        table = replace(table, columns=list(table.columns))
        total = np.zeros(len(table), np.uint64)
        for position, name in enumerate(table.header):
            if class_names := table.class_names.get(name):
                codes = pc.index_in(table.text(position), pa.array(class_names)).fill_null(-1)
                table.columns[position] = pa.chunked_array([codes])
            is_label = position == dataset.origin.label_column
            if not is_label and not ROW_NUMBER_HEADER.fullmatch(column_key(name)):
                total += self.hash_column(table, position)[0]
        return total[dataset.origin.rows]

    def count_decimals(self, magnitudes: np.ndarray) -> np.ndarray:
        """Keep six significant digits (three below 1e-4), or whole numbers up to twelve digits."""
        n_digits = np.where(magnitudes < 1e-4, 3, 6)
        exponents = np.floor(np.log10(magnitudes * (1 + 0.5 / 10**n_digits))).clip(-290, 290)
        return np.clip(0, n_digits - 1 - exponents, 11 - exponents)

    def order_date_parts(
        self, a: np.ndarray, b: np.ndarray, c: np.ndarray, is_dotted: np.ndarray
    ) -> np.ndarray:
        """Put the day first in the whole column if any of its dates starts with 13 to 31."""
        is_day_first = is_dotted | (a[a <= 31] > 12).any()
        return np.where(a > 31, [a, b, c], np.where(is_day_first, [c, b, a], [c, a, b]))
