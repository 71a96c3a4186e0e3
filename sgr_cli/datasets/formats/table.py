"""What every format is read into."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import column_key, number_pattern
from sgr_cli.datasets.formats.values import as_text, has_text, is_nested
from sgr_cli.datasets.kinds import ending_of
from sgr_cli.datasets.packing import is_packed, packed_like

NUMBER = re.compile(rf"{number_pattern()}[\d.,]*")  # also with thousands, or a date with dots
_EXAMPLES = 25  # cells of a class, among which its usual spelling is found
Spelling = TypeVar("Spelling")


class Stamp(NamedTuple):
    size: int
    modified: int


def stamp_of(path: Path) -> Stamp:
    status = path.stat()
    return Stamp(status.st_size, status.st_mtime_ns)


@dataclass(frozen=True)
class Request:
    """What a format's reader is asked for. See `read_table`."""

    path: Path
    expected: frozenset[str]  # as keys
    sheet: str | None
    encoding: str | None
    has_header: bool


@dataclass(frozen=True)
class Edits:
    """What a fix changes. Rows are numbered as in `Table.rows`."""

    column: int
    name: str  # of that column, which is a new last one if the header is shorter
    labels: dict[int, str]
    dropped: set[int]
    examples: dict[str, list[int]]  # for each class in the file, some rows that have it

    def spellings(self, spell: Callable[[int], Spelling]) -> dict[str, Spelling]:
        """How the file most often writes each class, given how it writes one row's."""
        return {
            label: Counter(map(spell, rows)).most_common(1)[0][0]
            for label, rows in self.examples.items()
        }


@dataclass(eq=False)
class Table:
    """The filled rows under a header.

    A column of text is trimmed, and its empty cells are "". Any other column has the type that
    the file gives it, and its empty cells are null. A dictionary holds declared categories.
    """

    is_folder: ClassVar[bool] = False
    can_add_column: ClassVar[bool] = False

    path: Path
    header: list[str]  # "" for a column without a name
    columns: list[pa.ChunkedArray]
    rows: np.ndarray  # where each is among the file's rows, counted from 0
    notices: list[str] = field(default_factory=list)
    label: str = "label"  # the column of labels, unless the user names another
    index: int | None = None  # the column that the file marks as the names of its rows
    votes: pd.DataFrame | None = None  # with the columns row, annotator and label
    splits: np.ndarray | None = None  # of each row, as the name of its file says
    unused: list[str] = field(default_factory=list)  # columns that the format marks as no features
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of columns that store codes
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    stamp: Stamp | None = None  # of the file, when it was read

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def files(self) -> list[Path]:
        return [self.path] if self.stamp else []

    @property
    def is_packed(self) -> bool:
        return not self.is_folder and is_packed(self.path)

    @property
    def ending(self) -> str:
        """Such as .csv, .csv.gz or .zip, and "" for a folder."""
        last = "" if self.is_folder else self.path.suffix.lower()
        return ending_of(self.path) + last if self.is_packed and last != ".zip" else last

    @property
    def can_rewrite(self) -> bool:
        """Whether its format can be edited, and it has a row for each sample."""
        return self.votes is None and type(self)._edited is not Table._edited

    def folder_of(self, row: int) -> Path:
        """Where the paths in a row start."""
        return self.path.parent

    def find(self, name: str | None) -> int | None:
        """The position of the column with this very name, or else with it in another case."""
        if not name:
            return None
        if name in self.header:
            return self.header.index(name)
        keys = list(map(column_key, self.header))
        return keys.index(column_key(name)) if column_key(name) in keys else None

    def require(self, name: str, hint: str = "") -> int:
        position = self.find(name)
        if position is None:
            raise InputError(self.lacks(name, hint))
        return position

    def lacks(self, name: str, hint: str = "") -> str:
        """The error for a column that is not there."""
        names = listing((name[:40] for name in self.header), 15)
        return f"{self.path} has no column {name!r}. Its header has: {names}. {hint}".strip()

    def is_nested(self, position: int) -> bool:
        """Whether the column holds lists, objects or bytes."""
        return is_nested(self.columns[position].type)

    def text(self, position: int) -> pa.Array:
        """Each cell as text, with "" for an empty one and semicolons between a list's items."""
        if not has_text(self.columns[position].type):
            raise InputError(
                f"The column {self.header[position]!r} of {self.path} holds objects or bytes. "
                "Give each value a column of its own, or leave it out with --drop."
            )
        return as_text(self.columns[position])

    def strings(self, position: int) -> list[str]:
        coded = self.text(position).dictionary_encode()
        distinct = [unicodedata.normalize("NFC", cell) for cell in coded.dictionary.to_pylist()]
        return np.array(distinct, object)[coded.indices.to_numpy()].tolist()

    def place(self, row: int) -> str:
        """Where a person finds the row."""
        return f"row {self.rows[row] + 1}"

    def rewritten(
        self, column: int | str, labels: Mapping[int, str], dropped: Collection[int]
    ) -> bytes:
        """The file's content, with new labels for some rows and without others.

        The `column` of labels is given by its position, or by its name if the file lacks it.
        """
        if stamp_of(self.path) != self.stamp:
            raise InputError(f"{self.path} has changed since it was read. Run the command again.")
        position = len(self.header) if isinstance(column, str) else column
        name = [*self.header, str(column)][position]
        cells = self.text(position) if position < len(self.header) else pa.repeat("", len(self))
        coded = cells.dictionary_encode()
        classes = [unicodedata.normalize("NFC", x) for x in coded.dictionary.to_pylist()]
        codes, gone = coded.indices.to_numpy(), set(dropped)
        changes = {
            int(self.rows[row]): label
            for row, label in labels.items()
            if label != classes[codes[row]] and row not in gone
        }
        if not changes and not gone:
            return self.path.read_bytes()
        examples: dict[str, list[int]] = defaultdict(list)
        for row in pd.Series(codes).groupby(codes).head(_EXAMPLES).index:
            examples[classes[codes[row]]].append(int(self.rows[row]))
        examples.pop("", None)
        gone = set(self.rows[list(gone)].tolist())
        edits = Edits(position if changes else 0, name, changes, gone, dict(examples))
        return packed_like(self._edited(edits), self.path)

    def _edited(self, edits: Edits) -> bytes:
        raise NotImplementedError


def rename_repeats(table: Table, expected: Collection[str] = ()) -> None:
    """Name a second `mass` as pandas does, `mass.1`. A second label column is refused."""
    needed, taken, seen = set(map(column_key, expected)), set(table.header), Counter[str]()
    renamed = []
    for position, name in enumerate(table.header):
        seen[name] += 1
        if not name or seen[name] == 1:
            continue
        if needed == {column_key(name)}:
            raise InputError(f"{table.path} has two columns named {name!r}. Rename one.")
        while (new := f"{name}.{seen[name] - 1}") in taken:
            seen[name] += 1
        table.header[position] = new
        renamed.append(new)
    if renamed:
        table.notices.append(
            f"{table.path} repeats names of columns. The later ones are: {listing(renamed)}."
        )
