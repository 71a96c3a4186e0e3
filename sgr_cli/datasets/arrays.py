"""Data sets in .mat and .npz files."""

import math
from pathlib import Path

import numpy as np

from sgr_cli import limits
from sgr_cli.datasets.dataset import Dataset, ReadOptions
from sgr_cli.datasets.variables import read_variables
from sgr_cli.errors import InputError, listing

_SAMPLE_NAMES = ("fea", "x", "data", "features", "images")
_LABEL_NAMES = ("gnd", "y", "label", "labels", "target")
Variables = dict[str, np.ndarray]


def read_mat(path: Path, options: ReadOptions) -> Dataset:
    """A row of square length is an image, stored column by column as MATLAB does."""
    dataset = _read(path, options, column_major=True)
    if dataset.images is None:
        dataset.images = as_images(dataset.data, options.image_shape, column_major=True)
    return dataset


def read_npz(path: Path, options: ReadOptions) -> Dataset:
    return _read(path, options, column_major=False)


def as_images(
    data: np.ndarray, shape: tuple[int, int] | None, column_major: bool = False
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
    if column_major:
        return data.reshape(-1, width, height).transpose(0, 2, 1)
    return data.reshape(-1, height, width)


def _read(path: Path, options: ReadOptions, column_major: bool) -> Dataset:
    variables = read_variables(path)
    if not options.labelled:  # a lone query may be saved as a vector
        variables = {name: np.atleast_2d(array) for name, array in variables.items()}
    matrices = {
        name: array
        for name, array in variables.items()
        if array.dtype.kind != "U" and array.ndim in (2, 3) and array.size
    }
    vectors = {name: x for name, x in variables.items() if x.size > 1 and x.size in x.shape}
    wide = {name: array for name, array in matrices.items() if array.size not in array.shape}
    name = _pick(path, variables, wide or matrices, options.variable, "variable", _SAMPLE_NAMES)
    if name not in matrices:
        raise InputError(f"{name} in {path} is no matrix of real numbers. Set data.variable.")
    samples, labels = matrices[name], np.array([])
    if options.labelled:
        fitting = {key: x for key, x in vectors.items() if key != name and x.size in samples.shape}
        label_name = _pick(path, variables, fitting, options.label, "label", _LABEL_NAMES)
        if label_name not in fitting:
            raise InputError(f"{label_name} in {path} does not hold one label for each sample.")
        labels = _clean_labels(fitting[label_name].ravel())
    samples = np.moveaxis(samples, _sample_axis(name, samples, labels, options, column_major), 0)
    limits.check_data_size(len(samples), samples[0].size)
    return Dataset(np.ascontiguousarray(samples, dtype=float), labels)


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
    shapes = {name: "x".join(map(str, x.shape)) for name, x in variables.items() if x.size}
    found = listing((f"{name} ({shapes.get(name, 'not usable')})" for name in variables), 20)
    role = "samples" if key == "variable" else "one label for each sample"
    raise InputError(
        f"Cannot tell which variable of {path} holds {role}. It has: {found or 'no arrays'}. "
        f"Name it with data.{key}."
    )


def _sample_axis(
    name: str, samples: np.ndarray, labels: np.ndarray, options: ReadOptions, column_major: bool
) -> int:
    first, last = samples.shape[0], samples.shape[-1]
    if not len(labels):
        fits_last = samples.size // last == options.n_features != samples.size // first
        return -1 if fits_last else 0
    if len(labels) not in (first, last):
        raise InputError(
            f"{name} has the shape {samples.shape}, but there are {len(labels)} labels."
        )
    if first == last and column_major and name.lower() not in _SAMPLE_NAMES:
        raise InputError(
            f"The variable {name} ({first}x{last}) is square, so its samples could be rows or "
            "columns. Save it with samples as rows, under the name fea or X."
        )
    return 0 if first == len(labels) else -1


def _clean_labels(labels: np.ndarray) -> np.ndarray:
    """Whole numbers as integers, and text without MATLAB's padding."""
    if labels.dtype.kind == "b":
        return labels
    is_text = labels.dtype.kind == "U"
    labels = np.char.strip(labels) if is_text else labels
    missing = labels == "" if is_text else ~np.isfinite(labels)
    if missing.any():
        raise InputError(f"Sample {missing.argmax()} has no label. Label it or remove it.")
    if not is_text and (np.abs(labels) < 2.0**62).all() and (labels % 1 == 0).all():
        return labels.astype(np.int64)
    return labels
