"""Reading the source that a `DataSection` names into a `Dataset`.

The code for tables and files of labels is imported late, since a study of images needs neither.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.files import expand_user
from sgr_cli.datasets.arrays import read_arrays, reshape_to_images
from sgr_cli.datasets.builtin import (
    BUILT_IN,
    BUNDLED_TABLES,
    REMOTE_FILES,
    fetch_file,
    load_bundled,
)
from sgr_cli.datasets.dataset import Dataset, with_origin
from sgr_cli.datasets.file_types import ARRAY_FORMATS, TABLE_FORMATS
from sgr_cli.datasets.images.folders import drop_damaged_images, read_images
from sgr_cli.datasets.labels.checks import mask_missing_labels, validate_labels
from sgr_cli.datasets.options import DataSection, SyntheticSection
from sgr_cli.datasets.origin import Schema
from sgr_cli.datasets.parts import SourceFiles, find_source_files
from sgr_cli.datasets.synthetic import make_synthetic

if TYPE_CHECKING:
    from sgr_cli.datasets.tables import TableSource

_METADATA_FILES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")  # with images' labels


def read_dataset(
    options: DataSection,
    first: Dataset | None = None,
    *,
    size: tuple[int, int] | None = None,
    filter: str = "box",
) -> Dataset:
    """Read the samples and the labels of the source that the options name.

    A second source, such as queries, is read with the schema of the `first`. Image files are
    resized to `size` with the Pillow `filter`.
    """
    with _wrap_os_errors(options):
        dataset = _require_labels(_read_source(options, first), options)
        return validate_labels(_set_up_images(dataset, options, size, filter), options)


def read_samples(
    options: DataSection,
    first: Dataset | None = None,
    *,
    size: tuple[int, int] | None = None,
    filter: str = "box",
) -> Dataset:
    """Read a source as `read_dataset` does, but allow it to lack labels."""
    with _wrap_os_errors(options):
        dataset = _set_up_images(_read_source(options, first), options, size, filter)
    return mask_missing_labels(dataset, options)


def read_labels(options: DataSection) -> Dataset:
    """Read the names and the labels. A table's features are not parsed, so no cell is refused."""
    with _wrap_os_errors(options):
        source = _open_source(options, None)
        dataset = source if isinstance(source, Dataset) else source.without_features()
        dataset = _require_labels(replace(dataset, source=options.source), options)
        return validate_labels(dataset, options)


def with_rows_as_images(dataset: Dataset, shape: tuple[int, int] | None) -> Dataset:
    """Take each row of numbers for an image of this shape or, if its length allows, a square."""
    numbers = dataset.data
    images = reshape_to_images(numbers, shape) if shape or numbers.shape[1] else None
    if images is not None and np.isnan(images).any():
        name = dataset.names[np.isnan(images).any(axis=(1, 2)).argmax()]
        raise InputError(f"Sample {name} of {dataset.source} has an empty pixel. Fill it.")
    return replace(dataset, grey_images=images)


@contextmanager
def _wrap_os_errors(options: DataSection) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        path = error.filename or options.source
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _read_source(options: DataSection, first: Dataset | None) -> Dataset:
    source = _open_source(options, first)
    dataset = source if isinstance(source, Dataset) else source.with_features()
    return replace(dataset, source=options.source)


def _open_source(options: DataSection, first: Dataset | None) -> Dataset | TableSource:
    """Return the source with any raw labels that it holds. A table's features are left unparsed."""
    name = options.source
    if name in ("digits", "synthetic"):
        _refuse_column_options(options, first)
        if name == "synthetic":
            return make_synthetic(options.synthetic or SyntheticSection())
        digits = load_bundled(name)
        return Dataset(np.ascontiguousarray(digits.images), digits.target)
    schema = first.origin.schema if first else Schema()
    if name in BUNDLED_TABLES:
        from sgr_cli.datasets import formats, tables

        bunch = load_bundled(name, as_frame=True)
        frame = bunch.data.assign(label=bunch.target_names[bunch.target])
        return tables.TableSource(formats.table_from_frame(frame), options, schema)

    path = expand_user(name)
    if remote := REMOTE_FILES.get(name):
        path, options = fetch_file(remote), _drop_by_default(remote.leaking_columns, options)
    elif not name or not path.exists():
        raise InputError(
            f"No such file or folder: {name}. The built-in data sets are {', '.join(BUILT_IN)}."
        )
    found = find_source_files(path, expand_user(options.labels) if options.labels else None)
    if found.format in TABLE_FORMATS:
        from sgr_cli.datasets.tables import open_table

        return open_table(found, options, schema)
    if found.format in ARRAY_FORMATS:
        return _open_arrays(found, options, first)
    return _open_images(found, options, first)


def _open_arrays(found: SourceFiles, options: DataSection, first: Dataset | None) -> Dataset:
    _refuse_column_options(options, first, has_variables=True)
    n_labels = None
    if options.labels:
        from sgr_cli.datasets.labels.parsing import count_labels

        # Their number shows whether MATLAB has stored the samples as columns. It is no guide for
        # other formats, since a file of labels may cover only some samples.
        n_labels = count_labels(options) if found.format == "mat" else 0
    return with_origin(read_arrays(found, options, first, n_labels), skipped=found.skipped)


def _open_images(found: SourceFiles, options: DataSection, first: Dataset | None) -> Dataset:
    metadata = [file for file in found.files if file.name in _METADATA_FILES]
    if options.labels or not metadata:
        _refuse_column_options(options, first)
        return read_images(found.path, found.files, options)
    from sgr_cli.datasets.labels.files import attach_metadata

    images = [file for file in found.files if file not in metadata]
    return attach_metadata(read_images(found.path, images, options), metadata, options)


def _require_labels(dataset: Dataset, options: DataSection) -> Dataset:
    """Attach the file of labels if there is one, and else insist that the source has labels."""
    if options.labels:
        from sgr_cli.datasets.labels.files import attach_labels

        return attach_labels(dataset, options)
    if dataset.origin.why_unlabelled:
        raise InputError(dataset.origin.why_unlabelled)
    return dataset


def _set_up_images(
    dataset: Dataset, options: DataSection, size: tuple[int, int] | None, filter: str
) -> Dataset:
    """Set the size at which image files are decoded, or turn rows into images if asked to."""
    if dataset.files and dataset.origin.table is not None:  # a folder's were checked when listed
        dataset = drop_damaged_images(dataset)
    if dataset.files:
        return replace(dataset, content=replace(dataset.content, size=size, filter=filter))
    if options.image_shape and not dataset.has_images:
        return with_rows_as_images(dataset, options.image_shape)
    return dataset


def _drop_by_default(columns: Sequence[str], options: DataSection) -> DataSection:
    """Add the columns to the option `drop`, unless another option gives them a use."""
    used = [options.label or "label", options.group, options.split, *(options.keep or ())]
    unused = set(columns) - {name.casefold() for name in used if name}
    return options.model_copy(update={"drop": [*(options.drop or ()), *sorted(unused)]})


def _refuse_column_options(
    options: DataSection, first: Dataset | None, has_variables: bool = False
) -> None:
    """Refuse options that name columns, for a source that is not a table."""
    if first is not None:  # a second source has inherited the options of the first
        return
    values: dict[str, Any] = {"--drop": options.drop, "--keep": options.keep}
    if not options.labels:  # or else these may be columns of the file of labels
        values |= {
            "--id": options.id,
            "--group": options.group,
            "--split": options.split,
            "--annotator": options.annotator,
            "data.truth": None if has_variables else options.truth,
        }
    if given := [option for option, value in values.items() if value]:
        raise InputError(
            f"{options.source} has no columns for {listing(given)} to name. An id, a group or a "
            "split can be a column of a table that is given with --labels."
        )
