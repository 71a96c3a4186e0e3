"""The group lasso, min loss(y − Aw) + Σ λd_g‖w_g‖₂, by Newton's method on one variable per group.

With the Gram matrices K_g = A_g A_gᵀ, M = t₀I + Σ t_g K_g and u = M⁻¹y, the code is w_g = t_g A_gᵀu
at the minimum of the convex φ(t) = yᵀu + Σ c_g² t_g over t ≥ 0. The gradient of φ is c_g² − s_g²,
where s_g = ‖A_gᵀu‖. The squared loss has t₀ = 1 and c_g = λd_g/2. The l2 loss has c_g = λd_g, and
t₀ is one more variable, with K₀ = I and c₀ = 1. It is stored last.

The group lasso takes this form as multiple kernel learning: see Bach ("Consistency of the group
lasso and multiple kernel learning", 2008). Each Newton step is a small quadratic programme with
bounds, solved as in Nocedal and Wright (Numerical Optimization, chapter 16).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sgr_cli.solvers import linalg
from sgr_cli.solvers.cholesky import cholesky, cholesky_solve, inverse_quadratic_form, padded
from sgr_cli.solvers.compiling import helper, inlined, kernel
from sgr_cli.solvers.linalg import add_combination, clear, copy, dot, matvec, vectors
from sgr_cli.solvers.solution import Solution, norm_gap

MIN_T0 = 1e-10
HESSIAN_RIDGE = 1e-10  # added to the Hessian's diagonal, as a share of it
SUFFICIENT_DECREASE = 1e-4  # Armijo's constant
ROUNDING = 1e-11  # the relative error of yᵀu, which a line search must allow for
_TARGET_GAP = 5e-7
_MAX_ITER = 100
_MAX_HALVINGS = 30
_MAX_STORED_NUMBERS = 2**23


class _GroupedAtoms(NamedTuple):
    """A dictionary whose samples are sorted by group."""

    atoms: np.ndarray
    starts: np.ndarray  # group g is atoms[starts[g]:starts[g + 1]]
    grams: np.ndarray  # from `packed_grams`; without rows if they would take too much memory


class _GroupWorkspace(NamedTuple):
    """The arrays of Newton's method for one query."""

    t: np.ndarray
    trial_t: np.ndarray
    costs: np.ndarray  # c_g
    group_norms: np.ndarray  # s_g
    working_set: np.ndarray  # the groups that this Newton step may change
    u: np.ndarray
    residual: np.ndarray
    correlations: np.ndarray
    packed: np.ndarray  # Σ t_g K_g
    factor: np.ndarray  # M's Cholesky factor
    gram_product: np.ndarray  # K_g u
    gram_products: np.ndarray  # a column of it for each group of the working set

    # The Newton step x minimises ½xᵀHx − linearᵀx over x ≥ lower, where lower ≤ 0.
    hessian: np.ndarray
    linear: np.ndarray
    lower: np.ndarray
    x: np.ndarray
    descent: np.ndarray  # the negative gradient
    step: np.ndarray
    free: np.ndarray  # the variables that are off their bounds
    free_factor: np.ndarray


def packed_grams(blocks: list[np.ndarray]) -> np.ndarray:
    """Return a row for each block of samples: the upper triangle of its K_g, row by row."""
    upper = ~np.tri(blocks[0].shape[1], k=-1, dtype=bool)
    grams = np.empty((len(blocks), upper.sum()))
    for gram, block in zip(grams, blocks, strict=True):
        gram[:] = (block.T @ block)[upper]
    return grams


def solve_group_lasso(
    atoms: np.ndarray, sizes: np.ndarray, queries: np.ndarray, weights: np.ndarray, squared: bool
) -> Solution:
    """Code every query for the weights λd_g, of shape (n_lambdas, n_groups), with λ decreasing.

    `atoms` is sorted by group, and `sizes` counts each group's rows.
    """
    (n_samples, n_features), n_variables = atoms.shape, len(sizes) + 1
    starts = np.concatenate([[0], np.cumsum(sizes)])
    n_packed = n_features * (n_features + 1) // 2
    grams = np.empty((0, n_packed))
    if len(sizes) * n_packed <= _MAX_STORED_NUMBERS:
        grams = packed_grams(np.split(atoms, starts[1:-1]))
    work = _GroupWorkspace(
        correlations=np.zeros(n_samples),
        packed=np.zeros(n_packed),
        factor=padded(n_features, n_features),
        gram_products=padded(n_features, n_variables),
        **vectors(n_features, "u", "residual", "gram_product"),
        **vectors(n_variables, "t", "trial_t", "costs", "group_norms"),
        **vectors(n_variables, "linear", "lower", "x", "descent", "step"),
        **{name: np.zeros(n_variables, np.int64) for name in ("working_set", "free")},
        **{name: padded(n_variables, n_variables) for name in ("hessian", "free_factor")},
    )
    groups = _GroupedAtoms(atoms, starts, grams)
    solution = Solution.zeros(len(weights), len(queries), n_samples, gap=np.inf)
    _minimise(groups, queries, weights, squared, work, solution.codes, solution.gaps)
    return solution


@kernel
def _minimise(
    groups: _GroupedAtoms,
    queries: np.ndarray,
    weights: np.ndarray,
    squared: bool,
    work: _GroupWorkspace,
    codes: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Fill in every code and gap by Newton's method. Each λ starts from the t of the last."""
    for q in range(len(queries)):
        query, is_factored = queries[q], False
        for k in range(len(weights)):
            if not is_factored:
                clear(work.t)
                work.t[-1] = 1.0
                is_factored = _solve_for_u(groups, query, work.t, work)
            for g in range(weights.shape[1]):
                work.costs[g] = weights[k, g] / 2.0 if squared else weights[k, g]
            work.costs[-1] = 1.0
            for _ in range(_MAX_ITER):
                gaps[k, q] = _recover_primal(groups, query, weights[k], squared, work, codes[k, q])
                if gaps[k, q] <= _TARGET_GAP:
                    break
                is_factored = _newton_step(groups, query, squared, work)
                if not is_factored:
                    break


@helper
def _solve_for_u(
    groups: _GroupedAtoms, query: np.ndarray, t: np.ndarray, work: _GroupWorkspace
) -> bool:
    """Factor M(t) and set u = M⁻¹y. Return False if M is not positive definite."""
    factor, n_features = work.factor, len(query)
    if len(groups.grams):
        clear(work.packed)
        add_combination(1.0, t[:-1], groups.grams, work.packed)
        start = 0
        for i in range(n_features):
            copy(work.packed[start : start + n_features - i], factor[i, i:])
            start += n_features - i
    else:
        clear(factor)
        for g in range(len(t) - 1):
            if t[g] > 0.0:
                block = groups.atoms[groups.starts[g] : groups.starts[g + 1]]
                linalg.add_outer_products(block, t[g], factor)
    for i in range(n_features):
        factor[i, i] += t[-1]
    if not cholesky(factor, n_features):
        return False
    copy(query, work.u)
    cholesky_solve(factor, work.u)
    return True


@helper
def _recover_primal(
    groups: _GroupedAtoms,
    query: np.ndarray,
    weights: np.ndarray,
    squared: bool,
    work: _GroupWorkspace,
    code: np.ndarray,
) -> float:
    """Fill in each s_g and the code that belong to t, and return the code's duality gap."""
    matvec(groups.atoms, work.u, work.correlations)
    penalty = dual_norm = 0.0
    for g in range(len(weights)):
        start, stop = groups.starts[g], groups.starts[g + 1]
        part = work.correlations[start:stop]
        group_norm = work.group_norms[g] = math.sqrt(dot(part, part))
        for j in range(start, stop):
            code[j] = work.t[g] * work.correlations[j]
        penalty += weights[g] * work.t[g] * group_norm
        dual_norm = max(dual_norm, group_norm / weights[g])
    work.group_norms[-1] = math.sqrt(dot(work.u, work.u))
    # r = t₀u costs nothing but has rounding errors, so near the end r is computed from the code.
    for i in range(len(query)):
        work.residual[i] = work.t[-1] * work.u[i]
    estimate = norm_gap(query, work.residual, penalty, work.u, dual_norm, squared)
    if estimate > 100.0 * _TARGET_GAP:
        return estimate
    copy(query, work.residual)
    add_combination(-1.0, code, groups.atoms, work.residual)
    return norm_gap(query, work.residual, penalty, work.u, dual_norm, squared)


@inlined
def _newton_step(
    groups: _GroupedAtoms, query: np.ndarray, squared: bool, work: _GroupWorkspace
) -> bool:
    """Take a step with Armijo backtracking. After a failure (False), u does not belong to t."""
    size = _build_quadratic_model(groups, squared, work)
    slope = _newton_direction(size, work)
    before, step_size = dot(query, work.u), 1.0
    for _ in range(_MAX_HALVINGS):
        copy(work.t, work.trial_t)
        added_cost = 0.0
        for a in range(size):
            g = work.working_set[a]
            work.trial_t[g] = max(work.t[g] + step_size * work.x[a], 0.0)
            added_cost += work.costs[g] ** 2 * step_size * work.x[a]
        if _solve_for_u(groups, query, work.trial_t, work):
            change = dot(query, work.u) - before + added_cost
            if change <= SUFFICIENT_DECREASE * step_size * slope + ROUNDING * before:
                copy(work.trial_t, work.t)
                return True
        step_size /= 2.0
    return False


@helper
def _build_quadratic_model(groups: _GroupedAtoms, squared: bool, work: _GroupWorkspace) -> int:
    """Fill in the working set, its bounds and the Hessian (K_g u)ᵀM⁻¹(K_h u). Return its size."""
    size: Any = np.int64(0)  # numba would compile each callee again for a literal 0
    last, product, lower = len(work.t) - 1, work.gram_product, work.lower
    for g in range(last + (not squared)):
        if g == last:
            # M becomes ill-conditioned as t₀ falls, so t₀ may not reach its minimum in one step.
            lower[size] = max(MIN_T0, work.t[g] / 100.0) - work.t[g]
            copy(work.u, product)
        elif work.t[g] > 0.0 or work.group_norms[g] > work.costs[g]:  # active, or violates KKT
            lower[size] = -work.t[g]
            start, stop = groups.starts[g], groups.starts[g + 1]
            clear(product)
            add_combination(1.0, work.correlations[start:stop], groups.atoms[start:stop], product)
        else:
            continue
        for i in range(len(product)):
            work.gram_products[i, size] = product[i]
        work.working_set[size] = g
        size += 1
    inverse_quadratic_form(work.factor, len(product), work.gram_products, size, work.hessian)
    return size


@inlined
def _newton_direction(size: int, work: _GroupWorkspace) -> float:
    """Fill in the direction x, and return φ's slope along it.

    Newton's method on 1/s_g = 1/c_g, which is nearly linear in t, comes first. If that gives no
    direction of descent, plain Newton on φ follows.
    """
    slope = 0.0
    for plain in (False, True):
        for a in range(size):
            s, c = work.group_norms[work.working_set[a]], work.costs[work.working_set[a]]
            work.linear[a] = (s * s - c * c) / 2.0 if plain else s * s * (s / c - 1.0)
        _solve_bounded_qp(work, size)
        slope = 0.0
        for a in range(size):
            g = work.working_set[a]
            slope += (work.costs[g] ** 2 - work.group_norms[g] ** 2) * work.x[a]
        if slope < 0.0:
            break
    return slope


@helper
def _solve_bounded_qp(work: _GroupWorkspace, size: int) -> None:
    """Solve the quadratic programme for the first `size` of x, by a primal active-set method.

    Every step descends from x = 0, so an early stop still gives a direction of descent.
    """
    hessian, linear, lower, x, descent, step, free, factor = work[-8:]
    copy(linear[:size], descent)
    n_free: Any = np.int64(0)  # numba would compile each callee again for a literal 0
    for i in range(size):
        x[i] = 0.0
        if lower[i] < 0.0:
            free[n_free] = i
            n_free += 1
    for _ in range(4 * size + 10):
        # Minimise over the free variables, but stop at the first bound on the way.
        for a in range(n_free):
            for b in range(a, n_free):
                factor[a, b] = hessian[free[a], free[b]]
            factor[a, a] *= 1.0 + HESSIAN_RIDGE
            step[a] = descent[free[a]]
        if not cholesky(factor, n_free):
            return
        cholesky_solve(factor, step[:n_free])
        step_size, blocking = 1.0, -1
        for a in range(n_free):
            to_bound = lower[free[a]] - x[free[a]]
            if step[a] * step_size < to_bound:
                step_size, blocking = to_bound / step[a], a
        for a in range(n_free):
            x[free[a]] = max(x[free[a]] + step_size * step[a], lower[free[a]])
        if blocking >= 0:
            x[free[blocking]] = lower[free[blocking]]
            n_free -= 1
            free[blocking] = free[n_free]

        # If no bound was met, release the variable that gains most by leaving its bound.
        best_gain, released = 0.0, -1
        for i in range(size):
            descent[i] = linear[i] - dot(x[:size], hessian[i])
            gain = descent[i] ** 2 / hessian[i, i]
            if x[i] == lower[i] and descent[i] > 0.0 and gain > best_gain:
                best_gain, released = gain, i
        if blocking >= 0:
            continue
        for a in range(n_free):
            if free[a] == released:
                return
        if released < 0:
            return
        free[n_free] = released
        n_free += 1
