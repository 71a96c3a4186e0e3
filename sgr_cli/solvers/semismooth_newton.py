"""The elastic net, min loss(y − Aw) + Σ l1_j|w_j| + l2·‖w‖², by semismooth Newton on the dual.

A dual point u gives the code w = soft(Aᵀu, l1)/(2·l2), where soft is soft thresholding. Newton's
method minimises φ(u) = σ‖u‖²/2 − uᵀy + l2·‖w‖², whose gradient is σu + Aw − y. Its Hessian is
σI + A_S A_Sᵀ/(2·l2), for the support S. The squared loss has σ = ½. For the l2 loss, σ is moved
until ‖u‖ = 1, or to 0 where the code fits exactly.

The Newton step follows Li, Sun and Toh ("A highly efficient semismooth Newton augmented Lagrangian
method for solving lasso problems", 2018), and the search for σ follows Moré and Sorensen
("Computing a trust region step", 1983).
"""

import math
from typing import NamedTuple

import numpy as np

from sgr_cli.solvers import linalg
from sgr_cli.solvers.cholesky import cholesky_solve, factor_shifted, padded, subtract_products
from sgr_cli.solvers.compiling import helper, inlined, kernel
from sgr_cli.solvers.linalg import add_combination, add_scaled, clear, copy, dot, matvec, vectors
from sgr_cli.solvers.solution import Solution, relative_gap

MIN_SIGMA = 1e-13
_TARGET_GAP = 1e-9
_MAX_ITER = 300
_MAX_HALVINGS = 60
_SUFFICIENT_DECREASE = 1e-4  # Armijo's constant
_UPDATE_RANK = 32  # how many samples enter or leave A_S A_Sᵀ in one update
_MIN_QUERIES_TO_GUESS = 16  # fewer do not repay the set-up of `guess_signs`
_MIN_L2_TO_GUESS = 1e-4  # below this, single precision is too coarse
# Guessing is exact where no weight is zero, and slows to these as the share of zeros grows to 1.
_MAX_GUESS_ITER = 12
_SLOWEST_GUESS_RATE = 0.55


class _DualWorkspace(NamedTuple):
    """The arrays of Newton's method for one query."""

    in_gram: np.ndarray  # whether each sample is counted in `gram`
    u: np.ndarray
    step: np.ndarray
    residual: np.ndarray
    correlations: np.ndarray  # Aᵀu
    rates: np.ndarray  # Aᵀstep
    gram: np.ndarray  # A_S A_Sᵀ
    factor: np.ndarray  # the Hessian's Cholesky factor
    ridge_factor: np.ndarray  # the same, for all samples and the first l2
    changed: np.ndarray  # samples on their way into or out of `gram`
    signed: np.ndarray  # the same, negated where they enter


def solve_elastic_net(
    atoms: np.ndarray, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray, squared: bool
) -> Solution:
    """Code every query for l1 (n_lambdas, n_samples), in increasing order, and l2 (n_lambdas,)."""
    # BLAS reads these through bare pointers.
    atoms, queries = np.ascontiguousarray(atoms, float), np.ascontiguousarray(queries, float)
    n_samples, n_features = atoms.shape
    work = _DualWorkspace(
        in_gram=np.zeros(n_samples, bool),
        **vectors(n_features, "u", "step", "residual"),
        **vectors(n_samples, "correlations", "rates"),
        **{name: padded(n_features, n_features) for name in ("gram", "factor", "ridge_factor")},
        **{name: padded(_UPDATE_RANK, n_features) for name in ("changed", "signed")},
    )
    full_gram = padded(n_features, n_features)
    full_gram[:n_features, :n_features] = atoms.T @ atoms
    signs = np.empty((0, 0, n_samples), np.int8)
    if squared and len(queries) >= _MIN_QUERIES_TO_GUESS and l2.min() >= _MIN_L2_TO_GUESS:
        signs = guess_signs(atoms, full_gram[:n_features, :n_features], queries, l1, l2)
    solution = Solution.zeros(len(l2), len(queries), n_samples, gap=np.inf)
    _minimise(
        atoms, full_gram, queries, signs, l1, l2, squared, work, solution.codes, solution.gaps
    )
    return solution


@kernel
def _minimise(
    atoms: np.ndarray,
    full_gram: np.ndarray,
    queries: np.ndarray,
    guessed_signs: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    squared: bool,
    work: _DualWorkspace,
    codes: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Fill in every code and gap by Newton's method.

    It starts from the guessed signs. If that array is empty, it starts from the u of the previous
    λ, and at the first λ from ridge regression.
    """
    n_features = atoms.shape[1]
    factor_shifted(full_gram, n_features, 0.5 / l2[0], 0.5, work.ridge_factor)
    for q in range(len(queries)):
        query, sigma = queries[q], 0.5
        copy(full_gram, work.gram)
        for j in range(len(atoms)):
            work.in_gram[j] = True
        if not len(guessed_signs):
            copy(query, work.u)
            cholesky_solve(work.ridge_factor, work.u)
        for k in range(len(l2)):
            code = codes[k, q]
            if len(guessed_signs):
                _start_from_signs(atoms, query, guessed_signs[k, q], l1[k], l2[k], work, code)
            matvec(atoms, work.u, work.correlations)
            for _ in range(_MAX_ITER):
                gaps[k, q] = _recover_primal(atoms, query, l1[k], l2[k], squared, work, code)
                if gaps[k, q] <= _TARGET_GAP:
                    break
                _update_gram(atoms, code, work)
                if not factor_shifted(work.gram, n_features, 0.5 / l2[k], sigma, work.factor):
                    sigma *= 100.0  # until the Hessian is positive definite
                    continue
                new_sigma = sigma if squared else _next_sigma(sigma, work)
                if new_sigma != sigma and not factor_shifted(
                    work.gram, n_features, 0.5 / l2[k], new_sigma, work.factor
                ):
                    break
                sigma = new_sigma
                _newton_step(atoms, query, l1[k], l2[k], sigma, work)


@helper
def _recover_primal(
    atoms: np.ndarray,
    query: np.ndarray,
    l1: np.ndarray,
    l2: float,
    squared: bool,
    work: _DualWorkspace,
    code: np.ndarray,
) -> float:
    """Fill in the code and the residual that belong to u, and return their duality gap."""
    u, correlations = work.u, work.correlations
    penalty, scale = 0.0, 0.5 / l2
    for j in range(len(code)):
        magnitude = max(abs(correlations[j]) - l1[j], 0.0) * scale
        code[j] = math.copysign(magnitude, correlations[j])
        penalty += (l1[j] + l2 * magnitude) * magnitude
    copy(query, work.residual)
    add_combination(-1.0, code, atoms, work.residual)
    r_dot_r, u_dot_u = dot(work.residual, work.residual), dot(u, u)
    if squared:
        dual = dot(u, query) - u_dot_u / 4.0 - l2 * dot(code, code)
        return relative_gap(r_dot_r + penalty, dual)
    shrink = 1.0 / max(1.0, math.sqrt(u_dot_u))  # into the unit ball
    conjugate = _thresholded_square(correlations, correlations, shrink - 1.0, l1) / (4.0 * l2)
    return relative_gap(math.sqrt(r_dot_r) + penalty, shrink * dot(u, query) - conjugate)


@helper
def _thresholded_square(
    correlations: np.ndarray, rates: np.ndarray, t: float, l1: np.ndarray
) -> float:
    """Return ‖soft(correlations + t·rates, l1)‖²."""
    total = 0.0
    for j in range(len(l1)):
        total += max(abs(correlations[j] + t * rates[j]) - l1[j], 0.0) ** 2
    return total


@helper
def _update_gram(atoms: np.ndarray, code: np.ndarray, work: _DualWorkspace) -> None:
    """Update A_S A_Sᵀ by the samples that entered or left, or rebuild it if that is cheaper."""
    n_active = n_changed = 0
    for j in range(len(code)):
        n_active += code[j] != 0.0
        n_changed += (code[j] != 0.0) != work.in_gram[j]
    if n_active <= n_changed:
        clear(work.gram)
        clear(work.in_gram)
    n_pending, n_features = 0, atoms.shape[1]
    for j in range(len(code)):
        is_active = code[j] != 0.0
        if is_active != work.in_gram[j]:
            work.in_gram[j] = is_active
            for i in range(n_features):
                work.changed[n_pending, i] = atoms[j, i]
                work.signed[n_pending, i] = -atoms[j, i] if is_active else atoms[j, i]
            n_pending += 1
        if n_pending == _UPDATE_RANK or (n_pending and j == len(code) - 1):
            subtract_products(work.signed, work.changed, n_pending, work.gram, n_features)
            n_pending = 0


@helper
def _newton_step(
    atoms: np.ndarray,
    query: np.ndarray,
    l1: np.ndarray,
    l2: float,
    sigma: float,
    work: _DualWorkspace,
) -> None:
    """Move u along the Newton direction, with Armijo backtracking."""
    u, step = work.u, work.step
    for i in range(len(u)):
        step[i] = work.residual[i] - sigma * u[i]
    cholesky_solve(work.factor, step)
    matvec(atoms, step, work.rates)
    decrease = dot(step, work.residual) - sigma * dot(step, u)
    linear, quadratic = sigma * dot(step, u) - dot(step, query), sigma * dot(step, step) / 2.0
    before, t = _thresholded_square(work.correlations, work.rates, 0.0, l1), 1.0
    for _ in range(_MAX_HALVINGS):
        after = _thresholded_square(work.correlations, work.rates, t, l1)
        change = t * linear + t * t * quadratic + (after - before) / (4.0 * l2)
        if change <= -_SUFFICIENT_DECREASE * t * decrease + 1e-14 * before / l2:  # plus rounding
            break
        t /= 2.0
    add_scaled(t, step, u)
    add_scaled(t, work.rates, work.correlations)


@helper
def _next_sigma(sigma: float, work: _DualWorkspace) -> float:
    """Return σ after a Moré–Sorensen step towards ‖u‖ = 1, once u nearly solves σu = r."""
    u = work.u
    norm, error = math.sqrt(dot(u, u)), 0.0
    for i in range(len(u)):
        error += (work.residual[i] - sigma * u[i]) ** 2
    if math.sqrt(error) > 0.3 * sigma * abs(norm - 1.0) + 1e-15:
        return sigma
    copy(u, work.step)
    linalg.solve_triangular(work.factor, linalg.TRANSPOSED, work.step)
    proposal = sigma + (norm - 1.0) * norm**2 / dot(work.step, work.step)
    return min(max(proposal, sigma / 30.0, MIN_SIGMA), sigma * 30.0)


@inlined
def _start_from_signs(
    atoms: np.ndarray,
    query: np.ndarray,
    signs: np.ndarray,
    l1: np.ndarray,
    l2: float,
    work: _DualWorkspace,
    code: np.ndarray,
) -> None:
    """Set u to the optimum that the squared loss has if the code has these signs."""
    for j in range(len(code)):
        code[j] = signs[j]
    _update_gram(atoms, code, work)
    for j in range(len(code)):
        code[j] *= l1[j]
    copy(query, work.u)
    add_combination(0.5 / l2, code, atoms, work.u)
    factor_shifted(work.gram, len(query), 0.5 / l2, 0.5, work.factor)
    cholesky_solve(work.factor, work.u)


def guess_signs(
    atoms: np.ndarray, gram: np.ndarray, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray
) -> np.ndarray:
    """Return the likely signs of the codes (n_lambdas, n_queries, n_samples). `gram` is AAᵀ.

    The dual optimum solves (l2·I + AAᵀ)u = 2·l2·y + A·clip(Aᵀu, ±l1), which is diagonal in the
    eigenbasis of AAᵀ. A few fixed-point iterations find most signs, by matrix products that all
    queries share. Single precision is enough for that.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    inverses = 1 / (np.maximum(eigenvalues, 0.0) + l2[:, None])
    shrinkages = 2 * l2[:, None] * inverses
    rows, targets = _as_float32(atoms @ eigenvectors), _as_float32(queries @ eigenvectors)
    u = _as_float32(targets * shrinkages[0])  # ridge regression
    state = targets, u, np.zeros_like(u), np.zeros_like(u), u @ rows.T  # a row for each query
    bounds = _as_float32(np.minimum(l1, np.finfo(np.float32).max))
    inverses, shrinkages, columns = map(_as_float32, (inverses, shrinkages, rows.T))
    signs = np.empty((len(l2), len(queries), len(atoms)), np.int8)
    for k in range(len(l2)):
        _heavy_ball(rows, columns, state, bounds[k], inverses[k], shrinkages[k], signs[k])
    return signs


def _as_float32(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.float32)


@kernel
def _heavy_ball(
    rows: np.ndarray,
    columns: np.ndarray,
    state: tuple[np.ndarray, ...],
    l1: np.ndarray,
    inverse: np.ndarray,
    shrinkage: np.ndarray,
    signs: np.ndarray,
) -> None:
    """Run the iteration of `guess_signs` at one λ, with Polyak's momentum, and fill in `signs`."""
    queries, u, velocity, products, correlations = state
    n_zeros = 0
    for q in range(len(queries)):
        for j in range(len(l1)):
            n_zeros += abs(correlations[q, j]) < l1[j]
    zero_share = n_zeros / correlations.size
    rate = _SLOWEST_GUESS_RATE * zero_share  # by which the error should shrink in each iteration
    step_size, full_momentum = np.float32((1 + rate) ** 2), np.float32(rate**2)
    for iteration in range(1 + round(zero_share * (_MAX_GUESS_ITER - 1))):
        for q in range(len(queries)):
            for j in range(len(l1)):
                correlations[q, j] = max(min(correlations[q, j], l1[j]), -l1[j])
        linalg.matmul_float32(correlations, rows, products)
        momentum = full_momentum if iteration else np.float32(0.0)
        for q in range(len(queries)):
            for i in range(len(inverse)):
                proposal = shrinkage[i] * queries[q, i] + inverse[i] * products[q, i]
                velocity[q, i] = step_size * (proposal - u[q, i]) + momentum * velocity[q, i]
                u[q, i] += velocity[q, i]
        linalg.matmul_float32(u, columns, correlations)
    for q in range(len(queries)):
        for j in range(len(l1)):
            signs[q, j] = (correlations[q, j] > l1[j]) - (correlations[q, j] < -l1[j])
