"""The penalties f(w; λ) on a code w, which include every one that the paper names.

`base` has the interface. `norms` has the penalties that are λ times a norm, which they describe to
a solver as one of the `terms`. `separable` has the other sums of one function over the weights.

The constructors of the classes in `__all__` are public, and so are `profile`, `slope` and
`surrogate` of `SeparablePenalty`. The rest is internal.
"""

from collections.abc import Callable

from sgr_cli.common.errors import check_choice
from sgr_cli.penalties.base import Penalty, SeparablePenalty
from sgr_cli.penalties.norms import (
    FusedLasso,
    GroupLasso,
    Lasso,
    LocalCoordinateCoding,
    OverlappingGroupLasso,
    Ridge,
)
from sgr_cli.penalties.separable import L0, SCAD, Bridge, Clipped, ElasticNet, SquaredRidge

__all__ = [
    "L0",
    "SCAD",
    "Bridge",
    "Clipped",
    "ElasticNet",
    "FusedLasso",
    "GroupLasso",
    "Lasso",
    "LocalCoordinateCoding",
    "OverlappingGroupLasso",
    "Ridge",
    "SeparablePenalty",
    "SquaredRidge",
]

# A penalty that is listed here becomes a method type in configs, and tests/penalties covers it.
PENALTIES: dict[str, Callable[..., Penalty]] = {
    "lasso": Lasso,
    "ridge": Ridge,
    "squared_ridge": SquaredRidge,
    "elastic_net": ElasticNet,
    "group_lasso": GroupLasso,
    "overlapping_group_lasso": OverlappingGroupLasso,
    "fused_lasso": FusedLasso,
    "lcc": LocalCoordinateCoding,
    "bridge": Bridge,
    "l0": L0,
    "scad": SCAD,
    "clipped": Clipped,
}


def as_penalty(penalty: str | Penalty) -> Penalty:
    """Return a penalty as it is, or the penalty of this name with its default parameters."""
    if isinstance(penalty, Penalty):
        return penalty
    check_choice("penalty", penalty, PENALTIES)
    return PENALTIES[penalty]()
