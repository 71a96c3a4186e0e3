"""From a file, or from several parts, to one `Table` and back, with a module for each format."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.formats.frames import table_of
from sgr_cli.datasets.formats.stacking import stacked
from sgr_cli.datasets.formats.table import Request, Table, rename_repeats, stamp_of
from sgr_cli.datasets.formats.text import lines, read_text
from sgr_cli.datasets.kinds import TABLE_FORMATS, format_of
from sgr_cli.datasets.packing import check_bytes

__all__ = ["TABLE_ENDINGS", "Table", "column_key", "lines", "read_table", "read_text", "table_of"]

TABLE_ENDINGS = tuple(TABLE_FORMATS)
log = logging.getLogger(__name__)


def read_table(
    path: Path,
    expected: Collection[str] = ("label",),
    *,
    parts: Mapping[Path, str | None] | None = None,
    optional: Collection[str | None] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool = True,
    allow_empty: bool = False,
    quiet: bool = False,
) -> Table:
    """The table in a file. A file of an unknown format is read as delimited text.

    `expected` are names that the header is likely to have. They tell it from a title, and choose
    among sheets. For a folder, `parts` gives its files with the split of each. They may lack the
    labels and the `optional` columns. The table's notices are logged, unless `quiet` is set.
    """
    stamps = {file: stamp_of(file) for file in parts or [path]}
    check_bytes(stamps, path)
    request = Request(path, frozenset(map(column_key, expected)), sheet, encoding, header)
    tables, n_rows = [], 0
    for table in _tables(list(stamps), request):
        table.stamp = stamps[table.path]
        rename_repeats(table, expected)
        tables.append(table)
        n_rows += len(table)
        if parts:
            limits.check_limit("samples", n_rows, limits.SAMPLES, "There may be more.")
    if not n_rows and not allow_empty:
        raise InputError(f"{path} has a header and no rows.")
    table = stacked(path, tables, list(parts.values()), optional) if parts else tables[0]
    if not quiet:
        for notice in table.notices:
            log.warning("%s", notice)
    return table


def _tables(files: list[Path], request: Request) -> Iterable[Table]:
    """A format's library is imported only to read that format."""
    name = format_of(files[0])
    module = import_module(f"{__name__}.{name if name in TABLE_FORMATS.values() else 'delimited'}")
    if name == "parquet":  # whose shards are many, and are best read together
        return module.read_shards(files, request.path)
    if name == "workbook":
        module.check_size(files, request.path)
    return (module.read(replace(request, path=file)) for file in files)
