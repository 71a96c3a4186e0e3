"""CSV that a spreadsheet shows as text where it is text."""

import re

import pandas as pd

from sgr_cli.common.files import escape_cell

_LINE_END = re.compile(r'("[^"]*")|\r\n')  # a quoted stretch is passed over


def csv_text(table: pd.DataFrame) -> str:
    table = table.copy()
    for name, column in table.items():
        if not pd.api.types.is_numeric_dtype(column):
            table[name] = column.map(escape_cell, na_action="ignore")
    # Twelve digits leave out the last bits, which can differ from one processor to the next.
    text = table.to_csv(index=False, lineterminator="\r\n", float_format="%.12g")
    # The writer quotes a cell with a carriage return only if lines end in one. Take those out.
    return _LINE_END.sub(lambda found: found[1] or "\n", text)
