"""CSV and its kin. Arrow reads the cells, and a fix edits the text in place."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.common.escaping import escape_cell
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.formats.arrow import TEXT, normalise_text
from sgr_cli.datasets.formats.csv_dialect import Dialect, detect_dialect
from sgr_cli.datasets.formats.table import EditableTable, Edits, ReadOptions, Table
from sgr_cli.datasets.formats.text_files import (
    encoded_like,
    encoding_notices,
    iter_lines,
    read_text,
)
from sgr_cli.datasets.formats.untidy import TOP_ROWS, filled_rows, first_row, keep_samples

_END = "\0"  # a row that is added at the end. If it is missing, a quote was left open
_BLOCK_BYTES = 2**22  # Arrow refuses a longer row
_BLOCK_CELLS = 20_000
_GUARDED = r"'([=+\-@])"  # see escape_cell


class _Row(NamedTuple):
    number: int
    cells: list[str]
    first_line: int
    next_line: int


@dataclass(eq=False, kw_only=True)
class DelimitedTable(EditableTable):
    can_add_column = True
    encoding: str
    dialect: Dialect
    header_row: int | None

    def describe_row(self, row: int) -> str:
        return f"line {self._first_lines[self.rows[row]] + 1}"

    @cached_property
    def _first_lines(self) -> np.ndarray:
        """The line at which each of the file's rows starts, and then the number of lines."""
        reader = self.dialect.reader(iter_lines(read_text(self.path, self.encoding)[0]))
        return np.array([0, *(reader.line_num for _ in reader)])

    def apply_edits(self, edits: Edits) -> bytes:
        text, codec = read_text(self.path, self.encoding)
        pieces, starts = list(iter_lines(text)), self._first_lines

        def written(row: int) -> str:
            return "".join(pieces[starts[row] : starts[row + 1]])

        def replace(row: int, new: str) -> None:
            start, end = starts[row], starts[row + 1]
            pieces[start:end] = [new] + [""] * (end - start - 1)

        stored_forms = edits.stored_forms(
            lambda row: self.dialect.value(written(row), edits.column)
        )
        labels = edits.labels
        if edits.column == len(self.header):
            labels = dict.fromkeys(self.rows.tolist(), "") | labels
            labels |= {} if self.header_row is None else {self.header_row: edits.column_name}
        for row, label in labels.items():
            value = stored_forms.get(label) or escape_cell(label)
            if not self.dialect.can_hold(value):
                raise InputError(f"{self.path} cannot hold the class {label!r}. Rename it.")
            replace(row, self.dialect.with_value(written(row), edits.column, value))
        for row in edits.dropped:
            replace(row, "")
        return encoded_like("".join(pieces), self.path, codec)


def read(options: ReadOptions) -> Table:
    path = options.path
    text, codec = read_text(path, options.encoding)
    text = text.replace(_END, "\ufffd")
    dialect = detect_dialect(text, options)
    top = list(islice((row for row in _rows(text, dialect) if any(row.cells)), TOP_ROWS))
    first, *below = top[first_row(options, [row.cells for row in top]) :]
    header = first.cells
    if not options.has_header:
        header = [""] * Counter(len(row.cells) for row in [first, *below]).most_common(1)[0][0]
    has_row_names = options.has_header and _has_row_names(header, below)
    if has_row_names:
        header = ["", *header]
    header[0] = header[0].removeprefix("# ")  # as NumPy writes a header

    start = first.number + options.has_header
    skipped = first.next_line if options.has_header else first.first_line
    offset = sum(map(len, islice(iter_lines(text), skipped)))
    n_lines = text.count("\n")
    if '"' not in text:  # so each line is a row. A spreadsheet may add a million empty ones
        limits.check_limit(f"lines in {path}", n_lines, 3 * limits.SAMPLES, "Use a subset.")
    limits.check_memory("The table", 2 * len(text) + 24 * len(header) * n_lines)
    text = text[offset:]
    columns = _columns(text, dialect, len(header), options, skipped)
    if re.search(_GUARDED, text):
        columns = [pc.replace_substring_regex(x, f"^{_GUARDED}", r"\1") for x in columns]
    table = DelimitedTable(
        path,
        header,
        columns,
        start + np.arange(len(columns[0])),
        encoding_notices(path, codec, options.encoding),
        index=0 if has_row_names else None,
        delimiter=dialect.delimiter,
        encoding=codec,
        dialect=dialect,
        header_row=first.number if options.has_header else None,
    )
    if has_row_names:
        table.notices.append(f"The header of {path} is one short, so column 1 names the rows.")
    keep_samples(table, options, filled_rows(columns))
    if '"' in text:
        _refuse_swallowed_rows(table, options)
    return table


def _rows(text: str, dialect: Dialect) -> Iterator[_Row]:
    reader, line = dialect.reader(iter_lines(text)), 0
    for number, cells in enumerate(reader):
        yield _Row(number, [cell.strip() for cell in cells], line, reader.line_num)
        line = reader.line_num


def _has_row_names(header: list[str], below: list[_Row]) -> bool:
    """R writes a name in front of each row, and none above those names."""
    if len(below) < 2 or any(len(row.cells) != len(header) + 1 for row in below):
        return False
    names = {row.cells[0] for row in below}
    are_names = len(names) == len(below) and not any(re.fullmatch(r"-?\d*\.\d+", x) for x in names)
    return are_names and all(header) and 2 * sum(bool(x.cells[-1]) for x in below) > len(below)


def _columns(
    body: str, dialect: Dialect, width: int, options: ReadOptions, lines_above: int
) -> list[pa.ChunkedArray]:
    """Arrow is quick, but needs rows of one length and quotes that follow the delimiter at once."""
    body += "" if body.endswith(("\n", "\r")) or not body else "\n"
    if not dialect.needs_evening(body):
        with suppress(pa.ArrowInvalid):
            return _parsed(body, dialect, width)
    flat = chain.from_iterable(_even_rows(body, dialect, width, options, lines_above))
    blocks = iter(lambda: list(islice(flat, _BLOCK_CELLS)), [])
    cells = normalise_text(pa.chunked_array((pa.array(block, TEXT) for block in blocks), TEXT))
    return [cells.take(np.arange(first, len(cells), width)) for first in range(width)]


def _parsed(body: str, dialect: Dialect, width: int) -> list[pa.ChunkedArray]:
    content = body.encode() + (dialect.delimiter * (width - 1) + _END).encode()
    names = list(map(str, range(width)))
    cells = pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(
            column_names=names,
            block_size=_BLOCK_BYTES,
            use_threads=False,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char='"' if dialect.quotes else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
    ).columns
    del content
    if cells[-1][-1].as_py() != _END:
        raise pa.ArrowInvalid("A quote is not closed.")
    return [normalise_text(cells.pop(0)[:-1]) for _ in range(width)]


def _even_rows(
    body: str, dialect: Dialect, width: int, options: ReadOptions, lines_above: int
) -> Iterable[list[str]]:
    reader, line = dialect.reader(chain(iter_lines(body), [_END])), lines_above + 1
    for cells in reader:
        if cells and _END in cells[-1]:
            if cells == [_END]:
                return
            raise _open_quote(f"line {line}", options)
        if len(cells) > width and "".join(cells[width:]).strip():
            above = f"under {width} headers" if options.has_header else f"where most have {width}"
            raise InputError(
                f"Line {line} of {options.path} has {len(cells)} cells {above}. "
                f"Quote any cell that holds a {dialect.delimiter!r}."
            )
        yield cells if len(cells) == width else (cells + [""] * width)[:width]
        line = lines_above + reader.line_num + 1


def _refuse_swallowed_rows(table: DelimitedTable, options: ReadOptions) -> None:
    """Two stray quotes make one cell of the rows between them. Prose may span lines as well, so
    each line must have a row's width and, where it could by chance, a label that others have."""
    spanning = [pc.match_substring(column, "\n") for column in table.columns]
    rows = np.flatnonzero(np.any(spanning, axis=0)).tolist()
    width, delimiter = len(table.header), table.dialect.delimiter
    label = next(
        (i for i, x in enumerate(table.header) if options.expected == {column_key(x)}), None
    )
    if not rows or (label is None and width < 4):
        return
    known = set() if label is None else set(table.columns[label].unique().to_pylist())
    taken = [column.take(rows) for column in table.columns]
    joined = pc.binary_join_element_wise(*taken, pa.scalar(delimiter, TEXT))
    for row, text in zip(rows, joined.to_pylist(), strict=True):
        whole = [x for line in text.split("\n") if len(x := line.split(delimiter)) == width]
        if label is not None:
            whole = [cells for cells in whole if cells[label].strip() in known]
        if len(whole) > max(1, text.count("\n") // 2):
            raise _open_quote(table.describe_row(row), options)


def _open_quote(place: str, options: ReadOptions) -> InputError:
    return InputError(
        f"{place.capitalize()} of {options.path} opens a quote and does not close it."
    )
