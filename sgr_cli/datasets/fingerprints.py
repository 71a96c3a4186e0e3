"""Short hashes by which a sample is known again after its source has changed.

A fingerprint has two halves. The exact one covers all that a sample holds but its label. The rough
one leaves out what saving a table again may change: a number's last digits, and a column such as
`index` that only numbers the rows. Each cell is read by itself, whatever the other rows hold.
People store fingerprints, so they must never change.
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

LOOK_ALIKES = "~"  # in front of the counts of samples whose exact halves differ
# Columns that programs number anew whenever they save a table
ROW_NUMBERS = re.compile(r"|unnamed: \d+|level_0|#|id|idx|index|no\.?|nr\.?|row[ _]?(id|number)?")
_BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None"]
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?%?$"
_CODE = r"^(0\d+|-?\d{16,})$"  # which says more than its value as a float does
_DATE = (
    r"^(?P<a>\d{1,4})(?P<mark>[-/.])(?P<b>\d\d?)[-/.](?P<c>\d{1,4})"
    r"(?:[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?)?$"
)
_BLOCK_VALUES = 1_000_000


def fingerprints(dataset: Dataset) -> np.ndarray:
    """One for each sample. The letter in front keeps a spreadsheet from seeing a number."""
    return spelt("g", Hasher().halves(dataset))


def spelt(letter: str, halves: np.ndarray) -> np.ndarray:
    """The letter, and twelve hexadecimal digits for each half."""
    octets = np.ascontiguousarray(halves.T, ">u8")[..., None].view(np.uint8)[..., 2:]
    digits = np.frombuffer(octets.tobytes().hex().encode(), f"S{12 * len(halves)}")
    return np.char.add(letter, digits.astype(str))


def identical_labels(dataset: Dataset, prints: np.ndarray) -> np.ndarray:
    """For each sample, the counted labels of all with its rough half, or "" if it is alone."""
    rough = prints.astype("U13")
    classes, labels = [*map(str, dataset.classes), ""], dataset.labels
    sets = defaultdict(list)
    for row in np.flatnonzero(pd.Series(rough).duplicated(keep=False)).tolist():
        sets[rough[row]].append(row)
    cells = np.full(len(dataset), "", object)
    for members in sets.values():
        counts = Counter(classes[code] for code in labels[members])
        mark = LOOK_ALIKES if len(set(prints[members])) > 1 else ""
        cells[members] = mark + json.dumps(counts, ensure_ascii=False, sort_keys=True)
    return cells


class Hasher:
    """Hashes samples. A pair is an array with a row of rough hashes and a row of exact ones."""

    float_type: type = np.float64  # of the values in arrays and vectors

    def halves(self, dataset: Dataset) -> np.ndarray:
        """A pair of numbers of 48 bits."""
        table = dataset.origin.table
        if table is not None:
            hashes = self.of_rows(table, dataset)
        elif dataset.files:
            hashes = _of_bytes(file.read_bytes() for file in dataset.files)
        else:
            hashes = self._of_matrix(dataset.content)
        return _mixed(np.broadcast_to(hashes, (2, len(dataset))) + np.uint64(1)) >> 16

    def of_rows(self, table: Table, dataset: Dataset) -> np.ndarray:
        """A sum to which a blank adds nothing, so moved or empty columns make no difference."""
        total = np.zeros((2, len(table)), np.uint64)
        roles = list(dataset.roles.values())
        positions = [at for at in range(len(roles)) if at != dataset.origin.label_column]
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            pairs = pool.map(partial(self.of_column, table), positions)
            for position, (rough, exact) in zip(positions, pairs, strict=True):
                total[1] += exact
                is_id = roles[position] == "id"
                if not (is_id and ROW_NUMBERS.fullmatch(column_key(table.header[position]))):
                    total[0] += rough
        total = total[:, dataset.origin.rows]
        return total + _of_bytes(map(_linked_image, dataset.files)) if dataset.files else total

    def of_column(self, table: Table, position: int) -> np.ndarray:
        """A pair, which also depends on the column's name."""
        column = table.columns[position]
        if table.is_nested(position):
            cells = np.tile(np.concatenate(list(map(self._of_nested, column.chunks))), (2, 1))
        elif pa.types.is_floating(column.type):
            cells = self._of_numbers(column.cast(pa.float64()).to_numpy())
        else:
            coded = table.text(position).dictionary_encode()
            cells = self._of_cells(coded.dictionary)[:, coded.indices.to_numpy()]
        return _mixed(cells * (_of_bytes([column_key(table.header[position]).encode()]) | 1))

    def decimals(self, sizes: np.ndarray) -> np.ndarray:
        """How many a rough hash keeps: twelve digits, or thousandths up to fifteen digits.

        Spreadsheets keep fifteen digits, and pandas reads the sixteenth inexactly.
        """
        exponents = np.floor(np.log10(sizes * (1 + 0.5e-12))).clip(-290, 290)
        return np.clip(3, 11 - exponents, 14 - exponents)

    def days(self, a: np.ndarray, b: np.ndarray, c: np.ndarray, dotted: np.ndarray) -> np.ndarray:
        """The year, month and day of dates written a/b/c. An unclear order stays as written."""
        is_unclear = ~dotted & (a <= 12) & (b <= 12) & (a != b)
        is_day_first = dotted | (a > 12)
        year, month, day = np.where(a > 31, [a, b, c], np.where(is_day_first, [c, b, a], [c, a, b]))
        return np.array([year, np.where(is_unclear, month + 50, month), day])

    def _of_cells(self, cells: pa.Array) -> np.ndarray:
        """By what they mean, since a spreadsheet respells numbers, dates and truth values."""
        pair = np.zeros((2, len(cells)), np.uint64)
        is_number = np.asarray(pc.match_substring_regex(cells, _NUMBER))
        numbers = pc.replace_substring(pc.utf8_trim(cells.filter(is_number), "+%"), ",", ".")
        pair[:, is_number] = self._of_numbers(numbers.cast(pa.float64()).to_numpy())

        is_blank = np.asarray(pc.is_in(cells, pa.array(_BLANKS)))
        others = np.flatnonzero(~is_number & ~is_blank)
        dates = pc.extract_regex(cells.take(others), _DATE)
        is_date = np.asarray(dates.is_valid())
        pair[:, others[is_date]] = self._of_dates(dates.filter(is_date))
        pair[:, others[~is_date]] = _of_texts(cells.take(others[~is_date]))

        is_word = is_blank & np.asarray(pc.not_equal(cells, ""))  # None may be a category
        is_literal = is_word | np.asarray(pc.match_substring_regex(cells, _CODE))
        pair[1, is_literal] = _of_texts(cells.filter(is_literal))
        return pair

    def _of_numbers(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            decimals = self.decimals(np.abs(values))
            # The nudge settles a half in the same way whichever parser has read it.
            digits = np.floor(np.abs(values) * 10**decimals + 0.500001)
            bits = (np.copysign(digits, values) + 0.0).view(np.uint64)
            rough = _mixed(_mixed(bits) + (decimals + 1000).astype(np.uint64))
        exact = _mixed((values + 0.0).view(np.uint64) + np.uint64(1))
        return np.where(np.isnan(values), np.uint64(0), [rough, exact])

    def _of_dates(self, dates: pa.StructArray) -> np.ndarray:
        """The rough hash has a year of two digits."""
        first, marks, *others = dates.flatten()
        a, b, c, *time = (
            pc.utf8_lpad(x, 1, "0").cast(pa.uint64()).to_numpy() for x in [first, *others]
        )
        days = self.days(a, b, c, np.asarray(pc.equal(marks, ".")))
        rough = np.ones(len(dates), np.uint64)
        for part in [*(days % 100), *time]:
            rough = _mixed(rough * np.uint64(101) + part)
        return np.array([rough, rough + days[0]])

    def _of_nested(self, cells: pa.Array) -> np.ndarray:
        item = getattr(cells.type, "value_type", pa.null())
        if pa.types.is_floating(item) or pa.types.is_integer(item):
            step = max(1, _BLOCK_VALUES * len(cells) // max(1, len(cells.flatten())))
            blocks = [cells[start : start + step] for start in range(0, len(cells) + 1, step)]
            return np.concatenate(list(map(self._of_vectors, blocks)))
        return _of_bytes(json.dumps(cell.as_py(), default=_digest).encode() for cell in cells)

    def _of_vectors(self, cells: pa.Array) -> np.ndarray:
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        ends = np.concatenate([[0], np.cumsum(lengths)])
        values = cells.flatten().to_numpy(zero_copy_only=False)
        places = np.arange(len(values)) - np.repeat(ends[:-1], lengths)
        return _sums(self._terms(values, places), ends)

    def _of_matrix(self, matrix: Any) -> np.ndarray:
        if sparse.issparse(matrix):
            rows = sparse.csr_array(matrix)
            return _sums(self._terms(rows.data, rows.indices), rows.indptr)
        width = matrix[0].size
        step = max(1, _BLOCK_VALUES // width)
        blocks = (matrix[at : at + step].reshape(-1, width) for at in range(0, len(matrix), step))
        return np.concatenate([self._terms(x, np.arange(width)).sum(axis=1) for x in blocks])

    def _terms(self, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        """A zero gives 0, so that sparse and dense rows agree."""
        with np.errstate(over="ignore"):
            floats = values.astype(self.float_type) + self.float_type(0)
        bits = floats.view(f"u{floats.itemsize}").astype(np.uint64, copy=False)
        # The low bits of a round number are zero, and would leave little of its place.
        return _mixed((bits ^ (bits >> 32)) * (_mixed(places.astype(np.uint64) + np.uint64(1)) | 1))


def _linked_image(file: Any) -> bytes:
    """What a table's path leads to, since cameras reuse names. A stored image is in its cell."""
    return file.read_bytes() if isinstance(file, Path) and file.is_file() else b""


def _of_texts(cells: pa.Array) -> np.ndarray:
    contents = cells.cast(pa.large_binary()).to_numpy(zero_copy_only=False)
    is_plain = pc.match_substring_regex(cells, r"^[!-~]+( [!-~]+)*$")  # as most are, which is quick
    is_truth = pc.match_substring_regex(cells, "^(true|false)$", ignore_case=True)
    for row in np.flatnonzero(~np.asarray(is_plain) | np.asarray(is_truth)).tolist():
        contents[row] = _plain_text(contents[row].decode())
    return _of_bytes(contents)


def _plain_text(text: str) -> bytes:
    if text.lower() in ("true", "false"):
        return text.lower().encode()
    return b" ".join(unicodedata.normalize("NFC", text).encode().split())


def _digest(value: Any) -> str:
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else str(value)


def _sums(terms: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.diff(np.insert(np.cumsum(terms), 0, 0)[ends])


def _of_bytes(contents: Iterable[bytes]) -> np.ndarray:
    digests = b"".join([hashlib.blake2b(content, digest_size=8).digest() for content in contents])
    return np.frombuffer(digests, "<u8")


def _mixed(bits: np.ndarray) -> np.ndarray:
    """The last step of SplitMix64 (Steele, Lea and Flood, 2014). It maps only 0 to 0."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)
