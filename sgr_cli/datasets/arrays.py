"""Data sets in .mat, .npz and .npy files."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import Dataset, ReadOptions
from sgr_cli.datasets.variables import read_variables

_SAMPLE_NAMES = ("fea", "x", "data", "features", "images")
_LABEL_NAMES = ("gnd", "y", "label", "labels", "target")
_LARGEST_VALUE = 1e30  # images are resized in single precision
_SPARSEST_IMAGES = 0.05  # of handwritten digits' pixels 20% are inked; word counts are far emptier
Variables = dict[str, Any]


def read_arrays(path: Path, options: ReadOptions) -> Dataset:
    """In a .mat file, a row of square length is an image, stored column by column."""
    if options.drop or (options.id and not options.labels and options.labelled):
        raise InputError(f"--id and --drop name columns of a table, and {path} holds arrays.")
    is_matlab = path.suffix.lower() == ".mat"
    dataset = _read(path, options, is_matlab)
    if is_matlab and not dataset.has_images:
        rows = dataset.samples
        is_dense = not sparse.issparse(rows) or rows.nnz >= _SPARSEST_IMAGES * _size(rows)
        if is_dense or options.image_shape:
            dataset.images = as_images(rows, options.image_shape, column_major=True)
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


def _read(path: Path, options: ReadOptions, column_major: bool) -> Dataset:
    variables = read_variables(path)
    if not options.labelled:  # a lone query may be saved as a vector
        variables = {name: x if x.ndim > 1 else np.atleast_2d(x) for name, x in variables.items()}
    matrices = {name: array for name, array in variables.items() if _could_be_samples(array)}
    vectors = {name: x for name, x in variables.items() if _size(x) > 1 and _size(x) in x.shape}
    wide = {name: array for name, array in matrices.items() if _size(array) not in array.shape}
    name = _pick(path, variables, wide or matrices, options.variable, "variable", _SAMPLE_NAMES)
    if name not in matrices:
        raise InputError(
            f"{name} in {path} is no matrix of real numbers, and no stack of grey or RGB images."
            + " Set data.variable." * (len(variables) > 1)
        )
    samples = matrices[name]
    fitting = {key: x for key, x in vectors.items() if key != name and _size(x) in samples.shape}

    def vector(chosen: str | None, key: str) -> np.ndarray:
        others = {x: array for x, array in fitting.items() if key == "truth" or x != options.truth}
        found = _pick(path, variables, others, chosen, key, _LABEL_NAMES)
        if found not in others:
            raise InputError(f"{found} in {path} does not hold one label for each sample.")
        return (
            others[found].toarray() if sparse.issparse(others[found]) else others[found]
        ).ravel()

    if options.reads_labels and len(variables) == 1:
        raise InputError(f"{path} holds samples and no labels. Give those with --labels FILE.")
    labels = vector(options.label, "label") if options.reads_labels else np.array([])
    has_truth = options.truth and (options.reads_labels or options.truth in variables)
    truth = vector(options.truth, "truth") if has_truth and options.labelled else None
    count = len(labels) if options.reads_labels else None
    if _sample_axis(name, samples.shape, count, options, column_major):
        samples = samples.T if samples.ndim == 2 else np.moveaxis(samples, -1, 0)
    return Dataset(_as_content(samples, path), labels, truth=truth)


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


def _sample_axis(
    name: str, shape: tuple[int, ...], count: int | None, options: ReadOptions, column_major: bool
) -> int:
    """The first or the last: the one that fits the number of labels, or the training samples."""
    first, last = shape[0], shape[-1]
    if not options.labelled:
        channels = 3 if len(shape) == 4 and 3 in shape[1:] else 1
        size = math.prod(shape) // channels
        return -1 if size // last == options.n_features != size // first else 0
    if count is None:
        from sgr_cli.datasets.label_files import count_labels

        # A table of labels may cover some samples only, so only MATLAB's habit is allowed for.
        return -1 if column_major and first != last == count_labels(options) else 0
    if count not in (first, last):
        raise InputError(f"{name} has the shape {shape}, but there are {count} labels.")
    if first == last and column_major and name.lower() not in _SAMPLE_NAMES:
        raise InputError(
            f"The variable {name} ({first}x{last}) is square, so its samples could be rows or "
            "columns. Save it with samples as rows, under the name fea or X."
        )
    return 0 if first == count else -1
