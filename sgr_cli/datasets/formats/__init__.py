"""From a file to one `Table` and back, with a module for each format."""

import logging
from collections.abc import Collection
from importlib import import_module
from pathlib import Path

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats.frames import table_of
from sgr_cli.datasets.formats.table import Request, Table, key, stamp_of
from sgr_cli.datasets.formats.text import lines, read_text

__all__ = ["TABLE_ENDINGS", "Table", "key", "lines", "read_table", "read_text", "table_of"]

# Each ending's module and function. A format's library is imported only to read that format.
_DELIMITED = "delimited", "read_delimited"
_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".data", ".dat"], _DELIMITED),
    **dict.fromkeys([".xlsx", ".xlsm"], ("workbook", "read_workbook")),
    **dict.fromkeys([".parquet", ".pq"], ("parquet", "read_parquet")),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], ("json_records", "read_json")),
    ".arff": ("arff", "read_arff"),
}
TABLE_ENDINGS = tuple(_READERS)
log = logging.getLogger(__name__)


def read_table(
    path: Path,
    expected: Collection[str] = ("label",),
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool = True,
    allow_empty: bool = False,
    quiet: bool = False,
) -> Table:
    """The table in a file. A file with an unknown ending is read as delimited text.

    `expected` are names that the header is likely to have. They tell it from a title, and choose
    among sheets. The table's notices are logged, unless `quiet` is set.
    """
    stamp = stamp_of(path)
    limits.check_limit(f"bytes in {path}", stamp.size, limits.TABLE_BYTES, "Use a subset, or .npz.")
    module, function = _READERS.get(path.suffix.lower(), _DELIMITED)
    reader = getattr(import_module(f"{__name__}.{module}"), function)
    table = reader(Request(path, frozenset(map(key, expected)), sheet, encoding, header))
    if not len(table) and not allow_empty:
        raise InputError(f"{path} has a header and no rows.")
    table.stamp = stamp
    table.rename_repeats(expected)
    if not quiet:
        for notice in table.notices:
            log.warning("%s", notice)
    return table
