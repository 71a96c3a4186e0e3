"""Align a user's table of votes or probabilities with the samples and classes of a data set.

`index` is that of the caller's X, by which such a table names the samples. For a data set from a
file it is None, and the samples go by their names.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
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

_SUM_TOLERANCE = 0.02  # by how much the sum of rounded probabilities may miss 1
_SHAPE_NEEDED = "probabilities needs a row for each sample and a column for each class"


def encode_with_classes(
    labels: Iterable[Any], classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, with any new ones among `labels` added, and each label's position.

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


def find_keys(table: pd.DataFrame, index: pd.Index | None) -> pd.Index | None:
    """Return the column `sample`, or else the table's own index. None if its rows go by order."""
    if "sample" in table:
        return pd.Index(table["sample"])
    is_default = table.index.name is None and table.index.equals(pd.RangeIndex(len(table)))
    is_same = index is not None and table.index.equals(index)
    return None if is_default or is_same else table.index


def match_rows(
    table: pd.DataFrame, dataset: Dataset, index: pd.Index | None, table_name: str
) -> np.ndarray:
    """Return the sample that each row of a table is about, or −1 for one that reading left out."""
    if (keys := find_keys(table, index)) is None:
        return match_by_order(len(table), dataset, table_name)
    if index is not None:
        if not index.is_unique:
            raise InputError(
                f"The index of X repeats values, so {table_name} cannot name samples by it. Give "
                "X a unique index."
            )
        dataset = replace(dataset, names=list(map(str, index)))
    codes, distinct = pd.factorize(keys, use_na_sentinel=False)
    rows, unknown = match_by_name(list(map(str, distinct)), dataset, table_name)
    if unknown:
        raise unknown_samples_error(unknown, dataset, table_name)
    return rows[codes]


def to_keyed_frame(table: Table, value_columns: Collection[str], dataset: Dataset) -> pd.DataFrame:
    """Return a file's cells as text, with the column that names the samples called `sample`.

    The `value_columns` name none. All columns are categorical, which keeps a million votes small.
    """
    names = dict(enumerate(table.header))
    if names[0] == "":  # as pandas writes its index, which may only count the rows
        cells = table.strings(0)
        is_count = cells == list(map(str, range(len(cells)))) and not {*cells} <= {*dataset.names}
        table = replace(table, index=None if is_count else 0)
        del names[0]
    values = [position for position in map(table.find, value_columns) if position is not None]
    if (position := find_key_column(table, values, dataset)) is not None:
        names[position] = "sample"
    columns = (table.text(position).dictionary_encode().to_pandas() for position in names)
    return pd.DataFrame(dict(zip(names.values(), columns, strict=True)))


def read_probabilities(
    path: Path, dataset: Dataset, encoding: str | None
) -> pd.DataFrame | np.ndarray:
    """Read a file of probabilities, as the table or array that a Python caller would pass."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file, wrap_parse_errors(path):
            return np.load(file, allow_pickle=False)
    classes = [str(name) for name in dataset.classes]
    table = to_keyed_frame(read_table(path, classes, encoding=encoding), classes, dataset)
    for name in table.columns.drop("sample", errors="ignore"):
        table[name] = table[name].str.replace(",", ".")  # a comma can only be the decimal mark
    return table


def align_probabilities(
    probabilities: Any, dataset: Dataset, index: pd.Index | None, classes: np.ndarray
) -> np.ndarray:
    """Check a model's probabilities, and return them as an array (n_samples, len(classes)).

    The model need not know a class that is no sample's label, and that only a vote names.
    """
    table = _with_class_columns(probabilities, dataset, index, classes)
    rows = match_rows(table, dataset, index, "probabilities")
    table = table.drop(columns="sample", errors="ignore")[rows >= 0]
    rows = rows[rows >= 0]
    if len(unmatched := np.flatnonzero(np.bincount(rows, minlength=len(dataset)) != 1)):
        raise InputError(
            "probabilities needs exactly one row for each sample, but has none or several for "
            f"{listing((dataset.names[row] for row in unmatched.tolist()), 5)}."
        )
    _, codes = encode_with_classes(table.columns, classes)
    if len(missing := np.setdiff1d(np.arange(len(dataset.classes)), codes)):
        raise InputError(
            f"probabilities has no column for {listing(map(repr, classes[missing].tolist()), 5)}. "
            f"Name a column after each class. It has {listing(map(repr, table.columns), 5)}."
        )

    is_class = codes < len(classes)
    numbers = table.loc[:, is_class].apply(pd.to_numeric, errors="coerce")
    proba = np.zeros((len(dataset), len(classes)))
    proba[np.ix_(rows, codes[is_class])] = numbers.to_numpy(float, na_value=np.nan)
    totals = proba.sum(axis=1)
    min_total = 1 - _SUM_TOLERANCE if is_class.all() else 0  # other columns may hold more classes
    is_valid = (proba >= 0).all(axis=1) & (min_total < totals) & (totals < 1 + _SUM_TOLERANCE)
    if not is_valid.all():
        raise InputError(
            "Each row of probabilities must hold numbers that add up to 1, and that of sample "
            f"{dataset.names[int(is_valid.argmin())]} does not."
        )
    return proba / totals[:, None]


def _with_class_columns(
    table: Any, dataset: Dataset, index: pd.Index | None, classes: np.ndarray
) -> pd.DataFrame:
    """Return probabilities as a frame whose columns are named after the classes.

    The columns of an array go by order, as do those of a caller's frame that names no class.
    """
    if not isinstance(table, pd.DataFrame):
        if np.ndim(table) != 2:
            raise InputError(f"{_SHAPE_NEEDED}, but has the shape {np.shape(table)}.")
        table = pd.DataFrame(np.asarray(table))
    if not (isinstance(table.columns, pd.RangeIndex) and table.columns.start == 0):
        if "sample" in table or index is None:
            return table
        if encode_with_classes(table.columns, classes)[1].min() < len(classes):
            return table
    names = classes if table.shape[1] == len(classes) else classes[: len(dataset.classes)]
    if table.shape != (len(dataset), len(names)):
        shape = len(dataset), len(classes)
        raise InputError(f"{_SHAPE_NEEDED}, that is the shape {shape}, but has {table.shape}.")
    return table.set_axis(_sort_like_predict_proba(names, dataset), axis="columns")


def _sort_like_predict_proba(classes: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Sort classes as the user's model did. Labels that a file holds as numbers were numbers."""
    table = dataset.origin.table
    if table and (stored := table.class_names.get(str(dataset.origin.schema.label))):
        # As an unsigned number, the −1 of a class that the file does not list sorts last.
        return classes[np.argsort(pd.Index(stored).get_indexer(classes).astype(np.uint64))]
    numbers = pd.to_numeric(classes, errors="coerce")
    is_numeric = bool(dataset.origin.files) and not np.isnan(numbers).any()
    return classes[np.argsort(numbers if is_numeric else classes)]
