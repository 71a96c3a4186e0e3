"""Read the table in one sheet of a workbook."""

import io
import re
import zipfile
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing, suggest
from sgr_cli.common.files import wrap_parse_errors
from sgr_cli.datasets.compression import read_decompressed
from sgr_cli.datasets.formats.arrow import cell_to_text, make_column
from sgr_cli.datasets.formats.excel.editing import edit_workbook
from sgr_cli.datasets.formats.excel.ooxml import column_letters, column_number, find_sheet_part
from sgr_cli.datasets.formats.table import EditableTable, Edits, ReadOptions, Table
from sgr_cli.datasets.formats.untidy import TOP_ROWS, find_first_row, non_empty_rows, tidy_table

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_FORMULA_WITHOUT_VALUE = re.compile(  # captures the column
    rb'<(?:\w+:)?c (?![^>]*t="str")[^>]*?\br="([A-Z]+)[^>]*>\s*<(?:\w+:)?f\b[^>]*'
    rb"(?:/>|>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v\s*(?:/>|></)|</)"
)
_MIN_OVERLAP = 0.8  # the share of the table's rows that a detached block must fill to be part of it


@dataclass(eq=False, kw_only=True)
class WorkbookTable(EditableTable):
    """A table that was read from a sheet of a workbook."""

    sheet: str
    sheet_columns: list[int]  # where each column of the table is in the sheet

    def apply_edits(self, edits: Edits) -> bytes:
        return edit_workbook(self, self.sheet, self.sheet_columns, edits)


def read_workbook(options: ReadOptions) -> Table:
    """Read a workbook: choose the sheet, find the header, and leave out what stands beside it."""
    path, content = options.path, read_decompressed(options.path)
    notices: list[str] = []
    with wrap_parse_errors(path), zipfile.ZipFile(io.BytesIO(content)) as archive:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            sheet = _choose_sheet(book, options, notices)
        notices += _blank_cell_notices(
            archive.read(find_sheet_part(archive.read, sheet.name)), path
        )
        rows = sheet.to_python(skip_empty_area=False)

    as_text = enumerate([cell_to_text(cell).strip() for cell in row] for row in rows)
    top = list(islice(((number, cells) for number, cells in as_text if any(cells)), TOP_ROWS))
    first_row, first_cells = top[find_first_row([cells for _, cells in top], options)]
    header = first_cells if options.has_header else [""] * len(first_cells)
    start = first_row + 1 if options.has_header else first_row
    otherwise_empty = _fill_merged_cells(rows, sheet, start)
    columns = [
        make_column([None if (cell := row[column]) == "" else cell for row in rows[start:]])
        for column in range(len(header))
    ]
    inside, beside = _partition_columns(header, columns, options)
    if not inside:
        raise InputError(
            f"The header of {path} has no rows below it, and the columns beside it have no header. "
            "Put the header above the data."
        )
    if beside:
        notices.append(
            f"These columns of {path} stand apart from the table, and are not read: "
            f"{listing(map(column_letters, beside))}."
        )
    table = WorkbookTable(
        path,
        [header[column] for column in inside],
        [columns[column] for column in inside],
        np.arange(start, len(rows)),
        notices,
        sheet=sheet.name,
        sheet_columns=inside,
    )
    is_non_empty = non_empty_rows(table.columns) & ~np.isin(table.rows, otherwise_empty)
    tidy_table(table, is_non_empty, options)
    return table


def check_workbook_sizes(files: list[Path], source: Path) -> None:
    """Refuse workbooks whose XML is too large together, or that have too large a sheet."""
    size, what = 0, f"bytes in {source}, unpacked"
    for path in files:
        with wrap_parse_errors(path), zipfile.ZipFile(io.BytesIO(read_decompressed(path))) as book:
            parts = [part for part in book.infolist() if part.filename.endswith(".xml")]
            size += sum(part.file_size for part in parts)
            limits.check_limit(what, size, limits.TABLE_BYTES, "Save as CSV.")
            for part in parts:
                _check_extent(book.read(part), path)


def _check_extent(xml: bytes, path: Path) -> None:
    """Refuse a far-off cell. Calamine holds a full rectangle, so one could ask for terabytes."""
    if last_rows := {cell[1]: cell[2] for cell in _FILLED_CELL.finditer(xml)}:
        column = max(column_number(letters.decode()) for letters in last_rows)
        height = max(map(int, last_rows.values()))
        hint = f"A sheet reaches to {column_letters(column)}{height}. Delete any far-off cells."
        limits.check_limit(f"cells in {path}", (column + 1) * height, limits.SHEET_CELLS, hint)


def _choose_sheet(
    book: CalamineWorkbook, options: ReadOptions, notices: list[str]
) -> CalamineSheet:
    """Return the named sheet, or else the first visible one that has an expected column."""
    if name := options.sheet:
        if name not in book.sheet_names:
            hint = suggest(name, book.sheet_names)
            raise InputError(f"{options.path} has no sheet {name!r}. {hint}")
        return book.get_sheet_by_name(name, load_merged_cells=True)
    visible = [
        book.get_sheet_by_name(sheet.name, load_merged_cells=True)
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    non_empty = [sheet for sheet in visible if sheet.height]
    if not non_empty:
        raise InputError(f"{options.path} is empty.")

    def has_expected_name(sheet: CalamineSheet) -> bool:
        top = sheet.to_python(nrows=TOP_ROWS)
        return any(options.expects(cell_to_text(cell)) for row in top for cell in row)

    first, *others = list(filter(has_expected_name, non_empty)) or non_empty
    if others:
        notices.append(
            f"Reading the sheet {first.name!r} of {options.path}. For another, use "
            "--set data.variable=SHEET."
        )
    return first


def _blank_cell_notices(xml: bytes, path: Path) -> list[str]:
    """Return warnings about cells that calamine silently reads as empty."""
    notices = []
    if n_errors := xml.count(b' t="e"'):
        notices.append(
            f"Cells of {path} with errors such as #DIV/0! are read as blank, {n_errors:,} in all."
        )
    if re.search(rb"[<:]f[ >]", xml) and (columns := _FORMULA_WITHOUT_VALUE.findall(xml)):
        notices.append(
            f"The formulas in column {listing(map(bytes.decode, dict.fromkeys(columns)))} of "
            f"{path} have no saved values, so they are blanks. To have them calculated, open "
            "the file in a spreadsheet program and save it."
        )
    return notices


def _fill_merged_cells(rows: list[list[Any]], sheet: CalamineSheet, start: int) -> list[int]:
    """Copy each merged cell down its rows, and return those of them that hold nothing else."""
    covered = [
        (row, top, left)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or []
        if top >= start and left < len(rows[0])
        for row in range(top + 1, min(bottom + 1, len(rows)))
    ]
    otherwise_empty = [row for row, _, _ in covered if set(rows[row]) == {""}]
    for row, top, left in covered:
        rows[row][left] = rows[top][left]
    return otherwise_empty


def _partition_columns(
    header: list[str], columns: list[pa.ChunkedArray], options: ReadOptions
) -> tuple[list[int], list[int]]:
    """Return the columns that belong to the table, and those that stand beside it.

    Empty columns divide the sheet into blocks. A legend or a summary is a block that is shorter
    than the main one, or has no header.
    """
    is_filled = [non_empty_rows([column]) for column in columns]
    runs = groupby(range(len(header)), key=lambda i: bool(header[i] or is_filled[i].any()))
    blocks = [list(block) for is_used, block in runs if is_used]

    def filled_rows(block: list[int]) -> np.ndarray:
        return np.any([is_filled[column] for column in block], axis=0)

    def has_expected_name(block: list[int]) -> bool:
        return any(options.expects(header[column]) for column in block)

    main_block = max(blocks, key=lambda block: (has_expected_name(block), filled_rows(block).sum()))
    main_rows = filled_rows(main_block)
    inside, beside = [], []
    for block in blocks:
        is_named = not options.has_header or any(header[column] for column in block)
        overlaps = (filled_rows(block) & main_rows).sum() >= _MIN_OVERLAP * main_rows.sum()
        if has_expected_name(block) or (overlaps and is_named):
            inside += block
        else:
            beside += block
    return inside, beside
