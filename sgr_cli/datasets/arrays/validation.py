"""Check that arrays from a file are small enough, well formed and finite."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError

_MAX_VALUE = 1e30  # images are resized in single precision


def check_array_sizes(path: Path, shapes: Iterable[tuple[int, ...]], item_bytes: int = 1) -> None:
    """Refuse arrays that are too large together. Vectors, such as labels, count only as memory."""
    n_values = n_bytes = 0
    for shape in shapes:
        size = math.prod(shape)
        is_vector = size in shape and size <= limits.SPARSE_SIDE
        n_values += 0 if is_vector else size
        n_bytes += size * item_bytes
    limits.check_limit(f"values in {path}", n_values, limits.VALUES, "Use a subset.")
    limits.check_memory(str(path), n_bytes)


def check_sparse(matrix: Any) -> sparse.csr_array:
    """Return the matrix as CSR. Its indices are checked, since wrong ones can crash SciPy."""
    limits.check_limit("rows or columns", max(matrix.shape), limits.SPARSE_SIDE, "Use fewer.")
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return sparse.csr_array(matrix)


def check_samples(X: Any, path: Path) -> Any:
    """Return the samples as a `Dataset` holds them, and refuse any that are not finite.

    They become floats, except that colour images and images of bytes keep their smaller type.
    """
    if X.ndim == 4:
        X = _with_channels_last(X, path)
    if sparse.issparse(X):
        limits.check_limit("samples", X.shape[0], limits.SAMPLES, "Use a subset.")
        X = sparse.csr_array(X, dtype=float)
        X.sum_duplicates()
        X.eliminate_zeros()
        bad_values = np.flatnonzero(~(np.abs(X.data) < _MAX_VALUE))
        bad_rows = np.searchsorted(X.indptr, bad_values, side="right") - 1
    else:
        limits.check_data_size(len(X), math.prod(X.shape[1:3]))
        if X.ndim > 2 and X.dtype == np.uint8:
            return np.ascontiguousarray(X)
        X = np.ascontiguousarray(X, dtype=None if X.ndim == 4 else float)
        rows = X.reshape(len(X), -1)
        largest = np.maximum(rows.max(axis=1).astype(float), -rows.min(axis=1).astype(float))
        bad_rows = np.flatnonzero(~(largest < _MAX_VALUE))
    if len(bad_rows):
        raise InputError(
            f"Sample {bad_rows[0]} of {path} holds NaN, infinity or a value beyond "
            f"{_MAX_VALUE:g}. Correct it or remove it."
        )
    return X


def _with_channels_last(images: np.ndarray, path: Path) -> np.ndarray:
    """Return RGB images as n×h×w×3, and those with one channel as n×h×w."""
    if images.shape[3] not in (1, 3):  # PyTorch puts the channels first
        images = np.moveaxis(images, 1, 3)
    if images.shape[3] not in (1, 3):
        raise InputError(f"Cannot tell the colour axis in {path}. Save images as n×h×w×3.")
    return images[..., 0] if images.shape[3] == 1 else images
