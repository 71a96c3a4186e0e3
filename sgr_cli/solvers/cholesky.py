"""Cholesky factors of small matrices, computed in tiles.

The factor of a symmetric matrix M is the upper triangular U with UᵀU = M. Newton steps here need
one of about 50×50, where LAPACK spends most of its time outside the arithmetic.

Row i of U is row i of M, less U[k, i]·U[k, :] for each earlier row k, divided by a pivot. Nearly
all the work is in those subtractions, and taken one row at a time they would wait on memory. So
they are done for a tile of 4 rows by 8 columns at once:

          i    j
        ┌─────────────┐
    k   │ llll rrrrrrrr   for each earlier row k, the tile loses the outer product
        │ llll rrrrrrrr   of that row's 4 numbers l and its 8 numbers r
    i   │ BBBB TTTTTTTT
        │  BBB TTTTTTTT   the tile T stays in the processor's registers meanwhile,
        │   BB TTTTTTTT   so 12 numbers are read for every 32 multiplications
        │    B TTTTTTTT

The 4×4 block B on the diagonal is factored by formula, and each tile to its right is then solved
with it. This is the left-looking blocked algorithm of Golub and Van Loan (Matrix Computations).

Matrices come from `padded`, so a tile never crosses an edge and no index is checked. Whatever lies
below the diagonal or in the padding is scratch, and never reaches a result.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from sgr_cli.solvers.compiling import helper
from sgr_cli.solvers.linalg import PLAIN, TRANSPOSED, clear, lapack_cholesky, solve_triangular

_LANES = 8
_MAX_TILED_SIZE = 256  # past this, LAPACK's use of the cache wins


def padded(n_rows: int, n_columns: int) -> np.ndarray:
    """Return zeros with both sides rounded up to whole tiles, aligned with cache lines."""
    shape = -(-n_rows // _LANES) * _LANES, -(-n_columns // _LANES) * _LANES
    buffer = np.zeros(shape[0] * shape[1] + _LANES)
    start = -buffer.ctypes.data // buffer.itemsize % _LANES
    return buffer[start : start - _LANES].reshape(shape)


# A row of a tile is a value of its own type, since numba keeps no array in registers from one
# iteration to the next. LLVM maps its 8 lanes onto the vector registers that the processor has.
_VECTOR = ir.VectorType(ir.DoubleType(), _LANES)


class _LanesType(types.Type):
    """The numba type of a SIMD vector of 8 doubles."""

    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _LanesType()


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit a vector pointer to matrix[i, j], for an intrinsic whose first arguments those are."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, arguments[1:3])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _broadcast(builder: Any, number: Any) -> Any:
    """Emit a vector that has the number in every lane."""
    first = builder.insert_element(_VECTOR(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, _LANES)(None))


@intrinsic
def _load(_: Any, matrix: Any, i: Any, j: Any) -> Any:
    """Return matrix[i, j : j + 8]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return _lanes(matrix, types.intp, types.intp), generate


@intrinsic
def _store(_: Any, matrix: Any, i: Any, j: Any, lanes: Any) -> Any:
    """Set matrix[i, j : j + 8] = lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _pointer(context, builder, signature, arguments), align=8)

    return types.void(matrix, types.intp, types.intp, _lanes), generate


@intrinsic
def _times(_: Any, lanes: Any, scale: Any) -> Any:
    """Return lanes · scale."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fmul(arguments[0], _broadcast(builder, arguments[1]))

    return _lanes(_lanes, types.float64), generate


@intrinsic
def _minus(_: Any, total: Any, scale: Any, lanes: Any) -> Any:
    """Return total − scale · lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(_broadcast(builder, arguments[1]), arguments[2], flags=["contract"])
        return builder.fsub(arguments[0], product, flags=["contract"])

    return _lanes(_lanes, types.float64, _lanes), generate


@helper
def _updated_tile(
    target: np.ndarray, left: np.ndarray, right: np.ndarray, count: int, i: int, j: int
) -> Any:
    """Return the tile at (i, j) of target − left[:count]ᵀ right[:count]."""
    a, b = _load(target, i, j), _load(target, i + 1, j)
    c, d = _load(target, i + 2, j), _load(target, i + 3, j)
    for k in range(count):
        row = _load(right, k, j)
        a, b = _minus(a, left[k, i], row), _minus(b, left[k, i + 1], row)
        c, d = _minus(c, left[k, i + 2], row), _minus(d, left[k, i + 3], row)
    return a, b, c, d


@helper
def _store_tile(tile: Any, target: np.ndarray, i: int, j: int) -> None:
    _store(target, i, j, tile[0])
    _store(target, i + 1, j, tile[1])
    _store(target, i + 2, j, tile[2])
    _store(target, i + 3, j, tile[3])


@helper
def subtract_products(
    left: np.ndarray, right: np.ndarray, count: int, target: np.ndarray, size: int
) -> None:
    """Subtract left[:count]ᵀ right[:count] from the upper triangle of target[:size, :size]."""
    for i in range(0, size, 4):
        for j in range(i - i % _LANES, size, _LANES):
            _store_tile(_updated_tile(target, left, right, count, i, j), target, i, j)


@helper
def _store_solved(block: Any, tile: Any, target: np.ndarray, i: int, j: int) -> None:
    """Store B⁻ᵀ·tile, for a block B as `_factor_block` gives it."""
    r0, l10, r1, l20, l21, r2, l30, l31, l32, r3 = block
    a = _times(tile[0], r0)
    b = _times(_minus(tile[1], l10, a), r1)
    c = _times(_minus(_minus(tile[2], l20, a), l21, b), r2)
    d = _times(_minus(_minus(_minus(tile[3], l30, a), l31, b), l32, c), r3)
    _store_tile((a, b, c, d), target, i, j)


@helper
def _factor_block(m: np.ndarray) -> Any:
    """Return the leading 4×4 block's factor by columns, with 1/pivot. A bad one gives NaN or ∞."""
    r0 = 1.0 / math.sqrt(m[0, 0])
    l10, l20, l30 = m[0, 1] * r0, m[0, 2] * r0, m[0, 3] * r0
    r1 = 1.0 / math.sqrt(m[1, 1] - l10 * l10)
    l21, l31 = (m[1, 2] - l10 * l20) * r1, (m[1, 3] - l10 * l30) * r1
    r2 = 1.0 / math.sqrt(m[2, 2] - l20 * l20 - l21 * l21)
    l32 = (m[2, 3] - l20 * l30 - l21 * l31) * r2
    r3 = 1.0 / math.sqrt(m[3, 3] - l30 * l30 - l31 * l31 - l32 * l32)
    return r0, l10, r1, l20, l21, r2, l30, l31, l32, r3


@helper
def cholesky(matrix: np.ndarray, size: int) -> bool:
    """Replace the leading block by its factor. Return False if it is not positive definite."""
    if size > _MAX_TILED_SIZE:
        return lapack_cholesky(matrix, size)
    for i in range(0, size, 4):
        first = i - i % _LANES  # the tile that holds the block
        tile = _updated_tile(matrix, matrix, matrix, i, i, first)
        _store_tile(tile, matrix, i, first)
        block = _factor_block(matrix[i:, i:])
        _store_solved(block, tile, matrix, i, first)
        for j in range(first + _LANES, size, _LANES):
            _store_solved(block, _updated_tile(matrix, matrix, matrix, i, i, j), matrix, i, j)
    # A bad pivot's NaN or ∞ spreads to the last one.
    return size == 0 or 0.0 < matrix[size - 1, size - 1] < np.inf


@helper
def inverse_quadratic_form(
    factor: np.ndarray, size: int, columns: np.ndarray, count: int, out: np.ndarray
) -> None:
    """Set out = VᵀM⁻¹V, for the first `count` columns V of `columns`, which are overwritten."""
    for i in range(0, size, 4):
        u = factor[i:, i:]
        first_rows = 1 / u[0, 0], u[0, 1], 1 / u[1, 1], u[0, 2], u[1, 2], 1 / u[2, 2]
        block = (*first_rows, u[0, 3], u[1, 3], u[2, 3], 1 / u[3, 3])
        for j in range(0, count, _LANES):
            _store_solved(block, _updated_tile(columns, factor, columns, i, i, j), columns, i, j)
    clear(out[: count + 3])
    subtract_products(columns, columns, size, out, count)
    for a in range(count):
        for b in range(a, count):
            out[a, b] = out[b, a] = -out[a, b]


@helper
def factor_shifted(
    matrix: np.ndarray, size: int, scale: float, shift: float, out: np.ndarray
) -> bool:
    """Factor scale·matrix + shift·I into `out`. Return False if it is not positive definite."""
    for i in range(size):
        for j in range(i - i % _LANES, size, _LANES):
            _store(out, i, j, _times(_load(matrix, i, j), scale))
        out[i, i] += shift
    return cholesky(out, size)


@helper
def cholesky_solve(factor: np.ndarray, x: np.ndarray) -> None:
    """Replace x by M⁻¹x."""
    solve_triangular(factor, TRANSPOSED, x)
    solve_triangular(factor, PLAIN, x)
