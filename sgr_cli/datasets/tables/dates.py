"""Dates as people write them."""

import re
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from sgr_cli.datasets.tables.columns import DATE, YEAR_LAST, Column, floats, matches
from sgr_cli.datasets.tables.numbers import warn_of_strays

_YEARS_AHEAD = 5  # a year of two digits that would lie further ahead is of the last century
_NO_DATE = np.datetime64("NaT", "us")


def read_dates(
    columns: list[Column], known: Mapping[str, bool | None]
) -> dict[str, tuple[np.ndarray, bool | None]]:
    """Each column's values, and whether the day comes first in its dates like 01/02/2024.

    That is never guessed. The column shows it, or else `known` does, or the other columns.
    """
    texts = [column for column in columns if not _is_typed(column)]
    shown = {x.name: order for x in texts if (order := _shows_day_first(x)) is not None}
    agreed = next(iter(shown.values())) if len(set(shown.values())) == 1 else None
    found = {}
    for column in columns:
        day_first = shown.get(column.name, known.get(column.name))
        day_first = agreed if day_first is None else day_first
        if _is_typed(column):
            dates = column.stored.cast(pa.timestamp("us"), safe=False).to_numpy()
        else:
            dates = _parsed(column, day_first)
        found[column.name] = dates, day_first
    return found


def _is_typed(column: Column) -> bool:
    return bool(pa.types.is_timestamp(column.stored.type) or pa.types.is_date(column.stored.type))


def _day_and_month(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The first two numbers of each date that ends in its year; NaN for the others."""
    cells = pc.if_else(matches(cells, YEAR_LAST), cells, None)
    parts = pc.extract_regex(cells, r"^(?P<first>\d+)\D(?P<second>\d+)").flatten()
    return floats(parts[0]), floats(parts[1])


def _shows_day_first(column: Column) -> bool | None:
    first, second = _day_and_month(column.kinds[0])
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
        mend = "Write it as 2024-12-31, or leave the column out with --drop."
        column.refuse(np.append(faulty, False)[codes], fault, mend)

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
        warn_of_strays(column, is_stray, "date")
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
