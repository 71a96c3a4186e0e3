"""Short hashes by which a sample is known again after its source has changed.

A fingerprint covers all that a sample holds but its label and its row number. It rests on no
column's role, and on no other sample. People store fingerprints, so they must never change.
"""

import hashlib
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.formats import Table, key

# Columns that programs number anew whenever they save a table
_ROW_NUMBERS = re.compile(r"|unnamed: \d+|level_0|#|id|idx|index|no\.?|nr\.?|row[ _]?(id|number)?")
_ROW_IN_NAME = re.compile(r"^row \d+$| \(row \d+\)$")
_BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None"]
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?%?$"
_DATE = (
    r"^(?P<a>\d{1,4})(?P<mark>[-/.])(?P<b>\d\d?)[-/.](?P<c>\d{1,4})"
    r"(?:[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?)?$"
)
# The fewest digits that a spreadsheet keeps in a CSV file. It saves 0.00001234 as 1.23E-05.
_DIGITS, _DIGITS_OF_TINY, _TINY = 6, 3, 1e-4
_MOST_DIGITS = 12  # well within the 15 to which a spreadsheet rounds a long id
_BLOCK_VALUES = 1_000_000


def fingerprints(dataset: Dataset) -> np.ndarray:
    """One for each sample. The letter in front keeps a spreadsheet from seeing a number."""
    hashes = _mixed(_of_samples(dataset) + np.uint64(1))
    digits = (hashes[:, None] >> np.arange(60, 12, -4, dtype=np.uint64)).astype(np.uint8) & 15
    letters = np.insert(np.array(list("0123456789abcdef"))[digits], 0, "f", axis=1)
    return letters.view("U13").ravel()


def identical_labels(dataset: Dataset, prints: np.ndarray | list[str]) -> np.ndarray:
    """For each sample, the labels of all that have its fingerprint, counted, or "" if it is alone.

    They show whether a verdict on one of these samples is applied already. Rows whose id is
    blank or repeated are counted only with the rows of that id.
    """
    rows = np.flatnonzero(pd.Series(prints).duplicated(keep=False)).tolist()
    classes = [*map(str, dataset.classes), ""]
    sets = defaultdict(list)
    for row in rows:
        is_shared = dataset.is_named and not dataset.has_id[row]
        sets[prints[row], bare_id(dataset.names[row]) if is_shared else None].append(row)
    cells = np.full(len(dataset), "", object)
    for members in sets.values():
        cells[members] = counts_cell(Counter(classes[code] for code in dataset.labels[members]))
    return cells


def counts_cell(labels: Counter[str]) -> str:
    return json.dumps(+labels, ensure_ascii=False, sort_keys=True) if labels.total() > 1 else ""


def bare_id(name: str) -> str:
    """Without the row that tells apart the names of samples whose id is blank or repeated."""
    return _ROW_IN_NAME.sub("", name)


def differ(dataset: Dataset, rows: list[int]) -> bool:
    """Whether samples of one fingerprint differ after all, as in a number's last digits."""
    table = dataset.table
    if table is None or dataset.table_rows is None:
        return False
    return any(
        len(set(map(repr, table.columns[position].take(dataset.table_rows[rows]).to_pylist()))) > 1
        for position in _content_columns(table, dataset.label_column, dataset.id_column)
    )


def has_new_id(dataset: Dataset, samples: Iterable[tuple[str, str]]) -> bool:
    """Whether one of these samples, each an id and a fingerprint, is there under another id.

    A fingerprint covers the id unless its column is named like a row number.
    """
    table, column = dataset.table, dataset.id_column
    if table is None or column is None or _ROW_NUMBERS.fullmatch(key(table.header[column])):
        return False
    rest = _of_table(table, dataset.label_column, column)
    for name, fingerprint in samples:
        old_id = _in_column(table, column, _of_cells(pa.array([name])))
        if int(fingerprint[1:], 16) in _mixed(rest + old_id + np.uint64(1)) >> 16:
            return True
    return False


def _of_samples(dataset: Dataset) -> np.ndarray:
    if dataset.table is not None:
        return _of_table(dataset.table, dataset.label_column)[dataset.table_rows]
    if dataset.files:
        return _of_bytes(file.read_bytes() for file in dataset.files)
    return _of_matrix(dataset.content)


def _content_columns(table: Table, *left_out: int | None) -> list[int]:
    """The positions of all columns but those left out and those named like row numbers."""
    return [
        position
        for position, name in enumerate(table.header)
        if position not in left_out and not _ROW_NUMBERS.fullmatch(key(name))
    ]


def _of_table(table: Table, *left_out: int | None) -> np.ndarray:
    """A sum to which a blank adds nothing, so that moved or empty columns make no difference."""
    total = np.zeros(len(table), np.uint64)
    for position in _content_columns(table, *left_out):
        total += _in_column(table, position, _of_column(table, position))
    return total


def _in_column(table: Table, position: int, cells: np.ndarray) -> np.ndarray:
    return _mixed(cells * (_of_bytes([key(table.header[position]).encode()]) | 1))


def _of_column(table: Table, position: int) -> np.ndarray:
    column = table.columns[position]
    if table.is_nested(position):
        return np.concatenate([_of_nested(chunk) for chunk in column.chunks])
    if pa.types.is_floating(column.type):
        return _of_numbers(column.cast(pa.float64()).to_numpy())
    coded = table.text(position).dictionary_encode()
    return _of_cells(coded.dictionary)[coded.indices.to_numpy()]


def _of_cells(cells: pa.Array) -> np.ndarray:
    """By what they mean, since a spreadsheet respells numbers, dates and truth values."""
    hashes = np.zeros(len(cells), np.uint64)
    is_number = np.asarray(pc.match_substring_regex(cells, _NUMBER))
    numbers = pc.replace_substring(pc.utf8_trim(cells.filter(is_number), "+%"), ",", ".")
    hashes[is_number] = _of_numbers(numbers.cast(pa.float64()).to_numpy())

    others = np.flatnonzero(~is_number & ~np.asarray(pc.is_in(cells, pa.array(_BLANKS))))
    dates = pc.extract_regex(cells.take(others), _DATE)
    is_date = np.asarray(dates.is_valid())
    hashes[others[is_date]] = _of_dates(dates.filter(is_date))
    texts = cells.take(others[~is_date]).to_pylist()
    hashes[others[~is_date]] = _of_bytes(map(_plain_text, texts))
    return hashes


def _plain_text(text: str) -> bytes:
    if text.lower() in ("true", "false"):
        return text.lower().encode()
    return b" ".join(unicodedata.normalize("NFC", text).encode().split())


def _of_numbers(values: np.ndarray) -> np.ndarray:
    """Rounded to `_DIGITS` digits, or to a whole number if that has more, up to `_MOST_DIGITS`."""
    with np.errstate(all="ignore"):
        n_digits = np.where(np.abs(values) < _TINY, _DIGITS_OF_TINY, _DIGITS)
        # 0.9999999 takes the exponent of the 1 that it is rounded to.
        exponents = np.floor(np.log10(np.abs(values) * (1 + 0.5 / 10**n_digits))).clip(-290, 290)
        decimals = np.clip(0, n_digits - 1 - exponents, _MOST_DIGITS - 1 - exponents)
        # The nudge settles a half in the same way whichever parser has read it.
        digits = np.floor(np.abs(values) * 10**decimals + 0.500001)
        bits = (np.copysign(digits, values) + 0.0).view(np.uint64)
        hashes = _mixed(_mixed(bits) + (decimals + 1000).astype(np.uint64))
    return np.where(np.isnan(values), np.uint64(0), hashes)


def _of_dates(dates: pa.StructArray) -> np.ndarray:
    """By year, month and day, in whichever order a country writes them. The year has two digits."""
    first, marks, *others = dates.flatten()
    a, b, c, *time = (
        pc.utf8_lpad(x, 1, "0").cast(pa.uint64()).to_numpy() for x in [first, *others]
    )
    is_year_first = a > 31
    is_day_first = np.asarray(pc.equal(marks, ".")) | (a[~is_year_first] > 12).any()
    parts = np.where(is_year_first, [a, b, c], np.where(is_day_first, [c, b, a], [c, a, b]))
    hashes = np.ones(len(dates), np.uint64)
    for part in [*(parts % 100), *time]:
        hashes = _mixed(hashes * np.uint64(101) + part)
    return hashes


def _of_nested(cells: pa.Array) -> np.ndarray:
    item = getattr(cells.type, "value_type", pa.null())
    if pa.types.is_floating(item) or pa.types.is_integer(item):
        step = max(1, _BLOCK_VALUES * len(cells) // max(1, len(cells.flatten())))
        blocks = [cells[start : start + step] for start in range(0, len(cells) + 1, step)]
        return np.concatenate(list(map(_of_vectors, blocks)))
    return _of_bytes(json.dumps(cell.as_py(), default=_digest).encode() for cell in cells)


def _digest(value: Any) -> str:
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else str(value)


def _of_vectors(cells: pa.Array) -> np.ndarray:
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    ends = np.concatenate([[0], np.cumsum(lengths)])
    values = cells.flatten().to_numpy(zero_copy_only=False)
    places = np.arange(len(values)) - np.repeat(ends[:-1], lengths)
    return _sums(_terms(values, places), ends)


def _of_matrix(matrix: Any) -> np.ndarray:
    if sparse.issparse(matrix):
        rows = sparse.csr_array(matrix)
        return _sums(_terms(rows.data, rows.indices), rows.indptr)
    width = matrix[0].size
    step = max(1, _BLOCK_VALUES // width)
    blocks = (matrix[at : at + step].reshape(-1, width) for at in range(0, len(matrix), step))
    return np.concatenate([_terms(block, np.arange(width)).sum(axis=1) for block in blocks])


def _terms(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Alike in single and double precision. A zero gives 0, so sparse and dense rows agree."""
    with np.errstate(over="ignore"):
        bits = (values.astype(np.float32) + np.float32(0)).view(np.uint32)
    return _mixed(bits * (_mixed(places.astype(np.uint64) + np.uint64(1)) | 1))


def _sums(terms: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.diff(np.insert(np.cumsum(terms), 0, 0)[ends])


def _of_bytes(contents: Iterable[bytes]) -> np.ndarray:
    digests = b"".join(hashlib.blake2b(content, digest_size=8).digest() for content in contents)
    return np.frombuffer(digests, "<u8")


def _mixed(bits: np.ndarray) -> np.ndarray:
    """The last step of SplitMix64 (Steele, Lea and Flood, 2014). It maps only 0 to 0."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)
