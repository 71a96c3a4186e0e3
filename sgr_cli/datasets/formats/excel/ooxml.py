"""Find the parts of an .xlsx file, and edit the cells in the XML of a sheet.

The file is a zip archive of XML *parts* (Office Open XML). The tags used in this package are:

    <row r="7">   a row, with its number     <v>   a value, or the index of a shared string
    <c r="B7">    a cell, with its address,  <f>   a formula
                  style `s` and type `t`     <t>   text, in <is> (inline) or <si> (shared)

Parts are edited as text, since a library that parsed one would not write all of it back.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cache
from xml.etree import ElementTree

WORKBOOK_PART = "xl/workbook.xml"
WorkbookParts = dict[str, bytes]  # the content of each member of the archive
Position = tuple[int, int]  # the row and the column of a cell, from 0
_ROW_NUMBER = re.compile(r'(<(?:\w+:)?(?:row|c)\b[^>]*?\sr="[A-Z]*)\d+')


@cache
def element_pattern(tag: str) -> re.Pattern[str]:
    """Return a pattern for the elements with this tag, in any namespace. They must not nest."""
    return re.compile(
        rf"<(?P<tag>(?:\w+:)?{tag})(?=[\s/>])[^>]*?(?:/>|>(?P<inner>.*?)</(?P=tag)>)", re.S
    )


def get_attribute(xml: str, name: str) -> str:
    """Return an attribute of the outermost element, or "" if it has none."""
    found = re.match(rf'[^>]*?\s{name}="([^"]*)"', xml)
    return found[1] if found else ""


def inner_xml(xml: str, tag: str) -> str:
    """Return the joined content of all elements with this tag."""
    return "".join(found["inner"] or "" for found in element_pattern(tag).finditer(xml))


@cache
def column_number(letters: str) -> int:
    """Return 0 for the column A, and 26 for AA."""
    digits = (ord(letter) - ord("A") + 1 for letter in reversed(letters))
    return sum(digit * 26**power for power, digit in enumerate(digits)) - 1


def column_letters(number: int) -> str:
    """Return A for the column 0, and AA for 26."""
    return (column_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def parse_address(address: str) -> Position:
    """Return the position of a cell such as B7."""
    letters = address.rstrip("0123456789")
    return int(address[len(letters) :]) - 1, column_number(letters)


def parse_range(reference: str) -> tuple[range, range]:
    """Return the rows and the columns of a reference such as B7 or B7:C9."""
    corners = reference.split(":")
    (top, left), (bottom, right) = parse_address(corners[0]), parse_address(corners[-1])
    return range(top, bottom + 1), range(left, right + 1)


def relationships_part(part: str) -> str:
    """Return the name of the part that lists what this part links to."""
    folder, name = posixpath.split(part)
    return f"{folder}/_rels/{name}.rels"


def related_parts(read_part: Callable[[str], bytes], part: str) -> dict[str, str]:
    """Return the names of the parts that this one links to, by the ids of the links."""
    folder = f"/{posixpath.dirname(part)}"
    try:
        links = ElementTree.fromstring(read_part(relationships_part(part)))
        targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    except KeyError:  # it links to nothing
        return {}
    return {key: posixpath.normpath(posixpath.join(folder, to))[1:] for key, to in targets.items()}


def find_sheet_part(read_part: Callable[[str], bytes], title: str) -> str:
    """Return the name of the part that holds the sheet with this title."""
    sheets = ElementTree.fromstring(read_part(WORKBOOK_PART)).iterfind(".//{*}sheet")
    attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == title)
    link = next(value for name, value in attributes.items() if name.endswith("}id"))
    return related_parts(read_part, WORKBOOK_PART)[link]


class SheetXml:
    """The XML of a sheet, with cells that can be changed. Other rows stay as they were written."""

    def __init__(self, xml: str) -> None:
        opening = re.search(r"<((?:\w+:)?)sheetData[^>]*>", xml)
        assert opening, "a sheet that was read has cells"
        self.prefix = opening[1]  # of the namespace, such as "x:"
        end = xml.rindex(f"</{self.prefix}sheetData>")
        self.head, self.tail = xml[: opening.end()], xml[end:]  # before and after the rows
        rows = (found[0] for found in element_pattern("row").finditer(xml, opening.end(), end))
        self._rows = {int(get_attribute(row, "r")) - 1: row for row in rows}
        self._parsed_rows: dict[int, dict[int, str]] = {}

    def cells(self, row: int) -> dict[int, str]:
        """Return the XML of a row's cells by column. Changing the dict changes the sheet."""
        if row not in self._parsed_rows:
            xml = self._rows.setdefault(row, f'<{self.prefix}row r="{row + 1}"/>')
            cells = (found[0] for found in element_pattern("c").finditer(xml))
            self._parsed_rows[row] = {parse_address(get_attribute(c, "r"))[1]: c for c in cells}
        return self._parsed_rows[row]

    def set_cell(self, row: int, column: int, style: str, cell_type: str, content: str) -> None:
        address, tag = f"{column_letters(column)}{row + 1}", f"{self.prefix}c"
        attributes = f'r="{address}" s="{style or 0}" t="{cell_type}"'
        self.cells(row)[column] = f"<{tag} {attributes}>{content}</{tag}>"

    def make_element(self, tag: str, content: str) -> str:
        return f"<{self.prefix}{tag}>{content}</{self.prefix}{tag}>"

    def rows_containing(self, text: str) -> list[int]:
        return [row for row, xml in self._rows.items() if text in xml]

    def has_cells_outside(self, columns: list[int], first_row: int) -> bool:
        """Return whether any other column holds something, from this row down."""
        inside = "|".join(map(column_letters, columns))
        filled = re.compile(rf'<(?:\w+:)?c\b[^>]*?\sr="(?!(?:{inside})\d)[^>]*(?<!/)>')
        return any(filled.search(xml) for row, xml in self._rows.items() if row >= first_row)

    def to_xml(self, deleted_rows: set[int]) -> str:
        """Return the edited XML. The rows below a deleted one move up."""

        def shrink(dimension: re.Match[str]) -> str:
            return f"{dimension[1]}{max(1, int(dimension[2]) - len(deleted_rows))}"

        head = re.sub(r'(dimension ref="[A-Z\d]+:[A-Z]+)(\d+)', shrink, self.head)
        return "".join([head, *self._iter_rows(deleted_rows), self.tail])

    def _iter_rows(self, deleted_rows: set[int]) -> Iterator[str]:
        """Yield the XML of each remaining row, with its edited cells and its new number."""
        shift = 0
        for row, xml in sorted(self._rows.items()):
            if row in deleted_rows:
                shift += 1
                continue
            if row in self._parsed_rows:
                opening = xml[: xml.index(">")].removesuffix("/")
                cells = "".join(cell for _, cell in sorted(self._parsed_rows[row].items()))
                xml = f"{opening}>{cells}</{self.prefix}row>"
            yield _renumber_row(xml, row - shift) if shift else xml


def _renumber_row(xml: str, row: int) -> str:
    number = str(row + 1)
    return _ROW_NUMBER.sub(lambda found: found[1] + number, xml)
