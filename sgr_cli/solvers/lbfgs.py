"""The elastic net over many samples, by L-BFGS on the dual, for a batch of queries.

The dual φ(u) and its σ are those of `semismooth_newton`. An iteration takes two matrix products:
Aᵀstep for an exact line search, and Aw for the gradient. The Hessian σI + A_S A_Sᵀ/(2·l2) is
approximated by that of all samples, scaled by the code's density, which is diagonal in the
eigenbasis of AAᵀ. L-BFGS (Nocedal and Wright, Numerical Optimization, chapter 7) corrects it.

If some samples are unpenalised, u is kept orthogonal to them.
"""

from dataclasses import dataclass, fields

import numpy as np

from sgr_cli.solvers.compiling import kernel
from sgr_cli.solvers.linalg import add_combination
from sgr_cli.solvers.semismooth_newton import MIN_SIGMA
from sgr_cli.solvers.solution import BATCHED_TARGET_GAP, Solution, weighted_gap
from sgr_cli.solvers.span import row_basis

_HISTORY_SIZE = 6
_MAX_ITER = 300
_MAX_LINE_SEARCH_ITER = 30
_MIN_FLOAT32_OBJECTIVE = 1e-3  # relative to ‖y‖². Single precision cannot resolve a smaller one
_INITIAL_DENSITY = 0.2  # the share of non-zero weights that the first step expects
_MAX_SPARSE_DENSITY = 0.12  # above this, a matrix product beats skipping the zeros


@dataclass
class _DualBatch:
    """The state of L-BFGS, with a row for each query."""

    indices: np.ndarray  # among all queries
    unpenalised: np.ndarray  # an orthonormal basis of those samples, padded with rows of zeros
    sigma: np.ndarray
    u: np.ndarray
    u_changes: np.ndarray  # in the last few steps, with the latest first
    fit_changes: np.ndarray  # of Aw, in those steps

    def __getitem__(self, rows: np.ndarray) -> "_DualBatch":
        return _DualBatch(*(getattr(self, field.name)[rows] for field in fields(self)))

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """Return each query's vector, minus its part in the span of its unpenalised samples."""
        return vectors - (vectors[:, None] @ self.unpenalised.mT @ self.unpenalised)[:, 0]


class DualLBFGS:
    """A solver that iterates on each copy of the atoms in turn. The last is in double precision."""

    def __init__(self, atoms_by_precision: list[np.ndarray], squared: bool) -> None:
        # An exact fit under the l2 loss needs a residual below the noise of single precision.
        self._atoms_by_precision = atoms_by_precision if squared else atoms_by_precision[-1:]
        self._squared = squared
        atoms = self._atoms_by_precision[0]
        eigenvalues, self._eigenvectors = np.linalg.eigh(atoms.T @ atoms)
        self._eigenvalues = np.maximum(eigenvalues, 0.0)

    def solve(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        """Code each query under its own row of weights. Penalised samples must share one l2."""
        atoms, (n_queries, n_features) = self._atoms_by_precision[-1], queries.shape
        bases = {q: row_basis(atoms[l2[q] == 0]) for q in np.flatnonzero(l2.min(axis=1) == 0)}
        max_rank = max((len(basis) for basis, _ in bases.values()), default=0)
        state = _DualBatch(
            indices=np.arange(n_queries),
            unpenalised=np.zeros((n_queries, max_rank, n_features)),
            sigma=np.full(n_queries, 0.5),
            u=np.zeros((n_queries, n_features)),
            u_changes=np.zeros((n_queries, _HISTORY_SIZE, n_features)),
            fit_changes=np.zeros((n_queries, _HISTORY_SIZE, n_features)),
        )
        for q, (basis, _) in bases.items():
            state.unpenalised[q, : len(basis)] = basis
        solution = Solution.zeros(*l1.shape, gap=np.inf)
        for atoms_copy in self._atoms_by_precision:
            self._minimise(atoms_copy, queries, l1, l2, state, solution)
        for q, (basis, basis_weights) in bases.items():  # least squares for unpenalised samples
            code = solution.codes[q]
            code[l2[q] == 0] = (queries[q] - code @ atoms) @ basis.T @ basis_weights
        return solution

    def _minimise(
        self,
        atoms: np.ndarray,
        queries: np.ndarray,
        l1: np.ndarray,
        l2: np.ndarray,
        state: _DualBatch,
        solution: Solution,
    ) -> None:
        """Improve `state.u` as far as these atoms allow. Double precision fills in `solution`."""
        is_float64 = atoms.dtype == float
        bounds, shared_l2 = l1.astype(atoms.dtype, copy=False), l2.max(axis=1)
        codes = solution.codes if is_float64 else np.zeros(l1.shape, atoms.dtype)
        correlations = state.u @ atoms.T if state.u.any() else np.zeros_like(codes)
        batch = state[state.indices]  # a copy, which loses the queries as they finish
        # The first step is 0, and only fills in the codes that belong to u.
        step, rates = np.zeros_like(state.u), correlations
        fitted, densities = np.zeros_like(step), np.zeros(len(step))
        for iteration in range(_MAX_ITER):
            indices, y, sigma = batch.indices, queries[batch.indices], batch.sigma[:, None]
            parabolas = np.column_stack(
                [np.vecdot(step, sigma * batch.u - y), np.vecdot(step, sigma * step)]
            )
            step_sizes, last_fitted, fitted = np.zeros(len(y)), fitted, np.zeros_like(y)
            outputs = codes, densities, step_sizes, fitted
            _take_steps(atoms, indices, rates, parabolas, correlations, bounds, shared_l2, *outputs)
            if (is_dense := densities[indices] > _MAX_SPARSE_DENSITY).any():
                fitted[is_dense] = codes[indices[is_dense]] @ atoms
            fitted, step = batch.project(fitted), step_sizes[:, None] * step
            residuals = batch.project(y) - fitted
            state.u[indices] = batch.u = batch.u + step
            if iteration:
                batch.u_changes = _push(step, batch.u_changes)
                batch.fit_changes = _push(fitted - last_fitted, batch.fit_changes)

            if is_float64:
                for i, q in enumerate(indices):
                    primal = y[i], residuals[i], codes[q], l1[q], l2[q]
                    dual = batch.u[i], correlations[q], 1.0
                    solution.gaps[q] = weighted_gap(*primal, *dual, self._squared)
                unfinished = solution.gaps[indices] > BATCHED_TARGET_GAP
            else:  # the gap is the gradient's squared norm, and the objective at least uᵀy/2
                gaps = np.square(residuals - sigma * batch.u).sum(axis=1)
                floors = _MIN_FLOAT32_OBJECTIVE * np.vecdot(y, y)
                objectives = np.maximum(np.vecdot(batch.u, y) / 2, floors)
                unfinished = gaps > 0.9 * BATCHED_TARGET_GAP * objectives
            if not unfinished.any():
                return
            if not unfinished.all():
                batch, fitted, indices = batch[unfinished], fitted[unfinished], indices[unfinished]

            expected = np.where(batch.u.any(axis=1), densities[indices], _INITIAL_DENSITY)
            curvatures = (expected / (2 * shared_l2[indices]))[:, None] * self._eigenvalues
            step = self._direction(batch, residuals[unfinished], curvatures)
            rates = step.astype(atoms.dtype) @ atoms.T

    def _direction(
        self, batch: _DualBatch, residuals: np.ndarray, curvatures: np.ndarray
    ) -> np.ndarray:
        """Return the L-BFGS step, by the two-loop recursion. For the l2 loss, move σ first.

        σ + `curvatures` are the eigenvalues of the approximate Hessian.
        """
        if not self._squared and batch.u.any():
            batch.sigma = self._next_sigma(batch, residuals, curvatures)
        sigma = batch.sigma[:, None]
        gradient_changes = batch.fit_changes + sigma[..., None] * batch.u_changes
        products = np.vecdot(batch.u_changes, gradient_changes)
        rho = np.divide(1, products, out=np.zeros_like(products), where=products > 0)
        step, alpha = residuals - sigma * batch.u, np.zeros_like(rho)
        history = np.flatnonzero(rho.any(axis=0))
        for k in history:
            alpha[:, k] = rho[:, k] * np.vecdot(batch.u_changes[:, k], step)
            step -= alpha[:, k, None] * gradient_changes[:, k]
        in_eigenbasis = step.astype(self._eigenvectors.dtype) @ self._eigenvectors
        in_eigenbasis /= sigma + curvatures
        step = batch.project((in_eigenbasis @ self._eigenvectors.T).astype(float))
        for k in history[::-1]:
            beta = rho[:, k] * np.vecdot(gradient_changes[:, k], step)
            step += (alpha[:, k] - beta)[:, None] * batch.u_changes[:, k]
        return step

    def _next_sigma(
        self, batch: _DualBatch, residuals: np.ndarray, curvatures: np.ndarray
    ) -> np.ndarray:
        """Return σ after a Moré–Sorensen step towards ‖u‖ = 1, for the u of a Newton step."""
        inverses = 1 / (batch.sigma[:, None] + curvatures)
        descent = (residuals - batch.sigma[:, None] * batch.u) @ self._eigenvectors
        squares = np.square(batch.u @ self._eigenvectors + inverses * descent)
        norm = np.sqrt(squares.sum(axis=1))
        proposal = batch.sigma + (norm - 1) * norm**2 / np.vecdot(squares, inverses)
        return np.clip(proposal, batch.sigma / 10 + MIN_SIGMA, batch.sigma * 10)


def _push(latest: np.ndarray, history: np.ndarray) -> np.ndarray:
    """Return each query's history with the latest vector in front, and without the oldest."""
    return np.hstack([latest[:, None], history[:, :-1]])


@kernel
def _take_steps(
    atoms: np.ndarray,
    indices: np.ndarray,
    rates: np.ndarray,
    parabolas: np.ndarray,
    correlations: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    codes: np.ndarray,
    densities: np.ndarray,
    step_sizes: np.ndarray,
    fitted: np.ndarray,
) -> None:
    """Find each step's size by Newton's method within a bracket, and update Aᵀu and the code.

    `rates` is Aᵀstep, and a parabola holds the slope and the curvature of σ‖u‖²/2 − uᵀy along the
    step. `fitted` gets Aw, but only for sparse codes.
    """
    real = correlations.dtype.type
    for i, q in enumerate(indices):
        c, d, bounds, code, scale = correlations[q], rates[i], l1[q], codes[q], real(0.5 / l2[q])
        t, low, high = real(parabolas[i, 1] > 0), 0.0, np.inf
        for _ in range(_MAX_LINE_SEARCH_ITER if t else 0):
            first = second = real(0)  # the derivatives of ‖soft(c + t·d, bounds)‖²/2
            for j in range(len(c)):
                moved = c[j] + t * d[j]
                excess = moved - max(min(moved, bounds[j]), -bounds[j])
                first += excess * d[j]
                second += d[j] * d[j] if excess else real(0)
            slope = parabolas[i, 0] + t * parabolas[i, 1] + scale * first
            low, high = (low, t) if slope > 0 else (t, high)
            last, t = t, real(t - slope / (parabolas[i, 1] + scale * second))
            if not low <= t <= high:
                t = real((low + high) / 2)
            if abs(t - last) <= 0.05 * last:
                break
        n_nonzero = 0
        for j in range(len(c)):
            c[j] += t * d[j]
            code[j] = scale * (c[j] - max(min(c[j], bounds[j]), -bounds[j]))
            n_nonzero += code[j] != 0
        step_sizes[i], densities[q] = t, n_nonzero / len(c)
        if densities[q] <= _MAX_SPARSE_DENSITY:
            add_combination(1.0, code, atoms, fitted[i])
