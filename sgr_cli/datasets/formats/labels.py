"""A table's column of labels."""

import re

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.formats.table import Table
from sgr_cli.datasets.formats.values import has_text
from sgr_cli.datasets.kinds import conversion, ending_of, format_of

_OBJECT = re.compile(r"""\[?\{['"](?!choices)\w+['"]:""")  # as JSON or Python writes one
_READERS = {"parquet": "parquet(p)", "workbook": "excel(p)", "json_records": "json(p, lines=True)"}
_FIRST_VALUES = (
    "import sys, yaml, pandas as pd; _, p, c, field = sys.argv; d = pd.read_{}; "
    "d[c] = d[c].map(lambda x: yaml.safe_load(x) if isinstance(x, str) else x)"
    ".map(lambda x: x if x is None or isinstance(x, (dict, float)) else next(iter(x), None))"
    ".str.get(field).map(str, na_action='ignore'); d.to_parquet('converted.parquet')"
)


def label_cells(table: Table, position: int) -> list[str]:
    """The labels as text, unless they are objects."""
    if has_text(table.columns[position].type):
        cells = table.strings(position)
        if not any(map(_OBJECT.match, set(cells[:1000]))):
            return cells
    file = (table.files or [table.path])[-1]
    reader = "json(p)" if ending_of(file) == ".json" else _READERS.get(format_of(file), "csv(p)")
    command = conversion(_FIRST_VALUES.format(reader), file, table.header[position], "FIELD")
    raise InputError(
        f"The labels of {table.path} are objects, which are unsupported. To keep each sample's "
        f"first, put the field that holds the class for FIELD in:\n{command}"
    )
