"""The l1 and l∞ losses, by an interior-point method on a working set of samples.

The problem is min ‖y − Aw‖₁ + Σ l1_j|w_j| + l2_j w_j². Stack the residual and the code as
z = (y − Aw, w), with a cost c = (1, l1) on each absolute value. Write z = p − q with p, q ≥ 0. The
dual has a variable d = (u, v) for each entry of z, whose distances from ±c are s = c − d and
t = c + d. At the optimum Aᵀu = v + 2·l2·w, and every product p·s and q·t is 0.

Newton steps shrink those products together. This is the Frisch–Newton method of Portnoy and Koenker
("The Gaussian hare and the Laplacian tortoise", 1997), with the predictor and corrector of Mehrotra
("On the implementation of a primal-dual interior point method", 1992). A step's cost grows with the
square of the samples, so it is taken on those whose |a_jᵀu| is near or above l1_j.

The l∞ loss is the l1 loss under the worst costs c_i ≥ 0 that sum to 1. So these are variables too,
and at the optimum every p_i + q_i of the residual is the same: its peak.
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
    correlate,
    dot,
)
from sgr_cli.solvers.ranges import row_basis
from sgr_cli.solvers.solution import OBJECTIVE_FLOOR, TOLERANCE

_TARGET_GAP = TOLERANCE / 2
_LOOSEST_GAP = 1e-2  # enough to tell which samples the working set lacks
_ALL_AT_ONCE = 200  # up to this many samples, a working set saves nothing
_LEAST_ADDED = 40
_GROWTH = 0.5
_KEPT = 0.7  # a sample stays in the working set while |a_jᵀu| is above this share of l1_j
_MOST_ROUNDS = 40
_MOST_STEPS = 50
_TO_BOUNDARY = 0.9995
# These two keep the Newton system finite where a sample has no penalty.
_LEAST_COST = 1e-13
_LEAST_CURVATURE = 1e-9
_ROWS_AT_ONCE = 256


def solve_l1_loss(
    atoms: np.ndarray, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray, is_peak: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Codes and gaps for l1 and l2 of shape (n_steps, n_samples). An infinite l1_j pins w_j."""
    codes = np.zeros((len(l1), len(queries), len(atoms)))
    gaps = np.zeros((len(l1), len(queries)))
    for step, usable in enumerate(np.isfinite(l1)):
        rows = atoms if usable.all() else atoms[usable]
        problem = _Problem(rows, l1[step, usable], l2[step, usable], is_peak)
        for index in np.flatnonzero(queries.any(axis=1) & usable.any()):
            codes[step, index, usable], gaps[step, index] = problem.solve(queries[index])
    return codes, gaps


class _Problem:
    """One dictionary and penalty, for any query."""

    def __init__(self, atoms: np.ndarray, l1: np.ndarray, l2: np.ndarray, is_peak: bool) -> None:
        self.atoms, self.l1, self.l2, self.is_peak = atoms, l1, l2, is_peak
        self.order = np.inf if is_peak else 1
        self.dual_order = 1 if is_peak else np.inf
        self.costs = np.maximum(l1, _LEAST_COST)
        is_free = (l2 == 0) & (l1 <= _LEAST_COST)
        self.free, self.free_span = np.flatnonzero(is_free), row_basis(atoms[is_free])[0]
        # The dual must keep |a_jᵀu| ≤ l1_j, unless w_j has a square: then it pays for the excess.
        self.is_bounded = (l2 == 0) & ~is_free
        self.excess_costs = np.divide(0.25, l2, out=np.zeros(len(l2)), where=l2 > 0)
        self.cost = (
            1 / atoms.shape[1] if is_peak else 1.0
        )  # of an entry of the residual, on average
        self.centre = _centre(np.append(np.full(atoms.shape[1], self.cost), self.costs), self.cost)

    def solve(self, query: np.ndarray) -> tuple[np.ndarray, float]:
        """The code and its gap. `point` has the rows p, q, s, t and (u, w)."""
        (n, m), size = self.atoms.shape, np.abs(query).sum() / len(query)
        chosen, rows, point, target = np.arange(n), self.atoms, self.centre.copy(), _TARGET_GAP / 2
        if n > _ALL_AT_ONCE:
            ratios = np.abs(self.atoms @ np.sign(query)) / self.costs
            chosen, target = np.argsort(-ratios)[:_LEAST_ADDED], _LOOSEST_GAP
            rows, point = self.atoms[chosen], point.take(np.r_[:m, m + chosen], axis=1)
        point[:2] *= size / 3
        best: tuple[np.ndarray, float] = np.zeros(n), np.inf
        entries = np.bincount(chosen, minlength=n)  # how often each sample was chosen
        for _ in range(_MOST_ROUNDS):
            _advance(rows, query, self.l2[chosen], point, target, self.is_peak)
            bound, ratios = self._lower_bound(query, point[4, :m])
            # The method never reaches 0 exactly, so try rounding what is far from its bound.
            w = point[4, m:]
            for values in w * (np.abs(w) > 0.01 * (1 - ratios[chosen])), w:
                code = np.bincount(chosen, values, n)
                penalty = (self.l1 + self.l2 * np.abs(code)) @ np.abs(code)
                value = np.linalg.norm(query - values @ rows, self.order) + penalty
                gap = abs(value - bound) / max(value, OBJECTIVE_FLOOR)
                if gap <= _TARGET_GAP:
                    return code, gap
            if not np.isfinite(gap):
                break
            best = min(best, (code, gap), key=lambda pair: pair[1])
            chosen, point = self._exchange(chosen, point, ratios, entries, size)
            rows, target = self.atoms[chosen], min(gap / 90, _LOOSEST_GAP)
        return best

    def _lower_bound(self, query: np.ndarray, u: np.ndarray) -> tuple[float, np.ndarray]:
        """The dual objective at a feasible point made from u, and |a_jᵀu| as a share of l1_j."""
        if len(self.free):
            u = u - u @ self.free_span.T @ self.free_span
        correlations = np.abs(self.atoms @ u)
        ratios = correlations / self.costs
        scale = max(np.linalg.norm(u, self.dual_order), (ratios * self.is_bounded).max(), 1.0)
        excess = np.maximum(correlations / scale - self.l1, 0.0)
        ratios[self.free] = np.inf
        return max(query @ u / scale - self.excess_costs @ (excess * excess), 0.0), ratios

    def _exchange(
        self,
        chosen: np.ndarray,
        point: np.ndarray,
        ratios: np.ndarray,
        entries: np.ndarray,
        size: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Swap idle samples for those most beyond their bounds, and go on from nearby."""
        m = self.atoms.shape[1]
        kept = (ratios[chosen] > _KEPT) | (entries[chosen] > 1)  # or the search could cycle
        ratios[chosen] = 0.0
        violation = min(ratios.max() - 1, 1.0)
        if violation <= 0:
            return chosen, point
        added = np.argsort(-ratios)[: max(_LEAST_ADDED, int(_GROWTH * kept.sum()))]
        added = added[ratios[added] > 0.9]
        entries[added] += 1
        product = np.mean(point[:2] * point[2:4])
        parts = point[:, :m], point[:, m:][:, kept], _centre(self.costs[added], product)
        chosen, point = np.concatenate([chosen[kept], added]), np.hstack(parts)
        # Steps would be short so near the boundary, so retreat as far as the bounds were broken.
        costs, retreat = (point[2] + point[3]) / 2, violation / 2
        costs[:m] = self.cost
        point[:2] += retreat * size * self.cost / (10 * costs)
        point[2:4] += retreat * (costs - point[2:4])
        point[4, :m] *= 1 - retreat
        return chosen, np.ascontiguousarray(point)


def _centre(costs: np.ndarray, product: float) -> np.ndarray:
    """The point with d = 0 and w = 0 at which every p·s and q·t equals `product`."""
    return np.array([product / costs, product / costs, costs, costs, np.zeros_like(costs)])


def _advance(
    atoms: np.ndarray,
    query: np.ndarray,
    l2: np.ndarray,
    point: np.ndarray,
    target: float,
    is_peak: bool,
) -> None:
    """Move the point until its own estimate of the gap is below the target."""
    tall = atoms if len(atoms) > len(query) else np.ascontiguousarray(atoms.T)
    side, work = tall.shape[1], np.zeros((15, point.shape[1]))
    scaled = np.empty((_ROWS_AT_ONCE, side))
    peaked = len(query) if is_peak else 0
    _follow_path(atoms, tall, query, l2, point, target, peaked, work, scaled, padded(side, side))


@helper
def _factor(
    tall: np.ndarray, long: np.ndarray, short: np.ndarray, scaled: np.ndarray, factor: np.ndarray
) -> bool:
    """Factor diag(short) + tallᵀ diag(long)⁻¹ tall, with more on its diagonal if that fails."""
    for ridge in (1e-15, 1e-12, 1e-9):
        clear(factor)
        for start in range(0, len(tall), len(scaled)):
            rows, divisors = tall[start : start + len(scaled)], long[start:]
            for i in range(len(rows)):
                scale = 1.0 / math.sqrt(divisors[i])
                for j in range(len(short)):
                    scaled[i, j] = scale * rows[i, j]
            add_outer_products(scaled[: len(rows)], 1.0, factor)
        for j in range(len(short)):
            factor[j, j] = (factor[j, j] + short[j]) * (1.0 + ridge)
        if cholesky(factor, len(short)):
            return True
    return False


@helper
def _solve(
    tall: np.ndarray,
    factor: np.ndarray,
    diagonal: np.ndarray,
    m: int,
    step: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Replace `step` by (du, dw) with [[D_u, A], [−Aᵀ, D_w]]·(du, dw) = step.

    `factor` is that of `_factor`, with the longer of the two parts eliminated.
    """
    long, short, divisors, sign = step[:m], step[m:], diagonal[:m], 1.0
    if len(short) > m:
        long, short, divisors, sign = short, long, diagonal[m:], -1.0
    for i in range(len(long)):
        long[i] /= divisors[i]
    add_combination(sign, long, tall, short)
    cholesky_solve(factor, short)
    correlate(tall, short, spare)
    for i in range(len(long)):
        long[i] -= sign * spare[i] / divisors[i]


@kernel
def _follow_path(
    atoms: np.ndarray,
    tall: np.ndarray,
    query: np.ndarray,
    l2: np.ndarray,
    point: np.ndarray,
    target: float,
    peaked: int,
    work: np.ndarray,
    scaled: np.ndarray,
    factor: np.ndarray,
) -> None:
    """Take Newton steps from `point` until the estimated gap is below the target.

    The first `peaked` costs are variables. A step is then linear in the peak, and takes the peak
    at which their sum stays 1.
    """
    k, m = atoms.shape
    p, q, s, t, x = point[0], point[1], point[2], point[3], point[4]
    z, stiffness, diagonal, step, imbalance = work[0], work[1], work[2], work[3], work[4]
    dp, dq, ds, dt, spare, per_s = work[5], work[6], work[7], work[8], work[9], work[10]
    per_t, tilts, softness, per_peak = work[11], work[12], work[13], work[14]
    long, short = (diagonal[m:], diagonal[:m]) if k > m else (diagonal[:m], diagonal[m:])
    u, w = x[:m], x[m:]
    w_s, w_t, w_diagonal, dw, dv = s[m:], t[m:], diagonal[m:], step[m:], dt[m:]
    for done in range(_MOST_STEPS):
        copy(query, z)
        add_combination(-1.0, w, atoms, z[:m])
        copy(w, z[m:])
        correlate(atoms, u, imbalance)
        objective = error = peak = 0.0
        for i in range(m + k):
            objective += abs(z[i]) * (s[i] + t[i]) / 2
            error += abs(z[i] - p[i] + q[i]) * (s[i] + t[i]) / 2
            per_s[i], per_t[i] = 1.0 / s[i], 1.0 / t[i]
            diagonal[i] = p[i] * per_s[i] + q[i] * per_t[i]
        for i in range(peaked):
            a, b = p[i] * per_s[i], q[i] * per_t[i]
            softness[i], tilts[i], diagonal[i] = 1 / (a + b), (a - b) / (a + b), 4 * a * b / (a + b)
            peak = max(peak, abs(z[i]))
        for i in range(peaked):
            error += (peak - abs(z[i])) * (s[i] + t[i]) / 2
        for j in range(k):
            imbalance[j] -= (w_t[j] - w_s[j]) / 2 + 2 * l2[j] * w[j]
            objective += l2[j] * w[j] ** 2
            error += abs(imbalance[j] * w[j])
            stiffness[j] = 1.0 / w_diagonal[j]
            w_diagonal[j] = max(stiffness[j] + 2 * l2[j], _LEAST_CURVATURE)
        products = dot(p, s) + dot(q, t)
        if done and not products + error > target * max(objective, OBJECTIVE_FLOOR):
            return
        if not _factor(tall, long, short, scaled, factor):
            return
        if peaked:
            copy(tilts, per_peak)
            _solve(tall, factor, diagonal, m, per_peak, spare)

        # The predictor aims at products of 0. How far it gets sets the corrector's aim.
        clear(work[7:9])
        aim = primal = dual = 0.0
        for _ in range(2):
            for i in range(m + k):
                dp[i] = (aim - dp[i] * ds[i]) * per_s[i]
                dq[i] = (aim - dq[i] * dt[i]) * per_t[i]
                step[i] = dt[i] = z[i] - dp[i] + dq[i]
            for i in range(peaked):
                step[i] += tilts[i] * (dp[i] + dq[i] - peak)
            for j in range(k):
                dw[j] = imbalance[j] - dv[j] * stiffness[j]
            _solve(tall, factor, diagonal, m, step, spare)
            if peaked:
                total, rate = dot(tilts[:m], step), dot(tilts[:m], per_peak)
                for i in range(m):
                    total += softness[i] * (dp[i] + dq[i] - peak)
                    rate += softness[i]
                add_scaled(-total / rate, per_peak, step)
                peak += total / rate
            copy(step[:m], dt)
            for j in range(k):
                dv[j] = (dv[j] + dw[j]) * stiffness[j]
            for i in range(m + k):
                ds[i] = -dt[i]
            for i in range(peaked):
                dc = softness[i] * (dp[i] + dq[i] - peak) + tilts[i] * step[i]
                ds[i], dt[i] = ds[i] + dc, dt[i] + dc
            for i in range(m + k):
                dp[i] -= p[i] * (ds[i] * per_s[i] + 1.0)
                dq[i] -= q[i] * (dt[i] * per_t[i] + 1.0)
            primal, dual = _step_length(p, dp, q, dq), _step_length(s, ds, t, dt)
            if dot(l2, l2) > 0.0:  # the squares tie w to the dual
                primal = dual = min(primal, dual)
            reached = 0.0
            for i in range(m + k):
                reached += (p[i] + primal * dp[i]) * (s[i] + dual * ds[i])
                reached += (q[i] + primal * dq[i]) * (t[i] + dual * dt[i])
            aim = (reached / products) ** 3 * products / (2 * (m + k))
        add_scaled(primal, dp, p)
        add_scaled(primal, dq, q)
        add_scaled(primal, dw, w)
        add_scaled(dual, ds, s)
        add_scaled(dual, dt, t)
        add_scaled(dual, step[:m], u)


@helper
def _step_length(a: np.ndarray, da: np.ndarray, b: np.ndarray, db: np.ndarray) -> float:
    """The longest step, up to 1, that keeps a + da and b + db safely above 0."""
    fastest = _TO_BOUNDARY
    for i in range(len(a)):
        if -da[i] > fastest * a[i] or -db[i] > fastest * b[i]:  # spares most divisions
            fastest = max(-da[i] / a[i], -db[i] / b[i])
    return _TO_BOUNDARY / fastest
