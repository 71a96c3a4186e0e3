"""Reading data sets, built in or from files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sgr_cli.common.errors import InputError
from sgr_cli.common.files import expanded
from sgr_cli.datasets.arrays import as_images, read_arrays
from sgr_cli.datasets.builtin import BUILT_IN, REMOTE_FILES, locate
from sgr_cli.datasets.dataset import DELIMITED, JSON_LINES, PARQUET, WORKBOOK, Dataset, ReadOptions
from sgr_cli.datasets.images import read_images
from sgr_cli.datasets.labels import clean_labels, remark_on, spelt_as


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
) -> Dataset:
    """Read a built-in data set, a table, a file of arrays or a folder of images.

    Parameters
    ----------
    source : str or path
        A path, or one of "yale", "orl", "yaleb", "digits" and "agnews".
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

    Returns
    -------
    Dataset
        Its `samples` are the features, and `target` the labels. `data` is a matrix of floats,
        which for a table holds only the columns of numbers. `images` are grey and upright, or
        None. It also has `names`, `labelled`, `truth` and, for a table, `roles`.

    Examples
    --------
    >>> digits = load_dataset("digits")
    >>> digits.data.shape, digits.images.shape
    ((1797, 64), (1797, 8, 8))
    """
    options = ReadOptions(
        label,
        variable,
        image_shape,
        size,
        labels=None if labels is None else Path(labels),
        id=id,
        drop=[drop] if isinstance(drop, str) else list(drop or ()),
        truth=truth,
    )
    dataset = read_source(source, options)
    if dataset.files:
        _ = dataset.images  # so that a damaged image is an error here, and not at some later use
    return dataset


def read_source(source: str | os.PathLike[str], options: ReadOptions) -> Dataset:
    try:
        dataset = _read_samples(source, options)
        if options.labelled and options.labels is not None:
            from sgr_cli.datasets.label_files import attach_labels

            dataset = attach_labels(dataset, options)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or source}: {error.strerror}.") from error
    if options.image_shape and not dataset.has_images:
        dataset.images = as_images(_pixels(dataset, source), options.image_shape)
    if options.labelled:
        if options.labels or not dataset.files:  # a folder named NULL is a class that somebody made
            dataset.target = clean_labels(dataset.target)
        _settle_labels(dataset, os.fspath(source))
    return dataset


def _read_samples(source: str | os.PathLike[str], options: ReadOptions) -> Dataset:
    if source == "digits":
        from sklearn.datasets import load_digits

        if options.drop or (options.reads_labels and (options.id or options.truth)):
            raise InputError("--id, --drop and data.truth name columns, and digits has none.")
        digits = load_digits()
        return Dataset(np.ascontiguousarray(digits.images), digits.target)
    path = expanded(source)
    if isinstance(source, str) and (remote := REMOTE_FILES.get(source)):
        hidden = [x for x in remote.no_features if x != (options.label or "label").casefold()]
        path, options = locate(remote), replace(options, drop=[*options.drop, *hidden])
    elif not source or not path.exists():
        raise InputError(
            f"No such file or folder: {source}. The built-in data sets are {', '.join(BUILT_IN)}."
        )
    ending = "" if path.is_dir() else path.suffix.lower()
    if ending in DELIMITED + WORKBOOK + PARQUET + JSON_LINES:
        from sgr_cli.datasets.tables import read_table

        dataset = read_table(path, options)
    else:
        dataset = (read_arrays if ending in (".mat", ".npz", ".npy") else read_images)(
            path, options
        )
    dataset.files_read.insert(0, path)
    return dataset


def _pixels(dataset: Dataset, source: str | os.PathLike[str]) -> np.ndarray:
    if not dataset.is_table:
        return dataset.samples
    pixels = dataset.samples.select_dtypes(float).to_numpy()
    for row in np.flatnonzero(np.isnan(pixels).any(axis=1)).tolist():
        raise InputError(f"Sample {dataset.names[row]} of {source} has an empty pixel. Fill it.")
    return pixels


def _settle_labels(dataset: Dataset, source: str) -> None:
    if dataset.truth is not None:
        dataset.truth = clean_labels(dataset.truth)
        if "U" in (dataset.target.dtype.kind, dataset.truth.dtype.kind):
            dataset.target, dataset.truth = dataset.target.astype(str), dataset.truth.astype(str)
            for row in np.flatnonzero(dataset.truth == "").tolist():
                raise InputError(
                    f"Sample {dataset.names[row]} of {source} has no right label in data.truth. "
                    "Give it one, or remove the sample."
                )
            dataset.truth = spelt_as(dataset.truth, dataset.target)
    remark_on(dataset.target, source)
