"""Finding the samples and classes that votes and probabilities speak of."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import wrap_parse_errors
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.formats import Table, read_table
from sgr_cli.datasets.join import (
    find_key_column,
    match_by_name,
    match_by_order,
    unknown_samples_error,
)


def encode_with_classes(
    labels: Iterable[Any], classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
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
            return match_by_order(len(table), self.dataset, what)
        dataset = self.dataset
        if self.index is not None:
            if not self.index.is_unique:
                raise InputError(f"The index of X repeats values, so {what} cannot name samples.")
            dataset = replace(dataset, names=list(map(str, self.index)))
        codes, distinct = pd.factorize(keys, use_na_sentinel=False)
        rows, unknown = match_by_name(list(map(str, distinct)), dataset, what)
        if unknown:
            raise unknown_samples_error(unknown, dataset, what)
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
    if (position := find_key_column(table, known, dataset)) is not None:
        names[position] = "sample"
    cells_of = (table.text(position).dictionary_encode().to_pandas() for position in names)
    return pd.DataFrame(dict(zip(names.values(), cells_of, strict=True)))


_ROUNDING = 0.02  # by how much the sum of rounded probabilities may miss 1


def read_probabilities(
    path: Path, dataset: Dataset, encoding: str | None
) -> pd.DataFrame | np.ndarray:
    """A file of probabilities, as the table or array that a Python caller would pass."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file, wrap_parse_errors(path):
            return np.load(file, allow_pickle=False)
    classes = [str(name) for name in dataset.classes]
    table = frame_of(read_table(path, classes, encoding=encoding), classes, dataset)
    for name in table.columns.drop("sample", errors="ignore"):
        table[name] = table[name].str.replace(",", ".")  # there are no thousands
    return table


def aligned(probabilities: Any, samples: Samples, classes: np.ndarray) -> np.ndarray:
    """A row for each sample and a column for each of `classes`.

    The model need not know a class that is no sample's label, and that only a vote names.
    """
    n_samples, n_labels = len(samples.dataset), len(samples.dataset.classes)
    table = probabilities if isinstance(probabilities, pd.DataFrame) else _as_table(probabilities)
    if _goes_by_order(table, classes, samples):
        names = classes if table.shape[1] == len(classes) else classes[:n_labels]
        if table.shape != (n_samples, len(names)):
            raise InputError(
                "probabilities needs a row for each sample and a column for each class, that is "
                f"the shape {(n_samples, len(classes))}, but has {table.shape}."
            )
        table = table.set_axis(_sorted(names, samples.dataset), axis="columns")

    rows = samples.rows_of(table, "probabilities")
    table = table.drop(columns="sample", errors="ignore")[rows >= 0]
    rows = rows[rows >= 0]
    if len(wrong := np.flatnonzero(np.bincount(rows, minlength=n_samples) != 1)):
        raise InputError(
            "probabilities needs exactly one row for each sample, but has none or several for "
            f"{listing((samples.dataset.names[row] for row in wrong.tolist()), 5)}."
        )
    codes = encode_with_classes(table.columns, classes)[1]
    if len(missing := np.setdiff1d(np.arange(n_labels), codes)):
        raise InputError(
            f"probabilities has no column for {listing(map(repr, classes[missing].tolist()), 5)}. "
            f"Name a column after each class. It has {listing(map(repr, table.columns), 5)}."
        )

    is_class = codes < len(classes)
    matrix = np.zeros((n_samples, len(classes)))
    matrix[np.ix_(rows, codes[is_class])] = _numbers(table.loc[:, is_class])
    totals = matrix.sum(axis=1)
    least = 1 - _ROUNDING if is_class.all() else 0  # other columns may hold further classes
    is_valid = (matrix >= 0).all(axis=1) & (least < totals) & (totals < 1 + _ROUNDING)
    if not is_valid.all():
        raise InputError(
            "Each row of probabilities must hold numbers that add up to 1, and that of sample "
            f"{samples.dataset.names[int(is_valid.argmin())]} does not."
        )
    return matrix / totals[:, None]


def _goes_by_order(table: pd.DataFrame, classes: np.ndarray, samples: Samples) -> bool:
    """Whether it was an array, or is a caller's table none of whose columns names a class."""
    if isinstance(table.columns, pd.RangeIndex) and table.columns.start == 0:
        return True
    is_named = "sample" in table or encode_with_classes(table.columns, classes)[1].min() < len(
        classes
    )
    return samples.index is not None and not is_named


def _as_table(probabilities: Any) -> pd.DataFrame:
    if np.ndim(probabilities) != 2:
        raise InputError(
            "probabilities needs a row for each sample and a column for each class, but has the "
            f"shape {np.shape(probabilities)}."
        )
    return pd.DataFrame(np.asarray(probabilities))


def _sorted(classes: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The order of `predict_proba`. Labels that a file holds as numbers were numbers to it."""
    table = dataset.origin.table
    if table and (stored := table.class_names.get(str(dataset.origin.schema.label))):
        return classes[np.argsort(pd.Index(stored).get_indexer(classes).astype(np.uint64))]
    numbers = pd.to_numeric(classes, errors="coerce")
    is_numeric = bool(dataset.origin.files) and not np.isnan(numbers).any()
    return classes[np.argsort(numbers if is_numeric else classes)]


def _numbers(table: pd.DataFrame) -> np.ndarray:
    return table.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
