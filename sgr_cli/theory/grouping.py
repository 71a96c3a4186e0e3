"""How alike the coefficients of alike samples are: Theorem 3 and Definition 3."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from sgr_cli.common.errors import InputError, check_number
from sgr_cli.penalties import Penalty
from sgr_cli.theory.arguments import as_array, as_code, as_query, as_separable

_ZERO = 1e-6  # an interior-point solver leaves no exact zeros
_SLOPE_NOISE = 1e-5


@dataclass(frozen=True, eq=False)
class GroupingBound:
    """Both sides of Theorem 3, for each pair of non-zero coefficients."""

    pairs: np.ndarray  # (n_pairs, 2) row numbers
    differences: np.ndarray  # |f′(w_i) − f′(w_j)|, with λ included in f
    bounds: np.ndarray  # 2‖r‖√(2(1 − ρ_ij))

    @property
    def holds(self) -> bool:
        return bool((self.differences <= self.bounds + _SLOPE_NOISE).all())


@dataclass(frozen=True)
class GroupingReport:
    """Definition 3 on one code, over the pairs of samples whose correlation is above δ."""

    n_pairs: int
    largest_difference: float  # of |w_i − w_j|; NaN where there is no pair
    n_split: int  # pairs with one coefficient zero and the other at least ε in magnitude


def grouping_bound(
    samples: ArrayLike, query: ArrayLike, code: ArrayLike, penalty: str | Penalty, lam: float
) -> GroupingBound:
    """Theorem 3 for a code of the squared loss, with ‖r‖ in place of the printed, looser ‖y‖.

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
    rows = _unit_samples(samples)
    y, w, penalty = as_query(query, rows), as_code(code, rows), as_separable(penalty, lam)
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
    """How far a code is from giving like samples the same weight (Definition 3).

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
    rows = _unit_samples(samples)
    w = as_code(code, rows)
    check_number("delta", delta, above=-1.0, most=1.0)
    check_number("epsilon", epsilon, above=_ZERO)
    i, j = np.nonzero(np.triu(np.minimum(rows @ rows.T, 1.0) > delta, 1))
    zero, large = np.abs(w) <= _ZERO, np.abs(w) >= epsilon
    return GroupingReport(
        n_pairs=len(i),
        largest_difference=float(np.abs(w[i] - w[j]).max()) if len(i) else np.nan,
        n_split=int((zero[i] & large[j] | large[i] & zero[j]).sum()),
    )


def _unit_samples(samples: ArrayLike) -> np.ndarray:
    rows = as_array("samples", samples, 2)
    norms = np.linalg.norm(rows, axis=1)
    wrong = np.flatnonzero(np.abs(norms - 1) > 1e-6)
    if len(wrong):
        row = wrong[0]
        raise InputError(
            f"Samples must have unit norm, but row {row} has norm {norms[row]:.7g}. "
            "Scale the samples and the query with sklearn.preprocessing.normalize."
        )
    return rows
