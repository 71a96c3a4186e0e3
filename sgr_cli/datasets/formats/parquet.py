"""Parquet. A fix writes the same schema anew."""

import io
import json
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, first_line, listing
from sgr_cli.common.files import wrap_parse_errors
from sgr_cli.datasets.compression import is_compressed, read_decompressed
from sgr_cli.datasets.formats.arrow import (
    TEXT,
    cast_to_text,
    is_list,
    is_nested,
    is_string,
    normalise_column,
)
from sgr_cli.datasets.formats.table import EditableTable, Edits, Table

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_BATCH_ROWS = 256
_FEW_ROWS = 10_000  # for which threads cost more than they save


class _Shard(NamedTuple):
    path: Path
    about: pq.FileMetaData
    schema: pa.Schema


@dataclass
class _Tally:
    """Counts a source's unpacked bytes, up to their limit."""

    source: Path
    count: int = 0

    def add(self, size: int) -> None:
        self.count += size
        what = f"bytes in {self.source}, unpacked"
        limits.check_limit(what, self.count, limits.PARQUET_BYTES, "Use less.")


@dataclass(eq=False, kw_only=True)
class ParquetTable(EditableTable):
    names: list[str]  # of the columns, as the file has them
    is_shard: bool

    def apply_edits(self, edits: Edits) -> bytes:
        about = pq.read_metadata(_source(self.path))
        data = _read_exactly(self.path, about)
        name = self.names[edits.column]
        if edits.dropped or name not in data.column_names:
            data = _with_stored_index(data, self.is_shard)
        position = data.column_names.index(name)
        if edits.labels:
            data = data.set_column(position, data.field(name), self._relabelled(data[name], edits))
        if edits.dropped:
            columns = [_without(column, edits.dropped) for column in data.columns]
            data = pa.Table.from_arrays(columns, schema=data.schema)
        content = io.BytesIO()
        try:
            pq.write_table(data, content, **_settings(about))
        except pa.ArrowException as error:
            raise InputError(
                f"{self.path} cannot be written back: {first_line(error).rstrip('.')}. Save it "
                "with plainer types."
            ) from error
        return content.getvalue()

    def _relabelled(self, column: pa.ChunkedArray, edits: Edits) -> pa.Array:
        """Each cell is picked from the old values, to which any new classes are added."""
        kind, is_coded = column.type, pa.types.is_dictionary(column.type)
        cells = (column.cast(TEXT) if is_string(kind) else column).combine_chunks()
        values = cells.dictionary if is_coded else cells
        picks = np.array(cells.indices.fill_null(-1), int) if is_coded else np.arange(len(cells))
        usual = edits.stored_forms(lambda row: values[picks[row]])
        places = {
            label: next(picks[row] for row in rows if values[picks[row]] == usual[label])
            for label, rows in edits.examples.items()
        }
        if is_coded:  # a category that no row has is no new one
            places = {x: at for at, x in enumerate(cast_to_text(values).to_pylist())} | places
        new = sorted(set(edits.labels.values()) - set(places))
        places |= {label: len(values) + number for number, label in enumerate(new)}
        values = pa.concat_arrays([values, *(self._typed(x, values.type, edits) for x in new)])
        picks[list(edits.labels)] = [places[label] for label in edits.labels.values()]
        if not is_coded:
            return values.take(picks).cast(kind)
        if len(values) > np.iinfo(kind.index_type.to_pandas_dtype()).max + 1:
            raise InputError(f"The labels of {self.path} have no room for another category.")
        indices = pa.array(picks, kind.index_type, mask=picks < 0)
        return pa.DictionaryArray.from_arrays(indices, values, ordered=kind.ordered)

    def _typed(self, label: str, kind: pa.DataType, edits: Edits) -> pa.Array:
        """A new class in the labels' type, if it then reads back as itself."""
        if names := self.class_names.get(self.header[edits.column]):
            if label in names:
                return pa.array([names.index(label)], kind)
            raise InputError(
                f"The schema of {self.path} lists its classes, and {label!r} is none of them: "
                f"{listing(names)}. Use one of these, or save the column as text."
            )
        try:
            value = pa.array([[label] if is_list(kind) else label]).cast(kind)
        except pa.ArrowException:
            value = None
        if value is None or cast_to_text(value)[0].as_py() != label:
            raise InputError(
                f"The labels of {self.path} are of the type {kind}, which cannot hold the new "
                f"class {label!r}. Name it otherwise, or save the column as text."
            )
        return value


def read_shards(files: list[Path], source: Path) -> Iterator[Table]:
    """A table for each file. Files with one schema are converted at once, which is far quicker.

    Text and bytes that repeat are stored once, so they can be far larger when spelt out. Text is
    measured before that, and the rest as it comes.
    """
    is_shard, unpacked_bytes = files != [source], _Tally(source)
    for (schema, _), run in groupby(_opened(files, source), lambda x: (x.schema, _class_notes(x))):
        shards, (texts, bulky) = list(run), _columns_to_measure(schema)
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            read_one = partial(_read, texts=texts, bulky=bulky, tally=unpacked_bytes)
            read = (pool.map if is_shard else map)(read_one, shards)
        with wrap_parse_errors(source):
            tables = [_with_stored_index(data, is_shard) for data in read]
            data, classes = pa.concat_tables(tables), _class_names(shards[0])
            stored = dict(zip(data.column_names, data.columns, strict=True))
            unpacked_bytes.add(sum(_spelt_size(stored[name]) for name in texts))
            limits.check_memory(str(source), unpacked_bytes.count)
            stored |= {name: stored[name].cast(TEXT) for name in texts}
            stored |= {name: _named(stored[name], x, source) for name, x in classes.items()}
            levels = [x for x in _pandas_notes(data).get("index_columns", []) if x in list(stored)]
            names = [*levels, *(name for name in stored if name not in levels)]
            columns = [normalise_column(stored[name]) for name in names]
        header = ["" if _UNNAMED_INDEX.fullmatch(name) else name.strip() for name in names]
        has_ids, start = len(levels) == 1 and _are_ids(columns[0]), 0
        for shard, count in zip(shards, map(len, tables), strict=True):
            yield ParquetTable(
                shard.path,
                list(header),
                [column.slice(start, count) for column in columns],
                np.arange(count),
                index=0 if has_ids else None,
                class_names=classes,
                names=names,
                is_shard=is_shard,
            )
            start += count


def _class_notes(shard: _Shard) -> bytes:
    return (shard.schema.metadata or {}).get(b"huggingface", b"")


def _class_names(shard: _Shard) -> dict[str, list[str]]:
    """Of each column that Hugging Face marks as a ClassLabel."""
    if b"ClassLabel" not in (notes := _class_notes(shard)):
        return {}
    return {
        name: list(map(str, about["names"]))
        for name, about in json.loads(notes)["info"]["features"].items()
        if isinstance(about, dict) and about.get("names") and name in shard.schema.names
        if pa.types.is_integer(shard.schema.field(name).type)
    }


def _named(codes: pa.ChunkedArray, names: list[str], path: Path) -> pa.ChunkedArray:
    """A negative code is no label."""
    positions = codes.cast(pa.int64()).fill_null(-1).to_numpy()
    if positions.max(initial=0) >= len(names):
        raise InputError(f"{path} has the class {positions.max()}, and its schema names fewer.")
    indices = pa.array(positions, mask=positions < 0)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, pa.array(names, TEXT))])


def _are_ids(column: pa.ChunkedArray) -> bool:
    is_plain = column.type == TEXT or pa.types.is_integer(column.type)
    return is_plain and len(column.unique()) == len(column)


def _source(path: Path) -> Path | pa.BufferReader:
    return pa.BufferReader(read_decompressed(path)) if is_compressed(path) else path


def _opened(files: list[Path], source: Path) -> list[_Shard]:
    """Their schemas, unless their own accounts put them past a limit."""
    shards = []
    for path in files:
        with wrap_parse_errors(path):
            about = pq.read_metadata(_source(path))
            shards.append(_Shard(path, about, schema := about.schema.to_arrow_schema()))
        if len(set(schema.names)) < len(schema):
            raise InputError(f"{path} has two columns of one name. Rename one.")
    groups = [x.about.row_group(i) for x in shards for i in range(x.about.num_row_groups)]
    limits.check_data_size(sum(x.num_rows for x in groups), len(schema))
    values = sum(x.column(i).num_values for x in groups for i in range(x.num_columns))
    limits.check_limit(f"values in {source}", values, limits.VALUES, "Use a subset.")
    _Tally(source).add(size := sum(group.total_byte_size for group in groups))
    limits.check_memory(str(source), size)
    return shards


def _read(shard: _Shard, texts: list[str], bulky: list[str], tally: _Tally) -> pa.Table:
    """With the `texts` as dictionaries."""
    path, about, schema = shard
    options = {"read_dictionary": texts, "coerce_int96_timestamp_unit": "us", "metadata": about}
    with wrap_parse_errors(path), pq.ParquetFile(_source(path), **options) as file:
        plain = [name for name in schema.names if name not in bulky] if bulky else None
        data, batches = file.read(plain, use_threads=about.num_rows > _FEW_ROWS), []
        for batch in file.iter_batches(_BATCH_ROWS, columns=bulky) if bulky else ():
            tally.add(batch.nbytes)
            batches.append(batch)
        for name in bulky:
            kind = None if batches else schema.field(name).type
            column = pa.chunked_array([batch[name] for batch in batches], kind)
            data = data.add_column(schema.names.index(name), name, column)
        return data.replace_schema_metadata(schema.metadata) if bulky else data


def _columns_to_measure(schema: pa.Schema) -> tuple[list[str], list[str]]:
    """Those of text, and those that hold bytes or nest text."""
    nested = (x for x in schema if is_nested(x.type))
    bulky = [x.name for x in nested if re.search("string|binary", str(x.type))]
    return [field.name for field in schema if is_string(field.type)], bulky


def _spelt_size(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or not len(column):
        return column.nbytes
    values, indices = zip(*((x.dictionary, x.indices) for x in column.chunks), strict=True)
    lengths = pc.binary_length(pa.chunked_array(values).cast(TEXT))
    starts = np.repeat(np.cumsum([0, *map(len, values[:-1])]), list(map(len, indices)))
    return pc.sum(lengths.take(pc.add(pa.chunked_array(indices), starts))).as_py() or 0


def _pandas_notes(data: pa.Table) -> dict[str, Any]:
    return data.schema.pandas_metadata or {}


def _with_stored_index(data: pa.Table, is_shard: bool) -> pa.Table:
    """pandas saves consecutive ids as a note of their range. This makes a column of them.

    A shard's range without a name only counts on from the last shard's.
    """
    notes = _pandas_notes(data)
    match notes.get("index_columns"):
        case [{"name": name, "start": start, "stop": stop, "step": step}]:
            ids = range(start, stop, step)
        case _:
            return data
    if len(ids) != len(data) or (name is None and (is_shard or ids == range(len(data)))):
        return data
    stored = "__index_level_0__" if name is None or name in data.column_names else str(name)
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    notes["columns"].append({"name": name, "field_name": stored, **types})
    notes["index_columns"] = [stored]
    metadata = data.schema.metadata | {b"pandas": json.dumps(notes)}
    return data.append_column(stored, pa.array(ids, pa.int64())).replace_schema_metadata(metadata)


def _read_exactly(path: Path, about: pq.FileMetaData) -> pa.Table:
    """Spark's INT96 times reach further than Arrow's nanoseconds, and finer than microseconds."""
    with pq.ParquetFile(_source(path), coerce_int96_timestamp_unit="us") as file:
        data = file.read()
    for name in {x.path for x in about.schema if x.physical_type == "INT96"} & {*data.column_names}:
        with pq.ParquetFile(_source(path)) as file:
            fine = file.read([name])[name]
        coarse = pc.floor_temporal(fine, unit="microsecond")
        fits = pc.equal(coarse.cast(data[name].type, safe=False), data[name])
        if pc.all(fits, min_count=0).as_py():
            field = data.field(name).with_type(fine.type)
            data = data.set_column(data.column_names.index(name), field, fine)
        elif pc.any(pc.and_(fits, pc.not_equal(fine, coarse))).as_py():
            raise InputError(
                f"The column {name!r} of {path} has both nanoseconds and far-off dates, which "
                "cannot be written back exactly. Save it in microseconds."
            )
    return data


def _without(column: pa.ChunkedArray, dropped: Collection[int]) -> pa.ChunkedArray | pa.Array:
    gone = sorted(dropped)
    if "view" in str(column.type):  # which Arrow cannot filter
        edges = zip([-1, *gone], [*gone, len(column)], strict=True)
        chunks = [x for start, end in edges for x in column[start + 1 : end].chunks]
        return pa.chunked_array(chunks, column.type).combine_chunks()
    is_kept = np.ones(len(column), bool)
    is_kept[gone] = False
    if not pa.types.is_dictionary(column.type):
        return column.filter(is_kept)
    # A category goes with the last row that has it.
    cells = column.combine_chunks()
    codes = cells.indices.fill_null(-1).to_numpy()
    stays = ~np.isin(np.arange(len(cells.dictionary)), np.setdiff1d(codes[gone], codes[is_kept]))
    indices = pa.array(stays.cumsum() - 1).take(cells.indices.filter(is_kept))
    return pa.DictionaryArray.from_arrays(
        indices.cast(cells.indices.type), cells.dictionary.filter(stays), ordered=cells.type.ordered
    )


def _settings(about: pq.FileMetaData) -> dict[str, Any]:
    """How the source was written, so that whatever read it can read the new file."""
    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    leaves = list(about.schema)
    codec = groups[0].column(0).compression
    return {
        "compression": {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}.get(codec, codec),
        "row_group_size": max(group.num_rows for group in groups),
        "data_page_version": "1.0",
        "use_compliant_nested_type": not any(".list.item" in leaf.path for leaf in leaves),
        "use_deprecated_int96_timestamps": any(leaf.physical_type == "INT96" for leaf in leaves),
        "store_decimal_as_integer": any(
            leaf.logical_type.type == "DECIMAL" and leaf.physical_type.startswith("INT")
            for leaf in leaves
        ),
    }
