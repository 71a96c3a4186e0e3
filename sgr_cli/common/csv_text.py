"""Format the CSV files that sgr writes."""

import re

import pandas as pd

from sgr_cli.common.escaping import escape_cell

_QUOTED_CELL_OR_CRLF = re.compile(r'("[^"]*")|\r\n')


def csv_text(table: pd.DataFrame) -> str:
    """Return a table as CSV, with text escaped so that no spreadsheet runs it as a formula."""
    table = table.copy()
    for name, column in table.items():
        if not pd.api.types.is_numeric_dtype(column):
            table[name] = column.map(escape_cell, na_action="ignore")
    # Twelve digits leave out the last bits, which can differ from one processor to the next.
    text = table.to_csv(index=False, lineterminator="\r\n", float_format="%.12g")
    # pandas quotes a cell that holds a carriage return only if the lines end in one too. So the
    # lines are written with CRLF, which is changed to LF outside the quoted cells.
    return _QUOTED_CELL_OR_CRLF.sub(lambda match: match[1] or "\n", text)
