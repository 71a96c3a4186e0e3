"""The `Table` that every format is read into, and the arguments of readers and editors."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.compression import is_compressed
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.file_types import get_extension
from sgr_cli.datasets.formats.arrow import (
    can_cast_to_text,
    cast_to_text,
    column_from_series,
    is_nested,
)
from sgr_cli.datasets.unsupported import object_labels_error

# An object as JSON or Python writes it. Label Studio's {"choices": [...]} is a list of labels.
_SERIALISED_OBJECT = re.compile(r"""\[?\{['"](?!choices)\w+['"]:""")
_CELLS_CHECKED_FOR_OBJECTS = 1000
Stored = TypeVar("Stored")


@dataclass(frozen=True)
class ReadOptions:
    """The file that a format's reader gets, with the options that `read_table` describes."""

    path: Path
    expected: frozenset[str]  # normalised column names
    sheet: str | None
    encoding: str | None
    has_header: bool

    def expects(self, name: str) -> bool:
        return column_key(name) in self.expected

    def is_label(self, name: str) -> bool:
        """Return whether this is the only expected name, which is then the label column's."""
        return self.expected == {column_key(name)}


@dataclass(eq=False)
class Table:
    """The header and the non-empty rows of a file, as Arrow columns.

    A column of text is trimmed, and its empty cells are "". Any other column has the type that
    the file gives it, and its empty cells are null. Declared categories are dictionary-encoded.
    """

    is_folder: ClassVar[bool] = False

    path: Path
    header: list[str]  # "" for a column without a name
    columns: list[pa.ChunkedArray]
    rows: np.ndarray  # each row's number in the file, from 0, counting titles and empty rows
    notices: list[str] = field(default_factory=list)  # warnings for the user
    label: str = "label"  # the label column, unless the user names another
    index: int | None = None  # the column that the file marks as the names of its rows
    votes: pd.DataFrame | None = None  # with the columns row, annotator and label
    splits: np.ndarray | None = None  # each row's split, from the name of its file
    unused: list[str] = field(default_factory=list)  # columns that the file excludes as features
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of columns that store codes
    delimiter: str | None = None
    file_version: tuple[int, int] | None = None  # when it was read; see `get_file_version`

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def files(self) -> list[Path]:
        """The files that were read. A caller's DataFrame has none."""
        return [self.path] if self.file_version else []

    @property
    def extension(self) -> str:
        """The extension with any compression: .csv, .csv.gz or .zip, and "" for a folder."""
        suffix = "" if self.is_folder else self.path.suffix.lower()
        if suffix not in ("", ".zip") and is_compressed(self.path):
            return get_extension(self.path) + suffix
        return suffix

    @property
    def can_rewrite(self) -> bool:
        """Whether corrections can be written back in the file's own format."""
        return False

    def describe_row(self, row: int) -> str:
        """Return where a person finds the row in the file, such as "row 7" or "line 7"."""
        return f"row {self.rows[row] + 1}"

    def row_folder(self, row: int) -> Path:
        """Return the folder from which relative paths in this row start."""
        return self.path.parent

    def find(self, name: str | None) -> int | None:
        """Return the position of a column. Case and spacing count only to break a tie."""
        if not name:
            return None
        if name in self.header:
            return self.header.index(name)
        keys = list(map(column_key, self.header))
        return keys.index(column_key(name)) if column_key(name) in keys else None

    def require(self, name: str, hint: str = "") -> int:
        """Return the position of a column, or raise an InputError that ends with the hint."""
        position = self.find(name)
        if position is None:
            raise InputError(self.missing_column_message(name, hint))
        return position

    def missing_column_message(self, name: str, hint: str = "") -> str:
        names = listing((name[:40] for name in self.header), 15)
        return f"{self.path} has no column {name!r}. Its header has: {names}. {hint}".strip()

    def is_nested(self, position: int) -> bool:
        """Return whether the column holds lists, objects or bytes."""
        return is_nested(self.columns[position].type)

    def text(self, position: int) -> pa.Array:
        """Return a column as Arrow strings: "" for an empty cell, and "a;b" for a list."""
        if not can_cast_to_text(self.columns[position].type):
            raise InputError(
                f"The column {self.header[position]!r} of {self.path} holds objects or bytes. "
                "Give each value a column of its own, or leave it out with --drop."
            )
        return cast_to_text(self.columns[position])

    def strings(self, position: int) -> list[str]:
        """Return the same as `text`, as Python strings in Unicode's normal form NFC."""
        coded = self.text(position).dictionary_encode()
        distinct = [unicodedata.normalize("NFC", cell) for cell in coded.dictionary.to_pylist()]
        return np.array(distinct, object)[coded.indices.to_numpy()].tolist()


@dataclass(frozen=True)
class Edits:
    """The changes to make to one file. Rows are numbered as in `Table.rows`."""

    column: int  # the position of the labels; one past the last column if the file lacks them
    column_name: str
    labels: dict[int, str]  # the new label of each row that changes
    dropped: set[int]
    examples: dict[str, list[int]]  # for each class in the file, some rows that have it

    def stored_forms(self, get_stored: Callable[[int], Stored]) -> dict[str, Stored]:
        """Return how the file most often stores each class, given how it stores a row's label.

        A corrected label is written in that form, such as 1 and not "1", or with the same spaces.
        """
        return {
            label: Counter(map(get_stored, rows)).most_common(1)[0][0]
            for label, rows in self.examples.items()
        }


class EditableTable(Table, ABC):
    """A table whose file can be written back with corrections. See `rewriting.py`."""

    can_add_column: ClassVar[bool] = False

    @property
    def can_rewrite(self) -> bool:
        return self.votes is None  # a file with a row for each vote has no one label to change

    @abstractmethod
    def apply_edits(self, edits: Edits) -> bytes:
        """Return the file's uncompressed content with the edits, and all else unchanged."""


def get_file_version(path: Path) -> tuple[int, int]:
    """Return the file's size and modification time, which show whether it has changed."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def table_from_frame(frame: pd.DataFrame) -> Table:
    """Convert a DataFrame, keeping the types of its columns and ignoring its index."""
    limits.check_limit("columns", frame.shape[1], limits.FEATURES, "Use fewer.")
    header = [str(name).strip() for name in frame.columns]
    columns = [column_from_series(series) for _, series in frame.items()]
    table = Table(Path("the DataFrame"), header, columns, np.arange(len(frame)))
    rename_duplicate_columns(table)
    return table


def read_label_column(table: Table, position: int) -> list[str]:
    """Return a column of labels as strings, and refuse labels that are objects."""
    if can_cast_to_text(table.columns[position].type):
        labels = table.strings(position)
        if not any(map(_SERIALISED_OBJECT.match, set(labels[:_CELLS_CHECKED_FOR_OBJECTS]))):
            return labels
    file = table.files[-1] if table.files else table.path
    raise object_labels_error(table.path, file, table.header[position])


def rename_duplicate_columns(table: Table, expected: frozenset[str] = frozenset()) -> None:
    """Rename a second `mass` to `mass.1`, as pandas does, but refuse a second label column."""
    taken, counts, renamed = set(table.header), Counter[str](), []
    for position, name in enumerate(table.header):
        counts[name] += 1
        if not name or counts[name] == 1:
            continue
        if expected == {column_key(name)}:
            raise InputError(f"{table.path} has two columns named {name!r}. Rename one.")
        while (new_name := f"{name}.{counts[name] - 1}") in taken:
            counts[name] += 1
        table.header[position] = new_name
        renamed.append(new_name)
    if renamed:
        table.notices.append(
            f"{table.path} repeats names of columns. The later ones are: {listing(renamed)}."
        )
