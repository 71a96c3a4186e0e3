"""The way in from Python: a source with its options as arguments, or a caller's own X and y."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, first_line
from sgr_cli.datasets import labels as label_rules
from sgr_cli.datasets.dataset import Dataset, encode_groups, parse_splits, with_labels
from sgr_cli.datasets.labels.settling import settled
from sgr_cli.datasets.options import DataSection, literal
from sgr_cli.datasets.origin import Schema
from sgr_cli.datasets.reading import read_dataset


def load_dataset(
    source: str | os.PathLike[str],
    *,
    label: str | None = None,
    variable: str | None = None,
    image_shape: tuple[int, int] | None = None,
    size: tuple[int, int] | None = None,
    labels: str | os.PathLike[str] | None = None,
    id: str | None = None,
    drop: str | Sequence[str] | None = None,
    truth: str | None = None,
    header: bool = True,
    encoding: str | None = None,
    unlabelled: str | int | Sequence[str | int] | None = None,
    keep: str | Sequence[str] | None = None,
    group: str | None = None,
    split: str | None = None,
    annotator: str | None = None,
) -> Dataset:
    """Read a built-in data set, a table, a file of arrays, or a folder of images or of parts.

    Parameters
    ----------
    source : str or path
        A path, or one of "yale", "orl", "yaleb", "agnews", "digits", "iris", "wine" and
        "breast_cancer".
    label : str, optional
        The column or variable that holds the labels. A table's default is "label".
    variable : str, optional
        The variable that holds the samples, or the sheet of a workbook.
    image_shape : (int, int), optional
        Reads each row as an image of this height and width.
    size : (int, int), optional
        The height and width that image files are resized to, which mixed sizes need.
    labels : str or path, optional
        A file that holds the labels: a table, a vector, or text with a line for each sample.
    id : str, optional
        The column that names the samples. It is no feature.
    drop : str or list of str, optional
        Columns to leave out.
    truth : str, optional
        The column or variable that holds the right labels. It is no feature.
    header : bool, default True
        False if the table has no header. Its columns are then named 1, 2, 3 and so on, and the
        last holds the labels unless `label` names another.
    encoding : str, optional
        The encoding of a text file.
    unlabelled : str, int or list of them, optional
        The labels that mean "none", in place of the usual marks such as ? and -1.
    keep : str or list of str, optional
        Columns to use as features, though they look like ids or give the label away.
    group : str, optional
        The column that says which samples belong together. It is no feature.
    split : str, optional
        The column that says train, val or test for each sample. It is no feature.
    annotator : str, optional
        The column that says whose vote each row is. Rows with the same id are then one sample.

    Returns
    -------
    Dataset
        Its `samples` are the features, and `target` the labels. `data` is a matrix of floats,
        which for a table holds only the numbers and vectors among the features. `images` are
        grey and upright, or None.

    Examples
    --------
    >>> digits = load_dataset("digits")
    >>> digits.data.shape, digits.images.shape
    ((1797, 64), (1797, 8, 8))
    """
    given: dict[str, Any] = {
        "label": label,
        "variable": variable,
        "image_shape": image_shape,
        "id": id,
        "drop": drop,
        "truth": truth,
        "header": header,
        "encoding": encoding,
        "unlabelled": unlabelled,
        "keep": keep,
        "group": group,
        "split": split,
        "annotator": annotator,
    }
    options = DataSection(source="unchecked", **given)
    # Unlike a config's, these paths may hold anything that the file system allows.
    options.source = source if isinstance(source, str) else literal(Path(source))
    options.labels = None if labels is None else os.fspath(labels)
    dataset = read_dataset(options, size=size)
    if dataset.files and dataset.origin.table is None:
        _ = dataset.images  # so that mixed sizes are an error here, and not at some later use
    return dataset


def as_dataset(
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    splits: Any = None,
    keep: Any = None,
    unlabelled: Any = None,
    like: Dataset | None = None,
) -> Dataset:
    """A caller's array, sparse matrix, table or texts, read as a file would be."""
    options = DataSection(source="X", keep=keep, unlabelled=unlabelled)
    content, schema = _as_content(X), like.origin.schema if like else Schema()
    if isinstance(content, list):
        content = pd.DataFrame({"text": content}, dtype=object)
        schema = schema if schema.roles else Schema({"text": "text"})
    if isinstance(content, pd.DataFrame):
        from sgr_cli.datasets import formats, tables  # late, as in reading.py

        typed = tables.TableSource(formats.table_from_frame(content), options, schema).typed()
        dataset = with_labels(typed, np.array([]))
    else:
        dataset = Dataset(content, np.array([]))
    limits.check_limit("samples", len(dataset), limits.SAMPLES, "Use a subset.")
    if groups is not None:
        dataset = replace(dataset, groups=encode_groups(_paired(groups, "groups", X, len(dataset))))
    if splits is not None:
        splits = _paired(splits, "splits", X, len(dataset))
        dataset = replace(dataset, splits=parse_splits(splits, "splits"))
    if y is None:
        return dataset
    y = _paired(y, "y", X, len(dataset))
    target = label_rules.of_values(y)
    if label_rules.is_unlabelled(target, options.unlabelled).any():
        target = target.astype(object)  # so that numbers stay numbers beside the blanks
    several = np.array([pd.api.types.is_list_like(labels) and len(labels) > 1 for labels in y])
    return settled(replace(dataset, target=target, multilabel=several), options)


def _as_content(X: Any) -> Any:
    """A matrix of finite numbers, a list of texts, or else a DataFrame."""
    from sklearn.utils import check_array  # which takes a second to import

    if isinstance(X, pd.DataFrame | pd.Series):
        return pd.DataFrame(X)
    try:
        X = check_array(X, accept_sparse="csr", dtype=float, order="C")
    except (TypeError, ValueError) as error:
        cells = np.asarray(X, object)
        if cells.ndim == 1 and any(isinstance(cell, str) for cell in cells):
            return cells.tolist()
        if cells.ndim == 2 and cells.size and not np.isin(cells, [np.inf, -np.inf]).any():
            return pd.DataFrame(cells).infer_objects()
        raise InputError(
            "X must be a matrix of finite numbers with a sample in each row, a table, which may "
            f"hold text and blanks, or a list of texts: {first_line(error).rstrip('.:')}."
        ) from error
    return sparse.csr_array(X) if sparse.issparse(X) else X


def _paired(values: Any, name: str, X: Any, count: int) -> pd.Series:
    """Values that go with the rows of X by position."""
    if getattr(values, "ndim", 1) != 1 or not pd.api.types.is_list_like(values):
        raise InputError(
            f"{name} must hold one label for each sample, but has the shape {np.shape(values)}."
        )
    if len(values) != count:
        raise InputError(f"X has {count:,} samples, and {name} has {len(values):,} labels.")
    have_indexes = isinstance(X, pd.DataFrame | pd.Series) and isinstance(values, pd.Series)
    if have_indexes and not X.index.equals(values.index) and X.index.isin(values.index).all():
        raise InputError(
            f"X and {name} have the same index in different orders. Pass {name}.loc[X.index] "
            f"to pair them by index, or {name}.to_numpy() to pair them by position."
        )
    return pd.Series(values)
