"""Read JSON records, one on each line or in an array, and edit such a file in place."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats.arrow import is_canonical_number, is_list, make_column
from sgr_cli.datasets.formats.label_studio import flatten_tasks, is_label_studio_export
from sgr_cli.datasets.formats.table import EditableTable, Edits, ReadOptions, Table
from sgr_cli.datasets.formats.text_files import encode_like, encoding_notices, read_text

# Numbers are kept as written, as in a CSV. The readers of Arrow and pandas would round long ids,
# and their errors name no line.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).raw_decode
_SPACE = re.compile(r"\s*")
_SEPARATOR = re.compile(r"\s*[,:]?\s*")
_REST_OF_LINE = re.compile(r"[ \t]*(\r\n?|\n)?")
Record = dict[str, Any]
Replacement = tuple[int, int, str]  # the start and the end of a span, and its new text


@dataclass(eq=False, kw_only=True)
class JsonTable(EditableTable):
    """A table that was read from JSON records."""

    can_add_column = True
    encoding: str
    keys: list[str]  # of the columns, untrimmed
    spans: np.ndarray  # where each record starts and ends in the text
    is_array: bool  # as opposed to JSON Lines

    def describe_row(self, row: int) -> str:
        if self.is_array:
            return f"record {self.rows[row] + 1}"
        text = read_text(self.path, self.encoding)[0]
        return f"line {_line_number(text, self.spans[self.rows[row], 0])}"

    def apply_edits(self, edits: Edits) -> bytes:
        """Replace spans of the file's text, and leave every other byte as it is."""
        text, codec = read_text(self.path, self.encoding)
        replacements = [*self._drop_records(text, edits.dropped), *self._set_labels(text, edits)]
        pieces, position = [], 0
        for start, end, new in sorted(replacements):
            pieces += [text[position:start], new]
            position = end
        return encode_like("".join([*pieces, text[position:]]), self.path, codec)

    def _set_labels(self, text: str, edits: Edits) -> Iterator[Replacement]:
        """Yield the replacements that write the labels. A new class is written like the others."""
        is_new_key = edits.column == len(self.keys)
        key = edits.column_name if is_new_key else self.keys[edits.column]
        are_lists = not is_new_key and is_list(self.columns[edits.column].type)

        def find_label(row: int) -> tuple[int, int] | None:
            return _find_values(text, int(self.spans[row, 0])).get(key)

        stored = edits.stored_forms(lambda row: text[slice(*find_label(row) or ())])
        are_quoted = all('"' in value for value in stored.values())
        for label in set(edits.labels.values()) - set(stored):
            if not are_quoted and (is_canonical_number(label) or label in ("True", "False")):
                value = label.lower()
            else:
                value = json.dumps(label, ensure_ascii=text.isascii())
            stored[label] = f"[{value}]" if are_lists else value

        for row, label in edits.labels.items():
            if span := find_label(row):
                yield *span, stored[label]
            else:  # the record gets the key after its last value
                start, end = self.spans[row].tolist()
                end = start + len(text[start : end - 1].rstrip())
                comma = ", " if end > start + 1 else ""
                yield end, end, f"{comma}{json.dumps(key)}: {stored[label]}"

    def _drop_records(self, text: str, dropped: set[int]) -> Iterator[Replacement]:
        """Yield the replacements that remove records, each with its line end or one comma."""
        last_kept = next((row for row in reversed(range(len(self))) if row not in dropped), -1)
        for row in dropped:
            start, end = self.spans[row].tolist()
            if not self.is_array:
                end = _skip(_REST_OF_LINE, text, end)
            elif row < last_kept:
                end = self.spans[row + 1, 0]
            elif row:
                start = self.spans[row - 1, 1]
            yield start, end, ""


def read_json(options: ReadOptions) -> Table:
    """Read a JSON file. An export of Label Studio gives a read-only table with votes."""
    path = options.path
    text, codec = read_text(path, options.encoding)
    limits.check_memory("The table", 8 * len(text))
    records, spans, is_array = _parse_records(text, path)
    rows, notices = np.arange(len(records)), encoding_notices(path, codec, options.encoding)
    if is_label_studio_export(records):
        records, label, votes = flatten_tasks(records, options)
        keys, columns = _make_columns(records, path)
        return Table(path, keys, columns, rows, notices, label=label, votes=votes)
    keys, columns = _make_columns(records, path)
    return JsonTable(
        path,
        [key.strip() for key in keys],
        columns,
        rows,
        notices,
        encoding=codec,
        keys=keys,
        spans=np.reshape(spans, (-1, 2)),
        is_array=is_array,
    )


def _parse_records(text: str, path: Path) -> tuple[list[Record], list[int], bool]:
    """Return the records, the start and the end of each, and whether they are in an array."""
    position, end = _skip(_SPACE, text, 0), len(text.rstrip())
    is_array = text.startswith("[", position)
    if is_array:
        position = _skip(_SPACE, text, position + 1)
        end -= text[end - 1] == "]"
    records: list[Record] = []
    spans: list[int] = []
    keys: list[str] = []
    while position < end:
        try:
            record, record_end = _decode(text, position)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"Line {_line_number(text, position)} of {path} does not start a complete JSON "
                'object. Each sample needs one, such as {"text": "Hello", "label": "greeting"}.'
            )
        if list(record) != keys:  # records share their keys' strings, which saves memory
            keys = list(record)
        records.append(dict(zip(keys, record.values(), strict=True)))
        spans += position, record_end
        position = _skip(_SEPARATOR, text, record_end)
        if len(records) > limits.SAMPLES:
            limits.check_limit("samples", len(records), limits.SAMPLES, "There may be more.")
    if not records:
        raise InputError(f"{path} is empty.")
    if is_array and not text.startswith("]", position):
        raise InputError(f"{path} opens a list and does not close it. Is the file complete?")
    if len(records) == 1 and all(isinstance(value, list | dict) for value in records[0].values()):
        raise InputError(
            f"{path} holds one object, and no list of records. Save it with an object for each "
            'sample, as pandas does with orient="records".'
        )
    return records, spans, is_array


def _make_columns(records: list[Record], path: Path) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Return all keys that occur in the records, and a column for each."""
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    limits.check_data_size(len(records), len(keys))
    rows = [tuple(map(record.get, keys)) for record in records]
    try:
        return keys, [_cast_vectors(make_column(cells)) for cells in zip(*rows, strict=True)]
    except UnicodeError as error:
        raise InputError(
            f"{path} holds a \\u escape that is half of a surrogate pair, and so no character. "
            "Complete it or remove it."
        ) from error


def _cast_vectors(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast lists of several numbers to floats. Lists of one are more likely labels."""
    if is_list(column.type) and (pc.mean(pc.list_value_length(column)).as_py() or 0) >= 1.5:
        with suppress(pa.ArrowException):
            return column.cast(pa.list_(pa.float64()))
    return column


def _find_values(text: str, start: int) -> dict[str, tuple[int, int]]:
    """Return the span of each key's value, for the object at `start`."""
    spans, position = {}, _skip(_SPACE, text, start + 1)
    while text[position] != "}":
        key, key_end = _decode(text, position)
        value_start = _skip(_SEPARATOR, text, key_end)
        _, value_end = _decode(text, value_start)
        spans[key] = value_start, value_end
        position = _skip(_SEPARATOR, text, value_end)
    return spans


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def _line_number(text: str, position: int) -> int:
    return max(text.count(line_end, 0, position) for line_end in "\r\n") + 1
