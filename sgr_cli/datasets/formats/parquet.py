"""Read one Parquet file or many shards, and write a file anew with corrections.

Parquet stores a repeated value once, so a small file can decode to an enormous table. Text is
therefore read as a dictionary and measured before it is decoded. Bytes and nested text cannot be,
so they are read in small batches and counted as they come.
"""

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
from sgr_cli.datasets.formats.table import EditableTable, Edits

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_BATCH_ROWS = 256
_MIN_ROWS_FOR_THREADS = 10_000


class _Shard(NamedTuple):
    """A file whose footer has been read."""

    path: Path
    metadata: pq.FileMetaData
    schema: pa.Schema


@dataclass
class _ByteCounter:
    """A running total of a source's decoded bytes, which refuses to pass the limit."""

    source: Path
    total: int = 0

    def add(self, size: int) -> None:
        self.total += size
        what = f"bytes in {self.source}, unpacked"
        limits.check_limit(what, self.total, limits.PARQUET_BYTES, "Use a subset.")


@dataclass(eq=False, kw_only=True)
class ParquetTable(EditableTable):
    """A table that was read from a Parquet file."""

    field_names: list[str]  # of the columns, exactly as in the schema
    is_shard: bool

    def apply_edits(self, edits: Edits) -> bytes:
        """Read the file again in its stored types, edit the columns, and write a new file."""
        metadata = pq.read_metadata(_open_source(self.path))
        data = _read_losslessly(self.path, metadata)
        name = self.field_names[edits.column]
        if edits.dropped or name not in data.column_names:  # a range cannot have gaps or edits
            data = _materialise_range_index(data, self.is_shard)
        if edits.labels:
            labels = self._set_labels(data[name], edits)
            data = data.set_column(data.column_names.index(name), data.field(name), labels)
        if edits.dropped:
            columns = [_drop_rows(column, edits.dropped) for column in data.columns]
            data = pa.Table.from_arrays(columns, schema=data.schema)
        buffer = io.BytesIO()
        try:
            pq.write_table(data, buffer, **_writer_settings(metadata))
        except pa.ArrowException as error:
            raise InputError(
                f"{self.path} cannot be written back: {first_line(error).rstrip('.')}. Save it "
                "with simpler types."
            ) from error
        return buffer.getvalue()

    def _set_labels(self, column: pa.ChunkedArray, edits: Edits) -> pa.Array:
        """Return the label column with the edits, in its own type.

        The column is treated as `values[indices]`. New classes are appended to the values, and a
        changed row then points to a value of its new class.
        """
        dtype, is_dictionary = column.type, pa.types.is_dictionary(column.type)
        cells = (column.cast(TEXT) if is_string(dtype) else column).combine_chunks()
        index_by_label = {}
        if is_dictionary:
            values, indices = cells.dictionary, np.array(cells.indices.fill_null(-1), int)
            index_by_label = {label: i for i, label in enumerate(cast_to_text(values).to_pylist())}
        else:
            values, indices = cells, np.arange(len(cells))
        stored = edits.stored_forms(lambda row: values[indices[row]])
        for label, rows in edits.examples.items():
            index_by_label[label] = next(i for i in indices[rows] if values[i] == stored[label])

        new_labels = sorted(set(edits.labels.values()) - set(index_by_label))
        index_by_label |= {label: i for i, label in enumerate(new_labels, len(values))}
        classes = self.class_names.get(self.header[edits.column])
        new_values = (self._encode_label(label, values.type, classes) for label in new_labels)
        values = pa.concat_arrays([values, *new_values])
        indices[list(edits.labels)] = [index_by_label[label] for label in edits.labels.values()]
        if not is_dictionary:
            return values.take(indices).cast(dtype)
        if len(values) > np.iinfo(dtype.index_type.to_pandas_dtype()).max + 1:
            raise InputError(
                f"The labels of {self.path} have no room for another category. Save them as text."
            )
        codes = pa.array(indices, dtype.index_type, mask=indices < 0)
        return pa.DictionaryArray.from_arrays(codes, values, ordered=dtype.ordered)

    def _encode_label(self, label: str, dtype: pa.DataType, classes: list[str] | None) -> pa.Array:
        """Return a new class as one value of the column's type, if it reads back unchanged."""
        if classes:
            if label in classes:
                return pa.array([classes.index(label)], dtype)
            raise InputError(
                f"The schema of {self.path} lists its classes, and {label!r} is none of them: "
                f"{listing(classes)}. Use one of these, or save the column as text."
            )
        try:
            value = pa.array([[label] if is_list(dtype) else label]).cast(dtype)
        except pa.ArrowException:
            value = None
        if value is None or cast_to_text(value)[0].as_py() != label:
            raise InputError(
                f"The labels of {self.path} are of the type {dtype}, which cannot hold the new "
                f"class {label!r}. Rename the class, or save the column as text."
            )
        return value


def read_shards(files: list[Path], source: Path) -> Iterator[ParquetTable]:
    """Yield a table for each file. `source` is the only file, or the folder of the files."""
    counter = _ByteCounter(source)
    shards = _read_footers(files, source)
    for _, group in groupby(shards, lambda s: (s.schema, _huggingface_metadata(s.schema))):
        yield from _read_group(list(group), source, counter)


def _open_source(path: Path) -> Path | pa.BufferReader:
    """Return what pyarrow can open: the path, or the content of a compressed file."""
    return pa.BufferReader(read_decompressed(path)) if is_compressed(path) else path


def _read_footers(files: list[Path], source: Path) -> list[_Shard]:
    """Read each file's metadata, and refuse files that it shows to be too large together."""
    shards = []
    for path in files:
        with wrap_parse_errors(path):
            metadata = pq.read_metadata(_open_source(path))
            schema = metadata.schema.to_arrow_schema()
        if len(set(schema.names)) < len(schema):
            raise InputError(f"{path} has two columns of one name. Rename one.")
        shards.append(_Shard(path, metadata, schema))
    groups = [s.metadata.row_group(i) for s in shards for i in range(s.metadata.num_row_groups)]
    limits.check_data_size(sum(group.num_rows for group in groups), len(schema))
    n_values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    limits.check_limit(f"values in {source}", n_values, limits.VALUES, "Use a subset.")
    n_bytes = sum(group.total_byte_size for group in groups)
    _ByteCounter(source).add(n_bytes)
    limits.check_memory(str(source), n_bytes)
    return shards


def _read_group(
    shards: list[_Shard], source: Path, counter: _ByteCounter
) -> Iterator[ParquetTable]:
    """Read shards that share a schema. They are converted together, which is far faster."""
    schema, is_shard = shards[0].schema, shards[0].path != source
    text_columns = [field.name for field in schema if is_string(field.type)]
    batched_columns = [
        field.name
        for field in schema
        if is_nested(field.type) and re.search("string|binary", str(field.type))
    ]
    read = partial(_read_file, text=text_columns, batched=batched_columns, counter=counter)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        results = pool.map(read, shards) if is_shard else map(read, shards)

    with wrap_parse_errors(source):
        tables = [_materialise_range_index(data, is_shard) for data in results]
        data, class_names = pa.concat_tables(tables), _read_class_names(schema)
        by_name = dict(zip(data.column_names, data.columns, strict=True))
        counter.add(sum(_decoded_size(by_name[name]) for name in text_columns))
        limits.check_memory(str(source), counter.total)
        for name in text_columns:
            by_name[name] = by_name[name].cast(TEXT)
        for name, classes in class_names.items():
            by_name[name] = _decode_classes(by_name[name], classes, source)
        index = _index_columns(data)
        names = [*index, *(name for name in by_name if name not in index)]
        columns = [normalise_column(by_name[name]) for name in names]

    header = ["" if _UNNAMED_INDEX.fullmatch(name) else name.strip() for name in names]
    has_ids, start = len(index) == 1 and _are_ids(columns[0]), 0
    for shard, n_rows in zip(shards, map(len, tables), strict=True):
        yield ParquetTable(
            shard.path,
            list(header),
            [column.slice(start, n_rows) for column in columns],
            np.arange(n_rows),
            index=0 if has_ids else None,
            class_names=class_names,
            field_names=names,
            is_shard=is_shard,
        )
        start += n_rows


def _read_file(
    shard: _Shard, text: list[str], batched: list[str], counter: _ByteCounter
) -> pa.Table:
    """Read one file: the `text` columns as dictionaries, and the `batched` ones in batches."""
    path, metadata, schema = shard
    options = {"read_dictionary": text, "coerce_int96_timestamp_unit": "us", "metadata": metadata}
    use_threads = metadata.num_rows > _MIN_ROWS_FOR_THREADS
    with wrap_parse_errors(path), pq.ParquetFile(_open_source(path), **options) as file:
        if not batched:
            return file.read(use_threads=use_threads)
        others = [name for name in schema.names if name not in batched]
        data, batches = file.read(others, use_threads=use_threads), []
        for batch in file.iter_batches(_BATCH_ROWS, columns=batched):
            counter.add(batch.nbytes)
            batches.append(batch)
        for name in batched:
            dtype = None if batches else schema.field(name).type
            column = pa.chunked_array([batch[name] for batch in batches], dtype)
            data = data.add_column(schema.names.index(name), name, column)
        return data.replace_schema_metadata(schema.metadata)


def _decoded_size(column: pa.ChunkedArray) -> int:
    """Return the bytes that dictionary-encoded text will take, without decoding it."""
    if not pa.types.is_dictionary(column.type) or not len(column):
        return column.nbytes
    dictionaries = [chunk.dictionary for chunk in column.chunks]
    indices = [chunk.indices for chunk in column.chunks]
    lengths = pc.binary_length(pa.chunked_array(dictionaries).cast(TEXT))
    offsets = np.repeat(np.cumsum([0, *map(len, dictionaries[:-1])]), list(map(len, indices)))
    return pc.sum(lengths.take(pc.add(pa.chunked_array(indices), offsets))).as_py() or 0


def _decode_classes(column: pa.ChunkedArray, classes: list[str], path: Path) -> pa.ChunkedArray:
    """Replace the codes of a ClassLabel with their names. A negative code means no label."""
    codes = column.cast(pa.int64()).fill_null(-1).to_numpy()
    if codes.max(initial=0) >= len(classes):
        raise InputError(
            f"{path} has the class code {codes.max()}, but its schema names only {len(classes)} "
            "classes. Correct the code or the schema."
        )
    indices = pa.array(codes, mask=codes < 0)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, pa.array(classes, TEXT))])


def _are_ids(column: pa.ChunkedArray) -> bool:
    has_id_type = column.type == TEXT or pa.types.is_integer(column.type)
    return has_id_type and len(column.unique()) == len(column)


def _huggingface_metadata(schema: pa.Schema) -> bytes:
    return (schema.metadata or {}).get(b"huggingface", b"")


def _read_class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Return the names of the classes in each column that Hugging Face marks as a ClassLabel."""
    metadata = _huggingface_metadata(schema)
    if b"ClassLabel" not in metadata:
        return {}
    return {
        column: list(map(str, feature["names"]))
        for column, feature in json.loads(metadata)["info"]["features"].items()
        if isinstance(feature, dict) and feature.get("names") and column in schema.names
        if pa.types.is_integer(schema.field(column).type)
    }


def _index_columns(data: pa.Table) -> list[str]:
    """Return the names of the columns that hold pandas' index."""
    levels = (data.schema.pandas_metadata or {}).get("index_columns", [])
    return [level for level in levels if level in data.column_names]


def _materialise_range_index(data: pa.Table, is_shard: bool) -> pa.Table:
    """Return the data with a column for pandas' RangeIndex, which is stored only as metadata.

    An unnamed range holds no ids if it counts from 0, or if it belongs to a shard, where it only
    counts on from the previous shard.
    """
    metadata = data.schema.pandas_metadata or {}
    match metadata.get("index_columns"):
        case [{"name": name, "start": start, "stop": stop, "step": step}]:
            ids = range(start, stop, step)
        case _:
            return data
    if len(ids) != len(data) or (name is None and (is_shard or ids == range(len(data)))):
        return data
    column = "__index_level_0__" if name is None or name in data.column_names else str(name)
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    metadata["columns"].append({"name": name, "field_name": column, **types})
    metadata["index_columns"] = [column]
    data = data.append_column(column, pa.array(ids, pa.int64()))
    return data.replace_schema_metadata(data.schema.metadata | {b"pandas": json.dumps(metadata)})


def _read_losslessly(path: Path, metadata: pq.FileMetaData) -> pa.Table:
    """Read the whole file, with each of Spark's INT96 timestamps in a unit that holds it exactly.

    INT96 has a wider range than Arrow's nanoseconds, and is finer than microseconds.
    """
    with pq.ParquetFile(_open_source(path), coerce_int96_timestamp_unit="us") as file:
        data = file.read()
    int96_columns = {leaf.path for leaf in metadata.schema if leaf.physical_type == "INT96"}
    for name in int96_columns.intersection(data.column_names):
        with pq.ParquetFile(_open_source(path)) as file:
            nanoseconds = file.read([name])[name]
        rounded = pc.floor_temporal(nanoseconds, unit="microsecond")
        is_in_range = pc.equal(rounded.cast(data[name].type, safe=False), data[name])
        if pc.all(is_in_range, min_count=0).as_py():
            field = data.field(name).with_type(nanoseconds.type)
            data = data.set_column(data.column_names.index(name), field, nanoseconds)
        elif pc.any(pc.and_(is_in_range, pc.not_equal(nanoseconds, rounded))).as_py():
            raise InputError(
                f"The column {name!r} of {path} has both nanoseconds and far-off dates, which "
                "cannot be written back exactly. Save it in microseconds."
            )
    return data


def _drop_rows(column: pa.ChunkedArray, dropped: Collection[int]) -> pa.ChunkedArray | pa.Array:
    """Return the column without these rows, and without the categories that only they had."""
    rows = sorted(dropped)
    if "view" in str(column.type):  # Arrow cannot filter views, so the rest is sliced
        gaps = zip([-1, *rows], [*rows, len(column)], strict=True)
        chunks = [chunk for start, end in gaps for chunk in column[start + 1 : end].chunks]
        return pa.chunked_array(chunks, column.type).combine_chunks()
    is_kept = np.ones(len(column), bool)
    is_kept[rows] = False
    if not pa.types.is_dictionary(column.type):
        return column.filter(is_kept)
    cells = column.combine_chunks()
    codes = cells.indices.fill_null(-1).to_numpy()
    lost_codes = np.setdiff1d(codes[rows], codes[is_kept])
    keeps_category = ~np.isin(np.arange(len(cells.dictionary)), lost_codes)
    new_codes = pa.array(keeps_category.cumsum() - 1).take(cells.indices.filter(is_kept))
    return pa.DictionaryArray.from_arrays(
        new_codes.cast(cells.indices.type),
        cells.dictionary.filter(keeps_category),
        ordered=cells.type.ordered,
    )


def _writer_settings(metadata: pq.FileMetaData) -> dict[str, Any]:
    """Return how the source was written, so that whatever read it can read the new file."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    leaves = list(metadata.schema)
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
