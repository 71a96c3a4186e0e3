"""Data sets for Python callers: from a source with options as arguments, or from X and y."""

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
from sgr_cli.datasets.dataset import Dataset, encode_groups, parse_splits, with_labels
from sgr_cli.datasets.labels import blank_out, is_unlabelled
from sgr_cli.datasets.labels.checks import validate_labels
from sgr_cli.datasets.options import DataSection, path_as_source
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
        The column that names the samples. It is not a feature.
    drop : str or list of str, optional
        Columns to leave out.
    truth : str, optional
        The column or variable that holds the right labels. It is not a feature.
    header : bool, default True
        False if the table has no header. Its columns are then named 1, 2, 3 and so on, and the
        last holds the labels unless `label` names another.
    encoding : str, optional
        The encoding of a text file.
    unlabelled : str, int or list of them, optional
        The labels that mean "none", in place of the usual markers such as ? and -1.
    keep : str or list of str, optional
        Columns to use as features, though they look like ids or give the label away.
    group : str, optional
        The column that says which samples belong together. It is not a feature.
    split : str, optional
        The column that says train, val or test for each sample. It is not a feature.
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
    arguments: dict[str, Any] = {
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
    options = DataSection(source="unchecked", **arguments)
    # Unlike a config's, these paths may hold anything that the file system allows.
    options.source = source if isinstance(source, str) else path_as_source(Path(source))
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
    """Make a data set of an array, sparse matrix, table or texts, by the rules for files.

    A table gets the roles of the data set `like`, if that is given.
    """
    options = DataSection(source="X", keep=keep, unlabelled=unlabelled)
    content, schema = _validate_samples(X), like.origin.schema if like else Schema()
    if isinstance(content, list):
        content = pd.DataFrame({"text": content}, dtype=object)
        schema = schema if schema.roles else Schema({"text": "text"})
    if isinstance(content, pd.DataFrame):
        from sgr_cli.datasets import formats, tables  # late, as in reading.py

        source = tables.TableSource(formats.table_from_frame(content), options, schema)
        dataset = with_labels(source.with_features(), np.array([]))  # labels come from y alone
    else:
        dataset = Dataset(content, np.array([]))
    n_samples = len(dataset)
    limits.check_limit("samples", n_samples, limits.SAMPLES, "Use a subset.")
    if groups is not None:
        dataset.groups = encode_groups(_validate_vector(groups, "groups", X, n_samples))
    if splits is not None:
        dataset.splits = parse_splits(_validate_vector(splits, "splits", X, n_samples), "splits")
    if y is None:
        return dataset
    y = _validate_vector(y, "y", X, n_samples)
    target = _as_target(y)
    if is_unlabelled(target, options.unlabelled).any():
        target = target.astype(object)  # so that numbers stay numbers beside the blanks
    multilabel = np.array([pd.api.types.is_list_like(labels) and len(labels) > 1 for labels in y])
    return validate_labels(replace(dataset, target=target, multilabel=multilabel), options)


def _validate_samples(X: Any) -> Any:
    """Return X as a matrix of finite numbers, as a list of texts, or else as a DataFrame."""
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


def _validate_vector(values: Any, name: str, X: Any, n_samples: int) -> pd.Series:
    """Return the argument `name` as a Series, if its values go with the rows of X by position."""
    if getattr(values, "ndim", 1) != 1 or not pd.api.types.is_list_like(values):
        raise InputError(
            f"{name} must hold one label for each sample, but has the shape {np.shape(values)}."
        )
    if len(values) != n_samples:
        raise InputError(f"X has {n_samples:,} samples, and {name} has {len(values):,} labels.")
    have_indexes = isinstance(X, pd.DataFrame | pd.Series) and isinstance(values, pd.Series)
    if have_indexes and not X.index.equals(values.index) and X.index.isin(values.index).all():
        raise InputError(
            f"X and {name} have the same index in different orders. Pass {name}.loc[X.index] "
            f"to pair them by index, or {name}.to_numpy() to pair them by position."
        )
    return pd.Series(values)


def _as_target(y: pd.Series) -> np.ndarray:
    """Return the labels in their own type, with "" for None and NaN, and lists joined by ";"."""
    if y.dtype == object:
        y = pd.Series([";".join(map(str, x)) if pd.api.types.is_list_like(x) else x for x in y])
    is_missing = (y.isna() | (y.astype(object) == "")).to_numpy()
    if len({isinstance(label, str) for label in y[~is_missing].unique()}) > 1:
        raise InputError("y mixes numbers and text. Use one kind of label.")
    return blank_out(y.to_numpy(object if is_missing.any() else None), is_missing)
