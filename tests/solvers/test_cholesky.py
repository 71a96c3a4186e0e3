"""The tiled Cholesky factorisation, against NumPy."""

import numpy as np
import pytest
from support.solvers import call_helper

from sgr_cli.solvers.cholesky import cholesky, cholesky_solve, inverse_quadratic_form, padded


@pytest.mark.parametrize("size", [*range(1, 19), 49, 256, 257])
def test_the_tiled_factor_solves_as_numpy_does_and_ignores_its_padding(size):
    rng, count = np.random.default_rng(size), size % 11 + 1
    rows, columns = rng.normal(size=(size + 3, size)), rng.normal(size=(size, count))
    matrix, x = rows.T @ rows, columns[:, 0].copy()
    factor, room, form = padded(size, size), padded(size, count), padded(count, count)
    factor[:] = room[:] = form[:] = np.nan
    factor[np.triu_indices(size)], room[:size, :count] = matrix[np.triu_indices(size)], columns
    assert call_helper(cholesky, factor, size)
    call_helper(cholesky_solve, factor, x)
    call_helper(inverse_quadratic_form, factor, size, room, count, form)
    solved = np.linalg.solve(matrix, columns)
    assert x == pytest.approx(solved[:, 0], rel=1e-7)
    assert form[:count, :count] == pytest.approx(columns.T @ solved, rel=1e-7)


@pytest.mark.parametrize("size", [9, 257])
@pytest.mark.parametrize("pivot", [-1.0, 0.0])
@pytest.mark.parametrize("row", [0, 3, 6, 8])
def test_a_matrix_that_is_not_positive_definite_is_refused(size, pivot, row):
    matrix = padded(size, size)
    np.fill_diagonal(matrix, 1.0)
    matrix[row, row] = pivot
    assert not call_helper(cholesky, matrix, size)
