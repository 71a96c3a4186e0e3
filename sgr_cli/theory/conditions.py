"""Lemma 1's three conditions, tested on a grid of magnitudes."""

from dataclasses import dataclass

import numpy as np

from sgr_cli.common.errors import InputError
from sgr_cli.penalties import Penalty, SeparablePenalty
from sgr_cli.theory.arguments import as_separable

_GRID = np.geomspace(1e-12, 1e12, 4801)  # neighbours differ by 1.2%
_ROUNDING = 1e-13
# Below this magnitude, rounding can hide the rise of a slope.
_RESOLVED = 1e-4
# A profile has few jumps. One that departs from its slope more often has the wrong slope.
_MOST_JUMPS = 10


@dataclass(frozen=True)
class Conditions:
    curved: bool  # (a) f″ > 0 wherever f′ ≠ 0
    kinked: bool  # (b) continuous, with a kink at zero
    flat: bool  # (c) f′ = 0 for large |w|
    reasons: tuple[str, ...]  # a sentence for each condition that fails

    @property
    def all_met(self) -> bool:
        return self.curved and self.kinked and self.flat


def lemma1_conditions(penalty: str | Penalty, lam: float) -> Conditions:
    """Which of Lemma 1's conditions a penalty meets, on magnitudes from 1e-12 to 1e12.

    Meeting all three does not ensure grouping among weights that reach the flat part.

    Parameters
    ----------
    penalty : str or penalty
        A separable penalty, or its name.
    lam : float
        λ, the strength of the penalty.

    Returns
    -------
    Conditions
        Has `curved`, `kinked` and `flat` for the conditions (a) to (c), `all_met`, and `reasons`, a
        sentence for each that fails.

    Examples
    --------
    >>> lemma1_conditions("clipped", 0.1).all_met
    True
    >>> lemma1_conditions("elastic_net", 0.1).reasons
    ('(c) The slope does not become 0 for large |w|.',)
    """
    penalty = as_separable(penalty, lam)
    with np.errstate(all="ignore"):
        slopes = np.broadcast_to(penalty.slope(_GRID, lam), _GRID.shape)
        values = penalty.profile(_GRID, lam)
        if not (slopes >= 0).all() or np.isnan(values).any():
            raise InputError(
                f"{type(penalty).__name__} needs a profile, and a slope of at least 0, at every "
                f"magnitude from {_GRID[0]:g} to {_GRID[-1]:g}."
            )
        a = _why_not_curved(slopes)
        b = _why_not_continuous(penalty, values, slopes) or _why_not_kinked(penalty, lam)
        c = _why_not_flat(slopes)
    return Conditions(not a, not b, not c, tuple(reason for reason in (a, b, c) if reason))


def _why_not_curved(slopes: np.ndarray) -> str:
    left, right = slopes[:-1], slopes[1:]
    falls = right < left * (1 - _ROUNDING)
    stays = (right <= left * (1 + _ROUNDING)) & (_GRID[:-1] >= _RESOLVED)
    where = _GRID[:-1][(falls | stays) & (right > 0) & np.isfinite(right)]
    return (
        f"(a) The slope is not 0 and does not rise at |w| = {where[0]:.2g}." if len(where) else ""
    )


def _why_not_continuous(penalty: SeparablePenalty, values: np.ndarray, slopes: np.ndarray) -> str:
    """A continuous profile rises over each step by what its slopes at the two ends allow."""
    rises, steps = np.diff(values), np.diff(_GRID)
    slack = _ROUNDING * (1 + np.abs(values[1:]))
    most = 1.1 * np.maximum(slopes[:-1], slopes[1:]) * steps + slack
    least = 0.9 * np.minimum(slopes[:-1], slopes[1:]) * steps - slack
    where = _GRID[1:][(rises > most) | (rises < least)]
    if len(where) > _MOST_JUMPS:
        raise InputError(
            f"The slope of {type(penalty).__name__} is not the derivative of its profile, "
            f"for example at the magnitude {np.median(where):.2g}."
        )
    return f"(b) The profile jumps at |w| = {where[0]:.2g}." if len(where) else ""


def _why_not_kinked(penalty: SeparablePenalty, lam: float) -> str:
    at_zero, nearest, near = penalty.profile(np.array([0.0, 1e-300, 1e-150]), lam)
    # m^q for a small q is still far from 0 here, but unlike a jump it keeps falling.
    if nearest - at_zero > (1 - 1e-6) * (near - at_zero) > 0:
        return "(b) The profile jumps at 0."
    if not np.all(penalty.slope(np.zeros(1), lam) > 0):
        return "(b) The slope at 0 is not above 0, so there is no kink."
    return ""


def _why_not_flat(slopes: np.ndarray) -> str:
    positive = slopes[slopes > 0]
    only_underflows = len(positive) > 0 and positive[-1] < 1e-100
    if slopes[-1] > 0 or only_underflows:
        return "(c) The slope does not become 0 for large |w|."
    return ""
