"""JSON objects, one on each line or in a list. A fix edits the text in place."""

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
from sgr_cli.datasets.formats import label_studio
from sgr_cli.datasets.formats.arrow import is_canonical_number, is_list, make_column
from sgr_cli.datasets.formats.table import EditableTable, Edits, ReadOptions, Table
from sgr_cli.datasets.formats.text_files import encoded_like, encoding_notices, read_text, spliced

# Numbers are kept as written, as in a CSV. Arrow and pandas round long ids, and name no line.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).raw_decode
_SPACE = re.compile(r"\s*")
_GAP = re.compile(r"\s*[,:]?\s*")
_REST_OF_LINE = re.compile(r"[ \t]*(\r\n?|\n)?")
Record = dict[str, Any]


@dataclass(eq=False, kw_only=True)
class JsonTable(EditableTable):
    can_add_column = True
    names: list[str]  # the columns' keys, as the file has them
    spans: np.ndarray  # where each record starts and ends in the text
    is_list: bool
    encoding: str

    def describe_row(self, row: int) -> str:
        if self.is_list:
            return f"record {self.rows[row] + 1}"
        text = read_text(self.path, self.encoding)[0]
        return f"line {_line(text, self.spans[self.rows[row], 0])}"

    def apply_edits(self, edits: Edits) -> bytes:
        text, codec = read_text(self.path, self.encoding)
        name, is_ascii = [*self.names, edits.column_name][edits.column], text.isascii()
        are_lists = name in self.names and is_list(self.columns[edits.column].type)

        def label_span(row: int) -> tuple[int, int] | None:
            return _members(text, int(self.spans[row, 0])).get(name)

        stored_forms = edits.stored_forms(lambda row: text[slice(*label_span(row) or ())])
        are_quoted = all('"' in spelling for spelling in stored_forms.values())
        changes = list(self._removals(text, edits.dropped))
        for row, label in edits.labels.items():
            if label not in stored_forms:
                is_bare = not are_quoted and (
                    is_canonical_number(label) or label in ("True", "False")
                )
                value = label.lower() if is_bare else json.dumps(label, ensure_ascii=is_ascii)
                stored_forms[label] = f"[{value}]" if are_lists else value
            if span := label_span(row):
                changes.append((*span, stored_forms[label]))
            else:
                start, end = self.spans[row].tolist()
                end = start + len(text[start : end - 1].rstrip())
                comma = ", " if end > start + 1 else ""
                changes.append((end, end, f"{comma}{json.dumps(name)}: {stored_forms[label]}"))
        return encoded_like(spliced(text, changes), self.path, codec)

    def _removals(self, text: str, dropped: set[int]) -> Iterator[tuple[int, int, str]]:
        """A record goes with its line end, or with one of the commas beside it."""
        last_kept = next((row for row in reversed(range(len(self))) if row not in dropped), -1)
        for row in dropped:
            start, end = self.spans[row].tolist()
            if not self.is_list:
                end = _after(_REST_OF_LINE, text, end)
            elif row < last_kept:
                end = self.spans[row + 1, 0]
            elif row:
                start = self.spans[row - 1, 1]
            yield start, end, ""


def read(options: ReadOptions) -> Table:
    path = options.path
    text, codec = read_text(path, options.encoding)
    limits.check_memory("The table", 8 * len(text))
    records, spans, in_list = _records(text, path)
    notices = encoding_notices(path, codec, options.encoding)
    if label_studio.is_export(records):
        tasks, label, votes = label_studio.flattened(records, options)
        names, columns = _columns(tasks, path)
        return Table(path, names, columns, np.arange(len(tasks)), notices, label, votes=votes)
    names, columns = _columns(records, path)
    return JsonTable(
        path,
        [name.strip() for name in names],
        columns,
        np.arange(len(records)),
        notices,
        encoding=codec,
        names=names,
        spans=np.reshape(spans, (-1, 2)),
        is_list=in_list,
    )


def _records(text: str, path: Path) -> tuple[list[Record], list[int], bool]:
    """The objects, where each starts and ends, and whether they are in a list."""
    position = _after(_SPACE, text, 0)
    in_list = text.startswith("[", position)
    if in_list:
        position = _after(_SPACE, text, position + 1)
    end = len(text.rstrip()) - (in_list and text.rstrip().endswith("]"))
    records: list[Record] = []
    spans: list[int] = []
    keys: list[str] = []
    while position < end:
        try:
            record, after = _decode(text, position)
        except (ValueError, RecursionError) as error:
            raise _no_record(text, position, path) from error
        if not isinstance(record, dict):
            raise _no_record(text, position, path)
        if list(record) != keys:
            keys = list(record)
        records.append(dict(zip(keys, record.values(), strict=True)))  # so that they share the keys
        spans += position, after
        position = _after(_GAP, text, after)
        if len(records) > limits.SAMPLES:
            limits.check_limit("samples", len(records), limits.SAMPLES, "There may be more.")
    if not records:
        raise InputError(f"{path} is empty.")
    if in_list and not text.startswith("]", position):
        raise InputError(f"{path} opens a list and does not close it. Is the file whole?")
    if len(records) == 1 and all(isinstance(x, list | dict) for x in records[0].values()):
        raise InputError(
            f"{path} holds one object, and no list of records. Save it with an object for each "
            'sample, as pandas does with orient="records".'
        )
    return records, spans, in_list


def _no_record(text: str, position: int, path: Path) -> InputError:
    return InputError(
        f"Line {_line(text, position)} of {path} starts no whole JSON object. Each sample needs "
        'one, such as {"text": "Hello", "label": "greeting"}.'
    )


def _columns(records: list[Record], path: Path) -> tuple[list[str], list[pa.ChunkedArray]]:
    names = list(dict.fromkeys(chain.from_iterable(records)))
    limits.check_data_size(len(records), len(names))
    rows = [tuple(map(record.get, names)) for record in records]
    try:
        return names, [_numeric(make_column(cells)) for cells in zip(*rows, strict=True)]
    except UnicodeError as error:
        raise InputError(f"{path} holds half of a \\u pair, which is no character.") from error


def _numeric(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lists of several numbers as vectors. A list of one is more likely a label."""
    if is_list(column.type) and (pc.mean(pc.list_value_length(column)).as_py() or 0) >= 1.5:
        with suppress(pa.ArrowException):
            return column.cast(pa.list_(pa.float64()))
    return column


def _members(text: str, start: int) -> dict[str, tuple[int, int]]:
    """For the object that starts there, where the value of each key starts and ends."""
    spans, position = {}, _after(_SPACE, text, start + 1)
    while text[position] != "}":
        name, position = _decode(text, position)
        position = _after(_GAP, text, position)
        spans[name] = position, _decode(text, position)[1]
        position = _after(_GAP, text, spans[name][1])
    return spans


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def _line(text: str, position: int) -> int:
    return max(text.count(end, 0, position) for end in "\r\n") + 1
