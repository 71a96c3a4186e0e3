"""Read Weka's ARFF, dense or sparse, and KEEL's variant of it."""

import re
from typing import Any

import arff
import numpy as np
import pyarrow as pa

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import wrap_parse_errors
from sgr_cli.datasets.formats.arrow import TEXT, make_column
from sgr_cli.datasets.formats.table import ReadOptions, Table
from sgr_cli.datasets.formats.text_files import encoding_notices, iter_lines, read_text

_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\w*)(.*)""")
_KEEL_ROLES = re.compile(r"(?im)^\s*@(input|output)s?\s+(.*\S)")
# liac-arff knows no dates, and cuts the decimals off an integer, which Weka does not.
_SUBSTITUTE_TYPES = {"date": "string", "integer": "real"}


class ArffTable(Table):
    """A table that was read from ARFF, which calls its rows instances."""

    def describe_row(self, row: int) -> str:
        return f"instance {self.rows[row] + 1}"


def read_arff(options: ReadOptions) -> Table:
    """Read an ARFF file. Its labels are KEEL's output, `label`, `class` or the last attribute."""
    path = options.path
    text, codec = read_text(path, options.encoding)
    lines = [_to_standard_arff(line.replace("\t", " ").strip()) for line in iter_lines(text)]
    with wrap_parse_errors(path):
        content = arff.load(iter(lines), return_type=arff.DENSE_GEN)
        header = [name.strip() for name, _ in content["attributes"]]
        n_rows = sum(1 for line in lines if line and line[0] not in "@%")
        limits.check_data_size(n_rows, len(header))
        rows = list(content["data"])
    columns = [
        _make_column([row[position] for row in rows], is_nominal=isinstance(declared_type, list))
        for position, (_, declared_type) in enumerate(content["attributes"])
    ]
    notices = encoding_notices(path, codec, options.encoding)
    table = ArffTable(path, header, columns, np.arange(len(rows)), notices)

    roles = {role.lower(): re.split(r"\s*,\s*", names) for role, names in _KEEL_ROLES.findall(text)}
    outputs = roles.get("output", [])
    if len(outputs) > 1 and options.expected.isdisjoint(map(str.casefold, outputs)):
        raise InputError(f"{path} has several outputs: {listing(outputs)}. Name one with --label.")
    candidates = (name for name in (*outputs, "label", "class") if table.find(name) is not None)
    table.label = next(candidates, header[-1])
    inputs = set(map(table.find, roles.get("input", [])))
    if inputs and None not in inputs:
        table.unused = [name for position, name in enumerate(header) if position not in inputs]
    return table


def _to_standard_arff(line: str) -> str:
    """Remove what KEEL adds to a line: ranges of values, <null>, @inputs and @outputs."""
    if not line.startswith("@"):
        return line.replace("<null>", "?")
    if found := _ATTRIBUTE.match(line):
        name, type_name, rest = found.groups()  # a nominal attribute has no type, but {a, b}
        return f"@attribute {name} {_SUBSTITUTE_TYPES.get(type_name.lower(), type_name) or rest}"
    return "" if _KEEL_ROLES.match(line) else line


def _make_column(cells: list[Any], is_nominal: bool) -> pa.ChunkedArray:
    if is_nominal:
        return pa.chunked_array([pa.array(cells, TEXT).dictionary_encode()])
    return make_column(cells)
