"""The one rule for which sample a verdict means.

A verdict applies to the one sample whose content is what was judged, and whose label is still the
judged one or the verdict's own. Among identical samples it applies to the named one, and only while
that set is as it was. In every other case it is skipped. A verdict without a fingerprint was typed,
and goes by its name alone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from sgr_cli.correction.verdicts.entries import Entry
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import Hasher

# Why a verdict is skipped
UNKNOWN = "no sample has its name"
GONE = "its sample is gone or was edited"
OTHER_DATA = "it has no fingerprint, and the labels under `given` show that the data has changed"
RELABELLED = "its sample has had another label since"
COPIES = "its sample is one of several identical ones, which have changed or moved"
DISPUTED = "it disagrees with another verdict on the only copy that is left"


class Matcher:
    """Places entries, whose `row` is at first that of the sample with their name."""

    def __init__(self, dataset: Dataset, labels: list[str], entries: Iterable[Entry]) -> None:
        self._labels = labels
        # With votes, the judged label may be their majority, or else the source's own.
        self._own_labels = labels if dataset.votes is None else dataset.origin.raw_labels
        wanted = [_halves(entry) for entry in entries if entry.fingerprint]
        rough, exact = Hasher().halves(dataset) if wanted else np.zeros((2, 0), np.uint64)
        self._rough = _rows_by_value(rough, [pair[0] for pair in wanted])
        self._exact = _rows_by_value(exact, [pair[1] for pair in wanted])
        self._counts: dict[int, Counter[str]] = {}

    def place(self, entry: Entry) -> None:
        """Give the entry the row of its sample, or else the reason why it is skipped."""
        found = self._find(entry)
        if isinstance(found, str):
            entry.skip(found)
        elif not (entry.fits(self._labels[found]) or entry.fits(self._own_labels[found])):
            entry.skip(RELABELLED)
        else:
            entry.row = found

    def _find(self, entry: Entry) -> int | str:
        if not entry.fingerprint:
            return entry.row if entry.row >= 0 else UNKNOWN
        rough, exact = _halves(entry)
        copies = self._rough[rough] or self._exact[exact]
        # Saving a table again can change an exact half. The rough one will do if it told all apart.
        own = self._exact[exact] or (set() if entry.had_look_alikes else copies)
        if not own:
            return COPIES if copies else GONE
        if len(copies) == 1:
            entry.is_inherited = bool(entry.identical)
            # A drop never moves to a copy, or a second fix would remove that too.
            return COPIES if entry.drop and entry.is_inherited else min(own)
        if rough not in self._counts:
            self._counts[rough] = Counter(self._labels[row] for row in copies)
        row = min(own) if len(own) == 1 else entry.row
        is_as_judged = row in own and entry.given in (None, self._labels[row])
        return row if is_as_judged and entry.identical == self._counts[rough] else COPIES


def _halves(entry: Entry) -> tuple[int, int]:
    return int(entry.fingerprint[1:13], 16), int(entry.fingerprint[13:], 16)


def _rows_by_value(values: np.ndarray, wanted: list[int]) -> dict[int, set[int]]:
    rows = np.flatnonzero(np.isin(values, np.array(wanted, np.uint64)))
    found = defaultdict(set)
    for row, value in zip(rows.tolist(), values[rows].tolist(), strict=True):
        found[value].add(row)
    return found
