"""The elastic net over many samples, by L-BFGS on the dual. The queries share every pass.

The dual φ(u) and its σ are those of `elastic_net`. A step takes two matrix products: Aᵀstep for an
exact line search, and Aw for the gradient. The Hessian σI + A_S A_Sᵀ/(2·l2) is approximated by that
of all samples, scaled to the share that has a weight, which is diagonal on the axes of AAᵀ. L-BFGS
(Nocedal and Wright, Numerical Optimization, chapter 7) corrects it.

A sample with no penalty at all is free. The dual is then orthogonal to it.
"""

from dataclasses import dataclass, fields

import numpy as np

from sgr_cli.solvers.compiling import kernel
from sgr_cli.solvers.linalg import add_combination
from sgr_cli.solvers.ranges import row_basis
from sgr_cli.solvers.solution import TARGET_GAP, Solution, weighted_gap

_MEMORY = 6
_MOST_STEPS = 300
_LEAST_SIGMA = 1e-13
_LEAST_SINGLE = 1e-3  # single precision cannot certify a smaller objective, as a share of ‖y‖²
_FIRST_SHARE = 0.2  # of the samples, that the first step expects to have a weight
_DENSE_SHARE = 0.12  # with more weights than this, a matrix product beats skipping the zeros


@dataclass
class _Batch:
    """The queries that are not solved yet, with a row for each."""

    numbers: np.ndarray  # their rows among all queries
    free: np.ndarray  # orthonormal rows that span the free samples, padded with zeros
    sigma: np.ndarray
    u: np.ndarray
    steps: np.ndarray  # the last few of u, with the latest first
    changes: np.ndarray  # of Aw, in those steps

    def __getitem__(self, rows: np.ndarray) -> "_Batch":
        return _Batch(*(getattr(self, field.name)[rows] for field in fields(self)))

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """Each query's vector, less its part in the span of that query's free samples."""
        return vectors - (vectors[:, None] @ self.free.mT @ self.free)[:, 0]


class QuasiNewton:
    """`passes` holds the atoms in rising precision, and the last, in double, gives the gaps."""

    def __init__(self, passes: list[np.ndarray], squared: bool) -> None:
        # An exact fit under the l2 loss needs a residual below the noise of single precision.
        self._passes, self._squared = passes if squared else passes[-1:], squared
        variances, self._axes = np.linalg.eigh(self._passes[0].T @ self._passes[0])
        self._variances = np.maximum(variances, 0.0)

    def solve(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        """One code for each row. A row of `l2` has one value, but for 0 at the free samples."""
        atoms, (count, m) = self._passes[-1], queries.shape
        spans = {q: row_basis(atoms[l2[q] == 0]) for q in np.flatnonzero(l2.min(axis=1) == 0)}
        free = np.zeros((count, max((len(basis) for basis, _ in spans.values()), default=0), m))
        for q, (basis, _) in spans.items():
            free[q, : len(basis)] = basis
        history = np.zeros((2, count, _MEMORY, m))
        whole = _Batch(np.arange(count), free, np.full(count, 0.5), np.zeros((count, m)), *history)
        solution = Solution.of(np.zeros(l1.shape), np.full(count, np.inf))
        for rows in self._passes:
            self._descend(rows, queries, l1, l2, whole, solution)
        for q, (basis, coordinates) in spans.items():
            code = solution.codes[q]
            code[l2[q] == 0] = (queries[q] - code @ atoms) @ basis.T @ coordinates
        return solution

    def _descend(
        self,
        atoms: np.ndarray,
        queries: np.ndarray,
        l1: np.ndarray,
        l2: np.ndarray,
        whole: _Batch,
        solution: Solution,
    ) -> None:
        """Move `whole.u` as far as the precision of these atoms allows."""
        is_exact = atoms.dtype == float
        bounds, squares = l1.astype(atoms.dtype, copy=False), l2.max(axis=1)
        codes = solution.codes if is_exact else np.zeros(l1.shape, atoms.dtype)
        correlations = whole.u @ atoms.T if whole.u.any() else np.zeros_like(codes)
        batch, step, rates = whole[whole.numbers], np.zeros_like(whole.u), correlations
        fitted, shares = np.zeros_like(step), np.zeros(len(step))
        for done in range(_MOST_STEPS):
            numbers, y, sigma = batch.numbers, queries[batch.numbers], batch.sigma[:, None]
            parabolas = np.column_stack(
                [np.vecdot(step, sigma * batch.u - y), np.vecdot(step, sigma * step)]
            )
            lengths, before, fitted = np.zeros(len(y)), fitted, np.zeros_like(y)
            # The first step is 0, and only fills in the codes that belong to u.
            arrays = correlations, bounds, squares, codes, shares, lengths, fitted
            _advance(atoms, numbers, rates, parabolas, *arrays)
            if (is_dense := shares[numbers] > _DENSE_SHARE).any():
                fitted[is_dense] = codes[numbers[is_dense]] @ atoms
            fitted, step = batch.project(fitted), lengths[:, None] * step
            residuals = batch.project(y) - fitted
            whole.u[numbers] = batch.u = batch.u + step
            if done:
                batch.steps = np.hstack([step[:, None], batch.steps[:, :-1]])
                batch.changes = np.hstack([(fitted - before)[:, None], batch.changes[:, :-1]])
            if is_exact:
                for i, q in enumerate(numbers):
                    problem = y[i], residuals[i], codes[q], l1[q], l2[q]
                    dual = batch.u[i], correlations[q], 1.0
                    solution.gaps[q] = weighted_gap(*problem, *dual, self._squared)
                going = solution.gaps[numbers] > TARGET_GAP
            else:  # the gap is the gradient's squared norm, and the objective at least uᵀy/2
                gaps = np.square(residuals - sigma * batch.u).sum(axis=1)
                objectives = np.maximum(np.vecdot(batch.u, y) / 2, _LEAST_SINGLE * np.vecdot(y, y))
                going = gaps > 0.9 * TARGET_GAP * objectives
            if not going.any():
                return
            if not going.all():
                batch, fitted, numbers = batch[going], fitted[going], numbers[going]
            guessed = np.where(batch.u.any(axis=1), shares[numbers], _FIRST_SHARE)
            step = self._direction(batch, residuals[going], guessed / (2 * squares[numbers]))
            rates = step.astype(atoms.dtype) @ atoms.T

    def _direction(self, batch: _Batch, residuals: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """The L-BFGS step, by its two-loop recursion. For the l2 loss, σ moves first."""
        curvatures = scales[:, None] * self._variances
        if not self._squared and batch.u.any():
            batch.sigma = self._next_sigma(batch, residuals, curvatures)
        sigma = batch.sigma[:, None]
        changes = batch.changes + sigma[..., None] * batch.steps
        products = np.vecdot(batch.steps, changes)
        weights = np.divide(1, products, out=np.zeros_like(products), where=products > 0)
        step, parts = residuals - sigma * batch.u, np.zeros_like(weights)
        used = np.flatnonzero(weights.any(axis=0))
        for k in used:
            parts[:, k] = weights[:, k] * np.vecdot(batch.steps[:, k], step)
            step -= parts[:, k, None] * changes[:, k]
        on_axes = step.astype(self._axes.dtype) @ self._axes
        on_axes /= sigma + curvatures
        step = batch.project((on_axes @ self._axes.T).astype(float))
        for k in used[::-1]:
            part = parts[:, k] - weights[:, k] * np.vecdot(changes[:, k], step)
            step += part[:, None] * batch.steps[:, k]
        return step

    def _next_sigma(
        self, batch: _Batch, residuals: np.ndarray, curvatures: np.ndarray
    ) -> np.ndarray:
        """A Moré–Sorensen step towards ‖u‖ = 1, for the u that the approximate Hessian predicts."""
        inverses = 1 / (batch.sigma[:, None] + curvatures)
        descent = residuals - batch.sigma[:, None] * batch.u
        squares = np.square(batch.u @ self._axes + inverses * (descent @ self._axes))
        length = np.sqrt(squares.sum(axis=1))
        moved = batch.sigma + (length - 1) * length**2 / np.vecdot(squares, inverses)
        return np.clip(moved, batch.sigma / 10 + _LEAST_SIGMA, batch.sigma * 10)


@kernel
def _advance(
    atoms: np.ndarray,
    numbers: np.ndarray,
    rates: np.ndarray,
    parabolas: np.ndarray,
    correlations: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    codes: np.ndarray,
    shares: np.ndarray,
    lengths: np.ndarray,
    fitted: np.ndarray,
) -> None:
    """Find the length of each step, by Newton's method within a bracket, and take the step.

    A parabola holds the slope and the curvature of σ‖u‖²/2 − uᵀy along the step. Aw is filled in
    only for sparse codes.
    """
    real = correlations.dtype.type
    for i, q in enumerate(numbers):
        c, d, bounds, code, scale = correlations[q], rates[i], l1[q], codes[q], real(0.5 / l2[q])
        t, low, high = real(parabolas[i, 1] > 0), 0.0, np.inf
        for _ in range(30 if t else 0):
            first = second = real(0)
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
        count = 0
        for j in range(len(c)):
            c[j] += t * d[j]
            code[j] = scale * (c[j] - max(min(c[j], bounds[j]), -bounds[j]))
            count += code[j] != 0
        lengths[i], shares[q] = t, count / len(c)
        if shares[q] <= _DENSE_SHARE:
            add_combination(1.0, code, atoms, fitted[i])
