"""The elastic net by semismooth Newton on the dual.

For the penalty Σ l1_j|w_j| + l2·‖w‖², a dual point u gives the code w = soft(Aᵀu, l1)/(2·l2).
Newton's method minimises φ(u) = σ‖u‖²/2 − uᵀy + l2·‖w‖², whose gradient is σu + Aw − y. The squared
loss has σ = ½. For the l2 loss, σ is moved until ‖u‖ = 1, or to 0 where the code interpolates.
The Hessian is σI + A_S A_Sᵀ/(2·l2), over the samples S with a weight.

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
from sgr_cli.solvers.linalg import add_combination, add_scaled, clear, copy, correlate, dot
from sgr_cli.solvers.solution import relative_gap

_TARGET_GAP = 1e-9
_LEAST_SIGMA = 1e-13
_CHANGES_AT_ONCE = 32
_LEAST_BATCH = 16  # fewer queries do not repay the set-up of their guesses
_LEAST_GUESSED_L2 = 1e-4  # below this, single precision is too coarse
# Guessing is exact where no coefficient is zero, and slows as their share grows to 1.
_MOST_ROUNDS = 12
_SLOWEST_RATE = 0.55


class _Work(NamedTuple):
    counted: np.ndarray  # whether each sample is in `outer`
    u: np.ndarray
    step: np.ndarray
    residual: np.ndarray
    correlations: np.ndarray  # Aᵀu
    rates: np.ndarray  # Aᵀstep
    outer: np.ndarray  # A_S A_Sᵀ
    factor: np.ndarray
    ridge: np.ndarray  # the factor for all samples, at the first step
    changed: np.ndarray  # samples on their way into or out of `outer`
    signed: np.ndarray  # the same, negated where they enter


def solve_elastic_net(
    atoms: np.ndarray, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray, squared: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Codes and gaps for l1 (n_steps, n_samples) and l2 (n_steps,), with l1 in rising order.

    A step starts from guessed signs, or else from the step before, and the first from ridge
    regression.
    """
    # BLAS reads these through bare pointers.
    atoms, queries = np.ascontiguousarray(atoms, float), np.ascontiguousarray(queries, float)
    n, m = atoms.shape
    work = _Work(
        counted=np.zeros(n, bool),
        **linalg.vectors(m, "u", "step", "residual"),
        **linalg.vectors(n, "correlations", "rates"),
        **{name: padded(m, m) for name in ("outer", "factor", "ridge")},
        **{name: padded(_CHANGES_AT_ONCE, m) for name in ("changed", "signed")},
    )
    full_outer = padded(m, m)
    full_outer[:m, :m] = atoms.T @ atoms
    guesses = np.empty((0, 0, n), np.int8)
    if squared and len(queries) >= _LEAST_BATCH and l2.min() >= _LEAST_GUESSED_L2:
        guesses = guess_signs(atoms, full_outer[:m, :m], queries, l1, l2)
    codes = np.zeros((len(l2), len(queries), n))
    gaps = np.full((len(l2), len(queries)), np.inf)
    _solve_all(atoms, full_outer, queries, guesses, l1, l2, squared, work, codes, gaps)
    return codes, gaps


@helper
def _excess(correlations: np.ndarray, rates: np.ndarray, t: float, l1: np.ndarray) -> float:
    """‖soft(correlations + t·rates, l1)‖²."""
    total = 0.0
    for j in range(len(l1)):
        total += max(abs(correlations[j] + t * rates[j]) - l1[j], 0.0) ** 2
    return total


@helper
def _track_support(atoms: np.ndarray, code: np.ndarray, work: _Work) -> None:
    """Bring A_S A_Sᵀ up to date: by the samples that changed, or anew where that is cheaper."""
    support = changes = 0
    for j in range(len(code)):
        support += code[j] != 0.0
        changes += (code[j] != 0.0) != work.counted[j]
    if support <= changes:
        clear(work.outer)
        clear(work.counted)
    count, m = 0, atoms.shape[1]
    for j in range(len(code)):
        entering = code[j] != 0.0
        if entering != work.counted[j]:
            work.counted[j] = entering
            for i in range(m):
                work.changed[count, i] = atoms[j, i]
                work.signed[count, i] = -atoms[j, i] if entering else atoms[j, i]
            count += 1
        if count == _CHANGES_AT_ONCE or (count and j == len(code) - 1):
            subtract_products(work.signed, work.changed, count, work.outer, m)
            count = 0


@helper
def _decode(
    atoms: np.ndarray,
    query: np.ndarray,
    l1: np.ndarray,
    l2: float,
    squared: bool,
    work: _Work,
    code: np.ndarray,
) -> float:
    """Fill in the code and the residual that belong to u, and return their gap."""
    u, correlations = work.u, work.correlations
    penalty, scale = 0.0, 0.5 / l2
    for j in range(len(code)):
        magnitude = max(abs(correlations[j]) - l1[j], 0.0) * scale
        code[j] = math.copysign(magnitude, correlations[j])
        penalty += (l1[j] + l2 * magnitude) * magnitude
    copy(query, work.residual)
    add_combination(-1.0, code, atoms, work.residual)
    misfit, length = dot(work.residual, work.residual), dot(u, u)
    if squared:
        dual = dot(u, query) - length / 4.0 - l2 * dot(code, code)
        return relative_gap(misfit + penalty, dual)
    shrink = 1.0 / max(1.0, math.sqrt(length))
    conjugate = _excess(correlations, correlations, shrink - 1.0, l1) / (4.0 * l2)
    return relative_gap(math.sqrt(misfit) + penalty, shrink * dot(u, query) - conjugate)


@helper
def _newton_step(
    atoms: np.ndarray, query: np.ndarray, l1: np.ndarray, l2: float, sigma: float, work: _Work
) -> None:
    """Move u along the Newton direction, with Armijo backtracking."""
    u, step = work.u, work.step
    for i in range(len(u)):
        step[i] = work.residual[i] - sigma * u[i]
    cholesky_solve(work.factor, step)
    correlate(atoms, step, work.rates)
    decrease = dot(step, work.residual) - sigma * dot(step, u)
    linear, quadratic = sigma * dot(step, u) - dot(step, query), sigma * dot(step, step) / 2.0
    before, t = _excess(work.correlations, work.rates, 0.0, l1), 1.0
    for _ in range(60):
        excess = _excess(work.correlations, work.rates, t, l1)
        change = t * linear + t * t * quadratic + (excess - before) / (4.0 * l2)
        if change <= -1e-4 * t * decrease + 1e-14 * before / l2:
            break
        t /= 2.0
    add_scaled(t, step, u)
    add_scaled(t, work.rates, work.correlations)


@inlined
def _start_from_signs(
    atoms: np.ndarray,
    query: np.ndarray,
    signs: np.ndarray,
    l1: np.ndarray,
    l2: float,
    work: _Work,
    code: np.ndarray,
) -> None:
    """Set u to the optimum that the squared loss has if the code has these signs."""
    for j in range(len(code)):
        code[j] = signs[j]
    _track_support(atoms, code, work)
    for j in range(len(code)):
        code[j] *= l1[j]
    copy(query, work.u)
    add_combination(0.5 / l2, code, atoms, work.u)
    factor_shifted(work.outer, len(query), 0.5 / l2, 0.5, work.factor)
    cholesky_solve(work.factor, work.u)


@helper
def _next_sigma(sigma: float, work: _Work) -> float:
    """A Moré–Sorensen step towards ‖u‖ = 1, taken once u nearly solves σu = r."""
    u = work.u
    length, error = math.sqrt(dot(u, u)), 0.0
    for i in range(len(u)):
        error += (work.residual[i] - sigma * u[i]) ** 2
    if math.sqrt(error) > 0.3 * sigma * abs(length - 1.0) + 1e-15:
        return sigma
    copy(u, work.step)
    linalg.solve_triangle(work.factor, linalg.TRANSPOSED, work.step)
    proposal = sigma + (length - 1.0) * length**2 / dot(work.step, work.step)
    return min(max(proposal, sigma / 30.0, _LEAST_SIGMA), sigma * 30.0)


@kernel
def _solve_all(
    atoms: np.ndarray,
    full_outer: np.ndarray,
    queries: np.ndarray,
    guesses: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    squared: bool,
    work: _Work,
    codes: np.ndarray,
    gaps: np.ndarray,
) -> None:
    m = atoms.shape[1]
    factor_shifted(full_outer, m, 0.5 / l2[0], 0.5, work.ridge)
    for q in range(len(queries)):
        query, sigma = queries[q], 0.5
        copy(full_outer, work.outer)
        for j in range(len(atoms)):
            work.counted[j] = True
        if not len(guesses):
            copy(query, work.u)
            cholesky_solve(work.ridge, work.u)
        for k in range(len(l2)):
            code = codes[k, q]
            if len(guesses):
                _start_from_signs(atoms, query, guesses[k, q], l1[k], l2[k], work, code)
            correlate(atoms, work.u, work.correlations)
            for _ in range(300):
                gaps[k, q] = _decode(atoms, query, l1[k], l2[k], squared, work, code)
                if gaps[k, q] <= _TARGET_GAP:
                    break
                _track_support(atoms, code, work)
                if not factor_shifted(work.outer, m, 0.5 / l2[k], sigma, work.factor):
                    sigma *= 100.0
                    continue
                moved = sigma if squared else _next_sigma(sigma, work)
                if moved != sigma and not factor_shifted(
                    work.outer, m, 0.5 / l2[k], moved, work.factor
                ):
                    break
                sigma = moved
                _newton_step(atoms, query, l1[k], l2[k], sigma, work)


def guess_signs(
    atoms: np.ndarray, outer: np.ndarray, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray
) -> np.ndarray:
    """Signs of the codes, of shape (n_steps, n_queries, n_samples). `outer` is AAᵀ.

    The dual optimum solves (l2·I + AAᵀ)u = 2·l2·y + A·clip(Aᵀu, ±l1), which is diagonal on the axes
    of AAᵀ. A few rounds of that iteration find most signs, by matrix products that all queries
    share. Single precision will do for that.
    """
    variances, axes = np.linalg.eigh(outer)
    inverses = 1 / (np.maximum(variances, 0.0) + l2[:, None])
    shrinkages = 2 * l2[:, None] * inverses
    rows, targets = _singles(atoms @ axes), _singles(queries @ axes)
    u = _singles(targets * shrinkages[0])  # ridge regression
    batch = targets, u, np.zeros_like(u), np.zeros_like(u), u @ rows.T  # a row for each query
    limits = _singles(np.minimum(l1, np.finfo(np.float32).max))
    signs = np.empty((len(l2), len(queries), len(atoms)), np.int8)
    columns = _singles(rows.T)
    for rest in zip(limits, _singles(inverses), _singles(shrinkages), signs, strict=True):
        _iterate(rows, columns, batch, *rest)
    return signs


def _singles(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.float32)


@kernel
def _iterate(
    rows: np.ndarray,
    columns: np.ndarray,
    batch: tuple[np.ndarray, ...],
    limits: np.ndarray,
    inverse: np.ndarray,
    shrinkage: np.ndarray,
    signs: np.ndarray,
) -> None:
    """Polyak's heavy ball, tuned for an error that shrinks by `rate` in each round."""
    queries, u, velocity, pulls, correlations = batch
    zeros = 0
    for q in range(len(queries)):
        for j in range(len(limits)):
            zeros += abs(correlations[q, j]) < limits[j]
    share = zeros / correlations.size
    rate = _SLOWEST_RATE * share
    stride, momentum = np.float32((1 + rate) ** 2), np.float32(rate**2)
    for done in range(1 + round(share * (_MOST_ROUNDS - 1))):
        for q in range(len(queries)):
            for j in range(len(limits)):
                correlations[q, j] = max(min(correlations[q, j], limits[j]), -limits[j])
        linalg.multiply_singles(correlations, rows, pulls)
        kept = momentum if done else np.float32(0.0)
        for q in range(len(queries)):
            for i in range(len(inverse)):
                plain = shrinkage[i] * queries[q, i] + inverse[i] * pulls[q, i]
                velocity[q, i] = stride * (plain - u[q, i]) + kept * velocity[q, i]
                u[q, i] += velocity[q, i]
        linalg.multiply_singles(u, columns, correlations)
    for q in range(len(queries)):
        for j in range(len(limits)):
            signs[q, j] = (correlations[q, j] > limits[j]) - (correlations[q, j] < -limits[j])
