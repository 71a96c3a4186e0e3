"""The l1 and l∞ losses, by an interior-point method on a working set of samples.

The problem is min ‖y − Aw‖₁ + Σ l1_j|w_j| + l2_j w_j². Stack the residual and the code as
z = (y − Aw, w), with a cost c = (1, l1) on each absolute value. Write z = p − q with p, q ≥ 0. The
dual has a variable d = (u, v) for each entry of z, with the slacks s = c − d and t = c + d. At the
optimum Aᵀu = v + 2·l2·w, and every complementarity product p·s and q·t is 0.

Newton steps shrink those products together. This is the Frisch–Newton method of Portnoy and Koenker
("The Gaussian hare and the Laplacian tortoise", 1997), with the predictor and corrector of Mehrotra
("On the implementation of a primal-dual interior point method", 1992). A step's cost grows with the
square of the samples, so it is taken on those whose |a_jᵀu| is near or above l1_j.

The l∞ loss is the l1 loss under the worst costs c_i ≥ 0 that sum to 1. So these are variables too,
and at the optimum every p_i + q_i of the residual is the same: its peak ‖r‖∞.

A `point` is an array with the five rows p, q, s, t and (u, w). Its first n_features columns belong
to the residual, and the others to the samples of the working set.
"""

import math

import numpy as np

from sgr_cli.solvers.cholesky import cholesky, cholesky_solve, padded
from sgr_cli.solvers.compiling import helper, kernel
from sgr_cli.solvers.linalg import (
    add_combination,
    add_outer_products,
    add_scaled,
    clear,
    copy,
    dot,
    matvec,
)
from sgr_cli.solvers.solution import OBJECTIVE_FLOOR, TOLERANCE, Solution
from sgr_cli.solvers.span import row_basis

_TARGET_GAP = TOLERANCE / 2
_LOOSE_GAP = 1e-2  # enough to tell which samples the working set lacks
_MAX_SAMPLES_AT_ONCE = 200  # up to this many samples, a working set saves nothing
_MIN_ADDED = 40  # samples that join the working set in an update
_GROWTH = 0.5  # the same, relative to the samples that stay
_MIN_RATIO_TO_STAY = 0.7  # of |a_jᵀu| to l1_j
_MIN_RATIO_TO_JOIN = 0.9
_MAX_WORKING_SETS = 40
_MAX_ITER = 50  # on each working set
_FRACTION_TO_BOUNDARY = 0.9995
# These two keep the Newton system finite where a sample is unpenalised.
_MIN_COST = 1e-13
_MIN_CURVATURE = 1e-9
_BLOCK_ROWS = 256  # that are scaled at a time, for the normal equations


def solve_interior_point(
    atoms: np.ndarray, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray, loss: str
) -> Solution:
    """Code every query under every row of `l1` and `l2`, for the loss "l1" or "linf"."""
    solution = Solution.zeros(len(l1), len(queries), len(atoms))
    for k, unpinned in enumerate(np.isfinite(l1)):
        rows = atoms if unpinned.all() else atoms[unpinned]
        solver = _WorkingSetSolver(rows, l1[k, unpinned], l2[k, unpinned], loss == "linf")
        for q in np.flatnonzero(queries.any(axis=1) & unpinned.any()):
            solution.codes[k, q, unpinned], solution.gaps[k, q] = solver.solve(queries[q])
    return solution


class _WorkingSetSolver:
    """The outer loop, which chooses the working set, for one dictionary and penalty."""

    def __init__(self, atoms: np.ndarray, l1: np.ndarray, l2: np.ndarray, is_linf: bool) -> None:
        self.atoms, self.l1, self.l2, self.is_linf = atoms, l1, l2, is_linf
        self.loss_order = np.inf if is_linf else 1
        self.dual_order = 1 if is_linf else np.inf
        self.costs = np.maximum(l1, _MIN_COST)
        is_unpenalised = (l2 == 0) & (l1 <= _MIN_COST)
        self.unpenalised = np.flatnonzero(is_unpenalised)
        self.unpenalised_basis = row_basis(atoms[is_unpenalised])[0]
        # The dual must keep |a_jᵀu| ≤ l1_j if l2_j = 0. Otherwise it pays excess²/(4·l2_j).
        self.is_bounded = (l2 == 0) & ~is_unpenalised
        self.excess_costs = np.divide(0.25, l2, out=np.zeros(len(l2)), where=l2 > 0)
        self.residual_cost = 1 / atoms.shape[1] if is_linf else 1.0  # the mean c of its entries
        all_costs = np.append(np.full(atoms.shape[1], self.residual_cost), self.costs)
        self.start = _central_point(all_costs, self.residual_cost)

    def solve(self, query: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the query's code and its duality gap."""
        (n, m), query_scale = self.atoms.shape, np.abs(query).sum() / len(query)
        working_set, rows, point = np.arange(n), self.atoms, self.start.copy()
        target_gap = _TARGET_GAP / 2
        if n > _MAX_SAMPLES_AT_ONCE:
            ratios = np.abs(self.atoms @ np.sign(query)) / self.costs
            working_set, target_gap = np.argsort(-ratios)[:_MIN_ADDED], _LOOSE_GAP
            rows, point = self.atoms[working_set], point.take(np.r_[:m, m + working_set], axis=1)
        point[:2] *= query_scale / 3
        best_code: np.ndarray = np.zeros(n)
        best_gap = np.inf
        n_joins = np.bincount(working_set, minlength=n)  # of each sample to the working set
        for _ in range(_MAX_WORKING_SETS):
            _solve_subproblem(rows, query, self.l2[working_set], point, target_gap, self.is_linf)
            dual, ratios = self._dual_objective(query, point[4, :m])
            # An interior point has no exact zeros, so first try without the weights that seem 0.
            w = point[4, m:]
            for weights in w * (np.abs(w) > 0.01 * (1 - ratios[working_set])), w:
                code = np.bincount(working_set, weights, n)
                penalty = (self.l1 + self.l2 * np.abs(code)) @ np.abs(code)
                primal = np.linalg.norm(query - weights @ rows, self.loss_order) + penalty
                gap = abs(primal - dual) / max(primal, OBJECTIVE_FLOOR)
                if gap <= _TARGET_GAP:
                    return code, gap
            if not np.isfinite(gap):
                break
            if gap < best_gap:
                best_code, best_gap = code, gap
            working_set, point = self._update(working_set, point, ratios, n_joins, query_scale)
            rows, target_gap = self.atoms[working_set], min(gap / 90, _LOOSE_GAP)
        return best_code, best_gap

    def _dual_objective(self, query: np.ndarray, u: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the dual objective at a feasible point made from u, and each |a_jᵀu|/l1_j."""
        if len(self.unpenalised):
            u = u - u @ self.unpenalised_basis.T @ self.unpenalised_basis
        correlations = np.abs(self.atoms @ u)
        ratios = correlations / self.costs
        scale = max(np.linalg.norm(u, self.dual_order), (ratios * self.is_bounded).max(), 1.0)
        excess = np.maximum(correlations / scale - self.l1, 0.0)
        ratios[self.unpenalised] = np.inf
        return max(query @ u / scale - self.excess_costs @ (excess * excess), 0.0), ratios

    def _update(
        self,
        working_set: np.ndarray,
        point: np.ndarray,
        ratios: np.ndarray,
        n_joins: np.ndarray,
        query_scale: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Swap inactive samples for the worst KKT violators. Return the new set and its point."""
        m = self.atoms.shape[1]
        # A sample that has come back stays, or the search could cycle.
        stays = (ratios[working_set] > _MIN_RATIO_TO_STAY) | (n_joins[working_set] > 1)
        ratios[working_set] = 0.0
        violation = min(ratios.max() - 1, 1.0)
        if violation <= 0:
            return working_set, point
        added = np.argsort(-ratios)[: max(_MIN_ADDED, int(_GROWTH * stays.sum()))]
        added = added[ratios[added] > _MIN_RATIO_TO_JOIN]
        n_joins[added] += 1
        added_columns = _central_point(self.costs[added], np.mean(point[:2] * point[2:4]))
        point = np.hstack([point[:, :m], point[:, m:][:, stays], added_columns])
        # Steps would be short so near the boundary, so back off in proportion to the violation.
        costs, back_off = (point[2] + point[3]) / 2, violation / 2
        costs[:m] = self.residual_cost
        point[:2] += back_off * query_scale * self.residual_cost / (10 * costs)
        point[2:4] += back_off * (costs - point[2:4])
        point[4, :m] *= 1 - back_off
        return np.concatenate([working_set[stays], added]), np.ascontiguousarray(point)


def _central_point(costs: np.ndarray, product: float) -> np.ndarray:
    """Return the point with d = 0 and w = 0 at which every p·s and q·t equals `product`."""
    return np.array([product / costs, product / costs, costs, costs, np.zeros_like(costs)])


def _solve_subproblem(
    atoms: np.ndarray,
    query: np.ndarray,
    l2: np.ndarray,
    point: np.ndarray,
    target_gap: float,
    is_linf: bool,
) -> None:
    """Allocate the workspace of `_follow_central_path`, and let it move the point."""
    tall = atoms if len(atoms) > len(query) else np.ascontiguousarray(atoms.T)
    side, work = tall.shape[1], np.zeros((15, point.shape[1]))
    block, factor = np.empty((_BLOCK_ROWS, side)), padded(side, side)
    n_linf = len(query) if is_linf else 0
    _follow_central_path(atoms, tall, query, l2, point, target_gap, n_linf, work, block, factor)


@kernel
def _follow_central_path(
    atoms: np.ndarray,
    tall: np.ndarray,
    query: np.ndarray,
    l2: np.ndarray,
    point: np.ndarray,
    target_gap: float,
    n_linf: int,
    work: np.ndarray,
    block: np.ndarray,
    factor: np.ndarray,
) -> None:
    """Take Newton steps from `point` until the estimated gap is below the target.

    `tall` is A or Aᵀ, whichever has more rows. `n_linf` counts the costs that are variables: those
    of the residual under the l∞ loss, else none. With a = p/s and b = q/t, such a cost changes by
    (dp + dq − peak)/(a + b) + du·(a − b)/(a + b), whose factors are `inverse_sum` and `skew`. So a
    step is linear in the peak, and takes the peak at which the costs still sum to 1.
    """
    n, m = atoms.shape
    p, q, s, t, x = point[0], point[1], point[2], point[3], point[4]
    z, barrier_curvature, diagonal, step = work[0], work[1], work[2], work[3]
    dual_residual, dp, dq, ds, dt, scratch = work[4], work[5], work[6], work[7], work[8], work[9]
    inverse_s, inverse_t = work[10], work[11]
    skew, inverse_sum, step_per_peak = work[12], work[13], work[14]
    long, short = (diagonal[m:], diagonal[:m]) if n > m else (diagonal[:m], diagonal[m:])
    u, w = x[:m], x[m:]
    w_s, w_t, w_diagonal, dw, dv = s[m:], t[m:], diagonal[m:], step[m:], dt[m:]
    for iteration in range(_MAX_ITER):
        # Estimate the gap, and set up the Newton system.
        copy(query, z)
        add_combination(-1.0, w, atoms, z[:m])
        copy(w, z[m:])
        matvec(atoms, u, dual_residual)
        objective = infeasibility = peak = 0.0
        for i in range(m + n):
            objective += abs(z[i]) * (s[i] + t[i]) / 2
            infeasibility += abs(z[i] - p[i] + q[i]) * (s[i] + t[i]) / 2
            inverse_s[i], inverse_t[i] = 1.0 / s[i], 1.0 / t[i]
            diagonal[i] = p[i] * inverse_s[i] + q[i] * inverse_t[i]
        for i in range(n_linf):
            a, b = p[i] * inverse_s[i], q[i] * inverse_t[i]
            inverse_sum[i], skew[i] = 1 / (a + b), (a - b) / (a + b)
            diagonal[i] = 4 * a * b / (a + b)
            peak = max(peak, abs(z[i]))
        for i in range(n_linf):
            infeasibility += (peak - abs(z[i])) * (s[i] + t[i]) / 2
        for j in range(n):
            dual_residual[j] -= (w_t[j] - w_s[j]) / 2 + 2 * l2[j] * w[j]
            objective += l2[j] * w[j] ** 2
            infeasibility += abs(dual_residual[j] * w[j])
            barrier_curvature[j] = 1.0 / w_diagonal[j]
            w_diagonal[j] = max(barrier_curvature[j] + 2 * l2[j], _MIN_CURVATURE)
        products = dot(p, s) + dot(q, t)
        allowed = target_gap * max(objective, OBJECTIVE_FLOOR)
        if iteration and not products + infeasibility > allowed:  # also stops at NaN
            return
        if not _factor_normal_equations(tall, long, short, block, factor):
            return
        if n_linf:
            copy(skew, step_per_peak)
            _solve_newton_system(tall, factor, diagonal, m, step_per_peak, scratch)

        # The predictor aims at products of μ = 0. How far it gets sets the corrector's μ.
        clear(work[7:9])  # ds and dt
        mu = primal_step = dual_step = 0.0
        for _ in range(2):
            for i in range(m + n):
                dp[i] = (mu - dp[i] * ds[i]) * inverse_s[i]
                dq[i] = (mu - dq[i] * dt[i]) * inverse_t[i]
                step[i] = dt[i] = z[i] - dp[i] + dq[i]
            for i in range(n_linf):
                step[i] += skew[i] * (dp[i] + dq[i] - peak)
            for j in range(n):
                dw[j] = dual_residual[j] - dv[j] * barrier_curvature[j]
            _solve_newton_system(tall, factor, diagonal, m, step, scratch)
            if n_linf:
                total, rate = dot(skew[:m], step), dot(skew[:m], step_per_peak)
                for i in range(m):
                    total += inverse_sum[i] * (dp[i] + dq[i] - peak)
                    rate += inverse_sum[i]
                add_scaled(-total / rate, step_per_peak, step)
                peak += total / rate
            copy(step[:m], dt)
            for j in range(n):
                dv[j] = (dv[j] + dw[j]) * barrier_curvature[j]
            for i in range(m + n):
                ds[i] = -dt[i]
            for i in range(n_linf):
                dc = inverse_sum[i] * (dp[i] + dq[i] - peak) + skew[i] * step[i]
                ds[i], dt[i] = ds[i] + dc, dt[i] + dc
            for i in range(m + n):
                dp[i] -= p[i] * (ds[i] * inverse_s[i] + 1.0)
                dq[i] -= q[i] * (dt[i] * inverse_t[i] + 1.0)
            primal_step, dual_step = _step_size(p, dp, q, dq), _step_size(s, ds, t, dt)
            if dot(l2, l2) > 0.0:  # the squares tie w to the dual
                primal_step = dual_step = min(primal_step, dual_step)
            reached = 0.0
            for i in range(m + n):
                reached += (p[i] + primal_step * dp[i]) * (s[i] + dual_step * ds[i])
                reached += (q[i] + primal_step * dq[i]) * (t[i] + dual_step * dt[i])
            mu = (reached / products) ** 3 * products / (2 * (m + n))
        add_scaled(primal_step, dp, p)
        add_scaled(primal_step, dq, q)
        add_scaled(primal_step, dw, w)
        add_scaled(dual_step, ds, s)
        add_scaled(dual_step, dt, t)
        add_scaled(dual_step, step[:m], u)


@helper
def _factor_normal_equations(
    tall: np.ndarray, long: np.ndarray, short: np.ndarray, block: np.ndarray, factor: np.ndarray
) -> bool:
    """Factor diag(short) + tallᵀ diag(long)⁻¹ tall, with more on its diagonal if that fails."""
    for ridge in (1e-15, 1e-12, 1e-9):
        clear(factor)
        for start in range(0, len(tall), len(block)):
            rows, divisors = tall[start : start + len(block)], long[start:]
            for i in range(len(rows)):
                scale = 1.0 / math.sqrt(divisors[i])
                for j in range(len(short)):
                    block[i, j] = scale * rows[i, j]
            add_outer_products(block[: len(rows)], 1.0, factor)
        for j in range(len(short)):
            factor[j, j] = (factor[j, j] + short[j]) * (1.0 + ridge)
        if cholesky(factor, len(short)):
            return True
    return False


@helper
def _solve_newton_system(
    tall: np.ndarray,
    factor: np.ndarray,
    diagonal: np.ndarray,
    m: int,
    step: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Replace `step` by (du, dw) with [[D_u, A], [−Aᵀ, D_w]]·(du, dw) = step.

    `factor` is that of the normal equations, in which the longer of the two parts is eliminated.
    """
    long, short, divisors, sign = step[:m], step[m:], diagonal[:m], 1.0
    if len(short) > m:
        long, short, divisors, sign = short, long, diagonal[m:], -1.0
    for i in range(len(long)):
        long[i] /= divisors[i]
    add_combination(sign, long, tall, short)
    cholesky_solve(factor, short)
    matvec(tall, short, scratch)
    for i in range(len(long)):
        long[i] -= sign * scratch[i] / divisors[i]


@helper
def _step_size(a: np.ndarray, da: np.ndarray, b: np.ndarray, db: np.ndarray) -> float:
    """Return the longest step, up to 1, that keeps a + da and b + db safely above 0."""
    fastest = _FRACTION_TO_BOUNDARY
    for i in range(len(a)):
        if -da[i] > fastest * a[i] or -db[i] > fastest * b[i]:  # spares most divisions
            fastest = max(-da[i] / a[i], -db[i] / b[i])
    return _FRACTION_TO_BOUNDARY / fastest
