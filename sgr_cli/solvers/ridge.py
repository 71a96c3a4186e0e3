"""Ridge regression, min ‖y − Aw‖² + l2·‖w‖², in closed form on the smaller Gram matrix."""

import numpy as np
from scipy.linalg import lapack

from sgr_cli.solvers.solution import OBJECTIVE_FLOOR, Solution


class ClosedForm:
    """Keeps a factor for each l2, which later batches of queries use again."""

    def __init__(self, atoms: np.ndarray) -> None:
        self._atoms, self._is_wide = atoms, atoms.shape[1] > len(atoms)
        self._gram = atoms @ atoms.T if self._is_wide else atoms.T @ atoms
        self._factors: dict[float, np.ndarray] = {}

    def solve(self, queries: np.ndarray, l2: float, out: Solution) -> None:
        """Fill in the codes and gaps. A gap is the error of the linear system, squared."""
        if l2 not in self._factors:
            shifted = self._gram + l2 * np.eye(len(self._gram))
            self._factors[l2] = lapack.dpotrf(shifted.T, overwrite_a=True)[0]
        right = queries @ self._atoms.T if self._is_wide else queries
        x = lapack.dpotrs(self._factors[l2], right.T)[0].T
        errors = np.square(right - x @ self._gram - l2 * x).sum(axis=1)
        if self._is_wide:
            out.codes[:], errors = x, errors / l2
            objectives = np.vecdot(queries, queries) - np.vecdot(right, x)
        else:
            np.matmul(x, self._atoms.T, out=out.codes)
            objectives = l2 * np.vecdot(x, queries)
        out.gaps[:] = errors / np.maximum(objectives, OBJECTIVE_FLOOR)
