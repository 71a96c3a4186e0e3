"""Finding the sample of each verdict, in data that may have changed since it was judged.

A unique id decides. Without one, the fingerprint does, and the position only chooses among
identical samples. Where the sample may be gone, no other takes its verdict.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sgr_cli.common.errors import InputError, listing
from sgr_cli.correction.verdicts.entries import Entry
from sgr_cli.correction.verdicts.identical import Copies, Judged
from sgr_cli.correction.verdicts.unmarked import check_unmarked
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import bare_id, differ, fingerprints, has_new_id
from sgr_cli.datasets.formats import key
from sgr_cli.datasets.names import AmbiguousName, Loose, loose, sample_finder

_INDEX = re.compile(r"|unnamed: \d+|index|level_0")
_N_TRIED = 20  # edited samples that are looked for under other ids. Each takes a pass.
log = logging.getLogger(__name__)


class Matcher:
    """Sets the `row` of entries."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.finder = sample_finder(dataset)
        names = np.array([*map(str, dataset.classes), ""], object)
        self.labels: list[str] = names[dataset.labels].tolist()
        self._removed = set(map(loose, dataset.dropped.values()))  # by a file of labels

    @cached_property
    def fingerprints(self) -> list[str]:
        return fingerprints(self.dataset).tolist()

    def match(self, files: Sequence[list[Entry]]) -> None:
        marked = [[entry for entry in entries if entry.fingerprint] for entries in files]
        self._rows_with = self._find({x.fingerprint for entries in marked for x in entries})
        self._copies: dict[tuple[str, Loose | None], Copies] = {}
        for entries, with_fingerprints in zip(files, marked, strict=True):
            self._find_names(entries)
            unmarked = [entry for entry in entries if not entry.fingerprint]
            check_unmarked(unmarked, self.dataset, self.labels, self._has_ids)
            if with_fingerprints:
                self._add(with_fingerprints)
        for copies in self._copies.values():
            copies.place()
        self._check_told_apart()

    def _find(self, wanted: set[str]) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {fingerprint: [] for fingerprint in wanted}
        if wanted:
            for row, fingerprint in enumerate(self.fingerprints):
                if fingerprint in found:
                    found[fingerprint].append(row)
        return found

    def _find_names(self, entries: list[Entry]) -> None:
        names = [entry.name for entry in entries]
        try:
            rows = self.finder.find_all(names).tolist()
        except AmbiguousName as error:
            raise InputError(f"{entries[names.index(error.cell)].place}: {error}") from None
        for entry, row in zip(entries, rows, strict=True):
            entry.row = row

    def _add(self, entries: list[Entry]) -> None:
        """Put each verdict of one file with the rows that it may be on."""
        by_id = self._has_ids and self._ids_hold(entries)
        judged, edited = [], []
        for entry in entries:
            is_own_id = by_id and self._has_unique_id(entry)
            if is_own_id and self._is_edited(entry):
                # It keeps its verdict if its cells or its label were edited, but not if both.
                if not entry.fits(self.labels[entry.row]):
                    entry.row = -1
                elif entry.settled:
                    edited.append(entry.name[:80])
            elif not entry.is_verdict:
                if entry.row >= 0 and self._is_edited(entry):
                    entry.row = -1
            elif not is_own_id or self.dataset.table is None:
                judged.append(self._judged(entry, by_id))
        if edited:
            log.warning(
                "Samples found by their id that have changed since their verdict: %d (%s).",
                len(edited),
                listing(edited),
            )
        _allow_for_a_fix(judged)

    def _judged(self, entry: Entry, by_id: bool) -> tuple[Copies, Judged]:
        """A row of a table stays with its id, whereas a photo may have been renamed."""
        own_id, counts, row = None, entry.identical, None
        if by_id and self.dataset.table is not None:
            own_id = _id_of(entry.name)
            if bare_id(entry.name) == entry.name:  # No other row had that id.
                counts = Counter()
        if by_id and self._has_unique_id(entry):
            row = entry.row
        elif entry.row < 0 and loose(entry.name) in self._removed:
            row = -1
        copies = self._copies_of(entry.fingerprint, own_id)
        given = _judged_label(entry, copies) if entry.given is None else entry.given
        before = (counts or Counter()) | Counter([given])
        sample = Judged([entry], given, before, counts is not None, entry.row, row)
        copies.samples.append(sample)
        return copies, sample

    def _copies_of(self, fingerprint: str, own_id: Loose | None) -> Copies:
        if (fingerprint, own_id) not in self._copies:
            rows = self._rows_with[fingerprint] if own_id is None else self._rows_with_id[own_id]
            labels = {x: self.labels[x] for x in rows if self.fingerprints[x] == fingerprint}
            self._copies[fingerprint, own_id] = Copies(labels)
        return self._copies[fingerprint, own_id]

    def _ids_hold(self, entries: list[Entry]) -> bool:
        """Whether the ids still name the same samples, and have not been handed out anew."""
        absent = [entry for entry in entries if not self._has_unique_id(entry)]
        found = [entry for entry in entries if self._has_unique_id(entry)]
        edited = [entry for entry in found if self._is_edited(entry)]
        n_intact = len(found) - len(edited)
        if any(map(self._has_other_id, edited)):
            return False
        tried = [(entry.name, entry.fingerprint) for entry in edited[:_N_TRIED]]
        if tried and self._is_counted and has_new_id(self.dataset, tried):
            raise InputError(
                f"The ids of {self.dataset.source} have been counted anew since the verdicts in "
                f"{entries[0].table.path} were given. Use the data with the ids that it had."
            )
        if edited and n_intact <= len(edited):  # a column may be new, or all of the data
            may_be_recounted = self._is_counted and not all(entry.drop for entry in absent)
            return not may_be_recounted and all(x.fits(self.labels[x.row]) for x in edited)
        # What is left of a dropped sample may be its copy.
        return n_intact > 0 or not any(self._has_other_id(x) for x in absent if not x.drop)

    def _has_unique_id(self, entry: Entry) -> bool:
        """A path counts only while it leads to the same photo, since cameras reuse names."""
        if entry.row < 0 or not self.dataset.has_id[entry.row]:
            return False
        return self.dataset.table is not None or not (self.dataset.files and self._is_edited(entry))

    def _is_edited(self, entry: Entry) -> bool:
        return self.fingerprints[entry.row] != entry.fingerprint

    def _has_other_id(self, entry: Entry) -> bool:
        """Whether its content is in the data, but not under its id."""
        rows, own_id = self._rows_with[entry.fingerprint], _id_of(entry.name)
        return bool(rows) and all(_id_of(self.dataset.names[row]) != own_id for row in rows)

    def _check_told_apart(self) -> None:
        """A fingerprint rounds numbers, so it may take a position to tell two rows apart."""
        samples = (sample for copies in self._copies.values() for sample in copies.samples)
        if all(sample.row in (None, sample.named_row) for sample in samples):
            return
        for copies in self._copies.values():
            labels = copies.labels
            changes = {
                x.given: x.entries[0]
                for x in copies.samples
                if x.is_change and x.row is not None and labels.get(x.row) == x.given
            }
            for given, entry in changes.items():
                alike = [row for row in labels if labels[row] == given]
                if len(alike) > 1 and differ(self.dataset, alike):
                    raise InputError(
                        f"{entry.place} could be on any of the samples "
                        f"{listing((self.dataset.names[row] for row in alike), 3)}, which are "
                        "nearly the same, since rows have moved. Use the data as it was reviewed."
                    )

    @cached_property
    def _rows_with_id(self) -> dict[Loose, list[int]]:
        rows = defaultdict(list)
        for row, name in enumerate(self.dataset.names):
            rows[_id_of(name)].append(row)
        return rows

    @cached_property
    def _has_ids(self) -> bool:
        """An index that counts the rows in order is no id: it may have been counted anew."""
        dataset = self.dataset
        if not dataset.is_named or dataset.table is None or dataset.id_column is None:
            return dataset.is_named
        is_index = _INDEX.fullmatch(key(dataset.table.header[dataset.id_column]))
        return not (is_index and self._is_counted)

    @cached_property
    def _is_counted(self) -> bool:
        first = 1 if self.dataset.names[0] == "1" else 0
        return all(name == str(number) for number, name in enumerate(self.dataset.names, first))


def _id_of(name: str) -> Loose:
    return loose(bare_id(name))


def _judged_label(entry: Entry, copies: Copies) -> str:
    """For an entry that does not say."""
    if entry.row in copies.labels:
        return copies.labels[entry.row]
    if len(copies.classes) > 1:
        raise InputError(
            f"{entry.place} could be on any of {len(copies.labels)} identical samples, since rows "
            "have moved. Add the column `given`, with the label that was judged."
        )
    return next(iter(copies.classes), "")


def _allow_for_a_fix(judged: list[tuple[Copies, Judged]]) -> None:
    """A file that does not count identical samples is applied if all its corrections are made.

    The rows that its drops find are then copies, unless every row is still in its place.
    """
    present = [(copies, sample) for copies, sample in judged if copies.labels]
    corrections = [(copies, x) for copies, x in present if x.is_change and not x.drop]
    if not corrections or any(x.outcome not in copies.classes for copies, x in corrections):
        return
    are_in_place = all(copies.labels.get(x.named_row) == x.outcome for copies, x in corrections)
    if are_in_place or any(x.given not in copies.classes for copies, x in corrections):
        have_moved = any(x.named_row not in copies.labels for copies, x in present)
        for _, sample in present:
            sample.is_applied = not sample.is_counted and (have_moved or not sample.drop)
