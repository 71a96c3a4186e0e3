"""The λ of the squared loss that matches a λ of the l2 loss, and the reverse."""

import numpy as np
from numpy.typing import ArrayLike

from sgr_cli.common.errors import InputError, check_choice
from sgr_cli.penalties import Penalty, SquaredRidge, as_penalty
from sgr_cli.theory.arguments import as_array, as_labels, as_query
from sgr_cli.theory.solving import solve

_EXACT_FIT = 1e-6  # a residual this small, as a share of the query, is the solver's noise


def convert_lambda(
    samples: ArrayLike,
    query: ArrayLike,
    penalty: str | Penalty,
    lam: float,
    *,
    to: str,
    labels: ArrayLike | None = None,
) -> float:
    """The λ that gives this query the same code under the other of the losses squared and l2.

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
    rows = as_array("samples", samples, 2)
    y, penalty, groups = as_query(query, rows), as_penalty(penalty), as_labels(labels, rows)
    check_choice("to", to, ["squared", "l2"])
    source = "l2" if to == "squared" else "squared"
    penalty.check(lam, source)
    if penalty.term(rows, groups, y) is None and not isinstance(penalty, SquaredRidge):
        raise InputError(
            f"{type(penalty).__name__} is not lambda times one convex function, "
            "so a change of lambda alone does not carry its code to another loss."
        )
    residual = float(np.linalg.norm(y - solve(rows, y, penalty, lam, source, groups) @ rows))
    if residual <= _EXACT_FIT * np.linalg.norm(y):
        raise InputError(
            f"At lambda = {lam:g} the code fits the query exactly, so no single lambda of the "
            f"{to} loss matches it. Raise lambda."
        )
    return 2 * lam * residual if to == "squared" else lam / (2 * residual)
