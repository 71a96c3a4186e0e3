"""Penalties that sum one function over the weights, and are not norms."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sgr_cli.common.errors import check_choice, check_number
from sgr_cli.penalties.base import SeparablePenalty
from sgr_cli.penalties.terms import ConvexTerm, PowerSum, WeightedL1


def _power_slope(m: np.ndarray, q: float) -> np.ndarray:
    """Return the derivative of m^q, which is infinite at 0 for q < 1."""
    with np.errstate(divide="ignore"):
        return q * m ** (q - 1.0)


@dataclass(frozen=True)
class SquaredRidge(SeparablePenalty):
    """The ridge penalty λ‖w‖₂², which shrinks every weight.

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
    """The penalty Σ λc^q + μ₂c², with c = min(|w_j|, clip). The defaults give that of SGRC.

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
            check_number(
                "Without mu2, the squares are weighted by 1 − lambda, so lambda", lam, most=1.0
            )

    def profile(self, m: np.ndarray, lam: float) -> np.ndarray:
        capped = self._capped(m)
        powered = (capped if self.reading == "capped" else m) ** self.q
        return lam * powered + self._mu2(lam) * capped**2

    def slope(self, m: np.ndarray, lam: float) -> np.ndarray:
        l1, l2 = self.surrogate(m, lam)
        return l1 + 2 * l2 * np.where(l2 > 0, m, 0.0)  # m may be infinite

    def surrogate(self, m: np.ndarray, lam: float) -> tuple[np.ndarray, np.ndarray]:
        clipped = self.is_clipped(m)
        l1 = lam * _power_slope(m, self.q)
        if self.reading == "capped":
            l1 = np.where(clipped, 0.0, l1)
        return l1, np.where(clipped, 0.0, self._mu2(lam))

    def initial_surrogate(self, lam: float) -> tuple[float, float]:
        return lam, self._mu2(lam)

    @property
    def convex_below(self) -> float:
        if self.q != 1:
            return 0.0
        return np.inf if self.clip is None else self.clip

    def is_clipped(self, m: np.ndarray) -> np.ndarray:
        return np.zeros(m.shape, bool) if self.clip is None else m >= self.clip

    def _capped(self, m: np.ndarray) -> np.ndarray:
        return m if self.clip is None else np.minimum(m, self.clip)

    def _mu2(self, lam: float) -> float:
        return 1.0 - lam if self.mu2 is None else self.mu2


class ElasticNet(Clipped):
    """The elastic net λ‖w‖₁ + μ₂‖w‖₂², under which similar samples share their weight.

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


class UnsquaredClipped(Clipped):
    """The penalty λ‖c‖₁ + μ₂‖c‖₂, with c = min(|w|, clip): SGRC's, if "l2" is read as a norm.

    It is not separable, so its methods take whole codes, along the last axis. A square root lies
    below its tangents, so at the code c₀ the norm is majorised by ‖c‖²/(2‖c₀‖) plus a constant.
    Each surrogate is thus a clipped elastic net.
    """

    def profile(self, m: np.ndarray, lam: float) -> np.ndarray:
        """Return each weight's share of the penalty."""
        capped = self._capped(m)
        return lam * capped + self._mu2(lam) * capped**2 / self._capped_norm(m)

    def surrogate(self, m: np.ndarray, lam: float) -> tuple[np.ndarray, np.ndarray]:
        l1, l2 = super().surrogate(m, lam)
        return l1, l2 / (2 * self._capped_norm(m))

    @property
    def convex_below(self) -> float:
        return 0.0

    def _capped_norm(self, m: np.ndarray) -> np.ndarray:
        """Return ‖c‖₂ for each code, kept above 0 so that it can be a divisor."""
        return np.maximum(np.linalg.norm(self._capped(m), axis=-1, keepdims=True), 1e-12)


@dataclass(frozen=True)
class Bridge(SeparablePenalty):
    """The bridge penalty λ Σ|w_j|^q, which is convex for q ≥ 1.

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

    def convex_term(
        self, samples: np.ndarray, labels: np.ndarray | None, query: np.ndarray | None
    ) -> ConvexTerm | None:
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
    """The l0 penalty, λ times the number of non-zero weights, for the squared or the l2 loss.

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
