"""The base classes of penalties, which define all that a solver needs to know about one."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from sgr_cli.common.errors import InputError, check_choice, check_number
from sgr_cli.penalties.terms import ConvexTerm

LOSSES = ("squared", "l2", "l1", "linf")


class Penalty:
    """A penalty f(w; λ) on a code w. λ is kept apart, so that one penalty serves a whole grid."""

    uses_labels: ClassVar[bool] = False  # whether it depends on the training labels
    uses_query: ClassVar[bool] = False  # whether it differs from query to query
    losses: ClassVar[tuple[str, ...]] = LOSSES  # that it can be solved under

    def convex_term(
        self, samples: np.ndarray, labels: np.ndarray | None, query: np.ndarray | None
    ) -> ConvexTerm | None:
        """Return the convex J with f = λ·J for these samples (rows), or None if there is none."""
        return None

    def check(self, lam: float, loss: str) -> None:
        """Raise InputError for a λ or a loss that this penalty is not defined for."""
        check_number("lambda", lam)
        check_choice("loss", loss, LOSSES)
        if loss not in self.losses:
            raise InputError(
                f"{type(self).__name__} does not work with the {loss} loss. "
                f"Use {' or '.join(self.losses)}."
            )


class SeparablePenalty(Penalty, ABC):
    """A penalty of the form Σ profile(|w_j|). Subclass this to add one of your own.

    Define `profile` and `slope`, and also `surrogate` unless the profile is concave. Each takes an
    array `m` of magnitudes and works element by element. The other methods are internal.

    Examples
    --------
    >>> class Log(SeparablePenalty):
    ...     def profile(self, m, lam):
    ...         return lam * np.log1p(m)
    ...
    ...     def slope(self, m, lam):
    ...         return lam / (1 + m)
    >>> from sgr_cli import PenalizedClassifier
    >>> PenalizedClassifier(Log()).fit([[1, 0], [0, 1]], [7, 8]).predict([[1, 4]]).tolist()
    [8]
    """

    @abstractmethod
    def profile(self, m: np.ndarray, lam: float) -> np.ndarray:
        """Return the penalty on one weight of magnitude m. It is 0 at 0 and never falls."""

    @abstractmethod
    def slope(self, m: np.ndarray, lam: float) -> np.ndarray:
        """Return the derivative of `profile`, taken from the right."""

    def surrogate(self, m: np.ndarray, lam: float) -> tuple[np.ndarray, np.ndarray]:
        """Return (a, b) ≥ 0 such that a·x + b·x² + constant touches `profile` from above at m.

        The default is the tangent, which is right for a concave profile.
        """
        return self.slope(m, lam), np.zeros_like(m)

    @property
    def convex_below(self) -> float:
        """The magnitude up to which the penalty equals its initial surrogate."""
        return 0.0

    def initial_surrogate(self, lam: float) -> tuple[float, float]:
        """Return the (a, b) of the convex problem that a solver starts from."""
        l1, l2 = self.checked_surrogate(np.zeros(1), lam)
        # An infinite slope would keep every weight at 0, so start from the lasso instead.
        return float(l1[0]) if np.isfinite(l1[0]) else lam, float(l2[0])

    def checked_surrogate(self, m: np.ndarray, lam: float) -> tuple[np.ndarray, np.ndarray]:
        """Return `surrogate` in the shape of m, checked since a NaN would look like convergence."""
        with np.errstate(divide="ignore"):  # an infinite slope at 0 pins the weight to 0
            weights = self.surrogate(m, lam)
        l1, l2 = (np.full(m.shape, weight, float) for weight in weights)
        valid = (l1 >= 0) & (l2 >= 0) & (np.isfinite(l1) | (m == 0)) & np.isfinite(l2)
        if not valid.all():
            raise InputError(
                f"The slope or surrogate of {type(self).__name__} is negative or not a number "
                f"at the magnitude {m[~valid][0]:g}."
            )
        return l1, l2

    def is_clipped(self, m: np.ndarray) -> np.ndarray | None:
        """Return which magnitudes have reached the clip, or None if the penalty has no clip."""
        return None
