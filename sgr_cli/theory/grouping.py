"""The grouping effect, by which similar samples get similar weights.

Definition 3 defines it, Theorem 3 bounds it, and Lemma 1 gives conditions on the penalty for it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from sgr_cli.common.errors import InputError, check_number
from sgr_cli.penalties import Penalty, SeparablePenalty
from sgr_cli.theory.validation import check_array, check_code, check_query, check_separable

_ZERO = 1e-6  # an interior-point solver leaves no exact zeros
_SLOPE_TOLERANCE = 1e-5  # for a code that a solver found
# Lemma 1's conditions are tested at these magnitudes.
_GRID = np.geomspace(1e-12, 1e12, 4801)  # neighbours differ by 1.2%
_ROUNDING = 1e-13
# Below this magnitude, rounding can hide the rise of a slope.
_MIN_RESOLVED = 1e-4
# A profile has few jumps. One that departs from its slope more often has the wrong slope.
_MAX_JUMPS = 10


@dataclass(frozen=True, eq=False)
class GroupingBound:
    """Both sides of Theorem 3, for each pair of non-zero weights."""

    pairs: np.ndarray  # (n_pairs, 2) row numbers
    differences: np.ndarray  # |f′(w_i) − f′(w_j)|, with λ included in f
    bounds: np.ndarray  # 2‖r‖√(2(1 − ρ_ij))

    @property
    def holds(self) -> bool:
        """Whether every difference is within its bound."""
        return bool((self.differences <= self.bounds + _SLOPE_TOLERANCE).all())


@dataclass(frozen=True)
class GroupingReport:
    """The numbers of Definition 3 for one code, over the pairs with a correlation above δ."""

    n_pairs: int
    largest_difference: float  # of |w_i − w_j|; NaN where there is no pair
    n_split: int  # pairs with one weight zero and the other at least ε in magnitude


def grouping_bound(
    samples: ArrayLike, query: ArrayLike, code: ArrayLike, penalty: str | Penalty, lam: float
) -> GroupingBound:
    """Evaluate Theorem 3 for a code of the squared loss, with ‖r‖ for the printed, looser ‖y‖.

    f′ comes from the penalty's formula, so a code that is not stationary can break the bound.

    Parameters
    ----------
    samples : array of shape (n_samples, n_features)
        The training samples, each of unit norm.
    query : array of shape (n_features,)
        The sample that is coded.
    code : array of shape (n_samples,)
        A weight for each training sample.
    penalty : str or penalty
        A separable penalty, or its name.
    lam : float
        λ, the strength of the penalty.

    Returns
    -------
    GroupingBound
        Has the `pairs` of non-zero weights, their `differences` in slope, the `bounds` on those,
        and whether every bound `holds`.

    Examples
    --------
    >>> grouping_bound([[1, 0], [1, 0]], [1, 0], [0.3, 0.3], "elastic_net", 0.5).holds
    True
    >>> grouping_bound([[1, 0], [1, 0]], [1, 0], [0.5, 0.1], "elastic_net", 0.5).holds
    False
    """
    rows = _check_unit_samples(samples)
    y, w, penalty = check_query(query, rows), check_code(code, rows), check_separable(penalty, lam)
    used = np.flatnonzero(np.abs(w) > _ZERO)
    slopes = np.sign(w[used]) * penalty.slope(np.abs(w[used]), lam)
    i, j = np.triu_indices(len(used), 1)
    return GroupingBound(
        pairs=np.column_stack([used[i], used[j]]),
        differences=np.abs(slopes[i] - slopes[j]),
        bounds=2 * np.linalg.norm(y - w @ rows) * pdist(rows[used]),  # ‖x_i − x_j‖² = 2(1 − ρ)
    )


def grouping_report(
    samples: ArrayLike, code: ArrayLike, *, delta: float = 0.9, epsilon: float = 0.01
) -> GroupingReport:
    """Measure how far a code is from giving similar samples the same weight (Definition 3).

    Parameters
    ----------
    samples : array of shape (n_samples, n_features)
        The training samples, each of unit norm.
    code : array of shape (n_samples,)
        A weight for each training sample.
    delta : float, default=0.9
        Two samples are a pair if their inner product is above this.
    epsilon : float, default=0.01
        A weight is large from this magnitude on.

    Returns
    -------
    GroupingReport
        Has `n_pairs`, the `largest_difference` in weight within a pair, and `n_split`, the count of
        pairs with one zero and one large weight.

    Examples
    --------
    >>> grouping_report([[1, 0], [1, 0], [0, 1]], [0.8, 0, 0.1])
    GroupingReport(n_pairs=1, largest_difference=0.8, n_split=1)
    """
    rows = _check_unit_samples(samples)
    w = check_code(code, rows)
    check_number("delta", delta, above=-1.0, most=1.0)
    check_number("epsilon", epsilon, above=_ZERO)
    i, j = np.nonzero(np.triu(np.minimum(rows @ rows.T, 1.0) > delta, 1))
    zero, large = np.abs(w) <= _ZERO, np.abs(w) >= epsilon
    return GroupingReport(
        n_pairs=len(i),
        largest_difference=float(np.abs(w[i] - w[j]).max()) if len(i) else np.nan,
        n_split=int((zero[i] & large[j] | large[i] & zero[j]).sum()),
    )


def _check_unit_samples(samples: ArrayLike) -> np.ndarray:
    """Return the samples as an array, whose rows must have unit norm."""
    rows = check_array("samples", samples, 2)
    norms = np.linalg.norm(rows, axis=1)
    wrong = np.flatnonzero(np.abs(norms - 1) > 1e-6)
    if len(wrong):
        row = wrong[0]
        raise InputError(
            f"Samples must have unit norm, but row {row} has norm {norms[row]:.7g}. "
            "Scale the samples and the query with sklearn.preprocessing.normalize."
        )
    return rows


@dataclass(frozen=True)
class Conditions:
    """Which of Lemma 1's three conditions a penalty meets."""

    curved: bool  # (a) f″ > 0 wherever f′ ≠ 0
    kinked: bool  # (b) continuous, with a kink at zero
    flat: bool  # (c) f′ = 0 for large |w|
    reasons: tuple[str, ...]  # a sentence for each condition that fails

    @property
    def all_met(self) -> bool:
        return self.curved and self.kinked and self.flat


def lemma1_conditions(penalty: str | Penalty, lam: float) -> Conditions:
    """Test which of Lemma 1's conditions a penalty meets, on magnitudes from 1e-12 to 1e12.

    Meeting all three does not ensure grouping among weights that reach the flat part.

    Parameters
    ----------
    penalty : str or penalty
        A separable penalty, or its name.
    lam : float
        λ, the strength of the penalty.

    Returns
    -------
    Conditions
        Has `curved`, `kinked` and `flat` for the conditions (a) to (c), `all_met`, and `reasons`, a
        sentence for each that fails.

    Examples
    --------
    >>> lemma1_conditions("clipped", 0.1).all_met
    True
    >>> lemma1_conditions("elastic_net", 0.1).reasons
    ('(c) The slope does not become 0 for large |w|.',)
    """
    penalty = check_separable(penalty, lam)
    with np.errstate(all="ignore"):
        slopes = np.broadcast_to(penalty.slope(_GRID, lam), _GRID.shape)
        values = penalty.profile(_GRID, lam)
        if not (slopes >= 0).all() or np.isnan(values).any():
            raise InputError(
                f"{type(penalty).__name__} needs a profile, and a slope of at least 0, at every "
                f"magnitude from {_GRID[0]:g} to {_GRID[-1]:g}."
            )
        a = _why_not_curved(slopes)
        b = _why_not_continuous(penalty, values, slopes) or _why_not_kinked(penalty, lam)
        c = _why_not_flat(slopes)
    return Conditions(not a, not b, not c, tuple(reason for reason in (a, b, c) if reason))


def _why_not_curved(slopes: np.ndarray) -> str:
    """Return why the slope fails to rise wherever it is not 0, or "" if it does."""
    left, right = slopes[:-1], slopes[1:]
    falls = right < left * (1 - _ROUNDING)
    stays = (right <= left * (1 + _ROUNDING)) & (_GRID[:-1] >= _MIN_RESOLVED)
    where = _GRID[:-1][(falls | stays) & (right > 0) & np.isfinite(right)]
    if len(where):
        return f"(a) The slope is not 0 and does not rise at |w| = {where[0]:.2g}."
    return ""


def _why_not_continuous(penalty: SeparablePenalty, values: np.ndarray, slopes: np.ndarray) -> str:
    """Return where the profile rises by more or less than its slopes allow, or "" if nowhere."""
    rises, steps = np.diff(values), np.diff(_GRID)
    slack = _ROUNDING * (1 + np.abs(values[1:]))
    max_rises = 1.1 * np.maximum(slopes[:-1], slopes[1:]) * steps + slack
    min_rises = 0.9 * np.minimum(slopes[:-1], slopes[1:]) * steps - slack
    where = _GRID[1:][(rises > max_rises) | (rises < min_rises)]
    if len(where) > _MAX_JUMPS:
        raise InputError(
            f"The slope of {type(penalty).__name__} is not the derivative of its profile, "
            f"for example at the magnitude {np.median(where):.2g}."
        )
    return f"(b) The profile jumps at |w| = {where[0]:.2g}." if len(where) else ""


def _why_not_kinked(penalty: SeparablePenalty, lam: float) -> str:
    """Return why the profile has no kink at 0, or "" if it has one."""
    at_zero, nearest, near = penalty.profile(np.array([0.0, 1e-300, 1e-150]), lam)
    # m^q for a small q is still far from 0 here, but unlike a jump it keeps falling.
    if nearest - at_zero > (1 - 1e-6) * (near - at_zero) > 0:
        return "(b) The profile jumps at 0."
    if not np.all(penalty.slope(np.zeros(1), lam) > 0):
        return "(b) The slope at 0 is not above 0, so there is no kink."
    return ""


def _why_not_flat(slopes: np.ndarray) -> str:
    """Return that the slope does not end at 0, or "" if it does."""
    positive = slopes[slopes > 0]
    only_underflows = len(positive) > 0 and positive[-1] < 1e-100
    if slopes[-1] > 0 or only_underflows:
        return "(c) The slope does not become 0 for large |w|."
    return ""
