"""The one way in. The code for tables is imported late, since a study of images needs none."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import expanded
from sgr_cli.datasets import labels as label_rules
from sgr_cli.datasets.arrays import as_images, read_arrays
from sgr_cli.datasets.builtin import BUILT_IN, BUNDLED_TABLES, REMOTE_FILES, bundled, locate
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.images.folders import read_images, without_damaged
from sgr_cli.datasets.labels.typos import warn_of_typos
from sgr_cli.datasets.options import DataSection

_ARRAY_ENDINGS = (".mat", ".npz", ".npy")
log = logging.getLogger(__name__)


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
            from sgr_cli.datasets.labels.files import attach_labels

            dataset = attach_labels(dataset, options)
    except OSError as error:
        path = error.filename or options.source
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if features and dataset.files and dataset.table is not None:
        dataset = without_damaged(dataset)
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
    return settled(dataset, (options.unlabelled or []) if are_folders else options.unlabelled)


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
    if source in BUNDLED_TABLES:
        from sgr_cli.datasets import formats, tables

        bunch = bundled(source, as_frame=True)
        table = formats.table_of(bunch.data.assign(label=bunch.target_names[bunch.target]))
        return tables.dataset_of_table(table, options, labelled, features, like)
    path = expanded(source)
    if remote := REMOTE_FILES.get(source):
        path, options = locate(remote), _dropping(remote.no_features, options)
    elif not source or not path.exists():
        raise InputError(
            f"No such file or folder: {source}. The built-in data sets are {', '.join(BUILT_IN)}."
        )
    dataset = _read_path(path, options, labelled, features, like)
    return replace(dataset, files_read=[path, *dataset.files_read])


def _read_path(
    path: Path, options: DataSection, labelled: bool, features: bool, like: Dataset | None
) -> Dataset:
    ending = "" if path.is_dir() else path.suffix.lower()
    if ending in _ARRAY_ENDINGS:
        _refuse_columns(options, like, has_variables=True)
        return read_arrays(path, options, labelled, like)
    if ending:
        from sgr_cli.datasets import formats, tables

        if ending in formats.TABLE_ENDINGS:
            table = tables.open_table(path, options, labelled, like)
            return tables.dataset_of_table(table, options, labelled, features, like)
    _refuse_columns(options, like)
    return read_images(path, labelled and not options.labels)


def _dropping(columns: Sequence[str], options: DataSection) -> DataSection:
    """With these columns left out, unless an option gives them a use."""
    used = [options.label or "label", options.group, options.split, *(options.keep or ())]
    unused = set(columns) - {name.casefold() for name in used if name}
    return options.model_copy(update={"drop": [*(options.drop or ()), *sorted(unused)]})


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


def settled(dataset: Dataset, marks: list[str] | None) -> Dataset:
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
