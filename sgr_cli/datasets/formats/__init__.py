"""Read files of any table format into a `Table`, and write corrections back.

`read_table` hands each file to the reader of its format: `delimited` (with `csv_dialect`), `excel`,
`parquet`, `json_records` (with `label_studio`) or `arff`. The readers share `text_files` for
encodings, `arrow` for columns, and `untidy` for titles and totals. `multipart` concatenates the
tables of a folder. `rewriting` is the way back.
"""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.compression import check_file_sizes
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.file_types import detect_format
from sgr_cli.datasets.formats.multipart import concatenate_parts
from sgr_cli.datasets.formats.table import (
    ReadOptions,
    Table,
    get_file_version,
    read_label_column,
    rename_duplicate_columns,
    table_from_frame,
)
from sgr_cli.datasets.formats.text_files import iter_lines, read_text

__all__ = [
    "Table",
    "iter_lines",
    "read_label_column",
    "read_table",
    "read_text",
    "table_from_frame",
]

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
    """Read the table in a file or a folder. An unknown format is read as delimited text.

    `expected` are column names that the header is likely to have. They help to tell the header
    from a title, and to choose a sheet. For a folder, `parts` maps its files to their splits, and
    a part may lack the labels and the `optional` columns. The table's notices are logged as
    warnings, unless `quiet` is set.
    """
    files = list(parts or [path])
    versions = {file: get_file_version(file) for file in files}
    check_file_sizes(files, path)
    options = ReadOptions(path, frozenset(map(column_key, expected)), sheet, encoding, header)
    tables, n_rows = [], 0
    for table in _read_files(files, options):
        table.file_version = versions[table.path]
        rename_duplicate_columns(table, options.expected)
        tables.append(table)
        n_rows += len(table)
        if parts:
            limits.check_limit("samples", n_rows, limits.SAMPLES, "There may be more.")
    if not n_rows and not allow_empty:
        raise InputError(f"{path} has a header and no rows.")
    table = concatenate_parts(path, tables, list(parts.values()), optional) if parts else tables[0]
    if not quiet:
        for notice in table.notices:
            log.warning("%s", notice)
    return table


def _read_files(files: list[Path], options: ReadOptions) -> Iterable[Table]:
    """Return a table for each file. Readers are imported late, since they are slow to load."""
    per_file = [replace(options, path=file) for file in files]
    match detect_format(files[0]):
        case "parquet":
            from sgr_cli.datasets.formats.parquet import read_shards

            return read_shards(files, options.path)
        case "workbook":
            from sgr_cli.datasets.formats.excel.reader import check_workbook_sizes, read_workbook

            check_workbook_sizes(files, options.path)
            return map(read_workbook, per_file)
        case "json_records":
            from sgr_cli.datasets.formats.json_records import read_json

            return map(read_json, per_file)
        case "arff":
            from sgr_cli.datasets.formats.arff import read_arff

            return map(read_arff, per_file)
        case _:
            from sgr_cli.datasets.formats.delimited import read_delimited

            return map(read_delimited, per_file)
