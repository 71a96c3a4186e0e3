"""A workbook's file is a zip of XML parts. This finds the parts, and edits the cells of a sheet.

It works on the text, since a library that parsed a part would not write all of it back.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from xml.etree import ElementTree

BOOK = "xl/workbook.xml"
_ADDRESS = re.compile(r'(<(?:\w+:)?(?:row|c)\b[^>]*?\sr="[A-Z]*)\d+')


@cache
def element(name: str) -> re.Pattern[str]:
    """Matches an element of this name, in any namespace. It must not nest in itself."""
    return re.compile(
        rf"<(?P<tag>(?:\w+:)?{name})(?=[\s/>])[^>]*?(?:/>|>(?P<inner>.*?)</(?P=tag)>)", re.S
    )


def attribute(xml: str, name: str) -> str:
    """That of the outermost element, or ""."""
    found = re.match(rf'[^>]*?\s{name}="([^"]*)"', xml)
    return found[1] if found else ""


def inner(xml: str, name: str) -> str:
    """What is inside the elements of this name."""
    return "".join(found["inner"] or "" for found in element(name).finditer(xml))


@cache
def column_number(letters: str) -> int:
    return sum((ord(x) - 64) * 26**place for place, x in enumerate(reversed(letters))) - 1


def column_letters(number: int) -> str:
    return (column_letters(number // 26 - 1) if number >= 26 else "") + chr(65 + number % 26)


def position_of(address: str) -> tuple[int, int]:
    """The row and column of a cell such as B7, counted from 0."""
    letters = address.rstrip("0123456789")
    return int(address[len(letters) :]) - 1, column_number(letters)


def area_of(reference: str) -> tuple[range, range]:
    """The rows and columns of a reference such as B7 or B7:C9."""
    corners = reference.split(":")
    (top, left), (bottom, right) = position_of(corners[0]), position_of(corners[-1])
    return range(top, bottom + 1), range(left, right + 1)


def links_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return f"{folder}/_rels/{name}.rels"


def linked_parts(read: Callable[[str], bytes], part: str) -> dict[str, str]:
    """The parts that this one links to, by the links' ids."""
    with suppress(KeyError):
        folder = f"/{posixpath.dirname(part)}"
        return {
            link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, link.attrib["Target"]))[1:]
            for link in ElementTree.fromstring(read(links_part(part)))
        }
    return {}


def sheet_part(read: Callable[[str], bytes], title: str) -> str:
    sheets = ElementTree.fromstring(read(BOOK)).iterfind(".//{*}sheet")
    tags = next(sheet.attrib for sheet in sheets if sheet.get("name") == title)
    link = next(value for tag, value in tags.items() if tag.endswith("}id"))
    return linked_parts(read, BOOK)[link]


class Sheet:
    """A sheet's XML. Rows that are not asked for stay as they are written."""

    def __init__(self, xml: str) -> None:
        opening = re.search(r"<((?:\w+:)?)sheetData[^>]*>", xml)
        assert opening, "a sheet that was read has cells"
        self.prefix = opening[1]
        end = xml.rindex(f"</{self.prefix}sheetData>")
        self.head, self.tail = xml[: opening.end()], xml[end:]
        rows = (found[0] for found in element("row").finditer(xml, opening.end(), end))
        self._rows = {int(attribute(row, "r")) - 1: row for row in rows}
        self._opened: dict[int, dict[int, str]] = {}

    def cells(self, row: int) -> dict[int, str]:
        """The row's cells by their columns. Changes to them are changes to the sheet."""
        if row not in self._opened:
            xml = self._rows.setdefault(row, f'<{self.prefix}row r="{row + 1}"/>')
            cells = (found[0] for found in element("c").finditer(xml))
            self._opened[row] = {position_of(attribute(x, "r"))[1]: x for x in cells}
        return self._opened[row]

    def rows_with(self, text: str) -> list[int]:
        return [row for row, xml in self._rows.items() if text in xml]

    def has_cells_outside(self, columns: list[int], first_row: int) -> bool:
        """Whether any other column holds something, from this row down."""
        inside = "|".join(map(column_letters, columns))
        filled = re.compile(rf'<(?:\w+:)?c\b[^>]*?\sr="(?!(?:{inside})\d)[^>]*(?<!/)>')
        return any(filled.search(xml) for row, xml in self._rows.items() if row >= first_row)

    def cell(self, row: int, column: int, style: str, kind: str, content: str) -> str:
        """A cell's XML."""
        address, tag = f"{column_letters(column)}{row + 1}", f"{self.prefix}c"
        return f'<{tag} r="{address}" s="{style or 0}" t="{kind or "n"}">{content}</{tag}>'

    def tagged(self, name: str, content: str) -> str:
        return f"<{self.prefix}{name}>{content}</{self.prefix}{name}>"

    def xml(self, removed: set[int]) -> str:
        """With the rows below each removed one moved up."""

        def shrunk(found: re.Match[str]) -> str:
            return f"{found[1]}{max(1, int(found[2]) - len(removed))}"

        head = re.sub(r'(dimension ref="[A-Z\d]+:[A-Z]+)(\d+)', shrunk, self.head)
        return "".join([head, *self._written_rows(removed), self.tail])

    def _written_rows(self, removed: set[int]) -> Iterator[str]:
        shift = 0
        for row, xml in sorted(self._rows.items()):
            if row in removed:
                shift += 1
                continue
            if row in self._opened:
                opening = xml[: xml.index(">")].removesuffix("/")
                cells = "".join(cell for _, cell in sorted(self._opened[row].items()))
                xml = f"{opening}>{cells}</{self.prefix}row>"
            yield _renumbered(xml, row - shift) if shift else xml


def _renumbered(xml: str, row: int) -> str:
    number = str(row + 1)
    return _ADDRESS.sub(lambda found: found[1] + number, xml)
