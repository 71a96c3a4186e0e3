"""Data sets in CSV and TSV files."""

import csv
import io
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from sgr_cli import limits
from sgr_cli.datasets.dataset import Dataset, ReadOptions
from sgr_cli.datasets.numbers import NumberStyle, looks_like_number
from sgr_cli.errors import InputError, listing

_LINES_TO_SNIFF = 30
_INDEX_HEADER = re.compile(r"(unnamed: \d+)?")  # what pandas and R leave above row numbers
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")
log = logging.getLogger(__name__)
Row = tuple[int, list[str]]  # the line's number, and its cells


@dataclass(frozen=True)
class _Table:
    """A table's text. Its rows are parsed anew for each pass, as cells take ten times the room."""

    path: Path
    text: str
    delimiter: str
    header: list[str]
    first_row: int

    def rows(self) -> Iterator[Row]:
        """The rows under the header, each as long as the header."""
        width = len(self.header)
        rows = islice(_filled_rows(self.path, self.text, self.delimiter), self.first_row, None)
        for count, (line, cells) in enumerate(rows, 1):
            limits.check_limit("samples", count, limits.SAMPLES, "Use a subset.")
            if any(cells[width:]):
                raise InputError(
                    f"Line {line} of {self.path} has {len(cells)} cells under {width} headers. "
                    f"Quote any cell that holds a {self.delimiter!r}."
                )
            yield line, cells + [""] * (width - len(cells))


def read_table(path: Path, options: ReadOptions) -> Dataset:
    """A header, then a row for each sample. Columns of numbers are features, but for `id`."""
    label = _key(options.label or "label")
    table = _open_table(path, label, options)
    keys = [_key(name) for name in table.header]
    name_column = keys.index("id") if "id" in keys else None
    label_column = keys.index(label) if options.labelled else None
    features, skipped = _feature_columns(table, keys, label)
    cells_in_use = ((line, cells[i]) for line, cells in table.rows() for i in features)
    style = NumberStyle.of(path, cells_in_use, table.delimiter)

    data, labels = [], []
    names: list[str] = []
    for line, cells in table.rows():
        names.append(("" if name_column is None else cells[name_column]) or str(len(names)))
        where = f"Sample {names[-1][:80]} (line {line}) of {path}"
        if label_column is not None:
            labels.append(unicodedata.normalize("NFC", cells[label_column]))
            if not labels[-1]:
                raise InputError(f"{where} has no label. Label it or remove it.")
        data.append(np.array([style.read(cells[i]) for i in features]))
        for position in np.flatnonzero(~np.isfinite(data[-1])):
            cell, column = cells[features[position]], table.header[features[position]]
            found = f"{cell[:40]!r}, which is no plain number," if cell else "an empty cell"
            raise InputError(f"{where} has {found} in the column {column!r}. Mend it or remove it.")
    limits.check_data_size(len(data), len(features))
    _warn_of_near_twins(labels)
    import pandas as pd

    roles = {name: {label: "label", "id": "id"}.get(_key(name), "dropped") for name in table.header}
    samples = pd.DataFrame(np.array(data), columns=[table.header[i] for i in features])
    roles |= dict.fromkeys(samples, "number")
    return Dataset(samples, np.array(labels), names, roles, skipped=skipped)


def _open_table(path: Path, label: str, options: ReadOptions) -> _Table:
    text = _read_text(path)
    delimiter = _delimiter(text)
    top = list(islice(_filled_rows(path, text, delimiter), _LINES_TO_SNIFF))
    position = _header_position(path, top, label, options)
    header = top[position][1]
    _check_header(path, header)
    table = _Table(path, text, delimiter, header, position + 1)
    if next(table.rows(), None) is None:
        raise InputError(f"{path} has a header and no rows.")
    return table


def _feature_columns(table: _Table, keys: list[str], label: str) -> tuple[list[int], list[str]]:
    """The positions of the features, and a note on each filled column that is left out."""
    others = [i for i, key in enumerate(keys) if key not in (label, "id")]
    without_numbers, filled = set(others), set()
    for _, cells in table.rows():
        filled |= {i for i in without_numbers if cells[i]}
        without_numbers = {i for i in without_numbers if not looks_like_number(cells[i])}
        if not without_numbers:
            break
    features, skipped = [], []
    for i in others:
        if _INDEX_HEADER.fullmatch(keys[i]):
            if i not in without_numbers and not all(map(_INDEX_HEADER.fullmatch, keys[:i])):
                raise InputError(f"Column {i + 1} of {table.path} has no name. Give it one.")
            if i in filled:
                skipped.append(f"column {i + 1}, which has no name")
        elif i in without_numbers:
            skipped.append(f"column {table.header[i]!r}, which holds no numbers")
        else:
            features.append(i)
    if not features:
        raise InputError(f"{table.path} has no feature columns, only: {listing(table.header)}.")
    if skipped:
        log.warning("Left out of %s: %s.", table.path, listing(skipped))
    return features, skipped


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _read_text(path: Path) -> str:
    import webencodings

    limits.check_limit(f"bytes in {path}", path.stat().st_size, limits.TABLE_BYTES, "Use .npz.")
    try:
        return webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} of {path} is not in the UTF-8 encoding. Save the file as CSV UTF-8."
        ) from error


def _delimiter(text: str) -> str:
    import clevercsv

    lines = islice(filter(str.strip, io.StringIO(text, newline=None)), _LINES_TO_SNIFF)
    sample = "\n".join(line.rstrip("\n")[:2000] for line in lines).replace("\0", "")
    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|") if sample else None
    except clevercsv.Error:
        dialect = None
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _filled_rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if reader.line_num > line and any(_swallowed_rows(x, delimiter, row) for x in row):
                raise InputError(f"Line {line} of {path} opens a quote and does not close it.")
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} of {path} is not valid CSV: {error}.") from error


def _swallowed_rows(cell: str, delimiter: str, row: list[str]) -> bool:
    """Whether a quoted cell runs on into a line that is split like a row of its own."""
    return any(x.count(delimiter) >= max(len(row) - 1, 1) for x in cell.split("\n")[1:])


def _header_position(path: Path, top: list[Row], label: str, options: ReadOptions) -> int:
    """The first row that is about as full as the table's rows. Any above it are titles."""
    if not top:
        raise InputError(f"{path} is empty.")
    widths = [sum(map(bool, cells)) for _, cells in top]
    usual = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))[0]
    full = [i for i, width in enumerate(widths) if width >= max(usual - 1, min(usual, 2))]
    for position in [*full, *range(len(top))]:
        if label in map(_key, top[position][1]) and widths[position] > 1:
            return position
    position = full[0]
    if options.labelled:
        raise InputError(
            f"{path} has no column {options.label or 'label'!r}. Its header has: "
            f"{listing(top[position][1], 15)}. Name the label column with --label or data.label."
        )
    return position


def _check_header(path: Path, header: list[str]) -> None:
    limits.check_limit("columns", len(header), limits.FEATURES, "Use fewer.")
    named = [_key(name) for name in header if name]
    counts_columns = named == [str(i) for i in range(len(named))]  # as pandas writes an array
    if not counts_columns and all(map(_PLAIN_NUMBER.fullmatch, named)):
        raise InputError(
            f"{path} starts with a row of numbers. Add a header that names the columns."
        )
    repeated = [key for key, count in Counter(named).items() if count > 1]
    if repeated:
        raise InputError(f"{path} has two columns named {repeated[0]!r}. Rename one.")


def _warn_of_near_twins(labels: list[str]) -> None:
    first: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        twin = first.setdefault(re.sub(r"(?<=\d)\.0+$", "", _key(label)), label)
        if twin != label:
            log.warning("The labels %r and %r look alike, and count as two classes.", twin, label)
