"""The worst distortion of the samples that a penalty guards against (Theorems 1 and 2).

For a norm L, the set of a penalty f is {Δ : L(Δv) ≤ f(v) for all v}. Its worst member for a code w
is −r gᵀ/L(r), with r = y − Aw and g a subgradient at w of h, the largest seminorm below f.
The squared loss is not a norm, so `convert_lambda` relates it to the l2 loss.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sgr_cli.common.errors import InputError, check_choice
from sgr_cli.penalties import Penalty, SeparablePenalty, SquaredRidge, as_penalty
from sgr_cli.penalties.terms import ConvexTerm, GroupNorm, WeightedL1
from sgr_cli.solvers.coder import certified_code
from sgr_cli.solvers.solution import TOLERANCE, loss_value
from sgr_cli.theory.validation import check_array, check_code, check_labels, check_query

_EXACT_FIT = 1e-6  # a residual this small, relative to the query, is the solver's noise


@dataclass(frozen=True, eq=False)
class Distortion:
    """A distortion, with numbers that are measured on its matrix, not taken from the theorem."""

    matrix: np.ndarray = field(repr=False)  # (n_samples, n_features), to add to the samples
    plain_loss: float  # L(y − Aw)
    penalty: float  # f(w)
    distorted_loss: float  # L(y − (A + Δ)w)
    size: float  # the largest L(Δv)/f(v)

    @property
    def attained(self) -> bool:
        """Whether the distorted loss is the plain loss plus the penalty."""
        error = abs(self.distorted_loss - self.plain_loss - self.penalty)
        return error <= TOLERANCE * self.penalty + 1e-13 * (1 + self.plain_loss)

    @property
    def in_set(self) -> bool:
        """Whether the matrix lies in the penalty's set of distortions."""
        return self.size <= 1 + TOLERANCE


def worst_distortion(
    samples: ArrayLike,
    query: ArrayLike,
    code: ArrayLike,
    penalty: str | Penalty,
    lam: float,
    *,
    loss: str = "l2",
    labels: ArrayLike | None = None,
) -> Distortion:
    """Return the distortion in the penalty's set that raises the loss of a code most.

    If the penalty is not a seminorm, it is still the worst, but `attained` is False in general.

    Parameters
    ----------
    samples : array of shape (n_samples, n_features)
        The training samples.
    query : array of shape (n_features,)
        The sample that is coded.
    code : array of shape (n_samples,)
        A weight for each training sample.
    penalty : str or penalty
        A penalty, or its name.
    lam : float
        λ, the strength of the penalty.
    loss : {"l2", "l1", "linf"}, default="l2"
        How the residual is measured.
    labels : array of shape (n_samples,), optional
        The training labels, which only the group lasso needs.

    Returns
    -------
    Distortion
        Has the `matrix` to add to the samples, `plain_loss`, `penalty` and `distorted_loss`.
        `attained` says whether the third is the sum of the first two, and `in_set` whether the
        matrix lies in the set.

    Examples
    --------
    >>> worst = worst_distortion(np.eye(2), [4, 7], [1, 3], "lasso", 1.0)
    >>> worst.plain_loss, round(worst.distorted_loss, 6), worst.attained, worst.in_set
    (5.0, 9.0, True, True)
    """
    rows = check_array("samples", samples, 2)
    y, w, penalty = check_query(query, rows), check_code(code, rows), as_penalty(penalty)
    if loss == "squared":
        raise InputError(
            "A distortion needs a loss that is a norm: l2, l1 or linf. "
            "convert_lambda gives the lambda of the l2 loss that matches a squared one."
        )
    penalty.check(lam, loss)
    groups = check_labels(labels, rows)
    subgradient = value_and_subgradient(_largest_seminorm(penalty, lam, rows, groups, y), w)[1]
    residual = y - w @ rows
    direction = residual if residual.any() else np.ones(len(y))  # any will do for an exact fit
    matrix = -lam * np.outer(subgradient, direction / loss_value(direction, loss))
    return measure_distortion(matrix, rows, y, w, penalty, lam, loss, groups)


def convert_lambda(
    samples: ArrayLike,
    query: ArrayLike,
    penalty: str | Penalty,
    lam: float,
    *,
    to: str,
    labels: ArrayLike | None = None,
) -> float:
    """Convert λ between the squared and the l2 loss, so that this query keeps its code.

    ‖r‖ + λJ and ‖r‖² + μJ share a minimiser at μ = 2λ‖r‖, with r the residual of that minimiser, so
    the answer differs from query to query.

    Parameters
    ----------
    samples : array of shape (n_samples, n_features)
        The training samples.
    query : array of shape (n_features,)
        The sample that is coded.
    penalty : str or penalty
        A penalty, or its name.
    lam : float
        λ under the loss to convert from.
    to : {"squared", "l2"}
        The loss to convert to.
    labels : array of shape (n_samples,), optional
        The training labels, which only the group lasso needs.

    Returns
    -------
    float
        λ under the loss `to`.

    Examples
    --------
    >>> round(convert_lambda([[1, 0]], [1, 0.4], "lasso", 0.6, to="squared"), 6)
    0.6
    """
    rows = check_array("samples", samples, 2)
    y, penalty, groups = check_query(query, rows), as_penalty(penalty), check_labels(labels, rows)
    check_choice("to", to, ["squared", "l2"])
    source = "l2" if to == "squared" else "squared"
    penalty.check(lam, source)
    if penalty.convex_term(rows, groups, y) is None and not isinstance(penalty, SquaredRidge):
        raise InputError(
            f"{type(penalty).__name__} is not lambda times one convex function, "
            "so a change of lambda alone does not carry its code to another loss."
        )
    code = certified_code(rows, y, penalty, lam, source, groups)
    residual = float(np.linalg.norm(y - code @ rows))
    if residual <= _EXACT_FIT * np.linalg.norm(y):
        raise InputError(
            f"At lambda = {lam:g} the code fits the query exactly, so no single lambda of the "
            f"{to} loss matches it. Raise lambda."
        )
    return 2 * lam * residual if to == "squared" else lam / (2 * residual)


def measure_distortion(
    matrix: np.ndarray,
    samples: np.ndarray,
    query: np.ndarray,
    code: np.ndarray,
    penalty: Penalty,
    lam: float,
    loss: str = "l2",
    labels: np.ndarray | None = None,
) -> Distortion:
    """Return the `Distortion` for any matrix of rank one, which need not be the worst."""
    seminorm = _largest_seminorm(penalty, lam, samples, labels, query)
    if isinstance(penalty, SeparablePenalty):
        value = float(penalty.profile(np.abs(code), lam).sum())
    else:
        value = lam * value_and_subgradient(seminorm, code)[0]
    return Distortion(
        matrix,
        plain_loss=float(loss_value(query - code @ samples, loss)),
        penalty=value,
        distorted_loss=float(loss_value(query - code @ samples - code @ matrix, loss)),
        size=_operator_norm(matrix / lam, seminorm, loss),
    )


def _largest_seminorm(
    penalty: Penalty, lam: float, samples: np.ndarray, labels: np.ndarray | None, query: np.ndarray
) -> ConvexTerm:
    """Return the J for which λ·J is the largest seminorm below the penalty. They share a set."""
    term = penalty.convex_term(samples, labels, query)
    if term is not None and term.is_norm:
        return term
    assert isinstance(penalty, SeparablePenalty)
    return WeightedL1(np.full(len(samples), _min_linear_rate(penalty, lam) / lam))


def _operator_norm(matrix: np.ndarray, seminorm: ConvexTerm, loss: str) -> float:
    """Return the largest L(Δv)/J(v). For Δ = d gᵀ, that is L(d) times the dual norm of g."""
    if not matrix.any():
        return 0.0
    row, column = np.unravel_index(np.abs(matrix).argmax(), matrix.shape)
    g, direction = matrix[:, column], matrix[row] / matrix[row, column]
    if np.abs(matrix - np.outer(g, direction)).max() > 1e-12 * np.abs(g).max():
        raise InputError("Only a distortion of rank one can be measured.")
    return float(loss_value(direction, loss)) * dual_norm(seminorm, g)


def _min_linear_rate(penalty: SeparablePenalty, lam: float) -> float:
    """Return the least profile(m)/m. The largest seminorm below the penalty is this times ‖w‖₁."""
    # Smaller magnitudes would lose their digits in a profile such as 1 − exp(−m).
    m = np.geomspace(1e-6, 1e12, 100_001)
    with np.errstate(all="ignore"):
        limits = penalty.slope(np.array([0.0, np.inf]), lam)  # by l'Hôpital's rule
        return float(np.nanmin(np.append(penalty.profile(m, lam) / m, limits)))


def value_and_subgradient(term: ConvexTerm, code: np.ndarray) -> tuple[float, np.ndarray]:
    """Return J(w), and a g with gᵀw = J(w) and gᵀv ≤ J(v) for all v."""
    if isinstance(term, WeightedL1):
        return float(term.weights @ np.abs(code)), term.weights * np.sign(code)
    if not code.any():
        return 0.0, np.zeros(len(code))
    import cvxpy as cp

    scale = np.abs(code).max()  # g does not depend on it, and the solver's accuracy does
    v = cp.Variable(len(code))
    expression, constraints = term.expression(v)
    equals_code: Any = v == code / scale
    value = _optimal_value(cp.Problem(cp.Minimize(expression), [equals_code, *constraints]))
    return float(scale * value), -equals_code.dual_value


def dual_norm(term: ConvexTerm, g: np.ndarray) -> float:
    """Return the largest gᵀv over J(v) ≤ 1, which may be infinite."""
    if not g.any():
        return 0.0
    if isinstance(term, WeightedL1):
        with np.errstate(divide="ignore"):
            return float((np.abs(g[g != 0]) / term.weights[g != 0]).max())
    if isinstance(term, GroupNorm):  # overlapping or not
        group_norms = np.array([np.linalg.norm(g[rows]) for rows in term.groups])
        return float(max(group_norms / term.weights))
    import cvxpy as cp

    scale = np.abs(g).max()
    v = cp.Variable(len(g))
    expression, constraints = term.expression(v)
    problem = cp.Problem(cp.Minimize(expression), [g / scale @ v == 1, *constraints])
    return float(scale / _optimal_value(problem))


def _optimal_value(problem: Any) -> float:
    """Return the optimal value of a cvxpy problem, solved more tightly than a code is."""
    from sgr_cli.solvers.reference import solve_problem

    if solve_problem(problem, tolerance=1e-9) > 1e-7:
        raise ArithmeticError("The solver could not evaluate the penalty accurately.")
    return float(problem.value)
