"""The l0 penalty, by greedy search. The result is not always the best subset.

Samples enter by the forward selection of Natarajan ("Sparse approximate solutions to linear
systems", 1995), which is also called orthogonal least squares.
"""

import numpy as np

from sgr_cli.solvers.solution import Solution, loss_value

_DEPENDENT = 1e-10


def solve_l0(atoms: np.ndarray, queries: np.ndarray, lams: np.ndarray, loss: str) -> Solution:
    """Add samples one at a time, keep the best prefix for each λ, then drop what does not pay."""
    solution = Solution.zeros(len(lams), len(queries), len(atoms))
    for index, query in enumerate(queries):
        order, misfits = _forward_selection(atoms, query, loss, lams.min())
        for step, lam in enumerate(lams):
            size = np.argmin(misfits + lam * np.arange(len(misfits)))
            support, values = _prune(atoms, query, order[:size], lam, loss)
            solution.codes[step, index, support] = values
    return solution


def _forward_selection(
    atoms: np.ndarray, query: np.ndarray, loss: str, least_lam: float
) -> tuple[list[int], np.ndarray]:
    """Samples in the order that lowers the residual most, and the loss after each prefix."""
    remainders, residual = atoms.copy(), query.copy()
    order: list[int] = []
    misfits = [loss_value(residual, loss)]
    while misfits[-1] > least_lam:  # past this, no sample can pay for itself
        lengths = np.einsum("ij,ij->i", remainders, remainders)
        gains = (remainders @ residual) ** 2 / np.where(lengths > _DEPENDENT, lengths, np.inf)
        best = int(gains.argmax())
        if gains[best] == 0:
            break
        direction = remainders[best] / np.sqrt(lengths[best])
        residual -= (residual @ direction) * direction
        remainders -= np.outer(remainders @ direction, direction)
        order.append(best)
        misfits.append(loss_value(residual, loss))
    return order, np.array(misfits)


def _prune(
    atoms: np.ndarray, query: np.ndarray, support: list[int], lam: float, loss: str
) -> tuple[list[int], np.ndarray]:
    """Drop samples whose removal raises the loss by less than λ. Returns the rest, fitted."""
    power = 1.0 if loss == "squared" else 0.5
    while support:
        inverse = np.linalg.pinv(atoms[support].T)
        values = inverse @ query
        misfit = loss_value(query - values @ atoms[support], "squared")
        rises = values**2 / np.square(inverse).sum(axis=1)
        if (misfit + rises.min()) ** power - misfit**power >= lam:
            return support, values
        support.pop(int(rises.argmin()))
    return [], np.zeros(0)
