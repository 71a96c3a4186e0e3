"""The other places where a workbook keeps what its cells held: a dropped row goes from all."""

import logging
import re
from collections.abc import Callable, Iterable
from html import unescape
from itertools import count

import numpy as np

from sgr_cli.datasets.formats.excel.ooxml import (
    area_of,
    attribute,
    element,
    inner,
    linked_parts,
    links_part,
)
from sgr_cli.datasets.formats.table import Table

_WORD = re.compile(r"\w[\w.@-]{2,}\w")
_SHARED_CELL = re.compile(rb' t="s"[^>]*>\s*<(?:\w+:)?v>(\d+)')
_SHEET = r"xl/worksheets/[^/]+\.xml"
log = logging.getLogger(__name__)
Parts = dict[str, bytes]


def erase_traces(
    parts: Parts,
    sheet: str,
    table: Table,
    dropped: set[tuple[int, int]],
    removed: list[str],
    replaced: list[str],
) -> None:
    """`removed` are the cells that were at the positions `dropped`, and `replaced` old labels."""
    strings = _erase_shared_strings(parts, removed + replaced)
    if not dropped:
        return
    _erase_attachments(parts, sheet, dropped)
    is_copy = _CopyTest([_text_of(cell, strings) for cell in removed], table, dropped)
    _edit(parts, r"xl/charts/.*\.xml", "pt", lambda xml: "" if is_copy(inner(xml, "v")) else xml)
    _edit(parts, _SHEET, "filter", lambda xml: "" if is_copy(attribute(xml, "val")) else xml)

    def without_copy(cell: str) -> str:
        has_copy = element("f").search(cell) and is_copy(inner(cell, "v"))
        return element("v").sub("", cell) if has_copy else cell

    for name in [
        x for x in parts if re.fullmatch(_SHEET, x) and re.search(b"[<:]f[ />]", parts[x])
    ]:
        _edit(parts, re.escape(name), "c", without_copy)
    _empty_pivot_caches(parts, table, is_copy)


class _CopyTest:
    """Tells whether a saved result repeats a value or a word that only dropped rows had."""

    def __init__(self, texts: list[str], table: Table, dropped: set[tuple[int, int]]) -> None:
        self._gone = _words(texts)
        self._table = table
        self._is_kept = ~np.isin(table.rows, [row for row, _ in dropped])
        self._kept: set[str] | None = None

    def __call__(self, escaped: str) -> bool:
        shared = _words([unescape(escaped)]) & self._gone
        if shared and self._kept is None:
            columns = map(self._table.text, range(len(self._table.header)))
            cells = (column.filter(self._is_kept).unique().to_pylist() for column in columns)
            self._kept = set().union(*map(_words, cells))
        return bool(shared.difference(self._kept or ()))


def _words(texts: Iterable[str]) -> set[str]:
    whole = {text.strip().casefold() for text in texts} - {""}
    return whole.union(*map(_WORD.findall, whole))


def _text_of(cell: str, strings: dict[int, str]) -> str:
    if attribute(cell, "t") == "s":
        return unescape(strings.get(int(inner(cell, "v") or -1), ""))
    return unescape(inner(cell, "v") or inner(cell, "t"))


def _edit(parts: Parts, names: str, tag: str, change: Callable[[str], str]) -> None:
    """Change the elements with this tag, in the parts whose names match."""
    for name, content in parts.items():
        if re.fullmatch(names, name) and re.search(f"[<:]{tag}[ >]".encode(), content):
            xml = content.decode(errors="surrogateescape")
            xml = element(tag).sub(lambda found: change(found[0]), xml)
            parts[name] = xml.encode(errors="surrogateescape")


def _erase_shared_strings(parts: Parts, cells: list[str]) -> dict[int, str]:
    """Empty the strings that only these cells had, and return those that any of them had."""
    had = {int(inner(cell, "v") or -1) for cell in cells if attribute(cell, "t") == "s"}
    if not had:
        return {}
    sheets = (content for name, content in parts.items() if "sheets/" in name)
    used = {int(number) for content in sheets for number in set(_SHARED_CELL.findall(content))}
    strings, numbers = {}, count()

    def emptied(item: str) -> str:
        if (number := next(numbers)) in had:
            strings[number] = inner(item, "t")
            if number not in used:  # the others keep their numbers
                prefix = item[1 : item.index("si")]
                return f"<{prefix}si><{prefix}t></{prefix}t></{prefix}si>"
        return item

    _edit(parts, r"(?i)xl/sharedStrings\.xml", "si", emptied)
    return strings


def _erase_attachments(parts: Parts, sheet: str, dropped: set[tuple[int, int]]) -> None:
    """The comments and links of dropped cells."""
    linked = "|".join(map(re.escape, linked_parts(parts.__getitem__, sheet).values()))
    links: set[str] = set()

    def unless_dropped(xml: str) -> str:
        rows, columns = area_of(attribute(xml, "ref"))
        if not all((row, column) in dropped for row in rows for column in columns):
            return xml
        links.add(attribute(xml, r"\w+:id"))
        return ""

    def unless_its_box(shape: str) -> str:
        place = inner(shape, "Row").strip(), inner(shape, "Column").strip()
        return "" if all(place) and tuple(map(int, place)) in dropped else shape

    def unless_empty(links: str) -> str:
        return links if inner(links, "hyperlinks").strip() else ""

    def unless_unused(link: str) -> str:
        name = attribute(link, "Id")
        return "" if name in links and f':id="{name}"'.encode() not in parts[sheet] else link

    _edit(parts, linked, "comment", unless_dropped)
    _edit(parts, linked, "threadedComment", unless_dropped)
    _edit(parts, linked, "shape", unless_its_box)
    _edit(parts, re.escape(sheet), "hyperlink", unless_dropped)
    _edit(parts, re.escape(sheet), "hyperlinks", unless_empty)
    _edit(parts, re.escape(links_part(sheet)), "Relationship", unless_unused)


def _empty_pivot_caches(parts: Parts, table: Table, is_copy: _CopyTest) -> None:
    """A pivot table keeps a copy of its rows. It is told to make a new one when it is opened."""
    numbers = count(1)

    def renamed(item: str) -> str:
        value = attribute(item, "v")
        return item.replace(f'v="{value}"', f'v="({next(numbers)})"') if is_copy(value) else item

    for name in [x for x in parts if re.fullmatch(r"xl/pivotCache/\w*Definition\w*\.xml", x)]:
        source = element("worksheetSource").search(parts[name].decode())
        if not source or unescape(attribute(source[0], "sheet")) not in ("", table.sheet):
            continue
        _edit(parts, re.escape(name), "s", renamed)
        xml = re.sub(rb' (refreshOnLoad|recordCount)="\w*"', b"", parts[name])
        parts[name] = re.sub(rb"<(\w+:)?pivotCacheDefinition", rb'\g<0> refreshOnLoad="1"', xml)
        for records in linked_parts(parts.__getitem__, name).values():
            _edit(parts, re.escape(records), "r", lambda _: "")
            if records in parts:
                parts[records] = re.sub(rb' count="\d+"', b' count="0"', parts[records], count=1)
        log.warning(
            "A pivot table in %s shows the dropped rows until a spreadsheet program opens and "
            "saves the new file.",
            table.path,
        )
