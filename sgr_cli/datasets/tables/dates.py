"""Dates as people write them."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from sgr_cli.datasets.tables.columns import DATE, YEAR_LAST, Column, floats, matches

_YEARS_AHEAD = 5  # a year of two digits that would lie further ahead is of the last century
_NO_DATE = np.datetime64("NaT", "us")


def read_dates(columns: list[Column]) -> dict[str, np.ndarray]:
    """Each column's values. Its `notation` becomes whether the day is first in 01/02/2024.

    That is never guessed. The column shows it, or else the training table did, or the others do.
    """
    shown = {x: _shows_day_first(x) for x in columns if not x.has_typed_dates}
    orders = set(shown.values()) - {None}
    agreed = orders.pop() if len(orders) == 1 else None
    found = {}
    for column in columns:
        known = [x for x in (shown.get(column), column.notation, agreed) if x is not None]
        column.notation = known[0] if known else None
        if column.has_typed_dates:
            found[column.name] = column.stored.cast(pa.timestamp("us"), safe=False).to_numpy()
        else:
            found[column.name] = _parsed(column, column.notation)
    return found


def _day_and_month(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The first two numbers of each date that ends in its year; NaN for the others."""
    cells = pc.if_else(matches(cells, YEAR_LAST), cells, None)
    parts = pc.extract_regex(cells, r"^(?P<first>\d+)\D(?P<second>\d+)").flatten()
    return floats(parts[0]), floats(parts[1])


def _shows_day_first(column: Column) -> bool | None:
    first, second = _day_and_month(column.distinct)
    for_day, for_month = (first > 12).sum(), (second > 12).sum()
    return bool(for_day >= for_month) if for_day or for_month else None


def _parsed(column: Column, day_first: bool | None) -> np.ndarray:
    coded = column.filled.dictionary_encode()
    values = pc.if_else(matches(coded.dictionary, DATE), coded.dictionary, None)
    codes = np.asarray(coded.indices.fill_null(len(values)))

    first, second = _day_and_month(values)
    if day_first is None:
        faulty, fault = abs(first - second) > 0, "could be day or month first"
    else:
        faulty, fault = (second if day_first else first) > 12, "has day and month in another order"
    if faulty.any():
        hint = "Write it as 2024-12-31, or leave the column out with --drop."
        column.refuse(np.append(faulty, False)[codes], fault, hint)

    has_short_year = ~matches(values, r".*\d{4}.*")
    iso = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    for year, century in ((r"\d\d", "20"), (r"\d{4}", "")):
        pattern = rf"^(\d\d?)[-/.](\d\d?)[-/.]({year})\b"
        values = pc.replace_substring_regex(values, pattern, century + iso)
    dates = _to_datetime(pd.Series(values.to_pylist(), dtype=object))
    is_far_ahead = has_short_year & (dates.dt.year > pd.Timestamp.now().year + _YEARS_AHEAD)
    dates[is_far_ahead] -= pd.DateOffset(years=100)

    is_stray = np.append(dates.isna(), False)[codes]
    if dates.isna().all() and is_stray.any():
        column.refuse(is_stray, "is no date")
    if is_stray.any():
        column.warn_of_strays(is_stray, "date")
    return np.append(dates.to_numpy(), _NO_DATE)[codes]


def _to_datetime(texts: pd.Series) -> pd.Series:
    dates = pd.Series(np.full(len(texts), _NO_DATE))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of formats that pandas could not infer
        for form in ("ISO8601", None, "mixed"):  # from the quickest to the most lenient
            left = texts[dates.isna() & texts.notna()]
            if left.empty:
                break
            form = form or guess_datetime_format(left.iloc[0])
            if form and not re.search("%d.%m", form):
                read = pd.to_datetime(left, format=form, errors="coerce", utc=True)
                dates[left.index] = read.dt.tz_localize(None).dt.as_unit("us")
    return dates
