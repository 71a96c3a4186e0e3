"""Erase the copies that a workbook keeps of dropped cells, which may have been private.

Copies lie in the shared strings, comments, hyperlinks, charts, filters, the saved results of
formulas, and the caches of pivot tables. See `ooxml.py` for the meaning of the XML tags.
"""

import logging
import re
from collections.abc import Callable, Iterable
from functools import cache
from html import unescape
from itertools import count
from pathlib import Path

import numpy as np

from sgr_cli.datasets.formats.excel.ooxml import (
    Position,
    WorkbookParts,
    element_pattern,
    find_sheet_part,
    get_attribute,
    inner_xml,
    parse_range,
    related_parts,
    relationships_part,
)
from sgr_cli.datasets.formats.table import Table

_WORD = re.compile(r"\w[\w.@-]{2,}\w")
_SHARED_STRING_CELL = re.compile(rb' t="s"[^>]*>\s*<(?:\w+:)?v>(\d+)')
_SHEET_PART = re.compile(r"xl/worksheets/[^/]+\.xml")
log = logging.getLogger(__name__)


def erase_shared_strings(parts: WorkbookParts, removed_cells: list[str]) -> dict[int, str]:
    """Empty the shared strings that only the removed cells used, and return all that they used."""
    indices = set(map(_shared_string_index, removed_cells)) - {None}
    if not indices:
        return {}
    sheets = (content for name, content in parts.items() if "sheets/" in name)
    in_use = {int(index) for sheet in sheets for index in set(_SHARED_STRING_CELL.findall(sheet))}
    strings, counter = {}, count()

    def erase(item: str) -> str:
        if (index := next(counter)) in indices:
            strings[index] = inner_xml(item, "t")
            if index not in in_use:  # it is not removed, since later strings must keep their index
                prefix = item[1 : item.index("si")]
                return f"<{prefix}si><{prefix}t></{prefix}t></{prefix}si>"
        return item

    _replace_elements(parts, _find_parts(parts, r"(?i)xl/sharedStrings\.xml"), "si", erase)
    return strings


def erase_copies(
    parts: WorkbookParts,
    title: str,
    table: Table,
    dropped: set[Position],
    dropped_cells: list[str],
    shared_strings: dict[int, str],
) -> None:
    """Erase all else that belongs to the dropped cells of the sheet `title`, or repeats them."""
    _erase_comments_and_links(parts, find_sheet_part(parts.__getitem__, title), dropped)
    dropped_words = _words(_cell_text(cell, shared_strings) for cell in dropped_cells)

    @cache
    def kept_words() -> set[str]:
        is_kept = ~np.isin(table.rows, [row for row, _ in dropped])
        columns = map(table.text, range(len(table.header)))
        return set().union(*(_words(col.filter(is_kept).unique().to_pylist()) for col in columns))

    def is_copy(escaped: str) -> bool:
        """Return whether the text has a value or a word that only dropped rows had."""
        common = _words([unescape(escaped)]) & dropped_words
        return bool(common and common - kept_words())

    def erase_chart_point(point: str) -> str:
        return "" if is_copy(inner_xml(point, "v")) else point

    def erase_filter(condition: str) -> str:
        return "" if is_copy(get_attribute(condition, "val")) else condition

    def erase_formula_result(cell: str) -> str:
        has_copy = element_pattern("f").search(cell) and is_copy(inner_xml(cell, "v"))
        return element_pattern("v").sub("", cell) if has_copy else cell

    sheets = _find_parts(parts, _SHEET_PART)
    with_formulas = [name for name in sheets if re.search(b"[<:]f[ />]", parts[name])]
    _replace_elements(parts, _find_parts(parts, r"xl/charts/.*\.xml"), "pt", erase_chart_point)
    _replace_elements(parts, sheets, "filter", erase_filter)
    _replace_elements(parts, with_formulas, "c", erase_formula_result)
    _empty_pivot_caches(parts, title, is_copy, table.path)


def _words(texts: Iterable[str]) -> set[str]:
    """Return the texts in lower case, and the longer words in them."""
    whole = {text.strip().casefold() for text in texts} - {""}
    return whole.union(*map(_WORD.findall, whole))


def _shared_string_index(cell: str) -> int | None:
    return int(inner_xml(cell, "v") or -1) if get_attribute(cell, "t") == "s" else None


def _cell_text(cell: str, shared_strings: dict[int, str]) -> str:
    if (index := _shared_string_index(cell)) is not None:
        return unescape(shared_strings.get(index, ""))
    return unescape(inner_xml(cell, "v") or inner_xml(cell, "t"))


def _find_parts(parts: WorkbookParts, pattern: str | re.Pattern[str]) -> list[str]:
    return [name for name in parts if re.fullmatch(pattern, name)]


def _replace_elements(
    parts: WorkbookParts, names: Iterable[str], tag: str, replace: Callable[[str], str]
) -> None:
    """Replace each element with this tag, in those of the named parts that exist."""
    for name in names:
        if name in parts and re.search(f"[<:]{tag}[ >]".encode(), parts[name]):
            xml = parts[name].decode(errors="surrogateescape")
            xml = element_pattern(tag).sub(lambda found: replace(found[0]), xml)
            parts[name] = xml.encode(errors="surrogateescape")


def _erase_comments_and_links(parts: WorkbookParts, sheet: str, dropped: set[Position]) -> None:
    """Erase the comments and hyperlinks that are attached only to dropped cells."""
    related = set(related_parts(parts.__getitem__, sheet).values())
    erased_links: set[str] = set()

    def erase_if_dropped(element: str) -> str:
        rows, columns = parse_range(get_attribute(element, "ref"))
        if not all((row, column) in dropped for row in rows for column in columns):
            return element
        erased_links.add(get_attribute(element, r"\w+:id"))
        return ""

    def erase_comment_box(shape: str) -> str:
        row, column = inner_xml(shape, "Row").strip(), inner_xml(shape, "Column").strip()
        return "" if row and column and (int(row), int(column)) in dropped else shape

    def erase_if_empty(hyperlinks: str) -> str:
        return hyperlinks if inner_xml(hyperlinks, "hyperlinks").strip() else ""

    def erase_link_target(relationship: str) -> str:
        link = get_attribute(relationship, "Id")
        is_unused = link in erased_links and f':id="{link}"'.encode() not in parts[sheet]
        return "" if is_unused else relationship

    _replace_elements(parts, related, "comment", erase_if_dropped)
    _replace_elements(parts, related, "threadedComment", erase_if_dropped)
    _replace_elements(parts, related, "shape", erase_comment_box)
    _replace_elements(parts, [sheet], "hyperlink", erase_if_dropped)
    _replace_elements(parts, [sheet], "hyperlinks", erase_if_empty)
    _replace_elements(parts, [relationships_part(sheet)], "Relationship", erase_link_target)


def _empty_pivot_caches(
    parts: WorkbookParts, title: str, is_copy: Callable[[str], bool], path: Path
) -> None:
    """Empty the copy of the sheet that each pivot table keeps, and have it refilled on opening."""
    counter = count(1)

    def anonymise(item: str) -> str:
        value = get_attribute(item, "v")
        return item.replace(f'v="{value}"', f'v="({next(counter)})"') if is_copy(value) else item

    for name in _find_parts(parts, r"xl/pivotCache/\w*Definition\w*\.xml"):
        source = element_pattern("worksheetSource").search(parts[name].decode())
        if not source or unescape(get_attribute(source[0], "sheet")) not in ("", title):
            continue
        _replace_elements(parts, [name], "s", anonymise)
        xml = re.sub(rb' (refreshOnLoad|recordCount)="\w*"', b"", parts[name])
        parts[name] = re.sub(rb"<(\w+:)?pivotCacheDefinition", rb'\g<0> refreshOnLoad="1"', xml)
        for records in related_parts(parts.__getitem__, name).values():
            if records in parts:
                _replace_elements(parts, [records], "r", lambda _: "")
                parts[records] = re.sub(rb' count="\d+"', b' count="0"', parts[records], count=1)
        log.warning(
            "A pivot table in %s shows the dropped rows until a spreadsheet program opens and "
            "saves the new file.",
            path,
        )
