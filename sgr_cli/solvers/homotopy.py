"""The lasso, min loss(y − Aw) + λ‖w‖₁, by homotopy.

On the active set S with signs s, every correlation a_jᵀr equals s_j·τ. As τ falls by t, the code
moves by t·d with d = G_SS⁻¹s, where G = AᵀA is the Gram matrix. At a breakpoint, a sample enters or
leaves. One path passes every λ: at τ = λ/2 for the squared loss, and at τ = λ‖r‖ for the l2 loss.

The method is that of Osborne, Presnell and Turlach ("A new approach to variable selection in least
squares problems", 2000), which Efron, Hastie, Johnstone and Tibshirani (2004) call LARS-lasso.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sgr_cli.solvers.compiling import helper, kernel
from sgr_cli.solvers.linalg import add_combination, add_scaled, clear, copy, dot, matvec, vectors
from sgr_cli.solvers.solution import Solution, norm_gap

_MIN_PIVOT = 1e-11  # relative to ‖a_j‖². Below it, a sample depends on the active ones
_MIN_CLOSING_RATE = 1e-9  # below it, a correlation runs parallel to its bound
_ROUNDING = 1e-13
_MAX_GRAM_SIZE = 4096  # in samples


class _HomotopyWorkspace(NamedTuple):
    """The arrays of one path."""

    # An entry for each active sample, in the order in which they entered.
    active: np.ndarray
    signs: np.ndarray
    weights: np.ndarray
    direction: np.ndarray  # d
    factor: np.ndarray  # L, row by row, with LLᵀ = G_SS
    half_solved: np.ndarray  # L⁻¹s
    gram_slots: np.ndarray  # which of `gram_rows` is the sample's, so that those need not shift
    gram_rows: np.ndarray
    direction_by_slot: np.ndarray  # d, in the order of `gram_rows`

    # An entry for each sample.
    correlations: np.ndarray
    rates: np.ndarray  # how fast each correlation falls with τ
    entry_steps: np.ndarray  # how far τ must fall for the sample to enter
    excluded: np.ndarray  # ∞ for samples that are active, or depend on the active ones; else 0
    exact_correlations: np.ndarray  # computed afresh, for the duality gap

    segment: np.ndarray  # up to the next breakpoint, r(τ) = segment[0] + τ·segment[1]
    residual: np.ndarray


def solve_lasso(
    atoms: np.ndarray, queries: np.ndarray, lams: np.ndarray, squared: bool
) -> Solution:
    """Code every query at every λ, which must be in decreasing order."""
    (n_samples, n_features), capacity = atoms.shape, min(atoms.shape) + 1
    # The whole Gram matrix is worth computing only if many queries share it.
    precompute = n_samples <= _MAX_GRAM_SIZE and 100 * len(queries) >= n_samples
    gram = atoms @ atoms.T if precompute else np.empty((0, 0))
    work = _HomotopyWorkspace(
        active=np.zeros(capacity, np.int64),
        gram_slots=np.zeros(capacity, np.int64),
        factor=np.zeros((capacity, capacity)),
        gram_rows=np.zeros((capacity, n_samples)),
        segment=np.zeros((2, n_features)),
        residual=np.zeros(n_features),
        **vectors(capacity, "signs", "weights", "direction", "half_solved", "direction_by_slot"),
        **vectors(n_samples, "correlations", "exact_correlations"),
        **vectors(n_samples, "rates", "entry_steps", "excluded"),
    )
    solution = Solution.zeros(len(lams), len(queries), n_samples, gap=np.inf)
    _follow_paths(atoms, gram, queries, lams, squared, work, solution.codes, solution.gaps)
    return solution


@kernel
def _follow_paths(
    atoms: np.ndarray,
    gram: np.ndarray,
    queries: np.ndarray,
    lams: np.ndarray,
    squared: bool,
    work: _HomotopyWorkspace,
    codes: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Follow each query's path from w = 0, and fill in the code and gap at each λ on the way."""
    for q in range(len(queries)):
        query = queries[q]
        matvec(atoms, query, work.correlations)
        clear(work.excluded)
        tau, k = 0.0, 0
        n_active: Any = np.int64(0)  # numba would compile each callee again for a literal 0
        for j in range(len(atoms)):
            tau = max(tau, abs(work.correlations[j]))
        for _ in range(50 * len(work.active) + 200):
            _update_direction(work, n_active)
            step, entering, leaving = _next_breakpoint(work, n_active, tau)
            if not squared:
                _update_segment(atoms, query, work, n_active, tau)
            while k < len(lams):  # every λ that lies before the breakpoint
                target = min(lams[k] / 2.0 if squared else _l2_target(work.segment, lams[k]), tau)
                if target < tau - step - _ROUNDING:
                    break
                code = codes[k, q]
                for i in range(n_active):
                    code[work.active[i]] = work.weights[i] + (tau - target) * work.direction[i]
                gaps[k, q] = _duality_gap(atoms, query, code, lams[k], squared, work)
                k += 1
            if k == len(lams):
                break
            tau -= step
            add_scaled(step, work.direction[:n_active], work.weights)
            add_scaled(-step, work.rates, work.correlations)
            if leaving >= 0:
                n_active = _deactivate(work, n_active, leaving)
            elif entering >= 0:
                n_active = _activate(atoms, gram, work, n_active, entering)


@helper
def _update_direction(work: _HomotopyWorkspace, n_active: int) -> None:
    """Set d = L⁻ᵀ(L⁻¹s) by back substitution, and rates = G[:, S] d."""
    direction, factor = work.direction, work.factor
    copy(work.half_solved[:n_active], direction)
    for i in range(n_active - 1, -1, -1):
        value = direction[i] * (1.0 / factor[i, i])
        direction[i] = work.direction_by_slot[work.gram_slots[i]] = value
        for k in range(i):
            direction[k] -= value * factor[i, k]
    clear(work.rates)
    add_combination(1.0, work.direction_by_slot[:n_active], work.gram_rows, work.rates)


@helper
def _next_breakpoint(work: _HomotopyWorkspace, n_active: int, tau: float) -> tuple[float, int, int]:
    """Return how far τ can fall, the sample that then enters, and the position that leaves.

    At least one of the last two is −1.
    """
    entry_steps, rates, correlations = work.entry_steps, work.rates, work.correlations
    for j in range(len(entry_steps)):
        # The bound that a correlation meets is the one on the side where it would end at τ = 0.
        side = math.copysign(1.0, correlations[j] - tau * rates[j])
        closing_rate = 1.0 - side * rates[j]
        distance = max(tau - side * correlations[j], 0.0) / closing_rate
        entry_steps[j] = distance + work.excluded[j] if closing_rate > _MIN_CLOSING_RATE else np.inf
    step, entering, leaving = tau, -1, -1
    for j in range(len(entry_steps)):
        if entry_steps[j] < step:
            step, entering = entry_steps[j], j
    for i in range(n_active):
        if work.direction[i] * work.signs[i] < 0.0:
            distance = max(-work.weights[i] / work.direction[i], 0.0)
            if distance < step:
                step, entering, leaving = distance, -1, i
    return step, entering, leaving


@helper
def _activate(
    atoms: np.ndarray, gram: np.ndarray, work: _HomotopyWorkspace, n_active: int, j: int
) -> int:
    """Add sample j and a row of L, unless j depends on the active samples. Return their number."""
    work.excluded[j] = np.inf
    if n_active == len(work.active) - 1:
        return n_active
    factor, row, gram_row = work.factor, work.factor[n_active], work.gram_rows[n_active]
    if len(gram):
        copy(gram[j], gram_row)
    else:
        matvec(atoms, atoms[j], gram_row)
    for i in range(n_active):
        total = gram_row[work.active[i]]
        for k in range(i):
            total -= row[k] * factor[i, k]
        row[i] = total * (1.0 / factor[i, i])  # the division need not wait for the sum
    pivot = gram_row[j] - dot(row[:n_active], row)
    if pivot <= _MIN_PIVOT * gram_row[j]:
        return n_active
    row[n_active] = math.sqrt(pivot)
    sign = math.copysign(1.0, work.correlations[j])
    work.active[n_active], work.gram_slots[n_active] = j, n_active
    work.signs[n_active], work.weights[n_active] = sign, 0.0
    work.half_solved[n_active] = (sign - dot(row[:n_active], work.half_solved)) / row[n_active]
    return n_active + 1


@helper
def _deactivate(work: _HomotopyWorkspace, n_active: int, position: int) -> int:
    """Drop the active sample at this position, and return the number that are left.

    Givens rotations make L triangular again, and are also applied to L⁻¹s.
    """
    factor, solved = work.factor, work.half_solved
    n_active, vacated = n_active - 1, work.gram_slots[position]
    copy(work.gram_rows[n_active], work.gram_rows[vacated])
    for i in range(position, n_active):
        work.active[i], work.signs[i] = work.active[i + 1], work.signs[i + 1]
        work.weights[i], work.gram_slots[i] = work.weights[i + 1], work.gram_slots[i + 1]
        copy(factor[i + 1, : i + 2], factor[i])
    for i in range(position, n_active):
        length = math.sqrt(factor[i, i] ** 2 + factor[i, i + 1] ** 2)
        cos, sin = factor[i, i] / length, factor[i, i + 1] / length
        for k in range(i, n_active):
            left, right = factor[k, i], factor[k, i + 1]
            factor[k, i], factor[k, i + 1] = cos * left + sin * right, cos * right - sin * left
        left, right = solved[i], solved[i + 1]
        solved[i], solved[i + 1] = cos * left + sin * right, cos * right - sin * left
    clear(work.excluded)
    for i in range(n_active):
        work.excluded[work.active[i]] = np.inf
        if work.gram_slots[i] == n_active:
            work.gram_slots[i] = vacated
    return n_active


@helper
def _update_segment(
    atoms: np.ndarray, query: np.ndarray, work: _HomotopyWorkspace, n_active: int, tau: float
) -> None:
    """Fill in the line that the residual follows. Its two vectors are orthogonal."""
    segment = work.segment
    copy(query, segment[0])
    clear(segment[1])
    for i in range(n_active):
        j, slope = work.active[i], work.direction[i]
        value = work.weights[i] + tau * slope
        for k in range(len(query)):
            segment[0, k] -= value * atoms[j, k]
            segment[1, k] += slope * atoms[j, k]


@helper
def _l2_target(segment: np.ndarray, lam: float) -> float:
    """Return the τ with τ = λ‖r(τ)‖ on this segment, or infinity if there is none."""
    divisor = 1.0 - lam**2 * dot(segment[1], segment[1])
    return lam * math.sqrt(dot(segment[0], segment[0]) / divisor) if divisor > 0.0 else np.inf


@helper
def _duality_gap(
    atoms: np.ndarray,
    query: np.ndarray,
    code: np.ndarray,
    lam: float,
    squared: bool,
    work: _HomotopyWorkspace,
) -> float:
    """Return the gap at the dual point r. The l2 loss can have r = 0, so it also tries dr/dτ."""
    residual, correlations = work.residual, work.exact_correlations
    copy(query, residual)
    add_combination(-1.0, code, atoms, residual)
    l1_norm = 0.0
    for j in range(len(code)):
        l1_norm += abs(code[j])
    gap = np.inf
    for attempt in range(1 if squared else 2):
        u = work.segment[1] if attempt else residual
        matvec(atoms, u, correlations)
        largest = 0.0
        for j in range(len(code)):
            largest = max(largest, abs(correlations[j]))
        gap = min(gap, norm_gap(query, residual, lam * l1_norm, u, largest / lam, squared))
    return gap
