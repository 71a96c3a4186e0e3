"""Concatenate the tables of a folder, such as train.csv and test.csv, into one table."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import strip_zero_decimals
from sgr_cli.datasets.formats.arrow import TEXT, cast_to_text, is_nested, normalise_column
from sgr_cli.datasets.formats.table import Table


@dataclass(eq=False, kw_only=True)
class MultipartTable(Table):
    """A table whose `path` is a folder, and whose `rows` are numbered through all its parts."""

    is_folder = True
    parts: list[Table]

    @property
    def can_rewrite(self) -> bool:
        return self.votes is None and self.parts[0].can_rewrite

    @property
    def files(self) -> list[Path]:
        return [self.path, *(part.path for part in self.parts)]

    def row_folder(self, row: int) -> Path:
        return self.parts[self.locate(row)[0]].path.parent

    def describe_row(self, row: int) -> str:
        number, row_in_part = self.locate(row)
        part = self.parts[number]
        return f"{part.describe_row(row_in_part)} in {part.path.relative_to(self.path)}"

    def locate(self, row: int) -> tuple[int, int]:
        """Return the number of the part that holds a row, and the row's position in that part."""
        number = int(self.offsets.searchsorted(self.rows[row], side="right")) - 1
        return number, int(self.rows[row] - self.offsets[number])

    @cached_property
    def offsets(self) -> np.ndarray:
        """The first row of each part."""
        return np.cumsum([0, *map(len, self.parts[:-1])])


def concatenate_parts(
    folder: Path, parts: list[Table], splits: list[str | None], optional: Collection[str | None]
) -> MultipartTable:
    """Concatenate tables, matching their columns by name. `splits` has each part's split.

    A part may lack only the labels, the `optional` columns and an unnamed index.
    """
    widest = max(parts, key=lambda part: sum(map(bool, part.header)))
    may_be_missing = {widest.find(name) for name in (widest.label, *optional)}
    matches = [_match_columns(part, widest, may_be_missing) for part in parts]
    kept = {
        position: name
        for position, name in enumerate(widest.header)
        if name or all(position in match for match in matches)
    }
    columns = [
        _concatenate_column(name, parts, [match.get(position) for match in matches])
        for position, name in kept.items()
    ]
    sizes = list(map(len, parts))
    table = MultipartTable(
        folder,
        list(kept.values()),
        columns,
        rows=np.arange(sum(sizes)),
        notices=[notice for part in parts for notice in part.notices],
        label=widest.label,
        index=list(kept).index(widest.index) if widest.index in kept else None,
        splits=np.repeat(np.array(splits, str), sizes) if set(splits) - {None, "train"} else None,
        delimiter=widest.delimiter,
        unused=widest.unused,
        class_names=widest.class_names,
        parts=parts,
    )
    for position in {table.find(name) for name in (table.label, *optional)}:
        if position is not None and table.columns[position].type == TEXT:
            table.columns[position] = _unify_integer_labels(table.text(position))
    votes = [
        part.votes.assign(row=part.votes["row"] + offset)
        for part, offset in zip(parts, table.offsets, strict=True)
        if part.votes is not None
    ]
    if votes:
        table.votes = pd.concat(votes, ignore_index=True)
    return table


def _match_columns(
    part: Table, reference: Table, may_be_missing: Collection[int | None]
) -> dict[int, int]:
    """Map the positions of the reference's columns to their positions in the part."""
    if part.header == reference.header:
        return {position: position for position in range(len(part.header))}
    match, unmatched = {}, []
    for position, name in enumerate(reference.header):
        if (position_in_part := part.find(name)) is not None:
            match[position] = position_in_part
        elif name and position not in may_be_missing:
            unmatched.append(name)
    unmatched += [name for name in part.header if name and reference.find(name) is None]
    if unmatched:
        raise InputError(
            f"The parts {reference.path} and {part.path} disagree in their columns: only one has "
            f"{listing(map(repr, unmatched), 5)}. Give them the same columns, or name one file."
        )
    if part.header[0] == reference.header[0] == "":  # an index, as pandas writes it
        match[0] = 0
    return match


def _concatenate_column(
    name: str, parts: list[Table], positions: list[int | None]
) -> pa.ChunkedArray:
    """Concatenate one column in the parts' common type, or as text if they have none."""
    columns = [
        pa.chunked_array([pa.nulls(len(part))]) if position is None else part.columns[position]
        for part, position in zip(parts, positions, strict=True)
    ]
    dtypes = {column.type: part.path for part, column in zip(parts, columns, strict=True)}
    try:
        schemas = [pa.schema({name: dtype}) for dtype in dtypes]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        cast = columns if len(dtypes) == 1 else [column.cast(common) for column in columns]
        joined = pa.chunked_array([chunk for column in cast for chunk in column.chunks], common)
    except pa.ArrowException:
        if any(map(is_nested, dtypes)):
            found = " and ".join(f"{dtype} in {path}" for dtype, path in list(dtypes.items())[:2])
            raise InputError(f"The column {name!r} holds {found}. Save it as one type.") from None
        joined = pa.chunked_array(map(cast_to_text, columns))
    if is_nested(joined.type):
        return joined
    if joined.null_count:
        return normalise_column(joined)
    return pa.chunked_array([joined.combine_chunks()])


def _unify_integer_labels(labels: pa.Array) -> pa.ChunkedArray:
    """Write 1 and 1.0 as whichever comes first. pandas writes 1.0 in parts with a blank label."""
    coded, first_seen = labels.dictionary_encode(), dict[str, str]()
    classes = [
        first_seen.setdefault(strip_zero_decimals(label), label)
        for label in coded.dictionary.to_pylist()
    ]
    return pa.chunked_array([pa.array(classes, TEXT).take(coded.indices)])
