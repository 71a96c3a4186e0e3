"""Sparse codes under Σ l1_j|w_j| + l2_j w_j², by an active-set method for a batch of queries.

By the KKT conditions, a code is optimal when each correlation a_jᵀr − l2_j w_j equals
sign(w_j)·σ·l1_j on the active set S, and is no larger off it. The squared loss has σ = ½. The l2
loss has σ = ‖r‖, and needs l2 = 0 here.

In each iteration, one matrix product gives the correlations of all samples for all queries. Each
query then solves exactly on S and the few candidates B with the largest KKT violations, by the
method of Goldfarb and Idnani ("A numerically stable dual method for solving strictly convex
quadratic programs", 1983).

That takes place in a tableau: the Gram matrix G of S and B, swept on S (Goodnight, "A tutorial on
the SWEEP operator", 1979). Its blocks are −G_SS⁻¹, G_BS G_SS⁻¹ and the Schur complement. A sample
enters or leaves by one more sweep, which is an update of rank one. An iteration only collects
these updates, and at its end applies them all as one product.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from sgr_cli.solvers.compiling import helper, kernel
from sgr_cli.solvers.linalg import add_combination, add_scaled, clear, copy, dot
from sgr_cli.solvers.solution import BATCHED_TARGET_GAP, Solution, weighted_gap

_N_CANDIDATES = 48
_MIN_PIVOT = 1e-10  # relative to ‖y‖². Below it, a sample depends on the active ones
_MIN_VIOLATION = 1e-14  # relative to ‖y‖². A smaller one is rounding error
_MAX_ITER_NO_CHANGE = 20
_MAX_DRIFT = 1e-7  # of updated correlations from recomputed ones, relative to ‖r‖
_N_DRIFT_CHECKS = 8  # the correlations that are recomputed
# An exact fit under the l2 loss has σ = 0, where the correlations are only rounding error. But any
# σ that gives the same active set will do, so σ goes below this only while the gap stays too large.
_SMALL_SIGMA = 1e-4


def solve_active_set(
    atoms_by_precision: list[np.ndarray],
    queries: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    warm_starts: np.ndarray,
    squared: bool,
) -> Solution:
    """Code each query under its own row of `l1` and `l2`. Its warm start may be any code.

    Each copy of the atoms gives the correlations in turn. The last is in double precision.
    """
    atoms = atoms_by_precision[-1]
    state_class = _ActiveSet if squared else _L2LossActiveSet
    problems = zip(queries, l1, l2, warm_starts, strict=True)
    states = [state_class(atoms, *problem) for problem in problems]
    for atoms_copy in atoms_by_precision:
        unfinished = states
        for _ in range(100 + min(atoms.shape)):
            residuals = np.array([state.residual for state in unfinished], atoms_copy.dtype)
            pairs = zip(unfinished, residuals @ atoms_copy.T, strict=True)
            unfinished = [state for state, correlations in pairs if state.iterate(correlations)]
            if not unfinished:
                break
    solution = Solution.zeros(*warm_starts.shape)
    for q, state in enumerate(states):
        solution.codes[q], solution.gaps[q] = state.best_code, state.best_gap
    return solution


class _ActiveSet:
    """One query's active samples under the squared loss, with their weights and −G_SS⁻¹."""

    squared = True

    def __init__(
        self,
        atoms: np.ndarray,
        query: np.ndarray,
        l1: np.ndarray,
        l2: np.ndarray,
        warm_start: np.ndarray,
    ) -> None:
        self.atoms, self.query, self.l1, self.l2 = atoms, query, l1, l2
        self.active = warm_start.nonzero()[0]
        self.weights = warm_start[self.active]
        self.signs = np.sign(self.weights)
        self._recompute_inverse()
        self.best_code, self.best_gap = warm_start, np.inf
        self.n_iter_no_change = 0  # in which no sample entered or left
        self.sigma = 0.5 if self.squared else np.linalg.norm(self.residual) + 2 * _SMALL_SIGMA
        self.is_stale = True  # the weights were solved for other bounds than σ·l1

    def iterate(self, correlations: np.ndarray) -> bool:
        """Improve the code, given Aᵀr. Return False once this precision can bring no more."""
        is_float64 = correlations.dtype == float
        if is_float64 and not self.is_stale:
            weights, residual = self._primal()
            code = np.zeros(len(correlations))
            code[self.active] = weights
            primal = self.query, residual, code, self.l1, self.l2
            gap = weighted_gap(*primal, self.residual, correlations, 1 / self.sigma, self.squared)
            if gap < self.best_gap:
                self.best_code, self.best_gap = code, gap
            if gap <= BATCHED_TARGET_GAP or self.n_iter_no_change > _MAX_ITER_NO_CHANGE:
                return False
        violations = np.abs(correlations) - self.sigma * self.l1
        violations[self.active] = 0.0
        candidates = (violations > 0).nonzero()[0]
        if len(candidates) > _N_CANDIDATES:
            worst = violations[candidates].argpartition(-_N_CANDIDATES)[-_N_CANDIDATES:]
            candidates = candidates[worst]
        self._update_sigma(violations, is_stuck=is_float64 and self.n_iter_no_change >= 2)
        may_improve = self.is_stale or (len(candidates) and not self.n_iter_no_change)
        if not (is_float64 or may_improve):
            return False
        self._solve_subproblem(candidates)
        return True

    def _primal(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights that the active samples have in the code, and their residual."""
        return self.weights, self.residual

    def _update_sigma(self, violations: np.ndarray, is_stuck: bool) -> None:
        """Do nothing, since the squared loss keeps σ = ½."""

    def _recompute_inverse(self) -> None:
        """Compute −G_SS⁻¹ and r afresh. If the active samples are dependent, start from none."""
        rows, self.inverse = self.atoms[self.active], np.zeros((0, 0))
        if len(rows):
            gram = rows @ rows.T + np.diag(self.l2[self.active])
            factor, failed = lapack.dpotrf(gram)
            if failed or factor.diagonal().min() ** 2 < _MIN_PIVOT * gram.max() / 100:
                self.active, self.weights, self.signs = np.zeros(0, int), np.zeros(0), np.zeros(0)
            else:
                root = lapack.dtrtri(factor)[0]
                self.inverse = -(root @ root.T)
        self.residual = self.query - self.weights @ rows[: len(self.active)]

    def _solve_subproblem(self, candidates: np.ndarray) -> None:
        """Solve exactly on the working set, which is the active samples and the candidates."""
        n_active, working_set = len(self.active), np.concatenate([self.active, candidates])
        size, rows = len(working_set), self.atoms.take(working_set, axis=0)
        cross = rows[n_active:] @ rows.T  # the candidates' rows of G, which become the tableau's
        solved = cross[:, :n_active] @ self.inverse
        cross[:, n_active:] += solved @ cross[:, :n_active].T
        np.negative(solved, out=cross[:, :n_active])

        vectors, sweeps = np.zeros((8, size)), np.empty((3 * size, size))
        weights, signs, correlations = vectors[0], vectors[1], vectors[2]
        weights[:n_active], signs[:n_active] = self.weights, self.signs
        correlations[:] = rows @ self.residual
        pivots, order = np.empty((2, len(sweeps))), np.empty(size, np.int64)
        problem = working_set, self.l1, self.l2, self.sigma, self.query @ self.query
        n_sweeps, n_active, n_unswept = _goldfarb_idnani(
            *problem, self.inverse, cross, vectors, sweeps, pivots, order
        )

        order = order[:n_active]
        self.active, self.weights, self.signs = working_set[order], weights[order], signs[order]
        self.residual, self.is_stale = self.query - weights @ rows, False
        if not n_sweeps:
            self.n_iter_no_change += 1
            return
        self.n_iter_no_change = 0
        updates = sweeps[:n_sweeps].take(order, axis=1)
        inverse = (updates.T / -pivots[0, :n_sweeps]) @ updates
        _add_submatrix(self.inverse, order[:n_unswept], inverse)
        self.inverse = inverse
        # Rounding errors build up in the inverse, and show in the correlations that it gave.
        few = slice(_N_DRIFT_CHECKS)
        recomputed = rows[few] @ self.residual - self.l2[working_set[few]] * weights[few]
        drift = recomputed - correlations[few]
        if drift @ drift > _MAX_DRIFT**2 * (self.residual @ self.residual + 1e-16):
            self._recompute_inverse()


class _L2LossActiveSet(_ActiveSet):
    """An active set that also searches for the σ with σ = ‖r‖, as the l2 loss needs.

    While the active set stays the same, r = offset + σ·rate, and those two vectors are orthogonal.
    That gives σ = ‖r‖ in closed form, as `target_sigma`.
    """

    squared = False
    low, high = 0.0, np.inf  # a bracket for σ

    def _solve_subproblem(self, candidates: np.ndarray) -> None:
        super()._solve_subproblem(candidates)
        slope, rows = self.inverse @ (self.signs * self.l1[self.active]), self.atoms[self.active]
        rate = -slope @ rows
        divisor, offset = 1.0 - rate @ rate, self.residual - self.sigma * rate
        if divisor > 0:
            self.target_sigma = math.sqrt(offset @ offset / divisor)
        else:  # on this active set, ‖r‖ stays above σ
            self.target_sigma = 1.5 * self.sigma
        weights = self.weights + (self.target_sigma - self.sigma) * slope
        self.at_target = weights, self.query - weights @ rows

    def _primal(self) -> tuple[np.ndarray, np.ndarray]:
        return self.at_target

    def _update_sigma(self, violations: np.ndarray, is_stuck: bool) -> None:
        """Move σ towards its target, but not below half of the σ at which no bound is violated.

        Further down, most of the samples that entered would have to leave again.
        """
        if self.is_stale:
            return
        l1 = self.l1.max(where=violations > 0, initial=1e-300)
        feasible_sigma = self.sigma + max(violations.max(), 0.0) / l1
        sigma = max(self.target_sigma, min(self.sigma, feasible_sigma / 2))
        is_too_small = min(sigma, self.sigma) <= _SMALL_SIGMA and not is_stuck
        if is_too_small or abs(sigma - self.sigma) <= 1e-9 * sigma:
            return
        if violations.max() <= 0 and abs(sigma - self.sigma) > 1e-4 * sigma:
            if sigma > self.sigma:
                self.low = self.sigma
            else:
                self.high = self.sigma
        if not self.low <= sigma <= self.high:  # the target needs another active set, so bisect
            sigma = (self.low + min(self.high, 2 * self.sigma)) / 2
        self.sigma, self.is_stale = sigma, True


class _Tableau(NamedTuple):
    """The swept Gram matrix, kept as its blocks at the start and the sweeps since then."""

    inverse: np.ndarray  # the block of S
    cross: np.ndarray  # the rows of B
    sweeps: np.ndarray  # each row v has subtracted vvᵀ/pivot from the tableau
    pivots: np.ndarray
    scales: np.ndarray  # scratch space
    swept: np.ndarray  # 1 for a sample whose row and column come from `sweeps` alone
    diagonal: np.ndarray


@kernel
def _goldfarb_idnani(
    working_set: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    sigma: float,
    y_dot_y: float,
    inverse: np.ndarray,
    cross: np.ndarray,
    vectors: np.ndarray,
    sweeps: np.ndarray,
    pivots: np.ndarray,
    order: np.ndarray,
) -> tuple[int, int, int]:
    """Bring the active correlations c to their bounds, then let in the samples that violate theirs.

    Weights and correlations move along (dw, dc), and a sample leaves when its weight reaches 0.
    `vectors` has a row for each vector below. `order` gets the new active set, starting with the
    samples that were never swept. Return the numbers of sweeps, of active samples, and of those.
    """
    w, signs, c, bounds = vectors[0], vectors[1], vectors[2], vectors[3]
    dw, dc, swept, diagonal = vectors[4], vectors[5], vectors[6], vectors[7]
    n_initial, min_pivot = len(inverse), _MIN_PIVOT * y_dot_y
    tableau = _Tableau(inverse, cross, sweeps, pivots[0], pivots[1], swept, diagonal)
    for i in range(len(w)):
        bounds[i] = sigma * l1[working_set[i]]
        if i < n_initial:
            c[i] -= l2[working_set[i]] * w[i]
            dc[i], diagonal[i] = signs[i] * bounds[i] - c[i], inverse[i, i]
        else:
            cross[i - n_initial, i] += l2[working_set[i]]
            dc[i], diagonal[i] = dot(dc[:n_initial], cross[i - n_initial]), cross[i - n_initial, i]
    add_combination(1.0, dc[:n_initial], inverse, dw[:n_initial])

    n_sweeps: Any = np.int64(0)  # numba would compile each callee again for a literal 0
    entering, remaining = -1, 1.0
    while True:
        # Step until the move is complete, or until a weight reaches 0.
        if entering >= 0:
            violation, pivot = abs(c[entering]) - bounds[entering], diagonal[entering]
            remaining = violation / pivot if pivot > min_pivot else np.inf
        step, leaving = remaining, -1
        for i in range(len(w)):
            if -signs[i] * dw[i] * step > max(signs[i] * w[i], 0.0):
                step, leaving = max(-w[i] / dw[i], 0.0), i
        if not step < np.inf:
            break
        add_scaled(step, dw, w)
        add_scaled(step, dc, c)
        remaining -= step
        if leaving >= 0:
            _load_column(tableau, n_sweeps, leaving)
            multiplier = -dw[leaving] / sweeps[n_sweeps, leaving]
            _add_column(multiplier, sweeps[n_sweeps], signs, dw, dc)
            dc[leaving] += multiplier
            w[leaving] = dw[leaving] = signs[leaving] = 0.0
            _sweep(tableau, n_sweeps, leaving, 1.0)
            n_sweeps += 1
            continue
        if entering >= 0:
            _load_column(tableau, n_sweeps, entering)
            _sweep(tableau, n_sweeps, entering, -1.0)
            signs[entering], n_sweeps = dw[entering], n_sweeps + 1

        # The next to enter is the sample that lowers the objective most.
        entering, best = -1, 0.0
        for i in range(len(w)):
            violation, pivot = abs(c[i]) - bounds[i], max(diagonal[i], min_pivot)
            if (
                not signs[i]
                and violation > _MIN_VIOLATION * y_dot_y
                and violation**2 > best * pivot
            ):
                entering, best = i, violation**2 / pivot
        if entering < 0 or n_sweeps + len(w) >= len(sweeps):  # there must be room for all to leave
            break
        clear(vectors[4:6])  # dw and dc
        sign = math.copysign(1.0, c[entering])
        _load_column(tableau, n_sweeps, entering)
        _add_column(-sign, sweeps[n_sweeps], signs, dw, dc)
        dw[entering] = sign

    n_active = n_unswept = 0
    for was_swept in (0.0, 1.0):
        n_unswept = n_active
        for i in range(len(w)):
            if not signs[i]:
                w[i] = 0.0
            elif swept[i] == was_swept:
                order[n_active] = i
                n_active += 1
    return n_sweeps, n_active, n_unswept


@helper
def _load_column(tableau: _Tableau, n_sweeps: int, j: int) -> None:
    """Compute the tableau's current column j, into the row of `sweeps` that comes next."""
    inverse, cross, sweeps, pivots, scales, swept, _ = tableau
    out, n_initial = sweeps[n_sweeps], len(inverse)
    if swept[j]:
        clear(out)
    elif j >= n_initial:
        copy(cross[j - n_initial], out)
    else:
        copy(inverse[j], out)
        for b in range(len(cross)):
            out[n_initial + b] = cross[b, j]
    for i in range(len(out)):
        out[i] = 0.0 if swept[i] else out[i]
    for p in range(n_sweeps):
        scales[p] = sweeps[p, j] / pivots[p]
    add_combination(-1.0, scales[:n_sweeps], sweeps, out)


@helper
def _sweep(tableau: _Tableau, n_sweeps: int, j: int, direction: float) -> None:
    """Turn the column that was last loaded into a sweep: −1 lets j enter, and 1 lets it leave."""
    column, diagonal = tableau.sweeps[n_sweeps], tableau.diagonal
    tableau.pivots[n_sweeps], scale = column[j], 1.0 / column[j]
    for p in range(n_sweeps):
        tableau.sweeps[p, j] = 0.0
    column[j], tableau.swept[j], diagonal[j] = direction, 1.0, 0.0
    for i in range(len(column)):
        diagonal[i] -= scale * column[i] ** 2


@helper
def _add_column(
    scale: float, column: np.ndarray, signs: np.ndarray, dw: np.ndarray, dc: np.ndarray
) -> None:
    """Add a multiple of a column to dw on the active set, and to dc off it."""
    for i in range(len(column)):
        dw[i] += scale * column[i] if signs[i] else 0.0
        dc[i] += 0.0 if signs[i] else scale * column[i]


@kernel
def _add_submatrix(source: np.ndarray, kept: np.ndarray, target: np.ndarray) -> None:
    """Add the kept rows and columns of `source` to the leading block of `target`."""
    for a in range(len(kept)):
        row, out = source[kept[a]], target[a]
        for b in range(len(kept)):
            # An unsigned index spares the test for a negative one.
            out[b] += row[np.uint64(kept[b])]
