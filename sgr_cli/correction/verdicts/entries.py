"""The rows of a file of verdicts, as they stand. docs/review.md describes the columns.

The file may have been typed or saved in a spreadsheet, so it is read leniently.
"""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

from pydantic import PositiveInt, TypeAdapter, ValidationError

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.escaping import unescape_cell
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.fingerprints import LOOK_ALIKES
from sgr_cli.datasets.formats import Table, read_table
from sgr_cli.datasets.labels import BLANKS, NO, YES
from sgr_cli.datasets.names import AmbiguousName, MatchKey, NameFinder, is_number, match_key

COLUMNS = ["sample", "label", "drop", "picked", "given", "review_step", "fingerprint", "identical"]
REQUIRED = COLUMNS[:2]
_FINGERPRINT = re.compile(r"(f[0-9a-f]{12}|g[0-9a-f]{24})?")
_LABEL_COUNTS = TypeAdapter(dict[str, PositiveInt])
# No spreadsheet makes 1.10 of 1.1 or 007 of 7, so these mean what they say.
_LITERAL_NUMBER = re.compile(r"'(-?[\d.,]+)|(0\d+|\d+\.\d*[1-9]0+)")
_STEP = re.compile(r"\d{1,9}")
log = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class Entry:
    """One row. With no label, `drop` or `picked`, it only lists a sample, as an audit does."""

    table: Table
    position: int
    name: str
    label: str | None
    drop: bool
    picked: str
    given: str | None  # the label that was judged: "" for none, and None if the row does not say
    suggested: str | None
    step: int | None
    fingerprint: str
    identical: Counter[str] | None = None  # the labels of identical samples, if the file says
    had_look_alikes: bool = False  # some of those differed in an id or in late digits
    row: int = -1  # of its sample in the data, once that is found
    is_inherited: bool = False  # by the only copy that is left
    reason: str = ""  # why it is skipped

    @property
    def is_decided(self) -> bool:
        return self.drop or self.label is not None

    @property
    def is_verdict(self) -> bool:
        return self.is_decided or bool(self.picked)

    @property
    def needs_name(self) -> bool:
        """False where the fingerprint alone decides, which spares an index of all the names."""
        return not (self.is_verdict and self.fingerprint.startswith("g") and not self.identical)

    @property
    def place(self) -> str:
        return place_in(self.table, self.position)

    def fits(self, label: str) -> bool:
        """Whether this is the label that was judged, or the verdict's own."""
        return self.given is None or label in (self.given, self.label)

    def skip(self, reason: str) -> None:
        self.row, self.reason = -1, reason


class ClassNames:
    """Reads cells as classes of the data or as new ones, each new one in a single spelling."""

    def __init__(self, dataset: Dataset) -> None:
        self.known = NameFinder(
            dict.fromkeys([*map(str, dataset.classes), *declared_classes(dataset)])
        )
        # An audit may list these under `given`, although they are no classes.
        self.joined = (
            set(dataset.target[dataset.multilabel].tolist()) if dataset.multilabel.any() else ()
        )
        self._new: dict[MatchKey, str] = {}

    def read(self, cells: list[str]) -> dict[str, str | None]:
        """The class of each distinct cell, or None for a blank."""
        cells = list(dict.fromkeys(cells))
        classes: dict[str, str | None] = {}
        for cell, position in zip(cells, self.known.find_all(cells).tolist(), strict=True):
            literal = _LITERAL_NUMBER.fullmatch(cell)
            if literal:
                classes[cell] = literal[1] or literal[2]
            elif position >= 0:
                classes[cell] = self.known.names[position]
            elif cell in BLANKS:
                classes[cell] = None
            else:
                classes[cell] = self._new.setdefault(match_key(cell), unescape_cell(cell))
        return classes

    def cell(self, name: str | None) -> str:
        """As a cell that means this class even after a spreadsheet has saved it."""
        if name and is_number(name) and name not in self.known.names:
            is_like_another = match_key(name) in map(match_key, self.known.names)
            return f"'{name}" if is_like_another else name
        return self.known.cell(name or "")


def declared_classes(dataset: Dataset) -> list[str]:
    """The only classes that the column of labels can hold, if its schema lists them."""
    table, column = dataset.origin.table, dataset.origin.label_column
    if table is None or column is None or not dataset.origin.holds_labels:
        return []
    return table.class_names.get(table.header[column], [])


def read_verdict_table(path: Path) -> Table | None:
    """None for a file that is still empty."""
    if not path.stat().st_size:
        return None
    return read_table(path, REQUIRED, allow_empty=True, quiet=True)


def read_entries(table: Table | None, classes: ClassNames, listed: bool = True) -> list[Entry]:
    """In the order of the verdicts. Those that were typed come after those with a number.

    Without `listed`, an audit's rows that hold no verdict are passed over, unless they are needed
    to check a file of an older format.
    """
    if table is None:
        return []
    cells = _cells(table)
    named = [cell for name in ("label", "given", "suggested") for cell in cells.get(name, ())]
    try:
        class_of = classes.read(["", *named])
    except AmbiguousName as error:
        position = named.index(error.cell) % len(table)
        raise InputError(f"{place_in(table, position)}: {error}") from None

    entries = []
    columns = [cells.get(name, repeat("")) for name in [*COLUMNS, "suggested"]]
    for position, row in enumerate(zip(*columns, strict=False)):
        name, label, drop, picked, given, step, fingerprint, identical, suggested = row
        if not (listed or label or drop or picked) and fingerprint.startswith("g"):
            continue
        drop, fingerprint = drop.lower(), fingerprint.lower()
        if drop not in YES and drop not in NO:
            raise InputError(
                f"{place_in(table, position)} has {drop[:40]!r} under `drop`. "
                "Write True, or leave it empty."
            )
        if not _FINGERPRINT.fullmatch(fingerprint):
            raise InputError(
                f"{place_in(table, position)} has the damaged fingerprint {fingerprint[:40]!r}. "
                "Copy it again from the audit."
            )
        # In a row that sgr wrote, a blank says that the sample had no label.
        says_given = given or ("given" in cells and (fingerprint or picked or suggested))
        judged = "" if given in classes.joined else class_of[given] or ""
        number = _STEP.match(step)
        entry = Entry(
            table,
            position,
            name,
            class_of[label],
            drop in YES,
            picked.lower(),
            given=judged if says_given else None,
            suggested=class_of[suggested],
            step=int(number[0]) if number else None,
            fingerprint=fingerprint,
        )
        if entry.is_decided and not name and not fingerprint:
            raise InputError(f"{entry.place} has a verdict and no sample. Name the sample.")
        if fingerprint and "identical" in cells:
            entry.had_look_alikes = identical.startswith(LOOK_ALIKES)
            entry.identical = _label_counts(identical.removeprefix(LOOK_ALIKES), entry, classes)
        entries.append(entry)
    return sorted(entries, key=lambda entry: (entry.step is None, entry.step))


def _label_counts(cell: str, entry: Entry, classes: ClassNames) -> Counter[str]:
    try:
        counts = _LABEL_COUNTS.validate_json(cell) if cell else {}
    except ValidationError:
        raise InputError(
            f"{entry.place} has the damaged cell {cell[:40]!r} under `identical`. "
            "Copy it again from the audit."
        ) from None
    respelt: Counter[str] = Counter()
    for label, count in counts.items():
        position = classes.known.find(label)
        respelt[label if position < 0 else classes.known.names[position]] += count
    return respelt


def check_new_classes(entries: list[Entry], classes: ClassNames) -> None:
    known = set(classes.known.names)
    first: dict[str, Entry] = {}
    for entry in entries:
        if entry.label is not None:
            first.setdefault(entry.label, entry)
    new = {label: entry for label, entry in first.items() if label not in known}
    is_typed = not any(entry.picked or entry.fingerprint for entry in entries)
    if len(new) == len(first) > 1 and is_typed:
        label, entry = next(iter(new.items()))
        raise InputError(
            f"{entry.place} has the label {label[:80]!r}, and no label in the file is a class of "
            f"the data ({listing(map(repr, classes.known.names), 4)}). If the file does belong "
            "to this data, add a verdict that names one of those."
        )
    if new:
        log.warning(
            "%s names new classes, so check their spelling: %s.",
            entries[0].table.path,
            listing(repr(label[:80]) for label in new),
        )


def place_in(table: Table, position: int) -> str:
    return f"{table.describe_row(position).capitalize()} of {table.path}"


def _cells(table: Table) -> dict[str, list[str]]:
    """The columns that matter, by their names."""
    if any(table.find(name) is None for name in REQUIRED):
        raise InputError(
            f"{table.path} is no file of verdicts, which needs the columns `sample` and `label`. "
            f"Its header has: {listing(table.header)}."
        )
    names = [column_key(name).removesuffix(".1") for name in table.header]
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise InputError(f"{table.path} has two columns named {twice[0]!r}. Rename one.")
    positions = {name: table.find(name) for name in [*COLUMNS, "suggested"]}
    return {name: table.strings(at) for name, at in positions.items() if at is not None}
