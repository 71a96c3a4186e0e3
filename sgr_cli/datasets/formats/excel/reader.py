"""Excel workbooks. Calamine reads a sheet, and a fix edits its XML in place."""

import io
import re
import zipfile
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing, suggest
from sgr_cli.common.files import wrap_parse_errors
from sgr_cli.datasets.compression import read_decompressed
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.formats.arrow import cell_to_text, make_column
from sgr_cli.datasets.formats.excel.editing import edited_workbook
from sgr_cli.datasets.formats.excel.ooxml import column_letters, column_number, sheet_part
from sgr_cli.datasets.formats.table import EditableTable, Edits, ReadOptions, Table
from sgr_cli.datasets.formats.untidy import TOP_ROWS, filled_rows, first_row, keep_samples

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_UNSAVED_FORMULA = re.compile(
    rb'<(?:\w+:)?c (?![^>]*t="str")[^>]*?\br="([A-Z]+)[^>]*>\s*<(?:\w+:)?f\b[^>]*'
    rb"(?:/>|>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v\s*(?:/>|></)|</)"
)
_ALONGSIDE = 0.8  # of the table's rows that a block of columns must fill to be part of it


@dataclass(eq=False, kw_only=True)
class WorkbookTable(EditableTable):
    sheet: str
    places: list[int]  # of the columns in the sheet

    def apply_edits(self, edits: Edits) -> bytes:
        return edited_workbook(self, self.places, edits)


def read(options: ReadOptions) -> Table:
    path, notices, content = options.path, list[str](), read_decompressed(options.path)
    with wrap_parse_errors(path), zipfile.ZipFile(io.BytesIO(content)) as archive:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            sheet = _chosen_sheet(book, options, notices)
        xml = archive.read(sheet_part(archive.read, sheet.name))
        if errors := xml.count(b' t="e"'):
            notices.append(f"Cells of {path} with errors such as #DIV/0! are blanks: {errors:,}.")
        if re.search(rb"[<:]f[ >]", xml) and (unsaved := _UNSAVED_FORMULA.findall(xml)):
            notices.append(
                f"The formulas in column {listing(x.decode() for x in dict.fromkeys(unsaved))} of "
                f"{path} have no saved values, so they are blanks. To have them calculated, open "
                "the file in a spreadsheet program and save it."
            )
        rows = sheet.to_python(skip_empty_area=False)

    top = _top(rows)
    number = list(top)[first_row(options, list(top.values()))]
    names = top[number] if options.has_header else [""] * len(top[number])
    start = number + options.has_header
    covered = _spread_merged_cells(rows, sheet, start)
    columns = [
        make_column([None if (cell := row[place]) == "" else cell for row in rows[start:]])
        for place in range(len(names))
    ]
    places = _table_columns(names, columns, options, notices)
    table = WorkbookTable(
        path,
        [names[place] for place in places],
        [columns[place] for place in places],
        np.arange(start, len(rows)),
        notices,
        sheet=sheet.name,
        places=places,
    )
    keep_samples(table, options, filled_rows(table.columns) & ~np.isin(table.rows, covered))
    return table


def check_size(files: list[Path], source: Path) -> None:
    """A sheet is held as a full rectangle, so one far-off cell can ask for terabytes."""
    size = 0
    for path in files:
        with (
            wrap_parse_errors(path),
            zipfile.ZipFile(io.BytesIO(read_decompressed(path))) as archive,
        ):
            parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
            size += sum(part.file_size for part in parts)
            what = f"bytes in {source}, unpacked"
            limits.check_limit(what, size, limits.TABLE_BYTES, "Save as CSV.")
            for part in parts:
                _check_cells(archive.read(part), path)


def _check_cells(xml: bytes, path: Path) -> None:
    if last_rows := {cell[1]: cell[2] for cell in _FILLED_CELL.finditer(xml)}:
        column = max(column_number(letters.decode()) for letters in last_rows)
        height = max(map(int, last_rows.values()))
        hint = f"A sheet reaches to {column_letters(column)}{height}. Delete any stray cells."
        limits.check_limit(f"cells in {path}", (column + 1) * height, limits.SHEET_CELLS, hint)


def _chosen_sheet(
    book: CalamineWorkbook, options: ReadOptions, notices: list[str]
) -> CalamineSheet:
    """The named sheet, or else the first visible one that has an expected column."""
    if name := options.sheet:
        if name not in book.sheet_names:
            hint = suggest(name, book.sheet_names)
            raise InputError(f"{options.path} has no sheet {name!r}. {hint}")
        return book.get_sheet_by_name(name, load_merged_cells=True)
    visible = [
        book.get_sheet_by_name(about.name, load_merged_cells=True)
        for about in book.sheets_metadata
        if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
    ]
    filled = [sheet for sheet in visible if sheet.height]
    if not filled:
        raise InputError(f"{options.path} is empty.")

    def has_expected(sheet: CalamineSheet) -> bool:
        top = sheet.to_python(nrows=TOP_ROWS)
        return not options.expected.isdisjoint(
            column_key(cell_to_text(cell)) for row in top for cell in row
        )

    first, *others = list(filter(has_expected, filled)) or filled
    if others:
        notices.append(
            f"Reading the sheet {first.name!r} of {options.path}. For another, use "
            "--set data.variable=SHEET."
        )
    return first


def _top(rows: list[list[Any]]) -> dict[int, list[str]]:
    """The first filled rows as text, by their numbers."""
    top = {}
    for number, row in enumerate(rows):
        if any(cells := [cell_to_text(cell).strip() for cell in row]):
            top[number] = cells
        if len(top) == TOP_ROWS:
            break
    return top


def _spread_merged_cells(rows: list[list[Any]], sheet: CalamineSheet, start: int) -> list[int]:
    """A merged cell holds for all of its rows. Returns those that have nothing else."""
    covered = [
        (row, top, left)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or []
        if top >= start and left < len(rows[0])
        for row in range(top + 1, min(bottom + 1, len(rows)))
    ]
    empty = [row for row, _, _ in covered if set(rows[row]) == {""}]
    for row, top, left in covered:
        rows[row][left] = rows[top][left]
    return empty


def _table_columns(
    names: list[str], columns: list[pa.ChunkedArray], options: ReadOptions, notices: list[str]
) -> list[int]:
    """The table's columns. A legend or a summary stands beyond an empty one, and is shorter."""
    is_filled = [filled_rows([column]) for column in columns]
    runs = groupby(range(len(names)), key=lambda i: bool(names[i] or is_filled[i].any()))
    blocks = [list(places) for is_used, places in runs if is_used]

    def rows_of(block: list[int]) -> np.ndarray:
        return np.any([is_filled[place] for place in block], axis=0)

    def is_expected(block: list[int]) -> bool:
        return any(column_key(names[place]) in options.expected for place in block)

    main = rows_of(max(blocks, key=lambda block: (is_expected(block), rows_of(block).sum())))
    inside, beside = [], []
    for block in blocks:
        is_named = not options.has_header or any(names[place] for place in block)
        is_alongside = (rows_of(block) & main).sum() >= _ALONGSIDE * main.sum()
        if is_expected(block) or (is_alongside and is_named):
            inside += block
        else:
            beside += block
    if beside:
        notices.append(
            f"These columns of {options.path} stand apart from the table, and are not read: "
            f"{listing(map(column_letters, beside))}."
        )
    return inside
