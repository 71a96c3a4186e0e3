"""Read one Parquet file or many shards, within the limits on memory.

Parquet stores a repeated value once, so a small file can decode to an enormous table. Text is
therefore read as a dictionary and measured before it is decoded. Bytes and nested text cannot be,
so they are read in small batches and counted as they come.
"""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.common.files import wrap_parse_errors
from sgr_cli.datasets.formats.arrow import TEXT, is_nested, is_string, normalise_column
from sgr_cli.datasets.formats.parquet.editing import ParquetTable, parquet_source
from sgr_cli.datasets.formats.parquet.metadata import (
    huggingface_metadata,
    index_columns,
    materialise_range_index,
    read_class_names,
)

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


def read_shards(files: list[Path], source: Path) -> Iterator[ParquetTable]:
    """Yield a table for each file. `source` is the only file, or the folder of the files."""
    counter = _ByteCounter(source)
    shards = _read_footers(files, source)
    for _, group in groupby(shards, lambda s: (s.schema, huggingface_metadata(s.schema))):
        yield from _read_group(list(group), source, counter)


def _read_footers(files: list[Path], source: Path) -> list[_Shard]:
    """Read each file's metadata, and refuse files that it shows to be too large together."""
    shards = []
    for path in files:
        with wrap_parse_errors(path):
            metadata = pq.read_metadata(parquet_source(path))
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
        tables = [materialise_range_index(data, is_shard) for data in results]
        data, class_names = pa.concat_tables(tables), read_class_names(schema)
        by_name = dict(zip(data.column_names, data.columns, strict=True))
        counter.add(sum(_decoded_size(by_name[name]) for name in text_columns))
        limits.check_memory(str(source), counter.total)
        for name in text_columns:
            by_name[name] = by_name[name].cast(TEXT)
        for name, classes in class_names.items():
            by_name[name] = _decode_classes(by_name[name], classes, source)
        index = index_columns(data)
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
    with wrap_parse_errors(path), pq.ParquetFile(parquet_source(path), **options) as file:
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
