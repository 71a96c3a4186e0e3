"""The header and the cells of a table, from CSV, Excel, Parquet or JSON Lines."""

import csv
import io
import json
import logging
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import webencodings

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing, suggest
from sgr_cli.common.files import parsing
from sgr_cli.datasets.dataset import JSON_LINES, PARQUET, WORKBOOK

_TOP_ROWS = 30  # in which the header is looked for
_BLOCK_CELLS = 20_000  # few enough for the processor's cache
_DELIMITERS = "\t;|,"
_NO_DELIMITER = "\x1f"  # for a table of one column
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
log = logging.getLogger(__name__)
csv.field_size_limit(limits.TABLE_BYTES)  # a cell may hold a whole document


@dataclass(frozen=True)
class Table:
    """The filled rows under a header. Text is trimmed, and an empty cell is ""."""

    path: Path
    header: list[str]
    columns: list[pa.Array]  # of text, but in their own type where Parquet gives one
    rows: np.ndarray  # where each is among the file's rows, counted from 0
    delimiter: str | None = None
    quotes: bool = True  # whether a quote opens a cell that may hold delimiters
    sheet: str | None = None

    def find(self, name: str | None) -> int | None:
        keys = [key(name) for name in self.header]
        return keys.index(key(name)) if name and key(name) in keys else None

    def require(self, name: str, mend: str | None = None) -> int:
        position = self.find(name)
        if position is None:
            raise InputError(
                f"{self.path} has no column {name!r}. Its header has: "
                f"{listing(self.header, 15)}. {mend or ''}".strip()
            )
        return position

    def text(self, position: int) -> pa.Array:
        column = self.columns[position]
        if pa.types.is_nested(column.type) or "binary" in str(column.type):
            raise InputError(
                f"The column {self.header[position]!r} of {self.path} holds lists, objects or "
                "bytes. Give each value a column of its own, or leave it out with --drop."
            )
        if pa.types.is_boolean(column.type):
            column = pc.if_else(column, "True", "False")
        return column.cast(pa.large_string()).fill_null("")

    def strings(self, position: int) -> list[str]:
        return [unicodedata.normalize("NFC", cell) for cell in self.text(position).to_pylist()]

    def place(self, row: int) -> str:
        """Where a person finds the row."""
        number = int(self.rows[row])
        if self.delimiter:
            found = records(read_text(self.path), self.delimiter, self.quotes)
            return f"line {next(islice(found, number, None)).line}"
        return f"{'line' if self.path.suffix.lower() in JSON_LINES else 'row'} {number + 1}"


@dataclass(frozen=True)
class Record:
    """A row of a CSV file, and its stretch of the text."""

    cells: list[str]
    line: int
    start: int
    end: int


def key(name: str) -> str:
    """Columns are known by name, whatever its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def read_cells(path: Path, expected: Collection[str], sheet: str | None = None) -> Table:
    """`expected` are names that the header is likely to have, by which it is told from a title."""
    size = path.stat().st_size
    limits.check_limit(f"bytes in {path}", size, limits.TABLE_BYTES, "Use a subset, or .npz.")
    keys, ending = set(map(key, expected)), path.suffix.lower()
    if ending in WORKBOOK + PARQUET:
        with parsing(path):
            table = _read_parquet(path) if ending in PARQUET else _read_workbook(path, keys, sheet)
    else:
        table = _read_json_lines(path) if ending in JSON_LINES else _read_delimited(path, keys)
    if not len(table.rows):
        raise InputError(f"{path} has a header and no rows.")
    limits.check_limit("samples", len(table.rows), limits.SAMPLES, "Use a subset.")
    return table


def cells_of(frame: pd.DataFrame) -> Table:
    """A DataFrame's cells, as if it had been saved without its index."""
    path, header = Path("the DataFrame"), [str(name).strip() for name in frame.columns]
    _check_header(path, header, has_names=True)
    columns = [
        pa.array(x.to_numpy(float, na_value=np.nan)) if x.dtype.kind in "iuf" else _from_objects(x)
        for _, x in frame.items()
    ]
    return Table(path, header, columns, np.arange(len(frame)))


def read_text(path: Path) -> str:
    try:
        return webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} of {path} is not in the UTF-8 encoding. Save the file as CSV UTF-8."
        ) from error


def encoded_like(text: str, original: bytes) -> bytes:
    """In the encoding of a file that starts with `original`, and with its byte order mark."""
    encoding = webencodings.decode(original[:4], "utf-8")[1].name
    mark = "\ufeff".encode(encoding)
    return mark * original.startswith(mark) + text.encode(encoding, errors="replace")


def lines(text: str) -> Iterator[str]:
    """With their ends. Unlike str.splitlines, it breaks at CR and LF alone."""
    return (found[0] for found in _LINE.finditer(text))


def records(text: str, delimiter: str, quotes: bool = True) -> Iterator[Record]:
    """Each row, with the place where it stands in the text."""
    start = end = 0

    def counted_lines() -> Iterator[str]:
        nonlocal end
        for line in lines(text):
            end += len(line)
            yield line

    line = 1
    reader = csv.reader(counted_lines(), **_dialect(delimiter, quotes))
    for cells in reader:
        yield Record([cell.strip() for cell in cells], line, start, end)
        line, start = reader.line_num + 1, end


def _dialect(delimiter: str, quotes: bool) -> dict[str, Any]:
    quoting = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": True}


def _read_delimited(path: Path, expected: set[str]) -> Table:
    text = read_text(path).replace("\0", "\ufffd")  # NumPy would drop it from a label's end
    delimiter = _delimiter(text, expected)
    quotes = delimiter != "\t" or not _has_plain_quotes(text)
    filled = (pair for pair in enumerate(records(text, delimiter, quotes)) if any(pair[1].cells))
    top = list(islice(filled, _TOP_ROWS))
    number, first = top[_header_position(path, [x.cells for _, x in top], expected)]
    _check_header(path, header := first.cells)
    body = text[first.end :]
    limits.check_memory("The table", 2 * len(body) + 24 * len(header) * body.count("\n"))
    # One more row at the end, which is swallowed if a quote is still open.
    file = io.TextIOWrapper(io.BytesIO(f"{body}\n\0".encode()), "utf-8")
    rows = csv.reader(file, **_dialect(delimiter, quotes))
    blocks, width, count = [], len(header), 0
    while block := list(islice(rows, max(_BLOCK_CELLS // width, 100))):
        if (end := block[-1]) and "\0" in end[-1] and block.pop() != ["\0"]:
            line = max(record.line for record in records(text, delimiter))
            raise InputError(_open_quote(f"line {line}", path))
        if any("".join(row[width:]).strip() for row in block if len(row) > width):
            below = islice(records(text, delimiter, quotes), number, None)
            long = next(record for record in below if any(record.cells[width:]))
            raise InputError(
                f"Line {long.line} of {path} has {len(long.cells)} cells under {width} headers. "
                f"Quote any cell that holds a {delimiter!r}."
            )
        count += sum(map(any, block))
        limits.check_limit("samples", count, limits.SAMPLES, "There may be more. Use a subset.")
        even = (row if len(row) == width else (row + [""] * width)[:width] for row in block)
        by_column = list(chain.from_iterable(zip(*even, strict=True)))
        cells = pc.utf8_trim_whitespace(pa.array(by_column, pa.large_string()))
        blocks.append([cells.slice(i * len(block), len(block)) for i in range(width)])
    columns = [pa.concat_arrays(parts) for parts in zip(*blocks, strict=True)]
    table = _without_empty_rows(
        path, header, columns, number + 1, delimiter=delimiter, quotes=quotes
    )
    if '"' in body:
        _refuse_swallowed_rows(table, delimiter, expected)
    return table


def _has_plain_quotes(text: str) -> bool:
    """Corpora are often joined by tabs with no quoting: each line is a row, and a text may start
    with a quote that does not end it."""
    has_stray = '"' in text and re.search(r'(?:^|[\t\r\n])"(?![^\t\r\n]*" *(?:[\t\r\n]|$))', text)
    return bool(has_stray) and len({x.count("\t") for x in lines(text) if x.strip()}) == 1


def _delimiter(text: str, expected: set[str]) -> str:
    """The one that sets an expected name apart, or else splits most lines into as many cells."""
    top = list(islice(filter(str.strip, lines(text)), _TOP_ROWS))

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [x.cells for line in top for x in records(line, delimiter) if len(x.cells) > 1]
        named = {cell for cell in set(chain(*rows)) if key(cell) in expected}
        headers = [len(cells) for cells in rows if not named.isdisjoint(cells)]
        return max(headers, default=0), max(Counter(map(len, rows)).values(), default=0)

    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS}
    best = max(merits, key=merits.__getitem__)
    if top and not merits[best][0] and set(top[0]).isdisjoint(_DELIMITERS):
        is_title = key(top[0]).strip('"') not in expected and 2 * merits[best][1] >= len(top)
        return best if is_title else _NO_DELIMITER
    return best


def _refuse_swallowed_rows(table: Table, delimiter: str, expected: set[str]) -> None:
    """Two stray quotes make one cell of the rows between them. Prose may span lines as well, so
    each line must have a row's width and, where it could by chance, a label that others have."""
    spanning = [pc.match_substring(column, "\n") for column in table.columns]
    rows = np.flatnonzero(np.any(spanning, axis=0)).tolist()
    width = len(table.header)
    label = table.find(next(iter(expected))) if len(expected) == 1 else None
    if not len(rows) or (label is None and width < 4):
        return
    known = set() if label is None else set(table.columns[label].unique().to_pylist())
    mark = pa.scalar(delimiter, pa.large_string())
    joined = pc.binary_join_element_wise(*(column.take(rows) for column in table.columns), mark)
    for row, text in zip(rows, joined.to_pylist(), strict=True):
        whole = [x for line in text.split("\n") if len(x := line.split(delimiter)) == width]
        if label is not None:
            whole = [cells for cells in whole if cells[label].strip() in known]
        if len(whole) > max(1, text.count("\n") // 2):
            raise InputError(_open_quote(table.place(row), table.path))


def _open_quote(place: str, path: Path) -> str:
    return f"{place.capitalize()} of {path} opens a quote and does not close it."


def _read_workbook(path: Path, expected: set[str], sheet: str | None) -> Table:
    """The named sheet, or else the first that has an expected column."""
    _check_workbook_size(path)
    with pd.ExcelFile(path, engine="calamine") as book:
        names = list(map(str, book.sheet_names))
        if sheet and sheet not in names:
            raise InputError(f"{path} has no sheet {sheet!r}. {suggest(sheet, names)}")

        def read(name: str, rows: int | None = None) -> pd.DataFrame:
            return pd.read_excel(book, name, header=None, dtype=object, na_filter=False, nrows=rows)

        if not sheet and len(names) > 1:
            tops = {name: read(name, _TOP_ROWS).to_numpy(str).ravel() for name in names}
            filled = [name for name, cells in tops.items() if len(cells)] or names
            fitting = [name for name in filled if expected & set(map(key, tops[name]))]
            sheet = (fitting or filled)[0]
            if len(fitting or filled) > 1:
                log.warning(
                    "Reading the sheet %r of %s. For another, use --set data.variable=SHEET.",
                    *(sheet, path),
                )
        sheet = sheet or names[0]
        columns = [_trimmed(column) for _, column in read(sheet).items()]
    numbers = np.flatnonzero(_filled(columns))[:_TOP_ROWS]
    top = [list(row) for row in zip(*(x.take(numbers).to_pylist() for x in columns), strict=True)]
    position = _header_position(path, top, expected)
    _check_header(path, top[position])
    start = numbers[position] + 1
    return _without_empty_rows(
        path, top[position], [x[start:] for x in columns], start, sheet=sheet
    )


def _check_workbook_size(path: Path) -> None:
    """A sheet is held as a full rectangle, so one far-off cell can ask for terabytes."""
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
        size = sum(part.file_size for part in parts)
        limits.check_limit(f"bytes in {path}, unpacked", size, limits.TABLE_BYTES, "Save as CSV.")
        for part in parts:
            if found := _FILLED_CELL.findall(archive.read(part)):
                letters = max({letters for letters, _ in found}, key=lambda x: (len(x), x))
                width = sum((code - 64) * 26**place for place, code in enumerate(letters[::-1]))
                height = int(found[-1][1])
                mend = f"A sheet reaches to {letters.decode()}{height}. Delete any stray cells."
                limits.check_limit(f"cells in {path}", width * height, limits.SHEET_CELLS, mend)


def _read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    about = parquet.read_metadata(path)
    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    limits.check_data_size(about.num_rows, about.num_columns)
    values = sum(x.column(i).num_values for x in groups for i in range(about.num_columns))
    limits.check_limit(f"values in {path}", values, limits.VALUES, "Use a subset.")

    def check_bytes(count: float) -> None:
        limits.check_limit(f"bytes in {path}, unpacked", count, limits.PARQUET_BYTES, "Use less.")
        limits.check_memory(str(path), 2 * count)

    check_bytes(sum(group.total_byte_size for group in groups))
    # Repeated text is stored once. It is read that way, and measured before it is spelt out.
    with parquet.ParquetFile(path, read_dictionary=[x.path for x in about.schema]) as file:
        table = file.read()
    chunks = [x for column in table.columns for x in column.chunks if _is_coded_text(x)]
    sizes = (pc.sum(pc.binary_length(x.dictionary).take(x.indices)).as_py() for x in chunks)
    check_bytes(sum(size or 0 for size in sizes))
    header = [re.sub(r"^__index_level_\d+__$", "", name.strip()) for name in table.column_names]
    _check_header(path, header, has_names=True)
    order = sorted(range(len(header)), key=lambda i: bool(header[i]))  # an index comes first
    columns = [_from_parquet(table.column(i)) for i in order]
    return Table(path, [header[i] for i in order], columns, np.arange(len(table)))


def _is_coded_text(column: pa.Array) -> bool:
    return pa.types.is_dictionary(column.type) and "string" in str(column.type.value_type)


def _from_parquet(column: pa.ChunkedArray) -> pa.Array:
    if "string" in str(column.type) and not pa.types.is_nested(column.type):
        return _trimmed(column)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_duration(column.type):
        column = column.cast(pa.int64())
    return column.combine_chunks()


def _read_json_lines(path: Path) -> Table:
    """Numbers are kept as written, as in a CSV. pandas would round long ids, and name no line."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    filled = {row: line for row, line in enumerate(lines(read_text(path))) if line.strip()}
    if not filled:
        raise InputError(f"{path} is empty.")
    limits.check_limit("samples", len(filled), limits.SAMPLES, "Use a subset.")
    objects, names = [], set()
    for row, line in filled.items():
        try:
            objects.append(decoder.decode(line))
            names.update(objects[-1].keys())
        except (ValueError, AttributeError, RecursionError) as error:
            raise InputError(
                f"Line {row + 1} of {path} is no JSON object. Each line needs one, such as "
                '{"text": "Hello", "label": "greeting"}.'
            ) from error
    limits.check_data_size(len(objects), len(names))
    grid = pd.DataFrame(objects, dtype=object)
    header = [name.strip() for name in grid]
    _check_header(path, header, has_names=True)
    try:
        columns = [_from_objects(column) for _, column in grid.items()]
    except UnicodeError as error:
        raise InputError(f"{path} holds half of a \\u pair, which is no character.") from error
    return Table(path, header, columns, np.array(list(filled)))


def _from_objects(column: pd.Series) -> pa.Array:
    if column.dtype == object and {list, dict, np.ndarray} & set(map(type, column)):
        return pa.nulls(len(column), pa.list_(pa.null()))  # refused, if it is ever used
    return _trimmed(column)


def _trimmed(column: pd.Series | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pd.Series):
        column = pa.table({"cells": column.astype("string[pyarrow]")})["cells"]
    return pc.utf8_trim_whitespace(column.cast(pa.large_string()).fill_null("").combine_chunks())


def _filled(columns: Sequence[pa.Array]) -> np.ndarray:
    return np.any([np.asarray(pc.binary_length(column)) > 0 for column in columns], axis=0)


def _without_empty_rows(
    path: Path, header: list[str], columns: list[pa.Array], start: int, **form: Any
) -> Table:
    rows = np.flatnonzero(_filled(columns))
    ends = dict.fromkeys([*rows[:1].tolist(), *rows[1:][-1:].tolist()])
    remarks = [row for row in ends if len(rows) > 2 and _is_remark(columns, row, rows)]
    if remarks := remarks + _repeated_headers(header, columns):
        rows = np.setdiff1d(rows, remarks)
        for row in remarks[:3]:
            start_of_row = listing(filter(None, (x[row].as_py() for x in columns[:4])))
            log.warning("The row %r of %s is no sample, and is left out.", start_of_row, path)
    if len(rows) < len(columns[0]):
        columns = [column.take(rows) for column in columns]
    return Table(path, header, columns, start + rows, **form)


def _repeated_headers(header: list[str], columns: list[pa.Array]) -> list[int]:
    """Files that were joined end to end keep their headers."""
    if len(header) < 2 or all(map(_PLAIN_NUMBER.fullmatch, filter(None, header))):
        return []
    rows = np.flatnonzero(pc.equal(columns[-1], header[-1]))
    for name, column in zip(header, columns, strict=True) if len(rows) else ():
        rows = rows[np.asarray(pc.equal(column.take(rows), name))]
    return rows.tolist()


def _is_remark(columns: list[pa.Array], row: int, rows: np.ndarray) -> bool:
    """A rule of dashes under the header, or a row of totals at the end."""
    cells = [column[row].as_py() for column in columns]
    if len(cells) > 2 and not "".join(cells).strip("-–—=`"):
        return True
    first = next(position for position, cell in enumerate(cells) if cell)
    others = columns[first].take(rows[:-1])
    is_total = re.fullmatch(r"(grand )?(totals?|sum):?", key(cells[first]))
    stands_out = "" in cells or others[0].as_py().isdigit()
    return bool(is_total and stands_out and others.index(cells[first]).as_py() < 0)


def _header_position(path: Path, top: list[list[str]], expected: set[str]) -> int:
    """The first row that is about as full as the table's rows. Any above it are titles."""
    if not top:
        raise InputError(f"{path} is empty.")
    widths = [sum(map(bool, cells)) for cells in top]
    usual = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))[0]
    full = [i for i, width in enumerate(widths) if width >= max(usual - 1, min(usual, 2))]
    for position in [*full, *range(len(top))]:
        is_wide = widths[position] >= min(2, usual - 1)  # an index has no header
        if is_wide and not expected.isdisjoint(map(key, top[position])):
            return position
    return full[0]


def _check_header(path: Path, header: list[str], has_names: bool = False) -> None:
    limits.check_limit("columns", len(header), limits.FEATURES, "Use fewer.")
    named = [key(name) for name in header if name]
    counts_columns = named == [str(i) for i in range(len(named))]  # as pandas writes an array
    if not has_names and not counts_columns and all(map(_PLAIN_NUMBER.fullmatch, named)):
        raise InputError(
            f"{path} starts with a row of numbers. Add a header that names the columns."
        )
    repeated = [name for name, count in Counter(named).items() if count > 1]
    if repeated:
        raise InputError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
