"""A table's file with some labels changed and some rows gone, and all else as it was.

pandas and openpyxl would write every cell anew, and lose spellings, charts and the values of
formulas. So text and workbooks are edited in place.
"""

import io
import json
import logging
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.sax.saxutils import escape, unescape

import numpy as np
import pyarrow as pa

from sgr_cli.common.errors import InputError
from sgr_cli.common.files import escape_cell
from sgr_cli.datasets.cells import Table, encoded_like, key, lines, read_text, records
from sgr_cli.datasets.dataset import PARQUET

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_ROW = re.compile(r"<(?P<prefix>(?:\w+:)?)row\b[^>]*?(?:/>|>.*?</(?P=prefix)row>)", re.S)
_CELL = re.compile(r"<(?P<prefix>(?:\w+:)?)c\b(?P<tags>[^>]*?)(?:/>|>.*?</(?P=prefix)c>)", re.S)
_FORMULA = re.compile(r"<((?:\w+:)?f)\b([^>]*?)(?:/>|>(.*?)</\1>)", re.S)
# These point to single cells by address, and would point to others if rows moved up.
_ANCHORED = re.compile(r"<(\w+:)?(hyperlink|drawing|legacyDrawing)\b")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Edits:
    """Rows are numbered as in `Table.rows`."""

    column: int
    labels: dict[int, str]
    dropped: set[int]
    examples: dict[str, int]  # for each label in the file, a row that has it


def rewritten(
    table: Table, column: int, labels: Mapping[int, str], dropped: Collection[int]
) -> bytes:
    """The file's content, with new labels for some samples and without others."""
    rows = table.rows.tolist()
    examples = {x: row for x, row in zip(table.strings(column), rows, strict=True) if x}
    changes = {rows[sample]: label for sample, label in labels.items()}
    edits = _Edits(column, changes, {rows[sample] for sample in dropped}, examples)
    if not (labels or dropped):
        return table.path.read_bytes()
    if table.sheet is not None:
        return _workbook(table, edits)
    if table.path.suffix.lower() in PARQUET:
        return _parquet(table, edits)
    text = (_delimited if table.delimiter else _json_lines)(table, edits)
    return encoded_like(text, table.path.read_bytes())


def _delimited(table: Table, edits: _Edits) -> str:
    text, delimiter = read_text(table.path), str(table.delimiter)
    rest = f"[^{delimiter}\r\n]*"
    field = rf' *"[^"]*(?:""[^"]*)*"(?!"){rest}|(?! *"){rest}' if table.quotes else rest
    leading = re.compile(rf"((?:(?:{field})[{delimiter}]){{0,{edits.column}}})({field})")
    pieces = []
    for row, record in enumerate(records(text, delimiter, table.quotes)):
        written = text[record.start : record.end]
        if row in edits.labels and (found := leading.match(written)):
            start, end = found.span(2)
            if lacking := max(0, edits.column + 1 - len(record.cells)):  # a row that ends early
                start = end
            label, old = edits.labels[row], written[start:end]
            label = label if label in edits.examples else escape_cell(label)
            breaks_row = set(label) & {delimiter, *"\r\n"}
            if breaks_row and not table.quotes:
                raise InputError(f"{table.path} cannot hold the class {label!r}. Rename it.")
            if table.quotes and (breaks_row or '"' in label or old.lstrip().startswith('"')):
                label = '"{}"'.format(label.replace('"', '""'))
            cell = old.replace(old.strip(), label, 1) if old.strip() else label
            written = written[:start] + delimiter * lacking + cell + written[end:]
        if row not in edits.dropped:
            pieces.append(written)
    return "".join(pieces)


def _json_lines(table: Table, edits: _Edits) -> str:
    name, old = table.header[edits.column], list(lines(read_text(table.path)))

    def span(line: str) -> tuple[int, int] | None:
        return next(((a, b) for member, a, b in _members(line) if key(member) == key(name)), None)

    spellings = {x: old[row][slice(*span(old[row]) or ())] for x, row in edits.examples.items()}
    are_numbers = any(map(_NUMBER.fullmatch, spellings.values()))
    new = list(old)
    for row, label in edits.labels.items():
        is_number = are_numbers and _NUMBER.fullmatch(label)
        value = spellings.get(label) or (label if is_number else json.dumps(label))
        start, end = span(old[row]) or (old[row].rindex("}"),) * 2
        if start == end:
            value = f"{', ' * any(_members(old[row]))}{json.dumps(name)}: {value}"
        new[row] = old[row][:start] + value + old[row][end:]
    return "".join(line for row, line in enumerate(new) if row not in edits.dropped)


def _members(line: str) -> Iterator[tuple[str, int, int]]:
    """Each name in a valid JSON object, and where its value starts and ends."""
    decoder, end = json.JSONDecoder(parse_int=str), 0
    while (start := line.find('"', end)) >= 0:
        name, end = decoder.raw_decode(line, start)
        start = len(line) - len(line[end:].lstrip(": \t"))
        end = decoder.raw_decode(line, start)[1]
        yield name, start, end


def _parquet(table: Table, edits: _Edits) -> bytes:
    from pyarrow import parquet

    with parquet.ParquetFile(table.path) as file:
        data, codec = file.read(), file.metadata.row_group(0).column(0).compression
    position = [name.strip() for name in data.column_names].index(table.header[edits.column])
    field, column = data.field(position), data.column(position).combine_chunks()
    is_coded = pa.types.is_dictionary(field.type)
    values = column.dictionary if is_coded else column
    picks = (
        column.indices.fill_null(-1).to_numpy().astype(int) if is_coded else np.arange(len(data))
    )
    places = {label: picks[row] for label, row in edits.examples.items()}
    try:
        for label in sorted(set(edits.labels.values()) - set(places)):
            value = pa.array([label]).cast(values.type)
            if value[0] not in list(values.unique()):
                values = pa.concat_arrays([values, value])
            places[label] = values.index(value[0]).as_py()
        picks[list(edits.labels)] = [places[label] for label in edits.labels.values()]
        if is_coded:  # which keeps the order of the categories, and those that no row has
            indices = pa.array(picks, mask=picks < 0).cast(field.type.index_type)
            column = pa.DictionaryArray.from_arrays(indices, values, ordered=field.type.ordered)
        else:
            column = values.take(picks)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"The column {field.name!r} of {table.path} is of the type {field.type}, which cannot "
            f"hold the new class {label!r}. Name it otherwise, or save the column as text."
        ) from error
    kept = ~np.isin(np.arange(len(data)), list(edits.dropped))
    content, codec = io.BytesIO(), {"UNCOMPRESSED": "NONE"}.get(codec, codec)
    parquet.write_table(
        data.set_column(position, field, column).filter(kept), content, compression=codec
    )
    return content.getvalue()


def _workbook(table: Table, edits: _Edits) -> bytes:
    with zipfile.ZipFile(table.path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    name = _sheet_part(parts, str(table.sheet))
    sheet = parts[name].decode()
    sheets = [
        content.decode() for part, content in parts.items() if re.search(r"sheets/.*xml$", part)
    ]
    has_formulas = any(map(_FORMULA.search, sheets))
    merged = map(int, re.findall(r'mergeCell ref="[A-Z\d]+:[A-Z]+(\d+)"', sheet))
    rows_can_move = not (
        has_formulas
        or _ANCHORED.search(sheet)
        or any("charts/" in part for part in parts)
        or max(merged, default=0) > min(edits.dropped, default=np.inf)
    )
    if edits.dropped and not rows_can_move:
        log.warning(
            "Formulas or other content of %s point to cells by address, so the dropped rows are "
            "left empty, and the others stay where they are.",
            table.path,
        )
    parts[name] = _sheet(table, _unshared(sheet), edits, rows_can_move).encode()
    if has_formulas:  # a spreadsheet program is to calculate anew, in an order that it finds itself
        parts.pop("xl/calcChain.xml", None)
        for part in ("[Content_Types].xml", "xl/_rels/workbook.xml.rels"):
            parts[part] = re.sub(rb"<[^<>]*calcChain\.xml[^<>]*/>", b"", parts[part])
        book = re.sub(rb' fullCalcOnLoad="\w*"', b"", parts["xl/workbook.xml"])
        parts["xl/workbook.xml"] = re.sub(rb"<(\w+:)?calcPr", rb'\g<0> fullCalcOnLoad="1"', book)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for part, data in parts.items():
            archive.writestr(zipfile.ZipInfo(part), data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _sheet_part(parts: dict[str, bytes], title: str) -> str:
    sheets = ElementTree.fromstring(parts["xl/workbook.xml"]).iterfind(".//{*}sheet")
    tags = next(sheet.attrib for sheet in sheets if sheet.get("name") == title)
    link = next(value for tag, value in tags.items() if tag.endswith("}id"))
    links = ElementTree.fromstring(parts["xl/_rels/workbook.xml.rels"])
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _tag(xml: str, name: str) -> str:
    """An attribute of the outermost element, or ""."""
    found = re.match(rf'[^>]*?\s{name}="([^"]*)"', xml)
    return found[1] if found else ""


def _unshared(sheet: str) -> str:
    """A formula that was filled down is stored in its first cell alone, which may be removed."""
    from openpyxl.formula.translate import Translator

    origins: dict[str, Translator] = {}

    def spell_out(cell: re.Match[str]) -> str:
        formula = _FORMULA.search(cell[0])
        if not formula or _tag(formula[0], "t") != "shared":
            return cell[0]
        group, address = _tag(formula[0], "si"), _tag(cell[0], "r")
        if formula[3]:
            origins[group] = Translator(f"={unescape(formula[3], {'&quot;': chr(34)})}", address)
        text = escape(origins[group].translate_formula(address)[1:])
        return cell[0].replace(formula[0], f"<{formula[1]}>{text}</{formula[1]}>")

    return _CELL.sub(spell_out, sheet) if 't="shared"' in sheet else sheet


def _sheet(table: Table, sheet: str, edits: _Edits, rows_can_move: bool) -> str:
    from openpyxl.utils import get_column_letter

    if re.search(r'<(\w+:)?(row|c)(?![^>]*\sr=")[\s>]', sheet):
        raise InputError(
            f"{table.path} does not give its cells' addresses. Save it in a spreadsheet program, "
            "and run the command on that copy."
        )
    letters = get_column_letter(edits.column + 1)
    stored = re.findall(rf'<[^>]* r="{letters}\d+"[^>]*(?<!/)>', sheet)
    types = {int(_tag(x, "r").removeprefix(letters)) - 1: _tag(x, "t") or "n" for x in stored}
    usual = types.get(max(edits.examples.values(), default=-1))
    gone = np.array(sorted(edits.dropped) if rows_can_move else [], int)

    def edit(found: re.Match[str]) -> str:
        xml, row = found[0], int(_tag(found[0], "r")) - 1
        if row in edits.dropped:
            return ""
        if (label := edits.labels.get(row)) is not None:
            kind = types.get(edits.examples.get(label, -1), usual)
            xml = _with_cell(xml, found["prefix"], f"{letters}{row + 1}", label, kind)
        if shift := int(np.searchsorted(gone, row)):
            xml = re.sub(r'(<[^>]*\sr="[A-Z]*)\d+', rf"\g<1>{row + 1 - shift}", xml)
        return xml

    return _ROW.sub(edit, sheet)


def _with_cell(row: str, prefix: str, address: str, label: str, kind: str | None) -> str:
    """The row with the label at this address, as the type that its class has, in the old style."""
    if kind == "n" and _NUMBER.fullmatch(label):
        value = f"<{prefix}v>{label}</{prefix}v>"
    elif kind == "b" and label in ("True", "False"):
        value = f"<{prefix}v>{int(label == 'True')}</{prefix}v>"
    else:
        text = re.sub(r"[\x00-\x08\x0b-\x1f]", lambda x: f"_x{ord(x[0]):04X}_", escape(label))
        kind, value = "inlineStr", f"<{prefix}is><{prefix}t>{text}</{prefix}t></{prefix}is>"
    start = end = row.rindex("</")
    style = ""
    for cell in _CELL.finditer(row):
        other = _tag(cell[0], "r")
        if (len(other), other) >= (len(address), address):
            start = end = cell.start()
            if other == address:
                end, style = cell.end(), _tag(cell[0], "s")
            break
    cell_xml = f'<{prefix}c r="{address}" s="{style or 0}" t="{kind}">{value}</{prefix}c>'
    return row[:start] + cell_xml + row[end:]
