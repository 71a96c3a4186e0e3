"""Read a data set from NumPy, MATLAB, IDX or libsvm files.

`loaders` (with `matlab`) reads the named arrays in a file, which are called *variables*.
`variables` decides from their names and shapes which hold samples, which hold labels, and of
which split. This module turns the samples into rows, and concatenates the splits.
"""

import logging
import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.arrays.loaders import read_variables
from sgr_cli.datasets.arrays.validation import check_array_sizes, check_samples
from sgr_cli.datasets.arrays.variables import (
    LABEL_NAMES,
    Variables,
    base_name,
    group_by_split,
    is_feature_matrix,
    is_sample_name,
    select_labels,
    select_samples,
)
from sgr_cli.datasets.compression import check_file_sizes, decompressed_name
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.labels import clean_labels
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.origin import Origin, Schema
from sgr_cli.datasets.parts import SourceFiles

_MIN_IMAGE_DENSITY = 0.05  # 20% of a handwritten digit's pixels are inked; word counts are sparser
_MIN_IMAGE_PIXELS = 64  # a narrower matrix is a table, such as Iris with its 2×2 columns
log = logging.getLogger(__name__)


@dataclass
class _Part:
    """The arrays of one split."""

    name: str  # of the variable that holds the samples
    samples: Any  # along the first axis
    labels: np.ndarray | None
    truth: np.ndarray | None
    label_error: str  # why there are no labels


def read_arrays(
    source: SourceFiles, options: DataSection, reference: Dataset | None, n_labels: int | None
) -> Dataset:
    """Read the arrays of a file, or of a folder's parts.

    `reference` is a data set that this one must fit, as queries must fit their training set.
    `n_labels` is the length of a separate file of labels. Either can show that the samples lie
    along the last axis.
    """
    path, files = source.path, list(source.parts)
    if source.format == "libsvm":
        check_file_sizes(files or [path], path)
    by_split = _load_folder(source) if files else _load_file(path, options, reference is not None)
    first, *later = by_split.values()
    # A file of labels is as long as all splits together, so it says nothing about the first.
    parts = [
        _read_part(source, first, options, _n_features(reference), None if later else n_labels)
    ]
    parts += [_read_later_part(source, variables, options, first, parts[0]) for variables in later]

    sizes = [part.samples.shape[0] for part in parts]
    if source.format == "libsvm":
        samples, schema = _concatenate_libsvm(parts, reference)
    else:
        samples, schema = _concatenate_samples(parts, path), Schema()
    has_truth = any(part.truth is not None for part in parts)
    if options.truth and not options.labels and not has_truth:
        raise InputError(f"{path} has no variable {options.truth!r} with a label for each sample.")
    label_error = next((part.label_error for part in parts if part.label_error), "")
    dataset = Dataset(
        check_samples(samples, path),
        np.array([]) if label_error else _concatenate_labels([p.labels for p in parts], sizes),
        truth=_concatenate_labels([part.truth for part in parts], sizes) if has_truth else None,
        splits=np.repeat(list(by_split), sizes) if set(by_split) - {"", "train"} else None,
        origin=Origin(files=[path, *files], why_unlabelled=label_error, schema=schema),
    )
    return _with_matlab_images(dataset, options.image_shape) if source.format == "mat" else dataset


def reshape_to_images(
    X: Any, shape: tuple[int, int] | None, column_major: bool = False
) -> np.ndarray | None:
    """Return the rows as images of the given shape, or else as square ones if they make any."""
    n_features = X.shape[1]
    height, width = shape or (math.isqrt(n_features),) * 2
    if height * width != n_features:
        if shape:
            raise InputError(
                f"data.image_shape is {height}x{width}, but each sample has {n_features} values."
            )
        return None
    if sparse.issparse(X):
        limits.check_data_size(*X.shape)
        X = X.toarray()
    if column_major:
        return X.reshape(-1, width, height).transpose(0, 2, 1)
    return X.reshape(-1, height, width)


def _with_matlab_images(dataset: Dataset, shape: tuple[int, int] | None) -> Dataset:
    """Treat long, dense rows of square length as images, which MATLAB stores column by column."""
    if dataset.has_images:
        return dataset
    X = dataset.samples
    density = X.nnz / math.prod(X.shape) if sparse.issparse(X) else 1
    if shape or (density >= _MIN_IMAGE_DENSITY and X.shape[1] >= _MIN_IMAGE_PIXELS):
        return replace(dataset, grey_images=reshape_to_images(X, shape, column_major=True))
    return dataset


def _n_features(dataset: Dataset | None) -> int | None:
    """Return the number of features, unless image files would have to be decoded to know it."""
    if dataset is None or (dataset.files and dataset.grey_images is None):
        return None
    return dataset.data.shape[1]


def _load_file(path: Path, options: DataSection, are_queries: bool) -> dict[str, Variables]:
    """Return the variables of each split in one file, or under "" if it has no splits."""
    variables = read_variables(path)
    if are_queries and all(array.ndim == 1 for array in variables.values()):  # a single query
        variables = {name: np.atleast_2d(array) for name, array in variables.items()}
    by_split = group_by_split(variables)
    if not by_split:
        return {"": variables}
    if options.variable in variables:
        log.warning(
            "Only %s of %s is read. Leave out data.variable to read all of its splits: %s.",
            options.variable,
            path,
            listing(by_split),
        )
        return {"": next((v for v in by_split.values() if options.variable in v), variables)}
    used = set().union(*by_split.values())
    others = (name for name in variables if name not in used)
    if unused := [name for name in others if is_feature_matrix(variables[name])]:
        log.warning(
            "These matrices of %s name no split, and are not read: %s.", path, listing(unused)
        )
    return by_split


def _load_folder(source: SourceFiles) -> dict[str, Variables]:
    """Return the variables of each split in a folder. A file's only array is named after it."""
    by_split: dict[str, Variables] = defaultdict(dict)
    shapes: list[tuple[int, ...]] = []
    for file, split in source.parts.items():
        variables = read_variables(file)
        if len(variables) == 1:
            variables = {decompressed_name(file).split(".")[0]: variables.popitem()[1]}
        if not variables.keys().isdisjoint(by_split[str(split)]):
            raise InputError(
                f"{source.path} has {file.name} and another such file for {split}. Keep one."
            )
        by_split[str(split)] |= variables
        shapes += [array.shape for array in variables.values() if not sparse.issparse(array)]
        check_array_sizes(source.path, shapes)
    return by_split


def _read_part(
    source: SourceFiles,
    variables: Variables,
    options: DataSection,
    n_features: int | None,
    n_labels: int | None,
) -> _Part:
    """Pick the samples, labels and true labels among one split's variables."""
    path, others = source.path, dict(variables)
    name = select_samples(path, variables, options.variable)
    samples = others.pop(name)
    lengths = samples.shape[0], samples.shape[-1]  # that a vector of labels may have
    truth = None
    if options.truth:
        with suppress(InputError):  # another split may have it
            truth = select_labels(path, others, options.truth, lengths)
            others.pop(options.truth, None)
    labels, label_error = _find_labels(source, others, options, name, lengths)

    if n_labels is None and labels is not None:
        n_labels = len(labels)
    samples = _with_samples_first(samples, n_features, n_labels)
    n_samples = samples.shape[0]
    if labels is not None and len(labels) != n_samples:
        label_error = f"{path} has {len(labels)} labels for {n_samples} samples."
        labels = None
    if truth is not None and len(truth) != n_samples:
        truth = None
    return _Part(name, samples, labels, truth, label_error)


def _find_labels(
    source: SourceFiles,
    variables: Variables,
    options: DataSection,
    samples_name: str,
    lengths: tuple[int, int],
) -> tuple[np.ndarray | None, str]:
    """Return the labels, or None and the reason. Queries need none, so nothing is raised yet."""
    if not variables:
        return None, f"{source.path} holds samples and no labels. Give those with --labels FILE."
    if source.format == "mat" and lengths[0] == lengths[1] and not is_sample_name(samples_name):
        return None, (
            f"The variable {samples_name} ({lengths[0]}x{lengths[1]}) is square, so its samples "
            "could be rows or columns. Save it with samples as rows, under the name fea or X."
        )
    requested = None if options.labels else options.label  # or else it names a column of that file
    try:
        return select_labels(source.path, variables, requested, lengths), ""
    except InputError as error:
        return None, str(error)


def _read_later_part(
    source: SourceFiles,
    variables: Variables,
    options: DataSection,
    first_variables: Variables,
    first: _Part,
) -> _Part:
    """Read a split after the first, which may be unlabelled.

    Its labels must have a usual name or one that the first split has, so that ids are not taken.
    """
    samples_name = select_samples(source.path, variables, options.variable)
    known = {*map(base_name, [*first_variables, options.truth or ""]), *LABEL_NAMES}
    variables = {
        name: array
        for name, array in variables.items()
        if name == samples_name or base_name(name) in known
    }
    # --label may name a variable that only the first split has, such as y_train_noisy.
    if base_name(options.label or "") not in map(base_name, variables):
        options = options.model_copy(update={"label": None})
    part = _read_part(source, variables, options, math.prod(first.samples.shape[1:]), None)
    is_unlabelled = len(variables) <= 1 + (part.truth is not None)
    return replace(part, label_error="") if is_unlabelled else part


def _with_samples_first(array: Any, n_features: int | None, n_labels: int | None) -> Any:
    """Move the last axis to the front, if it is the one along which the samples lie.

    The number of features decides if it fits either axis. Otherwise the number of labels does.
    """
    first, last = array.shape[0], array.shape[-1]
    n_channels = 3 if array.ndim == 4 and 3 in array.shape[1:] else 1
    n_values = math.prod(array.shape) // n_channels
    if first == last or n_values // first == n_features:
        return array
    if n_values // last == n_features or last == n_labels:
        return array.T if array.ndim == 2 else np.moveaxis(array, -1, 0)
    return array


def _concatenate_samples(parts: list[_Part], path: Path) -> Any:
    """Concatenate the parts' samples, which must agree in shape."""
    first, *others = parts
    if not others:
        return first.samples
    for part in others:
        if part.samples.shape[1:] != first.samples.shape[1:]:
            raise InputError(
                f"The parts of {path} disagree: a sample has the shape {first.samples.shape[1:]} "
                f"in {first.name}, and {part.samples.shape[1:]} in {part.name}."
            )
    arrays = [part.samples for part in parts]
    return sparse.vstack(arrays) if any(map(sparse.issparse, arrays)) else np.concatenate(arrays)


def _concatenate_libsvm(parts: list[_Part], reference: Dataset | None) -> tuple[Any, Schema]:
    """Return the samples, and a schema that tells a second file where its indices start.

    A file states neither how many features there are, nor whether they count from 0 or from 1.
    """
    matrices = [part.samples for part in parts]
    first_index = 0 if any(X[:, [0]].nnz for X in matrices) else 1
    n_columns = max(X.shape[1] for X in matrices)
    if reference:
        first_index = reference.origin.schema.notations.get("first index", first_index)
        n_columns = first_index + reference.data.shape[1]
    for X in matrices:
        X.resize(X.shape[0], n_columns)
    X = sparse.vstack(matrices, format="csr")[:, first_index:]
    is_dense = X.nnz >= math.prod(X.shape) / 2
    return X.toarray() if is_dense else X, Schema(notations={"first index": first_index})


def _concatenate_labels(labels: list[np.ndarray | None], sizes: list[int]) -> np.ndarray:
    """Concatenate the parts' labels, with "" for each sample of a part that has none."""
    pairs = zip(labels, sizes, strict=True)
    return np.concatenate([np.full(n, "") if y is None else clean_labels(y) for y, n in pairs])
