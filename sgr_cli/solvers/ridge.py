"""Ridge regression, min ‖y − Aw‖² + l2·‖w‖², in closed form on the smaller Gram matrix."""

import numpy as np
from scipy.linalg import lapack

from sgr_cli.solvers.solution import OBJECTIVE_FLOOR, Solution


class RidgeRegression:
    """A solver that keeps a Cholesky factor for each l2, for later batches of queries."""

    def __init__(self, atoms: np.ndarray) -> None:
        self._atoms, self._is_wide = atoms, atoms.shape[1] > len(atoms)
        self._gram = atoms @ atoms.T if self._is_wide else atoms.T @ atoms
        self._factors: dict[float, np.ndarray] = {}

    def solve(self, queries: np.ndarray, l2_values: np.ndarray) -> Solution:
        """Code the queries at each l2. A gap comes from the linear system's squared error."""
        solution = Solution.zeros(len(l2_values), len(queries), len(self._atoms))
        rhs = queries @ self._atoms.T if self._is_wide else queries
        for k, l2 in enumerate(l2_values):
            if l2 not in self._factors:
                shifted = self._gram + l2 * np.eye(len(self._gram))
                self._factors[l2] = lapack.dpotrf(shifted.T, overwrite_a=True)[0]
            x = lapack.dpotrs(self._factors[l2], rhs.T)[0].T
            errors = np.square(rhs - x @ self._gram - l2 * x).sum(axis=1)
            if self._is_wide:  # x = (AᵀA + l2·I)⁻¹Aᵀy is the code
                solution.codes[k], errors = x, errors / l2
                objectives = np.vecdot(queries, queries) - np.vecdot(rhs, x)
            else:  # x = (AAᵀ + l2·I)⁻¹y, and Aᵀx is the code
                np.matmul(x, self._atoms.T, out=solution.codes[k])
                objectives = l2 * np.vecdot(x, queries)
            solution.gaps[k] = errors / np.maximum(objectives, OBJECTIVE_FLOOR)
        return solution
