"""Data sets in NumPy's, MATLAB's, IDX and libsvm files."""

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
from sgr_cli.datasets.arrays.loaders import check_sizes, read_variables
from sgr_cli.datasets.arrays.variables import (
    LABEL_NAMES,
    Variables,
    bare,
    by_split,
    has_usual_name,
    is_wide,
    name_of_samples,
    select_labels,
)
from sgr_cli.datasets.compression import check_file_sizes, decompressed_name
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.labels import clean_labels
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.origin import Origin, Schema
from sgr_cli.datasets.parts import SourceFiles

_LARGEST_VALUE = 1e30  # images are resized in single precision
_SPARSEST_IMAGES = 0.05  # of handwritten digits' pixels 20% are inked; word counts are far emptier
_FEWEST_PIXELS = 64  # a narrower matrix is a table, as Iris with its 2×2 columns is
log = logging.getLogger(__name__)


@dataclass
class _Part:
    name: str
    samples: Any  # along the first axis
    labels: np.ndarray | None
    truth: np.ndarray | None
    why_unlabelled: str


def read_arrays(
    source: SourceFiles,
    options: DataSection,
    like: Dataset | None,
    n_labels: int | None,
) -> Dataset:
    """The arrays of a file or, for a folder, of its `files`. `kind` is their format.

    Samples may lie along the last axis, as shown by the width of `like`, by the labels, or by
    `n_labels`, the length of a file of them. In a .mat file, a long row of square length is an
    image, stored column by column.
    """
    path, kind, files = source.path, source.format, source.parts
    if kind == "libsvm":
        check_file_sizes(files or [path], path)
    variables = _in_files(path, files) if files else _in_file(path, options, like)
    width = (
        None if like is None or (like.files and like.grey_images is None) else like.data.shape[1]
    )
    n_labels = n_labels if len(variables) == 1 else None  # a part has only some of them
    first, *later = variables.values()
    parts = [_part(path, kind == "mat", first, options, width, n_labels)]
    for each in later:
        parts.append(_later_part(path, kind == "mat", each, options, first, parts[0]))
    sizes, schema = [part.samples.shape[0] for part in parts], Schema()
    if kind == "libsvm":
        samples, schema = _libsvm_rows(parts, like)
    else:
        samples = _stacked(parts, path)
    if options.truth and not options.labels and all(part.truth is None for part in parts):
        raise InputError(f"{path} has no variable {options.truth!r} with a label for each sample.")

    truths = [part.truth for part in parts]
    origin = Origin(files=[path, *files], why_unlabelled=parts[0].why_unlabelled, schema=schema)
    dataset = Dataset(
        _as_content(samples, path),
        np.array([]) if origin.why_unlabelled else _joined([x.labels for x in parts], sizes),
        truth=None if all(x is None for x in truths) else _joined(truths, sizes),
        splits=np.repeat(list(variables), sizes) if set(variables) - {"", "train"} else None,
        origin=origin,
    )
    if kind == "mat" and not dataset.has_images:
        rows = dataset.samples
        share = rows.nnz / math.prod(rows.shape) if sparse.issparse(rows) else 1
        if options.image_shape or (share >= _SPARSEST_IMAGES and rows.shape[1] >= _FEWEST_PIXELS):
            return replace(
                dataset, grey_images=reshape_to_images(rows, options.image_shape, column_major=True)
            )
    return dataset


def reshape_to_images(
    data: Any, shape: tuple[int, int] | None, column_major: bool = False
) -> np.ndarray | None:
    """Rows as images of the given shape, or as square ones. None where neither applies."""
    length = data.shape[1]
    height, width = shape or (math.isqrt(length),) * 2
    if height * width != length:
        if shape:
            raise InputError(
                f"data.image_shape is {height}x{width}, but each sample has {length} values."
            )
        return None
    if sparse.issparse(data):
        limits.check_data_size(*data.shape)
        data = data.toarray()
    if column_major:
        return data.reshape(-1, width, height).transpose(0, 2, 1)
    return data.reshape(-1, height, width)


def _in_file(path: Path, options: DataSection, like: Dataset | None) -> dict[str, Variables]:
    """The variables of each split, or of "" for a file without splits."""
    variables = read_variables(path)
    if like and all(x.ndim == 1 for x in variables.values()):  # a lone query
        variables = {name: np.atleast_2d(x) for name, x in variables.items()}
    parts = by_split(variables)
    if not parts:
        return {"": variables}
    if options.variable not in variables:
        used = set().union(*parts.values())
        if unused := [name for name, x in variables.items() if name not in used and is_wide(x)]:
            log.warning(
                "These matrices of %s name no split, and are not read: %s.", path, listing(unused)
            )
        return parts
    log.warning(
        "Only %s of %s is read. Without data.variable, all of its splits are: %s.",
        options.variable,
        path,
        listing(parts),
    )
    return {"": next((x for x in parts.values() if options.variable in x), variables)}


def _in_files(folder: Path, files: dict[Path, str | None]) -> dict[str, Variables]:
    """The variables of each split. A file's only array is named after the file."""
    parts: dict[str, Variables] = defaultdict(dict)
    shapes: list[tuple[int, ...]] = []
    for file, split in files.items():
        found, part = read_variables(file), parts[str(split)]
        if len(found) == 1:
            found = {decompressed_name(file).split(".")[0]: x for x in found.values()}
        if not found.keys().isdisjoint(part):
            raise InputError(
                f"{folder} has {file.name} and another such file for {split}. Keep one."
            )
        part |= found
        shapes += [x.shape for x in found.values() if not sparse.issparse(x)]
        check_sizes(folder, shapes)
    return parts


def _part(
    path: Path,
    is_matlab: bool,
    variables: Variables,
    options: DataSection,
    width: int | None,
    n_labels: int | None,
) -> _Part:
    name = name_of_samples(path, variables, options.variable)
    labels: np.ndarray | None = None
    samples, truth, why_unlabelled = variables[name], None, ""
    shape, others = samples.shape, {x: array for x, array in variables.items() if x != name}
    ends = shape[0], shape[-1]
    if options.truth:
        with suppress(InputError):
            truth = select_labels(path, others, ends, options.truth, "truth")
            others.pop(options.truth, None)
    try:
        if not others:
            raise InputError(f"{path} holds samples and no labels. Give those with --labels FILE.")
        if is_matlab and shape[0] == shape[-1] and not has_usual_name(name):
            raise InputError(
                f"The variable {name} ({shape[0]}x{shape[-1]}) is square, so its samples could be "
                "rows or columns. Save it with samples as rows, under the name fea or X."
            )
        labels = select_labels(
            path, others, ends, None if options.labels else options.label, "label"
        )
    except InputError as error:
        why_unlabelled = str(error)

    size = math.prod(shape) // (3 if len(shape) == 4 and 3 in shape[1:] else 1)
    count = next((end for end in ends if size // end == width), None)
    if count is None and n_labels is not None:
        count = shape[-1] if shape[-1] == n_labels else shape[0]
    count = count or (shape[0] if labels is None else len(labels))
    if count != shape[0]:
        samples = samples.T if samples.ndim == 2 else np.moveaxis(samples, -1, 0)
    if labels is not None and len(labels) != count:
        why_unlabelled, labels = f"{path} has {len(labels)} labels for {count} samples.", None
    truth = truth if truth is not None and len(truth) == count else None
    return _Part(name, samples, labels, truth, why_unlabelled)


def _later_part(
    path: Path,
    is_matlab: bool,
    variables: Variables,
    options: DataSection,
    model: Variables,
    first: _Part,
) -> _Part:
    """It may lack labels. Any that it has are named as in the `model`, or as is usual."""
    samples = name_of_samples(path, variables, options.variable)
    names = {*map(bare, [*model, options.truth or ""]), *LABEL_NAMES}
    variables = {name: x for name, x in variables.items() if name == samples or bare(name) in names}
    if bare(options.label or "") not in map(bare, variables):  # as for y_train_noisy and y_test
        options = options.model_copy(update={"label": None})
    part = _part(path, is_matlab, variables, options, math.prod(first.samples.shape[1:]), None)
    if len(variables) > 1 + (part.truth is not None):
        first.why_unlabelled = first.why_unlabelled or part.why_unlabelled
    return part


def _stacked(parts: list[_Part], path: Path) -> Any:
    first, *others = parts
    for part in others:
        if part.samples.shape[1:] != first.samples.shape[1:]:
            raise InputError(
                f"The parts of {path} disagree: a sample has the shape {first.samples.shape[1:]} "
                f"in {first.name}, and {part.samples.shape[1:]} in {part.name}."
            )
    arrays = [part.samples for part in parts]
    if not others:
        return first.samples
    return sparse.vstack(arrays) if any(map(sparse.issparse, arrays)) else np.concatenate(arrays)


def _libsvm_rows(parts: list[_Part], like: Dataset | None) -> tuple[Any, Schema]:
    """A file states neither how many features there are, nor whether they count from 0 or 1."""
    matrices = [part.samples for part in parts]
    known = like.origin.schema.notations if like else {}
    first = known.get("first index", int(not any(x[:, [0]].nnz for x in matrices)))
    width = first + like.data.shape[1] if like else max(x.shape[1] for x in matrices)
    for matrix in matrices:
        matrix.resize(matrix.shape[0], width)
    rows = sparse.vstack(matrices, format="csr")[:, first:]
    is_table = rows.nnz >= math.prod(rows.shape) / 2  # of measurements, in a sparse format
    return rows.toarray() if is_table else rows, Schema(notations={"first index": first})


def _joined(vectors: list[np.ndarray | None], sizes: list[int]) -> np.ndarray:
    """The parts' labels, with "" for a part that has none."""
    pairs = zip(vectors, sizes, strict=True)
    return np.concatenate([np.full(n, "") if x is None else clean_labels(x) for x, n in pairs])


def _as_content(samples: Any, path: Path) -> Any:
    """Floats; but images in bytes stay so, at an eighth of the size, until floats are asked for."""
    if samples.ndim == 4:
        if samples.shape[3] not in (1, 3):  # PyTorch puts the channels first
            samples = np.moveaxis(samples, 1, 3)
        if samples.shape[3] not in (1, 3):
            raise InputError(f"Cannot tell the colour axis in {path}. Save images as n×h×w×3.")
        samples = samples[..., 0] if samples.shape[3] == 1 else samples
    if sparse.issparse(samples):
        limits.check_limit("samples", samples.shape[0], limits.SAMPLES, "Use a subset.")
        samples = sparse.csr_array(samples, dtype=float)
        samples.sum_duplicates()
        samples.eliminate_zeros()
        faulty = np.flatnonzero(~(np.abs(samples.data) < _LARGEST_VALUE))
        faulty = np.searchsorted(samples.indptr, faulty, side="right") - 1
    else:
        limits.check_data_size(len(samples), math.prod(samples.shape[1:3]))
        if samples.ndim > 2 and samples.dtype == np.uint8:
            return np.ascontiguousarray(samples)
        samples = np.ascontiguousarray(samples, dtype=None if samples.ndim == 4 else float)
        rows = samples.reshape(len(samples), -1)
        largest = np.maximum(rows.max(axis=1).astype(float), -rows.min(axis=1).astype(float))
        faulty = np.flatnonzero(~(largest < _LARGEST_VALUE))
    if len(faulty):
        raise InputError(
            f"Sample {faulty[0]} of {path} holds NaN, infinity or a value beyond "
            f"{_LARGEST_VALUE:g}. Correct it or remove it."
        )
    return samples
