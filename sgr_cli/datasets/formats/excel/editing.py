"""A workbook with some labels changed and some rows gone, and all else as it was."""

import io
import logging
import re
import zipfile
from collections import defaultdict
from datetime import datetime, timedelta
from html import escape, unescape
from typing import NamedTuple

import pyarrow as pa

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.compression import read_decompressed
from sgr_cli.datasets.formats.arrow import is_canonical_number
from sgr_cli.datasets.formats.excel.ooxml import (
    BOOK,
    Sheet,
    area_of,
    attribute,
    column_letters,
    column_number,
    element,
    inner,
    links_part,
    sheet_part,
)
from sgr_cli.datasets.formats.excel.scrubbing import erase_traces
from sgr_cli.datasets.formats.table import Edits, Table

# All that is known to point to no cell. Anything else might, and so keeps the rows in place.
_PLAIN_PART = re.compile(
    r"\[Content_Types\]\.xml|.*\.rels|.*/|docProps/.*"
    r"|xl/(workbook|styles|sharedStrings|theme/\w+|worksheets/\w+)\.xml|xl/printerSettings/.*"
)
_PLAIN_ELEMENT = re.compile(
    r"worksheet|sheet(Pr|Views?|FormatPr|Data|Protection)|tabColor|(outline|pageSetUp|phonetic)Pr"
    r"|dimension|pane|selection|cols?|printOptions|page(Margins|Setup)|\w*(Header|Footer)|mergeCells?"
)
# In a formula: text, a sheet's or a table's name, or else cells, whole columns or whole rows.
_REFERENCE = re.compile(
    r""""[^"]*"|'[^']*'|\[(?:'.|[^\]])*\]|(?<![\w.$])(?P<address>\$?[A-Z]{1,3}\$?\d+"""
    r"|\$?[A-Z]{1,3}:\$?[A-Z]{1,3}|\$?\d+:\$?\d+)(?![\w.(!\[])"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
log = logging.getLogger(__name__)
Position = tuple[int, int]


class _Value(NamedTuple):
    kind: str
    content: str


def edited_workbook(table: Table, places: list[int], edits: Edits) -> bytes:
    """`places` are those of the table's columns in its sheet."""
    with zipfile.ZipFile(io.BytesIO(read_decompressed(table.path))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    name = sheet_part(parts.__getitem__, str(table.sheet))
    xml = parts[name].decode()
    if re.search(r'<(\w+:)?(row|c)(?![^>]*\sr=")[\s>]', xml[: xml.rindex("sheetData>")]):
        raise InputError(
            f"{table.path} does not give its cells' addresses. Save it in a spreadsheet program, "
            "and run the command on that copy."
        )
    sheet, column = Sheet(xml), places[edits.column]
    dropped = {(row, place) for row in edits.dropped for place in places}
    touched = dropped | {(row, column) for row in edits.labels}
    origins = _unmerge(sheet, touched, column)
    _release_formulas(sheet, touched, table)
    replaced = [sheet.cells(row).get(column, "") for row in edits.labels]
    _write_labels(sheet, table, column, edits, origins)
    removed = [sheet.cells(row).pop(place, "") for row, place in dropped]

    can_move = bool(edits.dropped) and _rows_can_move(parts, sheet, edits.dropped, places)
    parts[name] = sheet.xml(removed=edits.dropped if can_move else set()).encode()
    if edits.dropped and not can_move:
        log.warning(
            "Other content of %s may point to cells by address, so the dropped rows are left "
            "empty, and the others stay where they are.",
            table.path,
        )
    erase_traces(parts, name, table, dropped, removed, replaced)
    _ask_to_recalculate(parts)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for part, data in parts.items():
            archive.writestr(zipfile.ZipInfo(part), data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _unmerge(sheet: Sheet, touched: set[Position], labels: int) -> dict[int, int]:
    """Give each row of a touched merged cell its value. Returns where merged labels are stored."""
    origins: dict[int, int] = {}

    def split(merge: re.Match[str]) -> str:
        rows, (column, *_) = area_of(attribute(merge[0], "ref"))
        if len(rows) == 1 or touched.isdisjoint((row, column) for row in rows):
            origins.update(dict.fromkeys(rows if column == labels else (), rows[0]))
            return merge[0]
        if first := sheet.cells(rows[0]).get(column):
            for row in rows[1:]:
                if any(inner(cell, "c") for cell in sheet.cells(row).values()):
                    value = _value_of(sheet, first)
                    sheet.cells(row)[column] = sheet.cell(
                        row, column, attribute(first, "s"), *value
                    )
        return ""

    def recounted(merges: re.Match[str]) -> str:
        left = element("mergeCell").sub(split, merges["inner"] or "")
        if left == merges["inner"]:
            return merges[0]
        return sheet.tagged("mergeCells", left) if left.strip() else ""

    sheet.tail = element("mergeCells").sub(recounted, sheet.tail)
    return origins


def _release_formulas(sheet: Sheet, touched: set[Position], table: Table) -> None:
    """A filled-down formula is stored in its first cell alone. If that goes, the others get it."""
    groups: dict[str, list[tuple[Position, re.Match[str]]]] = defaultdict(list)
    for row in sorted({*sheet.rows_with('t="shared"'), *sheet.rows_with('t="array"')}):
        for column, cell in sheet.cells(row).items():
            if not (formula := element("f").search(cell)):
                continue
            if attribute(formula[0], "t") == "shared":
                groups[attribute(formula[0], "si")].append(((row, column), formula))
            elif ":" in (reference := attribute(formula[0], "ref")):
                rows, columns = area_of(reference)
                if any((i, j) in touched for i in rows for j in columns):
                    raise InputError(
                        f"The cells {reference} of {table.path} are filled by one array formula, "
                        "and cannot change singly. Paste them as values, and run it again."
                    )
    for members in groups.values():
        (top, left), first = next((x for x in members if x[1]["inner"]), members[0])
        if (top, left) in touched:
            for (row, column), formula in members:
                moved = _moved(unescape(first["inner"] or ""), row - top, column - left)
                own = sheet.tagged("f", escape(moved, quote=False))
                sheet.cells(row)[column] = formula.string.replace(formula[0], own)


def _moved(formula: str, down: int, right: int) -> str:
    """The formula as it is when copied to another cell.

    >>> _moved('SUM($A2:B$2,C:C)&"A2"&LOG10(Other!#REF!)', 1, 1)
    'SUM($A3:C$2,D:D)&"A2"&LOG10(Other!#REF!)'
    """

    def step(part: re.Match[str]) -> str:
        if part[0].startswith("$"):
            return part[0]
        if part[0].isdigit():
            return str(int(part[0]) + down)
        return column_letters(column_number(part[0]) + right)

    def move(found: re.Match[str]) -> str:
        return re.sub(r"\$?([A-Z]+|\d+)", step, found[0]) if found["address"] else found[0]

    return _REFERENCE.sub(move, formula)


def _write_labels(
    sheet: Sheet, table: Table, column: int, edits: Edits, origins: dict[int, int]
) -> None:
    def stored(row: int) -> str:
        return sheet.cells(origins.get(row, row))[column]

    values = edits.stored_forms(lambda row: _value_of(sheet, stored(row)))
    # A date is a number that its cell's style shows as one.
    date_styles = {
        label: attribute(stored(rows[0]), "s")
        for label, rows in edits.examples.items()
        if values[label].kind == "n" and _DATE.match(label)
    }
    for label in set(edits.labels.values()) - set(values):
        if date_styles and (day := _day(label)):
            other, style = next(iter(date_styles.items()))
            days = (day - datetime.fromisoformat(other)) / timedelta(days=1)
            serial = round(float(inner(values[other].content, "v")) + days)
            values[label], date_styles[label] = _Value("n", sheet.tagged("v", str(serial))), style
        else:
            values[label] = _new_value(sheet, label, table.columns[edits.column].type)
    for row, label in edits.labels.items():
        style = date_styles.get(label) or attribute(sheet.cells(row).get(column, ""), "s")
        if values[label].kind == "n" and label not in date_styles and style in date_styles.values():
            style = ""
        sheet.cells(row)[column] = sheet.cell(row, column, style, *values[label])


def _day(label: str) -> datetime | None:
    try:
        return datetime.fromisoformat(label) if _DATE.fullmatch(label) else None
    except ValueError:
        return None


def _value_of(sheet: Sheet, cell: str) -> _Value:
    """What a cell holds, without any formula that gave it."""
    kind = attribute(cell, "t") or "n"
    if kind == "str":
        return _text(sheet, inner(cell, "v"))
    return _Value(kind, element("f").sub("", inner(cell, "c")))


def _new_value(sheet: Sheet, label: str, kind: pa.DataType) -> _Value:
    if pa.types.is_floating(kind) and is_canonical_number(label):
        return _Value("n", sheet.tagged("v", label))
    if pa.types.is_boolean(kind) and label in ("True", "False"):
        return _Value("b", sheet.tagged("v", str(int(label == "True"))))
    unwritable = r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)"
    text = re.sub(unwritable, lambda found: f"_x{ord(found[0]):04X}_", escape(label, quote=False))
    return _text(sheet, text)


def _text(sheet: Sheet, escaped: str) -> _Value:
    tag = f"{sheet.prefix}t"
    return _Value("inlineStr", sheet.tagged("is", f'<{tag} xml:space="preserve">{escaped}</{tag}>'))


def _rows_can_move(
    parts: dict[str, bytes], sheet: Sheet, dropped: set[int], places: list[int]
) -> bool:
    """Only if nothing can point to a cell, and nothing stands beside the table."""
    if not all(map(_PLAIN_PART.fullmatch, parts)) or re.search(rb"definedName\s", parts[BOOK]):
        return False
    for name, content in parts.items():
        if re.fullmatch(r"xl/worksheets/\w+\.xml", name):
            pieces = content.split(b"sheetData")
            around = (pieces[0] + b"sheetData" + pieces[-1]).decode()
            tags = re.findall(r"<(?:\w+:)?(\w+)", around)
            if _has_formulas(content) or not all(map(_PLAIN_ELEMENT.fullmatch, tags)):
                return False
    first = min(dropped)
    merges = (attribute(found[0], "ref") for found in element("mergeCell").finditer(sheet.tail))
    if any(area_of(reference)[0].stop > first for reference in merges):
        return False
    return not sheet.has_cells_outside(places, first)


def _has_formulas(content: bytes) -> bool:
    return bool(re.search(rb"[<:]f[\s/>]", content))


def _ask_to_recalculate(parts: dict[str, bytes]) -> None:
    """The program that opens the file is to calculate anew, in an order that it finds itself."""
    parts.pop("xl/calcChain.xml", None)
    for part in ("[Content_Types].xml", links_part(BOOK)):
        parts[part] = re.sub(rb"<[^<>]*calcChain\.xml[^<>]*/>", b"", parts[part])
    if not any(_has_formulas(content) for name, content in parts.items() if "sheets/" in name):
        return
    book = re.sub(rb' fullCalcOnLoad="\w*"', b"", parts[BOOK])
    parts[BOOK] = re.sub(rb"<(\w+:)?calcPr", rb'\g<0> fullCalcOnLoad="1"', book)
