"""Recognising columns of ids, which name the rows and are not features."""

import logging
import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sgr_cli.datasets.conventions import is_id_header, snake_case
from sgr_cli.datasets.tables.columns import Column
from sgr_cli.datasets.tables.patterns import matches

_MIN_ROWS = 20  # in fewer rows, distinct values may be an accident
_COUNTER_HEADER = re.compile(r"(.+_)?(index|idx|num|number|record|case|subject|patient)")
_MEASURE_HEADER = re.compile(r"(.+_)?(age|year|month|week|day|hour|time|dose|size|count)s?(_.+)?")
_MAX_SHARED_WORDS = 12  # among codes such as wine-17
log = logging.getLogger(__name__)


def is_id_by_header(column: Column) -> bool:
    """Whether it is named like an id and mostly distinct, and holds neither prose nor decimals."""
    if not is_id_header(column.name) or not is_mostly_distinct(column, 0.8):
        return False
    if column.plain_numbers is not None:
        return not _has_decimals(column.plain_numbers)
    return bool(pc.mean(pc.count_substring(column.cells, " ")).as_py() <= 2)


def is_id_by_content(column: Column) -> bool:
    """Whether it numbers the rows, in any order, or gives each a code or a name of its own."""
    if len(column.stored) < _MIN_ROWS or column.role == "date":
        return False
    if column.role == "number":
        return column.plain_numbers is not None and _is_numeric_id(column, column.plain_numbers)
    if not is_mostly_distinct(column):
        return False
    values = column.distinct
    if snake_case(column.name) in ("name", "full_name"):
        return bool(matches(values, r"\S+( \S+){0,2}").mean() > 0.9)  # of one to three words
    are_codes = matches(values, r"[!-~]+|\pL+ #?\d+").all()  # a17, or Patient 17
    return bool(are_codes) and not _are_informative(values[:1000].to_pylist())


def is_mostly_distinct(column: Column, share: float = 0.95) -> bool:
    """Whether this share of the rows, or all but one, have a value of their own.

    Each split may number its rows anew, so the size of the largest split is what counts.
    """
    n_distinct, n_rows, splits = len(column.distinct), len(column.stored), column.table.splits
    if splits is not None:
        n_rows = max(int(np.sum(splits == split)) for split in ("train", "val", "test"))
    return n_distinct > 1 and n_distinct >= min(share * n_rows, n_rows - 1)


def sample_names(column: Column) -> list[str]:
    """Return a unique name for each row, made of its id and, if need be, its split or position."""
    ids, splits = column.strings(), column.table.splits
    if splits is not None and len(set(ids)) < len(ids):
        ids = [f"{split}/{x}" if x else "" for split, x in zip(splits.tolist(), ids, strict=True)]
    names = unique_names(ids)
    if names != ids:
        example = next(name for name, original in zip(names, ids, strict=True) if name != original)
        log.warning(
            "Some ids in the column %r of %s are blank or repeated, so those samples are named "
            "with their row, as in %r.",
            column.name,
            column.table.path,
            example[:80],
        )
    return names


def unique_names(ids: list[str]) -> list[str]:
    """Return the ids, with its row added to each that is blank or repeated.

    >>> unique_names(["7", "2", "", "2"])
    ['7', '2 (row 1)', 'row 2', '2 (row 3)']
    """
    distinct = set(ids)
    if len(distinct) == len(ids) and "" not in distinct:
        return ids
    counts, names = Counter(ids), list(ids)
    for row, name in enumerate(ids):
        if not name:
            names[row] = f"row {row}"
        elif counts[name] > 1:
            names[row] = f"{name} (row {row})"
    return unique_names(names)  # an id may itself be "row 2"


def _has_decimals(numbers: np.ndarray) -> bool:
    return bool((numbers > np.floor(numbers)).any())


def _is_numeric_id(column: Column, numbers: np.ndarray) -> bool:
    header = snake_case(column.name)
    if _has_decimals(numbers) or _MEASURE_HEADER.fullmatch(header):
        return False
    if _is_zero_padded(column, numbers):
        return is_mostly_distinct(column)
    if _COUNTER_HEADER.fullmatch(header):
        return _are_consecutive(numbers, max_gaps=0.5)
    # Some rows, the first ones too, may have been removed since they were numbered.
    starts_near_zero = 0 <= np.nanmin(numbers) <= 1 + len(numbers) / 20
    return starts_near_zero and _are_consecutive(numbers, max_gaps=0.2)


def _are_consecutive(integers: np.ndarray, max_gaps: float) -> bool:
    """Whether nearly all differ, and leave at most the share `max_gaps` of their range unused."""
    min_distinct = 0.95 * len(integers)
    span = np.nanmax(integers) - np.nanmin(integers) + 1
    if not min_distinct <= span <= len(integers) / (1 - max_gaps):
        return False
    return pd.Series(integers).nunique() >= min_distinct


def _is_zero_padded(column: Column, numbers: np.ndarray) -> bool:
    """Whether the numbers are padded to one length, as 0007 is, which marks them as codes."""
    if not column.is_string:
        return False
    smallest = column.cells[int(np.nanargmin(numbers))].as_py()
    if not re.fullmatch(r"0\d+", smallest):
        return False
    return bool(matches(column.distinct, rf"\d{{{min(len(smallest), 30)}}}").all())


def _are_informative(codes: list[str]) -> bool:
    """Whether the codes are web addresses or share many words, and so describe their rows."""
    if all(re.match(r"\w+://|www\.", code) for code in codes):
        return True
    words = Counter(word for code in codes for word in set(re.findall("[a-z]{4,}", code)))
    # Runs of a to f recur in hexadecimal hashes, and are not words.
    shared = [word for word, count in words.items() if count > 1 and word.strip("abcdef")]
    return len(shared) > _MAX_SHARED_WORDS
