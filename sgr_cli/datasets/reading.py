"""The one way in. The code for tables is imported late, since a study of images needs none."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, first_line, listing
from sgr_cli.common.files import expanded
from sgr_cli.datasets import labels as label_rules
from sgr_cli.datasets.arrays import as_images, read_arrays
from sgr_cli.datasets.builtin import BUILT_IN, BUNDLED_TABLES, REMOTE_FILES, bundled, locate
from sgr_cli.datasets.dataset import Dataset, ReadOptions, groups_of, splits_of
from sgr_cli.datasets.images import read_images
from sgr_cli.datasets.options import DataSection, literal
from sgr_cli.datasets.typos import warn_of_typos

_ARRAY_ENDINGS = (".mat", ".npz", ".npy")
log = logging.getLogger(__name__)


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
) -> Dataset:
    """Read a built-in data set, a table, a file of arrays or a folder of images.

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
        A file that holds the labels: a table, a .npy vector, or text with one label a line.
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

    Returns
    -------
    Dataset
        Its `samples` are the features, and `target` the labels. `data` is a matrix of floats,
        which for a table holds only the numbers and vectors among the features. `images` are
        grey and upright, or None. It also has `names`, `labelled`, `truth`, `groups`, `splits`
        and, for a table, `roles`.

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
    }
    options = DataSection(source="unchecked", **given)
    # Unlike a config's, these paths may hold anything that the file system allows.
    options.source = source if isinstance(source, str) else literal(Path(source))
    options.labels = None if labels is None else os.fspath(labels)
    dataset = read_dataset(options, size=size)
    if dataset.files and dataset.table is None:
        _ = dataset.images  # so that mixed sizes are an error here, and not at some later use
    return dataset


def read_dataset(
    options: DataSection,
    *,
    labelled: bool = True,
    features: bool = True,
    like: Dataset | None = None,
    size: tuple[int, int] | None = None,
    filter: str = "box",
) -> Dataset:
    """Read the source that the options name.

    Without `labelled`, it needs no labels. Without `features`, a table's cells are not typed, and
    none is refused. Its columns are read as those of `like` were. Image files are brought to
    `size` with the `filter`.
    """
    try:
        dataset = replace(_read_samples(options, labelled, features, like), source=options.source)
        if labelled and options.labels:
            from sgr_cli.datasets.label_files import attach_labels

            dataset = attach_labels(dataset, options)
    except OSError as error:
        path = error.filename or options.source
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if dataset.files:
        dataset = replace(dataset, content=replace(dataset.content, size=size, filter=filter))
    if features and options.image_shape and not dataset.has_images:
        dataset = with_rows_as_images(dataset, options.image_shape)
    if not labelled:
        return dataset
    dataset = _with_truth_spelt_alike(
        replace(dataset, target=label_rules.clean_labels(dataset.target))
    )
    # A folder named NULL is a class that somebody made.
    are_folders = dataset.files and dataset.table is None and not options.labels
    return _settled(dataset, (options.unlabelled or []) if are_folders else options.unlabelled)


def dataset_of(
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    splits: Any = None,
    keep: Any = None,
    unlabelled: Any = None,
    like: Dataset | None = None,
) -> Dataset:
    """A caller's array, sparse matrix, DataFrame or Series, read as a file would be."""
    options = DataSection(source="X", keep=keep, unlabelled=unlabelled)
    if isinstance(X, pd.DataFrame | pd.Series):
        from sgr_cli.datasets.formats import table_of
        from sgr_cli.datasets.tables import dataset_of_table

        table = table_of(pd.DataFrame(X))
        dataset = dataset_of_table(table, options, labelled=False, like=like)
    else:
        dataset = Dataset(_as_matrix(X), np.array([]))
    limits.check_limit("samples", len(dataset), limits.SAMPLES, "Use a subset.")
    if groups is not None:
        dataset = replace(dataset, groups=groups_of(_paired(groups, "groups", X, len(dataset))))
    if splits is not None:
        splits = _paired(splits, "splits", X, len(dataset))
        dataset = replace(dataset, splits=splits_of(splits, "splits"))
    if y is None:
        return dataset
    target = label_rules.of_values(_paired(y, "y", X, len(dataset)))
    if label_rules.is_unlabelled(target, options.unlabelled).any():
        target = target.astype(object)  # so that numbers stay numbers beside the blanks
    return _settled(dataset.with_labels(target), options.unlabelled)


def with_rows_as_images(dataset: Dataset, shape: tuple[int, int] | None) -> Dataset:
    """With its rows of numbers as images of this shape, or as square ones if they make any."""
    numbers = dataset.data
    images = as_images(numbers, shape) if shape or numbers.shape[1] else None
    if images is not None and np.isnan(images).any():
        name = dataset.names[np.isnan(images).any(axis=(1, 2)).argmax()]
        raise InputError(f"Sample {name} of {dataset.source} has an empty pixel. Fill it.")
    return replace(dataset, stack=images)


def _read_samples(
    options: DataSection, labelled: bool, features: bool, like: Dataset | None
) -> Dataset:
    source = options.source
    if source == "digits":
        _refuse_columns(options, like)
        digits = bundled(source)
        return Dataset(np.ascontiguousarray(digits.images), digits.target)
    path = expanded(source)
    if remote := REMOTE_FILES.get(source):
        named = [options.label or "label", options.group, options.split, *(options.keep or ())]
        hidden = [x for x in remote.no_features if x not in map(str.casefold, filter(None, named))]
        options = options.model_copy(update={"drop": [*(options.drop or ()), *hidden]})
        path = locate(remote)
    elif source not in BUNDLED_TABLES and not (source and path.exists()):
        raise InputError(
            f"No such file or folder: {source}. The built-in data sets are {', '.join(BUILT_IN)}."
        )
    if source in BUNDLED_TABLES:
        from sgr_cli.datasets.formats import table_of
        from sgr_cli.datasets.tables import dataset_of_table

        bunch = bundled(source, as_frame=True)
        table = table_of(bunch.data.assign(label=bunch.target_names[bunch.target]))
        return dataset_of_table(table, options, labelled=labelled, features=features, like=like)

    if path.suffix.lower() in _ARRAY_ENDINGS and not path.is_dir():
        _refuse_columns(options, like, has_variables=True)
        dataset = read_arrays(path, options, labelled, like)
    elif _is_table(path):
        from sgr_cli.datasets.tables import dataset_of_table, open_table

        table = open_table(path, options, labelled, like)
        dataset = dataset_of_table(table, options, labelled=labelled, features=features, like=like)
    else:
        _refuse_columns(options, like)
        dataset = read_images(path, labelled and not options.labels)
    return replace(dataset, files_read=[path, *dataset.files_read])


def _is_table(path: Path) -> bool:
    if path.is_dir():
        return False
    from sgr_cli.datasets.formats import TABLE_ENDINGS

    return path.suffix.lower() in TABLE_ENDINGS


def _refuse_columns(
    options: DataSection, like: Dataset | None, has_variables: bool = False
) -> None:
    """For a source that is no table. A file of labels may hold some columns."""
    named: dict[str, Any] = {"--drop": options.drop, "--keep": options.keep}
    if not options.labels:
        named |= {"--id": options.id, "--group": options.group, "--split": options.split}
        named |= {"data.truth": None if has_variables else options.truth}
    if like is None and (given := [option for option, value in named.items() if value]):
        raise InputError(
            f"{options.source} has no columns for {listing(given)} to name. An id, a group or a "
            "split can be a column of a table that is given with --labels."
        )


def _with_truth_spelt_alike(dataset: Dataset) -> Dataset:
    if dataset.truth is None:
        return dataset
    target, truth = dataset.target, label_rules.clean_labels(dataset.truth)
    missing = label_rules.is_unlabelled(truth, label_rules.BLANKS)
    if missing.any():
        raise InputError(
            f"Sample {dataset.names[int(missing.argmax())]} of {dataset.source} has no right "
            "label in data.truth. Give it one, or remove the sample."
        )
    if "U" in (target.dtype.kind, truth.dtype.kind):
        target = target.astype(str)
        truth = label_rules.spelt_as(truth.astype(str), target)
    return replace(dataset, target=target, truth=truth)


def _settled(dataset: Dataset, marks: list[str] | None) -> Dataset:
    """With the labels that are no classes set apart, and notices of those that may be none."""
    missing = label_rules.is_unlabelled(dataset.target, marks)
    label_rules.tell_of_missing(dataset.target, missing, dataset.source)
    target = label_rules.blanked(dataset.target, missing)
    joined = label_rules.is_joined(target) | dataset.several
    if joined.any():
        log.warning(
            "Some samples of %s have several labels, such as %r. They are not judged, and vouch "
            "for no class: %d of the %d.",
            dataset.source,
            str(target[joined.argmax()]),
            joined.sum(),
            len(joined),
        )
    dataset = replace(dataset, target=target, joined=joined)
    if marks is None:
        label_rules.warn_of_doubtful_marks(dataset.classes)
    warn_of_typos(target[dataset.labelled])
    return dataset


def _as_matrix(X: Any) -> Any:
    from sklearn.utils import check_array  # which takes a second to import

    try:
        X = check_array(X, accept_sparse="csr", dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(
            "X must be a matrix of finite numbers with a sample in each row, or a DataFrame, "
            f"which may hold text and blanks: {first_line(error).rstrip('.:')}."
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


def read_source(source: Any, old: ReadOptions) -> Dataset:
    keys = {k: v for k, v in vars(old).items() if k in DataSection.model_fields and v}
    keys |= {"source": str(source), "labels": old.labels and str(old.labels)}
    like = old.like or (
        Dataset(np.ones((1, old.n_features)), np.array([])) if old.n_features else None
    )
    return read_dataset(
        DataSection(**keys), labelled=old.labelled, like=like, size=old.size, filter=old.filter
    )
