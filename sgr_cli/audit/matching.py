"""Finding the samples and classes that votes and probabilities speak of."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.formats import Table
from sgr_cli.datasets.join import by_name, by_order, key_column, unknown_samples


def coded(labels: Iterable[Any], classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, with any new ones among `labels` added, and the position of each label.

    The text "3" of a file names the class 3 of an array.
    """
    codes, distinct = pd.factorize(pd.Series(labels))
    known = classes.tolist()
    positions = {str(name): position for position, name in enumerate(known)}
    positions |= {name: position for position, name in enumerate(known)}
    for name in distinct:
        if name not in positions:
            positions[name] = len(known)
            known.append(name)
    if len(known) > len(classes):
        is_text = any(isinstance(name, str) for name in known)
        classes = np.array(list(map(str, known)), object) if is_text else np.array(known)
    return classes, np.array([positions[name] for name in distinct], int)[codes]


@dataclass(frozen=True)
class Samples:
    """The samples of a data set, known by a caller's index or else by their names."""

    dataset: Dataset
    index: pd.Index | None = None

    def rows_of(self, table: pd.DataFrame, what: str) -> np.ndarray:
        """The sample that each row of `table` is about, or −1 for one that reading left out."""
        if (keys := self.keys_in(table)) is None:
            return by_order(len(table), self.dataset, what)
        dataset = self.dataset
        if self.index is not None:
            if not self.index.is_unique:
                raise InputError(f"The index of X repeats values, so {what} cannot name samples.")
            dataset = replace(dataset, names=list(map(str, self.index)))
        codes, distinct = pd.factorize(keys, use_na_sentinel=False)
        rows, unknown = by_name(list(map(str, distinct)), dataset, what)
        if unknown:
            raise unknown_samples(unknown, dataset, what)
        return rows[codes]

    def keys_in(self, table: pd.DataFrame) -> pd.Index | None:
        """The column `sample`, or else the table's own index. None where it goes by order."""
        if "sample" in table:
            return pd.Index(table["sample"])
        is_count = table.index.name is None and table.index.equals(pd.RangeIndex(len(table)))
        is_same = self.index is not None and table.index.equals(self.index)
        return None if is_count or is_same else table.index


def frame_of(table: Table, values: Collection[str], dataset: Dataset) -> pd.DataFrame:
    """A file's cells as text, with the column that names the samples called `sample`.

    The columns `values` name none. All are categories, which keeps a million votes small.
    """
    names = dict(enumerate(table.header))
    if names[0] == "":  # as pandas writes its index, which may only count the rows
        cells = table.strings(0)
        is_count = cells == list(map(str, range(len(cells)))) and not {*cells} <= {*dataset.names}
        table = replace(table, index=None if is_count else 0)
        del names[0]
    known = [position for position in map(table.find, values) if position is not None]
    if (position := key_column(table, known, dataset)) is not None:
        names[position] = "sample"
    cells_of = (table.text(position).dictionary_encode().to_pandas() for position in names)
    return pd.DataFrame(dict(zip(names.values(), cells_of, strict=True)))
