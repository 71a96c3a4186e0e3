"""Utilities for matrices that hold a sample in each row."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_NUMBERS_PER_BATCH = 2**21


def batches(n_queries: int, numbers_per_query: int) -> Iterator[slice]:
    """Split the queries into slices, so that the memory for one slice is bounded."""
    size = max(_NUMBERS_PER_BATCH // numbers_per_query, 16)
    return (slice(start, start + size) for start in range(0, n_queries, size))


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Scale each row to unit Euclidean norm. A zero row stays zero."""
    largest = np.abs(rows).max(axis=1, keepdims=True)
    rows = rows / np.where(largest > 0, largest, 1.0)  # so that the squares cannot overflow
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.ascontiguousarray(rows / np.where(norms > 0, norms, 1.0))


def random_projection(rows: Any) -> np.ndarray:
    """Project dense or sparse rows on a fixed random direction. Equal rows get equal values."""
    direction = np.random.default_rng(0).normal(size=rows.shape[1])
    if isinstance(rows, np.ndarray):  # BLAS would round equal rows differently
        return np.einsum("ij,j->i", np.ascontiguousarray(rows), direction)
    return rows @ direction
