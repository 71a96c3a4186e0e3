"""The parts of a data set as one table."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import strip_zero_decimals
from sgr_cli.datasets.formats.table import Table
from sgr_cli.datasets.formats.values import TEXT, as_text, is_nested, tidied


@dataclass(eq=False, kw_only=True)
class StackedTable(Table):
    """Its path is a folder, and its rows are numbered through all parts."""

    is_folder = True
    parts: list[Table]

    @property
    def can_rewrite(self) -> bool:
        return self.votes is None and self.parts[0].can_rewrite

    @property
    def files(self) -> list[Path]:
        return [self.path, *(part.path for part in self.parts)]

    def folder_of(self, row: int) -> Path:
        return self.parts[self._locate(row)[0]].path.parent

    def place(self, row: int) -> str:
        number, row = self._locate(row)
        part = self.parts[number]
        return f"{part.place(row)} in {part.path.relative_to(self.path)}"

    def rewritten_parts(
        self, column: int, labels: Mapping[int, str], dropped: Collection[int]
    ) -> Iterator[tuple[Path, bytes]]:
        """As `rewritten`: each part's path within the folder, and its new content."""
        name, old, gone = self.header[column], self.strings(column), set(dropped)
        new_labels, losses = defaultdict[int, dict[int, str]](dict), defaultdict[int, set](set)
        for row, label in labels.items():
            if label != old[row] and row not in gone:
                number, own = self._locate(row)
                new_labels[number][own] = label
        for number, own in map(self._locate, gone):
            losses[number].add(own)
        for number, part in enumerate(self.parts):
            if new_labels[number] and not part.can_add_column:
                part.require(name, "To label its rows, add an empty one.")
            at = part.find(name)
            content = part.rewritten(name if at is None else at, new_labels[number], losses[number])
            yield part.path.relative_to(self.path), content

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.parts)])

    def _locate(self, row: int) -> tuple[int, int]:
        """The part that a row is in, and its row there."""
        number = int(self._starts.searchsorted(self.rows[row], side="right")) - 1
        return number, int(self.rows[row] - self._starts[number])


def stacked(
    folder: Path, parts: list[Table], splits: list[str | None], optional: Collection[str | None]
) -> Table:
    """Columns are matched by name. Only labels, `optional` columns and an index may be missing."""
    widest = max(parts, key=lambda part: sum(map(bool, part.header)))
    may_lack = {widest.find(name) for name in (widest.label, *optional)}
    places = [_places(part, widest, may_lack) for part in parts]
    kept = [at for at, name in enumerate(widest.header) if name or all(at in x for x in places)]
    sizes = list(map(len, parts))
    table = StackedTable(
        folder,
        [widest.header[at] for at in kept],
        [_column(widest.header[at], parts, [x.get(at) for x in places]) for at in kept],
        np.arange(sum(sizes)),
        [notice for part in parts for notice in part.notices],
        widest.label,
        index=kept.index(widest.index) if widest.index in kept else None,
        delimiter=widest.delimiter,
        unused=widest.unused,
        class_names=widest.class_names,
        parts=parts,
    )
    for at in {table.find(name) for name in (table.label, *optional)}:
        if at is not None and table.columns[at].type == TEXT:
            table.columns[at] = _spelt_alike(table.text(at))
    if set(splits) - {None, "train"}:
        table.splits = np.repeat(np.array(splits, str), sizes)
    if votes := [
        part.votes.assign(row=part.votes["row"] + start)
        for part, start in zip(parts, np.cumsum([0, *sizes]), strict=False)
        if part.votes is not None
    ]:
        table.votes = pd.concat(votes, ignore_index=True)
    return table


def _places(part: Table, model: Table, may_lack: Collection[int | None]) -> dict[int, int]:
    """Where the part has each column of the model."""
    if part.header == model.header:
        return {at: at for at in range(len(model.header))}
    found = {at: part.find(name) for at, name in enumerate(model.header) if name}
    missing = [model.header[at] for at, x in found.items() if x is None and at not in may_lack]
    extra = [name for name in part.header if name and model.find(name) is None]
    if missing or extra:
        raise InputError(
            f"The parts {model.path} and {part.path} disagree in their columns: only one has "
            f"{listing(map(repr, missing + extra), 5)}. Give them the same, or name one file."
        )
    if part.header[0] == model.header[0] == "":
        found[0] = 0
    return {at: own for at, own in found.items() if own is not None}


def _column(name: str, parts: list[Table], places: list[int | None]) -> pa.ChunkedArray:
    """In the parts' own type if they agree. Otherwise as text, which is typed like a CSV's."""
    columns = [
        pa.chunked_array([pa.nulls(len(part))]) if at is None else part.columns[at]
        for part, at in zip(parts, places, strict=True)
    ]
    kinds = {x.type: part.path for part, x in zip(parts, columns, strict=True)}
    try:
        schemas = [pa.schema({name: kind}) for kind in kinds]
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        alike = columns if len(kinds) == 1 else [column.cast(kind) for column in columns]
        column = pa.chunked_array([chunk for x in alike for chunk in x.chunks], kind)
    except pa.ArrowException:
        if any(map(is_nested, kinds)):
            said = " and ".join(f"{kind} in {path}" for kind, path in list(kinds.items())[:2])
            raise InputError(f"The column {name!r} holds {said}. Save it as one type.") from None
        column = pa.chunked_array(map(as_text, columns))
    if is_nested(column.type):
        return column
    return tidied(column) if column.null_count else pa.chunked_array([column.combine_chunks()])


def _spelt_alike(labels: pa.Array) -> pa.ChunkedArray:
    """pandas writes the class 1 as 1.0 in just those parts that have a blank label."""
    coded, first = labels.dictionary_encode(), dict[str, str]()
    classes = [first.setdefault(strip_zero_decimals(x), x) for x in coded.dictionary.to_pylist()]
    return pa.chunked_array([pa.array(classes, TEXT).take(coded.indices)])
