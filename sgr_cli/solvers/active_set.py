"""Sparse codes over many samples, by an active-set method whose queries share every pass.

The penalty is Σ l1_j|w_j| + l2_j w_j². A code is optimal when each correlation a_jᵀr − l2_j w_j
equals sign(w_j)·l1_j/2 on the support S, and is no larger off it. In each round, one matrix product
gives the correlations of all samples for all queries. Each query then solves exactly on its support
and the few candidates B that break their bounds most, by the method of Goldfarb and Idnani ("A
numerically stable dual method for solving strictly convex quadratic programs", 1983).

That takes place in a tableau: the Gram matrix G of S and B, swept on S (Goodnight, "A tutorial on
the SWEEP operator", 1979). Its blocks are −G_SS⁻¹, G_BS G_SS⁻¹ and the Schur complement. A sample
enters or leaves by one more sweep, which has rank one. A round only collects these, and applies
them all as one product.

The l2 loss takes no squares here. Its code is that of the bounds σ·l1 at which σ = ‖r‖.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from sgr_cli.solvers.compiling import helper, kernel
from sgr_cli.solvers.linalg import add_combination, add_scaled, clear, copy, dot
from sgr_cli.solvers.solution import TARGET_GAP, Solution, weighted_gap

_CANDIDATES = 48
_DEPENDENT_PIVOT = 1e-10  # this and the next are shares of the query's squared norm
_ROUNDING = 1e-14
_MOST_IDLE_ROUNDS = 20
_MOST_DRIFT = 1e-7  # as a share of ‖r‖
# An exact fit under the l2 loss has σ = 0, where the correlations drown in rounding. But any σ that
# gives the same support will do, so σ goes below this only while the gap stays too large.
_CAUTIOUS_SIGMA = 1e-4


def solve_active_set(
    passes: list[np.ndarray],
    queries: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    starts: np.ndarray,
    squared: bool,
) -> Solution:
    """One code for each row of `queries`, `l1`, `l2` and `starts`, which may be any codes.

    `passes` holds the atoms in rising precision, and the last, in double, gives the gaps.
    """
    atoms, kind = passes[-1], _Support if squared else _ScaledSupport
    supports = [kind(atoms, *each) for each in zip(queries, l1, l2, starts, strict=True)]
    for rows in passes:
        live = supports
        for _ in range(100 + min(atoms.shape)):
            correlations = np.array([each.residual for each in live], rows.dtype) @ rows.T
            live = [each for each, row in zip(live, correlations, strict=True) if each.advance(row)]
            if not live:
                break
    return Solution.of(np.array([s.code for s in supports]), np.array([s.gap for s in supports]))


class _Support:
    """One query's samples that have a weight, with −G_SS⁻¹. Correlations are bounded by σ·l1."""

    squared = True

    def __init__(
        self,
        atoms: np.ndarray,
        query: np.ndarray,
        l1: np.ndarray,
        l2: np.ndarray,
        start: np.ndarray,
    ) -> None:
        self.atoms, self.query, self.l1, self.l2 = atoms, query, l1, l2
        self.members = start.nonzero()[0]
        self.weights = start[self.members]
        self.signs = np.sign(self.weights)
        self._invert()
        self.code, self.gap = start, np.inf  # the best so far
        self.idle = 0  # rounds in a row in which no sample entered or left
        self.sigma = 0.5 if self.squared else np.linalg.norm(self.residual) + 2 * _CAUTIOUS_SIGMA
        self.is_stale = True  # the weights belong to other bounds

    def advance(self, correlations: np.ndarray) -> bool:
        """Take a round, given Aᵀr. False where correlations of this precision can bring no more."""
        is_exact = correlations.dtype == float
        if is_exact and not self.is_stale:
            code, (weights, residual) = np.zeros(len(correlations)), self._answer()
            code[self.members] = weights
            problem = self.query, residual, code, self.l1, self.l2
            gap = weighted_gap(*problem, self.residual, correlations, 1 / self.sigma, self.squared)
            if gap < self.gap:
                self.code, self.gap = code, gap
            if gap <= TARGET_GAP or self.idle > _MOST_IDLE_ROUNDS:
                return False
        excess = np.abs(correlations) - self.sigma * self.l1
        excess[self.members] = 0.0
        found = (excess > 0).nonzero()[0]
        if len(found) > _CANDIDATES:
            found = found[excess[found].argpartition(-_CANDIDATES)[-_CANDIDATES:]]
        self._move_sigma(excess, is_stuck=is_exact and self.idle >= 2)
        may_gain = self.is_stale or (len(found) and not self.idle)
        if not (is_exact or may_gain):
            return False
        self._improve(found)
        return True

    def _answer(self) -> tuple[np.ndarray, np.ndarray]:
        """The support's weights in the code, and their residual."""
        return self.weights, self.residual

    def _move_sigma(self, excess: np.ndarray, is_stuck: bool) -> None:
        """The squared loss keeps σ = ½."""

    def _invert(self) -> None:
        """Compute the inverse afresh. If the support's samples are dependent, start from none."""
        rows, self.inverse = self.atoms[self.members], np.zeros((0, 0))
        if len(rows):
            gram = rows @ rows.T + np.diag(self.l2[self.members])
            factor, failed = lapack.dpotrf(gram)
            if failed or factor.diagonal().min() ** 2 < _DEPENDENT_PIVOT * gram.max() / 100:
                self.members, self.weights, self.signs = np.zeros(0, int), *np.zeros((2, 0))
            else:
                root = lapack.dtrtri(factor)[0]
                self.inverse = -(root @ root.T)
        self.residual = self.query - self.weights @ rows[: len(self.members)]

    def _improve(self, candidates: np.ndarray) -> None:
        """Solve exactly on the support and the candidates."""
        size, members = len(self.members), np.concatenate([self.members, candidates])
        rows = self.atoms.take(members, axis=0)
        cross = rows[size:] @ rows.T  # the candidates' rows of G, which become the tableau's
        solved = cross[:, :size] @ self.inverse
        cross[:, size:] += solved @ cross[:, :size].T
        np.negative(solved, out=cross[:, :size])
        state, sweeps = np.zeros((8, len(members))), np.empty((3 * len(members), len(members)))
        weights, signs, correlations = state[0], state[1], state[2]
        weights[:size], signs[:size] = self.weights, self.signs
        correlations[:] = rows @ self.residual
        pivots, order = np.empty((2, len(sweeps))), np.empty(len(members), np.int64)
        problem = members, self.l1, self.l2, self.sigma, self.query @ self.query
        count, kept, unmoved = _pivot(*problem, self.inverse, cross, state, sweeps, pivots, order)
        order = order[:kept]
        if count:
            updates = sweeps[:count].take(order, axis=1)
            inverse = (updates.T / -pivots[0, :count]) @ updates
            _add_block(self.inverse, order[:unmoved], inverse)
            self.inverse = inverse
        self.members, self.weights, self.signs = members[order], weights[order], signs[order]
        self.residual = self.query - weights @ rows
        self.idle, self.is_stale = 0 if count else self.idle + 1, False
        if count:  # rounding builds up in the inverse, and shows in what it predicted
            drift = rows[:8] @ self.residual - self.l2[members[:8]] * weights[:8] - correlations[:8]
            if drift @ drift > _MOST_DRIFT**2 * (self.residual @ self.residual + 1e-16):
                self._invert()


class _ScaledSupport(_Support):
    """The l2 loss. On a fixed support r = rest + σ·rate, and the two are orthogonal.

    That gives the target, the σ with σ = ‖r‖, if the support stays as it is.
    """

    squared = False
    low, high = 0.0, np.inf  # a bracket for σ

    def _improve(self, candidates: np.ndarray) -> None:
        super()._improve(candidates)
        slope, rows = self.inverse @ (self.signs * self.l1[self.members]), self.atoms[self.members]
        rate = -slope @ rows
        room, rest = 1.0 - rate @ rate, self.residual - self.sigma * rate
        self.target = math.sqrt(rest @ rest / room) if room > 0 else 1.5 * self.sigma
        weights = self.weights + (self.target - self.sigma) * slope
        self.at_target = weights, self.query - weights @ rows

    def _answer(self) -> tuple[np.ndarray, np.ndarray]:
        return self.at_target

    def _move_sigma(self, excess: np.ndarray, is_stuck: bool) -> None:
        """Move σ towards its target, but not below half of where no bound would be broken.

        Further down, most of the samples that entered would have to leave again.
        """
        if self.is_stale:
            return
        l1 = self.l1.max(where=excess > 0, initial=1e-300)
        unbroken = self.sigma + max(excess.max(), 0.0) / l1
        moved = max(self.target, min(self.sigma, unbroken / 2))
        is_cautious = min(moved, self.sigma) <= _CAUTIOUS_SIGMA and not is_stuck
        if is_cautious or abs(moved - self.sigma) <= 1e-9 * moved:
            return
        if excess.max() <= 0 and abs(moved - self.sigma) > 1e-4 * moved:
            is_low = moved > self.sigma
            self.low, self.high = (self.sigma, self.high) if is_low else (self.low, self.sigma)
        if not self.low <= moved <= self.high:  # the target lies beyond this support
            moved = (self.low + min(self.high, 2 * self.sigma)) / 2
        self.sigma, self.is_stale = moved, True


class _Tableau(NamedTuple):
    inverse: np.ndarray  # the block of S, at the start of the round
    cross: np.ndarray  # the rows of B, likewise
    sweeps: np.ndarray  # the tableau has since lost vvᵀ/pivot, for each row v
    pivots: np.ndarray
    scales: np.ndarray  # room to work in
    swept: np.ndarray  # 1 for a sample whose row and column come from `sweeps` alone
    diagonal: np.ndarray


@helper
def _column(tableau: _Tableau, count: int, j: int) -> None:
    """Fetch column j after `count` sweeps, into the row that the next sweep takes."""
    inverse, cross, sweeps, pivots, scales, swept, _ = tableau
    out, size = sweeps[count], len(inverse)
    if swept[j]:
        clear(out)
    elif j >= size:
        copy(cross[j - size], out)
    else:
        copy(inverse[j], out)
        for b in range(len(cross)):
            out[size + b] = cross[b, j]
    for i in range(len(out)):
        out[i] = 0.0 if swept[i] else out[i]
    for p in range(count):
        scales[p] = sweeps[p, j] / pivots[p]
    add_combination(-1.0, scales[:count], sweeps, out)


@helper
def _sweep(tableau: _Tableau, count: int, j: int, direction: float) -> None:
    """Turn the column that was last fetched into a sweep: −1 lets j enter, and 1 lets it leave."""
    column, diagonal = tableau.sweeps[count], tableau.diagonal
    tableau.pivots[count], scale = column[j], 1.0 / column[j]
    for p in range(count):
        tableau.sweeps[p, j] = 0.0
    column[j], tableau.swept[j], diagonal[j] = direction, 1.0, 0.0
    for i in range(len(column)):
        diagonal[i] -= scale * column[i] ** 2


@helper
def _add_column(
    scale: float, column: np.ndarray, signs: np.ndarray, dw: np.ndarray, dc: np.ndarray
) -> None:
    """A column moves the weights on the support, and the correlations off it."""
    for i in range(len(column)):
        dw[i] += scale * column[i] if signs[i] else 0.0
        dc[i] += 0.0 if signs[i] else scale * column[i]


@kernel
def _pivot(
    members: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    sigma: float,
    scale: float,
    inverse: np.ndarray,
    cross: np.ndarray,
    state: np.ndarray,
    sweeps: np.ndarray,
    pivots: np.ndarray,
    order: np.ndarray,
) -> tuple[int, int, int]:
    """Bring the support's correlations c to their bounds, then let in the samples beyond theirs.

    Weights and correlations move along (dw, dc), and a sample leaves when its weight reaches 0.
    `state` has a row for each vector below. `order` gets the new support, with the samples that
    were never swept first. Returns the numbers of sweeps, of the support, and of those first ones.
    """
    w, signs, c, bounds, dw, dc = state[0], state[1], state[2], state[3], state[4], state[5]
    swept, diagonal, size, least_pivot = state[6], state[7], len(inverse), _DEPENDENT_PIVOT * scale
    tableau = _Tableau(inverse, cross, sweeps, pivots[0], pivots[1], swept, diagonal)
    for i in range(len(w)):
        bounds[i] = sigma * l1[members[i]]
        if i < size:
            c[i] -= l2[members[i]] * w[i]
            dc[i], diagonal[i] = signs[i] * bounds[i] - c[i], inverse[i, i]
        else:
            cross[i - size, i] += l2[members[i]]
            dc[i], diagonal[i] = dot(dc[:size], cross[i - size]), cross[i - size, i]
    add_combination(1.0, dc[:size], inverse, dw[:size])
    count: Any = np.int64(0)  # numba would compile each callee again for a literal 0
    entering, left = -1, 1.0
    while True:
        if entering >= 0:
            excess, pivot = abs(c[entering]) - bounds[entering], diagonal[entering]
            left = excess / pivot if pivot > least_pivot else np.inf
        step, leaving = left, -1
        for i in range(len(w)):
            if -signs[i] * dw[i] * step > max(signs[i] * w[i], 0.0):
                step, leaving = max(-w[i] / dw[i], 0.0), i
        if not step < np.inf:
            break
        add_scaled(step, dw, w)
        add_scaled(step, dc, c)
        left -= step
        if leaving >= 0:
            _column(tableau, count, leaving)
            release = -dw[leaving] / sweeps[count, leaving]
            _add_column(release, sweeps[count], signs, dw, dc)
            dc[leaving] += release
            w[leaving] = dw[leaving] = signs[leaving] = 0.0
            _sweep(tableau, count, leaving, 1.0)
            count += 1
            continue
        if entering >= 0:
            _column(tableau, count, entering)
            _sweep(tableau, count, entering, -1.0)
            signs[entering], count = dw[entering], count + 1
        entering, best = -1, 0.0
        for i in range(len(w)):
            excess, pivot = abs(c[i]) - bounds[i], max(diagonal[i], least_pivot)
            if not signs[i] and excess > _ROUNDING * scale and excess**2 > best * pivot:
                entering, best = i, excess**2 / pivot
        if entering < 0 or count + len(w) >= len(sweeps):  # there must be room for all to leave
            break
        clear(state[4:6])
        sign = math.copysign(1.0, c[entering])
        _column(tableau, count, entering)
        _add_column(-sign, sweeps[count], signs, dw, dc)
        dw[entering] = sign
    kept = unmoved = 0
    for was_swept in (0.0, 1.0):
        unmoved = kept
        for i in range(len(w)):
            if not signs[i]:
                w[i] = 0.0
            elif swept[i] == was_swept:
                order[kept] = i
                kept += 1
    return count, kept, unmoved


@kernel
def _add_block(source: np.ndarray, kept: np.ndarray, target: np.ndarray) -> None:
    """Add the kept rows and columns of `source` to the leading block of `target`."""
    for a in range(len(kept)):
        row, out = source[kept[a]], target[a]
        for b in range(len(kept)):
            out[b] += row[np.uint64(kept[b])]
