"""Every penalty that the paper names.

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

# A line here makes a penalty a method type in configs, and puts it under the contract tests.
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
    """A penalty as given, or the named one with its defaults."""
    if isinstance(penalty, Penalty):
        return penalty
    check_choice("penalty", penalty, PENALTIES)
    return PENALTIES[penalty]()
