"""Data sets in .mat, .npz and .npy files."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.arrays.variables import read_variables
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.options import DataSection
from sgr_cli.datasets.origin import Origin

_SAMPLE_NAMES = ("fea", "x", "data", "features", "images")
_LABEL_NAMES = ("gnd", "y", "label", "labels", "target")
_LARGEST_VALUE = 1e30  # images are resized in single precision
_SPARSEST_IMAGES = 0.05  # of handwritten digits' pixels 20% are inked; word counts are far emptier
Variables = dict[str, Any]


def read_arrays(path: Path, options: DataSection, like: Dataset | None) -> Dataset:
    """In a .mat file, a row of square length is an image, stored column by column."""
    is_matlab = path.suffix.lower() == ".mat"
    variables = read_variables(path)
    if like and all(x.ndim == 1 for x in variables.values()):  # a lone query
        variables = {name: np.atleast_2d(x) for name, x in variables.items()}
    name = _name_of_samples(path, variables, options.variable)
    samples, labels, truth, why_unlabelled = variables[name], np.array([]), None, ""

    if options.labels:
        from sgr_cli.datasets.labels.files import count_labels  # which reads tables

        # A table of labels may cover some samples only, so only MATLAB's habit is allowed for.
        is_transposed = is_matlab and samples.shape[0] != samples.shape[-1] == count_labels(options)
    else:
        try:
            found = _vector(path, variables, name, options.label, "label", options.truth)
            is_transposed = _is_transposed_for(len(found), name, samples.shape, is_matlab)
            labels = found
        except InputError as error:
            is_transposed, why_unlabelled = _is_transposed_like(samples.shape, like), str(error)
    if options.truth and (not options.labels or options.truth in variables):
        truth = _vector(path, variables, name, options.truth, "truth")
    if is_transposed:
        samples = samples.T if samples.ndim == 2 else np.moveaxis(samples, -1, 0)

    origin = Origin(files=[path], why_unlabelled=why_unlabelled)
    dataset = Dataset(_as_content(samples, path), labels, truth=truth, origin=origin)
    if is_matlab and not dataset.has_images:
        rows = dataset.samples
        is_dense = not sparse.issparse(rows) or rows.nnz >= _SPARSEST_IMAGES * _size(rows)
        if is_dense or options.image_shape:
            return replace(dataset, stack=as_images(rows, options.image_shape, column_major=True))
    return dataset


def as_images(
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


def _name_of_samples(path: Path, variables: Variables, chosen: str | None) -> str:
    matrices = {name: array for name, array in variables.items() if _could_be_samples(array)}
    wide = {name: array for name, array in matrices.items() if _size(array) not in array.shape}
    name = _pick(path, variables, wide or matrices, chosen, "variable", _SAMPLE_NAMES)
    if name not in matrices:
        mend = " Set data.variable." if len(variables) > 1 else ""
        raise InputError(
            f"{name} in {path} is no matrix of real numbers, and no stack of grey or RGB images."
            + mend
        )
    return name


def _vector(
    path: Path,
    variables: Variables,
    samples: str,
    chosen: str | None,
    key: str,
    apart_from: str | None = None,
) -> np.ndarray:
    """The labels that go with the variable `samples`. `key` is the option that `chosen` is of."""
    if len(variables) == 1:
        raise InputError(f"{path} holds samples and no labels. Give those with --labels FILE.")
    fitting = {
        name: array
        for name, array in variables.items()
        if name not in (samples, apart_from)
        and _size(array) > 1
        and _size(array) in array.shape
        and _size(array) in variables[samples].shape
    }
    name = _pick(path, variables, fitting, chosen, key, _LABEL_NAMES)
    if name not in fitting:
        raise InputError(f"{name} in {path} does not hold one label for each sample.")
    return (fitting[name].toarray() if sparse.issparse(fitting[name]) else fitting[name]).ravel()


def _size(array: Any) -> int:
    return math.prod(array.shape)  # a sparse matrix's own `size` counts what is stored


def _could_be_samples(array: Any) -> bool:
    is_colour = array.ndim == 4 and not {1, 3}.isdisjoint(array.shape[1:])
    return array.dtype.kind != "U" and (array.ndim in (2, 3) or is_colour) and _size(array) > 0


def _as_content(samples: Any, path: Path) -> Any:
    """Floats; but colour images stay in their own type, which is often an eighth of the size."""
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
        samples = np.ascontiguousarray(samples, dtype=None if samples.ndim == 4 else float)
        rows = samples.reshape(len(samples), -1)
        largest = np.maximum(rows.max(axis=1).astype(float), -rows.min(axis=1).astype(float))
        faulty = np.flatnonzero(~(largest < _LARGEST_VALUE))
    if len(faulty):
        raise InputError(
            f"Sample {faulty[0]} of {path} holds NaN, infinity or a value beyond "
            f"{_LARGEST_VALUE:g}. Mend it or remove it."
        )
    return samples


def _pick(
    path: Path,
    variables: Variables,
    candidates: Variables,
    chosen: str | None,
    key: str,
    usual_names: tuple[str, ...],
) -> str:
    if chosen is not None and chosen in variables:
        return chosen
    # A usual name wins even where its array is unfit, so that no other array stands in silently.
    usual = [name for name in variables if name.lower() in usual_names]
    best = [name for name in usual if name in candidates] or usual or list(candidates)
    if chosen is None and len(best) == 1:
        return best[0]
    shapes = {name: "x".join(map(str, x.shape)) for name, x in variables.items() if _size(x)}
    found = listing((f"{name} ({shapes.get(name, 'not usable')})" for name in variables), 20)
    role = "samples" if key == "variable" else "one label for each sample"
    raise InputError(
        f"Cannot tell which variable of {path} holds {role}. It has: {found or 'no arrays'}. "
        f"Name it with data.{key}."
    )


def _is_transposed_like(shape: tuple[int, ...], like: Dataset | None) -> bool:
    """Whether the samples fit those of `like` only if they lie along the last axis."""
    if like is None or (like.files and like.stack is None):
        return False
    channels = 3 if len(shape) == 4 and 3 in shape[1:] else 1
    size = math.prod(shape) // channels
    return size // shape[-1] == like.data.shape[1] != size // shape[0]


def _is_transposed_for(n_labels: int, name: str, shape: tuple[int, ...], is_matlab: bool) -> bool:
    """Whether it is the last axis that has a sample for each label."""
    first, last = shape[0], shape[-1]
    if first == last and is_matlab and name.lower() not in _SAMPLE_NAMES:
        raise InputError(
            f"The variable {name} ({first}x{last}) is square, so its samples could be rows or "
            "columns. Save it with samples as rows, under the name fea or X."
        )
    if n_labels not in (first, last):
        raise InputError(f"{name} has the shape {shape}, but there are {n_labels} labels.")
    return first != n_labels
