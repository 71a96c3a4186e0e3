"""Linear algebra on blocks of rows, and small tools for rows of probabilities.

The blocks run on all cores. Their bounds do not depend on the number of cores, so neither does the
order of any sum, and results are the same to the last bit.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import numpy as np
from joblib import cpu_count
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import ThreadpoolController

from sgr_cli.common.rows import batches

Item = TypeVar("Item")
Result = TypeVar("Result")
_thread_pools = cache(ThreadpoolController)

_MAX_COMPONENTS = 1024  # of very wide features, whose further components cost more than they add
_WHITENING_SHRINKAGE = 0.3  # in mean variances: keeps the weakest components from being blown up


def one_blas_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread, since its threads change the order of sums and so the results."""
    return _thread_pools().limit(limits=1)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply a function to each item, on a thread for each core."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(function, items))


def map_blocks(function: Callable[[slice], Result], n_rows: int, row_size: int) -> list[Result]:
    """Apply a function to slices of the rows, sized for `row_size` temporary numbers a row."""
    return parallel_map(function, list(batches(n_rows, row_size)) or [slice(0, 0)])


def concat_blocks(
    function: Callable[[slice], np.ndarray], n_rows: int, row_size: int
) -> np.ndarray:
    """Concatenate the results of `map_blocks`."""
    return np.concatenate(map_blocks(function, n_rows, row_size))


def matmul(X: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return X @ matrix."""
    result = np.empty((len(X), matrix.shape[1]), np.result_type(X, matrix))
    map_blocks(lambda rows: np.matmul(X[rows], matrix, out=result[rows]), len(X), max(matrix.shape))
    return result


def cross_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return left.T @ right, with the blocks summed in double precision."""
    # Each block gives a whole matrix, so wide inputs get fewer and longer blocks.
    width = max(min(left.shape[1], right.shape[1]) // 4, 128)
    parts = map_blocks(lambda rows: left[rows].T @ right[rows], len(left), 128 * 128 // width)
    return sum(parts[1:], parts[0].astype(float))


class PrincipalComponents:
    """A PCA that is fitted to the rows of X where `mask` is true, and by default to all.

    Attributes
    ----------
    projected : ndarray of shape (n_samples, n_components)
        All of X along the components, the strongest first. It is in single precision, which halves
        time and memory. X is scaled to [−1, 1] beforehand, so that it fits that range.
    sums_of_squares : ndarray of shape (n_components,)
        The squared singular values.
    """

    def __init__(self, X: np.ndarray, mask: np.ndarray | None = None) -> None:
        train = X if mask is None or mask.all() else X[mask]
        self._mean = train.mean(axis=0, dtype=float)
        deviations = np.maximum(train.max(axis=0) - self._mean, self._mean - train.min(axis=0))
        self._scale = float(deviations.max()) or 1.0
        centred = concat_blocks(lambda rows: self._centre(train[rows], np.float32), *train.shape)
        if X.shape[1] <= min(len(train), 2 * _MAX_COMPONENTS):
            squares, components = np.linalg.eigh(cross_product(centred, centred))
            squares, components = squares[::-1].clip(0), components[:, ::-1]
        else:
            rank = min(len(train), _MAX_COMPONENTS)
            _, singular_values, components = randomized_svd(centred, rank, n_iter=1, random_state=0)
            squares, components = singular_values**2, components.T
        del centred
        self._components = np.ascontiguousarray(components, np.float32)
        self.sums_of_squares = (squares + 1e-12).astype(np.float32)
        self.projected = concat_blocks(
            lambda rows: self._centre(X[rows], np.float32) @ self._components, *X.shape
        )

    def transform(self, queries: np.ndarray) -> np.ndarray:
        """Project new samples. In double precision, the result hardly depends on their batch."""
        return matmul(self._centre(queries, np.float64), self._components)

    def whiten(self, projected: np.ndarray, n_components: int | None = None) -> np.ndarray:
        """Whiten the leading components of projected samples, and scale each to unit norm."""
        squares = self.sums_of_squares
        scales = np.sqrt(squares + _WHITENING_SHRINKAGE * squares.mean())
        whitened = projected[:, :n_components] / scales[:n_components]
        whitened /= np.sqrt(np.einsum("ij,ij->i", whitened, whitened) + 1e-30)[:, None]
        return whitened

    def _centre(self, X: np.ndarray, dtype: type) -> np.ndarray:
        return ((X - self._mean) / self._scale).astype(dtype, copy=False)


def one_hot(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Encode labels as rows with a single 1. The label −1 gets a row of zeros."""
    return (labels[:, None] == np.arange(n_classes)).astype(np.float32)


def weighted_sum(weights: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Return Σ weights[k]·matrices[k], in the matrices' precision."""
    total = np.zeros_like(matrices[0])
    for weight, matrix in zip(weights.tolist(), matrices, strict=True):
        total += weight * matrix
    return total


def normalise_rows(rows: np.ndarray) -> np.ndarray:
    """Scale each row, in place, to a sum of 1."""
    rows /= np.einsum("ij->i", rows)[:, None]
    return rows


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return the softmax of each row, with one temporary array."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    return normalise_rows(np.exp(shifted, out=shifted))
