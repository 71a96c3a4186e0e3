"""Weka's ARFF, dense or sparse."""

import re
from typing import Any

import arff
import numpy as np
import pyarrow as pa

from sgr_cli.common import limits
from sgr_cli.common.files import parsing
from sgr_cli.datasets.formats.table import Request, Table
from sgr_cli.datasets.formats.text import encoding_notices, lines, read_text
from sgr_cli.datasets.formats.values import column_of

# The library knows no dates, so they are read as text.
_DATE = re.compile(r"""(?i)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*""")


class ArffTable(Table):
    def place(self, row: int) -> str:
        return f"instance {row + 1}"


def read_arff(request: Request) -> Table:
    path = request.path
    text, codec = read_text(path, request.encoding)
    source = [_DATE.sub(r"\1string", line.replace("\t", " ").strip()) for line in lines(text)]
    with parsing(path):
        content = arff.load(iter(source), return_type=arff.DENSE_GEN)
        header = [name.strip() for name, _ in content["attributes"]]
        limits.check_data_size(sum(bool(x) and x[0] not in "@%" for x in source), len(header))
        rows = list(content["data"])
    columns = [
        _column([row[position] for row in rows], is_nominal=isinstance(kind, list))
        for position, (_, kind) in enumerate(content["attributes"])
    ]
    notices = encoding_notices(path, codec, request.encoding)
    table = ArffTable(path, header, columns, np.arange(len(rows)), notices, encoding=codec)
    named = [name for name in ("label", "class") if table.find(name) is not None]
    table.label = named[0] if named else header[-1]
    return table


def _column(cells: list[Any], is_nominal: bool) -> pa.ChunkedArray:
    if is_nominal:
        return pa.chunked_array([pa.array(cells, pa.large_string()).dictionary_encode()])
    return column_of(cells)
