"""Write a Parquet file anew with corrections, keeping its schema and its writer's settings."""

import io
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sgr_cli.common.errors import InputError, first_line, listing
from sgr_cli.datasets.compression import is_compressed, read_decompressed
from sgr_cli.datasets.formats.arrow import TEXT, cast_to_text, is_list, is_string
from sgr_cli.datasets.formats.parquet.metadata import materialise_range_index
from sgr_cli.datasets.formats.table import EditableTable, Edits


@dataclass(eq=False, kw_only=True)
class ParquetTable(EditableTable):
    """A table that was read from a Parquet file."""

    field_names: list[str]  # of the columns, exactly as in the schema
    is_shard: bool

    def apply_edits(self, edits: Edits) -> bytes:
        """Read the file again in its stored types, edit the columns, and write a new file."""
        metadata = pq.read_metadata(parquet_source(self.path))
        data = _read_losslessly(self.path, metadata)
        name = self.field_names[edits.column]
        if edits.dropped or name not in data.column_names:  # a range cannot have gaps or edits
            data = materialise_range_index(data, self.is_shard)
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


def parquet_source(path: Path) -> Path | pa.BufferReader:
    """Return what pyarrow can open: the path, or the content of a compressed file."""
    return pa.BufferReader(read_decompressed(path)) if is_compressed(path) else path


def _read_losslessly(path: Path, metadata: pq.FileMetaData) -> pa.Table:
    """Read the whole file, with each of Spark's INT96 timestamps in a unit that holds it exactly.

    INT96 has a wider range than Arrow's nanoseconds, and is finer than microseconds.
    """
    with pq.ParquetFile(parquet_source(path), coerce_int96_timestamp_unit="us") as file:
        data = file.read()
    int96_columns = {leaf.path for leaf in metadata.schema if leaf.physical_type == "INT96"}
    for name in int96_columns.intersection(data.column_names):
        with pq.ParquetFile(parquet_source(path)) as file:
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
