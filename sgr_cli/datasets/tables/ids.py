"""Columns that only name the rows, and the names that they give."""

import logging
import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sgr_cli.datasets.conventions import is_id_header, snake_case
from sgr_cli.datasets.tables.columns import Column, matches

_ENOUGH_ROWS = 20  # for distinct values to be no accident
_COUNTER_HEADER = re.compile(r"(.+_)?(index|idx|num|number|record|case|subject|patient)")
_MEASURE_HEADER = re.compile(r"(.+_)?(age|year|month|week|day|hour|time|dose|size|count)s?(_.+)?")
_MOST_SHARED_WORDS = 12  # of codes such as wine-17
log = logging.getLogger(__name__)


def is_id_by_header(column: Column) -> bool:
    """Named like an id, and mostly distinct. Prose and measurements with decimals are not."""
    if not is_id_header(column.name) or not tells_rows_apart(column, 0.8):
        return False
    if column.plain_numbers is not None:
        return not _has_decimals(column.plain_numbers)
    return bool(pc.mean(pc.count_substring(column.filled, " ")).as_py() <= 2)


def is_id_by_content(column: Column) -> bool:
    """The numbers from 0 or 1 up in any order, or a code or a name for each row."""
    if len(column.stored) < _ENOUGH_ROWS or column.role == "date":
        return False
    if column.role == "number":
        return column.plain_numbers is not None and _are_ids(column.plain_numbers, column)
    if not tells_rows_apart(column):
        return False
    values = column.distinct
    if snake_case(column.name) in ("name", "full_name"):
        return bool(matches(values, r"\S+( \S+){0,2}").mean() > 0.9)
    is_code = matches(values, r"[!-~]+|\pL+ #?\d+").all()  # a17, or Patient 17
    return bool(is_code) and not _is_made_of_words(values[:1000].to_pylist())


def tells_rows_apart(column: Column, share: float = 0.95) -> bool:
    """Whether this share of the rows have a value of their own. An added row may lack one.

    Each part of a data set may count its rows anew, so the largest split decides.
    """
    n_distinct, count, splits = len(column.distinct), len(column.stored), column.table.splits
    if splits is not None:
        count = max(int(np.sum(splits == split)) for split in ("train", "val", "test"))
    return n_distinct > 1 and n_distinct >= min(share * count, count - 1)


def counts_rows(numbers: np.ndarray, gaps: float) -> bool:
    """Whether they are successive whole numbers in any order, but for this share of gaps."""
    least = 0.95 * len(numbers)
    span = np.nanmax(numbers) - np.nanmin(numbers) + 1
    if not least <= span <= len(numbers) / (1 - gaps) or _has_decimals(numbers):
        return False
    return pd.Series(numbers).nunique() >= least


def names_from(column: Column) -> list[str]:
    ids, splits = column.strings(), column.table.splits
    if splits is not None and len(set(ids)) < len(ids):
        ids = [f"{split}/{x}" if x else "" for split, x in zip(splits.tolist(), ids, strict=True)]
    names = unique_names(ids)
    if names != ids:
        first = next(name for name, own in zip(names, ids, strict=True) if name != own)
        log.warning(
            "Some ids in the column %r of %s are blank or repeated, so those samples are named "
            "with their row, as in %r.",
            column.name,
            column.table.path,
            first[:80],
        )
    return names


def unique_names(ids: list[str]) -> list[str]:
    """The ids, with its row added to each that is blank or repeated.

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


def _are_ids(numbers: np.ndarray, column: Column) -> bool:
    header = snake_case(column.name)
    if _has_decimals(numbers) or _MEASURE_HEADER.fullmatch(header):
        return False
    if _is_padded(column, numbers):
        return tells_rows_apart(column)
    if _COUNTER_HEADER.fullmatch(header):
        return counts_rows(numbers, gaps=0.5)
    # Some rows may have been removed since they were numbered.
    return 0 <= np.nanmin(numbers) <= 1 + len(numbers) / 20 and counts_rows(numbers, gaps=0.2)


def _is_padded(column: Column, numbers: np.ndarray) -> bool:
    """Whole numbers of one length, filled up with zeros: 0007 is a code, and no amount."""
    if not column.is_text:
        return False
    least = column.filled[int(np.nanargmin(numbers))].as_py()
    if not re.fullmatch(r"0\d+", least):
        return False
    return bool(matches(column.distinct, rf"\d{{{min(len(least), 30)}}}").all())


def _is_made_of_words(codes: list[str]) -> bool:
    """Web addresses and the like say something of their rows, though no two are the same."""
    if all(re.match(r"\w+://|www\.", code) for code in codes):
        return True
    words = Counter(word for code in codes for word in set(re.findall("[a-z]{4,}", code)))
    shared = [word for word, count in words.items() if count > 1 and word.strip("abcdef")]
    return len(shared) > _MOST_SHARED_WORDS
