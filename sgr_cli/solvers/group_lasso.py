"""The group lasso by Newton's method on one weight per group.

With K_g = A_g A_gᵀ, M = t₀I + Σ t_g K_g and u = M⁻¹y, the code is w_g = t_g A_gᵀu at the minimum of
the convex φ(t) = yᵀu + Σ c_g² t_g over t ≥ 0. The squared loss has t₀ = 1 and c_g = λd_g/2. The l2
loss has c_g = λd_g, and t₀ is one more weight, with K₀ = I and c₀ = 1. It is stored last.

The group lasso takes this form as multiple kernel learning: see Bach ("Consistency of the group
lasso and multiple kernel learning", 2008). Each Newton step is a small quadratic programme with
bounds, solved as in Nocedal and Wright (Numerical Optimization, chapter 16).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sgr_cli.solvers import linalg
from sgr_cli.solvers.cholesky import cholesky, cholesky_solve, inverse_form, padded
from sgr_cli.solvers.compiling import helper, inlined, kernel
from sgr_cli.solvers.linalg import add_combination, clear, copy, correlate, dot, vectors
from sgr_cli.solvers.solution import norm_gap

_TARGET_GAP = 5e-7
_LEAST_T0 = 1e-10
_MOST_STORED_NUMBERS = 2**23
_RIDGE = 1e-10


class _Groups(NamedTuple):
    atoms: np.ndarray  # sorted by group
    starts: np.ndarray  # group g is atoms[starts[g]:starts[g + 1]]
    kernels: np.ndarray  # each K_g's upper triangle, packed; no rows where that is too much


class _Work(NamedTuple):
    t: np.ndarray
    trial: np.ndarray
    costs: np.ndarray  # c_g
    strengths: np.ndarray  # s_g = ‖A_gᵀu‖
    moving: np.ndarray  # the groups that this Newton step may change
    u: np.ndarray
    residual: np.ndarray
    correlations: np.ndarray
    packed: np.ndarray
    factor: np.ndarray
    push: np.ndarray
    pushes: np.ndarray  # K_g u, a column for each moving group

    # The Newton step x minimises ½xᵀHx − linearᵀx over x ≥ lower, where lower ≤ 0.
    hessian: np.ndarray
    linear: np.ndarray
    lower: np.ndarray
    x: np.ndarray
    pull: np.ndarray  # the negative gradient
    step: np.ndarray
    free: np.ndarray  # the variables that are off their bounds
    free_factor: np.ndarray


def solve_group_lasso(
    atoms: np.ndarray, sizes: np.ndarray, queries: np.ndarray, weights: np.ndarray, squared: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Codes and gaps for the weights λd_g, of shape (n_lambdas, n_groups), with λ falling.

    `atoms` is sorted by group, and `sizes` counts each group's rows.
    """
    (n, m), count = atoms.shape, len(sizes) + 1
    starts = np.concatenate([[0], np.cumsum(sizes)])
    n_packed = m * (m + 1) // 2
    kernels = np.empty((0, n_packed))
    if len(sizes) * n_packed <= _MOST_STORED_NUMBERS:
        upper = ~np.tri(m, k=-1, dtype=bool)
        kernels = np.array([(block.T @ block)[upper] for block in np.split(atoms, starts[1:-1])])
    work = _Work(
        correlations=np.zeros(n),
        packed=np.zeros(n_packed),
        factor=padded(m, m),
        pushes=padded(m, count),
        **vectors(m, "u", "residual", "push"),
        **vectors(count, "t", "trial", "costs", "strengths"),
        **vectors(count, "linear", "lower", "x", "pull", "step"),
        **{name: np.zeros(count, np.int64) for name in ("moving", "free")},
        **{name: padded(count, count) for name in ("hessian", "free_factor")},
    )
    codes = np.zeros((len(weights), len(queries), n))
    gaps = np.full((len(weights), len(queries)), np.inf)
    _solve_all(_Groups(atoms, starts, kernels), queries, weights, squared, work, codes, gaps)
    return codes, gaps


@helper
def _solve_for_u(groups: _Groups, query: np.ndarray, t: np.ndarray, work: _Work) -> bool:
    """Factor M(t) and set u = M⁻¹y."""
    factor, m = work.factor, len(query)
    if len(groups.kernels):
        clear(work.packed)
        add_combination(1.0, t[:-1], groups.kernels, work.packed)
        start = 0
        for i in range(m):
            copy(work.packed[start : start + m - i], factor[i, i:])
            start += m - i
    else:
        clear(factor)
        for g in range(len(t) - 1):
            if t[g] > 0.0:
                block = groups.atoms[groups.starts[g] : groups.starts[g + 1]]
                linalg.add_outer_products(block, t[g], factor)
    for i in range(m):
        factor[i, i] += t[-1]
    if not cholesky(factor, m):
        return False
    copy(query, work.u)
    cholesky_solve(factor, work.u)
    return True


@helper
def _decode(
    groups: _Groups,
    query: np.ndarray,
    weights: np.ndarray,
    squared: bool,
    work: _Work,
    code: np.ndarray,
) -> float:
    """Fill in the strengths and the code that belong to t, and return the code's gap."""
    correlate(groups.atoms, work.u, work.correlations)
    penalty = dual_norm = 0.0
    for g in range(len(weights)):
        start, stop = groups.starts[g], groups.starts[g + 1]
        part = work.correlations[start:stop]
        strength = work.strengths[g] = math.sqrt(dot(part, part))
        for j in range(start, stop):
            code[j] = work.t[g] * work.correlations[j]
        penalty += weights[g] * work.t[g] * strength
        dual_norm = max(dual_norm, strength / weights[g])
    work.strengths[-1] = math.sqrt(dot(work.u, work.u))
    # r = t₀u is free but exact only in theory, so the true residual has the last word.
    for i in range(len(query)):
        work.residual[i] = work.t[-1] * work.u[i]
    estimate = norm_gap(query, work.residual, penalty, work.u, dual_norm, squared)
    if estimate > 100.0 * _TARGET_GAP:
        return estimate
    copy(query, work.residual)
    add_combination(-1.0, code, groups.atoms, work.residual)
    return norm_gap(query, work.residual, penalty, work.u, dual_norm, squared)


@helper
def _build_model(groups: _Groups, squared: bool, work: _Work) -> int:
    """Choose the moving groups, and fill in their bounds and (K_g u)ᵀM⁻¹(K_h u) as the Hessian."""
    count: Any = np.int64(0)
    last, push, lower = len(work.t) - 1, work.push, work.lower
    for g in range(last + (not squared)):
        if g == last:
            # M loses its conditioning with t₀, so t₀ may not reach its floor in one step.
            lower[count] = max(_LEAST_T0, work.t[g] / 100.0) - work.t[g]
            copy(work.u, push)
        elif work.t[g] > 0.0 or work.strengths[g] > work.costs[g]:
            lower[count] = -work.t[g]
            start, stop = groups.starts[g], groups.starts[g + 1]
            clear(push)
            add_combination(1.0, work.correlations[start:stop], groups.atoms[start:stop], push)
        else:
            continue
        for i in range(len(push)):
            work.pushes[i, count] = push[i]
        work.moving[count] = g
        count += 1
    inverse_form(work.factor, len(push), work.pushes, count, work.hessian)
    return count


@helper
def _solve_programme(work: _Work, size: int) -> None:
    """Fill in x for the first `size` variables, by a primal active-set method.

    Every step descends from x = 0, so an early stop still gives a direction of descent.
    """
    hessian, linear, lower, x, pull, step, free, factor = work[-8:]
    copy(linear[:size], pull)
    n_free: Any = np.int64(0)  # numba would compile each callee again for a literal 0
    for i in range(size):
        x[i] = 0.0
        if lower[i] < 0.0:
            free[n_free] = i
            n_free += 1
    for _ in range(4 * size + 10):
        for a in range(n_free):
            for b in range(a, n_free):
                factor[a, b] = hessian[free[a], free[b]]
            factor[a, a] *= 1.0 + _RIDGE
            step[a] = pull[free[a]]
        if not cholesky(factor, n_free):
            return
        cholesky_solve(factor, step[:n_free])
        length, blocking = 1.0, -1
        for a in range(n_free):
            room = lower[free[a]] - x[free[a]]
            if step[a] * length < room:
                length, blocking = room / step[a], a
        for a in range(n_free):
            x[free[a]] = max(x[free[a]] + length * step[a], lower[free[a]])
        if blocking >= 0:
            x[free[blocking]] = lower[free[blocking]]
            n_free -= 1
            free[blocking] = free[n_free]
        strongest, released = 0.0, -1
        for i in range(size):
            pull[i] = linear[i] - dot(x[:size], hessian[i])
            gain = pull[i] ** 2 / hessian[i, i]
            if x[i] == lower[i] and pull[i] > 0.0 and gain > strongest:
                strongest, released = gain, i
        if blocking >= 0:
            continue
        for a in range(n_free):
            if free[a] == released:
                return
        if released < 0:
            return
        free[n_free] = released
        n_free += 1


@inlined
def _find_step(count: int, work: _Work) -> float:
    """Fill in a step and return φ's slope along it.

    Newton's method on 1/s_g = 1/c_g, which is nearly linear in t, comes first. Where that is no
    descent, plain Newton on φ follows.
    """
    slope = 0.0
    for plain in (False, True):
        for a in range(count):
            s, c = work.strengths[work.moving[a]], work.costs[work.moving[a]]
            work.linear[a] = (s * s - c * c) / 2.0 if plain else s * s * (s / c - 1.0)
        _solve_programme(work, count)
        slope = 0.0
        for a in range(count):
            g = work.moving[a]
            slope += (work.costs[g] ** 2 - work.strengths[g] ** 2) * work.x[a]
        if slope < 0.0:
            break
    return slope


@inlined
def _descend(groups: _Groups, query: np.ndarray, squared: bool, work: _Work) -> bool:
    """One Newton step with Armijo backtracking. Where it fails, u no longer belongs to t."""
    count = _build_model(groups, squared, work)
    slope = _find_step(count, work)
    before, length = dot(query, work.u), 1.0
    for _ in range(30):
        copy(work.t, work.trial)
        added_cost = 0.0
        for a in range(count):
            g = work.moving[a]
            work.trial[g] = max(work.t[g] + length * work.x[a], 0.0)
            added_cost += work.costs[g] ** 2 * length * work.x[a]
        if _solve_for_u(groups, query, work.trial, work):
            change = dot(query, work.u) - before + added_cost
            if change <= 1e-4 * length * slope + 1e-11 * before:
                copy(work.trial, work.t)
                return True
        length /= 2.0
    return False


@kernel
def _solve_all(
    groups: _Groups,
    queries: np.ndarray,
    weights: np.ndarray,
    squared: bool,
    work: _Work,
    codes: np.ndarray,
    gaps: np.ndarray,
) -> None:
    for q in range(len(queries)):
        query, usable = queries[q], False
        for k in range(len(weights)):
            if not usable:  # otherwise the factor of the last λ carries over
                clear(work.t)
                work.t[-1] = 1.0
                usable = _solve_for_u(groups, query, work.t, work)
            for g in range(weights.shape[1]):
                work.costs[g] = weights[k, g] / 2.0 if squared else weights[k, g]
            work.costs[-1] = 1.0
            for _ in range(100):
                gaps[k, q] = _decode(groups, query, weights[k], squared, work, codes[k, q])
                if gaps[k, q] <= _TARGET_GAP:
                    break
                usable = _descend(groups, query, squared, work)
                if not usable:
                    break
