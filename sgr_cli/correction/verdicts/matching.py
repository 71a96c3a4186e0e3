"""Find the sample that each verdict is about, in data that may have changed since the review.

The rule:

1. A verdict applies to the one sample that has the content which was reviewed, provided that its
   label is still the reviewed one or already the verdict's own.
2. If several samples have that content, it applies to the one that it names, and only while the
   number and the labels of those duplicates are unchanged.
3. A verdict without a fingerprint was typed by the user, and goes by its name alone.
4. In every other case the verdict is skipped and reported. No sample is ever guessed.
"""

import logging
from collections import Counter, defaultdict
from itertools import chain

import numpy as np

from sgr_cli.audit.feedback import Verdict
from sgr_cli.common.errors import InputError, listing
from sgr_cli.correction.verdicts.entries import ClassNameParser, Entry, SkipReason
from sgr_cli.correction.verdicts.migration import migrate_entries
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import SampleHasher, parse_fingerprint
from sgr_cli.datasets.names import AmbiguousName, sample_finder

_MAX_NAMES_LISTED = 200  # of skipped verdicts, for each file and reason
log = logging.getLogger(__name__)


def match_entries(
    entries_by_file: list[list[Entry]], dataset: Dataset, classes: ClassNameParser
) -> dict[int, Verdict]:
    """Return the verdicts by row of `dataset`, and set each entry's `row` or `skip_reason`."""
    labels = labels_as_text(dataset)
    for entries in entries_by_file:
        _look_up_names(entries, dataset)
        migrate_entries(entries, dataset, labels)

    # One call for all files, since hashing the data set is the slow part.
    verdict_entries = _unskipped_verdicts(list(chain(*entries_by_file)))
    _match_fingerprints([entry for entry in verdict_entries if entry.fingerprint], dataset, labels)

    # With votes, the reviewed label may be their majority or the source's own.
    source_labels = labels if dataset.votes is None else dataset.origin.raw_labels
    entries_by_row = defaultdict(list)
    for entry in _unskipped_verdicts(verdict_entries):
        row = entry.row
        if row < 0:
            entry.skip(SkipReason.UNKNOWN_NAME)
        elif entry.expects_label(labels[row]) or entry.expects_label(source_labels[row]):
            entries_by_row[row].append(entry)
        else:
            entry.skip(SkipReason.LABEL_CHANGED)
    for entries in entries_by_file:
        _check_new_classes(_unskipped_verdicts(entries), classes)

    verdicts = {}
    for row, entries in entries_by_row.items():
        if agreeing := _resolve_conflicts(entries, dataset):
            verdicts[row] = _merge_entries(agreeing, labels[row])
    return verdicts


def labels_as_text(dataset: Dataset) -> list[str]:
    """Return each sample's class name, or "" for an unlabelled or multi-label sample."""
    return np.array([*map(str, dataset.classes), ""], object)[dataset.labels].tolist()


def _unskipped_verdicts(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.is_verdict and not entry.skip_reason]


def _look_up_names(entries: list[Entry], dataset: Dataset) -> None:
    """Set each entry's `row` to that of the sample with its name, as a first candidate."""
    # Indexing all names is slow, and the fingerprint of a unique sample needs no name.
    entries = [
        entry
        for entry in entries
        if entry.format_version < 3 or entry.duplicate_labels or not entry.is_verdict
    ]
    if not entries:
        return
    names = [entry.name for entry in entries]
    try:
        rows = sample_finder(dataset).find_all(names).tolist()
    except AmbiguousName as error:
        raise InputError(f"{entries[names.index(error.cell)].location}: {error}") from None
    for entry, row in zip(entries, rows, strict=True):
        entry.row = row


def _match_fingerprints(entries: list[Entry], dataset: Dataset, labels: list[str]) -> None:
    """Move each entry to the row that has its content, or skip it (rules 1 and 2).

    Samples are duplicates if their tolerant hashes are equal. See `datasets/fingerprints.py`.
    """
    if not entries:
        return
    keys = [parse_fingerprint(entry.fingerprint) for entry in entries]
    tolerant_hashes, exact_hashes = SampleHasher().hash_samples(dataset)
    rows_by_tolerant = _group_rows(tolerant_hashes, [tolerant for tolerant, _ in keys])
    rows_by_exact = _group_rows(exact_hashes, [exact for _, exact in keys])
    label_counts: dict[int, Counter[str]] = {}  # of each set of duplicates, by its tolerant hash

    for entry, (tolerant_key, exact_key) in zip(entries, keys, strict=True):
        similar, exact = rows_by_tolerant[tolerant_key], rows_by_exact[exact_key]
        duplicates = similar or exact
        # Saving a table again can change the exact hash. The tolerant one then stands in for it,
        # unless the exact hash was all that told the sample from another.
        candidates = exact if exact or entry.had_inexact_duplicates else similar
        if not candidates:
            entry.skip(SkipReason.DUPLICATES_CHANGED if duplicates else SkipReason.SAMPLE_GONE)
        elif len(duplicates) == 1:
            entry.row = min(candidates)
            entry.lost_duplicates = bool(entry.duplicate_labels)
            # A drop never passes to the last copy, or a second fix would remove that one too.
            if entry.drop and entry.lost_duplicates:
                entry.skip(SkipReason.DUPLICATES_CHANGED)
        else:
            if len(candidates) == 1:  # Otherwise the row of its name stands.
                entry.row = min(candidates)
            if tolerant_key not in label_counts:
                label_counts[tolerant_key] = Counter(labels[row] for row in duplicates)
            is_unchanged = (
                entry.row in candidates
                and entry.given in (None, labels[entry.row])
                and entry.duplicate_labels == label_counts[tolerant_key]
            )
            if not is_unchanged:
                entry.skip(SkipReason.DUPLICATES_CHANGED)


def _group_rows(hashes: np.ndarray, keys: list[int]) -> defaultdict[int, set[int]]:
    """Return, for each key, the rows that have it as their hash."""
    rows = np.flatnonzero(np.isin(hashes, np.array(keys, np.uint64)))
    rows_by_key = defaultdict(set)
    for row, key in zip(rows.tolist(), hashes[rows].tolist(), strict=True):
        rows_by_key[key].add(row)
    return rows_by_key


def _check_new_classes(entries: list[Entry], classes: ClassNameParser) -> None:
    """Warn of new classes in a file, and refuse a typed file that names no existing class."""
    first_entries: dict[str, Entry] = {}
    for entry in entries:
        if entry.label is not None:
            first_entries.setdefault(entry.label, entry)
    known = set(classes.known.names)
    new = [label for label in first_entries if label not in known]
    if not new:
        return
    first = first_entries[new[0]]
    is_typed = not any(entry.picked or entry.fingerprint for entry in entries)
    if is_typed and len(new) == len(first_entries) > 1:
        raise InputError(
            f"{first.location} has the label {new[0][:80]!r}, and no label in the file is a class "
            f"of the data ({listing(map(repr, classes.known.names), 4)}). If the file does belong "
            "to this data, add a verdict that names one of those."
        )
    names = listing(repr(label[:80]) for label in new)
    log.warning("%s names new classes, so check their spelling: %s.", first.table.path, names)


def _resolve_conflicts(entries: list[Entry], dataset: Dataset) -> list[Entry]:
    """Return the entries on one sample that agree, or raise an error if they cannot.

    Entries that disagree are only skipped if they may have been about different duplicates.
    """
    if len(entries) == 1 or len(_distinct_decisions(entries)) <= 1:
        return entries
    for entry in entries:
        if entry.lost_duplicates:
            entry.skip(SkipReason.CONFLICT)
    remaining = _unskipped_verdicts(entries)
    decisions = _distinct_decisions(remaining)
    if len(decisions) > 1:
        (first_decision, first), (second_decision, second), *_ = decisions.items()
        raise InputError(
            f"{first.location} and {second.table.describe_row(second.index)} of "
            f"{second.table.path} disagree on the sample {dataset.names[first.row][:80]!r}: "
            f"{first_decision} and {second_decision}. Change one of them."
        )
    return remaining


def _distinct_decisions(entries: list[Entry]) -> dict[str, Entry]:
    """Return an entry for each distinct decision, under the word that messages use for it."""
    decided = (entry for entry in entries if entry.is_decided)
    return {"drop" if entry.drop else repr(entry.label): entry for entry in decided}


def _merge_entries(entries: list[Entry], current_label: str) -> Verdict:
    """Combine the entries on one sample: take the first decision and the first `picked`."""
    decision = next((entry for entry in entries if entry.is_decided), entries[-1])
    picked = next((entry.picked for entry in entries if entry.picked), "")
    given = current_label if decision.given is None else decision.given
    return Verdict(decision.row, given or None, decision.label, decision.drop, picked)


def describe_skipped(entries: list[Entry]) -> list[str]:
    """Return a message for each file and skip reason, which names the verdicts concerned."""
    skipped = defaultdict(list)
    for entry in entries:
        if entry.skip_reason:
            name = entry.name[:80] or entry.fingerprint
            skipped[entry.table.path, entry.skip_reason].append(name)
    return [
        f"Verdicts in {path} that are skipped: {len(names):,} "
        f"({listing(names, _MAX_NAMES_LISTED)}). For each, {reason}."
        for (path, reason), names in skipped.items()
    ]


def no_match_error(skipped: list[Entry]) -> InputError:
    """Return the error for verdicts that have all been skipped."""
    first, names = skipped[0], listing((entry.name[:80] for entry in skipped), 20)
    hint = "Use the data as it was reviewed, with the same options."
    if any(entry.drop for entry in skipped):
        hint += " If it is fixed already, there is nothing to do."
    return InputError(
        f"No verdict in {first.table.path} applies to this data ({names}). "
        f"For the first, {first.skip_reason}. {hint}"
    )
