"""How a text file sets its cells apart, and how one cell is found and replaced in a row."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from sgr_cli.common import limits
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.formats.table import ReadOptions
from sgr_cli.datasets.formats.text_files import iter_lines
from sgr_cli.datasets.formats.untidy import NUMBER, TOP_ROWS

_DELIMITERS = "\t;|,"
_SPACES = " "  # any run of them
_NONE = "\x1f"  # for a table of one column
_QUOTED = r'"[^"]*(?:""[^"]*)*"(?!")'
csv.field_size_limit(limits.TABLE_BYTES)  # a cell may hold a whole document


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotes: bool = True  # whether a quote opens a cell that may hold delimiters

    def reader(self, source: Iterable[str]) -> Any:
        if self.delimiter == _SPACES:  # NumPy puts "# " before a header
            source = (re.sub(r"^# | +(?=[\r\n]*$)", "", x.replace("\t", " ")) for x in source)
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        return csv.reader(source, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True)

    def needs_evening(self, text: str) -> bool:
        """Whether spaces stand where only `reader` passes over them."""
        if self.delimiter == _SPACES:
            return True
        padded = rf' "(?<=[{self.delimiter}\r\n ] ")'
        return self.quotes and (text.startswith(' "') or bool(re.search(padded, text)))

    def can_hold(self, value: str) -> bool:
        return self.quotes or set(value).isdisjoint(f"{self.delimiter}\r\n")

    def value(self, row: str, column: int) -> str:
        """What a cell holds, with any spaces that other programs would read as part of it."""
        cell = _cell_pattern(self, column).match(row)["cell"]  # type: ignore[index]
        if self._is_quoted(cell):
            return next(self.reader([cell.strip()]))[0]
        return cell

    def with_value(self, row: str, column: int, value: str) -> str:
        """The row with a new value in one cell, which stays in quotes if it was."""
        while not (found := _cell_pattern(self, column).match(row)):  # the row ends early
            end = len(row.rstrip("\r\n"))
            filler = ' ""' if self.delimiter == _SPACES else self.delimiter
            row = row[:end] + filler + row[end:]
        old, quoted = found["cell"], '"{}"'.format(value.replace('"', '""'))
        if self._is_quoted(old):
            value = old.replace(old.strip(), quoted, 1)
        elif self.quotes and not set(value).isdisjoint(f'{self.delimiter}"\r\n'):
            value = quoted
        return row[: found.start("cell")] + value + row[found.end("cell") :]

    def _is_quoted(self, cell: str) -> bool:
        return self.quotes and cell.lstrip(" ").startswith('"')


@cache
def _cell_pattern(dialect: Dialect, column: int) -> re.Pattern[str]:
    """Matches a row as far as one cell, and splits it as `Dialect.reader` does."""
    if dialect.delimiter == _SPACES:
        cell = rf"(?>{_QUOTED}[^ \t\r\n]*|[^ \t\r\n]+)"
        return re.compile(rf"(?:# )?+[ \t]*(?:{cell}[ \t]+){{{column}}}(?P<cell>{cell})")
    rest = f"[^{dialect.delimiter}\r\n]*"
    cell = f"(?> *{_QUOTED}{rest}|{rest})" if dialect.quotes else rest
    return re.compile(f"(?:{cell}[{dialect.delimiter}]){{{column}}}(?P<cell>{cell})")


def detect_dialect(text: str, options: ReadOptions) -> Dialect:
    top = list(islice(filter(str.strip, iter_lines(text)), TOP_ROWS))
    expected = options.expected if options.has_header else frozenset()
    delimiter = _delimiter(top, expected)
    if _is_spaced(top, delimiter, expected):
        return Dialect(_SPACES)
    return Dialect(delimiter, quotes=delimiter != "\t" or not _has_plain_quotes(text))


def _split(top: list[str], delimiter: str) -> list[list[str]]:
    return [cells for line in top for cells in Dialect(delimiter).reader([line])]


def _delimiter(top: list[str], expected: frozenset[str]) -> str:
    """The one that sets an expected name apart, or else splits most lines into as many cells."""

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [cells for cells in _split(top, delimiter) if len(cells) > 1]
        named = {cell for cell in set().union(*rows) if column_key(cell) in expected}
        headers = [len(cells) for cells in rows if not named.isdisjoint(cells)]
        return max(headers, default=0), max(Counter(map(len, rows)).values(), default=0)

    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS}
    best = max(merits, key=merits.__getitem__)
    if top and not merits[best][0] and set(top[0]).isdisjoint(_DELIMITERS):
        is_title = column_key(top[0]).strip('"') not in expected and 2 * merits[best][1] >= len(top)
        return best if is_title else _NONE
    return best


def _is_spaced(top: list[str], delimiter: str, expected: frozenset[str]) -> bool:
    """Whether spaces set the cells apart. Prose has them too, but not as many in each line."""
    if (
        not top
        or (delimiter in ",;|" and delimiter != ",")
        or column_key(top[0]).strip('"') in expected
    ):
        return False
    plain = _split(top, delimiter)
    if delimiter == "\t":  # in files without a header, tabs may be doubled to line numbers up
        if len(set(map(len, plain[len(plain) // 4 :]))) == 1 or expected:
            return False
    elif delimiter != _NONE:
        return False
    rows = _split(top, _SPACES)
    body = rows[len(rows) // 4 :][1:] or rows  # below any titles
    if len(set(map(len, body))) > 1 or len(body[0]) < 2:
        return False
    has_header = any(
        not expected.isdisjoint(map(column_key, cells)) for cells in rows[: -len(body)]
    )
    return has_header or all(any(map(NUMBER.fullmatch, cells)) for cells in body)


def _has_plain_quotes(text: str) -> bool:
    """Corpora are often joined by tabs with no quoting: each line is a row, and a text may start
    with a quote that does not end it."""
    has_stray = '"' in text and re.search(r'(?:^|[\t\r\n])"(?![^\t\r\n]*" *(?:[\t\r\n]|$))', text)
    return bool(has_stray) and len({x.count("\t") for x in iter_lines(text) if x.strip()}) == 1
