"""Codes over a sample's nearest neighbours only, so that no n×n array is dense."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from sgr_cli.rows import batches
from sgr_cli.solvers.elastic_net import solve_elastic_net

_LAMBDA = 0.01
_LOCAL_RIDGE = 0.1
_N_SETTING_SCALE = 10
_SAME_DIRECTION = 1 - 1e-12
_MOST_COPIES = 5


def elastic_net_code(atoms: np.ndarray, query: np.ndarray) -> tuple[np.ndarray, float]:
    """The w that minimises ‖y − Aw‖² + λ‖w‖₁ + (1 − λ)‖w‖², and its relative duality gap."""
    rows = np.vstack([atoms, query])
    if rows.shape[1] > len(rows):  # the same inner products, in fewer dimensions
        rows = np.linalg.cholesky(rows @ rows.T + 1e-10 * np.eye(len(rows)))
    l1, l2 = np.full((1, len(atoms)), _LAMBDA), np.array([1 - _LAMBDA])
    codes, gaps = solve_elastic_net(rows[:-1], rows[-1:], l1, l2, True)
    return codes[0, 0], gaps[0, 0]


def convex_code(atoms: np.ndarray, query: np.ndarray) -> tuple[np.ndarray, float]:
    """The w ≥ 0 with Σw = 1 that minimises ‖y − Aw‖² + 0.1·s‖w‖², and its relative duality gap.

    s is the mean squared distance to the ten nearest atoms. The objective is s·wᵀHw, and the
    v ≥ 0 that minimises vᵀHv + (Σv − 1)² is a multiple of w.
    """
    offsets = atoms - query
    gram = offsets @ offsets.T
    distances = np.sort(np.diag(gram))
    scale = max(distances[:_N_SETTING_SCALE].mean(), 1e-5 * distances[-1], 1e-20)
    hessian = gram / scale + _LOCAL_RIDGE * np.eye(len(atoms))
    factor = np.linalg.cholesky(hessian + 1)
    target = solve_triangular(factor, np.ones(len(atoms)), lower=True, check_finite=False)
    code = nnls(factor.T, target, maxiter=100 * len(atoms))[0]
    code /= code.sum()
    slopes = hessian @ code
    return code, 2 * (1 - slopes.min() / (code @ slopes))


@dataclass(frozen=True)
class NeighbourCoder:
    solve: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, float]]
    n_neighbours: int
    signed: bool  # a weight may be negative, so an opposite sample is as useful as a similar one

    def __call__(
        self, atoms: np.ndarray, queries: np.ndarray, leave_out: bool
    ) -> tuple[sparse.csr_array, float]:
        """Codes (n_queries, n_atoms) and their worst gap. Rows have unit norm, or are zero.

        With `leave_out`, query i is atom i, and is coded by the others.
        """
        columns = np.zeros((len(queries), self.n_neighbours), np.int32)
        weights, gaps = np.zeros(columns.shape), np.zeros(len(queries))
        for index, near in enumerate(self._neighbours(atoms, queries, leave_out)):
            if len(near) and queries[index].any():
                columns[index, : len(near)] = near
                weights[index, : len(near)], gaps[index] = self.solve(atoms[near], queries[index])
        starts = self.n_neighbours * np.arange(len(queries) + 1)
        shape = (len(queries), len(atoms))
        codes = sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape)
        codes.eliminate_zeros()
        return codes, float(gaps.max(initial=0.0))

    def _neighbours(
        self, atoms: np.ndarray, queries: np.ndarray, leave_out: bool
    ) -> Iterator[np.ndarray]:
        # Ties must follow neither rounding errors nor the rows' order, which is often by class.
        tie_breaks = 1e-9 * np.random.default_rng(0).random(len(atoms))
        for rows in batches(len(queries), len(atoms)):
            for index, cosines in enumerate(queries[rows] @ atoms.T, rows.start):
                likeness = (np.abs(cosines) if self.signed else cosines) + tie_breaks
                if leave_out:
                    likeness[index] = likeness[_copies(cosines)] = -np.inf
                count = min(self.n_neighbours, len(atoms))
                near = np.argpartition(-likeness, count - 1)[:count]
                yield np.sort(near[np.isfinite(likeness[near])])


def _copies(cosines: np.ndarray) -> np.ndarray:
    """A sample's copies, which must not vouch for it.

    A row that recurs often is taken for a common value of discrete features, and has no copies.
    """
    same = np.flatnonzero(cosines >= _SAME_DIRECTION)
    return same if len(same) <= _MOST_COPIES else same[:0]


LINEAR = NeighbourCoder(elastic_net_code, n_neighbours=200, signed=True)
LOCAL = NeighbourCoder(convex_code, n_neighbours=40, signed=False)
