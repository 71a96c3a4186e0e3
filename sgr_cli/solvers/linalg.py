"""BLAS, LAPACK and memory routines for kernels, in place and without allocation.

Even a dot product calls BLAS, since numba would compile a loop again in every kernel that used it.
Arrays are C-ordered and contiguous, so Fortran sees each transposed: rows of `atoms` are its
columns, and its lower triangle is the part `matrix[i, i:]`. Symmetric matrices fill only that part.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import get_cython_function_address, intrinsic

from sgr_cli.solvers.compiling import helper


def _routine(library: str, name: str, n_arguments: int, result: Any = types.void) -> Any:
    """Return one of SciPy's Fortran routines as a function that compiled code can call."""
    # Linking by name, not by address, is what lets numba cache the callers.
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    binding.add_symbol(f"sgr_{name}", address)
    return types.ExternalFunction(f"sgr_{name}", result(*[types.voidptr] * n_arguments))


_ddot = _routine("blas", "ddot", 5, types.float64)
_daxpy = _routine("blas", "daxpy", 6)
_dgemv = _routine("blas", "dgemv", 11)
_dtrsv = _routine("blas", "dtrsv", 8)
_sgemm = _routine("blas", "sgemm", 13)
_dsyrk = _routine("blas", "dsyrk", 10)
_dpotrf = _routine("lapack", "dpotrf", 5)
_memset = types.ExternalFunction("memset", types.voidptr(types.voidptr, types.int32, types.intp))
_memmove = types.ExternalFunction("memmove", types.voidptr(*[types.voidptr] * 2, types.intp))
_L, _N, _T = (np.uint8(ord(letter)) for letter in "LNT")
PLAIN, TRANSPOSED = _T, _N  # swapped, since Fortran sees each matrix transposed


@intrinsic
def _ref(_: Any, scalar: Any) -> Any:
    """Return a pointer to a scalar on the stack, as Fortran takes it. Sizes become 32-bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        if scalar == types.int64:
            value = builder.trunc(value, ir.IntType(32))
        with builder.goto_entry_block():
            slot = builder.alloca(value.type)
        builder.store(value, slot)
        return builder.bitcast(slot, ir.IntType(8).as_pointer())

    return types.voidptr(scalar), generate


def vectors(length: int, *names: str) -> dict[str, Any]:
    """Return a vector of zeros under each name, as arguments for a kernel's workspace."""
    return {name: np.zeros(length) for name in names}


@helper
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """Set target[: len(source)] = source."""
    _memmove(target.ctypes, source.ctypes, source.nbytes)


@helper
def clear(array: np.ndarray) -> None:
    """Set array[:] = 0."""
    _memset(array.ctypes, 0, array.nbytes)


# fmt: off
@helper
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Return a @ b[: len(a)]."""
    return _ddot(_ref(len(a)), a.ctypes, _ref(1), b.ctypes, _ref(1))


@helper
def add_scaled(scale: float, source: np.ndarray, target: np.ndarray) -> None:
    """Add scale · source to target[: len(source)]."""
    _daxpy(_ref(len(source)), _ref(scale), source.ctypes, _ref(1), target.ctypes, _ref(1))


@helper
def matvec(rows: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """Set out = rows @ vector."""
    count, width = rows.shape
    _dgemv(_ref(_T), _ref(width), _ref(count), _ref(1.0), rows.ctypes, _ref(width),
           vector.ctypes, _ref(1), _ref(0.0), out.ctypes, _ref(1))


@helper
def solve_triangular(matrix: np.ndarray, transpose: np.uint8, x: np.ndarray) -> None:
    """Replace x by U⁻¹x or U⁻ᵀx, for the upper triangle U of the leading block."""
    _dtrsv(_ref(_L), _ref(transpose), _ref(_N), _ref(len(x)), matrix.ctypes, _ref(len(matrix)),
           x.ctypes, _ref(1))


@helper
def matmul_float32(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """Set out = left @ right, in single precision."""
    inner, width = right.shape
    _sgemm(_ref(_N), _ref(_N), _ref(width), _ref(len(left)), _ref(inner), _ref(np.float32(1.0)),
           right.ctypes, _ref(width), left.ctypes, _ref(inner), _ref(np.float32(0.0)), out.ctypes,
           _ref(width))


@helper
def add_outer_products(rows: np.ndarray, scale: float, matrix: np.ndarray) -> None:
    """Add scale · rowsᵀ rows to the symmetric matrix."""
    count, width = rows.shape
    _dsyrk(_ref(_L), _ref(_N), _ref(width), _ref(count), _ref(scale), rows.ctypes, _ref(width),
           _ref(1.0), matrix.ctypes, _ref(len(matrix)))
# fmt: on


@intrinsic
def _int_at(_: Any, pointer: Any) -> Any:
    """Return the 32-bit integer at a pointer from `_ref`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.bitcast(arguments[0], ir.IntType(32).as_pointer()))

    return types.int32(pointer), generate


@helper
def lapack_cholesky(matrix: np.ndarray, size: int) -> bool:
    """Replace the leading block by its factor. Return False if it is not positive definite."""
    info = _ref(0)
    _dpotrf(_ref(_L), _ref(size), matrix.ctypes, _ref(len(matrix)), info)
    return _int_at(info) == 0


@helper
def add_combination(scale: float, weights: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Add scale · weights @ rows to `out`. Unlike BLAS, skip the rows whose weight is zero.

    Rows p, q and r wait, with their weights a, b and c, so that one pass over `out` adds four.
    """
    n_waiting = p = q = r = 0
    a = b = c = 0.0
    for s in range(len(weights)):
        d, is_last = scale * weights[s], s == len(weights) - 1
        if is_last or (d != 0.0 and n_waiting == 3):
            for j in range(len(out)):
                out[j] += a * rows[p, j] + b * rows[q, j] + c * rows[r, j] + d * rows[s, j]
            n_waiting, a, b, c = 0, 0.0, 0.0, 0.0
        elif d != 0.0:
            n_waiting, p, q, r, a, b, c = n_waiting + 1, s, p, q, d, a, b
