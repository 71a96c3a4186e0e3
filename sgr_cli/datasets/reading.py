"""The ways in. The code for tables is imported late, since a study of images needs none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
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
from sgr_cli.datasets.labels.settling import settled, with_blanks
from sgr_cli.datasets.options import DataSection, SyntheticSection
from sgr_cli.datasets.origin import Schema
from sgr_cli.datasets.parts import find_source_files
from sgr_cli.datasets.synthetic import make_synthetic

if TYPE_CHECKING:
    from sgr_cli.datasets.tables import TableSource

_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")  # with the labels of images


def read_dataset(
    options: DataSection,
    first: Dataset | None = None,
    *,
    size: tuple[int, int] | None = None,
    filter: str = "box",
) -> Dataset:
    """The samples and the labels of the source that the options name.

    A second source is read with the schema of the `first`. Image files are brought to `size` with
    the `filter`.
    """
    with _reading(options):
        dataset = _with_labels(_typed(_opened(options, first), options), options)
        return settled(_with_images(dataset, options, size, filter), options)


def read_samples(
    options: DataSection,
    first: Dataset | None = None,
    *,
    size: tuple[int, int] | None = None,
    filter: str = "box",
) -> Dataset:
    """As `read_dataset`, for a source that need not have labels. It gets any that it has."""
    with _reading(options):
        dataset = _with_images(_typed(_opened(options, first), options), options, size, filter)
    return with_blanks(dataset, options)


def read_labels(options: DataSection) -> Dataset:
    """The names and the labels. A table's features are not typed, so no cell is refused."""
    with _reading(options):
        source = _opened(options, None)
        dataset = source if isinstance(source, Dataset) else source.untyped()
        return settled(_with_labels(_from(options, dataset), options), options)


def with_rows_as_images(dataset: Dataset, shape: tuple[int, int] | None) -> Dataset:
    """With its rows of numbers as images of this shape, or as square ones if they make any."""
    numbers = dataset.data
    images = reshape_to_images(numbers, shape) if shape or numbers.shape[1] else None
    if images is not None and np.isnan(images).any():
        name = dataset.names[np.isnan(images).any(axis=(1, 2)).argmax()]
        raise InputError(f"Sample {name} of {dataset.source} has an empty pixel. Fill it.")
    return replace(dataset, grey_images=images)


@contextmanager
def _reading(options: DataSection) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        path = error.filename or options.source
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _opened(options: DataSection, first: Dataset | None) -> Dataset | TableSource:
    """The source with any labels of its own, as they are written."""
    source, schema = options.source, first.origin.schema if first else Schema()
    if source in ("digits", "synthetic"):
        _refuse_columns(options, first)
        if source == "synthetic":
            return make_synthetic(options.synthetic or SyntheticSection())
        digits = load_bundled(source)
        return Dataset(np.ascontiguousarray(digits.images), digits.target)
    if source in BUNDLED_TABLES:
        from sgr_cli.datasets import formats, tables

        bunch = load_bundled(source, as_frame=True)
        table = formats.table_from_frame(bunch.data.assign(label=bunch.target_names[bunch.target]))
        return tables.TableSource(table, options, schema)
    path = expand_user(source)
    if remote := REMOTE_FILES.get(source):
        path, options = fetch_file(remote), _dropping(remote.leaking_columns, options)
    elif not source or not path.exists():
        raise InputError(
            f"No such file or folder: {source}. The built-in data sets are {', '.join(BUILT_IN)}."
        )
    return _opened_path(path, options, first)


def _opened_path(path: Path, options: DataSection, first: Dataset | None) -> Dataset | TableSource:
    found = find_source_files(path, expand_user(options.labels) if options.labels else None)
    kind, files, parts, skipped = found.format, found.files, found.parts, found.skipped
    if kind in ARRAY_FORMATS:
        _refuse_columns(options, first, has_variables=True)
        n_labels = None
        if options.labels:  # which may cover some samples only, so only MATLAB's habit counts
            from sgr_cli.datasets.labels.files import count_labels

            n_labels = count_labels(options) if kind == "mat" else 0
        dataset = read_arrays(found, options, first, n_labels)
        return with_origin(dataset, skipped=skipped)
    if kind in TABLE_FORMATS:
        from sgr_cli.datasets import tables

        schema = first.origin.schema if first else Schema()
        source = tables.TableSource(
            tables.open_table(path, parts, options, schema), options, schema
        )
        source.roles.skipped += skipped
        return source
    metadata = [x for x in files if x.name in _METADATA and not options.labels]
    if not metadata:
        _refuse_columns(options, first)
        return read_images(path, files, options)
    from sgr_cli.datasets.labels.files import attach_metadata

    images = read_images(path, [x for x in files if x not in metadata], options)
    return attach_metadata(images, metadata, options)


def _typed(source: Dataset | TableSource, options: DataSection) -> Dataset:
    return _from(options, source if isinstance(source, Dataset) else source.typed())


def _from(options: DataSection, dataset: Dataset) -> Dataset:
    return replace(dataset, source=options.source)


def _with_labels(dataset: Dataset, options: DataSection) -> Dataset:
    if options.labels:
        from sgr_cli.datasets.labels.files import attach_labels

        return attach_labels(dataset, options)
    if dataset.origin.why_unlabelled:
        raise InputError(dataset.origin.why_unlabelled)
    return dataset


def _with_images(
    dataset: Dataset, options: DataSection, size: tuple[int, int] | None, filter: str
) -> Dataset:
    if dataset.files and dataset.origin.table is not None:
        dataset = drop_damaged_images(dataset)
    if dataset.files:
        return replace(dataset, content=replace(dataset.content, size=size, filter=filter))
    if options.image_shape and not dataset.has_images:
        return with_rows_as_images(dataset, options.image_shape)
    return dataset


def _dropping(columns: Sequence[str], options: DataSection) -> DataSection:
    """With these columns left out, unless an option gives them a use."""
    used = [options.label or "label", options.group, options.split, *(options.keep or ())]
    unused = set(columns) - {name.casefold() for name in used if name}
    return options.model_copy(update={"drop": [*(options.drop or ()), *sorted(unused)]})


def _refuse_columns(
    options: DataSection, first: Dataset | None, has_variables: bool = False
) -> None:
    """For a source that is no table. A file of labels may hold some columns."""
    named: dict[str, Any] = {"--drop": options.drop, "--keep": options.keep}
    if not options.labels:
        named |= {"--id": options.id, "--group": options.group, "--split": options.split}
        named |= {"--annotator": options.annotator}
        named |= {"data.truth": None if has_variables else options.truth}
    if first is None and (given := [option for option, value in named.items() if value]):
        raise InputError(
            f"{options.source} has no columns for {listing(given)} to name. An id, a group or a "
            "split can be a column of a table that is given with --labels."
        )
