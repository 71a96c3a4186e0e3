"""SGRC's penalty with the paper's "l2" read as a norm, not as its square."""

import numpy as np

from sgr_cli.penalties.separable import Clipped

_SHORTEST = 1e-12


class UnsquaredClipped(Clipped):
    """λ‖c‖₁ + μ₂‖c‖₂, with c = min(|w|, clip). Its methods take whole codes, along the last axis.

    A root lies below its tangents, so at the code c₀ the norm is majorised by ‖c‖²/(2‖c₀‖) and a
    constant. Each round of the search is thus a clipped elastic net.
    """

    def profile(self, m: np.ndarray, lam: float) -> np.ndarray:
        """Each weight's share of the penalty."""
        capped = self._capped(m)
        return lam * capped + self._mu2(lam) * capped**2 / self._length(m)

    def surrogate(self, m: np.ndarray, lam: float) -> tuple[np.ndarray, np.ndarray]:
        l1, l2 = super().surrogate(m, lam)
        return l1, l2 / (2 * self._length(m))

    @property
    def convex_below(self) -> float:
        return 0.0

    def _length(self, m: np.ndarray) -> np.ndarray:
        return np.maximum(np.linalg.norm(self._capped(m), axis=-1, keepdims=True), _SHORTEST)
