"""A caller's DataFrame."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from sgr_cli.common import limits
from sgr_cli.datasets.formats.table import Table, rename_repeats
from sgr_cli.datasets.formats.values import column_of, tidied


def table_of(frame: pd.DataFrame) -> Table:
    """The frame's columns in their own types, without its index."""
    limits.check_limit("columns", frame.shape[1], limits.FEATURES, "Use fewer.")
    header = [str(name).strip() for name in frame.columns]
    columns = [_column(series) for _, series in frame.items()]
    table = Table(Path("the DataFrame"), header, columns, np.arange(len(frame)))
    rename_repeats(table)
    return table


def _column(series: pd.Series) -> pa.ChunkedArray:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(series.dtype, pd.CategoricalDtype):
        categories = _column(series.cat.categories.to_series()).combine_chunks()
        codes = series.cat.codes.to_numpy()
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, categories, codes < 0)])
    if series.dtype != object and not isinstance(series.dtype, pd.IntervalDtype):
        with suppress(pa.ArrowException):
            return tidied(pa.table({"cells": series})["cells"])
    return column_of(series.astype(object).where(series.notna(), None).tolist())
