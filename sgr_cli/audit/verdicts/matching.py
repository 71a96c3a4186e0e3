"""Finding the sample of each verdict, in data that may have changed since it was judged.

A unique id decides. Without one, the fingerprint does, and the position only chooses among
identical samples. Where the sample may be gone, no other takes its verdict.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from sgr_cli.audit.verdicts.entries import Entry
from sgr_cli.audit.verdicts.identical import Copies, Judged
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import fingerprints
from sgr_cli.datasets.formats import key
from sgr_cli.datasets.names import AmbiguousName, Loose, loose, sample_finder

# What tells apart the names of rows whose id is blank or repeated, and of files of one name
_NOT_THE_ID = re.compile(r"^row \d+$| \(row \d+\)$| \(\d+\)(?=\.\w+$)")
_INDEX = re.compile(r"|unnamed: \d+|index|level_0")
Identity = tuple[Loose, str]  # an id, or "" where there is none to go by, and a fingerprint
log = logging.getLogger(__name__)


class Matcher:
    """Sets the `row` of entries."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.finder = sample_finder(dataset)
        names = np.array([*map(str, dataset.classes), ""], object)
        self.labels: list[str] = names[dataset.labels].tolist()

    @cached_property
    def fingerprints(self) -> np.ndarray:
        return fingerprints(self.dataset)

    def match(self, files: Sequence[list[Entry]]) -> None:
        judged: dict[Identity, list[Judged]] = defaultdict(list)
        removed = set(map(loose, self.dataset.dropped.values()))  # by a file of labels
        for entries in files:
            self._find_names(entries)
            self._migrate([x for x in entries if not x.fingerprint and x.given is not None])
            entries = [x for x in entries if x.row >= 0 or loose(x.name) not in removed]
            self._check_by_label([x for x in entries if not x.fingerprint])
            for identity, sample in self._judged([x for x in entries if x.fingerprint]):
                judged[identity].append(sample)
        self._place(judged)
        found = [x for entries in files for x in entries if x.settled and x.row >= 0]
        if edited := [x.name[:80] for x in found if x.fingerprint and self._is_edited(x)]:
            log.warning(
                "Samples found by their id that have changed since their verdict: %d (%s).",
                len(edited),
                listing(edited),
            )

    def copies(self, row: int, given: str) -> tuple[int, int]:
        """How many samples cannot be told from this one and have the label, and how many in all."""
        rows = self._rows_with(self.fingerprints[row])
        if self._has_ids:
            own = self._id(self.dataset.names[row])
            rows = [other for other in rows if self._id(self.dataset.names[other]) == own]
        return max(1, sum(self.labels[other] == given for other in rows)), len(rows)

    def _find_names(self, entries: list[Entry]) -> None:
        names = [entry.name for entry in entries]
        try:
            rows = self.finder.find_all(names).tolist()
        except AmbiguousName as error:
            raise InputError(f"{entries[names.index(error.cell)].place}: {error}") from None
        for entry, row in zip(entries, rows, strict=True):
            entry.row = row

    def _migrate(self, entries: list[Entry]) -> None:
        """Format 1 took marks such as -1 for classes. It named samples by their position where
        the ids were a Parquet file's index, or not all distinct."""
        dataset, classes = self.dataset, set(self.labels)
        if not entries or all(x.row >= 0 and self._label_fits(x) for x in entries):
            return
        if dataset.table is not None and dataset.id_column is not None:
            had_no_ids = dataset.id_column == dataset.table.index or not dataset.has_id.all()
            positions = {str(row): row for row in range(len(dataset))} if had_no_ids else {}
            givens = [x.given if x.given in classes else "" for x in entries]
            rows = [positions.get(entry.name, -1) for entry in entries]
            if min(rows) >= 0 and [self.labels[row] for row in rows] == givens:
                for entry, row in zip(entries, rows, strict=True):
                    entry.row = row
        for entry in entries:
            if entry.row >= 0 and not self.labels[entry.row] and entry.given not in classes:
                entry.given = ""

    def _check_by_label(self, entries: list[Entry]) -> None:
        """Without fingerprints, only the labels can show that the names mean other samples now."""
        found = [entry for entry in entries if entry.row >= 0]
        for entry in found:
            if not self._label_fits(entry):
                label = self.labels[entry.row]
                raise InputError(
                    f"{entry.place} was made for other data: there the sample {entry.name[:80]!r} "
                    f"had {_a_label(entry.given)}, and here it has {_a_label(label)}. Use the data "
                    "as it was reviewed, before it was sorted, cut or fixed."
                )
        changes = [x for x in found if x.drop or x.label not in (None, self.labels[x.row])]
        is_applied = not changes and any(entry.settled for entry in found)
        for entry in entries:
            if entry.row < 0 and (entry.settled or entry.given is not None):
                self._check_absent(entry, is_applied)
        if not self._has_ids and len({entry.row for entry in found}) < len(self.dataset):
            self._check_unmoved(found)

    def _check_absent(self, entry: Entry, is_applied: bool) -> None:
        """A name that is not in the data is gone if sgr wrote it or a fix dropped it."""
        sharing = self._repeated_ids.get(loose(entry.name), [])
        if sharing and entry.settled:
            raise InputError(
                f"{entry.place} names the sample {entry.name[:80]!r}, which is ambiguous, since "
                f"several rows have that id. Write {' or '.join(map(repr, sharing[:3]))}."
            )
        if not self._has_ids or (entry.given is None and not (entry.drop and is_applied)):
            raise InputError(
                f"{entry.place} names the sample {entry.name[:80]!r}, which is not in the data "
                f"(it has {listing(map(repr, self.dataset.names[:3]))}, ...). Mend the row, or "
                "use the data as it was reviewed, before it was cut or fixed."
            )

    def _check_unmoved(self, entries: list[Entry]) -> None:
        """Corrections that seem to be made may instead point to other rows.

        They are believed where a fix would have moved no row, and made just the earlier ones.
        """
        corrections = [x for x in entries if x.given is not None and x.label not in (None, x.given)]
        corrections.sort(key=lambda entry: (entry.step is None, entry.step))
        made = [self.labels[entry.row] == entry.label for entry in corrections]
        moves_rows = self.dataset.holds_labels and any(entry.drop for entry in entries)
        if any(made) and (moves_rows or any(a < b for a, b in pairwise(made))):
            raise InputError(
                f"The verdicts in {entries[0].table.path} are applied already, or the rows have "
                f"moved: {sum(made)} of its {len(made)} corrections find their label in place. "
                "It names samples by their row alone, so use the data as it was reviewed."
            )

    def _judged(self, entries: list[Entry]) -> list[tuple[Identity, Judged]]:
        """The verdicts of one file, each with what the file tells of its sample's copies."""
        if not any(entry.is_verdict for entry in entries):
            return []
        by_id = self._ids_hold(entries)
        wanted = {entry.fingerprint for entry in entries if entry.is_verdict}
        listed: dict[Identity, list[Entry]] = defaultdict(list)
        for entry in entries:
            if entry.fingerprint in wanted:
                name = self.dataset.names[entry.row] if entry.row >= 0 else entry.name
                listed[self._id(name) if by_id else "", entry.fingerprint].append(entry)
        is_whole = len(entries) >= len(self.dataset)
        judged = []
        for identity, alike in listed.items():
            # A whole audit lists every copy. Of other files, this is only the fewest there were.
            counts = Counter({x.name: x.given for x in alike if not x.copies}.values())
            for entry in alike:
                if entry.is_verdict:
                    copies = entry.copies or (counts[entry.given], counts.total())
                    is_sure = (is_whole or bool(entry.copies)) and by_id == self._has_ids
                    judged.append((identity, Judged([entry], *copies, is_sure, by_id, entry.row)))
        return judged

    def _ids_hold(self, entries: list[Entry]) -> bool:
        """Whether the names are ids, and have not been handed out anew.

        An id with other content may have been edited, or given to another sample.
        """
        if not self._has_ids:
            return False
        absent = [entry for entry in entries if entry.row < 0]
        edited = [x for x in entries if x.row >= 0 and self._is_edited(x)]
        n_intact = len(entries) - len(absent) - len(edited)
        if any(map(self._has_other_id, edited)):
            return False
        if edited and n_intact <= len(edited):
            may_be_recounted = self._is_counted and not all(entry.drop for entry in absent)
            return not may_be_recounted and all(map(self._label_fits, edited))
        # What is left of a dropped sample may be its copy.
        return n_intact > 0 or not any(self._has_other_id(x) for x in absent if not x.drop)

    def _is_edited(self, entry: Entry) -> bool:
        return bool(self.fingerprints[entry.row] != entry.fingerprint)

    def _has_other_id(self, entry: Entry) -> bool:
        """Whether its content is in the data, but not under its id."""
        ids = {self._id(self.dataset.names[row]) for row in self._rows_with(entry.fingerprint)}
        return bool(ids) and self._id(entry.name) not in ids

    def _label_fits(self, entry: Entry) -> bool:
        """Whether the row of that name has the label that was judged, or one that a fix gave."""
        labels = entry.given, entry.label, entry.suggested
        return entry.given is None or self.labels[entry.row] in labels

    def _place(self, judged: dict[Identity, list[Judged]]) -> None:
        groups, everyone = [], []
        for (own_id, fingerprint), samples in judged.items():
            rows = self._rows_with(fingerprint)
            if samples[0].by_id:
                rows = [row for row in rows if self._id(self.dataset.names[row]) == own_id]
            if samples[0].by_id and self._has_unique_id(samples[0].named_row):
                # It keeps its verdict if its cells or its label were edited, but not if both.
                for sample in samples:
                    if rows or self._label_fits(sample.entries[0]):
                        sample.row = sample.named_row
                everyone += samples
            else:
                groups.append(Copies(samples, {row: self.labels[row] for row in rows}))
        for group in groups:
            group.place()
            everyone += group.samples
        if self._looks_fixed(everyone, groups):
            for group in groups:
                if group.is_uncertain:
                    group.place(is_fixed=True)
        for sample in everyone:
            for entry in sample.entries:
                entry.row = sample.row

    def _looks_fixed(self, everyone: list[Judged], groups: list[Copies]) -> bool:
        """Whether rows have moved, and the verdicts that leave no doubt are all applied."""
        uncertain = {sample for group in groups if group.is_uncertain for sample in group.samples}
        certain = [x for x in everyone if x.row >= 0 and x not in uncertain and x.is_change]
        have_moved = any(sample.row != sample.named_row for sample in everyone)
        is_made = [not x.drop and self.labels[x.row] == x.outcome for x in certain]
        return bool(is_made) and all(is_made) and have_moved

    def _has_unique_id(self, row: int) -> bool:
        return row >= 0 and bool(self.dataset.has_id[row])

    def _id(self, name: str) -> Loose:
        """Of an image it is the file's name, since a fix moves it to another folder."""
        is_path = self.dataset.table is None and self.dataset.files
        return loose(_NOT_THE_ID.sub("", name.rpartition("/")[2] if is_path else name))

    def _rows_with(self, fingerprint: str) -> list[int]:
        order, hashes = self._sorted
        start, end = (hashes.searchsorted(fingerprint, side) for side in ("left", "right"))
        return order[start:end].tolist()

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.fingerprints, kind="stable")
        return order, self.fingerprints[order]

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

    @cached_property
    def _repeated_ids(self) -> dict[Loose, list[str]]:
        sharing = defaultdict(list)
        for row in np.flatnonzero(~self.dataset.has_id) if self.dataset.is_named else ():
            sharing[self._id(self.dataset.names[row])].append(self.dataset.names[row])
        return sharing


def _a_label(label: str | None) -> str:
    return f"the label {label[:80]!r}" if label else "no label"
