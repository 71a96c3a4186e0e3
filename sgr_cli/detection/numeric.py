"""Work on blocks of rows, on all cores. The blocks are fixed, so the result is too."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from sgr_cli.common.rows import batches

Part = TypeVar("Part")
Result = TypeVar("Result")
_thread_pools = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread, since its threads change the order of sums and so the results."""
    return _thread_pools().limit(limits=1)


def each(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    if len(parts) < 2:
        return [work(part) for part in parts]
    with ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(work, parts))


def each_block(work: Callable[[slice], Result], n_rows: int, numbers_per_row: int) -> list[Result]:
    return each(work, list(batches(n_rows, numbers_per_row)) or [slice(0, 0)])


def stacked(work: Callable[[slice], np.ndarray], n_rows: int, numbers_per_row: int) -> np.ndarray:
    return np.concatenate(each_block(work, n_rows, numbers_per_row))


def product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """rows @ matrix."""
    result = np.empty((len(rows), matrix.shape[1]), np.result_type(rows, matrix))
    each_block(lambda b: np.matmul(rows[b], matrix, out=result[b]), len(rows), max(matrix.shape))
    return result


def inner_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left.T @ right, in double precision."""
    width = max(min(left.shape[1], right.shape[1]) // 4, 128)  # few blocks where each part is large
    parts = each_block(lambda b: left[b].T @ right[b], len(left), 128 * 128 // width)
    return sum(parts[1:], parts[0].astype(float))
