"""The interface that the fast solver and the reference solver share."""

from abc import ABC, abstractmethod

import numpy as np

from sgr_cli.penalties.terms import ConvexTerm
from sgr_cli.solvers.solution import Solution


class ConvexSolver(ABC):
    """A solver of the convex problems over one dictionary and one loss."""

    def __init__(self, atoms: np.ndarray, loss: str) -> None:
        self.atoms = atoms
        self.loss = loss

    @abstractmethod
    def solve_weighted(self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Solution:
        """Code every query under every row of `l1` and `l2`, of shape (n_lambdas, n_samples)."""

    @abstractmethod
    def solve_reweighted(
        self, queries: np.ndarray, l1: np.ndarray, l2: np.ndarray, warm_starts: np.ndarray
    ) -> Solution:
        """Code each query under its own row of `l1` and `l2`, of shape (n_queries, n_samples)."""

    @abstractmethod
    def solve_term(self, queries: np.ndarray, term: ConvexTerm, lams: np.ndarray) -> Solution:
        """Code every query under the penalty λ·term(w), for every λ in increasing order."""
