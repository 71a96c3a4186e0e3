"""Parsing dates as people write them."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from sgr_cli.datasets.tables.columns import Column
from sgr_cli.datasets.tables.patterns import DATE, YEAR_LAST, matches, to_floats

_MAX_YEARS_AHEAD = 5  # a two-digit year that would lie further ahead is of the last century
_NO_DATE = np.datetime64("NaT", "us")


def parse_dates(columns: list[Column]) -> dict[str, np.ndarray]:
    """Return each column's values, and set its notation: whether 01/02/2024 starts with the day.

    That is never guessed. The column shows it, or else the training table did, or else the other
    columns agree on it.
    """
    day_first = {column: _infer_day_first(column) for column in columns if not column.is_timestamp}
    orders = set(day_first.values()) - {None}
    agreed = orders.pop() if len(orders) == 1 else None
    parsed = {}
    for column in columns:
        candidates = day_first.get(column), column.notation, agreed
        column.notation = next((order for order in candidates if order is not None), None)
        if column.is_timestamp:
            parsed[column.name] = column.stored.cast(pa.timestamp("us"), safe=False).to_numpy()
        else:
            parsed[column.name] = _parse_column(column, column.notation)
    return parsed


def _first_two_numbers(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and second number of each date that ends in its year, and else NaN."""
    cells = pc.if_else(matches(cells, YEAR_LAST), cells, None)
    first, second = pc.extract_regex(cells, r"^(?P<first>\d+)\D(?P<second>\d+)").flatten()
    return to_floats(first), to_floats(second)


def _infer_day_first(column: Column) -> bool | None:
    """Return whether the day comes first, as numbers above 12 show, or None if there are none."""
    first, second = _first_two_numbers(column.distinct)
    n_day_first, n_month_first = (first > 12).sum(), (second > 12).sum()
    return bool(n_day_first >= n_month_first) if n_day_first or n_month_first else None


def _parse_column(column: Column, day_first: bool | None) -> np.ndarray:
    """Parse each distinct cell once, and return a date or NaT for each row."""
    encoded = column.cells.dictionary_encode()
    texts = pc.if_else(matches(encoded.dictionary, DATE), encoded.dictionary, None)
    codes = np.asarray(encoded.indices.fill_null(len(texts)))  # blanks get an appended entry

    first, second = _first_two_numbers(texts)
    if day_first is None:
        is_faulty, fault = abs(first - second) > 0, "could be day or month first"
    else:
        month = second if day_first else first
        is_faulty, fault = month > 12, "has day and month in another order"
    if is_faulty.any():
        hint = "Write it as 2024-12-31, or leave the column out with --drop."
        column.refuse(np.append(is_faulty, False)[codes], fault, hint)

    has_short_year = ~matches(texts, r".*\d{4}.*")
    iso_order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    for year, century in ((r"\d\d", "20"), (r"\d{4}", "")):
        pattern = rf"^(\d\d?)[-/.](\d\d?)[-/.]({year})\b"
        texts = pc.replace_substring_regex(texts, pattern, century + iso_order)
    dates = _to_datetime(pd.Series(texts.to_pylist(), dtype=object))
    is_far_ahead = has_short_year & (dates.dt.year > pd.Timestamp.now().year + _MAX_YEARS_AHEAD)
    dates[is_far_ahead] -= pd.DateOffset(years=100)

    is_invalid = np.append(dates.isna(), False)[codes]
    if is_invalid.any():
        if dates.isna().all():
            column.refuse(is_invalid, "is not a date")
        column.warn_of_invalid(is_invalid, "date")
    return np.append(dates.to_numpy(), _NO_DATE)[codes]


def _to_datetime(texts: pd.Series) -> pd.Series:
    """Parse the texts as ISO dates, then in the format of the first one left, then one by one."""
    dates = pd.Series(np.full(len(texts), _NO_DATE))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about formats that pandas could not infer
        for date_format in ("ISO8601", None, "mixed"):
            unparsed = texts[dates.isna() & texts.notna()]
            if unparsed.empty:
                break
            date_format = date_format or guess_datetime_format(unparsed.iloc[0])
            # Day and month are in ISO order by now, so a guess that swaps them is wrong.
            if date_format and not re.search("%d.%m", date_format):
                parsed = pd.to_datetime(unparsed, format=date_format, errors="coerce", utc=True)
                dates[unparsed.index] = parsed.dt.tz_localize(None).dt.as_unit("us")
    return dates
