"""The l0 penalty, min loss(y − Aw) + λ‖w‖₀, by a greedy search that may miss the best subset.

Samples enter by the forward selection of Natarajan ("Sparse approximate solutions to linear
systems", 1995), which is also called orthogonal least squares. Backward elimination follows.
"""

import numpy as np

from sgr_cli.solvers.solution import Solution, loss_value

_MIN_SQUARED_NORM = 1e-10  # a sample with less outside the chosen ones' span depends on them


def solve_l0(atoms: np.ndarray, queries: np.ndarray, lams: np.ndarray, loss: str) -> Solution:
    """Order the samples by forward selection, then prune the best prefix for each λ."""
    solution = Solution.zeros(len(lams), len(queries), len(atoms))
    for q, query in enumerate(queries):
        order, losses = _forward_selection(atoms, query, loss, lams.min())
        for k, lam in enumerate(lams):
            size = np.argmin(losses + lam * np.arange(len(losses)))
            support, weights = _backward_elimination(atoms, query, order[:size], lam, loss)
            solution.codes[k, q, support] = weights
    return solution


def _forward_selection(
    atoms: np.ndarray, query: np.ndarray, loss: str, min_lam: float
) -> tuple[list[int], np.ndarray]:
    """Return the samples in the order that lowers the residual most, and each prefix's loss."""
    orthogonalised, residual = atoms.copy(), query.copy()
    order: list[int] = []
    losses = [loss_value(residual, loss)]
    while losses[-1] > min_lam:  # below this, no sample can gain as much as it costs
        squared_norms = np.einsum("ij,ij->i", orthogonalised, orthogonalised)
        divisors = np.where(squared_norms > _MIN_SQUARED_NORM, squared_norms, np.inf)
        gains = (orthogonalised @ residual) ** 2 / divisors
        best = int(gains.argmax())
        if gains[best] == 0:
            break
        direction = orthogonalised[best] / np.sqrt(squared_norms[best])
        residual -= (residual @ direction) * direction
        orthogonalised -= np.outer(orthogonalised @ direction, direction)
        order.append(best)
        losses.append(loss_value(residual, loss))
    return order, np.array(losses)


def _backward_elimination(
    atoms: np.ndarray, query: np.ndarray, support: list[int], lam: float, loss: str
) -> tuple[list[int], np.ndarray]:
    """Drop samples whose removal raises the loss by less than λ. Return the rest, with weights."""
    power = 1.0 if loss == "squared" else 0.5
    while support:
        inverse = np.linalg.pinv(atoms[support].T)
        weights = inverse @ query
        squared_error = loss_value(query - weights @ atoms[support], "squared")
        increases = weights**2 / np.square(inverse).sum(axis=1)
        if (squared_error + increases.min()) ** power - squared_error**power >= lam:
            return support, weights
        support.pop(int(increases.argmin()))
    return [], np.zeros(0)
