"""Compute fingerprints: short hashes that identify a sample after its source has changed.

A fingerprint is the letter "g", then a tolerant hash, then an exact hash, each of 12 hex digits.

- The exact hash covers everything that a sample holds, except its label.
- The tolerant hash ignores what saving a table again may change: the last digits of a number, how
  a date is written, and a column such as `index` that only numbers the rows.

Neither depends on any other row. Users store fingerprints in their files of verdicts, so no
change to this module may alter their values.
"""

import hashlib
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.formats import Table

INEXACT_PREFIX = "~"  # marks duplicates whose exact hashes differ
# Columns that programs renumber whenever they save a table.
ROW_NUMBER_HEADER = re.compile(
    r"|unnamed: \d+|level_0|#|id|idx|index|no\.?|nr\.?|row[ _]?(id|number)?"
)
_HEX_DIGITS = 12  # in each of the two hashes
_BLOCK_SIZE = 1_000_000  # values of an array that are hashed at a time, to bound the memory

# The table reader has similar patterns. These are separate because they must never change.
_BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None"]
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?%?$"
_NUMERIC_CODE = r"^(0\d+|-?\d{16,})$"  # whose leading zeros or last digits a float would lose
_DATE = (
    r"^(?P<a>\d{1,4})(?P<mark>[-/.])(?P<b>\d\d?)[-/.](?P<c>\d{1,4})"
    r"(?:[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?)?$"
)
_NORMALISED_ASCII = r"^[!-~]+( [!-~]+)*$"


def fingerprints(dataset: Dataset) -> np.ndarray:
    """Return each sample's fingerprint. Its letter keeps a spreadsheet from reading a number."""
    return format_hashes("g", SampleHasher().hash_samples(dataset))


def format_hashes(letter: str, hashes: np.ndarray) -> np.ndarray:
    """Return, for each column of `hashes`, the letter followed by its hashes in hexadecimal."""
    octets = np.ascontiguousarray(hashes.T, ">u8")[..., None].view(np.uint8)
    text = octets[..., -_HEX_DIGITS // 2 :].tobytes().hex()
    digits = np.frombuffer(text.encode(), f"S{_HEX_DIGITS * len(hashes)}")
    return np.char.add(letter, digits.astype(str))


def parse_fingerprint(fingerprint: str) -> tuple[int, int]:
    """Return the tolerant hash and the exact hash.

    >>> parse_fingerprint("g00000000000a0000000000ff")
    (10, 255)
    """
    return int(fingerprint[1:-_HEX_DIGITS], 16), int(fingerprint[-_HEX_DIGITS:], 16)


def identical_labels(dataset: Dataset, fingerprints: np.ndarray) -> np.ndarray:
    """Return the column `identical` of an audit or a file of verdicts.

    A sample's cell counts the labels of all samples with its tolerant hash, as in
    {"cat": 2, "dog": 1}. It is empty if the sample has no duplicate.
    """
    tolerant = fingerprints.astype(f"U{1 + _HEX_DIGITS}")
    duplicates = defaultdict(list)
    for row in np.flatnonzero(pd.Series(tolerant).duplicated(keep=False)).tolist():
        duplicates[tolerant[row]].append(row)
    class_names, labels = [*map(str, dataset.classes), ""], dataset.labels
    cells = np.full(len(dataset), "", object)
    for rows in duplicates.values():
        counts = Counter(class_names[label] for label in labels[rows])
        prefix = INEXACT_PREFIX if len(set(fingerprints[rows])) > 1 else ""
        cells[rows] = prefix + json.dumps(counts, ensure_ascii=False, sort_keys=True)
    return cells


class SampleHasher:
    """A vectorised hasher of table rows, array rows and image files.

    Hashes are uint64 arrays. One of shape (2, n) has the tolerant hashes in its first row and the
    exact ones in its second. The public members are those that the hasher of format 2 overrides or
    calls, in `correction/verdicts/migration.py`.
    """

    array_dtype: type = np.float64  # to which the values of arrays and vectors are cast

    def hash_samples(self, dataset: Dataset) -> np.ndarray:
        """Return the 48-bit hashes of all samples, of shape (2, n_samples)."""
        table = dataset.origin.table
        if table is not None:
            hashes = self.hash_rows(table, dataset)
        elif dataset.files:
            hashes = _hash_bytes(file.read_bytes() for file in dataset.files)
        else:
            hashes = self._hash_matrix(dataset.content)
        return _mix(np.broadcast_to(hashes, (2, len(dataset))) + np.uint64(1)) >> 16

    def hash_rows(self, table: Table, dataset: Dataset) -> np.ndarray:
        """Sum the hashes of each sample's cells, and of its image if the table links to one.

        A blank adds 0, so neither the order of the columns nor an empty column matters.
        """
        total = np.zeros((2, len(table)), np.uint64)
        roles = list(dataset.roles.values())
        positions = [i for i in range(len(roles)) if i != dataset.origin.label_column]
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            columns = pool.map(partial(self.hash_column, table), positions)
            for position, (tolerant, exact) in zip(positions, columns, strict=True):
                name = column_key(table.header[position])
                if not (roles[position] == "id" and ROW_NUMBER_HEADER.fullmatch(name)):
                    total[0] += tolerant
                total[1] += exact
        total = total[:, dataset.origin.rows]
        if dataset.files:
            total += _hash_bytes(map(_read_linked_image, dataset.files))
        return total

    def hash_column(self, table: Table, position: int) -> np.ndarray:
        """Return the hashes of a column's cells, of shape (2, n_rows), salted with its name."""
        column = table.columns[position]
        if table.is_nested(position):
            exact = np.concatenate([self._hash_nested(chunk) for chunk in column.chunks])
            hashes = np.tile(exact, (2, 1))
        elif pa.types.is_floating(column.type):
            hashes = self._hash_numbers(column.cast(pa.float64()).to_numpy())
        else:
            encoded = table.text(position).dictionary_encode()
            hashes = self._hash_cells(encoded.dictionary)[:, encoded.indices.to_numpy()]
        salt = _hash_bytes([column_key(table.header[position]).encode()])
        return _mix(hashes * (salt | 1))  # An odd factor loses no bits, and leaves a blank's 0.

    def count_decimals(self, magnitudes: np.ndarray) -> np.ndarray:
        """Return the number of decimals to which the tolerant hash rounds each number.

        That is three, within the limits of 12 to 15 significant digits. Spreadsheets keep 15, and
        pandas reads the 16th inexactly.
        """
        exponents = np.floor(np.log10(magnitudes * (1 + 0.5e-12))).clip(-290, 290)
        return np.clip(3, 11 - exponents, 14 - exponents)

    def order_date_parts(
        self, a: np.ndarray, b: np.ndarray, c: np.ndarray, is_dotted: np.ndarray
    ) -> np.ndarray:
        """Return the years, months and days of dates that are written a/b/c, a-b-c or a.b.c.

        An ambiguous date such as 01/02/2024 gets an impossible month, so it equals only itself.
        """
        is_ambiguous = ~is_dotted & (a <= 12) & (b <= 12) & (a != b)
        is_day_first = is_dotted | (a > 12)
        year, month, day = np.where(a > 31, [a, b, c], np.where(is_day_first, [c, b, a], [c, a, b]))
        return np.array([year, np.where(is_ambiguous, month + 50, month), day])

    def _hash_cells(self, cells: pa.Array) -> np.ndarray:
        """Hash text cells by their meaning, since a spreadsheet rewrites numbers and dates."""
        hashes = np.zeros((2, len(cells)), np.uint64)
        is_number = np.asarray(pc.match_substring_regex(cells, _NUMBER))
        numbers = pc.replace_substring(pc.utf8_trim(cells.filter(is_number), "+%"), ",", ".")
        hashes[:, is_number] = self._hash_numbers(numbers.cast(pa.float64()).to_numpy())

        is_blank = np.asarray(pc.is_in(cells, pa.array(_BLANKS)))
        others = np.flatnonzero(~is_number & ~is_blank)
        dates = pc.extract_regex(cells.take(others), _DATE)
        is_date = np.asarray(dates.is_valid())
        hashes[:, others[is_date]] = self._hash_dates(dates.filter(is_date))
        hashes[:, others[~is_date]] = _hash_texts(cells.take(others[~is_date]))

        # The exact hash tells 007 from 7, and "None", which may be a category, from a blank.
        is_blank_word = is_blank & np.asarray(pc.not_equal(cells, ""))
        is_literal = is_blank_word | np.asarray(pc.match_substring_regex(cells, _NUMERIC_CODE))
        hashes[1, is_literal] = _hash_texts(cells.filter(is_literal))
        return hashes

    def _hash_numbers(self, values: np.ndarray) -> np.ndarray:
        """Hash each number rounded and as it is. Adding 0.0 turns −0.0 into 0.0."""
        with np.errstate(all="ignore"):
            decimals = self.count_decimals(np.abs(values))
            # Slightly over 0.5, so that a tie rounds up whichever parser has read the number.
            digits = np.floor(np.abs(values) * 10**decimals + 0.500001)
            bits = (np.copysign(digits, values) + 0.0).view(np.uint64)
            tolerant = _mix(_mix(bits) + (decimals + 1000).astype(np.uint64))
        exact = _mix((values + 0.0).view(np.uint64) + np.uint64(1))
        return np.where(np.isnan(values), np.uint64(0), [tolerant, exact])

    def _hash_dates(self, dates: pa.StructArray) -> np.ndarray:
        """Hash the matches of `_DATE`. The tolerant hash ignores the century."""
        first, separators, *rest = dates.flatten()
        a, b, c, *time = (
            pc.utf8_lpad(part, 1, "0").cast(pa.uint64()).to_numpy() for part in [first, *rest]
        )
        year_month_day = self.order_date_parts(a, b, c, np.asarray(pc.equal(separators, ".")))
        tolerant = np.ones(len(dates), np.uint64)
        for part in [*(year_month_day % 100), *time]:
            tolerant = _mix(tolerant * np.uint64(101) + part)
        return np.array([tolerant, tolerant + year_month_day[0]])

    def _hash_nested(self, cells: pa.Array) -> np.ndarray:
        """Return one hash for each cell that holds a list, an object or bytes."""
        item_type = getattr(cells.type, "value_type", pa.null())
        if pa.types.is_floating(item_type) or pa.types.is_integer(item_type):
            step = max(1, _BLOCK_SIZE * len(cells) // max(1, len(cells.flatten())))
            starts = range(0, len(cells) + 1, step)
            return np.concatenate([self._hash_vectors(cells[i : i + step]) for i in starts])
        return _hash_bytes(json.dumps(cell.as_py(), default=_to_json).encode() for cell in cells)

    def _hash_vectors(self, cells: pa.Array) -> np.ndarray:
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        values = cells.flatten().to_numpy(zero_copy_only=False)
        columns = np.arange(len(values)) - np.repeat(offsets[:-1], lengths)
        return _sum_segments(self._hash_elements(values, columns), offsets)

    def _hash_matrix(self, matrix: Any) -> np.ndarray:
        if sparse.issparse(matrix):
            csr = sparse.csr_array(matrix)
            return _sum_segments(self._hash_elements(csr.data, csr.indices), csr.indptr)
        columns = np.arange(matrix[0].size)
        step = max(1, _BLOCK_SIZE // len(columns))
        blocks = (
            matrix[i : i + step].reshape(-1, len(columns)) for i in range(0, len(matrix), step)
        )
        return np.concatenate([self._hash_elements(block, columns).sum(axis=1) for block in blocks])

    def _hash_elements(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Hash each value with its column. A zero gives 0, so that sparse and dense rows agree."""
        with np.errstate(over="ignore"):
            floats = values.astype(self.array_dtype) + self.array_dtype(0)
        bits = floats.view(f"u{floats.itemsize}").astype(np.uint64, copy=False)
        salts = _mix(columns.astype(np.uint64) + np.uint64(1)) | 1
        # The low bits of a round number are zero, so the product would keep little of the salt.
        return _mix((bits ^ (bits >> 32)) * salts)


def _read_linked_image(file: Any) -> bytes:
    """Return the bytes of an image that a table names, since cameras reuse file names.

    An image that is stored in the table has been hashed with its cell.
    """
    return file.read_bytes() if isinstance(file, Path) and file.is_file() else b""


def _hash_texts(cells: pa.Array) -> np.ndarray:
    """Hash texts, ignoring their Unicode form, their spacing and the case of true and false."""
    contents = cells.cast(pa.large_binary()).to_numpy(zero_copy_only=False)
    # Most texts need no normalising, and so skip the slow loop.
    is_normalised = np.asarray(pc.match_substring_regex(cells, _NORMALISED_ASCII))
    is_boolean = np.asarray(pc.match_substring_regex(cells, "^(true|false)$", ignore_case=True))
    for row in np.flatnonzero(~is_normalised | is_boolean).tolist():
        text = contents[row].decode()
        if text.lower() in ("true", "false"):
            text = text.lower()
        contents[row] = b" ".join(unicodedata.normalize("NFC", text).encode().split())
    return _hash_bytes(contents)


def _to_json(value: Any) -> str:
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else str(value)


def _sum_segments(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the sum of `values[offsets[i]:offsets[i + 1]]` for each i, modulo 2**64."""
    return np.diff(np.insert(np.cumsum(values), 0, 0)[offsets])


def _hash_bytes(contents: Iterable[bytes]) -> np.ndarray:
    digests = b"".join([hashlib.blake2b(content, digest_size=8).digest() for content in contents])
    return np.frombuffer(digests, "<u8")


def _mix(bits: np.ndarray) -> np.ndarray:
    """Scramble bits by the last step of SplitMix64 (Steele, Lea and Flood, 2014). 0 stays 0."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)
