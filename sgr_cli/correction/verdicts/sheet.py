"""A file of verdicts as rows of cells, so that writing to it keeps all else that it holds."""

import csv
import io

from sgr_cli.common.errors import InputError
from sgr_cli.correction.verdicts.entries import COLUMNS, REQUIRED
from sgr_cli.datasets.conventions import column_key
from sgr_cli.datasets.formats import Table, iter_lines, read_text
from sgr_cli.datasets.formats.delimited import DelimitedTable


class Sheet:
    """The cells of a CSV file, to be written back with its titles, separator and encoding."""

    def __init__(self, table: Table | None) -> None:
        """Without a table, it starts as a header."""
        self._rows, self._delimiter, self._line_end = [[*COLUMNS]], ",", "\n"
        self._encoding = "utf-8"
        if isinstance(table, DelimitedTable):
            text, self._encoding = read_text(table.path, table.encoding)
            self._rows = list(table.dialect.reader(iter_lines(text)))
            self._delimiter = table.dialect.delimiter
            self._line_end = "\r\n" if "\r\n" in text else "\n"
        elif table is not None:
            raise InputError(f"A review writes verdicts as CSV. Save {table.path} in that format.")
        start = next(
            at for at, x in enumerate(self._rows) if set(REQUIRED) <= set(map(column_key, x))
        )
        header = self._rows[start]
        header += [""] * (max(map(len, self._rows[start:])) - len(header))
        header += [name for name in COLUMNS if name not in map(column_key, header)]
        self._width = len(header)
        self._columns = {column_key(name): column for column, name in enumerate(header) if name}
        for cells in filter(None, self._rows[start:]):
            cells += [""] * (self._width - len(cells))
        # Kept, since a whole audit's rows would take too long to format after each verdict
        self._lines = list(map(self._line, self._rows))

    def append(self) -> int:
        self._rows.append([""] * self._width)
        self._lines.append("")
        return len(self._rows) - 1

    def get(self, position: int) -> dict[str, str]:
        return {name: self._rows[position][self._columns[name]] for name in COLUMNS}

    def without_verdict(self, position: int) -> dict[str, str]:
        """The cells to blank: all, unless the row also holds something else, such as a note."""
        n_others = sum(map(bool, self._rows[position])) - sum(
            map(bool, self.get(position).values())
        )
        return dict.fromkeys(
            ["label", "drop", "picked", "review_step"] if n_others else COLUMNS, ""
        )

    def set(self, position: int, values: dict[str, str]) -> None:
        """A row that is left blank is not written."""
        cells = self._rows[position]
        for name, value in values.items():
            cells[self._columns[name]] = value
        self._lines[position] = self._line(cells) if any(cells) else ""

    def to_bytes(self) -> bytes:
        text = "".join(self._lines)
        try:
            return text.encode(self._encoding)
        except UnicodeEncodeError:  # a name that the file's Windows encoding cannot hold
            return text.encode("utf-8-sig", errors="replace")

    def _line(self, cells: list[str]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(cells)  # quotes both \r and \n
        return line.getvalue().removesuffix("\r\n") + self._line_end
