"""Finding the samples and classes that votes, probabilities and verdicts speak of."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.formats import Table
from sgr_cli.datasets.names import sample_finder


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
        """The sample that each row of `table` is about, or −1 for one that reading left out.

        The column `sample` says so, or else the table's own index, or else its order.
        """
        if "sample" in table:
            return self._named(pd.Index(table["sample"]), what)
        if self.index is not None and table.index.equals(self.index):
            return np.arange(len(table))
        if table.index.name is not None or not table.index.equals(pd.RangeIndex(len(table))):
            return self._named(table.index, what)
        if len(table) != len(self.dataset):
            raise InputError(
                f"There are {len(self.dataset):,} samples, but {len(table):,} rows in {what}. "
                "Give it a row for each sample, or a column `sample` that names them."
            )
        return np.arange(len(table))

    def _named(self, names: pd.Index, what: str) -> np.ndarray:
        codes, distinct = pd.factorize(names, use_na_sentinel=False)
        if self.index is None:
            rows = sample_finder(self.dataset).find_all([str(name) for name in distinct])
        elif self.index.is_unique:
            rows = self.index.get_indexer(distinct)
        else:
            raise InputError(f"The index of X repeats values, so {what} cannot name its samples.")
        left_out = {*self.dataset.skipped, *self.dataset.dropped.values()}
        if unknown := [repr(name) for name in distinct[rows < 0].tolist() if name not in left_out]:
            known = self.dataset.names if self.index is None else self.index
            raise InputError(
                f"Unknown samples in {what}: {listing(unknown, 5)}. The samples have names such "
                f"as {listing(map(repr, known[:2]))}."
            )
        return rows[codes]


def frame_of(table: Table, dataset: Dataset) -> pd.DataFrame:
    """A file's cells as text, with the column that names the samples called `sample`.

    The columns are categories, which keeps a million votes small.
    """
    names = dict(enumerate(table.header))
    ids = [name for name, role in dataset.roles.items() if role == "id"]
    unnamed = 0 if names[0] == "" else None  # as pandas writes its index
    found = [*map(table.find, ["sample", *ids]), table.index, unnamed]
    position = next((each for each in found if each is not None), None)
    if position is not None:
        names[position] = "sample"
    if unnamed is not None and (position != unnamed or _only_counts_rows(table, dataset)):
        del names[unnamed]
    return pd.DataFrame(
        {
            name: table.text(position).dictionary_encode().to_pandas()
            for position, name in names.items()
        }
    )


def _only_counts_rows(table: Table, dataset: Dataset) -> bool:
    """Whether the first column goes 0, 1, 2 and so on, which the samples' names do not."""
    cells = table.strings(0)
    return cells == list(map(str, range(len(cells)))) and not set(cells) <= set(dataset.names)
