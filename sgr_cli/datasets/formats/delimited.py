"""Read CSV, TSV and other delimited text, and edit such a file in place."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.common.escaping import escape_cell
from sgr_cli.datasets.formats.arrow import TEXT, normalise_text
from sgr_cli.datasets.formats.csv_dialect import Dialect, detect_dialect
from sgr_cli.datasets.formats.table import EditableTable, Edits, ReadOptions, Table
from sgr_cli.datasets.formats.text_files import encode_like, encoding_notices, iter_lines, read_text
from sgr_cli.datasets.formats.untidy import TOP_ROWS, find_first_row, non_empty_rows, tidy_table

_SENTINEL = "\0"  # appended as a last row. If a parser does not find it there, a quote is open
_BLOCK_BYTES = 2**22  # Arrow refuses a longer row
_BLOCK_CELLS = 20_000  # held as Python strings at a time
_ESCAPED_FORMULA = r"'([=+\-@])"  # as `escape_cell` writes it


class _Row(NamedTuple):
    """A parsed row. It may span several lines, and both rows and lines count from 0."""

    number: int
    cells: list[str]
    first_line: int
    next_line: int


@dataclass(eq=False, kw_only=True)
class DelimitedTable(EditableTable):
    """A table that was read from delimited text."""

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
        """Replace cells and remove rows in the file's text, and leave every other byte as it is."""
        text, codec = read_text(self.path, self.encoding)
        lines, starts = list(iter_lines(text)), self._first_lines

        def get_row(row: int) -> str:
            return "".join(lines[starts[row] : starts[row + 1]])

        def set_row(row: int, new: str) -> None:
            start, end = starts[row], starts[row + 1]
            lines[start:end] = [new] + [""] * (end - start - 1)  # later lines keep their numbers

        stored = edits.stored_forms(lambda row: self.dialect.get_cell(get_row(row), edits.column))
        labels = edits.labels
        if edits.column == len(self.header):  # a new column needs a cell in every row
            labels = dict.fromkeys(self.rows.tolist(), "") | labels
            if self.header_row is not None:
                labels[self.header_row] = edits.column_name
        for row, label in labels.items():
            value = stored.get(label) or escape_cell(label)
            if not self.dialect.can_hold(value):
                raise InputError(
                    f"{self.path} does not quote its cells, so it cannot hold the class {label!r}. "
                    "Rename the class."
                )
            set_row(row, self.dialect.replace_cell(get_row(row), edits.column, value))
        for row in edits.dropped:
            set_row(row, "")
        return encode_like("".join(lines), self.path, codec)


def read_delimited(options: ReadOptions) -> Table:
    """Read a text file: detect its dialect, find its header, and parse the rows below that."""
    path = options.path
    text, codec = read_text(path, options.encoding)
    text = text.replace(_SENTINEL, "\ufffd")
    dialect = detect_dialect(text, options)
    top = list(islice(_iter_non_empty_rows(text, dialect), TOP_ROWS))
    first, *below = top[find_first_row([row.cells for row in top], options) :]

    has_row_names = options.has_header and _has_row_names(first.cells, below)
    if options.has_header:
        header = ["", *first.cells] if has_row_names else first.cells
        header[0] = header[0].removeprefix("# ")  # as NumPy writes a header
        header_row, body_row, body_line = first.number, first.number + 1, first.next_line
    else:
        header = [""] * Counter(len(row.cells) for row in [first, *below]).most_common(1)[0][0]
        header_row, body_row, body_line = None, first.number, first.first_line

    _check_size(text, len(header), path)
    text = text[sum(map(len, islice(iter_lines(text), body_line))) :]
    columns = _parse_body(text, dialect, len(header), body_line, options)
    table = DelimitedTable(
        path,
        header,
        columns,
        rows=body_row + np.arange(len(columns[0])),
        notices=encoding_notices(path, codec, options.encoding),
        index=0 if has_row_names else None,
        delimiter=dialect.delimiter,
        encoding=codec,
        dialect=dialect,
        header_row=header_row,
    )
    if has_row_names:
        table.notices.append(
            f"The header of {path} is one cell shorter than its rows, so column 1 names the rows."
        )
    tidy_table(table, non_empty_rows(columns), options)
    if '"' in text:
        _check_no_swallowed_rows(table, options)
    return table


def _iter_non_empty_rows(text: str, dialect: Dialect) -> Iterator[_Row]:
    reader, line = dialect.reader(iter_lines(text)), 0
    for number, cells in enumerate(reader):
        if any(cells := [cell.strip() for cell in cells]):
            yield _Row(number, cells, line, reader.line_num)
        line = reader.line_num


def _has_row_names(header: list[str], below: list[_Row]) -> bool:
    """Return whether each row starts with a name that has no header, as R writes a table."""
    if len(below) < 2 or not all(header) or any(len(row.cells) != len(header) + 1 for row in below):
        return False
    names = {row.cells[0] for row in below}
    if len(names) < len(below) or any(re.fullmatch(r"-?\d*\.\d+", name) for name in names):
        return False
    # Otherwise the extra cell comes from a delimiter at the end of each line.
    return sum(bool(row.cells[-1]) for row in below) > len(below) / 2


def _check_size(text: str, width: int, path: Path) -> None:
    n_lines = text.count("\n")
    if '"' not in text:  # so each line is a row. A spreadsheet may add a million empty ones
        limits.check_limit(f"lines in {path}", n_lines, 3 * limits.SAMPLES, "Use a subset.")
    limits.check_memory("The table", 2 * len(text) + 24 * width * n_lines)


def _parse_body(
    body: str, dialect: Dialect, width: int, lines_above: int, options: ReadOptions
) -> list[pa.ChunkedArray]:
    """Parse the rows into text columns: with Arrow if it can, and else with the csv module."""
    if body and not body.endswith(("\n", "\r")):
        body += "\n"
    columns = None if dialect.has_padding(body) else _parse_with_arrow(body, dialect, width)
    if columns is None:
        flat = chain.from_iterable(_iter_padded_rows(body, dialect, width, lines_above, options))
        blocks = iter(lambda: list(islice(flat, _BLOCK_CELLS)), [])
        cells = normalise_text(pa.chunked_array((pa.array(block, TEXT) for block in blocks), TEXT))
        columns = [cells.take(np.arange(first, len(cells), width)) for first in range(width)]
        del cells
    if re.search(_ESCAPED_FORMULA, body):
        pattern = f"^{_ESCAPED_FORMULA}"
        columns = [pc.replace_substring_regex(column, pattern, r"\1") for column in columns]
    return columns


def _parse_with_arrow(body: str, dialect: Dialect, width: int) -> list[pa.ChunkedArray] | None:
    """Return the columns, or None if the rows differ in length or a quote is left open."""
    content = body.encode() + (dialect.delimiter * (width - 1) + _SENTINEL).encode()
    names = list(map(str, range(width)))
    try:
        columns = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char='"' if dialect.quoting else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None
    if columns[-1][-1].as_py() != _SENTINEL:
        return None
    del content  # The input, and then each raw column, is freed early to keep the peak memory low.
    return [normalise_text(columns.pop(0)[:-1]) for _ in range(width)]


def _iter_padded_rows(
    body: str, dialect: Dialect, width: int, lines_above: int, options: ReadOptions
) -> Iterator[list[str]]:
    """Yield each row with exactly `width` cells, and refuse one that has content beyond them."""
    reader, line = dialect.reader(chain(iter_lines(body), [_SENTINEL])), lines_above + 1
    for cells in reader:
        if cells and _SENTINEL in cells[-1]:
            if cells == [_SENTINEL]:
                return
            raise _open_quote_error(f"line {line}", options.path)
        if len(cells) > width and "".join(cells[width:]).strip():
            norm = f"under {width} headers" if options.has_header else f"where most have {width}"
            raise InputError(
                f"Line {line} of {options.path} has {len(cells)} cells {norm}. "
                f"Quote any cell that holds a {dialect.delimiter!r}."
            )
        yield cells if len(cells) == width else (cells + [""] * width)[:width]
        line = lines_above + reader.line_num + 1


def _check_no_swallowed_rows(table: DelimitedTable, options: ReadOptions) -> None:
    """Refuse a table in which two unmatched quotes have made one cell of the rows between them.

    Prose may span lines too. So most of the lines must look like rows: they have as many cells as
    the header, and a label that other rows have.
    """
    is_multiline = [pc.match_substring(column, "\n") for column in table.columns]
    rows = np.flatnonzero(np.any(is_multiline, axis=0)).tolist()
    width, delimiter = len(table.header), table.dialect.delimiter
    label = next((i for i, name in enumerate(table.header) if options.is_label(name)), None)
    if not rows or (label is None and width < 4):  # prose has so few commas by chance
        return
    classes = set() if label is None else set(table.columns[label].unique().to_pylist())

    def looks_like_row(line: str) -> bool:
        cells = line.split(delimiter)
        return len(cells) == width and (label is None or cells[label].strip() in classes)

    columns = [column.take(rows) for column in table.columns]
    joined = pc.binary_join_element_wise(*columns, pa.scalar(delimiter, TEXT))
    for row, text in zip(rows, joined.to_pylist(), strict=True):
        if sum(map(looks_like_row, text.split("\n"))) > max(1, text.count("\n") // 2):
            raise _open_quote_error(table.describe_row(row), table.path)


def _open_quote_error(location: str, path: Path) -> InputError:
    return InputError(f"{location.capitalize()} of {path} opens a quote and does not close it.")
