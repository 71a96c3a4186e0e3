"""The lasso by homotopy.

On the active set S with signs s, every correlation a_jᵀr equals s_j·τ. As τ falls by t, the code
moves by t·d with d = G_SS⁻¹s, until a sample enters or leaves. One path passes every λ.

The method is that of Osborne, Presnell and Turlach ("A new approach to variable selection in least
squares problems", 2000), which Efron, Hastie, Johnstone and Tibshirani (2004) call LARS-lasso.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sgr_cli.solvers.compiling import helper, kernel
from sgr_cli.solvers.linalg import add_combination, add_scaled, clear, copy, correlate, dot, vectors
from sgr_cli.solvers.solution import norm_gap

_DEPENDENT_PIVOT = 1e-11
_PARALLEL_RATE = 1e-9
_ROUNDING = 1e-13
_LARGEST_GRAM = 4096


class _Path(NamedTuple):
    """Arrays of one homotopy. The first group has a slot for each active sample."""

    active: np.ndarray
    places: np.ndarray  # which of `gram_rows` is the sample's, so that those need not shift
    factor: np.ndarray  # L, row by row, with LLᵀ = G_SS
    gram_rows: np.ndarray
    row_weights: np.ndarray
    signs: np.ndarray
    values: np.ndarray
    direction: np.ndarray
    half_solved: np.ndarray  # L⁻¹s

    correlations: np.ndarray
    rates: np.ndarray  # how fast each correlation falls with τ
    entry_times: np.ndarray
    barred: np.ndarray  # ∞ for samples that are active, or depend on the active ones; else 0
    checked: np.ndarray  # correlations computed afresh, for the gap

    line: np.ndarray  # r(τ) = line[0] + τ·line[1]
    residual: np.ndarray


def solve_lasso(
    atoms: np.ndarray, queries: np.ndarray, lams: np.ndarray, squared: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Codes (n_lambdas, n_queries, n_samples) and gaps, for λ in falling order."""
    (n, m), most = atoms.shape, min(atoms.shape) + 1
    # A Gram matrix pays only where many queries share it.
    shared = n <= _LARGEST_GRAM and 100 * len(queries) >= n
    gram = atoms @ atoms.T if shared else np.empty((0, 0))
    path = _Path(
        active=np.zeros(most, np.int64),
        places=np.zeros(most, np.int64),
        factor=np.zeros((most, most)),
        gram_rows=np.zeros((most, n)),
        line=np.zeros((2, m)),
        residual=np.zeros(m),
        **vectors(most, "row_weights", "signs", "values", "direction", "half_solved"),
        **vectors(n, "correlations", "rates", "entry_times", "barred", "checked"),
    )
    codes = np.zeros((len(lams), len(queries), n))
    gaps = np.full((len(lams), len(queries)), np.inf)
    _solve_all(atoms, gram, queries, lams, squared, path, codes, gaps)
    return codes, gaps


@helper
def _enter(atoms: np.ndarray, gram: np.ndarray, path: _Path, size: int, j: int) -> int:
    """Add sample j and a row of L, unless j depends on the active samples. Returns the size."""
    path.barred[j] = np.inf
    if size == len(path.active) - 1:
        return size
    factor, row, products = path.factor, path.factor[size], path.gram_rows[size]
    if len(gram):
        copy(gram[j], products)
    else:
        correlate(atoms, atoms[j], products)
    for i in range(size):
        total = products[path.active[i]]
        for k in range(i):
            total -= row[k] * factor[i, k]
        row[i] = total * (1.0 / factor[i, i])  # the division need not wait for the sum
    pivot = products[j] - dot(row[:size], row)
    if pivot <= _DEPENDENT_PIVOT * products[j]:
        return size
    row[size] = math.sqrt(pivot)
    sign = math.copysign(1.0, path.correlations[j])
    path.active[size], path.places[size], path.signs[size], path.values[size] = j, size, sign, 0.0
    path.half_solved[size] = (sign - dot(row[:size], path.half_solved)) / row[size]
    return size + 1


@helper
def _leave(path: _Path, size: int, slot: int) -> int:
    """Drop one active sample, and make L triangular again by Givens rotations, of L⁻¹s too."""
    factor, solved = path.factor, path.half_solved
    size, vacated = size - 1, path.places[slot]
    copy(path.gram_rows[size], path.gram_rows[vacated])
    for i in range(slot, size):
        path.active[i], path.signs[i] = path.active[i + 1], path.signs[i + 1]
        path.values[i], path.places[i] = path.values[i + 1], path.places[i + 1]
        copy(factor[i + 1, : i + 2], factor[i])
    for i in range(slot, size):
        length = math.sqrt(factor[i, i] ** 2 + factor[i, i + 1] ** 2)
        cos, sin = factor[i, i] / length, factor[i, i + 1] / length
        for k in range(i, size):
            left, right = factor[k, i], factor[k, i + 1]
            factor[k, i], factor[k, i + 1] = cos * left + sin * right, cos * right - sin * left
        left, right = solved[i], solved[i + 1]
        solved[i], solved[i + 1] = cos * left + sin * right, cos * right - sin * left
    clear(path.barred)
    for i in range(size):
        path.barred[path.active[i]] = np.inf
        if path.places[i] == size:
            path.places[i] = vacated
    return size


@helper
def _aim(path: _Path, size: int) -> None:
    """d = L⁻ᵀ(L⁻¹s), and rates = G[:, S] d."""
    direction, factor = path.direction, path.factor
    copy(path.half_solved[:size], direction)
    for i in range(size - 1, -1, -1):
        value = direction[i] * (1.0 / factor[i, i])
        direction[i] = path.row_weights[path.places[i]] = value
        for k in range(i):
            direction[k] -= value * factor[i, k]
    clear(path.rates)
    add_combination(1.0, path.row_weights[:size], path.gram_rows, path.rates)


@helper
def _next_event(path: _Path, size: int, tau: float) -> tuple[float, int, int]:
    """How far τ can fall, with the sample that then enters or the slot that leaves (else −1)."""
    times, rates, correlations = path.entry_times, path.rates, path.correlations
    for j in range(len(times)):
        # The bound that a correlation meets is the one on the side where it would end at τ = 0.
        side = math.copysign(1.0, correlations[j] - tau * rates[j])
        closing = 1.0 - side * rates[j]
        time = max(tau - side * correlations[j], 0.0) / closing
        times[j] = time + path.barred[j] if closing > _PARALLEL_RATE else np.inf
    step, entering, leaving = tau, -1, -1
    for j in range(len(times)):
        if times[j] < step:
            step, entering = times[j], j
    for i in range(size):
        if path.direction[i] * path.signs[i] < 0.0:
            time = max(-path.values[i] / path.direction[i], 0.0)
            if time < step:
                step, entering, leaving = time, -1, i
    return step, entering, leaving


@helper
def _segment(atoms: np.ndarray, query: np.ndarray, path: _Path, size: int, tau: float) -> None:
    """Fill in the line that the residual follows. Its two vectors are orthogonal."""
    line = path.line
    copy(query, line[0])
    clear(line[1])
    for i in range(size):
        j, slope = path.active[i], path.direction[i]
        value = path.values[i] + tau * slope
        for k in range(len(query)):
            line[0, k] -= value * atoms[j, k]
            line[1, k] += slope * atoms[j, k]


@helper
def _l2_target(line: np.ndarray, lam: float) -> float:
    """The τ with τ = λ‖r(τ)‖, where ‖r‖² = a + bτ²."""
    room = 1.0 - lam**2 * dot(line[1], line[1])
    return lam * math.sqrt(dot(line[0], line[0]) / room) if room > 0.0 else np.inf


@helper
def _gap(
    atoms: np.ndarray, query: np.ndarray, code: np.ndarray, lam: float, squared: bool, path: _Path
) -> float:
    """The gap from the residual as the dual point. Where that is 0, its direction serves."""
    residual, correlations = path.residual, path.checked
    copy(query, residual)
    add_combination(-1.0, code, atoms, residual)
    size = 0.0
    for j in range(len(code)):
        size += abs(code[j])
    gap = np.inf
    for attempt in range(1 if squared else 2):
        point = path.line[1] if attempt else residual
        correlate(atoms, point, correlations)
        largest = 0.0
        for j in range(len(code)):
            largest = max(largest, abs(correlations[j]))
        gap = min(gap, norm_gap(query, residual, lam * size, point, largest / lam, squared))
    return gap


@kernel
def _solve_all(
    atoms: np.ndarray,
    gram: np.ndarray,
    queries: np.ndarray,
    lams: np.ndarray,
    squared: bool,
    path: _Path,
    codes: np.ndarray,
    gaps: np.ndarray,
) -> None:
    for q in range(len(queries)):
        query = queries[q]
        correlate(atoms, query, path.correlations)
        clear(path.barred)
        tau, k = 0.0, 0
        size: Any = np.int64(0)  # numba would compile each callee again for a literal 0
        for j in range(len(atoms)):
            tau = max(tau, abs(path.correlations[j]))
        for _ in range(50 * len(path.active) + 200):
            _aim(path, size)
            step, entering, leaving = _next_event(path, size, tau)
            if not squared:
                _segment(atoms, query, path, size, tau)
            while k < len(lams):
                target = min(lams[k] / 2.0 if squared else _l2_target(path.line, lams[k]), tau)
                if target < tau - step - _ROUNDING:
                    break
                code = codes[k, q]
                for i in range(size):
                    code[path.active[i]] = path.values[i] + (tau - target) * path.direction[i]
                gaps[k, q] = _gap(atoms, query, code, lams[k], squared, path)
                k += 1
            if k == len(lams):
                break
            tau -= step
            add_scaled(step, path.direction[:size], path.values)
            add_scaled(-step, path.rates, path.correlations)
            if leaving >= 0:
                size = _leave(path, size, leaving)
            elif entering >= 0:
                size = _enter(atoms, gram, path, size, entering)
