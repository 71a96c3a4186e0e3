"""Parse the rows of a file of verdicts, without yet looking for their samples.

The file may have been typed by hand or saved by a spreadsheet, so it is read leniently.
"""

import re
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from itertools import repeat
from pathlib import Path

import numpy as np
from pydantic import PositiveInt, TypeAdapter, ValidationError

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.escaping import unescape_cell
from sgr_cli.datasets.conventions import column_key, is_number
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import INEXACT_PREFIX
from sgr_cli.datasets.formats import Table, read_table
from sgr_cli.datasets.labels import BLANKS, NO, YES
from sgr_cli.datasets.names import AmbiguousName, MatchKey, NameFinder, match_key

COLUMNS = ["sample", "label", "drop", "picked", "given", "review_step", "fingerprint", "identical"]
REQUIRED_COLUMNS = ["sample", "label"]
_PARSED_COLUMNS = [*COLUMNS, "suggested"]  # An audit's CSV has `suggested` too.

# The first letter of a row's fingerprint tells its format. Format 1 has no fingerprints.
_FORMAT_VERSIONS = {"": 1, "f": 2, "g": 3}
_FINGERPRINT = re.compile(r"(f[0-9a-f]{12}|g[0-9a-f]{24})?")
_LABEL_COUNTS = TypeAdapter(dict[str, PositiveInt])
# No spreadsheet turns 1.1 into 1.10 or 7 into 007, so such cells are taken literally.
_LITERAL_NUMBER = re.compile(r"'(-?[\d.,]+)|(0\d+|\d+\.\d*[1-9]0+)")
_STEP = re.compile(r"\d{1,9}")


class SkipReason(StrEnum):
    """Why a verdict is not applied, in the words that the user sees."""

    UNKNOWN_NAME = "no sample has its name"
    SAMPLE_GONE = "its sample is gone or was edited"
    DATA_CHANGED = (
        "it has no fingerprint, and the labels under `given` show that the data has changed"
    )
    LABEL_CHANGED = "its sample has been given another label since the review"
    DUPLICATES_CHANGED = "its sample is one of several identical ones, which have changed or moved"
    CONFLICT = "it disagrees with another verdict on the only copy that is left"


@dataclass(slots=True, eq=False)
class Entry:
    """One row of a file of verdicts.

    It holds a decision (`label` or `drop`), or a skip (only `picked`), or else merely lists a
    sample, as most rows of an audit's CSV do.
    """

    table: Table
    index: int  # among the rows of `table`
    name: str  # of the sample
    label: str | None
    drop: bool
    picked: str
    given: str | None  # the label at the review: "" for unlabelled, None if the row does not say
    suggested: str | None
    step: int | None
    fingerprint: str
    # The column `identical`: the labels of the sample and its duplicates at the review. It is
    # empty for a unique sample, and None if the file does not say.
    duplicate_labels: Counter[str] | None = None
    had_inexact_duplicates: bool = False  # which differed in an id or in a number's last digits

    # Set by matching:
    row: int = -1  # of the sample in the data set, or -1
    lost_duplicates: bool = False  # the sample had duplicates, and only one copy is left
    skip_reason: SkipReason | None = None

    @property
    def format_version(self) -> int:
        return _FORMAT_VERSIONS[self.fingerprint[:1]]

    @property
    def is_decided(self) -> bool:
        return self.drop or self.label is not None

    @property
    def is_verdict(self) -> bool:
        """Whether a person saw the sample, and decided on it or skipped it."""
        return self.is_decided or bool(self.picked)

    @property
    def location(self) -> str:
        return _format_location(self.table, self.index)

    def expects_label(self, label: str) -> bool:
        """Return whether the sample can have this label, before or after the verdict is applied."""
        return self.given is None or label in (self.given, self.label)

    def skip(self, reason: SkipReason) -> None:
        self.row, self.skip_reason = -1, reason


class ClassNameParser:
    """A converter between the cells of a file of verdicts and the names of classes.

    A cell that names no class of the data names a new one, whose first spelling is kept.
    """

    def __init__(self, dataset: Dataset) -> None:
        names = dict.fromkeys([*map(str, dataset.classes), *declared_classes(dataset)])
        self.known = NameFinder(names)
        # Cells such as "Sports;World", which are not classes but may stand under `given`.
        self.multilabel_cells = {dataset.target[row] for row in np.flatnonzero(dataset.multilabel)}
        self._new_classes: dict[MatchKey, str] = {}

    def parse(self, cells: list[str]) -> dict[str, str | None]:
        """Return the class that each distinct cell names, or None for a blank."""
        cells = list(dict.fromkeys(cells))
        classes: dict[str, str | None] = {}
        for cell, position in zip(cells, self.known.find_all(cells).tolist(), strict=True):
            if position >= 0 and self.known.names[position] == cell:
                classes[cell] = cell  # even if it starts with an apostrophe, as '90 does
            elif literal := _LITERAL_NUMBER.fullmatch(cell):
                classes[cell] = literal[1] or literal[2]
            elif position >= 0:
                classes[cell] = self.known.names[position]
            elif cell in BLANKS:
                classes[cell] = None
            else:
                classes[cell] = self._new_classes.setdefault(match_key(cell), unescape_cell(cell))
        return classes

    def to_cell(self, name: str | None) -> str:
        """Return a cell that still names this class after a spreadsheet has saved it."""
        if name and is_number(name) and name not in self.known.names:
            resembles_known_class = match_key(name) in map(match_key, self.known.names)
            return f"'{name}" if resembles_known_class else name
        return self.known.cell(name or "")


def declared_classes(dataset: Dataset) -> list[str]:
    """Return the classes that the source's schema allows, such as a Hugging Face ClassLabel's."""
    table, column = dataset.origin.table, dataset.origin.label_column
    if table is None or column is None or not dataset.origin.holds_labels:
        return []
    return table.class_names.get(table.header[column], [])


def read_verdict_table(path: Path) -> Table | None:
    """Read a file of verdicts as a table, or return None if the file is empty."""
    if not path.stat().st_size:
        return None
    return read_table(path, REQUIRED_COLUMNS, allow_empty=True, quiet=True)


def parse_entries(
    table: Table | None, classes: ClassNameParser, verdicts_only: bool = False
) -> list[Entry]:
    """Return the rows as entries, sorted by `review_step`, with those that have none last.

    `verdicts_only` saves time on a large audit's CSV by omitting the rows that only list a sample.
    In the older formats they are kept anyway, since they show whether the data has changed.
    """
    if table is None:
        return []
    columns = _read_columns(table)
    class_by_cell = _parse_class_columns(table, columns, classes)

    entries = []
    rows = zip(*(columns.get(name, repeat("")) for name in _PARSED_COLUMNS), strict=False)
    for index, cells in enumerate(rows):
        name, label, drop, picked, given, step, fingerprint, identical, suggested = cells
        if verdicts_only and not (label or drop or picked) and fingerprint.startswith("g"):
            continue
        # A blank `given` means "unlabelled" in a row that sgr wrote, and nothing in a typed row.
        states_given = given or ("given" in columns and (fingerprint or picked or suggested))
        given_class = "" if given in classes.multilabel_cells else class_by_cell[given] or ""
        step_digits = _STEP.match(step)
        entry = Entry(
            table,
            index,
            name,
            label=class_by_cell[label],
            drop=drop.lower() in YES,
            picked=picked.lower(),
            given=given_class if states_given else None,
            suggested=class_by_cell[suggested],
            step=int(step_digits[0]) if step_digits else None,
            fingerprint=fingerprint.lower(),
        )
        _check_entry(entry, drop.lower())
        if fingerprint and "identical" in columns:
            entry.had_inexact_duplicates = identical.startswith(INEXACT_PREFIX)
            counts = identical.removeprefix(INEXACT_PREFIX)
            entry.duplicate_labels = _parse_label_counts(counts, entry, classes)
        entries.append(entry)
    return sorted(entries, key=lambda entry: (entry.step is None, entry.step))


def _read_columns(table: Table) -> dict[str, list[str]]:
    """Check the header, and return the cells of each known column that the file has."""
    if any(table.find(name) is None for name in REQUIRED_COLUMNS):
        raise InputError(
            f"{table.path} is not a file of verdicts, which needs the columns `sample` and "
            f"`label`. Its header has: {listing(table.header)}."
        )
    # The reader has renamed a second `label` to `label.1`.
    names = [column_key(name).removesuffix(".1") for name in table.header]
    if repeated := [name for name in COLUMNS if names.count(name) > 1]:
        raise InputError(f"{table.path} has two columns named {repeated[0]!r}. Rename one.")
    positions = {name: table.find(name) for name in _PARSED_COLUMNS}
    return {name: table.strings(i) for name, i in positions.items() if i is not None}


def _parse_class_columns(
    table: Table, columns: dict[str, list[str]], classes: ClassNameParser
) -> dict[str, str | None]:
    """Return the class that each distinct cell of `label`, `given` and `suggested` names."""
    cells = [cell for name in ("label", "given", "suggested") for cell in columns.get(name, ())]
    try:
        return classes.parse(["", *cells])
    except AmbiguousName as error:
        index = cells.index(error.cell) % len(table)
        raise InputError(f"{_format_location(table, index)}: {error}") from None


def _check_entry(entry: Entry, drop_cell: str) -> None:
    if drop_cell not in YES and drop_cell not in NO:
        raise InputError(
            f"{entry.location} has {drop_cell[:40]!r} under `drop`. Write True, or leave it empty."
        )
    if not _FINGERPRINT.fullmatch(entry.fingerprint):
        raise InputError(
            f"{entry.location} has the damaged fingerprint {entry.fingerprint[:40]!r}. "
            "Copy it again from the audit."
        )
    if entry.is_decided and not entry.name and not entry.fingerprint:
        raise InputError(f"{entry.location} has a verdict and no sample. Name the sample.")


def _parse_label_counts(cell: str, entry: Entry, classes: ClassNameParser) -> Counter[str]:
    """Parse a cell such as {"cat": 2, "dog": 1}, with each class spelt as the data spells it."""
    try:
        stored = _LABEL_COUNTS.validate_json(cell) if cell else {}
    except ValidationError:
        raise InputError(
            f"{entry.location} has the damaged cell {cell[:40]!r} under `identical`. "
            "Copy it again from the audit."
        ) from None
    counts: Counter[str] = Counter()
    for label, count in stored.items():
        position = classes.known.find(label)
        counts[label if position < 0 else classes.known.names[position]] += count
    return counts


def _format_location(table: Table, index: int) -> str:
    """Return where the user finds a row, such as "Line 3 of verdicts.csv"."""
    return f"{table.describe_row(index).capitalize()} of {table.path}"
