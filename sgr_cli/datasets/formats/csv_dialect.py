"""Detect how a text file separates its cells, and replace one cell in the text of a row.

csv.Sniffer will not do, since files may have titles, a single column or cells aligned by spaces.
"""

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

_DELIMITERS = "\t;|,"  # in order of preference
_WHITESPACE = " "  # stands for any run of spaces and tabs
_NO_DELIMITER = "\x1f"  # for a table of one column
_QUOTED = r'"[^"]*(?:""[^"]*)*"(?!")'
_UNCLOSED_QUOTE = re.compile(r'(?:^|[\t\r\n])"(?![^\t\r\n]*" *(?:[\t\r\n]|$))')  # in a TSV's cell
csv.field_size_limit(limits.TABLE_BYTES)  # a cell may hold a whole document


@dataclass(frozen=True)
class Dialect:
    """The delimiter and the quoting of a text file."""

    delimiter: str
    quoting: bool = True  # whether a quote opens a cell that may hold delimiters

    def reader(self, lines: Iterable[str]) -> Any:
        """Return a csv.reader of the lines."""
        if self.delimiter == _WHITESPACE:  # without trailing spaces, or the "# " of NumPy's header
            lines = (re.sub(r"^# | +(?=[\r\n]*$)", "", line.replace("\t", " ")) for line in lines)
        quoting: Any = csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True)

    def has_padding(self, text: str) -> bool:
        """Return whether there are spaces that `reader` skips, and Arrow's parser would not."""
        if self.delimiter == _WHITESPACE:
            return True
        padded_quote = rf' "(?<=[{self.delimiter}\r\n ] ")'
        return self.quoting and (text.startswith(' "') or bool(re.search(padded_quote, text)))

    def can_hold(self, value: str) -> bool:
        return self.quoting or set(value).isdisjoint(f"{self.delimiter}\r\n")

    def get_cell(self, row: str, column: int) -> str:
        """Return a cell's value, with any spaces that other programs would read as part of it."""
        cell = _cell_pattern(self, column).match(row)["cell"]  # type: ignore[index]
        return next(self.reader([cell.strip()]))[0] if self._is_quoted(cell) else cell

    def replace_cell(self, row: str, column: int, value: str) -> str:
        """Return the row with a new value in one cell, which stays in quotes if it was."""
        empty_cell = ' ""' if self.delimiter == _WHITESPACE else self.delimiter
        while not (found := _cell_pattern(self, column).match(row)):  # the row ends early
            end = len(row.rstrip("\r\n"))
            row = row[:end] + empty_cell + row[end:]
        old, quoted = found["cell"], '"{}"'.format(value.replace('"', '""'))
        if self._is_quoted(old):
            value = old.replace(old.strip(), quoted, 1)
        elif self.quoting and not set(value).isdisjoint(f'{self.delimiter}"\r\n'):
            value = quoted
        return row[: found.start("cell")] + value + row[found.end("cell") :]

    def _is_quoted(self, cell: str) -> bool:
        return self.quoting and cell.lstrip(" ").startswith('"')


@cache
def _cell_pattern(dialect: Dialect, column: int) -> re.Pattern[str]:
    """Return a pattern that splits a row like `Dialect.reader`, and captures one `cell`."""
    if dialect.delimiter == _WHITESPACE:
        cell = rf"(?>{_QUOTED}[^ \t\r\n]*|[^ \t\r\n]+)"
        return re.compile(rf"(?:# )?+[ \t]*(?:{cell}[ \t]+){{{column}}}(?P<cell>{cell})")
    unquoted = f"[^{dialect.delimiter}\r\n]*"
    cell = f"(?> *{_QUOTED}{unquoted}|{unquoted})" if dialect.quoting else unquoted
    return re.compile(f"(?:{cell}[{dialect.delimiter}]){{{column}}}(?P<cell>{cell})")


def detect_dialect(text: str, options: ReadOptions) -> Dialect:
    """Infer the dialect from the first non-empty lines, and from the expected column names."""
    top = list(islice(filter(str.strip, iter_lines(text)), TOP_ROWS))
    expected = options.expected if options.has_header else frozenset()
    delimiter = _detect_delimiter(top, expected)
    if _is_whitespace_separated(top, delimiter, expected):
        return Dialect(_WHITESPACE)
    return Dialect(delimiter, quoting=not (delimiter == "\t" and _has_literal_quotes(text)))


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    """Split each line on its own, so that an open quote cannot swallow the next."""
    return [cells for line in lines for cells in Dialect(delimiter).reader([line])]


def _is_one_expected_name(line: str, expected: frozenset[str]) -> bool:
    return column_key(line).strip('"') in expected


def _detect_delimiter(top: list[str], expected: frozenset[str]) -> str:
    """Prefer a delimiter that isolates an expected name, then one that splits most lines alike."""

    def score(delimiter: str) -> tuple[int, int]:
        rows = [cells for cells in _split(top, delimiter) if len(cells) > 1]
        names = {cell for cell in set().union(*rows) if column_key(cell) in expected}
        header_width = max((len(cells) for cells in rows if not names.isdisjoint(cells)), default=0)
        n_alike = max(Counter(map(len, rows)).values(), default=0)
        return header_width, n_alike

    scores = {delimiter: score(delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    header_width, n_alike = scores[best]
    if top and not header_width and set(top[0]).isdisjoint(_DELIMITERS):
        # The first line has no delimiter, so it is a title or the header of a single column.
        is_title = not _is_one_expected_name(top[0], expected) and 2 * n_alike >= len(top)
        return best if is_title else _NO_DELIMITER
    return best


def _is_whitespace_separated(top: list[str], delimiter: str, expected: frozenset[str]) -> bool:
    """Return whether whitespace separates the cells, given the best of the other delimiters.

    Prose has spaces too, but not the same number in each line. The first quarter of the lines is
    left out of such counts, since it may hold titles.
    """
    if not top or delimiter not in ("\t", _NO_DELIMITER) or _is_one_expected_name(top[0], expected):
        return False
    if delimiter == "\t":  # only a file without a header may double its tabs, to align numbers
        rows = _split(top, delimiter)
        if expected or len(set(map(len, rows[len(rows) // 4 :]))) == 1:
            return False
    rows = _split(top, _WHITESPACE)
    body = rows[len(rows) // 4 + 1 :] or rows
    if len(set(map(len, body))) > 1 or len(body[0]) < 2:
        return False
    has_header = any(column_key(cell) in expected for cells in rows[: -len(body)] for cell in cells)
    return has_header or all(any(map(NUMBER.fullmatch, cells)) for cells in body)


def _has_literal_quotes(text: str) -> bool:
    """Return whether a TSV's quotes are ordinary characters, as in many text corpora.

    The sign is a cell that opens a quote and does not close it, while all lines have the same
    number of tabs.
    """
    if '"' not in text or not _UNCLOSED_QUOTE.search(text):
        return False
    return len({line.count("\t") for line in iter_lines(text) if line.strip()}) == 1
