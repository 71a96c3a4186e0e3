"""Weka's ARFF, dense or sparse, and KEEL's variant of it."""

import re
from typing import Any

import arff
import numpy as np
import pyarrow as pa

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import wrap_parse_errors
from sgr_cli.datasets.formats.arrow import make_column
from sgr_cli.datasets.formats.table import ReadOptions, Table
from sgr_cli.datasets.formats.text_files import encoding_notices, iter_lines, read_text

_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\w*)(.*)""")
_USE = re.compile(r"(?im)^\s*@(input|output)s?\s+(.*\S)")
# The library knows no dates, and cuts the decimals off an integer, which Weka does not.
_TYPES = {"date": "string", "integer": "real"}


class ArffTable(Table):
    def describe_row(self, row: int) -> str:
        return f"instance {self.rows[row] + 1}"


def read(options: ReadOptions) -> Table:
    path = options.path
    text, codec = read_text(path, options.encoding)
    source = [_plain(line.replace("\t", " ").strip()) for line in iter_lines(text)]
    with wrap_parse_errors(path):
        content = arff.load(iter(source), return_type=arff.DENSE_GEN)
        header = [name.strip() for name, _ in content["attributes"]]
        limits.check_data_size(sum(bool(x) and x[0] not in "@%" for x in source), len(header))
        rows = list(content["data"])
    columns = [
        _column([row[position] for row in rows], is_nominal=isinstance(kind, list))
        for position, (_, kind) in enumerate(content["attributes"])
    ]
    notices = encoding_notices(path, codec, options.encoding)
    table = ArffTable(path, header, columns, np.arange(len(rows)), notices)
    uses = {use.lower(): re.split(r"\s*,\s*", names) for use, names in _USE.findall(text)}
    outputs = uses.get("output", [])
    if len(outputs) > 1 and options.expected.isdisjoint(map(str.casefold, outputs)):
        raise InputError(f"{path} has several outputs: {listing(outputs)}. Name one with --label.")
    named = [name for name in (*outputs, "label", "class") if table.find(name) is not None]
    table.label = named[0] if named else header[-1]
    inputs = set(map(table.find, uses.get("input", [])))
    if inputs and None not in inputs:
        table.unused = [name for at, name in enumerate(header) if at not in inputs]
    return table


def _plain(line: str) -> str:
    """As the library reads it. KEEL adds ranges, a mark for blanks, @inputs and @outputs."""
    if not line.startswith("@"):
        return line.replace("<null>", "?")
    if found := _ATTRIBUTE.match(line):
        name, kind, rest = found.groups()
        return f"@attribute {name} {_TYPES.get(kind.lower(), kind) or rest}"
    return "" if _USE.match(line) else line


def _column(cells: list[Any], is_nominal: bool) -> pa.ChunkedArray:
    if is_nominal:
        return pa.chunked_array([pa.array(cells, pa.large_string()).dictionary_encode()])
    return make_column(cells)
