"""Change labels and drop rows in a workbook, and leave all else in it as it was.

See `ooxml.py` for the meaning of the XML tags.
"""

import io
import logging
import re
import zipfile
from collections import defaultdict
from datetime import datetime, timedelta
from html import escape, unescape
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.compression import read_decompressed
from sgr_cli.datasets.formats.arrow import is_canonical_number
from sgr_cli.datasets.formats.excel.ooxml import (
    WORKBOOK_PART,
    Position,
    SheetXml,
    WorkbookParts,
    column_letters,
    column_number,
    element_pattern,
    find_sheet_part,
    get_attribute,
    inner_xml,
    parse_range,
    relationships_part,
)
from sgr_cli.datasets.formats.excel.scrubbing import erase_copies, erase_shared_strings
from sgr_cli.datasets.formats.table import Edits, Table

# The parts and elements that are known never to refer to a cell by its address
_SAFE_PART = re.compile(
    r"\[Content_Types\]\.xml|.*\.rels|.*/|docProps/.*"
    r"|xl/(workbook|styles|sharedStrings|theme/\w+|worksheets/\w+)\.xml|xl/printerSettings/.*"
)
_SAFE_ELEMENT = re.compile(
    r"worksheet|sheet(Pr|Views?|FormatPr|Data|Protection)|tabColor|(outline|pageSetUp|phonetic)Pr"
    r"|dimension|pane|selection|cols?|printOptions|page(Margins|Setup)|\w*(Header|Footer)|mergeCells?"
)
# A string, a sheet's or a table's name, or else the `address` of a cell, of columns or of rows
_FORMULA_TOKEN = re.compile(
    r""""[^"]*"|'[^']*'|\[(?:'.|[^\]])*\]|(?<![\w.$])(?P<address>\$?[A-Z]{1,3}\$?\d+"""
    r"|\$?[A-Z]{1,3}:\$?[A-Z]{1,3}|\$?\d+:\$?\d+)(?![\w.(!\[])"
)
_CELL_WITHOUT_ADDRESS = re.compile(r'<(\w+:)?(row|c)(?![^>]*\sr=")[\s>]')
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)")  # written as _x001F_
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMERIC = "n"  # the type of a cell that holds a number or a date
log = logging.getLogger(__name__)


class _CellValue(NamedTuple):
    """What a cell holds: its attribute `t`, and its inner XML."""

    type: str
    content: str


def edit_workbook(table: Table, title: str, sheet_columns: list[int], edits: Edits) -> bytes:
    """Return the edited workbook. The table was read from these columns of the sheet `title`."""
    with zipfile.ZipFile(io.BytesIO(read_decompressed(table.path))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet_part = find_sheet_part(parts.__getitem__, title)
    xml = parts[sheet_part].decode()
    if _CELL_WITHOUT_ADDRESS.search(xml[: xml.rindex("sheetData>")]):
        raise InputError(
            f"{table.path} does not give its cells' addresses. Save it in a spreadsheet program, "
            "and run the command on that copy."
        )

    sheet, label_column = SheetXml(xml), sheet_columns[edits.column]
    dropped = {(row, column) for row in edits.dropped for column in sheet_columns}
    touched = dropped | {(row, label_column) for row in edits.labels}
    top_rows = _unmerge_cells(sheet, touched, label_column)
    _unshare_formulas(sheet, touched, table.path)
    old_label_cells = [sheet.cells(row).get(label_column, "") for row in edits.labels]
    _write_labels(sheet, label_column, table.columns[edits.column].type, edits, top_rows)
    dropped_cells = [sheet.cells(row).pop(column, "") for row, column in dropped]

    deleted_rows = edits.dropped
    if deleted_rows and not _can_shift_rows(parts, sheet, min(deleted_rows), sheet_columns):
        deleted_rows = set()
        log.warning(
            "Other content of %s may point to cells by address, so the dropped rows are left "
            "empty, and the others stay where they are.",
            table.path,
        )
    parts[sheet_part] = sheet.to_xml(deleted_rows).encode()
    shared_strings = erase_shared_strings(parts, dropped_cells + old_label_cells)
    if dropped:
        erase_copies(parts, title, table, dropped, dropped_cells, shared_strings)
    _request_recalculation(parts)

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _unmerge_cells(sheet: SheetXml, touched: set[Position], label_column: int) -> dict[int, int]:
    """Split each merged cell that an edit touches, and give its value to each of its rows.

    For the labels that stay merged, map each row to the top row, which stores the label.
    """
    top_rows: dict[int, int] = {}

    def split(merge: re.Match[str]) -> str:
        rows, (column, *_) = parse_range(get_attribute(merge[0], "ref"))
        if len(rows) == 1 or touched.isdisjoint((row, column) for row in rows):
            if column == label_column:
                top_rows.update(dict.fromkeys(rows, rows[0]))
            return merge[0]
        if top := sheet.cells(rows[0]).get(column):
            for row in rows[1:]:
                if any(inner_xml(cell, "c") for cell in sheet.cells(row).values()):
                    sheet.set_cell(row, column, get_attribute(top, "s"), *_read_value(sheet, top))
        return ""

    def split_all(merges: re.Match[str]) -> str:
        remaining = element_pattern("mergeCell").sub(split, merges["inner"] or "")
        if remaining == merges["inner"]:
            return merges[0]
        return sheet.make_element("mergeCells", remaining) if remaining.strip() else ""

    sheet.tail = element_pattern("mergeCells").sub(split_all, sheet.tail)
    return top_rows


def _unshare_formulas(sheet: SheetXml, touched: set[Position], path: Path) -> None:
    """Give each cell its own copy of a shared formula, if the cell that stores it is touched.

    A filled-down formula is stored only in its first cell. An array formula cannot be split.
    """
    groups: dict[str, list[tuple[Position, re.Match[str]]]] = defaultdict(list)
    for row in sorted({*sheet.rows_containing('t="shared"'), *sheet.rows_containing('t="array"')}):
        for column, cell in sheet.cells(row).items():
            if not (formula := element_pattern("f").search(cell)):
                continue
            if get_attribute(formula[0], "t") == "shared":
                groups[get_attribute(formula[0], "si")].append(((row, column), formula))
            elif ":" in (reference := get_attribute(formula[0], "ref")):
                rows, columns = parse_range(reference)
                if any((i, j) in touched for i in rows for j in columns):
                    raise InputError(
                        f"The cells {reference} of {path} are filled by one array formula, so "
                        "they cannot change one by one. Paste them as values, and run it again."
                    )
    for members in groups.values():
        with_text = ((position, formula) for position, formula in members if formula["inner"])
        (top, left), stored = next(with_text, members[0])
        if (top, left) in touched:
            for (row, column), formula in members:
                text = _translate_formula(unescape(stored["inner"] or ""), row - top, column - left)
                own_formula = sheet.make_element("f", escape(text, quote=False))
                sheet.cells(row)[column] = formula.string.replace(formula[0], own_formula)


def _translate_formula(formula: str, down: int, right: int) -> str:
    """Return the formula as it reads when it is copied to another cell.

    >>> _translate_formula('SUM($A2:B$2,C:C)&"A2"&LOG10(Other!#REF!)', 1, 1)
    'SUM($A3:C$2,D:D)&"A2"&LOG10(Other!#REF!)'
    """

    def shift(coordinate: re.Match[str]) -> str:
        if coordinate[0].startswith("$"):
            return coordinate[0]
        if coordinate[0].isdigit():
            return str(int(coordinate[0]) + down)
        return column_letters(column_number(coordinate[0]) + right)

    def translate(token: re.Match[str]) -> str:
        return re.sub(r"\$?([A-Z]+|\d+)", shift, token[0]) if token["address"] else token[0]

    return _FORMULA_TOKEN.sub(translate, formula)


def _write_labels(
    sheet: SheetXml, column: int, dtype: pa.DataType, edits: Edits, top_rows: dict[int, int]
) -> None:
    """Write the new labels. A class that the sheet already has is stored as it is elsewhere."""

    def label_cell(row: int) -> str:
        return sheet.cells(top_rows.get(row, row))[column]

    values = edits.stored_forms(lambda row: _read_value(sheet, label_cell(row)))
    # A date is stored as a number of days, and only the cell's style shows it as a date.
    date_styles = {
        label: get_attribute(label_cell(rows[0]), "s")
        for label, rows in edits.examples.items()
        if values[label].type == _NUMERIC and _DATE.match(label)
    }
    for label in set(edits.labels.values()) - set(values):
        if date_styles and (date := _parse_date(label)):
            # Workbooks differ in their day 0, so count from a date that this one has.
            known, style = next(iter(date_styles.items()))
            days = (date - datetime.fromisoformat(known)) / timedelta(days=1)
            serial = round(float(inner_xml(values[known].content, "v")) + days)
            values[label] = _CellValue(_NUMERIC, sheet.make_element("v", str(serial)))
            date_styles[label] = style
        else:
            values[label] = _encode_label(sheet, label, dtype)
    for row, label in edits.labels.items():
        style = date_styles.get(label) or get_attribute(sheet.cells(row).get(column, ""), "s")
        is_plain_number = values[label].type == _NUMERIC and label not in date_styles
        if is_plain_number and style in date_styles.values():
            style = ""
        sheet.set_cell(row, column, style, *values[label])


def _parse_date(label: str) -> datetime | None:
    try:
        return datetime.fromisoformat(label) if _DATE.fullmatch(label) else None
    except ValueError:
        return None


def _read_value(sheet: SheetXml, cell: str) -> _CellValue:
    """Return what a cell holds, without any formula that computed it."""
    cell_type = get_attribute(cell, "t") or _NUMERIC
    if cell_type == "str":  # the text result of a formula
        return _inline_string(sheet, inner_xml(cell, "v"))
    return _CellValue(cell_type, element_pattern("f").sub("", inner_xml(cell, "c")))


def _encode_label(sheet: SheetXml, label: str, dtype: pa.DataType) -> _CellValue:
    """Return a new class as a number or a boolean if the other labels are, and else as text."""
    if pa.types.is_floating(dtype) and is_canonical_number(label):
        return _CellValue(_NUMERIC, sheet.make_element("v", label))
    if pa.types.is_boolean(dtype) and label in ("True", "False"):
        return _CellValue("b", sheet.make_element("v", str(int(label == "True"))))
    text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(label, quote=False))
    return _inline_string(sheet, text)


def _inline_string(sheet: SheetXml, escaped: str) -> _CellValue:
    tag = f"{sheet.prefix}t"
    text = f'<{tag} xml:space="preserve">{escaped}</{tag}>'
    return _CellValue("inlineStr", sheet.make_element("is", text))


def _can_shift_rows(
    parts: WorkbookParts, sheet: SheetXml, first_row: int, sheet_columns: list[int]
) -> bool:
    """Return whether the rows from `first_row` down can move up without breaking anything.

    They can only if nothing in the workbook may refer to a cell, and nothing is beside the table.
    """
    has_named_ranges = re.search(rb"definedName\s", parts[WORKBOOK_PART])
    if has_named_ranges or not all(map(_SAFE_PART.fullmatch, parts)):
        return False
    for name, content in parts.items():
        if re.fullmatch(r"xl/worksheets/\w+\.xml", name):
            pieces = content.split(b"sheetData")
            around_cells = (pieces[0] + b"sheetData" + pieces[-1]).decode()
            tags = re.findall(r"<(?:\w+:)?(\w+)", around_cells)
            if _has_formulas(content) or not all(map(_SAFE_ELEMENT.fullmatch, tags)):
                return False
    for merge in element_pattern("mergeCell").finditer(sheet.tail):
        merged_rows, _ = parse_range(get_attribute(merge[0], "ref"))
        if merged_rows.stop > first_row:
            return False
    return not sheet.has_cells_outside(sheet_columns, first_row)


def _has_formulas(content: bytes) -> bool:
    return bool(re.search(rb"[<:]f[\s/>]", content))


def _request_recalculation(parts: WorkbookParts) -> None:
    """Remove the stored order of calculation, and have formulas recalculated on opening."""
    parts.pop("xl/calcChain.xml", None)
    for name in ("[Content_Types].xml", relationships_part(WORKBOOK_PART)):
        parts[name] = re.sub(rb"<[^<>]*calcChain\.xml[^<>]*/>", b"", parts[name])
    if any(_has_formulas(content) for name, content in parts.items() if "sheets/" in name):
        book = re.sub(rb' fullCalcOnLoad="\w*"', b"", parts[WORKBOOK_PART])
        parts[WORKBOOK_PART] = re.sub(rb"<(\w+:)?calcPr", rb'\g<0> fullCalcOnLoad="1"', book)
