"""Penalties that sum one function over the coefficients, and are no norms."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sgr_cli.common.errors import check_choice, check_number
from sgr_cli.penalties.base import SeparablePenalty
from sgr_cli.penalties.terms import PowerSum, Term, WeightedL1


def _power_slope(m: np.ndarray, q: float) -> np.ndarray:
    """The derivative of m^q, which is infinite at 0 for q < 1."""
    with np.errstate(divide="ignore"):
        return q * m ** (q - 1.0)


@dataclass(frozen=True)
class SquaredRidge(SeparablePenalty):
    """λ‖w‖₂², which shrinks every weight.

    Examples
    --------
    >>> from sgr_cli import PenalizedClassifier
    >>> model = PenalizedClassifier(SquaredRidge(), lam=0.6)
    >>> model.fit([[1, 0], [0, 1]], [0, 1]).encode([[4, 1]]).round(2).tolist()
    [[0.61, 0.15]]
    """

    def profile(self, m: np.ndarray, lam: float) -> np.ndarray:
        return lam * m**2

    def slope(self, m: np.ndarray, lam: float) -> np.ndarray:
        return 2 * lam * m

    def surrogate(self, m: np.ndarray, lam: float) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(m.shape), np.full(m.shape, lam)

    @property
    def convex_below(self) -> float:
        return np.inf


@dataclass(frozen=True)
class Clipped(SeparablePenalty):
    """Σ λc^q + μ₂c², with c = min(|w_j|, clip). The defaults give SGRC's penalty.

    Parameters
    ----------
    clip : float or None, default=0.2
        The weight beyond which the penalty stops growing. None never clips.
    q : float, default=1.0
        The power, above 0 and at most 1.
    mu2 : float, optional
        μ₂, the strength of the squares. The default is 1 − λ.
    reading : {"capped", "literal"}, default="capped"
        "literal" clips only the squares, which gives Σ λ|w_j|^q + μ₂c².

    Examples
    --------
    >>> Clipped(clip=0.2).profile(np.array([0.1, 1, 10]), lam=0.5).round(3).tolist()
    [0.055, 0.12, 0.12]
    """

    clip: float | None = 0.2
    q: float = 1.0
    mu2: float | None = None
    reading: str = "capped"

    def __post_init__(self) -> None:
        check_number("q", self.q, most=1.0)
        check_choice("reading", self.reading, ["capped", "literal"])
        if self.clip is not None:
            check_number("clip", self.clip)
        if self.mu2 is not None:
            check_number("mu2", self.mu2)

    def check(self, lam: float, loss: str) -> None:
        super().check(lam, loss)
        if self.mu2 is None:
            check_number("lambda, as 1 − lambda weighs the squares,", lam, most=1.0)

    def profile(self, m: np.ndarray, lam: float) -> np.ndarray:
        capped = self._capped(m)
        powered = (capped if self.reading == "capped" else m) ** self.q
        return lam * powered + self._mu2(lam) * capped**2

    def slope(self, m: np.ndarray, lam: float) -> np.ndarray:
        l1, l2 = self.surrogate(m, lam)
        return l1 + 2 * l2 * np.where(l2 > 0, m, 0.0)  # m may be infinite

    def surrogate(self, m: np.ndarray, lam: float) -> tuple[np.ndarray, np.ndarray]:
        clipped = self.clipped(m)
        l1 = lam * _power_slope(m, self.q)
        if self.reading == "capped":
            l1 = np.where(clipped, 0.0, l1)
        return l1, np.where(clipped, 0.0, self._mu2(lam))

    def start(self, lam: float) -> tuple[float, float]:
        return lam, self._mu2(lam)

    @property
    def convex_below(self) -> float:
        return (self.clip or np.inf) if self.q == 1 else 0.0

    def clipped(self, m: np.ndarray) -> np.ndarray:
        return np.zeros(m.shape, bool) if self.clip is None else m >= self.clip

    def _capped(self, m: np.ndarray) -> np.ndarray:
        return m if self.clip is None else np.minimum(m, self.clip)

    def _mu2(self, lam: float) -> float:
        return 1.0 - lam if self.mu2 is None else self.mu2


class ElasticNet(Clipped):
    """λ‖w‖₁ + μ₂‖w‖₂², under which like samples share their weight.

    Parameters
    ----------
    mu2 : float, optional
        μ₂, the strength of the squares. The default is 1 − λ.

    Examples
    --------
    >>> ElasticNet(mu2=1).profile(np.array([0.1, 1, 10]), lam=0.5).round(3).tolist()
    [0.06, 1.5, 105.0]
    """

    def __init__(self, mu2: float | None = None) -> None:
        super().__init__(clip=None, mu2=mu2)

    def __repr__(self) -> str:
        return f"ElasticNet(mu2={self.mu2})"


@dataclass(frozen=True)
class Bridge(SeparablePenalty):
    """λ Σ|w_j|^q, which is convex for q ≥ 1.

    Parameters
    ----------
    q : float, default=0.5
        The power, above 0 and at most 10.

    Examples
    --------
    >>> Bridge(q=0.5).profile(np.array([1, 4, 9]), lam=1).round(3).tolist()
    [1.0, 2.0, 3.0]
    """

    q: float = 0.5

    def __post_init__(self) -> None:
        check_number("q", self.q, most=10.0)

    def term(
        self, samples: np.ndarray, labels: np.ndarray | None, query: np.ndarray | None
    ) -> Term | None:
        if self.q < 1:
            return None
        return WeightedL1(np.ones(len(samples))) if self.q == 1 else PowerSum(self.q)

    def profile(self, m: np.ndarray, lam: float) -> np.ndarray:
        return lam * m**self.q

    def slope(self, m: np.ndarray, lam: float) -> np.ndarray:
        return lam * _power_slope(m, self.q)


@dataclass(frozen=True)
class SCAD(SeparablePenalty):
    """Fan and Li's penalty, whose slope is λ up to a weight of λ, and falls evenly to 0 at aλ.

    Parameters
    ----------
    a : float, default=3.7
        Where the penalty turns flat, in units of λ. It must be above 2.

    Examples
    --------
    >>> SCAD(a=3).profile(np.array([0.1, 1, 10]), lam=0.2).round(3).tolist()
    [0.02, 0.08, 0.08]
    """

    a: float = 3.7

    def __post_init__(self) -> None:
        check_number("a", self.a, above=2.0)

    def profile(self, m: np.ndarray, lam: float) -> np.ndarray:
        capped = np.minimum(m, self.a * lam)
        return lam * capped - np.maximum(capped - lam, 0.0) ** 2 / (2 * (self.a - 1))

    def slope(self, m: np.ndarray, lam: float) -> np.ndarray:
        return np.clip((self.a * lam - m) / (self.a - 1), 0.0, lam)


@dataclass(frozen=True)
class L0(SeparablePenalty):
    """λ times the number of non-zero weights. It takes only the losses squared and l2.

    Examples
    --------
    >>> L0().profile(np.array([0, 1, 10]), lam=0.5).round(3).tolist()
    [0.0, 0.5, 0.5]
    """

    losses: ClassVar[tuple[str, ...]] = ("squared", "l2")

    def profile(self, m: np.ndarray, lam: float) -> np.ndarray:
        return lam * (m > 0)

    def slope(self, m: np.ndarray, lam: float) -> np.ndarray:
        return np.where(m > 0, 0.0, np.inf)
