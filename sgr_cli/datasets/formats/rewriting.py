"""Write a table back in its own format, with some labels changed and some rows dropped.

This module works out the `Edits`, and each format applies them in `EditableTable.apply_edits`.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.compression import compress_like
from sgr_cli.datasets.formats.multipart import MultipartTable
from sgr_cli.datasets.formats.table import EditableTable, Edits, Table, get_file_version

_EXAMPLES_PER_CLASS = 25


def rewrite_table(
    table: Table, column: int, labels: Mapping[int, str], dropped: Collection[int]
) -> bytes:
    """Return the content of the table's file with new `labels`, and without the `dropped` rows.

    `column` is the position of the labels. The table must be one that `can_rewrite`.
    """
    return _rewrite(table, column, table.header[column], labels, set(dropped))


def rewrite_parts(
    table: MultipartTable, column: int, labels: Mapping[int, str], dropped: Collection[int]
) -> Iterator[tuple[Path, bytes]]:
    """Like `rewrite_table`, but yield the relative path and the new content of each part."""
    name, old_labels, dropped = table.header[column], table.strings(column), set(dropped)
    labels_by_part: dict[int, dict[int, str]] = defaultdict(dict)
    dropped_by_part: dict[int, set[int]] = defaultdict(set)
    for row, label in labels.items():
        if label != old_labels[row] and row not in dropped:
            number, row_in_part = table.locate(row)
            labels_by_part[number][row_in_part] = label
    for number, row_in_part in map(table.locate, dropped):
        dropped_by_part[number].add(row_in_part)
    for number, part in enumerate(table.parts):
        changes = labels_by_part[number], dropped_by_part[number]
        yield part.path.relative_to(table.path), _rewrite(part, part.find(name), name, *changes)


def _rewrite(
    table: Table, column: int | None, name: str, labels: Mapping[int, str], dropped: set[int]
) -> bytes:
    """Rewrite one file. `column` is None for a part without labels, such as a test set."""
    assert isinstance(table, EditableTable)
    if column is None and labels and not table.can_add_column:
        raise InputError(table.missing_column_message(name, "To label its rows, add an empty one."))
    if get_file_version(table.path) != table.file_version:
        raise InputError(f"{table.path} has changed since it was read. Run the command again.")

    old_labels = pa.repeat("", len(table)) if column is None else table.text(column)
    coded = old_labels.dictionary_encode()
    classes = [unicodedata.normalize("NFC", label) for label in coded.dictionary.to_pylist()]
    codes = coded.indices.to_numpy()
    changes = {
        int(table.rows[row]): label
        for row, label in labels.items()
        if label != classes[codes[row]] and row not in dropped
    }
    if not changes and not dropped:
        return table.path.read_bytes()

    examples = defaultdict(list)
    for row in pd.Series(codes).groupby(codes).head(_EXAMPLES_PER_CLASS).index:
        if label := classes[codes[row]]:
            examples[label].append(int(table.rows[row]))
    if column is None:  # it is added only if there is a label to write
        column = len(table.header) if changes else 0
    edits = Edits(column, name, changes, set(table.rows[list(dropped)].tolist()), dict(examples))
    return compress_like(table.apply_edits(edits), table.path)
