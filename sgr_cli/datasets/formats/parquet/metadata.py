"""Interpret the metadata that pandas and Hugging Face store in the schema of a Parquet file."""

import json

import pyarrow as pa


def huggingface_metadata(schema: pa.Schema) -> bytes:
    return (schema.metadata or {}).get(b"huggingface", b"")


def read_class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Return the names of the classes in each column that Hugging Face marks as a ClassLabel."""
    metadata = huggingface_metadata(schema)
    if b"ClassLabel" not in metadata:
        return {}
    return {
        column: list(map(str, feature["names"]))
        for column, feature in json.loads(metadata)["info"]["features"].items()
        if isinstance(feature, dict) and feature.get("names") and column in schema.names
        if pa.types.is_integer(schema.field(column).type)
    }


def index_columns(data: pa.Table) -> list[str]:
    """Return the names of the columns that hold pandas' index."""
    levels = (data.schema.pandas_metadata or {}).get("index_columns", [])
    return [level for level in levels if level in data.column_names]


def materialise_range_index(data: pa.Table, is_shard: bool) -> pa.Table:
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
